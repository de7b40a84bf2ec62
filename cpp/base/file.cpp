#include "base/file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <csignal>
#include <random>
#include <system_error>
#include <utility>
#include <vector>

#include "base/error.h"

namespace nnshim {
namespace {

namespace fs = std::filesystem;

// A smaller file is read: that is as quick, holds no descriptor, and leaves nothing for others to change.
constexpr size_t kMapFrom = size_t{1} << 20;

// Passes a system call's result through, unless it failed.
template <class T>
T checked(T result, const char* action, const fs::path& path) {
  if (result >= 0) return result;
  const std::string cause = std::generic_category().message(errno);
  fail(ErrorKind::kSystem, "cannot ", action, " '", path.string(), "': ", cause);
}

class Descriptor {
 public:
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(other.release()) {}
  ~Descriptor() {
    if (fd_ >= 0) close(fd_);
  }

  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }

 private:
  int fd_;
};

// The deleter of a mapping's owner, which is how mapped bytes are told from others.
struct Mapping {
  Descriptor file;
  struct stat status;
  fs::path path;

  void operator()(void* start) const { munmap(start, status.st_size); }
};

// A lease belongs to an open file, so each has its own, and threads cannot end one another's.
class Lease {
 public:
  explicit Lease(const Descriptor& file) : own_(open(str("/proc/self/fd/", file.get()).c_str(), O_RDONLY | O_CLOEXEC)) {
    // A writer that waits is announced by SIGIO, which kills. SIGURG is ignored.
    if (fcntl(own_.get(), F_SETSIG, SIGURG) == 0) fcntl(own_.get(), F_SETLEASE, F_RDLCK);
  }
  // Closing is not enough if the child of a fork shares the descriptor.
  ~Lease() { fcntl(own_.get(), F_SETLEASE, F_UNLCK); }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

 private:
  Descriptor own_;
};

Bytes read_whole(int fd, size_t size, const fs::path& path) {
  const Buffer buffer(size);
  size_t filled = 0;
  while (filled < size) {
    const ssize_t count = checked(TEMP_FAILURE_RETRY(read(fd, buffer.data() + filled, size - filled)), "read", path);
    if (count == 0) break;
    filled += count;
  }
  return buffer.bytes().slice(0, filled);
}

void write_all(int fd, std::span<const Bytes> pieces, const fs::path& path) {
  std::vector<iovec> parts;
  for (const Bytes& piece : pieces) {
    if (piece.size() > 0) parts.push_back({const_cast<std::byte*>(piece.data()), piece.size()});
  }
  for (size_t next = 0; next < parts.size();) {
    const auto count = static_cast<int>(std::min<size_t>(parts.size() - next, IOV_MAX));
    size_t written = checked(TEMP_FAILURE_RETRY(writev(fd, &parts[next], count)), "write", path);
    while (next < parts.size() && written >= parts[next].iov_len) written -= parts[next++].iov_len;
    if (written > 0) parts[next] = {static_cast<char*>(parts[next].iov_base) + written, parts[next].iov_len - written};
  }
}

// Makes sure that the data reaches the disk before a rename over another file does. ext4 sees to that by itself.
void order_before_rename(int fd, const fs::path& path) {
  struct statfs system {};
  if (fstatfs(fd, &system) == 0 && system.f_type == EXT4_SUPER_MAGIC) return;
  // EINVAL means that the file system has no such thing as flushing.
  if (fdatasync(fd) != 0 && errno != EINVAL) checked(-1, "write", path);
}

}  // namespace

Bytes map_file(const fs::path& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  Descriptor file(checked(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), "read", path));
  struct stat status {};
  checked(fstat(file.get(), &status), "read", path);
  if (!S_ISREG(status.st_mode)) fail(ErrorKind::kSystem, "cannot read '", path.string(), "': not a regular file");
  const auto size = static_cast<size_t>(status.st_size);
  if (size < kMapFrom) return read_whole(file.get(), size, path);

  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  checked(start == MAP_FAILED ? -1 : 0, "map", path);
  return {start, size, std::shared_ptr<void>(start, Mapping{std::move(file), status, path})};
}

void require_unchanged(const Bytes& bytes) {
  const Mapping* mapping = std::get_deleter<Mapping>(bytes.owner());
  if (mapping == nullptr) return;
  const struct stat& then = mapping->status;
  struct stat now {};
  checked(fstat(mapping->file.get(), &now), "read", mapping->path);
  require(now.st_size == then.st_size && now.st_mtim.tv_sec == then.st_mtim.tv_sec &&
              now.st_mtim.tv_nsec == then.st_mtim.tv_nsec,
          "'", mapping->path.native(), "' has changed since it was loaded; load it again");
}

void HeldFiles::hold(const Bytes& bytes) {
  const Mapping* mapping = std::get_deleter<Mapping>(bytes.owner());
  if (mapping == nullptr || leases_.contains(mapping)) return;
  leases_[mapping] = std::make_shared<Lease>(mapping->file);
  require_unchanged(bytes);
}

void replace_file(const fs::path& path, std::span<const Bytes> pieces) {
  struct stat old {};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    const Descriptor device(checked(open(path.c_str(), O_WRONLY | O_CLOEXEC), "write", path));
    write_all(device.get(), pieces, path);
    return;
  }

  std::error_code unresolved;
  fs::path target = fs::canonical(path, unresolved);
  if (unresolved) target = path;
  // Renaming would get round a file's own protection.
  if (exists) checked(access(target.c_str(), W_OK), "write", path);

  const fs::path draft = target.parent_path() / str(".nnshim-", std::random_device{}(), ".tmp");
  Descriptor file(checked(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666), "write", path));
  try {
    if (exists) checked(fchmod(file.get(), old.st_mode & 0777), "write", path);
    write_all(file.get(), pieces, path);
    if (exists) order_before_rename(file.get(), path);
    // Network file systems report a full disk only on closing.
    checked(close(file.release()), "write", path);
    checked(rename(draft.c_str(), target.c_str()), "write", path);
  } catch (...) {
    unlink(draft.c_str());
    throw;
  }
}

}  // namespace nnshim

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
#include <mutex>
#include <random>
#include <system_error>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/math.h"

namespace nnshim {
namespace {

namespace fs = std::filesystem;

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
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (fd_ >= 0) close(fd_);
  }

  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }

 private:
  int fd_;
};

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

// The end of a chain of symbolic links, which need not exist. A link in /proc is not followed, since it stands for an
// open file and not for a name.
struct Destination {
  fs::path path;
  bool is_descriptor = false;
};

Destination follow_links(fs::path path) {
  constexpr int kMaxLinks = 40;  // as in Linux, which reports a longer chain when the file is opened
  std::error_code not_a_link;
  for (int links = 0; links < kMaxLinks; ++links) {
    const fs::path next = fs::read_symlink(path, not_a_link);
    if (not_a_link) break;
    struct statfs system {};
    if (statfs(path.parent_path().c_str(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC) return {path, true};
    path = path.parent_path() / next;
  }
  return {path};
}

// One of this process's own descriptors is duplicated, so that what is written to it before and after stays in order.
Descriptor open_stream(const Destination& stream, const fs::path& path) {
  std::error_code no_such_folder;
  const bool is_own =
      stream.is_descriptor && fs::equivalent(stream.path.parent_path(), "/proc/self/fd", no_such_folder);
  return Descriptor(checked(is_own ? fcntl(std::stoi(stream.path.filename()), F_DUPFD_CLOEXEC, 0)
                                   : open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC),
                            "write", path));
}

void overwrite(const fs::path& path, std::span<const Bytes> pieces) {
  off_t size = 0;
  for (const Bytes& piece : pieces) size += static_cast<off_t>(piece.size());
  Descriptor file(checked(open(path.c_str(), O_WRONLY | O_CLOEXEC), "write", path));
  if (size > 0 && fallocate(file.get(), 0, 0, size) != 0 && errno != EOPNOTSUPP) checked(-1, "write", path);
  write_all(file.get(), pieces, path);
  checked(ftruncate(file.get(), size), "write", path);
  checked(close(file.release()), "write", path);
}

// Writes a new file and renames it to `target`. Returns false if that cannot stand in for the file that `old`
// describes.
bool replace(const fs::path& target, const struct stat* old, std::span<const Bytes> pieces, const fs::path& path) {
  if (old != nullptr && old->st_nlink > 1) return false;
  const fs::path draft = target.parent_path() / str(".nnshim-", std::random_device{}(), ".tmp");
  const int fd = open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (fd < 0 && old != nullptr && (errno == EACCES || errno == EROFS)) return false;
  Descriptor file(checked(fd, "write", path));
  struct Cleanup {
    const fs::path& draft;
    ~Cleanup() { unlink(draft.c_str()); }
  } const cleanup{draft};

  if (old != nullptr) {
    if (fchown(fd, old->st_uid, old->st_gid) != 0) return false;
    checked(fchmod(fd, old->st_mode & 0777), "write", path);
  }
  write_all(fd, pieces, path);
  if (old != nullptr) order_before_rename(fd, path);
  // Network file systems report a full disk only on closing.
  checked(close(file.release()), "write", path);
  const int renamed = rename(draft.c_str(), target.c_str());
  if (renamed != 0 && errno == EBUSY) return false;  // the file is a mount point, as in a container
  checked(renamed, "write", path);
  return true;
}

}  // namespace

namespace {

// Ends the life of a file's contents, but for the parts that are retained.
struct ContentsDeleter {
  struct Retained {
    std::mutex mutex;
    std::vector<std::pair<uintptr_t, uintptr_t>> parts;
  };

  Bytes whole;
  std::shared_ptr<Retained> retained = std::make_shared<Retained>();

  void operator()(const void* /*contents*/) {
    const Bytes contents = std::exchange(whole, {});
    std::vector<std::pair<uintptr_t, uintptr_t>>& parts = retained->parts;
    if (parts.empty()) return;
    const auto page = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
    auto unused = reinterpret_cast<uintptr_t>(contents.data());
    parts.emplace_back(unused + contents.size(), unused + contents.size());
    std::sort(parts.begin(), parts.end());
    for (const auto& [start, end] : parts) {
      const uintptr_t first = round_up(unused, page);
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      if (first + page <= start) madvise(reinterpret_cast<void*>(first), (start - first) / page * page, MADV_DONTNEED);
      unused = std::max(unused, end);
    }
  }
};

}  // namespace

std::optional<Bytes> retain_part_of_file(const Bytes& part) {
  const auto* deleter = std::get_deleter<ContentsDeleter>(part.owner());
  if (deleter == nullptr) return std::nullopt;
  const auto start = reinterpret_cast<uintptr_t>(part.data());
  const std::lock_guard lock(deleter->retained->mutex);
  deleter->retained->parts.emplace_back(start, start + part.size());
  return Bytes(part.data(), part.size(), deleter->whole.owner());
}

Bytes read_file(const fs::path& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const Descriptor file(checked(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), "read", path));
  struct stat status {};
  checked(fstat(file.get(), &status), "read", path);
  if (!S_ISREG(status.st_mode)) fail(ErrorKind::kSystem, "cannot read '", path.string(), "': not a regular file");

  const Buffer buffer(status.st_size);
  size_t filled = 0;
  while (filled < buffer.size()) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(file.get(), buffer.data() + filled, buffer.size() - filled));
    if (checked(count, "read", path) == 0) break;
    filled += count;
  }
  return {buffer.data(), filled, std::shared_ptr<const void>(buffer.data(), ContentsDeleter{buffer.bytes()})};
}

bool names_descriptor(const fs::path& path) { return follow_links(path).is_descriptor; }

void write_file(const fs::path& path, std::span<const Bytes> pieces) {
  const Destination destination = follow_links(path);
  struct stat old {};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (!exists && errno != ENOENT) checked(-1, "write", path);
  if (destination.is_descriptor || (exists && !S_ISREG(old.st_mode))) {
    return write_all(open_stream(destination, path).get(), pieces, path);
  }
  // Renaming would get round a file's own protection.
  if (exists) checked(access(path.c_str(), W_OK), "write", path);
  if (!replace(destination.path, exists ? &old : nullptr, pieces, path)) overwrite(path, pieces);
}

}  // namespace nnshim

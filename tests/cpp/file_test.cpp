#include "base/file.h"

#include <doctest/doctest.h>
#include <unistd.h>

#include <cerrno>
#include <string>

#include "base/error.h"

namespace {

bool disk_fails = false;

}  // namespace

// Stands in for the C library's, throughout this program.
extern "C" int fdatasync(int fildes) {
  if (!disk_fails) return fsync(fildes);
  errno = EIO;
  return -1;
}

namespace nnshim {
namespace {

namespace fs = std::filesystem;

struct ScratchFile {
  explicit ScratchFile(const fs::path& folder) : path(folder / str("nnshim-test-", getpid())) {}
  ~ScratchFile() { unlink(path.c_str()); }

  void write(const std::string& text) const {
    const Bytes bytes(text.data(), text.size());
    write_file(path, {&bytes, 1});
  }

  std::string read() const {
    const Bytes bytes = read_file(path);
    return {bytes.as<char>().begin(), bytes.as<char>().end()};
  }

  fs::path path;
};

TEST_CASE("a file is not replaced by one that could not be flushed") {
  const ScratchFile file("/dev/shm");  // never ext4, which needs no flush
  disk_fails = true;
  CHECK_NOTHROW(file.write("old"));
  CHECK_THROWS_AS(file.write("new"), Error);
  disk_fails = false;
  CHECK(file.read() == "old");
  file.write("new");
  CHECK(file.read() == "new");
}

}  // namespace
}  // namespace nnshim

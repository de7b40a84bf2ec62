// Whole files in and out, without copying large ones and without ever leaving half of one.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <span>

#include "base/bytes.h"

namespace nnshim {

// A file's contents. A large file is mapped, so its bytes follow what other programs do to it: read them under
// HeldFiles, and copy what is to be kept.
Bytes map_file(const std::filesystem::path& path);

// Throws if the bytes lie in a mapped file that has since been cut or written to.
void require_unchanged(const Bytes& bytes);

// Touching a mapped file past its end kills the process. While this lives, whoever opens one of its files for writing,
// or cuts it, waits. That takes a lease, which Linux grants only to the file's owner, and only if no one has it open
// for writing; without one, the file is just checked.
class HeldFiles {
 public:
  // Does nothing unless the bytes lie in a mapped file. Throws as require_unchanged() does.
  void hold(const Bytes& bytes);

 private:
  std::map<const void*, std::shared_ptr<const void>> leases_;  // by mapping
};

// Writes the pieces, in order, as the file's new contents. Whatever stops it, a power cut too, leaves the old contents
// or the new ones whole. A file that did not exist is not flushed.
// A symbolic link is followed and permissions are kept. A device or a pipe is simply written to.
void replace_file(const std::filesystem::path& path, std::span<const Bytes> pieces);

}  // namespace nnshim

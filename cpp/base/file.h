// Whole files in and out, without copying large ones and without ever leaving half of one.
#pragma once

#include <filesystem>
#include <span>

#include "base/bytes.h"

namespace nnshim {

// A file's contents. A large file is mapped, so its bytes follow what other programs do to it: call
// require_unchanged() before coming back to them, and keep only detached() ones for good.
Bytes map_file(const std::filesystem::path& path);

// Throws if the bytes lie in a mapped file that has since been cut or written to.
void require_unchanged(const Bytes& bytes);

// The same bytes, copied if they lie in a mapped file. Throws as require_unchanged() does.
Bytes detached(const Bytes& bytes);

// Writes the pieces, in order, as the file's new contents. Whatever stops it, the old contents stay whole.
// A symbolic link is followed and permissions are kept. A device or a pipe is simply written to.
void replace_file(const std::filesystem::path& path, std::span<const Bytes> pieces);

}  // namespace nnshim

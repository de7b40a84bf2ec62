// Whole files in and out.
#pragma once

#include <filesystem>
#include <optional>
#include <span>

#include "base/bytes.h"

namespace nnshim {

// A copy of the file's contents, which nothing that happens to the file afterwards can change.
Bytes read_file(const std::filesystem::path& path);

// If the bytes are a part of what read_file() gave: the same bytes, which now keep only their own pages in memory.
std::optional<Bytes> retain_part_of_file(const Bytes& part);

// Whether the path leads to a descriptor that a process has open, as /dev/stdout does.
bool names_descriptor(const std::filesystem::path& path);

// Writes the pieces, in order, as the file's new contents. Whatever stops it, a power cut too, leaves the old contents
// or the new ones whole. A file that did not exist is not flushed.
//
// Symbolic links are followed, and the owner and the permissions are kept. Where a new file could not take the old
// one's place, as with hard links, the old one is overwritten once there is room for all the pieces.
// A device, a pipe or a descriptor is simply written to.
void write_file(const std::filesystem::path& path, std::span<const Bytes> pieces);

}  // namespace nnshim

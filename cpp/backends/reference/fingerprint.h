#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace nnshim::reference {

// The function that FarmHash fixes under the name Fingerprint64. Models are trained against its exact bits.
uint64_t fingerprint64(std::span<const std::byte> bytes);

}  // namespace nnshim::reference

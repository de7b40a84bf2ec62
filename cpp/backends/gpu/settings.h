// What a user can set in the environment. A wrong value throws.
#pragma once

#include <cstdint>
#include <string>

namespace nnshim::gpu {

// NNSHIM_GPU_DEVICE: part of a device's name, or empty.
std::string wanted_device();

// NNSHIM_GPU_MIN_MACS.
int64_t least_partition_macs();

// NNSHIM_GPU_FEATURES: which of the device's optional features are used.
enum class FeatureUse { kNone, kFast, kAll };
FeatureUse feature_use();

}  // namespace nnshim::gpu

// What nnshim refuses to go past. docs/limits.md lists these for users.
#pragma once

#include <cstddef>
#include <cstdint>

namespace nnshim {

// NNAPI sets no bound for most operations, and its conformance cases go up to 10.
inline constexpr int kMaxRank = 12;
// Every dimension, element count and index fits an int32, so a product of two cannot overflow an int64.
inline constexpr int64_t kMaxElements = INT32_MAX;
// NNAPI's own bound on an operand.
inline constexpr size_t kMaxTensorBytes = UINT32_MAX;
// What one run may need at once for the tensors between its layers.
inline constexpr uint64_t kMaxArenaBytes = uint64_t{16} << 30;
inline constexpr size_t kMaxOperations = 1'000'000;
inline constexpr size_t kMaxOperands = 8'000'000;
inline constexpr int kMaxSubgraphDepth = 32;
// For each point at which a model's stages depend on run-time shapes or values.
inline constexpr size_t kMaxCachedPlans = 16;
// The detection post-processor takes a layer for each image.
inline constexpr int64_t kMaxDetectionBatch = 4096;
// Along each axis of a ROI_ALIGN bin. Otherwise two small operands could ask for years of work.
inline constexpr uint32_t kMaxRoiSamples = 256;
inline constexpr int kMaxThreads = 64;

}  // namespace nnshim

#include "backends/gpu/settings.h"

#include <charconv>
#include <cstdlib>

#include "base/error.h"

namespace nnshim::gpu {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

std::string wanted_device() { return variable("NNSHIM_GPU_DEVICE"); }

int64_t least_partition_macs() {
  // About a millisecond on a phone's processor, which is what a trip to its GPU is said to cost.
  constexpr int64_t kDefault = 50'000'000;
  const std::string text = variable("NNSHIM_GPU_MIN_MACS");
  if (text.empty()) return kDefault;
  int64_t macs = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), macs);
  require(error == std::errc() && end == text.data() + text.size() && macs >= 0, "NNSHIM_GPU_MIN_MACS is '", text,
          "', expected a whole number of multiply-accumulates");
  return macs;
}

FeatureUse feature_use() {
  const std::string text = variable("NNSHIM_GPU_FEATURES");
  if (text == "none") return FeatureUse::kNone;
  if (text == "all") return FeatureUse::kAll;
  require(text.empty() || text == "fast", "NNSHIM_GPU_FEATURES is '", text, "', expected none, fast or all");
  return FeatureUse::kFast;
}

}  // namespace nnshim::gpu

// What a backend hands to the runtime for each step of a plan.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/thread_pool.h"

namespace nnshim {

// Where a buffer lies in a run: an offset from one of the run's base addresses.
struct Location {
  uint32_t base = 0;
  uintptr_t offset = 0;
};

// A line of a profile.
struct StepTime {
  std::string label;
  std::string_view backend = {};
  std::vector<int32_t> operations = {};  // of the Model; several where layers were fused
  int64_t macs = 0;
  std::chrono::nanoseconds time{};
};

// The buffers and threads of one step in one run.
class KernelContext {
 public:
  KernelContext(const uintptr_t* bases, std::span<const Location> inputs, std::span<const Location> outputs,
                std::byte* scratch, size_t scratch_stride, Team& team, std::vector<StepTime>* profile = nullptr)
      : bases_(bases),
        inputs_(inputs),
        outputs_(outputs),
        scratch_(scratch),
        scratch_stride_(scratch_stride),
        team_(team),
        profile_(profile) {}

  // Null for an optional input that is left out. Aligned to the element size, and no further.
  template <class T = std::byte>
  const T* input(size_t index) const {
    return address<T>(inputs_[index]);
  }
  template <class T = std::byte>
  T* output(size_t index = 0) const {
    return address<T>(outputs_[index]);
  }
  // The step's scratch_bytes for one thread, aligned to 64 bytes, holding garbage.
  template <class T = std::byte>
  T* scratch(int thread = 0) const {
    return reinterpret_cast<T*>(scratch_ + thread * scratch_stride_);
  }
  Team& team() const { return team_; }
  // Null unless the run is profiled. A kernel that times its own parts adds them, and its step gets what is left.
  std::vector<StepTime>* profile() const { return profile_; }

 private:
  template <class T>
  T* address(const Location& location) const {
    return reinterpret_cast<T*>(bases_[location.base] + location.offset);  // NOLINT(performance-no-int-to-ptr)
  }

  const uintptr_t* bases_;
  std::span<const Location> inputs_;
  std::span<const Location> outputs_;
  std::byte* scratch_;
  size_t scratch_stride_;
  Team& team_;
  std::vector<StepTime>* profile_;
};

// Runs may overlap, so a kernel changes nothing that it has captured. It throws on bad data, such as a stray index.
using Kernel = std::function<void(const KernelContext&)>;

}  // namespace nnshim

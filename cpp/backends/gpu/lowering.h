// Turns a graph into dispatches.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "backends/gpu/epilogue.h"
#include "backends/gpu/tuning.h"
#include "backends/kernel.h"
#include "backends/weight_store.h"

namespace nnshim::gpu {

// A shader with all but its result.
struct Call {
  std::string shader;
  std::vector<DeviceTensor> inputs = {};
  std::vector<std::byte> own = {};     // the struct that it declares with PARAMETERS
  std::vector<std::byte> pushed = {};  // the one that it declares with PUSHED
  std::array<int, 4> options = {};
  std::vector<ivec4> table = {};
  int64_t tasks = 0;  // if 0, one for each quad of the result
  int team_size = 1;
  int64_t macs = 0;
};

template <class Info>
std::vector<std::byte> bytes_of(const Info& info) {
  const auto bytes = std::as_bytes(std::span(&info, 1));
  return {bytes.begin(), bytes.end()};
}

template <class Info>
std::vector<std::byte> pushed_bytes_of(const Info& info) {
  static_assert(sizeof info <= kMostPushedBytes);
  return bytes_of(info);
}

// A graph on the device.
struct Lowered {
  struct Port {
    DeviceTensor tensor;
    size_t position;  // among the graph's inputs or outputs
  };

  std::unique_ptr<const Executable> executable;
  std::multimap<StorageId, Port> ports;
  std::vector<StepTime> dispatches;  // as a profile lists them, but for their times

  void run(FunctionRef<const std::byte*(size_t)> input, FunctionRef<std::byte*(size_t)> output,
           std::vector<StepTime>* profile = nullptr) const;
};

class Lowering {
 public:
  Lowering(const Graph& graph, std::shared_ptr<Device> device, bool is_relaxed, WeightStore& weights);

  Lowered lower() &&;

  // The rest is for the layers.

  const Graph& graph() const { return graph_; }
  const Values& values() const { return values_; }
  const Features& features() const { return device_->adapter().features; }
  const Tuning& tuning() const { return tuning_; }
  bool is_relaxed() const { return is_relaxed_; }

  // The value as it already lies, or in rows of `width`, which may take a copy.
  DeviceTensor tensor(ValueId value);
  DeviceTensor tensor(ValueId value, int64_t width);
  // Gives `layout` a storage that `fill` makes from `source`. Plans that ask with the same recipe share it.
  DeviceTensor constant(DeviceTensor layout, std::string_view recipe, const Bytes& source,
                        FunctionRef<void(std::byte*)> fill);

  DeviceTensor allocate(DeviceTensor layout);
  // Makes room for a value that is about to be computed.
  DeviceTensor define(ValueId value, int64_t width);

  // How many invocations should share each of so many tasks, if a task is so many turns of a loop.
  int team_size(int64_t tasks, int64_t turns) const;

  Epilogue epilogue(const Call& call, int64_t width) const;
  // Adds the call, whose result after `epilogue` is `value`, with as many of the next layers as the epilogue can hold.
  void add_fused(Call call, Epilogue epilogue, ValueId value);
  void add_fused(Call call, ValueId value, int64_t width);
  // The same for element-wise steps alone. If only a reduction reads their result, they wait for take_steps().
  void add_map(Epilogue steps, ValueId value);
  // The steps that would make the value in rows of `width`, if the caller may run them itself.
  std::optional<Epilogue> take_steps(ValueId value, int64_t width);

  // These fuse nothing more.
  void add(Call call, const Epilogue& steps, const DeviceTensor& result);
  void add(const Call& call, const DeviceTensor& result);

 private:
  void emit(const Node& node);
  void credit_last_dispatch(const Node& leader);
  DeviceTensor bring_in(ValueId source, int64_t width);
  bool is_ready(ValueId value) const;
  bool can_join(const Epilogue& epilogue, const Node& node, int64_t elements) const;
  ValueId fuse_followers(Epilogue& epilogue, ValueId value);

  const Graph& graph_;
  std::shared_ptr<Device> device_;
  const Tuning& tuning_;
  bool is_relaxed_;
  WeightStore& weights_;
  Uploader uploader_;
  Values values_;

  std::map<ValueId, size_t> input_positions_;
  std::vector<std::vector<DeviceTensor>> tensors_;  // by source value: as it was made, then in other widths
  std::vector<bool> is_fused_;                      // by node
  std::map<ValueId, Epilogue> waiting_maps_;
  std::vector<Storage> storages_;
  std::vector<Dispatch> dispatches_;
  std::vector<StepTime> profile_lines_;  // by dispatch
  std::vector<const Node*> uncredited_;
  std::multimap<StorageId, Lowered::Port> ports_;
};

}  // namespace nnshim::gpu

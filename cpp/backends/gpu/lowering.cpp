#include "backends/gpu/lowering.h"

#include <algorithm>
#include <set>

#include "backends/gpu/layers/layers.h"
#include "backends/gpu/layers/strided_copy.h"
#include "backends/gpu/shaders.h"
#include "backends/schedule.h"
#include "base/interrupt.h"
#include "graph/cost.h"

namespace nnshim::gpu {

void Lowered::run(FunctionRef<const std::byte*(size_t)> input, FunctionRef<std::byte*(size_t)> output,
                  std::vector<StepTime>* profile) const {
  const auto write = [&](StorageId storage, std::byte* padded) {
    const Port& port = ports.find(storage)->second;
    pad_rows(port.tensor, input(port.position), padded);
  };
  const auto read = [&](StorageId storage, std::byte* padded) {
    for (auto [at, end] = ports.equal_range(storage); at != end; ++at) {
      unpad_rows(at->second.tensor, padded, output(at->second.position));
    }
  };
  const auto times = executable->run(write, read, profile != nullptr);
  for (size_t i = 0; i < times.size(); ++i) profile->emplace_back(dispatches[i]).time = times[i];
}

Lowering::Lowering(const Graph& graph, std::shared_ptr<Device> device, bool is_relaxed, WeightStore& weights)
    : graph_(graph),
      device_(std::move(device)),
      tuning_(tuning_for(device_->adapter().properties.vendorID)),
      is_relaxed_(is_relaxed),
      weights_(weights),
      uploader_(device_),
      values_(graph),
      tensors_(graph.values().size()),
      is_fused_(graph.nodes().size()) {
  for (size_t i = 0; i < graph.inputs().size(); ++i) input_positions_[graph.inputs()[i].value] = i;
}

Lowered Lowering::lower() && {
  for (size_t id = 0; id < graph_.nodes().size(); ++id) {
    const Node& node = graph_.nodes()[id];
    if (is_fused_[id] || is_view({graph_, node})) continue;
    if (values_.zero_padding(node.outputs[0]) == nullptr) {
      emit(node);
    } else {
      tensor(node.inputs[0]);  // the padding itself waits for a reader that cannot do without it
    }
  }
  for (size_t i = 0; i < graph_.outputs().size(); ++i) {
    const DeviceTensor result = tensor(graph_.outputs()[i].value);
    const Storage::Role role = storages_[result.storage].role;
    const bool is_computed = role == Storage::Role::kScratch || role == Storage::Role::kOutput;
    const DeviceTensor port = is_computed ? result : copy_into_rows(*this, result, result.width);
    storages_[port.storage].role = Storage::Role::kOutput;
    ports_.insert({port.storage, {port, i}});
  }
  return {std::make_unique<Executable>(device_, std::move(storages_), dispatches_), std::move(ports_),
          std::move(profile_lines_)};
}

void Lowering::emit(const Node& node) {
  poll_interrupt();
  const Choice choice = select({graph_, node}, device_->adapter());
  if (!choice.emit) fail(ErrorKind::kState, "a pass has left ", describe(node), " without a shader: ", choice.refusal);
  const size_t earlier = dispatches_.size();
  choice.emit(*this);
  uncredited_.push_back(&node);
  if (dispatches_.size() > earlier) credit_last_dispatch(node);
}

void Lowering::credit_last_dispatch(const Node& leader) {
  StepTime& line = profile_lines_.back();
  line.label = str(leader.layer.name(), " ", graph_.type(leader.outputs[0]).shape, " by ", line.label);
  Step work;
  for (const Node* node : std::exchange(uncredited_, {})) {
    line.macs += count_macs({graph_, *node});
    work.credit(node->origin);
  }
  line.operations = std::move(work.operations);
}

DeviceTensor Lowering::tensor(ValueId value) {
  const ValueId source = values_.source(value);
  if (tensors_[source].empty() && graph_.producer(source) == nullptr) {
    return tensor(value, graph_.type(value).shape.innermost());
  }
  if (const auto map = waiting_maps_.extract(source))
    add({.shader = "map"}, map.mapped(), define(source, map.mapped().width()));
  if (tensors_[source].empty()) emit(*graph_.producer(source));
  return tensors_[source].front();
}

DeviceTensor Lowering::tensor(ValueId value, int64_t width) {
  const ValueId source = values_.source(value);
  const bool is_computed = graph_.producer(source) != nullptr;
  if (is_computed) tensor(source);
  for (DeviceTensor known : tensors_[source]) {
    if (!known.has_rows_of(width)) continue;
    known.width = width;
    return known;
  }
  const DeviceTensor made = is_computed ? copy_into_rows(*this, tensor(source), width) : bring_in(source, width);
  return tensors_[source].emplace_back(made);
}

// The host pads an input's or a constant's rows as it copies them.
DeviceTensor Lowering::bring_in(ValueId source, int64_t width) {
  const DeviceTensor layout = layout_of(graph_.type(source), width);
  if (const std::optional<Bytes>& data = values_.constant(source)) {
    return constant(layout, "rows", *data, [&](std::byte* padded) { pad_rows(layout, data->data(), padded); });
  }
  DeviceTensor input = allocate(layout);
  storages_[input.storage].role = Storage::Role::kInput;
  ports_.insert({input.storage, {input, input_positions_.at(source)}});
  return input;
}

DeviceTensor Lowering::constant(DeviceTensor layout, std::string_view recipe, const Bytes& source,
                                FunctionRef<void(std::byte*)> fill) {
  // A stored region keeps its device alive, so no other device has that address.
  const std::string key = str("gpu ", reinterpret_cast<uintptr_t>(device_.get()), " ", recipe, " ", layout.type.dtype,
                              " ", std::array<int64_t, 3>{layout.format, layout.width, layout.type.zero_point});
  const Bytes held = weights_.hold(key, {&source, 1}, [&] {
    const Buffer staged(layout.bytes());
    fill(staged.data());
    const auto region = std::make_shared<const Region>(uploader_.upload({staged.data(), staged.size()}));
    return Bytes(region.get(), sizeof(Region), region);
  });
  layout = allocate(layout);
  storages_[layout.storage].role = Storage::Role::kConstant;
  storages_[layout.storage].constant = {held.owner(), held.as<Region>().data()};
  return layout;
}

DeviceTensor Lowering::allocate(DeviceTensor layout) {
  if (layout.bytes() > most_tensor_bytes(device_->adapter())) {
    fail(ErrorKind::kLimit, "a tensor of ", layout.bytes(), " bytes is more than the GPU can bind");
  }
  layout.storage = static_cast<StorageId>(storages_.size());
  storages_.push_back({.bytes = layout.bytes()});
  return layout;
}

DeviceTensor Lowering::define(ValueId value, int64_t width) {
  DeviceTensor layout = layout_of(graph_.type(value), width);
  // A column is most often a statistic, such as a variance, which is small and needs its range.
  if (is_relaxed_ && layout.format == kAsFloat32 && width > 1 && !values_.is_output(value)) layout.format = kAsRelaxed;
  return tensors_[value].emplace_back(allocate(layout));
}

int Lowering::team_size(int64_t tasks, int64_t turns) const {
  constexpr int64_t kFewestTurns = 2;  // for a member, to repay the barriers
  if (turns > kMostTurns) return tuning_.group_size;
  // Few sizes make few pipelines.
  for (const int size : {tuning_.group_size, 32, 8}) {
    if (turns >= size * kFewestTurns && tasks * size <= 4 * tuning_.invocations) return size;
  }
  return 1;
}

Epilogue Lowering::epilogue(const Call& call, int64_t width) const {
  return {graph_, values_, width, 1 + call.inputs.size(), call.table.size()};
}

bool Lowering::is_ready(ValueId value) const {
  const auto exists = [&](ValueId source) { return graph_.producer(source) == nullptr || !tensors_[source].empty(); };
  const Node* padding = values_.zero_padding(values_.source(value));
  return exists(values_.source(value)) || (padding != nullptr && exists(values_.source(padding->inputs[0])));
}

bool Lowering::can_join(const Epilogue& epilogue, const Node& node, int64_t elements) const {
  const auto is_known = [&](ValueId input) { return epilogue.defines(input) || is_ready(input); };
  return node.layer.is_in(ElementwiseLayers{}) && graph_.type(node.outputs[0]).elements() == elements &&
         std::all_of(node.inputs.begin(), node.inputs.end(), is_known);
}

// Takes readers in order while it can, then goes back to the last point at which only one result was still needed.
ValueId Lowering::fuse_followers(Epilogue& epilogue, ValueId value) {
  Epilogue trial = epilogue;
  trial.define(value);
  std::set<NodeId> waiting;
  std::vector<NodeId> taken;
  for (ValueId newest = value; !values_.is_output(newest);) {
    waiting.insert(values_.readers(newest).begin(), values_.readers(newest).end());
    if (waiting.empty()) break;
    const Node& next = graph_.nodes()[taken.emplace_back(waiting.extract(waiting.begin()).value())];
    if (!can_join(trial, next, graph_.type(value).elements())) break;
    add_steps(trial, {graph_, next});
    if (!trial.fits()) break;
    trial.define(newest = next.outputs[0]);
    if (!waiting.empty()) continue;
    epilogue = trial;
    value = newest;
    for (const NodeId id : std::exchange(taken, {})) {
      is_fused_[id] = true;
      uncredited_.push_back(&graph_.nodes()[id]);
    }
  }
  return value;
}

void Lowering::add_fused(Call call, Epilogue epilogue, ValueId value) {
  value = fuse_followers(epilogue, value);
  add(std::move(call), epilogue, define(value, epilogue.width()));
}

void Lowering::add_map(Epilogue steps, ValueId value) {
  value = fuse_followers(steps, value);
  const std::span<const NodeId> readers = values_.readers(value);
  const bool may_wait = readers.size() == 1 && !values_.is_output(value) &&
                        graph_.type(value).dtype == DType::kFloat32 &&
                        graph_.nodes()[readers[0]].layer.is_in(Family<Reduce, Pooling2d>{});
  if (may_wait) {
    waiting_maps_.emplace(value, std::move(steps));
  } else {
    add({.shader = "map"}, steps, define(value, steps.width()));
  }
}

std::optional<Epilogue> Lowering::take_steps(ValueId value, int64_t width) {
  const auto map = waiting_maps_.find(values_.source(value));
  if (map == waiting_maps_.end() || map->second.width() != width) return std::nullopt;
  return std::move(waiting_maps_.extract(map).mapped());
}

void Lowering::add(Call call, const Epilogue& steps, const DeviceTensor& result) {
  for (const Epilogue::Operand& operand : steps.operands()) call.inputs.push_back(tensor(operand.value, operand.width));
  add(call, result);
  steps.write_to(dispatches_.back());
}

void Lowering::add_fused(Call call, ValueId value, int64_t width) {
  Epilogue empty = epilogue(call, width);
  add_fused(std::move(call), std::move(empty), value);
}

void Lowering::add(const Call& call, const DeviceTensor& result) {
  constexpr int64_t kWorkOfMovingQuad = 64;
  const int64_t tasks = call.tasks != 0 ? call.tasks : result.quads();
  Dispatch dispatch{.program = {shader_named(call.shader)},
                    .own = call.own,
                    .pushed = call.pushed,
                    .table = call.table,
                    .groups = ceil_div<int64_t>(tasks * call.team_size, tuning_.group_size),
                    .work = call.macs + kWorkOfMovingQuad * result.quads()};
  dispatch.common.tasks = static_cast<int>(tasks);
  dispatch.program.constants[kGroupSizeId] = tuning_.group_size;
  dispatch.program.constants[kTeamSizeId] = call.team_size;
  std::copy(call.options.begin(), call.options.end(), dispatch.program.constants.begin() + kOptionIds);
  dispatch.slots.fill(kNoStorage);
  for (size_t slot = 0; slot <= call.inputs.size(); ++slot) {
    const DeviceTensor& bound = slot == 0 ? result : call.inputs[slot - 1];
    dispatch.slots[slot] = bound.storage;
    dispatch.program.constants[kFormatIds + slot] = bound.format;
    dispatch.common.tensors[slot] = bound.info();
  }
  dispatches_.push_back(std::move(dispatch));
  profile_lines_.push_back({call.team_size > 1 ? str(call.shader, " in teams of ", call.team_size) : call.shader});
}

}  // namespace nnshim::gpu

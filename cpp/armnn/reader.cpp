#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "armnn/armnn.h"
#include "armnn/descriptor.h"
#include "armnn/narrow_weights.h"
#include "armnn/schema.h"
#include "armnn/tensors.h"
#include "base/file.h"

namespace nnshim::armnn {
namespace {

// One of the file's layers, on its way into the graph.
struct Entry {
  enum class State : uint8_t { kWaiting, kVisiting, kAdded };

  uint8_t tag;
  Table table;
  Table base;
  std::string_view name;
  uint32_t index;
  int32_t binding_id;

  State state = State::kWaiting;
  // Its outputs' place in Reader::values_. A Constant has none until it is used.
  uint32_t first_value = 0;
  uint32_t value_count = 0;
};

// A layer that waits for those that feed it.
struct Visit {
  Entry& entry;
  std::vector<Table> slots = {};  // its inputs, in order
  size_t slots_ready = 0;
};

Entry read_entry(const Table& any) {
  const auto tag = any.get<uint8_t>(kTag);
  if (tag == 0 || tag >= kLayerKinds.size()) fail(ErrorKind::kUnsupported, kTag.name, " ", tag, " is unknown");
  const Table table = any.child(kLayer);
  const bool bound = tag == kInputTag || tag == kOutputTag;
  const Table outer = table.child(kBase);
  const Table base = bound ? outer.child(kBase) : outer;
  return {
      tag, table, base, base.text(kLayerName), base.get<uint32_t>(kIndex), bound ? outer.get<int32_t>(kBindingId) : 0};
}

std::vector<Table> read_slots(const Table& base, Field field) {
  std::vector<Table> slots = base.children(field);
  const auto index = [](const Table& slot) { return slot.get<uint32_t>(kIndex); };
  std::sort(slots.begin(), slots.end(), [&](const Table& a, const Table& b) { return index(a) < index(b); });
  for (size_t i = 0; i < slots.size(); ++i) require(index(slots[i]) == i, field.name, " has no slot ", i);
  return slots;
}

std::vector<Declared> read_outputs(const Entry& entry) {
  std::vector<Declared> outputs;
  for (const Table& slot : read_slots(entry.base, kOutputSlots)) outputs.push_back(read_info(slot.child(kTensorInfo)));
  return outputs;
}

TensorType sole_output(const std::vector<Declared>& outputs) {
  require(outputs.size() == 1, kOutputSlots.name, " has ", outputs.size(), " slots, expected 1");
  return outputs[0].complete();
}

Tensor read_constant(const Entry& entry) {
  const TensorType type = sole_output(read_outputs(entry));
  Tensor held = read_tensor(entry.table.child(kConstant));
  require(held.data.size() == type.bytes(), "holds ", held.type, ", but its ", kTensorInfo.name, " is ", type);
  return {type, std::move(held.data)};
}

// [M, I, H, W] to [1, H, W, I * M].
Tensor reorder_depthwise(const Tensor& old) {
  const Shape& shape = old.type.shape;
  require(shape.rank() == 4, kWeights.name, " of shape ", shape, " are not [M, I, H, W]");
  const int64_t channels = shape[0] * shape[1];
  const int64_t taps = shape[2] * shape[3];
  const size_t size = size_of(old.type.dtype);
  const Buffer data(old.data.size());
  for (int64_t from = 0; from < shape.elements(); ++from) {
    const int64_t plane = from / taps;
    const int64_t to = from % taps * channels + plane % shape[1] * shape[0] + plane / shape[1];
    std::memcpy(data.data() + to * size, old.data.data() + from * size, size);
  }
  TensorType type = old.type;
  type.shape = {1, shape[2], shape[3], channels};
  if (type.channels) type.channels = std::make_shared<ChannelScales>(ChannelScales{3, type.channels->scales});
  return {type, data.bytes()};
}

class Reader {
 public:
  explicit Reader(const Bytes& file) : source_(file), root_(Table::root(source_)) {}

  Graph read() && {
    require(root_.has(kLayers), kLayers.name, " is missing");
    const std::vector<Table> layers = root_.children(kLayers);
    if (layers.size() > kMaxOperands) fail(ErrorKind::kLimit, "a file may have at most ", kMaxOperands, " layers");
    reserve_table(entries_, layers.size());
    for (const Table& any : layers) {
      with_context([&] { return str("layer ", entries_.size()); }, [&] { entries_.push_back(read_entry(any)); });
    }
    index_layers();
    graph_.reserve(entries_.size());
    old_depthwise_ = version(kWeightsLayoutScheme) == 0;

    for (Entry* input : ports(kInputTag, kInputIds)) add_with_sources(*input);
    for (Entry& entry : entries_) {
      if (entry.tag != kOutputTag) add_with_sources(entry);
    }
    for (Entry* output : ports(kOutputTag, kOutputIds)) add_with_sources(*output);
    return std::move(graph_);
  }

 private:
  uint32_t version(Field feature) const {
    const uint32_t number = root_.has(kFeatureVersions) ? root_.child(kFeatureVersions).get<uint32_t>(feature) : 0;
    if (number > 1) fail(ErrorKind::kUnsupported, feature.name, " ", number, " needs a newer nnshim");
    return number;
  }

  std::string describe(const Entry& entry) const {
    const std::string name = entry.name.empty() ? "" : str(" '", entry.name, "'");
    return str("layer ", &entry - entries_.data(), " (", kLayerKinds[entry.tag].name, name, ")");
  }

  void index_layers() {
    by_index_.reserve(entries_.size());
    for (Entry& entry : entries_) by_index_.emplace_back(entry.index, &entry);
    if (!std::is_sorted(by_index_.begin(), by_index_.end())) std::sort(by_index_.begin(), by_index_.end());
    for (size_t i = 1; i < by_index_.size(); ++i) {
      require(by_index_[i - 1].first != by_index_[i].first, "two layers have index ", by_index_[i].first);
    }
  }

  Entry& source_of(const Table& slot) {
    const uint32_t index = slot.get<Connection>(kConnection).layer;
    if (index < entries_.size() && entries_[index].index == index) return entries_[index];
    const auto found = std::partition_point(by_index_.begin(), by_index_.end(),
                                            [&](const auto& layer) { return layer.first < index; });
    require(found != by_index_.end() && found->first == index, kConnection.name, ": no layer has index ", index);
    return *found->second;
  }

  // The Input or Output layers, in order of binding id.
  std::vector<Entry*> ports(uint8_t tag, Field ids) {
    const bool by_binding_id = version(kBindingIdsScheme) == 1;
    std::vector<Entry*> found;
    std::vector<int32_t> expected;
    for (Entry& entry : entries_) {
      if (entry.tag != tag) continue;
      found.push_back(&entry);
      expected.push_back(by_binding_id ? entry.binding_id : static_cast<int32_t>(entry.index));
    }
    std::sort(found.begin(), found.end(), [](const Entry* a, const Entry* b) { return a->binding_id < b->binding_id; });
    for (size_t i = 1; i < found.size(); ++i) {
      require(found[i - 1]->binding_id != found[i]->binding_id, "two ", kLayerKinds[tag].name, " layers have ",
              kBindingId.name, " ", found[i]->binding_id);
    }
    const std::span<const int32_t> stored = root_.list<int32_t>(ids);
    std::vector<int32_t> listed(stored.begin(), stored.end());
    std::sort(listed.begin(), listed.end());
    std::sort(expected.begin(), expected.end());
    require(listed == expected, ids.name, " does not list the file's ", kLayerKinds[tag].name, " layers");
    return found;
  }

  // Layers are stored in any order. The stack is our own, as a chain may be very long.
  void add_with_sources(Entry& last) {
    if (last.state == Entry::State::kAdded) return;
    path_.push_back({last});
    with_context([&] { return describe(path_.back().entry); },
                 [&] {
                   while (!path_.empty()) advance(path_.back());
                 });
  }

  void advance(Visit& visit) {
    Entry& entry = visit.entry;
    if (entry.state == Entry::State::kWaiting) visit.slots = read_slots(entry.base, kInputSlots);
    entry.state = Entry::State::kVisiting;
    for (; visit.slots_ready < visit.slots.size(); ++visit.slots_ready) {
      const Table& slot = visit.slots[visit.slots_ready];
      require(slot.has(kConnection), "input ", visit.slots_ready, " has no ", kConnection.name);
      Entry& source = source_of(slot);
      require(source.state != Entry::State::kVisiting, "input ", visit.slots_ready, " depends on the layer itself");
      if (source.state == Entry::State::kWaiting) return path_.push_back({source});
    }
    add(entry, visit.slots);
    entry.state = Entry::State::kAdded;
    path_.pop_back();
  }

  void add(Entry& entry, std::span<const Table> slots) {
    if (entry.tag != kInputTag && entry.tag != kOutputTag && entry.tag != kConstantTag) return add_layer(entry, slots);
    const size_t inputs = entry.tag == kOutputTag ? 1 : 0;
    require(slots.size() == inputs, kInputSlots.name, " has ", slots.size(), " slots, expected ", inputs);
    if (entry.tag == kOutputTag) graph_.add_output(input(slots[0]), str(entry.name), entry.binding_id);
    if (entry.tag == kInputTag) {
      add_value(entry, graph_.add_input(sole_output(read_outputs(entry)), str(entry.name), entry.binding_id));
    }
  }

  void add_value(Entry& entry, ValueId value) {
    if (entry.value_count++ == 0) entry.first_value = values_.size();
    values_.push_back(value);
  }

  Tensor constant_of(const Entry& entry) const {
    return with_context([&] { return describe(entry); }, [&] { return read_constant(entry); });
  }

  ValueId input(const Table& slot) {
    Entry& source = source_of(slot);
    if (source.tag == kConstantTag && source.value_count == 0) {
      add_value(source, graph_.add_constant(constant_of(source), str(source.name)));
    }
    const auto from = slot.get<Connection>(kConnection);
    require(from.slot < source.value_count, kConnection.name, ": the layer with index ", from.layer, " has no output ",
            from.slot);
    const ValueId value = values_[source.first_value + from.slot];
    return slot.get<bool>(kIsOverridden) ? view(value, read_info(slot.child(kOverriddenInfo)).complete()) : value;
  }

  // The same bytes as another type.
  ValueId view(ValueId value, const TensorType& type) {
    const Value& seen = graph_.value(value);
    if (seen.constant) return graph_.add_constant({type, *seen.constant});
    if (!same_encoding(seen.type, type)) {
      fail(ErrorKind::kUnsupported, kOverriddenInfo.name, " takes ", seen.type, " for ", type);
    }
    return seen.type.shape == type.shape ? value : graph_.add(Reshape{dims_of(type.shape)}, {value}, type);
  }

  void add_layer(Entry& entry, std::span<const Table> slots) {
    Layer layer = read_descriptor(entry.tag, entry.table);
    std::string_view name = entry.name;
    std::vector<Declared> outputs = read_outputs(entry);
    std::vector<ValueId> inputs;
    if (const std::optional<Bytes> record = extension_record(entry, slots)) {
      Extension extension = read_extension(name.substr(kExtensionPrefix.size()), *record);
      layer = std::move(extension.layer);
      name = source_of(slots.back()).name;
      source_.spend(record->size() + name.size());
      inputs = spread_inputs(slots.first(slots.size() - 1), extension.omitted);
    } else {
      inputs = spread_inputs(slots, {});
      add_held_inputs(entry, layer, inputs);
      if (layer.as<Concat>()) layer = arrange_views(entry.table.child(kDescriptor), inputs);
    }
    complete(layer, inputs, outputs);

    std::vector<ElementType> types;
    types.reserve(outputs.size());
    for (const Declared& output : outputs) types.push_back(output.type);
    const NodeId node = graph_.add_node(std::move(layer), std::move(inputs), types, {str(name)});
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Shape& declared = outputs[i].type.shape;
      const ValueId value = graph_.nodes()[node].outputs[i];
      const Shape& inferred = graph_.type(value).shape;
      const bool agrees = !outputs[i].has_shape || declared == inferred;
      // Arm NN does not tell a scalar from shape [1].
      require(agrees || (declared.rank() + inferred.rank() == 1 && declared.elements() == inferred.elements()),
              "output ", i, " has ", kDimensions.name, " ", declared, ", but the layer gives ", inferred);
      add_value(entry, agrees ? value : view(value, outputs[i].type));
    }
  }

  std::optional<Bytes> extension_record(const Entry& entry, std::span<const Table> slots) {
    if (entry.tag != kStandInTag || !entry.name.starts_with(kExtensionPrefix) || slots.empty()) return std::nullopt;
    const Entry& last = source_of(slots.back());
    if (last.tag != kConstantTag) return std::nullopt;
    const Bytes record = constant_of(last).data;
    return is_extension_record(record) ? std::optional(record) : std::nullopt;
  }

  // The inputs, with gaps where they are left out.
  std::vector<ValueId> spread_inputs(std::span<const Table> slots, std::span<const uint32_t> omitted) {
    std::vector<ValueId> inputs(slots.size() + omitted.size());
    for (const uint32_t position : omitted) {
      require(position < inputs.size() && inputs[position] != kNone, "input ", position, " cannot be left out");
      inputs[position] = kNone;
    }
    size_t slot = 0;
    for (ValueId& value : inputs) {
      if (value != kNone) value = input(slots[slot++]);
    }
    return inputs;
  }

  void add_held_inputs(const Entry& entry, const Layer& layer, std::vector<ValueId>& inputs) {
    // Release 21.08 claims that weights are inputs while still holding them, so the feature version is no guide.
    const std::optional<HeldInputs> held = held_inputs(layer, entry.table.has(kWeights));
    if (!held) return;
    require(inputs.size() == held->connected, kInputSlots.name, " has ", inputs.size(), " slots, expected ",
            held->connected);
    inputs.resize(held->total, kNone);
    const Table owner = held->table ? entry.table.child(*held->table) : entry.table;
    for (const HeldInputs::Held& tensor : held->tensors) {
      if (tensor.optional && !owner.has(tensor.field)) continue;
      const bool reorder = old_depthwise_ && layer.as<DepthwiseConvolution2d>() && tensor.field.slot == kWeights.slot;
      const Table table = owner.child(tensor.field);
      inputs[tensor.input] = with_context([&] { return tensor.field.name; }, [&] { return add_held(table, reorder); });
    }
  }

  ValueId add_held(const Table& table, bool reorder) {
    if (reorder) {
      const Tensor old = read_tensor(table);
      source_.spend(old.data.size());
      return graph_.add_constant(reorder_depthwise(old));
    }
    const auto [known, is_new] = held_.try_emplace(table.address());
    if (is_new) known->second = graph_.add_constant(read_tensor(table));
    return known->second;
  }

  // Arm NN goes by where each input lies in the output, whatever the axis says. Puts the inputs in that order.
  Concat arrange_views(const Table& descriptor, std::vector<ValueId>& inputs) const {
    const Views origins = read_views(descriptor, kViewOrigins);
    require(!inputs.empty() && origins.size() == inputs.size(), kViewOrigins.name, " has ", origins.size(),
            " views for ", inputs.size(), " inputs");
    std::vector<size_t> order(inputs.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) { return origins[a] < origins[b]; });

    const std::vector<uint32_t>& last = origins[order.back()];
    size_t axis = std::find_if(last.begin(), last.end(), [](uint32_t at) { return at != 0; }) - last.begin();
    if (axis == last.size()) axis = descriptor.get<uint32_t>(kAxis) < axis ? descriptor.get<uint32_t>(kAxis) : 0;

    std::vector<ValueId> arranged;
    std::vector<uint32_t> next(last.size());
    for (const size_t i : order) {
      const Shape& shape = graph_.type(inputs[i]).shape;
      require(std::cmp_equal(next.size(), shape.rank()) && axis < next.size() && origins[i] == next, kViewOrigins.name,
              " do not line the inputs up along one axis");
      next[axis] += shape[static_cast<int>(axis)];
      arranged.push_back(inputs[i]);
    }
    inputs = std::move(arranged);
    return {static_cast<uint32_t>(axis)};
  }

  // Fills in what the file keeps outside the descriptor.
  void complete(Layer& layer, std::span<const ValueId> inputs, std::vector<Declared>& outputs) const {
    if (const auto* fill = layer.as<Fill>()) {
      layer = Fill{fill->value, sole_output(outputs).shape};
    } else if (const auto* scatter = layer.as<ScatterNd>(); scatter && !scatter->has_input) {
      layer = ScatterNd{scatter->function, false, scatter->axis, scatter->has_axis, sole_output(outputs).shape};
    } else if (const auto* stand_in = layer.as<StandIn>()) {
      StandIn shaped = *stand_in;
      for (const Declared& output : outputs) shaped.shapes.push_back(output.complete().shape);
      layer = std::move(shaped);
    } else if (layer.as<Reshape>() && inputs.size() == 1 && inputs[0] != kNone && outputs.size() == 1) {
      // Arm NN keeps the bytes and their type, whatever is declared, and works out one dimension of 0xFFFFFFFF.
      const TensorType& from = graph_.type(inputs[0]);
      static_cast<ElementType&>(outputs[0].type) = from;
      std::vector<uint32_t> target = layer.as<Reshape>()->shape;
      if (const auto stretch = std::find(target.begin(), target.end(), UINT32_MAX); stretch != target.end()) {
        *stretch = 1;
        const Shape rest = Shape::of(target);
        rest.check_limits();
        *stretch = from.elements() / std::max<int64_t>(rest.elements(), 1);
      }
      const bool scalar = outputs[0].has_shape && outputs[0].type.shape.rank() == 0 && from.elements() == 1;
      outputs[0].has_shape = false;
      layer = scalar ? Reshape{} : Reshape{std::move(target)};
    }
  }

  Source source_;
  Table root_;
  bool old_depthwise_ = false;
  std::vector<Entry> entries_;
  std::vector<std::pair<uint32_t, Entry*>> by_index_;
  std::vector<Visit> path_;  // each waits for the next
  std::vector<ValueId> values_;
  std::unordered_map<const void*, ValueId> held_;
  Graph graph_;
};

}  // namespace

bool looks_like_graph(const Bytes& file) {
  try {
    Source source(file.slice(0, std::min(file.size(), kMaxFileBytes)));
    const Table root = Table::root(source);
    return root.has(kLayers) && root.has(kInputIds) && root.has(kOutputIds);
  } catch (const Error&) {
    return false;
  }
}

Graph read(const Bytes& file) {
  Graph graph = Reader(file).read();
  std::optional<Graph> restored = restore_narrow_weights(graph);
  return std::move(restored ? *restored : graph);
}

Graph load(const std::filesystem::path& path) { return read(read_file(path)); }

}  // namespace nnshim::armnn

#include <algorithm>
#include <unordered_map>

#include "armnn/armnn.h"
#include "armnn/descriptor.h"
#include "armnn/schema.h"
#include "armnn/stock.h"
#include "armnn/tensors.h"
#include "base/file.h"

namespace nnshim::armnn {
namespace {

// Layers are numbered by position and follow their sources, which Arm NN's reader is safest with.
class Writer {
 public:
  explicit Writer(const Graph& graph)
      : graph_(graph), builder_(1024 + kBytesPerValue * graph.values().size()), sources_(graph.values().size()) {}

  std::vector<Bytes> write() && {
    const Ref input_ids = write_ids(graph_.inputs());
    const Ref output_ids = write_ids(graph_.outputs());
    for (const Port& port : graph_.inputs()) {
      with_context([&] { return str("input ", port.binding_id); }, [&] { write_port(kInputTag, port); });
    }
    for (const Node& node : graph_.nodes()) {
      with_context([&] { return describe(node); }, [&] { write_node({graph_, node}); });
    }
    for (const Port& port : graph_.outputs()) {
      with_context([&] { return str("output ", port.binding_id); }, [&] { write_port(kOutputTag, port); });
    }
    const Ref versions =
        builder_.table({{kBindingIdsScheme, 1U}, {kWeightsLayoutScheme, 1U}, {kConstantTensorsAsInputs, 1U}});
    const Ref root = builder_.table({{kLayers, builder_.list(layers_)},
                                     {kInputIds, input_ids},
                                     {kOutputIds, output_ids},
                                     {kFeatureVersions, versions}});
    return builder_.finish(root, kIdentifier);
  }

 private:
  static constexpr size_t kBytesPerValue = 256;  // a guess, to spare the builder from growing

  Ref write_ids(const std::vector<Port>& ports) {
    std::vector<int32_t> ids;
    ids.reserve(ports.size());
    for (const Port& port : ports) ids.push_back(port.binding_id);
    std::sort(ids.begin(), ids.end());
    require(std::adjacent_find(ids.begin(), ids.end()) == ids.end(), "two inputs or two outputs share a binding id");
    return builder_.list(ids);
  }

  // For the next layer to be added.
  Ref write_base(uint8_t tag, std::string_view name, std::span<const Connection> inputs, std::span<const Ref> outputs) {
    const auto write_slots = [&](Field field, const auto& contents) {
      slots_.clear();
      for (const auto& content : contents) {
        slots_.push_back(builder_.table({{kIndex, static_cast<uint32_t>(slots_.size())}, {field, content}}));
      }
      return builder_.list(slots_);
    };
    return builder_.table({{kIndex, next_index()},
                           {kLayerName, builder_.text(name)},
                           {kLayerType, kLayerKinds[tag].layer_type},
                           {kInputSlots, write_slots(kConnection, inputs)},
                           {kOutputSlots, write_slots(kTensorInfo, outputs)}});
  }

  uint32_t next_index() const { return layers_.size(); }

  void add_layer(uint8_t tag, Ref table) { layers_.push_back(builder_.table({{kLayer, table}, {kTag, tag}})); }

  std::vector<Connection> connect(std::span<const ValueId> values) {
    std::vector<Connection> connections;
    connections.reserve(values.size());
    for (const ValueId value : values) {
      if (value == kNone) continue;
      const Value& source = graph_.value(value);
      if (!sources_[value]) sources_[value] = write_constant(source.type, source.constant.value(), source.name);
      connections.push_back(*sources_[value]);
    }
    return connections;
  }

  // The TensorInfo of each output of the next layer.
  std::vector<Ref> produce(std::span<const ValueId> values) {
    std::vector<Ref> infos;
    for (const ValueId value : values) {
      sources_[value] = Connection{next_index(), static_cast<uint32_t>(infos.size())};
      infos.push_back(write_info(builder_, graph_.type(value)));
    }
    return infos;
  }

  Connection write_constant(const TensorType& type, const Bytes& data, std::string_view name) {
    const Ref info = write_info(builder_, type);
    const Ref tensor = write_tensor(builder_, info, type.dtype, data);
    const Ref base = write_base(kConstantTag, name, {}, {&info, 1});
    add_layer(kConstantTag, builder_.table({{kBase, base}, {kConstant, tensor}}));
    return {next_index() - 1, 0};
  }

  void write_port(uint8_t tag, const Port& port) {
    const Ref base = tag == kInputTag ? write_base(tag, port.name, {}, produce({&port.value, 1}))
                                      : write_base(tag, port.name, connect({&port.value, 1}), {});
    const Ref bound = builder_.table({{kBase, base}, {kBindingId, port.binding_id}});
    add_layer(tag, builder_.table({{kBase, bound}}));
  }

  void write_node(NodeView view) {
    const Node& node = view.node();
    if (needs_stand_in(view)) return write_stand_in(node);
    const std::optional<HeldInputs> held = held_inputs(node.layer);
    const std::vector<Connection> inputs = connect({node.inputs.data(), held ? held->connected : node.inputs.size()});
    const Descriptor descriptor = write_descriptor(builder_, view);
    cells_.clear();
    if (held) write_held(node, *held);
    if (!descriptor.table.IsNull()) cells_.emplace_back(kDescriptor, descriptor.table);
    cells_.emplace_back(kBase, write_base(descriptor.tag, node.origin.name, inputs, produce(node.outputs)));
    add_layer(descriptor.tag, builder_.table(cells_));
  }

  void write_held(const Node& node, HeldInputs held) {
    // Arm NN reads cellToInputWeights from any Lstm with an input gate, and then ignores it without peepholes.
    if (const auto* cell = node.layer.as<Lstm>(); cell && !cell->features.cifg && !cell->features.peephole) {
      held.tensors.push_back({lstm::kInputGateBias, {11, "cellToInputWeights"}});
    }
    for (const HeldInputs::Held& tensor : held.tensors) {
      const ValueId id = node.inputs[tensor.input];
      const Value& value = graph_.value(id);
      Ref& table = held_[id];
      if (table.IsNull())
        table = write_tensor(builder_, write_info(builder_, value.type), value.type.dtype, *value.constant);
      cells_.emplace_back(tensor.field, table);
    }
    if (held.table) cells_ = {{*held.table, builder_.table(cells_)}};
  }

  void write_stand_in(const Node& node) {
    Extension extension{node.layer, {}};
    for (uint32_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == kNone) extension.omitted.push_back(i);
    }
    const Bytes record = write_extension(extension);
    std::vector<Connection> inputs = connect(node.inputs);
    const TensorType type{{DType::kQUInt8, 1}, {static_cast<int64_t>(record.size())}};
    inputs.push_back(write_constant(type, record, node.origin.name));

    const StandIn stand_in{static_cast<uint32_t>(inputs.size()), static_cast<uint32_t>(node.outputs.size())};
    const Ref base = write_base(kStandInTag, str(kExtensionPrefix, node.layer.name()), inputs, produce(node.outputs));
    add_layer(kStandInTag, builder_.table({{kBase, base}, {kDescriptor, write_plain(builder_, stand_in).table}}));
  }

  const Graph& graph_;
  FlatBuilder builder_;
  std::vector<std::optional<Connection>> sources_;  // of each value that has been written
  std::unordered_map<ValueId, Ref> held_;
  std::vector<Ref> layers_;
  std::vector<Ref> slots_;
  std::vector<Cell> cells_;
};

std::vector<Bytes> write(const Graph& graph) {
  const std::optional<Graph> stock = to_stock(graph);
  return Writer(stock ? *stock : graph).write();
}

}  // namespace

Bytes serialize(const Graph& graph) { return join(write(graph)); }

void save(const Graph& graph, const std::filesystem::path& path) { write_file(path, write(graph)); }

}  // namespace nnshim::armnn

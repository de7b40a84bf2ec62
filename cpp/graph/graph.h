// A network of layers with static shapes. Graph::add infers and checks shapes, so an ill-formed graph cannot exist,
// and nodes are always in an order in which they can run.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/tensor.h"
#include "graph/layer.h"

namespace nnshim {

using ValueId = int32_t;
using NodeId = int32_t;
// An optional input that is left out; the producer of an input or a constant; a node with no NNAPI operation.
inline constexpr int32_t kNone = -1;

struct Value {
  TensorType type;
  std::optional<Bytes> constant = std::nullopt;  // aligned to its element size
  NodeId producer = kNone;
  std::string name = {};  // of a constant
};

// Where a node came from, for reports and errors.
struct Origin {
  std::string name = {};
  int32_t operation = kNone;           // the index of the Model's operation
  std::vector<int32_t> absorbed = {};  // the other operations that a composite layer stands for
};

struct Node {
  Layer layer;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  Origin origin;
};

// An input or output of the graph.
struct Port {
  ValueId value = kNone;
  int32_t binding_id = 0;
  std::string name = {};
};

class Graph {
 public:
  // Inputs and outputs are passed in the order in which they were added. The binding id defaults to that position.
  ValueId add_input(const TensorType& type, std::string name = {}, std::optional<int32_t> binding_id = std::nullopt);
  void add_output(ValueId value, std::string name = {}, std::optional<int32_t> binding_id = std::nullopt);
  ValueId add_constant(Tensor tensor, std::string name = {});

  // The caller chooses each output's element type; the layer's rule gives its shape.
  NodeId add_node(Layer layer, std::vector<ValueId> inputs, std::span<const ElementType> outputs, Origin origin = {});
  // The same for a layer with one output, which it returns.
  ValueId add(Layer layer, std::vector<ValueId> inputs, const ElementType& output, Origin origin = {});

  // Makes room for this many layers and as many values.
  void reserve(size_t layers) {
    reserve_table(values_, layers);
    reserve_table(nodes_, layers);
  }

  // Records that a computed value is always `data`.
  void freeze(ValueId value, Bytes data);

  const std::vector<Value>& values() const { return values_; }
  const std::vector<Node>& nodes() const { return nodes_; }
  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Port>& outputs() const { return outputs_; }
  const Value& value(ValueId id) const { return values_[id]; }
  const TensorType& type(ValueId id) const { return values_[id].type; }
  // Null for an input or a constant.
  const Node* producer(ValueId id) const {
    return values_[id].producer == kNone ? nullptr : &nodes_[values_[id].producer];
  }

 private:
  ValueId add_value(Value value);

  std::vector<Value> values_;
  std::vector<Node> nodes_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
};

// A node together with the types and constants around it.
class NodeView {
 public:
  NodeView(const Graph& graph, const Node& node) : graph_(&graph), node_(&node) {}

  const Graph& graph() const { return *graph_; }
  const Node& node() const { return *node_; }
  const Layer& layer() const { return node_->layer; }
  size_t input_count() const { return node_->inputs.size(); }
  size_t output_count() const { return node_->outputs.size(); }
  bool has_input(size_t index) const { return index < input_count() && node_->inputs[index] != kNone; }
  const TensorType& input(size_t index) const { return graph_->type(node_->inputs[index]); }
  const TensorType& output(size_t index = 0) const { return graph_->type(node_->outputs[index]); }
  const std::optional<Bytes>& constant(size_t index) const { return graph_->value(node_->inputs[index]).constant; }

 private:
  const Graph* graph_;
  const Node* node_;
};

// "Convolution2d 'stem'", for messages.
std::string describe(const Node& node);

}  // namespace nnshim

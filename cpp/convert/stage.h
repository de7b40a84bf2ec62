// A stage is a run of a model's operations that converts to one static Graph.
//
// Most models are one stage. When the Converter needs a shape or a value that it does not have yet, the stage ends
// there, and the next one is converted at execution, once its inputs exist.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "graph/graph.h"

namespace nnshim {

// What is known about an operand that a stage may read: a model's input, or an earlier stage's output.
struct Slot {
  enum class State : uint8_t {
    kUnknown,
    kOmitted,
    kShaped,  // the shape is known, as at compilation
    kFilled,  // so is the data
    kFrozen,  // an earlier stage folded it, so it is a constant in this one too
  };

  State state = State::kUnknown;
  Shape shape = {};
  Bytes data = {};
};

// Something that the Converter relied on. The stage serves any execution in which all of these hold again.
struct Assumption {
  uint32_t operand = 0;
  Slot slot;  // it has data, which it owns, only if the value was read or frozen

  bool holds(const Slot& actual) const;
};

struct StageOutput {
  uint32_t operand = 0;
  size_t port = 0;  // among the graph's outputs
  // For a data-dependent shape: the port of an int32 that says how many leading rows are real.
  std::optional<size_t> row_count_port = std::nullopt;
};

struct Stage {
  Graph graph;
  std::vector<uint32_t> inputs;  // the operand behind each of the graph's inputs
  std::vector<StageOutput> outputs;
  std::vector<Assumption> assumptions;
  // It took an optional operand to be present, though an execution may omit it.
  bool guessed_presence = false;
};

// Computes layers on constants as they are added.
class Folder {
 public:
  virtual ~Folder() = default;

  // Freezes the node's outputs if it can compute them. It may put off one that widens a constant.
  virtual void fold(Graph& graph, NodeId node) = 0;
  // Freezes the value now, if that was put off.
  virtual void demand(Graph& graph, ValueId value) = 0;
};

}  // namespace nnshim

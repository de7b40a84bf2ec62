// A compiled model or graph. It is safe to run from many threads at once.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "base/function_ref.h"
#include "graph/graph.h"
#include "nnapi/model.h"
#include "runtime/options.h"

namespace nnshim {

// An input as the caller holds it. The data need not be aligned, and must fill the shape.
struct Argument {
  Shape shape = {};
  const void* data = nullptr;
  bool omitted = false;
};

// Told once, on the calling thread, of each output's type as soon as it is known. Returns where to write the output,
// which need not be aligned, or null to drop it.
using OutputPlacer = FunctionRef<void*(size_t index, const TensorType& type)>;

class Program {
 public:
  virtual ~Program() = default;

  // Throws if the arguments do not fit the inputs, or if a part that is converted only now turns out wrong.
  virtual void run(std::span<const Argument> inputs, OutputPlacer place, const RunOptions& options) const = 0;

  // The input that an output only updates, such as a cache, if the output may be placed on it and spare the copy.
  virtual std::optional<size_t> updated_input(size_t /*output*/) const { return std::nullopt; }
};

// These do all the work that the declared shapes and constants allow. The model must be finished.
std::shared_ptr<const Program> compile(const std::shared_ptr<const nnapi::Model>& model, const CompileOptions& options);
std::shared_ptr<const Program> compile(const Graph& graph, const CompileOptions& options);

}  // namespace nnshim

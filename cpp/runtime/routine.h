// A routine is a compiled model or subgraph. A Program is the outermost one, with what all of them share.
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <unordered_map>
#include <vector>

#include "convert/stage.h"
#include "runtime/plan.h"
#include "runtime/program.h"

namespace nnshim {

class Routine {
 public:
  virtual ~Routine() = default;

  // As Program::run.
  virtual void run(std::span<const Argument> inputs, OutputPlacer place, const RunContext& context) const = 0;
  virtual std::optional<size_t> updated_input(size_t /*output*/) const { return std::nullopt; }
};

// What a program's plans are built with.
struct Toolchain {
  Toolchain(const CompileOptions& options, const Target& wanted)
      : backends(options.backends),
        target(wanted),
        pool(options.threads),
        weights(options.weights ? options.weights : std::make_shared<CompiledWeights>()) {}

  Backends backends;
  Target target;
  ThreadPool pool;
  std::shared_ptr<CompiledWeights> weights;
};

// Compiles a model and those that it refers to, each once however often it is named.
class RoutineCompiler {
 public:
  explicit RoutineCompiler(Toolchain& toolchain) : toolchain_(toolchain) {}

  std::shared_ptr<const Routine> compile(const nnapi::Model& model, std::span<const Shape> expected_shapes = {});

  Toolchain& toolchain() { return toolchain_; }

 private:
  std::shared_ptr<const Routine> compile_if_static(const nnapi::Model& model, std::span<const Slot> slots);

  Toolchain& toolchain_;
  std::unordered_map<const nnapi::Model*, std::shared_ptr<const Routine>> compiled_;
};

// One plan, for a graph whose constants are folded. It keeps nothing of the graph.
std::shared_ptr<const Routine> make_static_routine(const Graph& graph, Toolchain& toolchain);

void check_input_count(size_t given, size_t expected);

}  // namespace nnshim

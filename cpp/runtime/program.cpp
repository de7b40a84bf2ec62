#include "runtime/program.h"

#include "base/recycler.h"
#include "runtime/routine.h"
#include "runtime/static_graph.h"

namespace nnshim {
namespace {

class CompiledProgram final : public Program {
 public:
  CompiledProgram(const nnapi::Model& model, const CompileOptions& options)
      : toolchain_(options, options.target(model.relaxed())),
        routine_(RoutineCompiler(toolchain_).compile(model, options.expected_shapes)) {}

  CompiledProgram(const Graph& graph, const CompileOptions& options)
      : toolchain_(options, options.target()), routine_(make_static_routine(graph, toolchain_)) {}

  void run(std::span<const Argument> inputs, OutputPlacer place, const RunOptions& options) const override {
    const auto workspace = workspaces_.borrow();
    Team team(toolchain_.pool);
    routine_->run(inputs, place, {*workspace, team, options});
  }

  std::optional<size_t> updated_input(size_t output) const override { return routine_->updated_input(output); }

 private:
  mutable Toolchain toolchain_;
  mutable Recycler<Workspace> workspaces_;
  std::shared_ptr<const Routine> routine_;
};

}  // namespace

std::shared_ptr<const Program> compile(const std::shared_ptr<const nnapi::Model>& model,
                                       const CompileOptions& options) {
  return std::make_shared<CompiledProgram>(*model, options);
}

std::shared_ptr<const Program> compile(const Graph& graph, const CompileOptions& options) {
  const std::optional<Graph> folded = fold_constants(graph, options);
  return std::make_shared<CompiledProgram>(folded ? *folded : graph, options);
}

}  // namespace nnshim

#include "runtime/routine.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "convert/converter.h"
#include "runtime/folding.h"
#include "runtime/staged_routine.h"

namespace nnshim {
namespace {

class StaticRoutine final : public Routine {
 public:
  explicit StaticRoutine(Plan plan) : plan_(std::move(plan)) {}

  void run(std::span<const Argument> inputs, OutputPlacer place, const RunContext& context) const override {
    check_input_count(inputs.size(), plan_.inputs().size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Shape& expected = plan_.inputs()[i].shape;
      if (inputs[i].omitted) {
        require(!plan_.reads_input(i), "input ", i, " is omitted, but is not optional");
      } else {
        require(inputs[i].shape == expected, "input ", i, " has shape ", inputs[i].shape, ", expected ", expected);
      }
    }
    plan_.run([&](size_t i) { return inputs[i].data; }, [&](size_t i) { return place(i, plan_.outputs()[i]); },
              context);
  }

  std::optional<size_t> updated_input(size_t output) const override { return plan_.updated_input(output); }

 private:
  Plan plan_;
};

bool may_be_static(const nnapi::Model& model) {
  const auto is_static = [&](uint32_t input) { return model.operands()[input].type.is_static(); };
  return std::all_of(model.inputs().begin(), model.inputs().end(), is_static) &&
         std::none_of(model.operations().begin(), model.operations().end(), nnapi::is_control_flow);
}

}  // namespace

std::shared_ptr<const Routine> RoutineCompiler::compile(const nnapi::Model& model,
                                                        std::span<const Shape> expected_shapes) {
  if (const auto found = compiled_.find(&model); found != compiled_.end()) return found->second;
  std::vector<Slot> slots = declared_slots(model, expected_shapes);
  std::shared_ptr<const Routine> routine = may_be_static(model) ? compile_if_static(model, slots) : nullptr;
  if (!routine) routine = std::make_shared<StagedRoutine>(model, std::move(slots), *this);
  return compiled_[&model] = routine;
}

std::shared_ptr<const Routine> RoutineCompiler::compile_if_static(const nnapi::Model& model,
                                                                  std::span<const Slot> slots) {
  // Most folded values are only steps on the way to another, and a small slab goes once they have.
  WeightStore folded(/*shares=*/false, /*slab_bytes=*/size_t{4} << 20);
  ConstantFolder folder(toolchain_.backends, folded, toolchain_.pool, constant_bytes(model));
  Converter converter(model, slots, folder);
  for (const uint32_t input : model.inputs()) converter.declare_input(input);
  if (converter.convert_from(0) < model.run_order().size()) return nullptr;

  const Stage stage = converter.finish(model.outputs());
  const bool counts_rows = stage.graph.outputs().size() > model.outputs().size();
  if (stage.guessed_presence || counts_rows) return nullptr;
  return make_static_routine(stage.graph, toolchain_);
}

std::shared_ptr<const Routine> make_static_routine(const Graph& graph, Toolchain& toolchain) {
  return std::make_shared<StaticRoutine>(
      Plan(graph, toolchain.backends, toolchain.target, toolchain.weights->packed_once, toolchain.pool));
}

void check_input_count(size_t given, size_t expected) {
  require(given == expected, "got ", given, " inputs, expected ", expected);
}

}  // namespace nnshim

#include "runtime/staged_routine.h"

#include <utility>

#include "convert/converter.h"

namespace nnshim {
namespace {

void run_stage(const CompiledStage& stage, Frame& frame, const RunContext& context) {
  const std::vector<TensorType>& types = stage.plan.outputs();
  std::vector<void*>& ports = frame.storage().ports;
  std::vector<int32_t>& row_counts = frame.storage().row_counts;
  ports.resize(types.size());
  row_counts.resize(types.size());
  for (const auto& [operand, slot] : stage.frozen) frame.adopt(operand, slot);
  for (const auto& [operand, port, row_count_port] : stage.outputs) {
    ports[port] =
        row_count_port ? frame.reserve(operand, types[port].bytes()) : frame.allocate(operand, types[port].shape);
    if (row_count_port) ports[*row_count_port] = &row_counts[port];
  }

  stage.plan.run([&](size_t i) -> const void* { return frame.slots()[stage.inputs[i]].data.data(); },
                 [&](size_t i) { return ports[i]; }, context);

  for (const auto& [operand, port, row_count_port] : stage.outputs) {
    if (!row_count_port) continue;
    TensorType type = types[port];
    require(row_counts[port] >= 0 && row_counts[port] <= type.shape[0], row_counts[port], " rows do not fit ", type);
    type.shape[0] = row_counts[port];
    frame.adopt(operand, {Slot::State::kFilled, type.shape, {ports[port], type.bytes()}});
  }
}

}  // namespace

StagedRoutine::StagedRoutine(const nnapi::Model& model, std::vector<Slot> slots, RoutineCompiler& compiler)
    : model_(model.with_own_constants()),
      output_positions_(output_positions(model_)),
      stages_(model_, compiler.toolchain()) {
  for (const uint32_t operation : model_.run_order()) {
    if (is_control_flow(model_.operations()[operation]))
      control_flow_.try_emplace(operation, model_, operation, compiler);
  }
  prepare(std::move(slots));
}

// Plays a run through on shapes alone, until an operation needs more.
void StagedRoutine::prepare(std::vector<Slot> slots) {
  const std::vector<uint32_t>& order = model_.run_order();
  for (size_t position = 0; position < order.size();) {
    if (control_flow_.contains(order[position])) {
      for (const uint32_t output : model_.operations()[order[position++]].outputs) {
        slots[output] = declared_slot(model_.operands()[output].type);
      }
      continue;
    }
    const auto stage = stages_.prepare(position, slots);
    if (!stage) return;
    for (const auto& [operand, slot] : stage->frozen) slots[operand] = slot;
    for (const auto& [operand, port, row_count_port] : stage->outputs) {
      if (!row_count_port) slots[operand] = {Slot::State::kShaped, stage->plan.outputs()[port].shape};
    }
    position = stage->end;
  }
}

void StagedRoutine::run(std::span<const Argument> inputs, OutputPlacer place, const RunContext& context) const {
  const auto storage = frames_.borrow();
  Frame frame(model_, output_positions_, *storage, inputs, place);
  const std::vector<uint32_t>& order = model_.run_order();
  for (size_t position = 0; position < order.size();) {
    if (is_control_flow(model_.operations()[order[position]])) {
      control_flow_.at(order[position++]).run(frame, context);
      continue;
    }
    const auto stage = stages_.get(position, frame.slots());
    run_stage(*stage, frame, context);
    position = stage->end;
  }
}

}  // namespace nnshim

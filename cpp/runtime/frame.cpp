#include "runtime/frame.h"

#include <algorithm>
#include <utility>

#include "runtime/routine.h"

namespace nnshim {

using nnapi::Lifetime;

std::vector<int32_t> output_positions(const nnapi::Model& model) {
  std::vector<int32_t> positions(model.operands().size(), kNone);
  for (size_t i = 0; i < model.outputs().size(); ++i) positions[model.outputs()[i]] = static_cast<int32_t>(i);
  return positions;
}

Frame::Frame(const nnapi::Model& model, std::span<const int32_t> output_positions, FrameStorage& storage,
             std::span<const Argument> inputs, OutputPlacer place)
    : model_(model), output_positions_(output_positions), storage_(storage), place_(place) {
  check_input_count(inputs.size(), model.inputs().size());
  // Slots need no clearing between runs: each is written before it is read.
  storage.slots.resize(model.operands().size());
  storage.buffers.resize(model.operands().size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const uint32_t operand = model.inputs()[i];
    if (inputs[i].omitted) {
      storage.slots[operand] = {Slot::State::kOmitted};
      continue;
    }
    const TensorType type =
        with_context([&] { return str("input ", i); }, [&] { return checked_type(operand, inputs[i].shape); });
    storage.slots[operand] = {Slot::State::kFilled, type.shape, {inputs[i].data, type.bytes()}};
  }
}

TensorType Frame::checked_type(uint32_t operand, const Shape& shape) const {
  const nnapi::OperandType& declared = model_.operands()[operand].type;
  require(model_.admits(operand, shape), "operand ", operand, " has shape ", shape, ", but is declared as ", declared);
  TensorType type{declared.element(), shape};
  type.validate();
  return type;
}

Argument Frame::argument(uint32_t operand) const {
  const nnapi::Operand& declared = model_.operands()[operand];
  if (declared.lifetime == Lifetime::kConstant) return {*declared.type.shape, declared.value.data()};
  const Slot& slot = storage_.slots[operand];
  return {slot.shape, slot.data.data(), slot.state < Slot::State::kFilled};
}

void* Frame::allocate(uint32_t operand, const Shape& shape) {
  const TensorType type = checked_type(operand, shape);
  const int32_t output = output_positions_[operand];
  void* address = output == kNone ? nullptr : place_(output, type);
  if (address == nullptr) address = reserve(operand, type.bytes());
  storage_.slots[operand] = {Slot::State::kFilled, shape, {address, type.bytes()}};
  return address;
}

void Frame::adopt(uint32_t operand, Slot slot) {
  const TensorType type = checked_type(operand, slot.shape);
  if (const int32_t output = output_positions_[operand]; output != kNone) {
    auto* address = static_cast<std::byte*>(place_(output, type));
    if (address != nullptr) std::copy_n(slot.data.data(), type.bytes(), address);
  }
  storage_.slots[operand] = std::move(slot);
}

}  // namespace nnshim

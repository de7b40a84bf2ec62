#include "backends/gpu/epilogue.h"

#include <algorithm>
#include <cstring>

#include "base/tensor.h"

namespace nnshim::gpu {
namespace {

Shape rows_of(Shape shape) {
  if (shape.rank() > 0) shape.erase(shape.rank() - 1);
  return shape;
}

// The input of a Pad that only lengthens rows, which a load can do.
std::optional<ValueId> shorter_rows(const Node* padding) {
  if (padding == nullptr) return std::nullopt;
  const std::vector<uint32_t>& pads = padding->layer.as<Pad>()->pads;
  const bool only_appends = !pads.empty() && std::all_of(pads.begin(), pads.end() - 1, std::logical_not());
  return only_appends ? std::optional(padding->inputs[0]) : std::nullopt;
}

}  // namespace

std::optional<Broadcast> broadcast_rows(const Shape& operand, const Shape& result) {
  Broadcast how{};
  int64_t divisor = 1;
  int64_t stride = 1;
  bool extends = false;
  for (int back = 1; back <= operand.rank(); ++back) {
    const int64_t size = result[result.rank() - back];
    if (size == 1) continue;
    const bool varies = operand[operand.rank() - back] != 1;
    if (varies && extends) {
      how.terms[how.count - 1][1] *= static_cast<int32_t>(size);
    } else if (varies) {
      if (how.count == kMaxTerms) return std::nullopt;
      how.terms[how.count++] = ints(divisor, size, stride);
    }
    extends = varies;
    divisor *= size;
    if (varies) stride *= size;
  }
  return how;
}

ivec4 float_entry(std::span<const double> numbers, size_t first) {
  ivec4 entry{};
  for (size_t i = 0; i < kQuad && first + i < numbers.size(); ++i) {
    const auto number = static_cast<float>(numbers[first + i]);
    std::memcpy(&entry[i], &number, sizeof number);
  }
  return entry;
}

Epilogue::Epilogue(const Graph& graph, const Values& values, int64_t width, size_t used_slots, size_t used_entries)
    : graph_(&graph), values_(&values), width_(width), used_slots_(used_slots), used_entries_(used_entries) {}

bool Epilogue::fits() const {
  return !is_misshapen_ && steps_.size() <= kMaxSteps && used_slots_ + operands_.size() <= kSlots &&
         used_entries_ + table_.size() <= kMostTableEntries;
}

Epilogue::Register Epilogue::step(int operation, std::array<Register, 3> inputs, float p, float q) {
  steps_.push_back({operation | inputs[0] << 8 | inputs[1] << 12 | inputs[2] << 16, {{p, q}}, {}});
  return last();
}

Epilogue::Register Epilogue::channels(std::span<const double> numbers) {
  const size_t first = used_entries_ + table_.size();
  for (size_t i = 0; i < numbers.size(); i += kQuad) table_.push_back(float_entry(numbers, i));
  return step(kOpChannels, {}, static_cast<float>(first));
}

void Epilogue::define(ValueId value) { defined_[values_->source(value)] = last(); }

Epilogue::Register Epilogue::read_unrounded(ValueId value, const Shape& shape) {
  return defines(value) ? defined_[values_->source(value)] : load(value, shape);
}

Epilogue::Register Epilogue::read(ValueId value, const Shape& shape) {
  const TensorType& type = graph_->type(value);
  if (!defines(value) || type.dtype == DType::kFloat32 || type.dtype == DType::kBool)
    return read_unrounded(value, shape);

  Register& held = defined_[values_->source(value)];
  if (held == kOwnResult) held = step(kOpCopy, {kOwnResult});
  Step& maker = steps_[held - kSlots];
  maker.code |= is_float(type.dtype) ? kRoundsToHalf : kRoundsToSteps;
  if (!is_float(type.dtype)) {
    const TensorInfo info = layout_of(type, 1).info();
    const auto [low, high] = stored_range(type.dtype);
    maker.rounding = {{info.scale, info.inverse_scale, static_cast<float>(low - info.zero_point),
                       static_cast<float>(high - info.zero_point)}};
  }
  return held;
}

// A constant goes in the table, which spares a slot.
Epilogue::Register Epilogue::read_row(ValueId value) {
  constexpr int64_t kLongestInTable = 16384;
  const std::optional<Bytes>& data = values_->constant(value);
  if (data && width_ <= kLongestInTable) return channels(read_reals(graph_->type(value), data->data()));
  return bind({value, width_, kIsOperand | kBroadcastsRows, {}});
}

Epilogue::Register Epilogue::load(ValueId value, const Shape& shape) {
  const Shape& own = graph_->type(value).shape;
  if (const std::optional<Bytes>& data = values_->constant(value)) {
    if (own.elements() == 1) return constant(static_cast<float>(read_reals(graph_->type(value), data->data())[0]));
    if (own.elements() == width_ && own.innermost() == width_ && shape.innermost() == width_) return read_row(value);
  }
  if (own.elements() == shape.elements()) {
    const std::optional<ValueId> shorter = shorter_rows(values_->zero_padding(value));
    if (!shorter || own.innermost() != width_) return bind({value, width_, kIsOperand, {}});
    return bind({*shorter, graph_->type(*shorter).shape.innermost(), kIsOperand | kIsNarrower, {}});
  }
  const std::optional<Broadcast> rows = broadcast_rows(rows_of(own), rows_of(shape));
  is_misshapen_ |= !rows || (own.elements() != 1 && shape.innermost() != width_);
  const bool has_same_rows = own.elements() != 1 && rows_of(own).elements() == rows_of(shape).elements();
  const int flags = kIsOperand | (has_same_rows ? 0 : kBroadcastsRows) | (own.innermost() == 1 ? kBroadcastsLanes : 0);
  return bind({value, own.innermost(), flags, rows.value_or(Broadcast{})});
}

Epilogue::Register Epilogue::bind(const Operand& operand) {
  const auto is_same = [&](const Operand& other) {
    return values_->source(other.value) == values_->source(operand.value) && other.width == operand.width &&
           other.flags == operand.flags &&
           std::equal(other.rows.terms, other.rows.terms + kMaxTerms, operand.rows.terms);
  };
  const size_t index = std::find_if(operands_.begin(), operands_.end(), is_same) - operands_.begin();
  if (index == operands_.size()) operands_.push_back(operand);
  return static_cast<Register>(used_slots_ + index);
}

void Epilogue::write_to(Dispatch& dispatch) const {
  for (size_t i = 0; i < steps_.size(); ++i) {
    dispatch.program.constants[kStepIds + i] = steps_[i].code;
    dispatch.common.arguments[i] = steps_[i].arguments;
    dispatch.common.roundings[i] = steps_[i].rounding;
  }
  for (size_t i = 0; i < operands_.size(); ++i) {
    dispatch.program.constants[kOperandIds + used_slots_ + i] = operands_[i].flags;
    dispatch.common.broadcasts[used_slots_ + i] = operands_[i].rows;
  }
  dispatch.table.insert(dispatch.table.end(), table_.begin(), table_.end());
}

}  // namespace nnshim::gpu

#include "backends/gpu/layers/strided_copy.h"

#include <algorithm>
#include <cmath>

#include "base/tensor.h"

namespace nnshim::gpu {
namespace {

// As few as will do, innermost first.
std::vector<CopyAxis> merged_axes(const StridedCopy& copy) {
  const auto is_plain = [](const CopyAxis& axis) { return !axis.is_padded() && !axis.is_listed; };
  std::vector<CopyAxis> merged;
  for (const CopyAxis& axis : copy.axes) {
    if (axis.size == 1 && is_plain(axis)) continue;
    if (!merged.empty() && is_plain(merged.back()) && is_plain(axis) &&
        merged.back().stride == axis.size * axis.stride) {
      merged.back() = {merged.back().size * axis.size, axis.stride};
    } else {
      merged.push_back(axis);
    }
  }
  std::reverse(merged.begin(), merged.end());
  return merged;
}

bool moves_quads(const StridedCopy& copy, std::span<const CopyAxis> axes, const DeviceTensor& from,
                 const DeviceTensor& to) {
  if (axes.empty() || axes[0].stride != 1 || axes[0].is_listed) return false;
  if (axes[0].is_padded() && copy.padding != PadMode::kConstant) return false;
  int64_t all = from.width | to.width | copy.first | axes[0].size | axes[0].before | axes[0].length;
  for (const CopyAxis& axis : axes.subspan(1)) all |= axis.stride;
  return all % kQuad == 0;
}

int filler_bits(double filler, const DeviceTensor& to) {
  constexpr double kLargestHalf = 65504;
  const bool is_relaxed = to.format == kAsRelaxed;
  if (is_relaxed && std::isfinite(filler)) filler = std::clamp(filler, -kLargestHalf, kLargestHalf);
  int bits = 0;
  write_reals({&filler, 1}, {is_relaxed ? ElementType{DType::kFloat16} : to.type, Shape{}}, &bits);
  return bits;
}

}  // namespace

bool StridedCopy::fits() const { return merged_axes(*this).size() <= kMaxAxes && list.size() <= kMostTableEntries; }

int converted_slots(std::span<const DeviceTensor> inputs, const DeviceTensor& result) {
  int slots = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].format != result.format || !same_encoding(inputs[i].type, result.type)) slots |= 2 << i;
  }
  return slots;
}

void add_copy(Lowering& lowering, const StridedCopy& copy, const DeviceTensor& from, const DeviceTensor& to) {
  const std::vector<CopyAxis> axes = merged_axes(copy);
  MoveInfo info{.axis_count = static_cast<int>(axes.size()),
                .first = static_cast<int>(copy.first),
                .listed_axis = -1,
                .mirror = static_cast<int>(copy.padding),
                .filler = filler_bits(copy.filler, to)};
  for (int i = 0; i < info.axis_count; ++i) {
    info.axes[i] = ints(axes[i].size, axes[i].stride, axes[i].before, axes[i].length);
    if (axes[i].is_listed) info.listed_axis = i;
  }
  Call call{.shader = "move",
            .inputs = {from},
            .own = bytes_of(info),
            .options = {moves_quads(copy, axes, from, to) ? 1 : 0, converted_slots({&from, 1}, to)}};
  for (const int64_t index : copy.list) call.table.push_back(ints(index));
  lowering.add(call, to);
}

DeviceTensor copied(Lowering& lowering, const StridedCopy& copy, const DeviceTensor& from, int64_t width) {
  int64_t elements = 1;
  for (const CopyAxis& axis : copy.axes) elements *= axis.size;
  DeviceTensor to = lowering.allocate({from.type, from.format, elements, width});
  add_copy(lowering, copy, from, to);
  return to;
}

DeviceTensor copy_into_rows(Lowering& lowering, const DeviceTensor& from, int64_t width) {
  return copied(lowering, {.axes = {{from.elements, 1}}}, from, width);
}

}  // namespace nnshim::gpu

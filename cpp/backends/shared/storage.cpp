#include "backends/shared/storage.h"

#include <algorithm>
#include <type_traits>

#include "base/tensor.h"

namespace nnshim {
namespace {

struct Call {
  std::span<const TensorType> inputs;
  const TensorType& output;
  const KernelContext& context;

  void copy_input() const {
    require(inputs[0].bytes() == output.bytes(), "the bytes of ", inputs[0], " do not make ", output);
    std::copy_n(context.input(0), output.bytes(), context.output());
  }
};

void run(const WrappingCast& /*layer*/, const Call& call) {
  with_storage(call.inputs[0].dtype, [&]<class From>(From /*zero*/) {
    with_storage(call.output.dtype, [&]<class To>(To /*zero*/) {
      if constexpr (std::is_integral_v<From> && std::is_integral_v<To>) {
        std::copy_n(call.context.input<From>(0), call.output.elements(), call.context.output<To>());
      } else {
        fail(ErrorKind::kInvalid, "only whole numbers wrap, not ", call.inputs[0].dtype, " to ", call.output.dtype);
      }
    });
  });
}

void run(const Bitcast& /*layer*/, const Call& call) { call.copy_input(); }

void run(const Guard& layer, const Call& call) {
  const TensorType& type = call.inputs[0];
  with_storage(type.dtype, [&]<class T>(T /*zero*/) {
    const T* elements = call.context.input<T>(0);
    const auto zero = static_cast<float>(type.zero_point);
    for (int64_t i = 0, count = type.elements(); i < count; ++i) {
      const auto stored = static_cast<float>(elements[i]);
      if (layer.rule == GuardRule::kDivisor) {
        require(stored != zero, "division by zero, in element ", i, " of the divisor");
      } else {
        require(stored >= zero, "element ", i, " of an integer's exponent is negative");
      }
    }
  });
  call.copy_input();
}

void run(const UpdateSlice& /*layer*/, const Call& call) {
  if (call.context.output() != call.context.input(0)) call.copy_input();
  const Shape& whole = call.output.shape;
  const Shape& part = call.inputs[1].shape;
  if (part.elements() == 0) return;
  const Shape strides = whole.strides();
  const size_t size = size_of(call.output.dtype);
  const bool has_wide_start = call.inputs[2].dtype == DType::kInt64;
  int64_t corner = 0;
  for (int axis = 0; axis < whole.rank(); ++axis) {
    const int64_t start = has_wide_start ? call.context.input<int64_t>(2)[axis] : call.context.input<int32_t>(2)[axis];
    corner += std::clamp<int64_t>(start, 0, whole[axis] - part[axis]) * strides[axis];
  }

  // A row is as much of the update as lies together in the output.
  int outer = std::max(whole.rank() - 1, 0);
  while (outer > 0 && part[outer] == whole[outer]) --outer;
  const size_t row_bytes = part.elements(outer, part.rank()) * size;
  for (int64_t row = 0, rows = part.elements(0, outer); row < rows; ++row) {
    int64_t offset = corner;
    int64_t rest = row;
    for (int axis = outer - 1; axis >= 0; rest /= part[axis--]) offset += rest % part[axis] * strides[axis];
    std::copy_n(call.context.input(1) + row * row_bytes, row_bytes, call.context.output() + offset * size);
  }
}

// Unsigned, for integers, so that sums wrap.
template <class T>
void count_off(const Call& call) {
  T next = *call.context.input<T>(0);
  const T step = *call.context.input<T>(1);
  std::generate_n(call.context.output<T>(), call.output.elements(), [&] { return std::exchange(next, next + step); });
}

void run(const Progression& /*layer*/, const Call& call) {
  const DType dtype = call.inputs[0].dtype;
  require(call.output.dtype == dtype, "steps of ", dtype, " do not make ", call.output);
  if (dtype == DType::kFloat32) return count_off<float>(call);
  dtype == DType::kInt32 ? count_off<uint32_t>(call) : count_off<uint64_t>(call);
}

}  // namespace

void run_storage_layer(const Layer& layer, std::span<const TensorType> inputs, const TensorType& output,
                       const KernelContext& context) {
  layer.visit(StorageLayers{}, [&](const auto& descriptor) { run(descriptor, {inputs, output, context}); });
}

}  // namespace nnshim

#include "base/tensor.h"

#include <type_traits>

#include "base/error.h"

namespace nnshim {
namespace {

// Calls `visit` with each element and the channel whose scale applies to it.
void for_each_channel(std::vector<double>& elements, const TensorType& type, auto&& visit) {
  if (!type.channels) {
    for (double& element : elements) visit(element, 0);
    return;
  }
  const int64_t stride = type.shape.strides()[type.channels->axis];
  const int64_t channels = type.shape[type.channels->axis];
  for (int64_t i = 0; i < type.elements(); ++i) visit(elements[i], i / stride % channels);
}

}  // namespace

std::vector<double> read_stored(const TensorType& type, const void* data) {
  std::vector<double> stored(type.elements());
  with_storage(type.dtype, [&]<class T>(T /*zero*/) {
    using Number = std::conditional_t<std::is_same_v<T, Half>, float, double>;
    for (size_t i = 0; i < stored.size(); ++i) stored[i] = static_cast<Number>(static_cast<const T*>(data)[i]);
  });
  return stored;
}

void write_stored(std::span<const double> stored, const TensorType& type, void* data) {
  with_storage(type.dtype, [&]<class T>(T /*zero*/) {
    using Number = std::conditional_t<std::is_same_v<T, Half>, float, double>;
    for (size_t i = 0; i < stored.size(); ++i)
      static_cast<T*>(data)[i] = static_cast<T>(static_cast<Number>(stored[i]));
  });
}

std::vector<double> read_reals(const TensorType& type, const void* data) {
  std::vector<double> values = read_stored(type, data);
  for_each_channel(values, type, [&](double& value, int64_t channel) { value = type.decode(value, channel); });
  return values;
}

void write_reals(std::span<const double> reals, const TensorType& type, void* data) {
  require(std::ssize(reals) == type.elements(), reals.size(), " values do not fill ", type);
  std::vector<double> values(reals.begin(), reals.end());
  for_each_channel(values, type, [&](double& value, int64_t channel) { value = type.encode(value, channel); });
  write_stored(values, type, data);
}

std::vector<int64_t> read_integers(const TensorType& type, const void* data) {
  require(is_integer(type.dtype), "expected integers, not ", type);
  const auto read = [&](const auto* first) { return std::vector<int64_t>(first, first + type.elements()); };
  return type.dtype == DType::kInt32 ? read(static_cast<const int32_t*>(data))
                                     : read(static_cast<const int64_t*>(data));
}

Tensor make_tensor(const TensorType& type, std::span<const double> reals) {
  const Buffer buffer(type.bytes());
  write_reals(reals, type, buffer.data());
  return {type, buffer.bytes()};
}

}  // namespace nnshim

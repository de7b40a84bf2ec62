#include "base/tensor_type.h"

#include <cmath>
#include <functional>
#include <limits>
#include <span>
#include <string_view>
#include <utility>

#include "base/error.h"

namespace nnshim {

std::pair<double, double> stored_range(DType dtype) {
  return with_storage(dtype, []<class T>(T /*zero*/) -> std::pair<double, double> {
    if constexpr (std::is_same_v<T, int64_t>) {
      return {-0x1p63, 0x1p63 - 1024};  // the largest double that fits
    } else if constexpr (std::is_integral_v<T>) {
      return {std::numeric_limits<T>::min(), std::numeric_limits<T>::max()};
    } else {
      return {-HUGE_VAL, HUGE_VAL};
    }
  });
}

namespace {

void validate_scale(float scale) {
  require(std::isfinite(scale) && scale > 0, "quantization scale ", scale, " is not a positive number");
}

}  // namespace

double ElementType::encode(double real, int64_t channel) const {
  if (is_float(dtype)) return real;
  if (dtype == DType::kBool) return real != 0 ? 1 : 0;
  // Zero over a scale of zero is a NaN too.
  const double steps = is_quantized(dtype) ? real / scale_of(channel) : real;
  const double stored = (std::isnan(steps) ? 0 : std::round(steps)) + (is_quantized(dtype) ? zero_point : 0);
  const auto [lowest, highest] = stored_range(dtype);
  return std::clamp(stored, lowest, highest);
}

double ElementType::decode(double stored, int64_t channel) const {
  if (dtype == DType::kBool) return stored != 0 ? 1 : 0;
  return is_quantized(dtype) ? (stored - zero_point) * scale_of(channel) : stored;
}

bool same_encoding(const ElementType& a, const ElementType& b) {
  if (a.dtype != b.dtype) return false;
  if (!is_quantized(a.dtype)) return true;
  if (a.channels || b.channels) return a.channels && b.channels && *a.channels == *b.channels;
  return a.scale == b.scale && a.zero_point == b.zero_point;
}

void TensorType::validate() const {
  shape.check_limits();
  if (bytes() > kMaxTensorBytes) {
    fail(ErrorKind::kLimit, *this, " is past the limit of ", kMaxTensorBytes, " bytes");
  }
  if (const int64_t block = block_size(); block != 0) {
    require(block > 0 && shape.innermost() % block == 0 && std::ssize(channels->scales) == elements() / block &&
                channels->axis >= 0 && channels->axis < shape.rank() - 1,
            channels->scales.size(), " blocks of ", block, " do not fit shape ", shape);
    return;
  }
  if (channels) {
    const int axis = channels->axis;
    require(axis >= 0 && axis < shape.rank() && std::cmp_equal(channels->scales.size(), shape[axis]),
            channels->scales.size(), " scales along axis ", axis, " do not fit shape ", shape);
  }
  if (!is_quantized(dtype)) return;
  const auto [lowest, highest] = stored_range(dtype);
  require(zero_point >= lowest && zero_point <= highest, "zero point ", zero_point, " is out of range for ", dtype);
  if (channels) {
    for (const float channel_scale : channels->scales) validate_scale(channel_scale);
  } else {
    validate_scale(scale);
  }
}

std::string fingerprint(const TensorType& type) {
  const auto hash = [](std::span<const float> scales) {
    return std::hash<std::string_view>()({reinterpret_cast<const char*>(scales.data()), scales.size_bytes()});
  };
  return str(type, hash(type.channels ? std::span(type.channels->scales) : std::span(&type.scale, 1)));
}

std::string to_string(const ElementType& type) {
  if (!is_quantized(type.dtype)) return str(type.dtype);
  if (type.block_size() > 0) return str(type.dtype, "(blocks of ", type.block_size(), ")");
  if (type.channels) return str(type.dtype, "(per channel, axis ", type.channels->axis, ")");
  return str(type.dtype, "(", type.scale, ", ", type.zero_point, ")");
}

std::string to_string(const TensorType& type) { return str(static_cast<const ElementType&>(type), type.shape); }

}  // namespace nnshim

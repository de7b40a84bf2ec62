#include "base/tensor_type.h"

#include <doctest/doctest.h>

#include <limits>

namespace nnshim {
namespace {

TEST_CASE("a number of steps that is not a number is stored as the zero point") {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  CHECK(ElementType{DType::kQUInt8, 0.5F, 7}.encode(std::numeric_limits<double>::quiet_NaN()) == 7);
  CHECK(ElementType{DType::kQUInt8, 0, 7}.encode(0) == 7);
  CHECK(ElementType{DType::kQSymm16, kInfinity}.encode(kInfinity) == 0);
  CHECK(ElementType{DType::kQSymm16, 0}.encode(-1) == -32768);
}

}  // namespace
}  // namespace nnshim

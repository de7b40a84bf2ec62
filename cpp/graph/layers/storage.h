// Layers that work on elements as they are stored. Scales and zero points mean nothing to them unless said otherwise.
#pragma once

#include "graph/layers/common.h"

namespace nnshim {

// From one type of whole numbers to another, keeping the low bits where Cast would saturate.
struct WrappingCast {
  static constexpr std::string_view kName = "WrappingCast";
  static constexpr bool kExtension = true;

  static void fields(auto& /*self*/, auto&& /*visit*/) {}
};
Shapes infer(const WrappingCast& layer, Inputs inputs);

// The same bytes as a tensor of another type. The run fails unless they fill it exactly.
struct Bitcast {
  static constexpr std::string_view kName = "Bitcast";
  static constexpr bool kExtension = true;

  std::vector<uint32_t> shape = {};

  static void fields(auto& self, auto&& visit) { visit("shape", self.shape); }
};
Shapes infer(const Bitcast& layer, Inputs inputs);

// A divisor may not stand for zero, nor an exponent for a negative number.
enum class GuardRule : int8_t { kDivisor, kExponent };
constexpr auto names(GuardRule /*tag*/) { return std::array{"Divisor", "Exponent"}; }

// A copy of its input. The run fails if an element breaks the rule.
struct Guard {
  static constexpr std::string_view kName = "Guard";
  static constexpr bool kExtension = true;

  GuardRule rule = GuardRule::kDivisor;

  static void fields(auto& self, auto&& visit) { visit("rule", self.rule); }
};
Shapes infer(const Guard& layer, Inputs inputs);

// Inputs: x, an update of x's type and rank, and where in x it starts, which is clamped so that the update fits.
struct UpdateSlice {
  static constexpr std::string_view kName = "UpdateSlice";
  static constexpr bool kExtension = true;

  static void fields(auto& /*self*/, auto&& /*visit*/) {}
};
Shapes infer(const UpdateSlice& layer, Inputs inputs);

// Inputs: start, step. Each of `count` elements is the one before it plus the step, added in the inputs' type.
struct Progression {
  static constexpr std::string_view kName = "Progression";
  static constexpr bool kExtension = true;

  uint32_t count = 0;

  static void fields(auto& self, auto&& visit) { visit("count", self.count); }
};
Shapes infer(const Progression& layer, Inputs inputs);

using StorageLayers = Family<WrappingCast, Bitcast, Guard, UpdateSlice, Progression>;

}  // namespace nnshim

// Judges an operation by the table of signatures. The C API, the Python builder and the reports all ask here.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "nnapi/model.h"

namespace nnshim::nnapi {

inline constexpr int kHighestFeatureLevel = 8;

// One thing about an operation that keeps it from the lowest feature level.
struct Finding {
  std::optional<int> level;  // the feature level that allows it; none if no level does
  std::string operand;       // "input 0 (input)"; empty if it is about the whole operation
  std::string value;         // "rank 5"
  std::string rule;          // "LOGISTIC takes rank 1 to 4"
  std::string fix;           // empty if none is known
  std::string_view id = {};  // of the rule, the same whatever the operation and its values
};

std::string to_string(const Finding& finding);

// Throws if the operation is malformed in any dialect: a wrong count of operands, a tensor for a scalar.
std::vector<Finding> validate(std::span<const Operand> operands, const Operation& operation);

// NNAPI refuses a wrong signature as the model is built, and more when it comes to run the operation. A few rules of
// its specification it never checks: a driver may rely on them, so a report lists them, but nnshim lets them pass.
enum class Phase : uint8_t { kBuilding, kCompiling, kNever };

// Throws at the first thing that the dialect refuses by that phase. Gives the feature level of validate()'s findings,
// without the cost of their text.
std::optional<int> enforce(std::span<const Operand> operands, const Operation& operation, Dialect dialect, Phase phase);

// The level that allows what both do. None, which no level allows, is the highest.
constexpr std::optional<int> higher_level(std::optional<int> a, std::optional<int> b) {
  return a && b ? std::max(a, b) : std::nullopt;
}

// The lowest feature level, from 1, that allows all of them.
std::optional<int> feature_level(std::span<const Finding> findings);

}  // namespace nnshim::nnapi

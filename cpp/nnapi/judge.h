// One operation, matched to a form of its signature, and the verdict on it as the checks proceed.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/function_ref.h"
#include "nnapi/signatures.h"
#include "nnapi/validation.h"

namespace nnshim::nnapi {

// An operand in its place in the operation.
struct Placed {
  const Operand& operand;
  const OperandType& type;
  const Parameter& parameter;
  bool is_output;
  size_t index;

  // None if it is unknown.
  std::optional<int> rank() const { return type.shape ? std::optional(type.shape->rank()) : std::nullopt; }
};

std::string to_string(const Placed& placed);  // "input 0 (input)"

// "a, b or c".
std::string either(const std::vector<std::string>& choices);

inline constexpr std::optional<int> kNoLevel = std::nullopt;

class Judge {
 public:
  struct Policy {
    std::optional<Phase> refuse_by = std::nullopt;  // throw at what NNAPI refuses by this phase
    std::vector<Finding>* findings = nullptr;       // where to describe what is found
  };
  using Describe = FunctionRef<Finding()>;

  // Throws unless the operation exists, and its operands do and are as many as one of its forms has.
  Judge(std::span<const Operand> operands, const Operation& operation, Policy policy);

  const Signature& signature() const { return *signature_; }
  std::string_view name() const { return signature_->name; }
  size_t input_count() const { return operation_.inputs.size(); }
  size_t output_count() const { return operation_.outputs.size(); }
  Placed input(size_t index) const;
  Placed output(size_t index = 0) const;
  // The operand whose type decides the others'.
  std::optional<Placed> data() const;

  // Whether what is beyond NNAPI is refused.
  bool is_strict() const { return policy_.refuse_by.has_value(); }
  // Records something that NNAPI allows only from `level`. With no level, NNAPI refuses it in `phase`.
  void note(std::string_view rule_id, std::optional<int> level, Describe describe, Phase phase = Phase::kBuilding);
  // The lowest level that allows all that was noted.
  std::optional<int> level() const { return level_; }

 private:
  void choose_form();

  std::span<const Operand> operands_;
  const Operation& operation_;
  Policy policy_;
  const Signature* signature_;
  const Form* form_ = nullptr;
  std::optional<int> level_ = 1;
};

// A finding about an operand. Judge::note() fills in the level.
inline Finding finding(const Placed& placed, std::string value, std::string rule, std::string fix = {}) {
  return {kNoLevel, to_string(placed), std::move(value), std::move(rule), std::move(fix)};
}

}  // namespace nnshim::nnapi

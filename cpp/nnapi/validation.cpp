#include "nnapi/validation.h"

#include <algorithm>
#include <cmath>

#include "base/tensor.h"
#include "nnapi/judge.h"

namespace nnshim::nnapi {
namespace {

std::string describe(CodeSet set) {
  std::vector<std::string> names;
  for (const OperandCode code : set.codes()) names.push_back(to_string(code));
  return either(names);
}

// "LOGISTIC takes `what` from feature level 3", or that no level does.
std::string takes_from(const Judge& judge, std::string_view what, std::optional<int> level) {
  if (!level) return str("NNAPI's ", judge.name(), " does not take ", what);
  return str(judge.name(), " takes ", what, " from feature level ", *level);
}

void check_operation(Judge& judge) {
  const std::optional<int> level = judge.signature().level;
  judge.note("operation", level, [&] {
    return Finding{level, "", str(judge.name()),
                   level ? str(judge.name(), " came with feature level ", *level) : "NNAPI has no such operation", ""};
  });
}

// The types that the operation takes at `level`.
CodeSet types_at(const Signature& signature, std::optional<int> level) {
  CodeSet codes;
  for (const DataType& type : signature.types) {
    if (higher_level(type.level, level) == level) codes = codes | type.code;
  }
  return codes;
}

void check_data_type(Judge& judge, const Placed& data) {
  const Signature& signature = judge.signature();
  const auto matches = [&](const DataType& type) { return type.code == data.type.code; };
  const auto found = std::find_if(signature.types.begin(), signature.types.end(), matches);
  const auto refusal = [&] {
    const CodeSet taken = types_at(signature, signature.level ? std::optional(kHighestFeatureLevel) : kNoLevel);
    return finding(data, str(data.type.code), str(judge.name(), " takes ", describe(taken)));
  };
  if (found == signature.types.end()) fail(ErrorKind::kInvalid, refusal());
  const std::optional<int> level = found->level;
  if (level == signature.level) return;
  judge.note("data-type", level, [&] {
    if (!level) {
      Finding result = refusal();
      result.fix = is_quantized(data.type.element().dtype) ? "keep this operation in float, or quantize it as listed"
                                                           : "convert the tensor to one of these";
      return result;
    }
    return finding(data, str(data.type.code), takes_from(judge, "this type", level),
                   str("use ", describe(types_at(signature, *level - 1))));
  });
}

void check_type(Judge& judge, const Placed& placed, OperandCode data) {
  const Choice choice = placed.parameter.choice(data);
  const CodeSet in_nnapi = choice.others | choice.usual;
  const OperandCode code = placed.type.code;
  if (!in_nnapi.has(code)) {
    const auto refusal = [&] {
      const std::string with_data = judge.data() ? str(" when its data is ", data) : "";
      return finding(placed, str(code), str(judge.name(), " needs ", describe(in_nnapi), " here", with_data));
    };
    if (!choice.beyond_nnapi.has(code)) fail(ErrorKind::kInvalid, refusal());
    judge.note("type", kNoLevel, [&] {
      Finding result = refusal();
      result.fix = code == OperandCode::kTensorQuant8SymmPerChannel ? "quantize the weights per tensor"
                                                                    : str("convert it to ", choice.usual);
      return result;
    });
  }
}

void check_type_level(Judge& judge, const Placed& placed) {
  const std::optional<int> level = feature_level(placed.type.code);
  if (higher_level(level, judge.level()) == judge.level()) return;
  judge.note("type-level", level,
             [&] { return finding(placed, str(placed.type.code), takes_from(judge, "this type", level)); });
}

void check_rank(Judge& judge, const Placed& placed) {
  const std::optional<int> rank = placed.rank();
  if (!rank) {
    if (judge.level() && judge.level() < 3) {
      judge.note("rank", 3, [&] {
        return finding(placed, "of unknown rank", "ranks may be unknown from feature level 3", "declare its shape");
      });
    }
    return;
  }
  const int lowest = placed.parameter.lowest_rank;
  const int highest = placed.parameter.highest_rank;
  if (*rank >= lowest && *rank <= highest) return;
  if (placed.operand.lifetime == Lifetime::kOmitted && placed.parameter.presence == Presence::kOmittable) return;
  const auto describe_rank = [&] {
    const std::string ranks = lowest == highest     ? str(lowest)
                              : highest == kMaxRank ? str(lowest, " or more")
                                                    : str(std::max(lowest, 1), " to ", highest);
    return finding(placed, str("rank ", *rank), str(judge.name(), " takes rank ", ranks),
                   *rank > highest ? str("merge dimensions until there are ", highest) : "add dimensions of size 1");
  };
  judge.note("rank-beyond", kNoLevel, describe_rank, placed.parameter.rank_phase);
}

void check_bias_scale(Judge& judge, const Placed& bias) {
  const OperandType& filter = judge.input(1).type;
  if (filter.scale == 0 || is_float(bias.type.element().dtype)) return;  // float or per-channel
  const double product = judge.input(0).type.scale * filter.scale;
  if (std::abs(product - bias.type.scale) <= 1e-6 * std::min<double>(product, bias.type.scale)) return;
  const auto describe_scale = [&] {
    return finding(bias, str("scale ", bias.type.scale), "a bias has the input's scale times the weights'",
                   str("give it scale ", static_cast<float>(product)));
  };
  judge.note("bias-scale", kNoLevel, describe_scale, Phase::kCompiling);
}

void check_quantization(Judge& judge, const Placed& placed, const OperandType& data) {
  const Parameter& parameter = placed.parameter;
  if (placed.operand.lifetime == Lifetime::kOmitted) return;
  if (parameter.quantization == Quantization::kBias) return check_bias_scale(judge, placed);
  if (parameter.channel_axis && placed.type.channels) {
    require(placed.type.channels->axis == parameter.channel_axis, placed, " has its scales along axis ",
            placed.type.channels->axis, ", but ", judge.name(), " needs them along axis ", *parameter.channel_axis);
  }
  if (parameter.quantization == Quantization::kFree || !is_quantized(placed.type.element().dtype)) return;
  const ElementType required = required_element(parameter, placed.type.code, data);
  if (placed.type.scale == required.scale && placed.type.zero_point == required.zero_point) return;
  const auto describe_scale = [&] {
    return finding(placed, str("scale ", placed.type.scale, ", zero point ", placed.type.zero_point),
                   str(judge.name(), " needs scale ", required.scale, " and zero point ", required.zero_point, " here"),
                   "requantize in an operation of its own");
  };
  // When Android runs an operation, it overwrites what a temporary output declares.
  const bool is_overwritten = parameter.quantization_phase == Phase::kCompiling && placed.is_output &&
                              placed.operand.lifetime == Lifetime::kTemporary;
  judge.note("quantization-scale", kNoLevel, describe_scale,
             is_overwritten ? Phase::kNever : parameter.quantization_phase);
}

bool has_default_value(const Placed& placed) {
  const std::optional<float> value = placed.parameter.default_value;
  const bool is_constant = placed.operand.lifetime == Lifetime::kConstant && placed.type.is_scalar();
  return value && is_constant && read_reals({placed.type.element(), {}}, placed.operand.value.data())[0] == *value;
}

// How many inputs a driver needs to see. Android drops a tail that only repeats the defaults.
size_t count_essential_inputs(const Judge& judge) {
  size_t count = judge.input_count();
  for (size_t index = count; index-- > 0;) {
    const Placed placed = judge.input(index);
    if (!placed.parameter.breaks_ties && !has_default_value(placed)) break;
    if (placed.parameter.may_stop_before) count = index;
  }
  return count;
}

// The level from which the list of inputs may be as long as this. None, if that is beyond NNAPI.
std::optional<int> level_of_place(const Judge& judge, const Placed& placed) {
  std::optional<int> level = placed.parameter.level;
  if (placed.is_output || !placed.parameter.default_value) return level;
  for (size_t index = 0; index < placed.index && level; ++index) {
    const std::optional<int> earlier = judge.input(index).parameter.level;
    level = earlier ? std::max(earlier, level) : std::nullopt;
  }
  return level;
}

// Whether it has its default value, and a later input that has another value will be blamed for the list's length.
bool is_filler(const Judge& judge, const Placed& placed) {
  if (placed.parameter.level == 1 || !has_default_value(placed)) return false;
  for (size_t index = placed.index + 1; index < judge.input_count(); ++index) {
    const Placed later = judge.input(index);
    if (later.parameter.default_value && !later.parameter.breaks_ties && !has_default_value(later)) return true;
  }
  return false;
}

void check_presence(Judge& judge, const Placed& placed, bool is_dispensable) {
  const Parameter& parameter = placed.parameter;
  if (!is_dispensable || (!parameter.level && judge.is_strict())) {
    const std::optional<int> level = has_default_value(placed) ? parameter.level : level_of_place(judge, placed);
    judge.note("presence", level, [&] {
      return finding(placed, "present", takes_from(judge, "this operand", level),
                     parameter.default_value ? str("make it a constant ", *parameter.default_value) : "");
    });
  }
  if (parameter.needed_by_nnapi && placed.operand.lifetime == Lifetime::kOmitted) {
    const auto describe_omission = [&] {
      return finding(placed, "omitted", str(judge.name(), " needs this operand"), "pass zeros");
    };
    judge.note("presence-omission", kNoLevel, describe_omission, Phase::kCompiling);
  }
}

void check(Judge& judge) {
  check_operation(judge);
  const std::optional<Placed> data = judge.data();
  if (data) check_data_type(judge, *data);
  const OperandType no_data;
  const OperandType& data_type = data ? data->type : no_data;
  const size_t essential_inputs = count_essential_inputs(judge);
  const auto check_operand = [&](const Placed& placed) {
    const bool is_dispensable = !placed.is_output && (placed.index >= essential_inputs || is_filler(judge, placed));
    check_presence(judge, placed, is_dispensable);
    check_type(judge, placed, data_type.code);
    if (!is_dispensable) check_type_level(judge, placed);
    if (placed.type.is_scalar()) return;
    check_rank(judge, placed);
    check_quantization(judge, placed, data_type);
  };
  for (size_t index = 0; index < judge.input_count(); ++index) check_operand(judge.input(index));
  for (size_t index = 0; index < judge.output_count(); ++index) check_operand(judge.output(index));
  if (judge.signature().rule != nullptr) judge.signature().rule(judge);
}

}  // namespace

std::string to_string(const Finding& finding) {
  std::string text =
      finding.operand.empty() ? finding.rule : str(finding.operand, " is ", finding.value, ": ", finding.rule);
  if (!finding.fix.empty()) text += str("; ", finding.fix);
  return text;
}

std::vector<Finding> validate(std::span<const Operand> operands, const Operation& operation) {
  std::vector<Finding> findings;
  Judge judge(operands, operation, {.findings = &findings});
  check(judge);
  return findings;
}

std::optional<int> enforce(std::span<const Operand> operands, const Operation& operation, Dialect dialect,
                           Phase phase) {
  Judge judge(operands, operation, {.refuse_by = dialect == Dialect::kNnapi ? std::optional(phase) : std::nullopt});
  check(judge);
  return judge.level();
}

std::optional<int> feature_level(std::span<const Finding> findings) {
  std::optional<int> level = 1;
  for (const Finding& finding : findings) level = higher_level(level, finding.level);
  return level;
}

}  // namespace nnshim::nnapi

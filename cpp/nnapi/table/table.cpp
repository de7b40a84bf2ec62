#include "nnapi/table/table.h"

#include <algorithm>

namespace nnshim::nnapi::table {

Spec::Spec(std::string_view name, Kind kind, Typing typing)
    : parameter_{.name = name, .kind = kind, .choice = typing} {}

template <class Field, class Value>
Spec Spec::with(Field Parameter::*field, Value value) const {
  Spec copy = *this;
  copy.parameter_.*field = value;
  return copy;
}

Spec Spec::decides_types() const { return with(&Parameter::is_data, true); }
Spec Spec::omittable() const { return with(&Parameter::presence, Presence::kOmittable); }
Spec Spec::omittable_beyond_nnapi() const { return omittable().with(&Parameter::needed_by_nnapi, true); }
Spec Spec::repeated() const { return with(&Parameter::presence, Presence::kRepeated); }
Spec Spec::defaults_to(float value) const { return with(&Parameter::default_value, value); }
Spec Spec::since(int level) const { return with(&Parameter::level, level); }
Spec Spec::breaks_ties() const { return with(&Parameter::breaks_ties, true); }
Spec Spec::channels_along(int axis) const { return with(&Parameter::channel_axis, axis); }

Spec Spec::trailing(std::optional<int> level) const {
  return with(&Parameter::may_stop_before, true).with(&Parameter::level, level);
}

Spec Spec::ranks(int lowest, int highest, Phase phase) const {
  return with(&Parameter::lowest_rank, lowest)
      .with(&Parameter::highest_rank, highest)
      .with(&Parameter::rank_phase, phase);
}

Spec Spec::quantized(Quantization quantization, Phase phase) const {
  return with(&Parameter::quantization, quantization).with(&Parameter::quantization_phase, phase);
}

List::List(std::initializer_list<Spec> specs) {
  for (const Spec& spec : specs) parameters_.push_back(spec.parameter());
}
List::List(const List& other) = default;
List::~List() = default;

List List::operator+(const List& more) const {
  List joined = *this;
  joined.parameters_.insert(joined.parameters_.end(), more.parameters_.begin(), more.parameters_.end());
  return joined;
}

Spec tensor(std::string_view name, Typing typing) { return {name, Kind::kTensor, typing}; }
Spec data(std::string_view name) { return tensor(name).decides_types(); }
Spec data4(std::string_view name) { return data(name).ranks(0, 4); }
Spec image(std::string_view name) { return data(name).ranks(4, 4, Phase::kCompiling); }
Spec integers(std::string_view name) { return {name, Kind::kIntegers, as_index}; }
Spec integer(std::string_view name) { return {name, Kind::kInteger, as_integer}; }
Spec real(std::string_view name) { return {name, Kind::kReal, as_real}; }
Spec flag(std::string_view name) { return Spec(name, Kind::kFlag, one_of<OperandCode::kBool>).defaults_to(0); }
Spec activation() { return Spec("activation", Kind::kActivation, one_of<OperandCode::kInt32>).defaults_to(0); }
Spec padding() { return {"padding", Kind::kPadding, one_of<OperandCode::kInt32>}; }
Spec nchw() { return flag("nchw"); }
Spec axis() { return integer("axis"); }
Spec output(Typing typing) { return tensor("output", typing); }
Spec same_output(Phase phase) { return output().quantized(Quantization::kAsData, phase); }

List explicit_padding() {
  return {integer("pad_left").defaults_to(0), integer("pad_right").defaults_to(0), integer("pad_top").defaults_to(0),
          integer("pad_bottom").defaults_to(0)};
}

List strides() { return {integer("stride_width").defaults_to(1), integer("stride_height").defaults_to(1)}; }

Takes::Takes(CodeSet codes) { by_level_.front() = codes; }

Takes Takes::since(int level, CodeSet codes) const {
  Takes copy = *this;
  copy.by_level_[level - 1] = codes;
  return copy;
}

Takes Takes::beyond(CodeSet codes) const { return since(kHighestFeatureLevel + 1, codes); }

std::vector<DataType> Takes::resolve(std::optional<int> operation_level) const {
  std::vector<DataType> types;
  CodeSet listed;
  for (int level = 1; level <= std::ssize(by_level_); ++level) {
    const std::optional<int> from = level > kHighestFeatureLevel ? kNoLevel : higher_level(level, operation_level);
    for (const OperandCode code : by_level_[level - 1].codes()) {
      if (!listed.has(code)) types.push_back({code, higher_level(from, feature_level(code))});
      listed = listed | code;
    }
  }
  return types;
}

bool may_match(const OperandType& a, const OperandType& b) {
  const auto fit = [](int64_t x, int64_t y) { return x == y || x == kUnknownDim || y == kUnknownDim; };
  return !a.shape || !b.shape || std::equal(a.shape->begin(), a.shape->end(), b.shape->begin(), b.shape->end(), fit);
}

Entry Entry::form(std::string_view name, const List& inputs, const List& outputs) const {
  signature_.forms.push_back({name, inputs.parameters(), outputs.parameters()});
  return *this;
}

Entry Entry::rule(void (*check)(Judge&)) const {
  signature_.rule = check;
  return *this;
}

Entry Table::add(Op code, std::string_view name, std::optional<int> level, const Takes& takes) {
  signatures_.push_back({code, name, level, takes.resolve(level), {}});
  return Entry(signatures_.back());
}

std::vector<Signature> Table::sorted() && {
  std::sort(signatures_.begin(), signatures_.end(), [](const auto& a, const auto& b) { return a.code < b.code; });
  return std::move(signatures_);
}

}  // namespace nnshim::nnapi::table

// The vocabulary in which the table of signatures is written.
#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

#include "nnapi/judge.h"
#include "nnapi/signatures.h"

namespace nnshim::nnapi::table {

using Op = OperationCode;

inline constexpr OperandCode kF32 = OperandCode::kTensorFloat32;
inline constexpr OperandCode kF16 = OperandCode::kTensorFloat16;
inline constexpr OperandCode kI32 = OperandCode::kTensorInt32;
inline constexpr OperandCode kI64 = OperandCode::kTensorInt64;
inline constexpr OperandCode kBool8 = OperandCode::kTensorBool8;
inline constexpr OperandCode kU8 = OperandCode::kTensorQuant8Asymm;
inline constexpr OperandCode kI8 = OperandCode::kTensorQuant8AsymmSigned;
inline constexpr OperandCode kSymm8 = OperandCode::kTensorQuant8Symm;
inline constexpr OperandCode kPerChannel = OperandCode::kTensorQuant8SymmPerChannel;
inline constexpr OperandCode kSymm4 = OperandCode::kTensorQuant4Symm;
inline constexpr OperandCode kSymm16 = OperandCode::kTensorQuant16Symm;
inline constexpr OperandCode kU16 = OperandCode::kTensorQuant16Asymm;

inline constexpr CodeSet kFloat = {kF32, kF16};
inline constexpr CodeSet kQuant8 = {kU8, kI8};
inline constexpr CodeSet kQuantized = {kU8, kI8, kSymm8, kSymm16, kU16};
inline constexpr CodeSet kInteger = {kI32, kI64};
inline constexpr CodeSet kReal = kFloat | kQuantized;
inline constexpr CodeSet kNumber = kReal | kInteger;
inline constexpr CodeSet kAny = kNumber | kBool8;

// How an operand's type follows from the data's.
using Typing = Choice (*)(OperandCode data);

template <OperandCode kUsual, OperandCode... kOthers>
Choice one_of(OperandCode /*data*/) {
  return {kUsual, {kOthers...}};
}
inline Choice as_data(OperandCode data) { return {data}; }
inline Choice as_index(OperandCode /*data*/) { return {kI32, {}, kI64}; }
// TFLite has no scalar types: what it computes at run time is a tensor of one element.
inline Choice as_integer(OperandCode /*data*/) { return {OperandCode::kInt32, {}, kInteger}; }
inline Choice as_real(OperandCode data) { return {data == kF16 ? OperandCode::kFloat16 : OperandCode::kFloat32}; }
// One element of the data, as a scalar.
inline Choice as_element(OperandCode data) {
  return {kFloat.has(data) ? as_real(data).usual : OperandCode::kInt32, {}, data};
}

// A Parameter, with a method for each thing that can be said of it.
class Spec {
 public:
  Spec(std::string_view name, Kind kind, Typing typing);

  const Parameter& parameter() const { return parameter_; }

  Spec decides_types() const;
  Spec omittable() const;
  Spec omittable_beyond_nnapi() const;
  Spec repeated() const;
  Spec defaults_to(float value) const;
  // The list may stop before it, and before `level` it has to.
  Spec trailing(std::optional<int> level) const;
  Spec since(int level) const;
  Spec breaks_ties() const;
  Spec ranks(int lowest, int highest, Phase phase = Phase::kBuilding) const;
  Spec quantized(Quantization quantization, Phase phase = Phase::kCompiling) const;
  Spec channels_along(int axis) const;

 private:
  template <class Field, class Value>
  Spec with(Field Parameter::*field, Value value) const;

  Parameter parameter_;
};

// A list of parameters. Lists join with +.
class List {
 public:
  List(std::initializer_list<Spec> specs);
  List(const List& other);
  List& operator=(const List&) = delete;
  ~List();

  List operator+(const List& more) const;
  const std::vector<Parameter>& parameters() const { return parameters_; }

 private:
  std::vector<Parameter> parameters_;
};

Spec tensor(std::string_view name, Typing typing = as_data);
Spec data(std::string_view name = "input");
// The data, of rank 4 at most.
Spec data4(std::string_view name = "input");
// Of rank 4 exactly, which NNAPI checks only when it runs the operation.
Spec image(std::string_view name = "input");
Spec integers(std::string_view name);
Spec integer(std::string_view name);
Spec real(std::string_view name);
Spec flag(std::string_view name);
Spec activation();
Spec padding();
Spec nchw();
Spec axis();
Spec output(Typing typing = as_data);
// An output with the data's scale and zero point.
Spec same_output(Phase phase = Phase::kCompiling);
List explicit_padding();
List strides();

// The types of data that an operation takes. Each needs the later of the operation's level and its own.
class Takes {
 public:
  explicit Takes(CodeSet codes = {});

  // These only from a later level.
  Takes since(int level, CodeSet codes) const;
  // Those of these that are not listed yet, in nnshim only.
  Takes beyond(CodeSet codes) const;
  std::vector<DataType> resolve(std::optional<int> operation_level) const;

 private:
  std::array<CodeSet, kHighestFeatureLevel + 1> by_level_ = {};  // from level 1; the last is beyond NNAPI
};

// Whether two declared shapes could turn out the same.
bool may_match(const OperandType& a, const OperandType& b);

// A signature while it is being written.
class Entry {
 public:
  explicit Entry(Signature& signature) : signature_(signature) {}

  Entry form(const List& inputs, const List& outputs) const { return form("", inputs, outputs); }
  Entry form(std::string_view name, const List& inputs, const List& outputs) const;
  Entry rule(void (*check)(Judge&)) const;

 private:
  Signature& signature_;
};

class Table {
 public:
  Entry add(Op code, std::string_view name, std::optional<int> level, const Takes& takes);
  std::vector<Signature> sorted() &&;

 private:
  std::vector<Signature> signatures_;
};

void add_elementwise(Table& table);
void add_linear(Table& table);
void add_image(Table& table);
void add_reduction(Table& table);
void add_movement(Table& table);
void add_indexing(Table& table);
void add_recurrent(Table& table);
void add_detection(Table& table);
void add_control(Table& table);

}  // namespace nnshim::nnapi::table

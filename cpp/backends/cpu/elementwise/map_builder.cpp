#include "backends/cpu/elementwise/map_builder.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "backends/cpu/element.h"
#include "backends/reference/evaluate.h"

namespace nnshim::cpu {
namespace {

using kernels::Binary;
using kernels::Format;
using kernels::Relation;
using kernels::Unary;
using Term = MapBuilder::Term;

constexpr int kTableSize = 256;
const ElementType kFloat32 = {DType::kFloat32};

Tensor every_byte(const ElementType& type) {
  std::array<uint8_t, kTableSize> bytes{};
  std::iota(bytes.begin(), bytes.end(), 0);
  return {{type, {kTableSize}}, Bytes::copy_of(bytes)};
}

// The one 8-bit source that the inputs depend on, if there is just one.
std::optional<MapProgram::Slot> common_source(std::span<const Term> inputs) {
  std::optional<MapProgram::Slot> source;
  for (const Term& input : inputs) {
    if (!input.values || (source && input.source && source != input.source)) return std::nullopt;
    if (input.source) source = input.source;
  }
  return source;
}

// The parameters with which clamp_bytes, a quicker kernel, does what `table` says, if there are any.
std::optional<kernels::MapParams> as_byte_clamp(std::span<const uint8_t> table) {
  for (const int input_flip : {0, 0x80}) {
    for (const int output_flip : {0, 0x80}) {
      const auto result = [&](int rank) { return table[rank ^ input_flip] ^ output_flip; };
      const int low = result(0);
      const int high = result(kTableSize - 1);
      int rank = 0;
      while (rank < kTableSize && result(rank) == std::min(std::max(rank, low), high)) ++rank;
      if (rank < kTableSize) continue;
      return kernels::MapParams{.x = {.format = input_flip != 0 ? Format::kInt8 : Format::kUInt8},
                                .output = {.format = output_flip != 0 ? Format::kInt8 : Format::kUInt8,
                                           .low = static_cast<float>(low - output_flip),
                                           .high = static_cast<float>(high - output_flip)}};
    }
  }
  return std::nullopt;
}

// The type whose real numbers are this one's stored values.
ElementType unscaled(const ElementType& type) { return {.dtype = type.dtype, .scale = 1}; }

bool has_integer_kernel(const Layer& layer) {
  if (const auto* binary = layer.as<ElementwiseBinary>()) return binary->operation != BinaryOperation::kPower;
  if (layer.as<ExtendedBinary>() != nullptr) return true;
  const auto* unary = layer.as<ElementwiseUnary>();
  return unary != nullptr && (unary->operation == UnaryOperation::kAbs || unary->operation == UnaryOperation::kNeg);
}

}  // namespace

std::optional<std::string> MapBuilder::refusal(NodeView node) {
  const Layer& layer = node.layer();
  const TensorType& output = node.output();
  if (!has_kernel_element(output)) return str("no kernel for ", output);
  size_t integers = 0;
  size_t bools = 0;
  for (size_t i = 0; i < node.input_count(); ++i) {
    if (!has_kernel_element(node.input(i))) return str("no kernel for ", node.input(i));
    integers += node.input(i).dtype == DType::kInt32 ? 1 : 0;
    bools += node.input(i).dtype == DType::kBool ? 1 : 0;
  }
  const bool all_integers = integers == node.input_count();
  bool fits = integers == 0 && output.dtype != DType::kInt32;
  if (layer.as<Cast>() != nullptr) {
    fits = true;
  } else if (layer.as<Select>() != nullptr) {
    const auto converts = [&](size_t i) { return is_integer(node.input(i).dtype) == is_integer(output.dtype); };
    fits = node.input(0).dtype == DType::kBool && converts(1) && converts(2);
  } else if (layer.as<Comparison>() != nullptr) {
    fits = output.dtype == DType::kBool && (integers == 0 || all_integers);
  } else if (layer.as<LogicalBinary>() != nullptr) {
    fits = output.dtype == DType::kBool && bools == 2;
  } else if (all_integers) {
    fits = output.dtype == DType::kInt32 && has_integer_kernel(layer);
  }
  if (fits) return std::nullopt;
  return str("no kernel from ", node.input(0).dtype, " to ", output.dtype);
}

MapBuilder::MapBuilder(const Shape& shape, kernels::Isa isa)
    : program_(shape, isa),
      unary_(kernels::family<kernels::UnaryKernels>(isa)),
      binary_(kernels::family<kernels::BinaryKernels>(isa)),
      tables_(kernels::family<kernels::TableKernels>(isa)),
      halves_(kernels::family<kernels::HalfKernels>(isa)) {}

Term MapBuilder::input(BufferId buffer, const TensorType& type, const std::optional<Bytes>& constant) {
  Term term = {type, program_.input(buffer, type)};
  if (constant && type.elements() == 1) {
    term.values = Tensor{{type, Shape{}}, *constant};
  } else if (size_of(type.dtype) == 1) {
    term.values = every_byte(type);
    term.source = term.slot;
  }
  return term;
}

Term MapBuilder::add(const Layer& layer, std::span<const Term> inputs, const ElementType& output) {
  const std::optional<Slot> source = common_source(inputs);
  std::optional<Tensor> table;
  if (source) {
    std::vector<Tensor> values;
    for (const Term& input : inputs) values.push_back(input.values.value());
    table = reference::evaluate(layer, values, output);
    if (size_of(output.dtype) == 1) return look_up(*source, std::move(*table));
  }
  Term result;
  layer.visit(ElementwiseLayers{}, [&](const auto& descriptor) { result = compute(descriptor, inputs, output); });
  if (source) return {output, result.slot, std::move(table), source};
  if (size_of(output.dtype) == 1) return {output, result.slot, every_byte(output), result.slot, result.takes_clamp};
  return {.type = output, .slot = result.slot, .takes_clamp = result.takes_clamp};
}

Term MapBuilder::clamp(Term term, const Clamp& bounds) {
  program_.params(term.slot).output = element_of(term.type, bounds);
  term.takes_clamp = false;
  return term;
}

void MapBuilder::finish(const Term& result, Step& step) { program_.finish(result.slot, step); }

Term MapBuilder::look_up(Slot source, Tensor table) {
  const std::span<const uint8_t> entries = table.data.as<uint8_t>();
  const std::optional<kernels::MapParams> bounds = as_byte_clamp(entries);
  const Slot slot = bounds ? program_.apply(unary_.clamp_bytes, *bounds, {source}, 1)
                           : program_.apply(tables_.look_up, {.table = entries.data()}, {source}, 1, table.data);
  return {table.type, slot, std::move(table), source};
}

MapProgram::Slot MapBuilder::floats(const Term& term) {
  if (term.type.dtype == DType::kFloat32) return term.slot;
  const kernels::Element element = element_of(term.type);
  const Slot slot = program_.apply(unary_.decode(element.format), {.x = element}, {term.slot}, sizeof(float));
  return term.type.dtype == DType::kBool ? apply(Unary::kNonZero, slot) : slot;
}

Term MapBuilder::encode(Slot floats, const ElementType& type) {
  if (type.dtype == DType::kFloat32) return {type, floats};
  if (type.dtype == DType::kBool) floats = apply(Unary::kNonZero, floats);
  const kernels::Element element = element_of(type);
  return {type, program_.apply(unary_.encode(element.format), {.output = element}, {floats}, size_of(type.dtype))};
}

Term MapBuilder::convert(const Term& term, const ElementType& type) {
  return same_encoding(term.type, type) ? term : encode(floats(term), type);
}

MapProgram::Slot MapBuilder::apply(Unary function, Slot floats, float a, float b) {
  return program_.apply(unary_.of_floats(function), {.a = a, .b = b}, {floats}, sizeof(float));
}

Term MapBuilder::apply(kernels::MapKernel kernel, const Term& x, const Term& y, const ElementType& output) {
  const kernels::MapParams params = {element_of(x.type), element_of(y.type), element_of(output)};
  return {.type = output,
          .slot = program_.apply(kernel, params, {x.slot, y.slot}, size_of(output.dtype)),
          .takes_clamp = is_float(output.dtype) || is_8_bit(output)};
}

Term MapBuilder::arithmetic(Binary operation, Terms inputs, const ElementType& output) {
  const Term& x = inputs[0];
  const Term& y = inputs[1];
  const Format format = element_of(output).format;
  const bool is_8_bits = is_8_bit(x.type) && is_8_bit(y.type) && is_8_bit(output);
  if (is_8_bits || (x.type.dtype == output.dtype && y.type.dtype == output.dtype && output.dtype != DType::kBool)) {
    const bool in_halves = format == Format::kFloat16 && halves_.arithmetic != nullptr;
    const kernels::MapKernel kernel = in_halves ? halves_.arithmetic(operation) : binary_.arithmetic(operation, format);
    if (kernel != nullptr) return apply(kernel, x, y, output);
  }
  if (is_8_bits && (operation == Binary::kMax || operation == Binary::kMin) && same_encoding(x.type, output) &&
      same_encoding(y.type, output)) {
    return apply(binary_.pick_bytes(operation), x, y, output);
  }
  const kernels::MapKernel kernel = binary_.arithmetic(operation, Format::kFloat32);
  return encode(apply(kernel, {kFloat32, floats(x)}, {kFloat32, floats(y)}, kFloat32).slot, output);
}

Term MapBuilder::compute(const Activation& layer, Terms inputs, const ElementType& output) {
  // In the order of ActivationFunction.
  constexpr std::array kFunctions = {Unary::kSigmoid,  Unary::kTanh,      Unary::kLinear, Unary::kClamp, Unary::kClamp,
                                     Unary::kSoftRelu, Unary::kLeakyRelu, Unary::kAbs,    Unary::kSqrt,  Unary::kSquare,
                                     Unary::kElu,      Unary::kHardSwish, Unary::kGelu};
  static_assert(kFunctions.size() == names(ActivationFunction{}).size());
  if (layer.function == ActivationFunction::kTanh) {
    const auto times = [&](float factor, Slot x) { return factor == 1 ? x : apply(Unary::kLinear, x, factor, -0.0F); };
    return encode(times(layer.a, apply(Unary::kTanh, times(layer.b, floats(inputs[0])))), output);
  }
  const bool is_relu = layer.function == ActivationFunction::kRelu;
  const Unary function = kFunctions[static_cast<size_t>(layer.function)];
  const auto [a, b] = is_relu ? std::pair(Clamp{}.high, 0.0F) : std::pair(layer.a, layer.b);
  const bool is_half = inputs[0].type.dtype == DType::kFloat16 && output.dtype == DType::kFloat16;
  if (function == Unary::kClamp && is_half && halves_.clamp != nullptr) {
    const kernels::MapParams bounds{.output = {.low = b, .high = a}};
    return {output, program_.apply(halves_.clamp, bounds, {inputs[0].slot}, size_of(output.dtype))};
  }
  return encode(apply(function, floats(inputs[0]), a, b), output);
}

Term MapBuilder::compute(const ElementwiseUnary& layer, Terms inputs, const ElementType& output) {
  if (output.dtype == DType::kInt32) {
    const bool is_abs = layer.operation == UnaryOperation::kAbs;
    return apply(is_abs ? unary_.abs_integers : unary_.negate_integers, inputs[0], inputs[0], output);
  }
  // In the order of UnaryOperation.
  constexpr std::array kFunctions = {Unary::kAbs,     Unary::kRsqrt, Unary::kSqrt, Unary::kExp, Unary::kNeg,
                                     Unary::kNonZero, Unary::kLog,   Unary::kSin,  Unary::kCeil};
  static_assert(kFunctions.size() == names(UnaryOperation{}).size());
  const Slot result = apply(kFunctions[static_cast<size_t>(layer.operation)], floats(inputs[0]));
  return encode(layer.operation == UnaryOperation::kLogicalNot ? apply(Unary::kLinear, result, -1, 1) : result, output);
}

Term MapBuilder::compute(const Floor& /*layer*/, Terms inputs, const ElementType& output) {
  return encode(apply(Unary::kFloor, floats(inputs[0])), output);
}

Term MapBuilder::compute(const ElementwiseBinary& layer, Terms inputs, const ElementType& output) {
  const Term& y = inputs[1];
  if (layer.operation == BinaryOperation::kPower && y.values && !y.source) {
    // Squares and cubes, as in a variance or a GELU, are far quicker as products.
    const double exponent = read_reals(y.values->type, y.values->data.data())[0];
    if (exponent == 2 || exponent == 3) {
      const Term x = {kFloat32, floats(inputs[0])};
      const Term factor = exponent == 2 ? x : Term{kFloat32, apply(Unary::kSquare, x.slot)};
      return arithmetic(Binary::kMul, std::array{x, factor}, output);
    }
  }
  // In the order of BinaryOperation.
  constexpr std::array kOperations = {Binary::kAdd,
                                      Binary::kDiv,
                                      Binary::kMax,
                                      Binary::kMin,
                                      Binary::kMul,
                                      Binary::kSub,
                                      Binary::kSquaredDifference,
                                      Binary::kPower,
                                      Binary::kFloorDiv};
  static_assert(kOperations.size() == names(BinaryOperation{}).size());
  return arithmetic(kOperations[static_cast<size_t>(layer.operation)], inputs, output);
}

Term MapBuilder::compute(const ExtendedBinary& layer, Terms inputs, const ElementType& output) {
  // In the order of ExtendedOperation.
  constexpr std::array kOperations = {Binary::kAtan2, Binary::kExactFloorDiv, Binary::kXor, Binary::kRightShift};
  static_assert(kOperations.size() == names(ExtendedOperation{}).size());
  return arithmetic(kOperations[static_cast<size_t>(layer.operation)], inputs, output);
}

Term MapBuilder::compute(const Comparison& layer, Terms inputs, const ElementType& output) {
  // In the order of ComparisonOperation. The two that are greater swap their inputs.
  constexpr std::array kRelations = {Relation::kEqual, Relation::kLess,        Relation::kLessOrEqual,
                                     Relation::kLess,  Relation::kLessOrEqual, Relation::kNotEqual};
  const bool swaps =
      layer.operation == ComparisonOperation::kGreater || layer.operation == ComparisonOperation::kGreaterOrEqual;
  const ElementType& type = inputs[0].type.dtype == DType::kInt32 ? inputs[0].type : kFloat32;
  const auto kernel = binary_.compare(kRelations[static_cast<size_t>(layer.operation)], element_of(type).format);
  return apply(kernel, convert(inputs[swaps ? 1 : 0], type), convert(inputs[swaps ? 0 : 1], type), output);
}

Term MapBuilder::compute(const LogicalBinary& layer, Terms inputs, const ElementType& output) {
  const Binary operation = layer.operation == LogicalOperation::kAnd ? Binary::kMin : Binary::kMax;
  return apply(binary_.pick_bytes(operation), inputs[0], inputs[1], output);
}

Term MapBuilder::compute(const Prelu& /*layer*/, Terms inputs, const ElementType& output) {
  return arithmetic(Binary::kPrelu, inputs, output);
}

Term MapBuilder::compute(const Select& /*layer*/, Terms inputs, const ElementType& output) {
  const size_t size = size_of(output.dtype);
  return {output,
          program_.apply(binary_.select(size), {},
                         {inputs[0].slot, convert(inputs[1], output).slot, convert(inputs[2], output).slot}, size)};
}

Term MapBuilder::compute(const Quantize& /*layer*/, Terms inputs, const ElementType& output) {
  return convert(inputs[0], output);
}

Term MapBuilder::compute(const Dequantize& /*layer*/, Terms inputs, const ElementType& output) {
  return convert(inputs[0], output);
}

Term MapBuilder::compute(const Cast& /*layer*/, Terms inputs, const ElementType& output) {
  const Slot values = floats({unscaled(inputs[0].type), inputs[0].slot});
  const bool truncates = is_float(inputs[0].type.dtype) && !is_float(output.dtype) && output.dtype != DType::kBool;
  return encode(truncates ? apply(Unary::kTrunc, values) : values, unscaled(output));
}

}  // namespace nnshim::cpu

// Rather than match one order of layers, this follows what each value is as a function of x.
#include "passes/gates.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numbers>
#include <optional>
#include <set>

namespace nnshim::passes {
namespace {

constexpr size_t kMostNodes = 12;

using Cubic = std::array<double, 4>;  // the constant first

// plain + factor * tanh(argument)
struct Form {
  Cubic plain = {};
  Cubic factor = {};
  Cubic argument = {};

  bool is_plain() const { return factor == Cubic{}; }
};
using Found = std::optional<Form>;

std::optional<Cubic> times(const Cubic& a, const Cubic& b) {
  Cubic product = {};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= product.size()) return std::nullopt;
      product[i + j] += a[i] * b[j];
    }
  }
  return product;
}

Found times(const Found& a, const Found& b) {
  if (!a || !b) return std::nullopt;
  if (!b->is_plain()) return a->is_plain() ? times(b, a) : std::nullopt;
  const std::optional<Cubic> plain = times(a->plain, b->plain);
  const std::optional<Cubic> factor = times(a->factor, b->plain);
  return plain && factor ? Found({*plain, *factor, a->argument}) : std::nullopt;
}

Found plus(Found a, const Found& b) {
  if (!a || !b) return std::nullopt;
  if (!b->is_plain()) return a->is_plain() ? plus(b, a) : std::nullopt;
  for (size_t i = 0; i < b->plain.size(); ++i) a->plain[i] += b->plain[i];
  return a;
}

Found number(double value) { return Form{.plain = {value}}; }
Found tanh(const Found& a) { return a && a->is_plain() ? Found({{}, {1}, a->plain}) : std::nullopt; }

Found activated(const Activation& layer, const Found& a) {
  using enum ActivationFunction;
  switch (layer.function) {
    case kSquare: return times(a, a);
    case kLinear: return plus(times(a, number(layer.a)), number(layer.b));
    case kTanh: return times(tanh(times(a, number(layer.b))), number(layer.a));
    case kSigmoid: return times(plus(tanh(times(a, number(0.5))), number(1)), number(0.5));
    default: return std::nullopt;
  }
}

Found combined(BinaryOperation operation, const Found& a, const Found& b) {
  if (operation == BinaryOperation::kAdd) return plus(a, b);
  if (operation == BinaryOperation::kMul) return times(a, b);
  const bool cubes = operation == BinaryOperation::kPower && b && b->is_plain() && b->plain == Cubic{3};
  return cubes ? times(times(a, a), a) : std::nullopt;
}

// To within the rounding of a few float32 constants.
std::optional<Gate::Kind> kind_of(const Form& form) {
  constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const auto is = [](const Cubic& found, const Cubic& wanted) {
    return std::equal(found.begin(), found.end(), wanted.begin(),
                      [](double a, double b) { return std::abs(a - b) <= 3e-7 * b; });
  };
  if (!is(form.plain, {0, 0.5}) || !is(form.factor, {0, 0.5})) return std::nullopt;
  if (is(form.argument, {0, 0.5})) return Gate::Kind::kSwish;
  if (is(form.argument, {0, kSlope, 0, kSlope * 0.044715})) return Gate::Kind::kTanhGelu;
  return std::nullopt;
}

Found follow(NodeView node, const std::map<ValueId, Form>& forms) {
  const auto input = [&](size_t index) -> Found {
    if (node.input(index).dtype != DType::kFloat32) return std::nullopt;
    if (node.constant(index) && node.input(index).elements() == 1) return number(node.constant(index)->as<float>()[0]);
    const auto found = forms.find(node.node().inputs[index]);
    const bool fits = found != forms.end() && node.input(index).elements() == node.output().elements();
    return fits && node.output().dtype == DType::kFloat32 ? Found(found->second) : std::nullopt;
  };
  if (const auto* activation = node.layer().as<Activation>()) return activated(*activation, input(0));
  if (const auto* binary = node.layer().as<ElementwiseBinary>()) return combined(binary->operation, input(0), input(1));
  return node.layer().as<Reshape>() != nullptr ? input(0) : std::nullopt;
}

}  // namespace

std::optional<Gate> find_gate(const Graph& graph, const Uses& uses, ValueId x) {
  std::map<ValueId, Form> forms{{x, {.plain = {0, 1}}}};
  std::vector<NodeId> nodes;
  std::set<NodeId> readers;
  for (ValueId last = x; nodes.size() < kMostNodes && !uses.is_output(last);) {
    readers.insert(uses.readers(last).begin(), uses.readers(last).end());
    if (readers.empty()) break;
    const Node& node = graph.nodes()[nodes.emplace_back(readers.extract(readers.begin()).value())];
    const Found form = follow({graph, node}, forms);
    if (!form) break;
    if (const std::optional<Gate::Kind> kind = kind_of(*form); kind && readers.empty()) return Gate{*kind, nodes};
    forms.emplace(last = node.outputs[0], *form);
  }
  return std::nullopt;
}

}  // namespace nnshim::passes

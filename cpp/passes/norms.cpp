// Recognises layer and RMS norms. Each framework spells them out in its own way, so rather than match one order of
// layers, this follows what each value is in terms of the rows of some tensor x.

#include <algorithm>
#include <cmath>
#include <functional>
#include <unordered_map>

#include "graph/patterns.h"
#include "passes/composites.h"

namespace nnshim::passes {
namespace {

// m is a row's mean, and r is 1 / sqrt(moment + epsilon). The moment is the mean of (x - m)^2, or of x^2.
enum class Term : uint8_t {
  kInput,        // x
  kMean,         // m
  kMeanSquared,  // m^2
  kCentred,      // x - m
  kZero,         // the mean of that, or its square
  kSquare,       // (x - m)^2, or x^2
  kMoment,       // moment + epsilon
  kDeviation,    // 1 / r
  kInverse,      // r * gain
  kScaledMean,   // m * r * gain + bias
  kScaled,       // x * r * gain + bias
  kNormalized,   // (x - m) * r * gain + bias
};

// One number, or one for each element of a row.
struct Coefficients {
  std::vector<float> values;

  float operator[](size_t index) const { return values[values.size() == 1 ? 0 : index]; }
  Coefficients with(const Coefficients& other, auto operation) const {
    Coefficients result{std::vector<float>(std::max(values.size(), other.values.size()))};
    for (size_t i = 0; i < result.values.size(); ++i) result.values[i] = operation((*this)[i], other[i]);
    return result;
  }
  Coefficients operator*(const Coefficients& other) const { return with(other, std::multiplies()); }
  Coefficients operator+(const Coefficients& other) const { return with(other, std::plus()); }
  Coefficients operator-() const { return *this * Coefficients{{-1}}; }
  bool operator==(const Coefficients&) const = default;
};

struct Form {
  ValueId x = kNone;
  Term term = Term::kInput;
  bool centred = false;  // which moment it has
  float epsilon = 0;
  double sum_factor = 1;  // a mean or a moment may come as a sum first, which is this many times as large
  Coefficients gain = {{1}};
  Coefficients bias = {{0}};

  bool is(Term other) const { return term == other && std::abs(sum_factor - 1) < 1e-6; }
  Form as(Term other) const {
    Form form = *this;
    form.term = other;
    return form;
  }
  bool is_affine() const { return term >= Term::kScaledMean; }
  bool shares_moment(const Form& other) const { return centred == other.centred && epsilon == other.epsilon; }
};

using Found = std::optional<Form>;

Found squared(Form a) {
  a.centred = a.is(Term::kCentred);
  if (a.is(Term::kMean)) return a.as(Term::kMeanSquared);
  if (a.is(Term::kZero)) return a;
  return a.is(Term::kInput) || a.centred ? Found(a.as(Term::kSquare)) : std::nullopt;
}

Found times(Form a, const Coefficients& factor) {
  if ((a.term == Term::kMean || a.term == Term::kMoment) && a.epsilon == 0 && factor.values.size() == 1) {
    a.sum_factor *= factor[0];
    return a;
  }
  if (a.term != Term::kInverse && !a.is_affine()) return std::nullopt;
  a.gain = a.gain * factor;
  a.bias = a.bias * factor;
  return a;
}

Found plus(Form a, const Coefficients& term) {
  if (a.is(Term::kMoment) && term.values.size() == 1) {
    a.epsilon += term[0];
    return a;
  }
  a.bias = a.bias + term;
  return a.is_affine() ? Found(a) : std::nullopt;
}

Found times(const Form& a, const Form& b) {
  if (!b.is(Term::kInverse)) return std::nullopt;
  if (a.is(Term::kInput)) return b.as(Term::kScaled);
  if (!b.centred) return std::nullopt;
  if (a.is(Term::kMean)) return b.as(Term::kScaledMean);
  return a.is(Term::kCentred) ? Found(b.as(Term::kNormalized)) : std::nullopt;
}

Found plus(const Form& a, const Form& b) {
  if (!a.is(Term::kScaled) || !b.is(Term::kScaledMean) || !a.shares_moment(b) || a.gain != -b.gain) return std::nullopt;
  return plus(a.as(Term::kNormalized), b.bias);
}

Found minus(Form a, const Form& b) {
  if (a.is(Term::kInput) && b.is(Term::kMean)) return a.as(Term::kCentred);
  if (a.is(Term::kMoment) && (a.centred ? b.is(Term::kZero) : b.is(Term::kMeanSquared))) {
    a.centred = true;
    return a;
  }
  const Found negated = b.is_affine() ? times(b, Coefficients{{-1}}) : std::nullopt;
  return negated ? plus(a, *negated) : std::nullopt;
}

Found combine(BinaryOperation operation, const Form& a, const Form& b) {
  using enum BinaryOperation;
  const auto either = [](Found first, Found second) { return first ? std::move(first) : std::move(second); };
  switch (operation) {
    case kAdd: return either(plus(a, b), plus(b, a));
    case kSub: return minus(a, b);
    case kMul: return either(times(a, b), times(b, a));
    case kDiv: return b.is(Term::kDeviation) ? times(a, b.as(Term::kInverse)) : std::nullopt;
    case kSquaredDifference: {
      const Found centred = either(minus(a, b), minus(b, a));
      return centred && centred->is(Term::kCentred) ? squared(*centred) : std::nullopt;
    }
    default: return std::nullopt;
  }
}

Found combine(BinaryOperation operation, const Form& a, const Coefficients& constant, bool constant_is_first) {
  using enum BinaryOperation;
  const auto is = [&](float number) { return constant.values == std::vector{number}; };
  if (operation == kAdd) return plus(a, constant);
  if (operation == kMul) return times(a, constant);
  if (operation == kMaximum) return is(0) && a.is(Term::kMoment) && a.epsilon == 0 ? Found(a) : std::nullopt;
  if (constant_is_first) {
    if (operation == kDiv && a.is(Term::kDeviation)) return times(a.as(Term::kInverse), constant);
    const Found negated = operation == kSub && a.is_affine() ? times(a, Coefficients{{-1}}) : std::nullopt;
    return negated ? plus(*negated, constant) : std::nullopt;
  }
  if (operation == kSub) return plus(a, -constant);
  if (operation == kDiv) return times(a, Coefficients{{1}}.with(constant, std::divides()));
  if (operation != kPower) return std::nullopt;
  if (is(2)) return squared(a);
  if (a.is(Term::kMoment) && (is(0.5F) || is(-0.5F))) return a.as(is(0.5F) ? Term::kDeviation : Term::kInverse);
  return std::nullopt;
}

class NormFinder {
 public:
  explicit NormFinder(const Graph& graph) : graph_(graph) {}

  std::vector<Match> find() && {
    std::vector<Match> matches;
    for (NodeId id = 0; id < std::ssize(graph_.nodes()); ++id) {
      const NodeView node(graph_, graph_.nodes()[id]);
      const Found form = is_all_floats(node) ? follow(node) : std::nullopt;
      if (!form || !(is_whole(node.output(), form->x) || node.output().elements() == rows_of(form->x))) continue;
      forms_.emplace(node.node().outputs[0], *form);
      if (form->is(form->centred ? Term::kNormalized : Term::kScaled) && node.layer().as<Reshape>() == nullptr) {
        matches.push_back(match(id, *form));
      }
    }
    return matches;
  }

 private:
  static bool is_all_floats(NodeView node) {
    if (node.input_count() == 0 || node.input_count() > 2 || node.output_count() != 1) return false;
    for (size_t i = 0; i < node.input_count(); ++i) {
      if (!node.has_input(i) || node.input(i).dtype != DType::kFloat32 || node.input(i).elements() == 0) return false;
    }
    return node.output().dtype == DType::kFloat32 && node.output().elements() > 0;
  }

  int64_t length_of(ValueId x) const { return graph_.type(x).shape.innermost(); }
  int64_t rows_of(ValueId x) const { return graph_.type(x).elements() / length_of(x); }
  bool is_whole(const TensorType& type, ValueId x) const {
    return length_of(x) > 1 && type.elements() == graph_.type(x).elements() && type.shape.innermost() == length_of(x);
  }

  // Any value is the x of its own rows, or of those that it reshapes.
  Form as_input(ValueId value) const {
    for (const Node* node = graph_.producer(value);
         node != nullptr && node->layer.as<Reshape>() != nullptr && is_whole(graph_.type(node->inputs[0]), value) &&
         graph_.type(node->inputs[0]).dtype == DType::kFloat32;
         node = graph_.producer(value)) {
      value = node->inputs[0];
    }
    return {.x = value};
  }

  // What a value is known to be, and then what it is in its own right.
  std::vector<Form> readings(ValueId value) const {
    const auto found = forms_.find(value);
    return found == forms_.end() ? std::vector{as_input(value)} : std::vector{found->second, as_input(value)};
  }

  Found follow(NodeView node) const {
    const Layer& layer = node.layer();
    const ValueId input = node.node().inputs[0];
    if (const auto* reduce = layer.as<Reduce>()) return follow(*reduce, node);
    if (const auto* binary = layer.as<ElementwiseBinary>()) return follow(binary->operation, node);
    const auto* activation = layer.as<Activation>();
    const auto activates = [&](ActivationFunction function) { return activation && activation->function == function; };
    if (activates(ActivationFunction::kSquare)) return square_of(input);

    const auto found = forms_.find(input);
    if (found == forms_.end()) return std::nullopt;
    const Form& form = found->second;
    if (layer.as<Reshape>() != nullptr) return form;
    if (!form.is(Term::kMoment)) return std::nullopt;
    const auto* unary = layer.as<ElementwiseUnary>();
    if (unary && unary->operation == UnaryOperation::kRsqrt) return form.as(Term::kInverse);
    if ((unary && unary->operation == UnaryOperation::kSqrt) || activates(ActivationFunction::kSqrt)) {
      return form.as(Term::kDeviation);
    }
    return activates(ActivationFunction::kRelu) && form.epsilon == 0 ? Found(form) : std::nullopt;
  }

  Found square_of(ValueId value) const {
    for (const Form& form : readings(value)) {
      if (Found result = squared(form)) return result;
    }
    return std::nullopt;
  }

  Found follow(const Reduce& layer, NodeView node) const {
    const Shape& shape = node.input(0).shape;
    const bool sums = layer.operation == ReduceOperation::kSum;
    const bool has_last = layer.axes.empty() || std::count(layer.axes.begin(), layer.axes.end(), shape.rank() - 1) > 0;
    if (!(sums || layer.operation == ReduceOperation::kMean) || !has_last || shape.innermost() == 1 ||
        node.output().elements() * shape.innermost() != shape.elements()) {
      return std::nullopt;
    }
    const ValueId input = node.node().inputs[0];
    Form form = readings(input).front();
    if (form.is(Term::kCentred)) return form.as(Term::kZero);
    form = form.is(Term::kSquare) ? form.as(Term::kMoment) : as_input(input).as(Term::kMean);
    form.sum_factor = sums ? static_cast<double>(shape.innermost()) : 1;
    return form;
  }

  Found follow(BinaryOperation operation, NodeView node) const {
    const ValueId a = node.node().inputs[0];
    const ValueId b = node.node().inputs[1];
    if (a == b) return operation == BinaryOperation::kMul ? square_of(a) : std::nullopt;
    for (size_t side = 0; side < 2; ++side) {
      if (!node.constant(side)) continue;
      const TensorType& constant = node.input(side);
      if (constant.elements() != constant.shape.innermost()) return std::nullopt;
      const std::span<const float> values = node.constant(side)->as<float>();
      for (const Form& form : readings(side == 0 ? b : a)) {
        if (!lines_up(node, 1 - side, form.x) || (values.size() > 1 && !is_whole(node.output(), form.x))) continue;
        if (form.is(Term::kInput) && operation != BinaryOperation::kPower) continue;
        if (Found result = combine(operation, form, {{values.begin(), values.end()}}, side == 0)) return result;
      }
      return std::nullopt;
    }
    for (const Form& left : readings(a)) {
      for (const Form& right : readings(b)) {
        if (left.x != right.x || !lines_up(node, 0, left.x) || !lines_up(node, 1, left.x)) continue;
        if (Found result = combine(operation, left, right)) return result;
      }
    }
    return std::nullopt;
  }

  // Whether broadcasting takes each element of the input to its own row.
  bool lines_up(NodeView node, size_t input, ValueId x) const {
    const TensorType& type = node.input(input);
    return type.elements() == node.output().elements() || (type.shape.innermost() == 1 && is_whole(node.output(), x));
  }

  Match match(NodeId last, const Form& form) const {
    const auto tensor = [&](const Coefficients& coefficients) {
      const Coefficients row = coefficients * Coefficients{std::vector(length_of(form.x), 1.0F)};
      return Tensor{{{DType::kFloat32}, {length_of(form.x)}}, Bytes::copy_of(row.values)};
    };
    const Layer layer = form.centred ? Layer(LayerNorm{form.epsilon}) : Layer(RmsNorm{form.epsilon});
    return {last, layer, {form.x}, {tensor(form.gain), tensor(form.bias)}};
  }

  const Graph& graph_;
  std::unordered_map<ValueId, Form> forms_;
};

}  // namespace

std::vector<Match> find_norms(const Graph& graph) {
  const auto reduces = [](const Node& node) { return node.layer.as<Reduce>() != nullptr; };
  return std::any_of(graph.nodes().begin(), graph.nodes().end(), reduces) ? NormFinder(graph).find()
                                                                          : std::vector<Match>();
}

}  // namespace nnshim::passes

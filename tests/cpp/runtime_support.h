// Small models, and a backend that watches what the runtime asks of it.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "runtime/program.h"

namespace nnshim::testing {

using Floats = std::vector<float>;

// Lowers through the reference backend.
class SpyBackend final : public Backend {
 public:
  std::string_view name() const override { return "spy"; }

  std::optional<std::string> decline(NodeView node, const Target& /*target*/) const override {
    return node.layer().name() == declined ? std::optional<std::string>("told to") : std::nullopt;
  }

  std::vector<BufferId> lower(const Graph& graph, std::span<const BufferId> inputs, const Target& target,
                              Schedule& schedule) const override {
    was_relaxed = target.relaxed;
    partitions.push_back(graph.nodes().size());
    for (const Value& value : graph.values()) {
      if (!value.constant) continue;
      const auto count = [&](std::byte* /*packed*/) { ++packings; };
      const Bytes packed = schedule.weights().derive("spy", {&*value.constant, 1}, 1, count);
      kept_.push_back(packed);
    }
    const size_t first = schedule.steps().size();
    std::vector<BufferId> outputs = reference_backend().lower(graph, inputs, target, schedule);
    for (Step& step : std::span(schedule.steps()).subspan(first)) {
      step.overreads = overreads;
      step.kernel = [this, kernel = std::move(step.kernel)](const KernelContext& context) {
        if (before_kernel) before_kernel(context);
        kernel(context);
        if (after_kernel) after_kernel(context);
      };
    }
    return outputs;
  }

  std::string_view declined;
  bool overreads = false;
  Kernel before_kernel;
  Kernel after_kernel;

  mutable std::vector<size_t> partitions;  // the size of each graph that it was given
  mutable int packings = 0;
  mutable bool was_relaxed = false;

 private:
  mutable std::vector<Bytes> kept_;
};

class ModelBuilder {
 public:
  using Code = nnapi::OperandCode;
  using Op = nnapi::OperationCode;

  uint32_t input(const Shape& shape, Code code = Code::kTensorFloat32) {
    return inputs_.emplace_back(model_->add_operand({code, shape}));
  }

  uint32_t constant(const Bytes& data, const Shape& shape, Code code = Code::kTensorFloat32) {
    const uint32_t operand = model_->add_operand({code, shape});
    model_->set_constant(operand, data);
    return operand;
  }
  uint32_t constant(const Floats& values) { return constant(Bytes::copy_of(values), {std::ssize(values)}); }

  uint32_t subgraph(std::shared_ptr<const nnapi::Model> model) {
    const uint32_t operand = model_->add_operand({Code::kModel, Shape{}});
    model_->set_subgraph(operand, std::move(model));
    return operand;
  }

  uint32_t apply(Op code, std::vector<uint32_t> inputs, nnapi::OperandType result = {}) {
    const uint32_t output = model_->add_operand(std::move(result));
    model_->add_operation({code, std::move(inputs), {output}});
    return output;
  }
  uint32_t add(uint32_t a, uint32_t b) {
    return apply(Op::kAdd, {a, b, constant(Bytes::copy_of(std::vector<int32_t>{0}), {}, Code::kInt32)});
  }

  std::shared_ptr<const nnapi::Model> finish(std::vector<uint32_t> outputs) {
    model_->identify(inputs_, std::move(outputs));
    model_->finish();
    return std::move(model_);
  }

 private:
  std::shared_ptr<nnapi::Model> model_ = std::make_shared<nnapi::Model>();
  std::vector<uint32_t> inputs_;
};

// y = x + 1, for a vector of `length`.
inline std::shared_ptr<const nnapi::Model> add_one(int64_t length = nnapi::kUnknownDim) {
  ModelBuilder builder;
  return builder.finish({builder.add(builder.input({length}), builder.constant({1}))});
}

// Doubles a vector of one element until it reaches 100.
inline std::shared_ptr<const nnapi::Model> doubling_loop() {
  using Code = ModelBuilder::Code;
  using Op = ModelBuilder::Op;
  const nnapi::OperandType one{Code::kTensorFloat32, Shape{1}};
  ModelBuilder condition;
  ModelBuilder body;
  ModelBuilder loop;
  const uint32_t goes_on =
      condition.apply(Op::kLess, {condition.input({1}), condition.constant({100})}, {Code::kTensorBool8, Shape{1}});
  const uint32_t x = body.input({1});
  const uint32_t doubled = body.apply(Op::kAbs, {body.add(x, x)}, one);
  return loop.finish({loop.apply(
      Op::kWhile, {loop.subgraph(condition.finish({goes_on})), loop.subgraph(body.finish({doubled})), loop.input({1})},
      one)});
}

// Runs a program of one float vector, and gives its first output.
inline Floats run(const Program& program, const Floats& input) {
  Floats output;
  const Argument argument{{std::ssize(input)}, input.data()};
  const auto place = [&](size_t index, const TensorType& type) -> void* {
    if (index > 0) return nullptr;
    output.resize(type.elements());
    return output.data();
  };
  program.run({&argument, 1}, place, {});
  return output;
}

}  // namespace nnshim::testing

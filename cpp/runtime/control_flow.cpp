#include "runtime/control_flow.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace nnshim {
namespace {

constexpr size_t kFirstIfArgument = 3;
constexpr size_t kFirstWhileArgument = 2;

// Smaller weights take less time to pack than a turn does anyway.
constexpr size_t kWeightBytes = 1024;

bool has_control_flow(const nnapi::Model* model) {
  return std::any_of(model->operations().begin(), model->operations().end(), nnapi::is_control_flow);
}

void check_condition(const Shape& shape) {
  require(shape.elements() == 1, "the condition has shape ", shape, ", expected one element");
}

}  // namespace

std::array<const nnapi::Model*, 2> subgraphs_of(const nnapi::Model& model, const nnapi::Operation& operation) {
  const size_t first = operation.code == nnapi::OperationCode::kIf ? 1 : 0;
  const auto subgraph = [&](size_t input) { return model.operands()[operation.inputs[input]].subgraph.get(); };
  return {subgraph(first), subgraph(first + 1)};
}

ControlFlow::ControlFlow(const nnapi::Model& model, uint32_t operation, RoutineCompiler& compiler)
    : model_(model), index_(operation), operation_(model.operations()[operation]) {
  std::array<const nnapi::Model*, 2> subgraphs = subgraphs_of(model, operation_);
  result_count_ = subgraphs[1]->outputs().size();

  // Weights that never change go into the subgraphs, which then pack them once. Only the innermost subgraphs are
  // copied for that, or nested calls could multiply the copies.
  const bool is_if = operation_.code == nnapi::OperationCode::kIf;
  const bool is_innermost = std::none_of(subgraphs.begin(), subgraphs.end(), has_control_flow);
  std::vector<const nnapi::Operand*> weights;
  for (const uint32_t input : std::span(operation_.inputs).subspan(is_if ? kFirstIfArgument : kFirstWhileArgument)) {
    const nnapi::Operand& operand = model.operands()[input];
    const bool never_changes =
        operand.lifetime == nnapi::Lifetime::kConstant && (is_if || weights.size() >= result_count_);
    const auto admits = [&](const nnapi::Model* subgraph) {
      return subgraph->admits(subgraph->inputs()[weights.size()], operand.type.shape.value());
    };
    const bool goes_in = is_innermost && never_changes && operand.value.size() >= kWeightBytes &&
                         std::all_of(subgraphs.begin(), subgraphs.end(), admits);
    weights.push_back(goes_in ? &operand : nullptr);
    if (!goes_in) arguments_.push_back(input);
  }
  for (const nnapi::Model*& subgraph : subgraphs) {
    if (arguments_.size() == weights.size()) break;
    subgraph = specialized_.emplace_back(std::make_shared<nnapi::Model>(subgraph->with_constant_inputs(weights))).get();
  }

  with_context([&] { return describe_operation(model, operation); },
               [&] {
                 routines_ = {compiler.compile(*subgraphs[0]), compiler.compile(*subgraphs[1])};
               });
}

void ControlFlow::run(Frame& frame, const RunContext& context) const {
  std::vector<StepTime>* profile = context.options.profile;
  const size_t first_step = profile != nullptr ? profile->size() : 0;
  if (context.options.poll) context.options.poll();
  const auto run_kind = operation_.code == nnapi::OperationCode::kIf ? &ControlFlow::run_if : &ControlFlow::run_while;
  with_context([&] { return describe_operation(model_, index_); }, [&] { (this->*run_kind)(frame, context); });
  if (profile == nullptr) return;
  // A subgraph's operation indices mean nothing to the caller.
  for (StepTime& step : std::span(*profile).subspan(first_step)) step.operations = {static_cast<int32_t>(index_)};
}

void ControlFlow::gather_arguments(Frame& frame) const {
  std::vector<Argument>& arguments = frame.storage().current.arguments;
  arguments.clear();
  for (const uint32_t input : arguments_) arguments.push_back(frame.argument(input));
}

void ControlFlow::run_if(Frame& frame, const RunContext& context) const {
  const Argument condition = frame.argument(operation_.inputs[0]);
  require(!condition.omitted, "the condition is omitted");
  check_condition(condition.shape);
  const Routine& branch = *routines_[*static_cast<const uint8_t*>(condition.data) != 0 ? 0 : 1];
  gather_arguments(frame);
  const auto place = [&](size_t i, const TensorType& type) {
    return frame.allocate(operation_.outputs[i], type.shape);
  };
  branch.run(frame.storage().current.arguments, place, context);
}

void ControlFlow::run_while(Frame& frame, const RunContext& context) const {
  LoopState& current = frame.storage().current;
  LoopState& next = frame.storage().next;
  gather_arguments(frame);
  next.arguments = current.arguments;  // the input-only ones never change
  for (LoopState* state : {&current, &next}) state->buffers.resize(std::max(state->buffers.size(), result_count_));

  uint8_t goes_on = 0;
  const auto place_condition = [&](size_t /*index*/, const TensorType& type) -> void* {
    check_condition(type.shape);
    return &goes_on;
  };
  const auto place_state = [&](size_t i, const TensorType& type) -> void* {
    std::byte* address = next.buffers[i].reserve(type.bytes());
    next.arguments[i] = {type.shape, address};
    return address;
  };

  const auto start = std::chrono::steady_clock::now();
  const std::chrono::nanoseconds timeout = context.options.loop_timeout;
  for (;; std::swap(current, next)) {
    routines_[0]->run(current.arguments, place_condition, context);
    if (goes_on == 0) break;
    if (std::chrono::steady_clock::now() - start > timeout) {
      fail(ErrorKind::kDeadline, "the loop outlasted its timeout of ", std::chrono::duration<double>(timeout).count(),
           " s");
    }
    routines_[1]->run(current.arguments, place_state, context);
  }

  for (size_t i = 0; i < operation_.outputs.size(); ++i) {
    const Argument& result = current.arguments[i];
    require(!result.omitted, "input ", kFirstWhileArgument + i, " is omitted, but is not optional");
    void* address = frame.allocate(operation_.outputs[i], result.shape);
    const size_t bytes = frame.slots()[operation_.outputs[i]].data.size();
    std::copy_n(static_cast<const std::byte*>(result.data), bytes, static_cast<std::byte*>(address));
  }
}

}  // namespace nnshim

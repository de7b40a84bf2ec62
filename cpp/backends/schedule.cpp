#include "backends/schedule.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/file.h"
#include "base/interrupt.h"
#include "graph/cost.h"

namespace nnshim {

void Step::credit(const Origin& origin) {
  operations.insert(operations.end(), origin.absorbed.begin(), origin.absorbed.end());
  if (origin.operation != kNone && (operations.empty() || operations.back() != origin.operation)) {
    operations.push_back(origin.operation);
  }
}

BufferId Schedule::add(BufferInfo buffer) {
  buffers_.push_back(std::move(buffer));
  return static_cast<BufferId>(buffers_.size() - 1);
}

BufferId Schedule::add_constant(const Bytes& data) {
  // Remembering so small a copy, in order to share it, would take more memory and time than it does.
  if (data.size() <= Buffer::kAlignment) return add({.bytes = data.size(), .constant = Bytes::copy_of(data)});
  // A file's contents cannot change, so a large table among them stays where it is.
  constexpr size_t kWorthRetaining = size_t{1} << 20;
  if (std::optional<Bytes> table = data.size() >= kWorthRetaining ? retain_part_of_file(data) : std::nullopt) {
    return add({.bytes = data.size(), .constant = std::move(*table)});
  }
  const auto copy = [&](std::byte* to) { std::copy_n(data.data(), data.size(), to); };
  return add({.bytes = data.size(), .constant = weights_.derive("copy", {&data, 1}, data.size(), copy)});
}

void Schedule::add_step(Step step) {
  poll_interrupt();
  const auto has_bytes = [&](BufferId buffer) { return buffer != kNone && buffers_[buffer].bytes > 0; };
  if (std::any_of(step.outputs.begin(), step.outputs.end(), has_bytes)) steps_.push_back(std::move(step));
}

void Schedule::add_copy(BufferId from, BufferId to) {
  const auto copy = [bytes = buffers_[to].bytes](const KernelContext& context) {
    std::memcpy(context.output(), context.input(0), bytes);
  };
  add_step({.kernel = copy, .inputs = {from}, .outputs = {to}, .label = "Copy"});
}

ValueBuffers::ValueBuffers(const Graph& graph, std::span<const BufferId> inputs, Schedule& schedule)
    : graph_(graph), schedule_(schedule), buffers_(graph.values().size(), kNone) {
  for (size_t i = 0; i < inputs.size(); ++i) buffers_[graph.inputs()[i].value] = inputs[i];
}

BufferId ValueBuffers::operator[](ValueId value) {
  if (value == kNone) return kNone;
  BufferId& buffer = buffers_[value];
  if (buffer == kNone) {
    const Value& described = graph_.value(value);
    buffer =
        described.constant ? schedule_.add_constant(*described.constant) : schedule_.add_buffer(described.type.bytes());
  }
  return buffer;
}

std::vector<BufferId> ValueBuffers::of(std::span<const ValueId> values) {
  std::vector<BufferId> buffers;
  buffers.reserve(values.size());
  for (const ValueId value : values) buffers.push_back((*this)[value]);
  return buffers;
}

std::vector<BufferId> ValueBuffers::outputs() {
  std::vector<BufferId> buffers;
  buffers.reserve(graph_.outputs().size());
  for (const Port& output : graph_.outputs()) buffers.push_back((*this)[output.value]);
  return buffers;
}

Step ValueBuffers::step_for(const Node& node, Kernel kernel) {
  Step step{.kernel = std::move(kernel),
            .inputs = of(node.inputs),
            .outputs = of(node.outputs),
            .label = describe(node),
            .macs = count_macs({graph_, node})};
  step.credit(node.origin);
  return step;
}

}  // namespace nnshim

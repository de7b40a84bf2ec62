#include "runtime/plan.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <optional>
#include <set>
#include <utility>

#include "backends/memory_plan.h"
#include "base/math.h"
#include "base/memory_budget.h"
#include "runtime/lowering.h"

namespace nnshim {
namespace {

// A run's base addresses. The caller's inputs and then outputs follow these two.
constexpr uint32_t kAbsolute = 0;
constexpr uint32_t kArena = 1;
constexpr uint32_t kFirstPort = 2;

constexpr uint64_t kMostKeptScratch = uint64_t{2} << 20;

uint64_t scratch_stride(const Step& step) {
  return round_up(std::min<uint64_t>(step.scratch_bytes, kMaxArenaBytes + 1), Buffer::kAlignment);
}

void for_each_buffer(const Step& step, auto&& visit) {
  for (const std::vector<BufferId>* buffers : {&step.inputs, &step.outputs}) {
    for (const BufferId buffer : *buffers) {
      if (buffer != kNone) visit(buffer);
    }
  }
}

// Makes each step that overreads read a copy of the caller's buffer, made just before the first such step.
void shield_callers_buffers(Schedule& schedule) {
  std::vector<BufferId> copies(schedule.buffers().size(), kNone);
  for (Step& step : std::exchange(schedule.steps(), {})) {
    for (BufferId& input : step.inputs) {
      if (!step.overreads || input == kNone || !schedule.buffers()[input].is_callers) continue;
      if (copies[input] == kNone) {
        copies[input] = schedule.add_buffer(schedule.buffers()[input].bytes);
        schedule.add_copy(input, copies[input]);
      }
      input = copies[input];
    }
    schedule.steps().push_back(std::move(step));
  }
}

std::vector<bool> overread_buffers(Schedule& schedule) {
  std::vector<bool> overread(schedule.buffers().size());
  for (const Step& step : schedule.steps()) {
    for (const BufferId input : step.inputs) {
      if (step.overreads && input != kNone) overread[input] = true;
    }
  }
  return overread;
}

// Has each result written straight into the caller's memory if it can be, and else copied there.
void bind_outputs(Schedule& schedule, std::span<const BufferId> results, std::span<const TensorType> types,
                  std::vector<BufferId>& ports) {
  const std::vector<bool> overread = overread_buffers(schedule);
  for (size_t i = 0; i < results.size(); ++i) {
    Schedule::BufferInfo& result = schedule.buffers()[results[i]];
    const size_t bytes = types[i].bytes();
    if (result.is_callers || result.constant.data() != nullptr || overread[results[i]] || result.bytes != bytes) {
      ports.push_back(schedule.add_callers_buffer(bytes));
      schedule.add_copy(results[i], ports.back());
    } else {
      result.is_callers = true;
      ports.push_back(results[i]);
    }
  }
}

bool is_usable(const void* address, const TensorType& type) {
  return address != nullptr && (reinterpret_cast<uintptr_t>(address) & (size_of(type.dtype) - 1)) == 0;
}

std::string describe(const Step& step) {
  return step.operations.empty() ? step.label : str("operation ", step.operations[0], " (", step.label, ")");
}

// The step's own line holds what the lines of its parts, from `first_part` on, do not.
void add_to_profile(std::vector<StepTime>& profile, size_t first_part, const Step& step,
                    std::chrono::nanoseconds time) {
  StepTime rest{step.label, step.backend, step.operations, step.macs, time};
  std::set<int32_t> claimed;
  for (StepTime& part : std::span(profile).subspan(first_part)) {
    part.backend = step.backend;
    claimed.insert(part.operations.begin(), part.operations.end());
    rest.macs -= part.macs;
    rest.time -= std::min(part.time, rest.time);
  }
  std::erase_if(rest.operations, [&](int32_t operation) { return claimed.contains(operation); });
  profile.push_back(std::move(rest));
}

}  // namespace

Plan::Plan(const Graph& graph, const Backends& backends, const Target& target, WeightStore& weights, ThreadPool& pool) {
  Schedule schedule(weights, pool);
  std::vector<BufferId> ports;
  for (const Port& input : graph.inputs()) {
    ports.push_back(schedule.add_callers_buffer(inputs_.emplace_back(graph.type(input.value)).bytes()));
  }
  for (const Port& output : graph.outputs()) outputs_.push_back(graph.type(output.value));

  const std::vector<BufferId> results = place_and_lower(graph, ports, backends, target, schedule);
  shield_callers_buffers(schedule);
  bind_outputs(schedule, results, outputs_, ports);
  place_buffers(schedule, ports, pool.threads());
  steps_ = std::move(schedule.steps());
  find_port_uses();
}

void Plan::find_port_uses() {
  reads_input_.resize(inputs_.size());
  updated_inputs_.resize(outputs_.size());
  // From the end, so that a step knows whether a later one reads its input.
  for (size_t index = steps_.size(); index-- > 0;) {
    const Location* inputs = locations_.data() + placed_[index].first_location;
    const size_t output = inputs[placed_[index].input_count].base - size_t{kFirstPort} - inputs_.size();
    for (size_t i = placed_[index].input_count; i-- > 0;) {
      const size_t port = inputs[i].base - size_t{kFirstPort};
      if (port >= inputs_.size()) continue;
      if (i == 0 && steps_[index].updates_input && !reads_input_[port] && output < outputs_.size()) {
        updated_inputs_[output] = port;
      }
      reads_input_[port] = true;
    }
  }
}

void Plan::place_buffers(Schedule& schedule, std::span<const BufferId> ports, int threads) {
  struct Home {
    std::optional<Location> location;
    MemoryPlanner::Block block;
    const Step* last_user = nullptr;
  };
  std::vector<Home> homes(schedule.buffers().size());
  for (uint32_t port = 0; port < ports.size(); ++port) homes[ports[port]].location = {kFirstPort + port, 0};
  for (const Step& step : schedule.steps()) {
    for_each_buffer(step, [&](BufferId buffer) { homes[buffer].last_user = &step; });
  }

  MemoryPlanner planner(/*keeps_sizes=*/threads > 1);
  const std::vector<bool> overread = overread_buffers(schedule);
  // The slack is the buffer's own, so that reading it cannot race with a write to a neighbour.
  const auto extent = [&](BufferId buffer) {
    return uint64_t{schedule.buffers()[buffer].bytes} + (overread[buffer] ? Buffer::kSlack : 0);
  };
  const auto locate = [&](BufferId buffer) -> Location {
    if (buffer == kNone) return {kAbsolute, 0};
    Home& home = homes[buffer];
    if (home.location) return *home.location;
    const Schedule::BufferInfo& info = schedule.buffers()[buffer];
    if (info.constant.data() != nullptr) {
      constants_.push_back(info.constant);
      return home.location.emplace(Location{kAbsolute, reinterpret_cast<uintptr_t>(info.constant.data())});
    }
    home.block = planner.allocate(extent(buffer) + ArenaGuard::kRedZone);
    return home.location.emplace(Location{kArena, static_cast<uintptr_t>(home.block.offset)});
  };

  // Scratch that can stay in a thread's own cache is kept in one place, where no other thread ever writes.
  uint64_t kept_stride = 0;
  for (const Step& step : schedule.steps()) {
    if (scratch_stride(step) <= kMostKeptScratch) kept_stride = std::max(kept_stride, scratch_stride(step));
  }
  const MemoryPlanner::Block kept_scratch = planner.allocate(kept_stride * threads);

  placed_.reserve(schedule.steps().size());
  for (const Step& step : schedule.steps()) {
    Placed& placed = placed_.emplace_back(Placed{.first_location = static_cast<uint32_t>(locations_.size()),
                                                 .input_count = static_cast<uint32_t>(step.inputs.size()),
                                                 .output_count = static_cast<uint32_t>(step.outputs.size())});
    for (const BufferId input : step.inputs) locations_.push_back(locate(input));
    for (const BufferId output : step.outputs) locations_.push_back(locate(output));

    const uint64_t stride = std::max(scratch_stride(step), kept_stride);
    const MemoryPlanner::Block scratch = stride == kept_stride ? kept_scratch : planner.allocate(stride * threads);
    placed.scratch_offset = scratch.offset;
    placed.scratch_stride = stride;
    for (int thread = 0; thread < threads; ++thread)
      guard_.allow(placed_.size() - 1, scratch.offset + thread * stride, scratch_stride(step));
    if (stride != kept_stride) planner.release(scratch);
    for_each_buffer(step, [&](BufferId buffer) {
      Home& home = homes[buffer];
      if (home.block.size > 0) guard_.allow(placed_.size() - 1, home.block.offset, extent(buffer));
      if (home.last_user == &step) planner.release(std::exchange(home.block, {}));
    });
  }
  arena_bytes_ = planner.arena_bytes();
  MemoryBudget::foresee(arena_bytes_);
}

void Plan::run(FunctionRef<const void*(size_t)> input, FunctionRef<void*(size_t)> output,
               const RunContext& context) const {
  Workspace& workspace = context.workspace;
  const size_t ports = inputs_.size() + outputs_.size();
  if (workspace.bases.size() < kFirstPort + ports) {
    workspace.stand_ins.resize(ports);
    workspace.bases.resize(kFirstPort + ports);
  }

  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (!reads_input_[i]) continue;
    const void* address = input(i);
    if (!is_usable(address, inputs_[i])) {
      std::byte* copy = workspace.stand_ins[i].buffer.reserve(inputs_[i].bytes());
      std::copy_n(static_cast<const std::byte*>(address), inputs_[i].bytes(), copy);
      address = copy;
    }
    workspace.bases[kFirstPort + i] = reinterpret_cast<uintptr_t>(address);
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    Workspace::StandIn& stand_in = workspace.stand_ins[inputs_.size() + i];
    void* address = output(i);
    stand_in.copy_to = nullptr;
    if (!is_usable(address, outputs_[i])) {
      stand_in.copy_to = std::exchange(address, stand_in.buffer.reserve(outputs_[i].bytes()));
    }
    workspace.bases[kFirstPort + inputs_.size() + i] = reinterpret_cast<uintptr_t>(address);
  }

  std::byte* arena = workspace.arena.reserve(arena_bytes_);
  workspace.bases[kArena] = reinterpret_cast<uintptr_t>(arena);
  run_steps(arena, context);

  for (size_t i = 0; i < outputs_.size(); ++i) {
    auto& [buffer, copy_to] = workspace.stand_ins[inputs_.size() + i];
    if (copy_to != nullptr) std::memcpy(copy_to, buffer.reserve(outputs_[i].bytes()), outputs_[i].bytes());
  }
}

void Plan::run_steps(std::byte* arena, const RunContext& context) const {
  using Clock = std::chrono::steady_clock;
  const RunOptions& options = context.options;
  for (size_t index = 0; index < steps_.size(); ++index) {
    if (options.poll) options.poll();
    const Step& step = steps_[index];
    const Placed& placed = placed_[index];
    const Location* inputs = locations_.data() + placed.first_location;
    const KernelContext buffers(context.workspace.bases.data(), {inputs, placed.input_count},
                                {inputs + placed.input_count, placed.output_count}, arena + placed.scratch_offset,
                                placed.scratch_stride, context.team, options.profile);

    const size_t first_part = options.profile != nullptr ? options.profile->size() : 0;
    const auto start = options.profile != nullptr ? Clock::now() : Clock::time_point();
    const auto run = [&] { guard_.run(index, arena, arena_bytes_, [&] { step.kernel(buffers); }); };
    with_context([&] { return describe(step); },
                 [&] { options.around_step ? options.around_step(step.label, run) : run(); });
    if (options.profile != nullptr) add_to_profile(*options.profile, first_part, step, Clock::now() - start);
  }
}

}  // namespace nnshim

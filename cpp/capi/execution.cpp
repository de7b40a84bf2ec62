#include "capi/execution.h"

#include <algorithm>

#include "capi/event.h"
#include "capi/guard.h"

namespace nnshim::capi {
namespace {

constexpr std::array kSides{Side::kInput, Side::kOutput};

void about(Side side, size_t index, const auto& work) {
  with_context([&] { return str(side, " ", static_cast<int32_t>(index)); }, work);
}

}  // namespace

Execution::Execution(std::shared_ptr<const Compilation> compilation) : compilation_(std::move(compilation)) {
  compilation_->require_ready();
  for (const Side side : kSides) bindings(side).resize(compilation_->types(side).size());
  arguments_.resize(inputs_.size());
}

void Execution::require_unstarted() const { require_state(state_ == State::kPreparing, "the execution has started"); }

Execution::Settings& Execution::settings() {
  require_unstarted();
  return settings_;
}

void Execution::allow_padding(bool allow) {
  require_unstarted();
  require_state(!has_bindings_, "an input or an output is set already");
  padded_ = allow;
}

void Execution::bind(Side side, int32_t index, const ANeuralNetworksOperandType* type, std::span<std::byte> buffer) {
  about(side, index, [&] {
    Binding binding = describe(side, index, type);
    require_null_or_sized(buffer.data(), buffer.size(), "the buffer");
    binding.data = buffer.data();
    binding.length = buffer.size();
    accept(side, index, std::move(binding));
  });
}

void Execution::bind(Side side, int32_t index, const ANeuralNetworksOperandType* type, std::shared_ptr<Memory> memory,
                     size_t offset, size_t length) {
  about(side, index, [&] {
    Binding binding = describe(side, index, type);
    binding.offset = offset;
    binding.length = memory->region_length({compilation_->id(), side, static_cast<uint32_t>(index)}, offset, length);
    if (memory->domain()) binding.type.shape = merge(memory->domain()->type.shape, binding.type.shape);
    binding.memory = std::move(memory);
    accept(side, index, std::move(binding));
  });
}

Execution::Binding Execution::describe(Side side, int32_t index, const ANeuralNetworksOperandType* type) const {
  require_unstarted();
  const nnapi::OperandType& declared = compilation_->type_of(side, index);
  if (type == nullptr) return {.is_set = true, .type = declared};
  nnapi::OperandType given = read_type(*type);
  require(same_elements(given, declared) && merge(declared.shape, given.shape) == given.shape, given,
          " does not fit the model's ", declared);
  return {.is_set = true, .type = std::move(given)};
}

void Execution::accept(Side side, int32_t index, Binding binding) {
  require_state(!bindings(side)[index].is_set, "it is set already");
  const nnapi::OperandType& type = binding.type;
  const bool is_static = type.is_static();
  require(is_static || side == Side::kOutput || binding.is_omitted(), type, " needs a type that gives every dimension");
  const bool has_length = binding.memory ? !binding.memory->is_opaque() : binding.data != nullptr;
  if (is_static && has_length) {
    const size_t bytes = byte_size(type);
    const size_t length = binding.length;
    require(length >= bytes, type, " takes ", bytes, " bytes, not ", length);
    require(length == bytes || padded_, type, " takes ", bytes, " bytes, not ", length, ", and padding is not enabled");
  }
  if (side == Side::kInput) {
    arguments_[index] = binding.is_omitted() ? Argument{.omitted = true} : Argument{type.shape.value(), binding.data};
  }
  bindings(side)[index] = std::move(binding);
  has_bindings_ = true;
}

void Execution::claim(ExecutionMode mode) {
  State state = state_;
  require_state(state != State::kDone || settings_.reusable, "the execution has computed, and is not reusable");
  if (state != State::kComputing) check_complete(mode);
  require_state(state != State::kComputing && state_.compare_exchange_strong(state, State::kComputing),
                "the execution is computing");
  mode_ = mode;
  // Reading the clock costs as much as a small model, so it is read only for someone who cares.
  const bool clocked = settings_.timed || settings_.timeout != 0 || mode == ExecutionMode::kFenced || anyone_listens();
  claimed_at_ = clocked ? Clock::now() : Clock::time_point();
}

void Execution::check_complete(ExecutionMode mode) {
  for (const Side side : kSides) {
    for (size_t i = 0; i < bindings(side).size(); ++i) {
      const Binding& binding = bindings(side)[i];
      require(binding.is_set, side, " ", i, " is not set");
      require(mode != ExecutionMode::kFenced || binding.is_omitted() || binding.type.is_static(), side, " ", i, " is ",
              binding.type, ", but a fenced execution needs every dimension");
      if (side == Side::kOutput && binding.memory && binding.memory->domain()) check_sole_use(i);
    }
  }
}

void Execution::check_sole_use(size_t output) const {
  const auto is_same = [&](const Binding& other) { return other.memory == outputs_[output].memory; };
  require(std::none_of(inputs_.begin(), inputs_.end(), is_same) &&
              std::count_if(outputs_.begin(), outputs_.end(), is_same) == 1,
          "the memory of output ", output, " is also bound to an input or to another output");
}

int Execution::run(const char* function, const Fence* fence) {
  const bool clocked = claimed_at_ != Clock::time_point();
  running_since_ = claimed_at_;
  const int result = guard(
      [&] {
        const Trace trace(compilation_->trace_file());
        const Trace::Slice slice(trace, "nnshim execute model ", compilation_->id());
        if (fence != nullptr) await(*fence, trace);
        return compute(run_options(fence != nullptr ? fence->timeout : 0, trace));
      },
      function);
  open_memories_.clear();

  for (const Binding& output : outputs_) {
    if (output.memory) output.memory->set_filled(result == ANEURALNETWORKS_NO_ERROR);
  }
  result_ = result;
  if (clocked) {
    running_nanoseconds_ = nanoseconds_since(running_since_);
    total_nanoseconds_ = running_nanoseconds_ + std::chrono::nanoseconds(running_since_ - claimed_at_).count();
  }
  const ExecutionReport report{compilation_->subject(), result, mode_, total_nanoseconds_, running_nanoseconds_};
  state_ = State::kDone;
  if (clocked) publish(report);
  return result;
}

void Execution::await(const Fence& fence, const Trace& trace) {
  const Trace::Slice slice(trace, "wait for fences");
  const Client& client = compilation_->client();
  const uint64_t timeout =
      std::min(settings_.timeout != 0 ? settings_.timeout : Limits::kNone, client.limits().fence_nanoseconds);
  for (const ANeuralNetworksEvent* event : fence.events) {
    if (!event->ends_within(0, claimed_at_)) {
      const std::shared_ptr<void> waiting = client.start_waiting();
      if (!event->ends_within(timeout, claimed_at_))
        fail(ErrorKind::kDeadline, "a dependency has not finished within the timeout of ", timeout, " ns");
    }
    if (event->wait() != ANEURALNETWORKS_NO_ERROR) fail(ErrorKind::kSystem, "a dependency failed");
  }
  running_since_ = Clock::now();
}

void Execution::open_memories() {
  // Outputs come first, so that a memory with both is opened for writing.
  for (const Side side : {Side::kOutput, Side::kInput}) {
    for (size_t i = 0; i < bindings(side).size(); ++i) {
      Binding& binding = bindings(side)[i];
      const Memory* memory = binding.memory.get();
      if (memory == nullptr) continue;
      require(side == Side::kOutput || memory->is_filled(), "the memory of input ", i, " has not been written");
      auto open = std::find_if(open_memories_.begin(), open_memories_.end(),
                               [&](const auto& entry) { return entry.first == memory; });
      if (open == open_memories_.end())
        open = open_memories_.emplace(open, memory, memory->open(side == Side::kOutput));
      binding.data = open->second.get() + binding.offset;
      if (side == Side::kInput) arguments_[i].data = binding.data;
    }
  }
}

RunOptions Execution::run_options(uint64_t timeout_after_wait, const Trace& trace) const {
  RunOptions options{.loop_timeout = settings_.loop_timeout};
  if (settings_.timeout != 0 || timeout_after_wait != 0) {
    options.poll = [this, timeout_after_wait] {
      const auto check = [](Clock::time_point start, uint64_t timeout) {
        if (timeout != 0 && nanoseconds_since(start) > timeout)
          fail(ErrorKind::kDeadline, "the timeout of ", timeout, " ns has passed");
      };
      check(claimed_at_, settings_.timeout);
      check(running_since_, timeout_after_wait);
    };
  }
  if (trace.is_on()) {
    options.around_step = [&trace](std::string_view label, FunctionRef<void()> run_step) {
      const Trace::Slice slice(trace, label);
      run_step();
    };
  }
  return options;
}

int Execution::compute(const RunOptions& options) {
  const MemoryBudget::Scope paid = compilation_->client().pay();
  const std::optional<uint32_t> dumped_run = compilation_->dump() ? compilation_->dump()->next_run() : std::nullopt;
  try {
    open_memories();
    // Before the run, so that one that fails or crashes can be repeated.
    dump(dumped_run, Side::kInput);
    compilation_->program().run(
        arguments_, [this](size_t index, const TensorType& type) { return place(index, type); }, options);
  } catch (const Error& error) {
    // The calls were all in order, so this is not BAD_DATA.
    if (error.kind() == ErrorKind::kDeadline) throw;
    refuse(ANEURALNETWORKS_OP_FAILED, error.what());
  }
  dump(dumped_run, Side::kOutput);
  const bool all_fit = std::all_of(outputs_.begin(), outputs_.end(), [](const Binding& output) { return output.fits; });
  return all_fit ? ANEURALNETWORKS_NO_ERROR : ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE;
}

void Execution::dump(std::optional<uint32_t> run, Side side) {
  const std::optional<Dump>& files = compilation_->dump();
  if (!run || !files) return;
  for (size_t i = 0; i < bindings(side).size(); ++i) {
    const Binding& binding = bindings(side)[i];
    if (binding.is_omitted() || !binding.fits) continue;
    const Shape& shape = side == Side::kInput ? arguments_[i].shape : binding.shape;
    files->write_tensor(*run, side, i, {binding.type.element(), shape}, binding.data);
  }
}

void* Execution::place(size_t index, const TensorType& type) {
  Binding& output = outputs_[index];
  output.shape = type.shape;
  if (output.is_omitted()) return nullptr;
  require(output.type.admits(type.shape), "output ", index, " came out as ", type.shape, ", but was set as ",
          output.type);
  output.fits = type.bytes() <= output.length;
  if (output.fits) return output.data;
  log(LogLevel::kWarning, "output ", index, " is ", type, ", which takes ", type.bytes(), " bytes, not ",
      output.length);
  return nullptr;
}

const Execution::Binding& Execution::output(int32_t index) const {
  require_state(state_ == State::kDone, "the execution has not computed");
  require_state(result_ == ANEURALNETWORKS_NO_ERROR || result_ == ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE,
                "the execution failed");
  compilation_->type_of(Side::kOutput, index);
  return outputs_[index];
}

uint64_t Execution::duration(bool with_wait) const {
  require_state(state_ == State::kDone && result_ == ANEURALNETWORKS_NO_ERROR, "the execution has not succeeded");
  require_state(settings_.timed, "the execution was not told to measure timing");
  return with_wait ? total_nanoseconds_ : running_nanoseconds_;
}

}  // namespace nnshim::capi

// One request: where its inputs and outputs lie, and how it went. All that is costly belongs to the compilation.
#pragma once

#include <nnshim/NeuralNetworks.h>

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "capi/clock.h"
#include "capi/compilation.h"
#include "capi/memory.h"
#include "capi/trace.h"

namespace nnshim::capi {

class Execution {
 public:
  struct Settings {
    bool reusable = false;
    bool timed = false;
    uint64_t timeout = 0;  // 0 for none
    std::chrono::nanoseconds loop_timeout = RunOptions().loop_timeout;
  };

  // An input or an output, as the client bound it.
  struct Binding {
    bool is_set = false;
    nnapi::OperandType type = {};
    // Null if the operand is left out. In a memory, it is known only while a computation has that open.
    std::byte* data = nullptr;
    size_t length = 0;
    std::shared_ptr<Memory> memory = nullptr;
    size_t offset = 0;

    // What the last computation found, for an output.
    Shape shape = {};
    bool fits = true;

    bool is_omitted() const { return data == nullptr && !memory; }
  };

  // What a fenced computation waits for, and its timeout from then on.
  struct Fence {
    std::span<const ANeuralNetworksEvent* const> events;
    uint64_t timeout;
  };

  explicit Execution(std::shared_ptr<const Compilation> compilation);

  const Compilation& compilation() const { return *compilation_; }

  // These are for before the first computation.
  void require_unstarted() const;
  Settings& settings();
  void allow_padding(bool allow);
  void bind(Side side, int32_t index, const ANeuralNetworksOperandType* type, std::span<std::byte> buffer);
  void bind(Side side, int32_t index, const ANeuralNetworksOperandType* type, std::shared_ptr<Memory> memory,
            size_t offset, size_t length);

  // A computation is claimed on the caller's thread, which throws if it cannot start, and then run on any. run()
  // returns a result code, and logs a failure under the name of `function`.
  void claim(ExecutionMode mode);
  int run(const char* function, const Fence* fence = nullptr);

  // These are for after a computation.
  const Binding& output(int32_t index) const;
  uint64_t duration(bool with_wait) const;

 private:
  enum class State : uint8_t { kPreparing, kComputing, kDone };

  Binding describe(Side side, int32_t index, const ANeuralNetworksOperandType* type) const;
  void accept(Side side, int32_t index, Binding binding);
  std::vector<Binding>& bindings(Side side) { return side == Side::kInput ? inputs_ : outputs_; }
  void check_complete(ExecutionMode mode);
  // A memory from a description holds one tensor, so an execution that writes it can use it for nothing else.
  void check_sole_use(size_t output) const;
  void await(const Fence& fence, const Trace& trace);
  // Each is opened once, however many operands lie in it, and after the fences: only then is a hardware buffer fresh.
  void open_memories();
  RunOptions run_options(uint64_t timeout_after_wait, const Trace& trace) const;
  int compute(const RunOptions& options);
  void dump(std::optional<uint32_t> run, Side side);
  void* place(size_t index, const TensorType& type);

  std::shared_ptr<const Compilation> compilation_;
  Settings settings_;
  bool padded_ = false;
  bool has_bindings_ = false;
  std::vector<Binding> inputs_;
  std::vector<Binding> outputs_;
  std::vector<Argument> arguments_;

  // Whoever moves it to kComputing owns the members below, and the outputs' findings.
  std::atomic<State> state_ = State::kPreparing;
  std::vector<std::pair<const Memory*, Access>> open_memories_;
  ExecutionMode mode_ = ExecutionMode::kUnknown;
  int result_ = ANEURALNETWORKS_NO_ERROR;
  Clock::time_point claimed_at_;
  Clock::time_point running_since_;
  uint64_t total_nanoseconds_ = 0;
  uint64_t running_nanoseconds_ = 0;
};

}  // namespace nnshim::capi

struct ANeuralNetworksExecution {
  std::shared_ptr<nnshim::capi::Execution> shared;
};

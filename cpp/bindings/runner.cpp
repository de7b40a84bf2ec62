// The base class of `nnshim.Compiled`. A call with arrays that are already right runs no Python code.

#include <utility>

#include "base/error.h"
#include "bindings/arrays.h"
#include "bindings/signals.h"
#include "runtime/program.h"

namespace nnshim::bindings {
namespace {

// Up to this size, copying an output into a new array costs less than wrapping its memory.
constexpr size_t kCopyUpTo = size_t{16} << 10;

// Memory for one output. Touching new pages can take longer than a run, so it comes back into use once the array
// over it is gone. Two buffers serve a caller who holds one result while asking for the next. Guarded by the GIL.
class OutputMemory {
 public:
  Buffer take() {
    for (Buffer& buffer : buffers_) {
      const Bytes probe = buffer.bytes();
      if (probe.owner().use_count() == 2) return std::exchange(buffer, {});
    }
    return {};
  }

  void keep(Buffer buffer) {
    if (buffers_[0].data() != nullptr) buffers_[1] = std::move(buffers_[0]);
    buffers_[0] = std::move(buffer);
  }

 private:
  std::array<Buffer, 2> buffers_;
};

py::array copy_out(const py::dtype& dtype, const Shape& shape, const Buffer& buffer) {
  py::array array(dtype, py::array::ShapeContainer(shape.begin(), shape.end()));
  std::memcpy(array.mutable_data(), buffer.data(), buffer.size());
  return array;
}

Argument to_argument(py::handle input) {
  if (input.is_none()) return {.omitted = true};
  const auto array = py::reinterpret_borrow<py::array>(input);
  return {.shape = Shape::of(std::span(array.shape(), array.ndim())), .data = array.data()};
}

class Runner {
 public:
  // The last `state.size()` inputs are fed from `variables`, under those keys, and the last as many outputs go back
  // there. Several runners may share `variables`.
  Runner(std::shared_ptr<Program> program, std::vector<py::dtype> inputs, std::vector<py::dtype> outputs,
         py::dict variables, std::vector<py::object> state, double loop_timeout)
      : program_(std::move(program)),
        input_dtypes_(std::move(inputs)),
        output_dtypes_(std::move(outputs)),
        memory_(output_dtypes_.size()),
        variables_(std::move(variables)),
        state_(std::move(state)) {
    require(loop_timeout > 0, "loop_timeout is ", loop_timeout, ", expected a positive number of seconds");
    constexpr double kForever = 1e9;
    loop_timeout_ = std::chrono::nanoseconds(static_cast<int64_t>(std::min(loop_timeout, kForever) * 1e9));
  }

  // Whether the program can read the inputs as they are.
  bool accepts(const py::tuple& inputs) const {
    if (inputs.size() + state_.size() != input_dtypes_.size()) return false;
    auto dtype = input_dtypes_.begin();
    for (const py::handle input : inputs) {
      const py::dtype& expected = *dtype++;
      if (input.is_none()) continue;
      if (!py::isinstance<py::array>(input)) return false;
      const auto array = py::reinterpret_borrow<py::array>(input);
      if ((array.flags() & py::array::c_style) == 0 || !array.dtype().equal(expected)) return false;
    }
    return true;
  }

  // The inputs must be ones that it accepts.
  py::list run(const py::tuple& inputs, std::vector<StepTime>* profile, bool in_place) {
    // Another thread may replace the state during this run.
    std::vector<py::array> state;
    state.reserve(state_.size());
    for (const py::object& key : state_) state.push_back(variables_[key].cast<py::array>());
    std::vector<Argument> arguments;
    arguments.reserve(input_dtypes_.size());
    for (const py::handle input : inputs) arguments.push_back(to_argument(input));
    for (const py::array& array : state) arguments.push_back(to_argument(array));

    std::vector<Result> results(memory_.size());
    for (size_t i = 0; i < results.size(); ++i) {
      if (in_place && i + state.size() < results.size()) results[i].updated = updatable_input(i, inputs);
      if (!results[i].updated) results[i].buffer = memory_[i].take();
    }
    {
      const WithoutGil unlocked;
      const auto place = [&](size_t index, const TensorType& type) -> void* {
        Result& result = results[index];
        if (result.updated) return const_cast<void*>(arguments[*result.updated].data);
        if (result.buffer.data() == nullptr || result.buffer.size() != type.bytes()) {
          result.buffer = Buffer(type.bytes());
        }
        result.shape = type.shape;
        return result.buffer.data();
      };
      program_->run(arguments, place, {.loop_timeout = loop_timeout_, .poll = SignalPoll(), .profile = profile});
    }

    const size_t count = results.size() - state.size();
    py::list outputs(count);
    for (size_t i = 0; i < count; ++i) {
      outputs[i] = results[i].updated ? py::object(inputs[*results[i].updated]) : hand_over(i, results[i]);
    }
    for (size_t i = count; i < results.size(); ++i) variables_[state_[i - count]] = hand_over(i, results[i]);
    return outputs;
  }

 private:
  struct Result {
    Buffer buffer;
    Shape shape;
    std::optional<size_t> updated;  // the input that it is written into instead
  };

  // Nothing, unless the array can be written and shares no memory with another input.
  std::optional<size_t> updatable_input(size_t output, const py::tuple& inputs) const {
    const std::optional<size_t> input = program_->updated_input(output);
    if (!input || *input >= inputs.size() || inputs[*input].is_none()) return std::nullopt;
    const auto extent = [&](size_t index) {
      const auto array = py::reinterpret_borrow<py::array>(inputs[index]);
      const auto start = reinterpret_cast<uintptr_t>(array.data());
      return std::pair(start, start + array.nbytes());
    };
    const auto [start, end] = extent(*input);
    for (size_t other = 0; other < inputs.size(); ++other) {
      if (other == *input || inputs[other].is_none()) continue;
      if (const auto [from, to] = extent(other); from < end && start < to) return std::nullopt;
    }
    return py::reinterpret_borrow<py::array>(inputs[*input]).writeable() ? input : std::nullopt;
  }

  py::array hand_over(size_t index, Result& result) {
    const py::dtype& dtype = output_dtypes_[index];
    py::array array = result.buffer.size() <= kCopyUpTo ? copy_out(dtype, result.shape, result.buffer)
                                                        : share(dtype, result.shape, result.buffer.bytes());
    memory_[index].keep(std::move(result.buffer));
    return array;
  }

  std::shared_ptr<const Program> program_;
  std::vector<py::dtype> input_dtypes_;
  std::vector<py::dtype> output_dtypes_;
  std::vector<OutputMemory> memory_;
  py::dict variables_;
  std::vector<py::object> state_;
  std::chrono::nanoseconds loop_timeout_{};
};

// Anything but right arrays in order goes through the subclass's `_arrange`, which makes them so or raises.
py::list run(py::handle self, const py::args& positional, const py::kwargs& named, std::vector<StepTime>* profile,
             bool in_place = false) {
  auto& runner = self.cast<Runner&>();
  if (named.empty() && runner.accepts(positional)) return runner.run(positional, profile, in_place);
  const auto arranged = py::reinterpret_steal<py::tuple>(sleep_if_finalizing(
      [&] { return PyObject_CallMethod(self.ptr(), "_arrange", "OO", positional.ptr(), named.ptr()); }));
  if (!arranged) throw py::error_already_set();
  require(runner.accepts(arranged), "the inputs do not fit the model");
  return runner.run(arranged, profile, in_place);
}

}  // namespace

void bind_runner(py::module_& module) {
  py::options options;
  options.disable_function_signatures();
  py::class_<Runner>(module, "Runner")
      .def(py::init<std::shared_ptr<Program>, std::vector<py::dtype>, std::vector<py::dtype>, py::dict,
                    std::vector<py::object>, double>())
      .def(
          "run",
          [](py::handle self, const py::args& positional, const py::kwargs& named) {
            return run(self, positional, named, nullptr);
          },
          "Run on inputs given by position or by name, and return a list of fresh arrays.")
      .def(
          "run_in_place",
          [](py::handle self, const py::args& positional, const py::kwargs& named) {
            return run(self, positional, named, nullptr, /*in_place=*/true);
          },
          "As run(), but an output that only updates an input, such as a cache, is written into that input's array.")
      .def("_time_steps", [](py::handle self, const py::args& positional, const py::kwargs& named) {
        std::vector<StepTime> profile;
        run(self, positional, named, &profile);
        py::list steps;
        for (const StepTime& step : profile) {
          const double seconds = std::chrono::duration<double>(step.time).count();
          steps.append(py::make_tuple(text(step.label), step.backend, step.operations, step.macs, seconds));
        }
        return steps;
      });
}

}  // namespace nnshim::bindings

// Times a .armnn file with no Python, so that it can be pushed to a device.

#include <algorithm>
#include <charconv>
#include <chrono>
#include <iomanip>
#include <iostream>
#include <random>

#include "armnn/armnn.h"
#include "base/error.h"
#include "runtime/program.h"

namespace nnshim {
namespace {

using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::duration<double, std::milli>;

constexpr const char* kUsage =
    "usage: nnshim_run_graph FILE.armnn [--threads N] [--seconds N] [--backend NAME] [--relaxed] [--profile]";

struct Arguments {
  std::string path;
  std::string backend = "cpu";
  int threads = 1;
  int seconds = 2;
  bool relaxed = false;
  bool profile = false;
};

Arguments parse(std::span<char*> words) {
  Arguments arguments;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string_view word = words[i];
    const auto value = [&] {
      require(++i < words.size(), word, " needs a value");
      return std::string_view(words[i]);
    };
    const auto number = [&](int most) {
      const std::string_view text = value();
      int parsed = 0;
      const char* end = std::from_chars(text.data(), text.data() + text.size(), parsed).ptr;
      require(end == text.data() + text.size() && parsed >= 1 && parsed <= most, word, " takes 1 to ", most, ", not ",
              text);
      return parsed;
    };
    if (word == "--threads") {
      arguments.threads = number(kMaxThreads);
    } else if (word == "--seconds") {
      arguments.seconds = number(3600);
    } else if (word == "--relaxed") {
      arguments.relaxed = true;
    } else if (word == "--backend") {
      arguments.backend = value();
    } else if (word == "--profile") {
      arguments.profile = true;
    } else {
      require(!word.starts_with('-') && arguments.path.empty(), kUsage);
      arguments.path = word;
    }
  }
  require(!arguments.path.empty(), kUsage);
  return arguments;
}

// Integers are left at 0, since they may be indices.
Tensor seeded_input(const TensorType& type) {
  std::minstd_rand random;
  std::uniform_real_distribution<double> unit(0, 1);
  std::vector<double> values(type.elements());
  if (!is_integer(type.dtype)) std::generate(values.begin(), values.end(), [&] { return unit(random); });
  return make_tensor(type, values);
}

double milliseconds(const auto& work) {
  const Clock::time_point start = Clock::now();
  work();
  return Milliseconds(Clock::now() - start).count();
}

void print(std::string_view label, double time) {
  std::cout << std::fixed << std::setprecision(3) << std::setw(10) << time << " ms  " << label << '\n';
}

void benchmark(const Arguments& arguments) {
  const CompileOptions options{.backends = {&find_backend(arguments.backend), &reference_backend()},
                               .threads = arguments.threads,
                               .relaxed = arguments.relaxed};
  Graph graph;
  std::shared_ptr<const Program> program;
  print("load", milliseconds([&] { graph = armnn::load(arguments.path); }));
  print("compile", milliseconds([&] { program = compile(graph, options); }));

  std::vector<Tensor> tensors;
  std::vector<Argument> inputs;
  std::vector<Buffer> outputs;
  for (const Port& port : graph.inputs()) {
    const Tensor& tensor = tensors.emplace_back(seeded_input(graph.type(port.value)));
    inputs.push_back({tensor.type.shape, tensor.data.data()});
  }
  for (const Port& port : graph.outputs()) outputs.emplace_back(graph.type(port.value).bytes());
  const auto place = [&](size_t index, const TensorType& /*type*/) -> void* { return outputs[index].data(); };
  const auto run = [&] { program->run(inputs, place, {}); };
  print("first run", milliseconds(run));

  std::vector<double> times;
  for (const auto end = Clock::now() + std::chrono::seconds(arguments.seconds); Clock::now() < end;)
    times.push_back(milliseconds(run));
  std::sort(times.begin(), times.end());
  print(str("fastest of ", times.size(), " runs"), times.front());
  print("median", times[times.size() / 2]);
  print("90th percentile", times[times.size() * 9 / 10]);

  if (!arguments.profile) return;
  std::vector<StepTime> steps;
  program->run(inputs, place, {.profile = &steps});
  for (const StepTime& step : steps) print(str(step.backend, ": ", step.label), Milliseconds(step.time).count());
}

}  // namespace
}  // namespace nnshim

int main(int argc, char** argv) {
  try {
    nnshim::benchmark(nnshim::parse({argv + 1, argv + argc}));
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}

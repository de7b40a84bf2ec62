#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "backends/backend.h"
#include "backends/registry.h"
#include "base/function_ref.h"

namespace nnshim {

// What is made from constants. Compilations that are given the same one pack the weights that they share only once.
struct CompiledWeights {
  // For stages, which are converted at execution too. The lock guards all the stores.
  std::mutex building;
  WeightStore folded{/*shares=*/true};
  WeightStore packed{/*shares=*/true};
  // For models that are one plan.
  WeightStore packed_once{/*shares=*/false};
};

struct CompileOptions {
  Backends backends;
  int threads = 1;
  bool relaxed = false;  // a model may also ask for that itself
  // For a model whose inputs are flexible: a shape for each input, to check and to prepare for. Others still run.
  std::vector<Shape> expected_shapes = {};
  std::shared_ptr<CompiledWeights> weights = nullptr;  // if null, the compilation has its own

  Target target(bool model_is_relaxed = false) const { return {relaxed || model_is_relaxed, threads}; }
};

struct RunOptions {
  std::chrono::nanoseconds loop_timeout = std::chrono::seconds(2);
  // Called between steps. It throws to stop the run.
  std::function<void()> poll = nullptr;
  // If set, gets an entry for each step that runs.
  std::vector<StepTime>* profile = nullptr;
  // If set, is given each step's label, and must call `run` once.
  std::function<void(std::string_view label, FunctionRef<void()> run)> around_step = nullptr;
};

}  // namespace nnshim

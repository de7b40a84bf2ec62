// Runs a model that is not one static graph: stage by stage, with IF and WHILE between stages.
#pragma once

#include <unordered_map>
#include <vector>

#include "base/recycler.h"
#include "runtime/control_flow.h"
#include "runtime/frame.h"
#include "runtime/routine.h"
#include "runtime/stage_cache.h"

namespace nnshim {

class StagedRoutine final : public Routine {
 public:
  // Compiles the subgraphs, and the stages that the shapes in `slots` allow.
  StagedRoutine(const nnapi::Model& model, std::vector<Slot> slots, RoutineCompiler& compiler);

  void run(std::span<const Argument> inputs, OutputPlacer place, const RunContext& context) const override;

 private:
  void prepare(std::vector<Slot> slots);

  // Conversion goes on at execution, by when the caller's constants may have changed or gone.
  nnapi::Model model_;
  std::vector<int32_t> output_positions_;
  std::unordered_map<uint32_t, ControlFlow> control_flow_;  // by operation
  mutable StageCache stages_;
  mutable Recycler<FrameStorage> frames_;
};

}  // namespace nnshim

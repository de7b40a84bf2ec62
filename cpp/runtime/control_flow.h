// IF and WHILE, which call other routines.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "nnapi/model.h"
#include "runtime/frame.h"
#include "runtime/routine.h"

namespace nnshim {

// IF's then and else, or WHILE's condition and body.
std::array<const nnapi::Model*, 2> subgraphs_of(const nnapi::Model& model, const nnapi::Operation& operation);

class ControlFlow {
 public:
  ControlFlow(const nnapi::Model& model, uint32_t operation, RoutineCompiler& compiler);

  void run(Frame& frame, const RunContext& context) const;

 private:
  void run_if(Frame& frame, const RunContext& context) const;
  void run_while(Frame& frame, const RunContext& context) const;
  void gather_arguments(Frame& frame) const;

  const nnapi::Model& model_;
  uint32_t index_;
  const nnapi::Operation& operation_;
  std::vector<uint32_t> arguments_;  // the operands that are passed to the subgraphs
  // The subgraphs, if they have been given constants in place of some arguments.
  std::vector<std::shared_ptr<const nnapi::Model>> specialized_;
  std::array<std::shared_ptr<const Routine>, 2> routines_;
  size_t result_count_ = 0;  // of the second subgraph
};

}  // namespace nnshim

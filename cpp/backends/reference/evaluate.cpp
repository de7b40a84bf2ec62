#include "backends/reference/evaluate.h"

#include <algorithm>

#include "backends/reference/families.h"
#include "backends/shared/storage.h"
#include "base/memory_budget.h"

namespace nnshim::reference {

void run_layer(const Layer& layer, const OperandTypes& types, const KernelContext& context) {
  const auto is_empty = [](const TensorType& type) { return type.elements() == 0; };
  if (std::all_of(types.outputs.begin(), types.outputs.end(), is_empty)) return;
  if (layer.is_in(StorageLayers{})) {
    std::vector<TensorType> inputs;
    for (const std::optional<TensorType>& input : types.inputs) inputs.push_back(input.value());
    return run_storage_layer(layer, inputs, types.outputs[0], context);
  }
  // The kernels work on copies of their tensors, in doubles.
  int64_t numbers = 0;
  for (const std::optional<TensorType>& input : types.inputs) numbers += input ? input->elements() : 0;
  for (const TensorType& output : types.outputs) numbers += output.elements();
  const std::shared_ptr<void> copies = MemoryBudget::charge(numbers * sizeof(double));
  for (const auto run : kFamilies) {
    if (run(layer, Operands(types, context))) return;
  }
  fail(ErrorKind::kUnsupported, "no reference kernel for ", layer.name());
}

Tensor evaluate(const Layer& layer, std::span<const Tensor> inputs, const ElementType& output) {
  const auto locate = [](const void* data) { return Location{0, reinterpret_cast<uintptr_t>(data)}; };
  OperandTypes types;
  std::vector<const TensorType*> input_types;
  std::vector<Location> locations;
  for (const Tensor& input : inputs) {
    types.inputs.emplace_back(input.type);
    input_types.push_back(&input.type);
    locations.push_back(locate(input.data.data()));
  }
  types.outputs.push_back({output, infer(layer, Inputs(input_types)).front()});
  const Buffer result(types.outputs[0].bytes());
  const Location result_location = locate(result.data());
  const uintptr_t base = 0;
  ThreadPool pool(1);
  Team team(pool);
  run_layer(layer, types, KernelContext(&base, locations, {&result_location, 1}, nullptr, 0, team));
  return {types.outputs[0], result.bytes()};
}

}  // namespace nnshim::reference

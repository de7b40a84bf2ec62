#include "backends/cpu/select.h"

#include "backends/shared/storage.h"

namespace nnshim::cpu {
namespace {

// This spares every selector the thought of an empty tensor.
std::optional<Choice> select_empty(const Site& site) {
  bool writes = false;
  for (size_t i = 0; i < site.output_count(); ++i) writes = writes || site.output(i).elements() > 0;
  if (site.layer().is_in(OpaqueLayers{})) return std::nullopt;
  if (!writes) return run([](const KernelContext& /*context*/) {});
  if (site.layer().as<Concat>() != nullptr) return std::nullopt;
  for (size_t i = 0; i < site.input_count(); ++i) {
    if (site.has_input(i) && site.input(i).elements() == 0) return decline("input ", i, " is empty");
  }
  return std::nullopt;
}

std::optional<Choice> select_storage(const Site& site) {
  if (!site.layer().is_in(StorageLayers{})) return std::nullopt;
  std::vector<TensorType> inputs;
  for (size_t i = 0; i < site.input_count(); ++i) inputs.push_back(site.input(i));
  const Kernel kernel = [layer = site.layer(), inputs, output = site.output()](const KernelContext& context) {
    run_storage_layer(layer, inputs, output, context);
  };
  return Choice{.emit = [kernel](Lowering& lowering, const Node& node) {
    Step step = lowering.buffers().step_for(node, kernel);
    step.updates_input = node.layer.as<UpdateSlice>() != nullptr;
    lowering.schedule().add_step(std::move(step));
  }};
}

}  // namespace

Choice select(const Site& site) {
  for (const auto selector : {
           select_empty,
           select_storage,
           select_linear,
           select_composite,
           select_elementwise,
           select_movement,
           select_reduction,
           select_pooling,
           select_resize,
           select_gather,
           select_top_k,
           select_recurrent,
           select_detection,
       }) {
    if (std::optional<Choice> choice = selector(site)) return std::move(*choice);
  }
  return decline("no tuned kernel for ", site.layer().name());
}

}  // namespace nnshim::cpu

#include <algorithm>

#include "backends/gpu/layers/layers.h"

namespace nnshim::gpu {
namespace {

std::optional<std::string> fault_of(const TensorType& type, bool may_scale_channels, const Adapter& adapter) {
  if (!format_of(type)) return str("no shader for ", type.dtype);
  if (type.block_size() > 0) return "no shader for weights with a scale for each block";
  if (type.elements() == 0) return "a tensor is empty";
  if (type.channels && !may_scale_channels) return "only weights may have a scale for each channel";
  // A GPU may flush a subnormal number to zero.
  const bool is_scaled = is_quantized(type.dtype) && !type.channels;
  if (is_scaled && (type.scale < 1e-30F || type.scale > 1e30F))
    return str("a scale of ", type.scale, " is too extreme");
  if (layout_of(type, type.shape.innermost()).bytes() > most_tensor_bytes(adapter)) {
    return str(type, " is more than the GPU can bind");
  }
  return std::nullopt;
}

}  // namespace

// The second bound keeps every index within an int.
uint64_t most_tensor_bytes(const Adapter& adapter) {
  return std::min<uint64_t>(adapter.properties.limits.maxStorageBufferRange, uint64_t{1} << 30);
}

Choice select(NodeView node, const Adapter& adapter) {
  const bool is_linear = node.layer().is_in(LinearLayers{});
  const bool has_parameter = node.layer().is_in(Family<Gather, Reverse>{});  // read on the host
  for (size_t i = 0; i < (has_parameter ? 1 : node.input_count()); ++i) {
    if (!node.has_input(i)) continue;
    if (const auto fault = fault_of(node.input(i), is_linear && i > 0, adapter)) return decline(*fault);
  }
  for (size_t i = 0; i < node.output_count(); ++i) {
    if (const auto fault = fault_of(node.output(i), false, adapter)) return decline(*fault);
  }
  if (is_view(node)) return {[](Lowering& /*lowering*/) {}};

  std::optional<Choice> choice = select_linear(node, adapter);
  if (!choice) choice = select_attention(node, adapter);
  for (const auto family : {select_elementwise, select_image, select_reduction, select_movement}) {
    if (!choice) choice = family(node);
  }
  return choice ? *choice : decline("no shader for ", node.layer().name());
}

}  // namespace nnshim::gpu

// Calls shaders/attention.comp, which moves whole quads. Attention that it declines stays as plain layers.
#include <algorithm>

#include "backends/gpu/layers/layers.h"
#include "graph/cost.h"

namespace nnshim::gpu {
namespace {

constexpr int kSmallestTeam = 32;

bool is_aligned(const HeadMatrices& matrices, int64_t stride) {
  const auto starts_quad = [](int64_t element) { return element % kQuad == 0; };
  return starts_quad(stride) && std::all_of(matrices.starts.begin(), matrices.starts.end(), starts_quad);
}

bool has_quads_along_rows(const HeadMatrices& matrices, int64_t rows, int64_t columns) {
  return matrices.column_stride == 1 && columns % kQuad == 0 &&
         is_aligned(matrices, rows > 1 ? matrices.row_stride : 0);
}

bool has_blocks(const HeadMatrices& matrices, int64_t rows, int64_t columns) {
  const bool has_quads_down_columns = matrices.row_stride == 1 && rows % kQuad == 0 && columns % kQuad == 0 &&
                                      is_aligned(matrices, matrices.column_stride);
  return has_quads_along_rows(matrices, rows, columns) || has_quads_down_columns;
}

std::optional<std::string> fault_of(const Attention& layer, NodeView node, const Adapter& adapter) {
  const bool is_masked = node.has_input(3);
  if (is_masked && !adapter.features.spare_slot) return "the GPU cannot bind a mask too";
  if (is_masked && layer.mask.column_stride != 1) return "the rows of its mask are scattered";
  const bool is_whole = (node.input(0).elements() | node.input(1).elements() | node.input(2).elements()) % kQuad == 0;
  if (!is_whole || !has_quads_along_rows(layer.query, layer.queries, layer.depth) ||
      !has_blocks(layer.key, layer.keys, layer.depth) || !has_blocks(layer.value, layer.keys, layer.value_depth) ||
      !has_quads_along_rows(layer.output, layer.queries, layer.value_depth)) {
    return "its matrices do not fall on quads";
  }
  const int64_t turns =
      ceil_div<int64_t>(quads_in(layer.keys), kSmallestTeam) * (quads_in(layer.depth) + kSmallestTeam);
  if (turns > kMostTurns || quads_in(layer.value_depth) > tuning_for(adapter.properties.vendorID).group_size ||
      2 * std::ssize(layer.query.starts) > kMostTableEntries) {
    return "it is too large";
  }
  return std::nullopt;
}

// A task's queries share the keys and values that it loads, but fewer make more tasks.
int queries_in_task(const Attention& layer, const Tuning& tuning) {
  const int64_t members = std::ssize(layer.query.starts) * layer.queries * kSmallestTeam;
  int queries = tuning.most_queries;
  while (queries > 1 && (queries >= 2 * layer.queries || members / queries < tuning.invocations / 4)) queries /= 2;
  return queries;
}

int team_size(const Attention& layer, const Tuning& tuning, int64_t tasks) {
  const bool lacks_work = quads_in(layer.keys) > kSmallestTeam && tasks * kSmallestTeam < tuning.invocations;
  return lacks_work || quads_in(layer.value_depth) > kSmallestTeam ? tuning.group_size : kSmallestTeam;
}

void emit(Lowering& lowering, const Attention& layer, NodeView node) {
  const std::vector<ValueId>& inputs = node.node().inputs;
  const size_t heads = layer.query.starts.size();
  const int queries = queries_in_task(layer, lowering.tuning());
  AttentionInfo info{.queries = static_cast<int>(layer.queries),
                     .head_tasks = static_cast<int>(ceil_div<int64_t>(layer.queries, queries)),
                     .keys = static_cast<int>(layer.keys),
                     .depth_quads = static_cast<int>(quads_in(layer.depth)),
                     .mask_stride = static_cast<int>(layer.mask.row_stride),
                     .scale = layer.scale};
  Call call{.shader = node.has_input(3) ? "masked_attention" : "attention",
            .table = std::vector<ivec4>(2 * heads),
            .tasks = static_cast<int64_t>(heads) * info.head_tasks,
            .macs = count_macs(node)};

  int transposed_slots = 0;
  const std::array by_slot{&layer.output, &layer.query, &layer.key, &layer.value};
  for (size_t slot = 0; slot < by_slot.size(); ++slot) {
    const HeadMatrices& matrices = *by_slot[slot];
    const bool is_transposed = matrices.column_stride != 1;
    transposed_slots |= is_transposed ? 1 << slot : 0;
    info.strides[slot] = static_cast<int>((is_transposed ? matrices.column_stride : matrices.row_stride) / kQuad);
    for (size_t head = 0; head < heads; ++head)
      call.table[2 * head][slot] = static_cast<int>(matrices.starts[head] / kQuad);
    if (slot > 0) call.inputs.push_back(lowering.tensor(inputs[slot - 1], kQuad));
  }
  bool mask_has_quads = false;
  if (node.has_input(3)) {
    const DeviceTensor& mask = call.inputs.emplace_back(lowering.tensor(inputs[3]));
    mask_has_quads = mask.has_rows_of(kQuad) && has_quads_along_rows(layer.mask, layer.queries, layer.keys);
    for (size_t head = 0; head < heads; ++head) call.table[2 * head + 1] = ints(layer.mask.starts[head]);
  }

  call.pushed = pushed_bytes_of(info);
  call.options = {queries, transposed_slots, mask_has_quads ? 1 : 0, static_cast<int>(quads_in(layer.value_depth))};
  call.team_size = team_size(layer, lowering.tuning(), call.tasks);
  lowering.add(call, lowering.define(node.node().outputs[0], kQuad));
}

}  // namespace

std::optional<Choice> select_attention(NodeView node, const Adapter& adapter) {
  const auto* layer = node.layer().as<Attention>();
  if (layer == nullptr) return std::nullopt;
  if (const std::optional<std::string> fault = fault_of(*layer, node, adapter)) return decline(*fault);
  return Choice{[=](Lowering& lowering) { emit(lowering, *layer, node); }};
}

}  // namespace nnshim::gpu

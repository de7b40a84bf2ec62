// Attention and the norms.

#include <cstdlib>
#include <cstring>
#include <functional>
#include <numeric>

#include "backends/cpu/dense/dense.h"
#include "backends/cpu/parallel.h"
#include "backends/cpu/select.h"
#include "base/math.h"
#include "graph/cost.h"
#include "kernels/transformer.h"
#include "passes/view.h"

namespace nnshim::cpu {
namespace {

constexpr int64_t kMacsForThreads = 1 << 18;
// It takes this many queries to pay for packing the keys again, or for rounding them.
constexpr int64_t kManyQueries = 24;

Choice choose_norm(const Site& site, float epsilon, bool centres) {
  const auto normalize = site.kernels<kernels::NormKernels>().normalize;
  const int64_t length = site.input(0).shape.innermost();
  const int64_t rows = site.input(0).elements() / length;
  return run([=](const KernelContext& context) {
    const kernels::NormParams params{centres, epsilon, context.input<float>(1), context.input<float>(2),
                                     static_cast<size_t>(length)};
    for_ranges(context.team(), rows, 2 * rows * length * ptrdiff_t{sizeof(float)},
               [&](int64_t begin, int64_t end, int /*thread*/) {
                 normalize(params, context.input<float>(0) + begin * length, context.output<float>() + begin * length,
                           end - begin);
               });
  });
}

// The first head of each run that shares keys and values, and then the count of heads.
std::vector<int64_t> group_heads(const Attention& layer) {
  std::vector<int64_t> firsts = {0};
  const int64_t heads = std::ssize(layer.key.starts);
  for (int64_t head = 1; head < heads; ++head) {
    const auto is_new = [&](const HeadMatrices& of) { return of.starts[head] != of.starts[head - 1]; };
    if (is_new(layer.key) || is_new(layer.value)) firsts.push_back(head);
  }
  firsts.push_back(heads);
  return firsts;
}

// Converters spell out a padding mask for every query, and leave zeros where a model has no mask. One look at a mask
// that all heads share spares each of them reading it.
kernels::StridedMatrix simplest_mask(const Attention& layer, const KernelContext& context) {
  const std::vector<int64_t>& starts = layer.mask.starts;
  if (starts.empty()) return {};
  const kernels::StridedMatrix mask{context.input<float>(3), layer.mask.row_stride, 1};
  if (starts.size() == 1 || std::adjacent_find(starts.begin(), starts.end(), std::not_equal_to()) != starts.end())
    return mask;
  const float* first = mask.data + starts[0];
  for (int64_t query = 1; query < layer.queries && mask.row_stride != 0; ++query) {
    if (std::memcmp(first, first + query * mask.row_stride, layer.keys * sizeof(float)) != 0) return mask;
  }
  const bool is_blank = std::all_of(first, first + layer.keys, [](float term) { return term == 0; });
  return {is_blank ? nullptr : mask.data, 0, 1};
}

kernels::AttentionGroup group_at(int64_t head, const Attention& layer, const kernels::StridedMatrix& mask,
                                 const KernelContext& context) {
  const auto matrix = [&](size_t input, const HeadMatrices& of, int64_t start) {
    return kernels::StridedMatrix{context.input<float>(input) + start, of.row_stride, of.column_stride};
  };
  return {.scale = layer.scale,
          .queries = static_cast<int>(layer.queries),
          .keys = static_cast<int>(layer.keys),
          .depth = static_cast<int>(layer.depth),
          .value_depth = static_cast<int>(layer.value_depth),
          .key = matrix(1, layer.key, layer.key.starts[head]),
          .value = matrix(2, layer.value, layer.value.starts[head]),
          .query = matrix(0, layer.query, 0),
          .query_starts = &layer.query.starts[head],
          .mask = mask,
          .mask_starts = mask.data != nullptr ? &layer.mask.starts[head] : nullptr,
          .output = context.output<float>(),
          .output_row_stride = layer.output.row_stride,
          .output_starts = &layer.output.starts[head]};
}

Kernel attention_step(const Attention& layer, NodeView node, const kernels::AttentionKernel& kernel) {
  return [layer, kernel, firsts = group_heads(layer),
          is_large = count_macs(node) >= kMacsForThreads](const KernelContext& context) {
    const int64_t groups = std::ssize(firsts) - 1;
    const int64_t threads = is_large ? context.team().threads() : 1;
    const int64_t parts =
        std::clamp(firsts[1] * layer.queries / kManyQueries, int64_t{1}, threads / std::gcd(groups, threads));
    const kernels::StridedMatrix mask = simplest_mask(layer, context);
    const auto work = [&](int64_t task, int thread) {
      const auto [group, part] = std::div(task, parts);
      const int64_t queries = (firsts[group + 1] - firsts[group]) * layer.queries;
      kernel.attend(group_at(firsts[group], layer, mask, context), queries * part / parts, queries * (part + 1) / parts,
                    context.scratch(thread));
    };
    if (threads > 1) return context.team().parallel_for(groups * parts, work);
    for (int64_t group = 0; group < groups; ++group) work(group, 0);
  };
}

size_t scratch_bytes(const Attention& layer, const kernels::AttentionKernel& kernel) {
  return kernel.scratch_bytes(static_cast<int>(layer.keys), static_cast<int>(layer.depth),
                              static_cast<int>(layer.value_depth));
}

Choice choose_attention(const Attention& layer, const Site& site) {
  const bool mask_has_rows = layer.mask.starts.empty() || layer.mask.column_stride == 1;
  if (!mask_has_rows || layer.output.column_stride != 1)
    return decline("the rows of its mask or its output are scattered");
  const kernels::AttentionKernel& exact = site.kernels<kernels::AttentionKernels>().exact;
  return run(attention_step(layer, site, exact), scratch_bytes(layer, exact));
}

bool is_dynamic_range(NodeView node) { return output_channel_axis(node) && node.input(1).dynamic_range; }

// Past a few moves and a bias. A cache does not count: what lies in its unused rows would take up the bits.
bool comes_from_dynamic_range(const Graph& graph, ValueId value) {
  constexpr int kMostSteps = 8;
  const Node* node = graph.producer(value);
  for (int step = 0; step < kMostSteps && node != nullptr; ++step, node = graph.producer(node->inputs[0])) {
    if (!passes::View::can_follow({graph, *node}) && !is_binary({graph, *node}, BinaryOperation::kAdd)) {
      return is_dynamic_range({graph, *node});
    }
  }
  return false;
}

bool goes_to_dynamic_range(const Lowering& lowering, ValueId value) {
  while (lowering.sole_reader(value) != kNone) {
    const Node& node = lowering.node(lowering.sole_reader(value));
    if (node.layer.as<Reshape>() == nullptr) return is_dynamic_range({lowering.graph(), node});
    value = node.outputs[0];
  }
  return false;
}

}  // namespace

void fuse_rounded_attention(Lowering& lowering) {
  const auto& kernel = kernels::family<kernels::RoundingAttentionKernels>(lowering.isa()).rounding;
  for (NodeId id = 0; id < std::ssize(lowering.graph().nodes()) && kernel.attend != nullptr; ++id) {
    const Node& node = lowering.node(id);
    const auto* layer = node.layer.as<Attention>();
    if (layer == nullptr || layer->queries < kManyQueries ||
        !comes_from_dynamic_range(lowering.graph(), node.inputs[2]) ||
        !goes_to_dynamic_range(lowering, node.outputs[0])) {
      continue;
    }
    lowering.fuse(std::array{id}, [&lowering, &node, &kernel, layer] {
      Step step = lowering.buffers().step_for(node, attention_step(*layer, {lowering.graph(), node}, kernel));
      step.label = "Attention (16-bit)";
      step.scratch_bytes = scratch_bytes(*layer, kernel);
      lowering.schedule().add_step(std::move(step));
    });
  }
}

std::optional<Choice> select_composite(const Site& site) {
  if (const auto* norm = site.layer().as<LayerNorm>()) return choose_norm(site, norm->epsilon, /*centres=*/true);
  if (const auto* norm = site.layer().as<RmsNorm>()) return choose_norm(site, norm->epsilon, /*centres=*/false);
  if (const auto* attention = site.layer().as<Attention>()) return choose_attention(*attention, site);
  return std::nullopt;
}

}  // namespace nnshim::cpu

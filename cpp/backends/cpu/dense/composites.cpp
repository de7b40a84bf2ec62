// Attention and the norms.

#include <cstdlib>
#include <numeric>

#include "backends/cpu/parallel.h"
#include "backends/cpu/select.h"
#include "base/math.h"
#include "graph/cost.h"
#include "kernels/transformer.h"

namespace nnshim::cpu {
namespace {

constexpr int64_t kMacsForThreads = 1 << 18;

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

kernels::AttentionGroup group_at(int64_t head, const Attention& layer, const KernelContext& context) {
  const auto matrix = [&](size_t input, const HeadMatrices& of, int64_t start) {
    return kernels::StridedMatrix{context.input<float>(input) + start, of.row_stride, of.column_stride};
  };
  const bool is_masked = !layer.mask.starts.empty();
  return {.scale = layer.scale,
          .queries = static_cast<int>(layer.queries),
          .keys = static_cast<int>(layer.keys),
          .depth = static_cast<int>(layer.depth),
          .value_depth = static_cast<int>(layer.value_depth),
          .key = matrix(1, layer.key, layer.key.starts[head]),
          .value = matrix(2, layer.value, layer.value.starts[head]),
          .query = matrix(0, layer.query, 0),
          .query_starts = &layer.query.starts[head],
          .mask = is_masked ? matrix(3, layer.mask, 0) : kernels::StridedMatrix{},
          .mask_starts = is_masked ? &layer.mask.starts[head] : nullptr,
          .output = context.output<float>(),
          .output_row_stride = layer.output.row_stride,
          .output_starts = &layer.output.starts[head]};
}

Choice choose_attention(const Attention& layer, const Site& site) {
  const bool mask_has_rows = layer.mask.starts.empty() || layer.mask.column_stride == 1;
  if (!mask_has_rows || layer.output.column_stride != 1)
    return decline("the rows of its mask or its output are scattered");
  const auto& family = site.kernels<kernels::AttentionKernels>();
  const auto attend = [layer, &family, firsts = group_heads(layer),
                       is_large = count_macs(site) >= kMacsForThreads](const KernelContext& context) {
    const int64_t groups = std::ssize(firsts) - 1;
    const int64_t threads = is_large ? context.team().threads() : 1;
    // Each part packs the keys again, so a group is divided only if it has queries enough to pay for that.
    constexpr int64_t kQueriesForAPart = 24;
    const int64_t parts =
        std::clamp(firsts[1] * layer.queries / kQueriesForAPart, int64_t{1}, threads / std::gcd(groups, threads));
    const auto work = [&](int64_t task, int thread) {
      const auto [group, part] = std::div(task, parts);
      const int64_t queries = (firsts[group + 1] - firsts[group]) * layer.queries;
      family.attend(group_at(firsts[group], layer, context), queries * part / parts, queries * (part + 1) / parts,
                    context.scratch(thread));
    };
    if (threads > 1) return context.team().parallel_for(groups * parts, work);
    for (int64_t group = 0; group < groups; ++group) work(group, 0);
  };
  return run(attend, family.scratch_bytes(static_cast<int>(layer.keys), static_cast<int>(layer.depth),
                                          static_cast<int>(layer.value_depth)));
}

}  // namespace

std::optional<Choice> select_composite(const Site& site) {
  if (const auto* norm = site.layer().as<LayerNorm>()) return choose_norm(site, norm->epsilon, /*centres=*/true);
  if (const auto* norm = site.layer().as<RmsNorm>()) return choose_norm(site, norm->epsilon, /*centres=*/false);
  if (const auto* attention = site.layer().as<Attention>()) return choose_attention(*attention, site);
  return std::nullopt;
}

}  // namespace nnshim::cpu

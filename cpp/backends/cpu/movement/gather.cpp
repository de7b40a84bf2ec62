#include "backends/cpu/parallel.h"
#include "backends/cpu/select.h"
#include "kernels/moves.h"

namespace nnshim::cpu {
namespace {

// From each of `outer` blocks, takes the slices that rows of indices into `addressed` name.
template <class Index>
Choice run_gather(const Site& site, int64_t outer, const Shape& addressed, bool from_back) {
  const int64_t count = site.input(1).elements() / addressed.rank();
  const int64_t slice_bytes = static_cast<int64_t>(site.output().bytes()) / (outer * count);
  const auto kernel = [=, gather = site.kernels<kernels::MoveKernels>().gather](const KernelContext& context) {
    const Index* index = context.input<Index>(1);
    auto* slices = context.scratch<int32_t>();
    for (int64_t i = 0; i < count; ++i) {
      int64_t slice = 0;
      for (const int64_t length : addressed) slice = slice * length + checked_index(*index++, length, from_back);
      slices[i] = static_cast<int32_t>(slice);
    }
    const int64_t block_bytes = addressed.elements() * slice_bytes;
    for_ranges(context.team(), outer * count, outer * count * slice_bytes,
               [&](int64_t begin, int64_t end, int /*thread*/) {
                 for (int64_t block = begin / count; block * count < end; ++block) {
                   const int64_t first = std::max(begin, block * count);
                   const int64_t last = std::min(end, (block + 1) * count);
                   gather({context.input(0) + block * block_bytes, slice_bytes, context.output() + first * slice_bytes,
                           slice_bytes, static_cast<size_t>(last - first), static_cast<size_t>(slice_bytes)},
                          slices + (first - block * count));
                 }
               });
  };
  return run(kernel, count * sizeof(int32_t));
}

Choice choose(const Site& site, int64_t outer, const Shape& addressed, bool from_back) {
  if (site.output().channels || !same_encoding(site.input(0), site.output())) {
    return decline("no kernel from ", site.input(0), " to ", site.output());
  }
  if (addressed.rank() == 0) return decline("the indices address no axis");
  return site.input(1).dtype == DType::kInt32 ? run_gather<int32_t>(site, outer, addressed, from_back)
                                              : run_gather<int64_t>(site, outer, addressed, from_back);
}

}  // namespace

std::optional<Choice> select_gather(const Site& site) {
  if (const auto* layer = site.layer().as<Gather>()) {
    const AxisSplit split = split_at(site.input(0).shape, layer->axis);
    return choose(site, split.outer, {split.length}, layer->counts_from_back);
  }
  if (site.layer().as<GatherNd>() == nullptr) return std::nullopt;
  const std::span leading(site.input(0).shape.begin(), site.input(1).shape.innermost());
  return choose(site, 1, Shape::of(leading), false);
}

}  // namespace nnshim::cpu

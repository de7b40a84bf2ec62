// Reductions, softmax and normalizations.
#include "backends/cpu/reduce/reductions.h"

#include <algorithm>

#include "backends/cpu/element.h"
#include "backends/cpu/elementwise/elementwise.h"
#include "backends/cpu/parallel.h"
#include "backends/cpu/select.h"
#include "base/math.h"
#include "kernels/reductions.h"

namespace nnshim::cpu {
namespace {

using kernels::AxisKernels;
using kernels::Fold;

// Runs a kernel over every line along one axis.
struct AlongAxis {
  kernels::AxisKernel kernel = nullptr;
  kernels::AxisParams params;
  AxisSplit split;
  bool reduces = false;
  int64_t input_size = sizeof(float);
  int64_t output_size = sizeof(float);

  void run_lines(const std::byte* input, std::byte* output, int64_t outer, int64_t inner, int64_t count) const {
    const int64_t plane = split.length * split.inner;
    kernel(params, {input + (outer * plane + inner) * input_size, input + split.outer * plane * input_size,
                    output + (outer * (reduces ? split.inner : plane) + inner) * output_size,
                    static_cast<size_t>(count), static_cast<size_t>(split.length), static_cast<size_t>(split.inner)});
  }

  void run(Team& team, const std::byte* input, std::byte* output) const {
    // AxisRows that lie side by side are shared out in strips, the last of which takes what is left over.
    constexpr int64_t kStrip = 64;
    const int64_t strips = std::max<int64_t>(split.inner / kStrip, 1);
    const int64_t bytes = split.outer * split.length * split.inner * (reduces ? 2 : 16);
    for_ranges(team, split.outer * strips, bytes, [&](int64_t begin, int64_t end, int /*thread*/) {
      if (split.inner == 1) return run_lines(input, output, begin, 0, end - begin);
      for (int64_t outer = begin / strips; outer * strips < end; ++outer) {
        const int64_t first = std::max<int64_t>(begin - outer * strips, 0) * kStrip;
        const int64_t last = end >= (outer + 1) * strips ? split.inner : (end - outer * strips) * kStrip;
        run_lines(input, output, outer, first, last - first);
      }
    });
  }

  void operator()(const KernelContext& context) const { run(context.team(), context.input(0), context.output()); }
};

Choice along_axis(const Site& site, kernels::AxisKernel kernel, const kernels::AxisParams& params,
                  const AxisSplit& split) {
  if (std::optional<Choice> refusal = decline_unless_real(site)) return std::move(*refusal);
  return run_in_float32(AlongAxis{kernel, params, split});
}

// One pass for each run of reduced axes, innermost first.
std::vector<AxisSplit> reduction_passes(Shape shape, const AxisSet& reduced) {
  std::vector<AxisSplit> passes;
  for (int last = shape.rank(); last > 0; --last) {
    if (!reduced[last - 1] || shape[last - 1] == 1) continue;
    int first = last - 1;
    while (first > 0 && (reduced[first - 1] || shape[first - 1] == 1)) --first;
    passes.push_back({shape.elements(0, first), shape.elements(first, last), shape.elements(last, shape.rank())});
    for (int axis = first; axis < last; ++axis) shape[axis] = 1;
  }
  if (passes.empty()) passes.push_back({.inner = shape.elements()});
  return passes;
}

Fold fold_of(ReduceOperation operation) {
  switch (operation) {
    case ReduceOperation::kMax: return Fold::kMax;
    case ReduceOperation::kMin: return Fold::kMin;
    case ReduceOperation::kProd: return Fold::kProduct;
    case ReduceOperation::kSum:
    case ReduceOperation::kMean: break;
  }
  return Fold::kSum;
}

// Runs passes over floats, with what is between them in the two halves of scratch memory.
Choice reduce_in_passes(std::vector<AlongAxis> passes) {
  const int64_t half = passes.size() == 1 ? 0 : round_up(passes[0].split.outer * passes[0].split.inner * 4, 64);
  const auto kernel = [passes = std::move(passes), half](const KernelContext& context) {
    const std::byte* input = context.input(0);
    for (size_t i = 0; i < passes.size(); ++i) {
      std::byte* output = i + 1 == passes.size() ? context.output() : context.scratch() + i % 2 * half;
      passes[i].run(context.team(), input, output);
      input = output;
    }
  };
  return run_in_float32(kernel, 2 * half);
}

Choice choose(const Reduce& layer, const Site& site) { return choose_reduction(layer, site); }

Choice choose(const ArgMinMax& layer, const Site& site) {
  if (std::optional<Choice> refusal = decline_unless_real(site, 0)) return std::move(*refusal);
  const AxisSplit split = split_at(site.input(0).shape, layer.axis);
  if (split.length > AxisKernels::kMaxIndexedLength) return decline("an axis of ", split.length, " is too long");
  if (!is_integer(site.output().dtype)) return decline("no kernel for indices of ", site.output().dtype);
  const bool reads_bytes = is_8_bit(site.input(0));
  const kernels::Element input = reads_bytes ? element_of(site.input(0)) : kernels::Element{};
  const auto find =
      site.kernels<AxisKernels>().find(layer.extreme == Extreme::kMax ? Fold::kMax : Fold::kMin, input.format);
  const AlongAxis search = {find, {.input = input}, split, true, reads_bytes ? 1 : 4};
  const int64_t widened = site.output().dtype == DType::kInt64 ? site.output().elements() : 0;
  const auto kernel = [search, widened](const KernelContext& context) {
    search.run(context.team(), context.input(0), widened == 0 ? context.output() : context.scratch());
    std::copy_n(context.scratch<int32_t>(), widened, context.output<int64_t>());
  };
  const size_t scratch_bytes = widened * sizeof(int32_t);
  return reads_bytes ? run(kernel, scratch_bytes) : run_in_float32(kernel, scratch_bytes, /*writes_floats=*/false);
}

Choice choose_softmax(const auto& layer, const Site& site, kernels::AxisKernel kernel) {
  if (!(layer.beta >= 0)) return decline("beta ", layer.beta, " is negative");
  return along_axis(site, kernel, {.beta = layer.beta}, split_at(site.input(0).shape, layer.axis));
}

Choice choose(const Softmax& layer, const Site& site) {
  return choose_softmax(layer, site, site.kernels<AxisKernels>().softmax);
}

Choice choose(const LogSoftmax& layer, const Site& site) {
  return choose_softmax(layer, site, site.kernels<AxisKernels>().log_softmax);
}

Choice choose(const L2Normalization& layer, const Site& site) {
  return along_axis(site, site.kernels<AxisKernels>().l2_normalize, {.epsilon = layer.epsilon},
                    split_at_channels(site.input(0).shape, layer.layout));
}

Choice choose(const InstanceNormalization& layer, const Site& site) {
  return along_axis(site, site.kernels<AxisKernels>().standardize,
                    {.beta = layer.beta, .gamma = layer.gamma, .epsilon = layer.epsilon},
                    split_at_pixels(site.input(0).shape, layer.layout));
}

Choice choose(const Normalization& layer, const Site& site) {
  if (std::optional<Choice> refusal = decline_unless_real(site)) return std::move(*refusal);
  if (layer.reach != NormalizationReach::kAcrossChannels || layer.method != NormalizationMethod::kLocalBrightness) {
    return decline("no kernel for ", layer.method, " ", layer.reach);
  }
  if (!(layer.k > 0 && layer.alpha >= 0)) return decline("k and alpha allow a base that is not positive");
  const AxisSplit split = split_at_channels(site.input(0).shape, layer.layout);
  const size_t size = split.length * split.inner;
  const kernels::ResponseParams params = {std::min<size_t>(layer.size / 2, split.length),
                                          static_cast<size_t>(split.inner), layer.k, layer.alpha, layer.beta};
  const auto normalize = site.kernels<AxisKernels>().normalize_response;
  const auto kernel = [=](const KernelContext& context) {
    const auto bytes = static_cast<int64_t>(split.outer * size * 16);
    for_ranges(context.team(), split.outer, bytes, [&](int64_t begin, int64_t end, int thread) {
      normalize(params, context.input<float>(0) + begin * size, context.output<float>() + begin * size, end - begin,
                size, context.scratch<float>(thread));
    });
  };
  return run_in_float32(kernel, (size + 2 * params.radius * params.stride) * sizeof(float));
}

}  // namespace

Choice choose_reduction(const Reduce& layer, const Site& site, bool of_stored_values) {
  if (std::optional<Choice> refusal = decline_unless_real(site)) return std::move(*refusal);
  const TensorType& input = site.input(0);
  const TensorType& output = site.output();
  const Fold fold = fold_of(layer.operation);
  const std::vector<AxisSplit> splits = reduction_passes(input.shape, reduced_axes(layer, input.shape));
  const auto divisor = [&](const AxisSplit& split) {
    return layer.operation == ReduceOperation::kMean ? static_cast<float>(split.length) : 1;
  };

  const bool picks_bools = input.dtype == DType::kBool && output.dtype == DType::kBool && fold != Fold::kSum;
  const kernels::AxisKernel of_bytes = site.kernels<kernels::ByteAxisKernels>().reduce(fold);
  if (splits.size() == 1 && splits[0].length <= kernels::ByteAxisKernels::kMaxLength && of_bytes != nullptr &&
      (picks_bools || (is_8_bit(input) && is_8_bit(output)))) {
    kernels::AxisParams params{element_of(input), element_of(output), divisor(splits[0])};
    if (of_stored_values) params = {as_stored(params.input), as_stored(params.output), params.divisor};
    return run(AlongAxis{of_bytes, params, splits[0], true, 1, 1});
  }
  std::vector<AlongAxis> passes;
  for (const AxisSplit& split : splits) {
    passes.push_back({site.kernels<AxisKernels>().reduce(fold), {.divisor = divisor(split)}, split, true});
  }
  return reduce_in_passes(std::move(passes));
}

std::optional<Choice> select_reduction(const Site& site) {
  using Layers = Family<Reduce, ArgMinMax, Softmax, LogSoftmax, L2Normalization, InstanceNormalization, Normalization>;
  std::optional<Choice> choice;
  site.layer().visit(Layers{}, [&](const auto& layer) { choice = choose(layer, site); });
  return choice;
}

}  // namespace nnshim::cpu

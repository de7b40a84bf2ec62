#include "backends/cpu/image/pooling.h"

#include <algorithm>
#include <tuple>

#include "backends/cpu/element.h"
#include "backends/cpu/elementwise/elementwise.h"
#include "backends/cpu/parallel.h"
#include "backends/cpu/reduce/reductions.h"
#include "backends/cpu/select.h"
#include "base/math.h"
#include "kernels/halves.h"
#include "kernels/images.h"

namespace nnshim::cpu {
namespace {

struct Pool {
  kernels::PoolKernel kernel = nullptr;
  kernels::Element input;
  kernels::Element output;
  int64_t element_size = 0;
  Window window;
  PoolPadding padding = PoolPadding::kExcluded;

  void run_row(const KernelContext& context, int64_t batch, int64_t y) const {
    const auto& [batches, channels, depth, height, width] = window;
    const int64_t pixel = channels * element_size;
    const std::byte* end = context.input(0) + batches * height.input * width.input * pixel;
    const Range rows = height.taps(y);
    const std::byte* top =
        context.input(0) + (batch * height.input + height.source(y, rows.begin)) * width.input * pixel;
    const double row_gain = double{input.scale} / output.scale / static_cast<double>(averaged_taps(height, y, padding));
    for (int64_t x = 0, pixels = 0; x < width.output; x += pixels) {
      // Windows that lie wholly within the row go together.
      const Range columns = width.taps(x);
      const int64_t room = width.input - width.source(x, width.window);
      pixels =
          columns.size() < width.window ? 1 : std::min(room / std::max<int64_t>(width.stride, 1) + 1, width.output - x);
      const double gain = row_gain / static_cast<double>(averaged_taps(width, x, padding));
      kernel(input, output,
             {.input = top + width.source(x, columns.begin) * pixel,
              .input_end = end,
              .output = context.output() + ((batch * height.output + y) * width.output + x) * pixel,
              .pixels = static_cast<size_t>(pixels),
              .channels = static_cast<size_t>(channels),
              .rows = static_cast<size_t>(rows.size()),
              .columns = static_cast<size_t>(columns.size()),
              .row_stride = static_cast<size_t>(width.input * channels),
              .window_stride = static_cast<size_t>(width.stride * channels),
              .gain = element_size == 1 ? breaking_ties_outward(gain) : static_cast<float>(gain)});
    }
  }

  void operator()(const KernelContext& context) const {
    const int64_t rows = window.height.output;
    const int64_t bytes = window.batches * window.height.input * window.width.input * window.channels * element_size;
    for_ranges(context.team(), window.batches * rows, 2 * bytes, [&](int64_t begin, int64_t end, int /*thread*/) {
      for (int64_t row = begin; row < end; ++row) run_row(context, row / rows, row % rows);
    });
  }
};

bool has_empty_window(const WindowAxis& axis) {
  return axis.taps(0).size() == 0 || axis.taps(axis.output - 1).size() == 0;
}

bool is_whole(const WindowAxis& axis, PoolPadding padding) {
  return axis.output == 1 && axis.taps(0).size() == axis.input && averaged_taps(axis, 0, padding) == axis.input;
}

Choice choose(const Pooling2d& layer, const Site& site) {
  if (std::optional<Choice> refusal = decline_unless_real(site)) return std::move(*refusal);
  if (layer.layout != Layout::kNhwc) return decline("no kernel for ", layer.layout);
  const TensorType& input = site.input(0);
  const TensorType& output = site.output();
  const Window window = window_of(layer, input.shape);
  if (has_empty_window(window.height) || has_empty_window(window.width)) return decline("a window holds only padding");
  const bool is_max = layer.kind == PoolKind::kMax;
  const bool averages_stored_values = layer.kind == PoolKind::kAverage && layer.padding == PoolPadding::kExcluded &&
                                      blends_stored_values(input, output);
  if (layer.kind != PoolKind::kL2 && is_whole(window.height, layer.padding) && is_whole(window.width, layer.padding)) {
    return choose_reduction({.axes = {1, 2}, .operation = is_max ? ReduceOperation::kMax : ReduceOperation::kMean},
                            site, averages_stored_values);
  }

  // A sum of more bytes than this may not be exact in a float.
  constexpr int64_t kMaxSummedBytes = 1 << 16;
  const int64_t taps =
      std::min(window.height.window, window.height.input) * std::min(window.width.window, window.width.input);
  const bool keeps_bytes =
      is_8_bit(input) && is_8_bit(output) &&
      (is_max ? same_encoding(input, output) : layer.kind == PoolKind::kAverage && taps <= kMaxSummedBytes);
  const bool keeps_halves = input.dtype == DType::kFloat16 && pools_halves(layer, input.shape, site.isa);
  const bool is_direct =
      keeps_bytes || keeps_halves || (input.dtype == DType::kFloat32 && output.dtype == DType::kFloat32);
  Pool pool = {.input = is_direct ? element_of(input) : kernels::Element{},
               .output = is_direct ? element_of(output, site.clamp) : kernels::Element{},
               .element_size = is_direct ? static_cast<int64_t>(size_of(input.dtype)) : 4,
               .window = window,
               .padding = layer.padding};
  if (averages_stored_values)
    std::tie(pool.input, pool.output) = std::pair(as_stored(pool.input), as_stored(pool.output));
  const auto& family = site.kernels<kernels::ImageKernels>();
  const auto& halves = site.kernels<kernels::HalfKernels>();
  switch (layer.kind) {
    case PoolKind::kMax: pool.kernel = keeps_halves ? halves.max_pool : family.max_pool(pool.input.format); break;
    case PoolKind::kAverage:
      pool.kernel = keeps_halves ? halves.average_pool : family.average_pool(pool.input.format);
      break;
    case PoolKind::kL2: pool.kernel = family.l2_pool; break;
  }
  if (!is_direct) return run_in_float32(pool);
  Choice choice = run(pool);
  choice.takes_clamp = true;
  return choice;
}

}  // namespace

bool pools_halves(const Pooling2d& layer, const Shape& input, kernels::Isa isa) {
  const Window window = window_of(layer, input);
  if (is_whole(window.height, layer.padding) && is_whole(window.width, layer.padding)) return false;
  // An average's terms do not cancel, so its partial sums are as large as its result.
  const bool is_short = window.height.window * window.width.window <= kernels::HalfKernels::kLongestAverage;
  return kernels::computes_in_halves(isa) &&
         (layer.kind == PoolKind::kMax || (layer.kind == PoolKind::kAverage && is_short));
}

std::optional<Choice> select_pooling(const Site& site) {
  const auto* layer = site.layer().as<Pooling2d>();
  return layer == nullptr ? std::nullopt : std::optional(choose(*layer, site));
}

}  // namespace nnshim::cpu

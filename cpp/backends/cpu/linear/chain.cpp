#include "backends/cpu/linear/chain.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/math.h"

namespace nnshim::cpu {
namespace {

// Less work than this is over before another core's cache has caught up.
constexpr int64_t kWorkForAThread = 150'000;
// Of a byte that another core has just written, beside one of weights, which every core may keep.
constexpr size_t kCostOfAnotherCache = 8;

}  // namespace

size_t private_cache_bytes() {
  // Where the C library does not know, as on Arm, it answers 0.
  static const size_t bytes = std::clamp<long>(sysconf(_SC_LEVEL2_CACHE_SIZE), 256 << 10, 2 << 20);
  return bytes;
}

Chain::Chain(std::vector<Link> links, int threads) : links_(std::move(links)), windows_(links_.size() - 1) {
  divide_among(threads);

  size_t weights = 0;
  size_t kernel_scratch = 0;
  for (const Link& link : links_) {
    weights += link.packed.size();
    kernel_scratch = std::max(kernel_scratch, link.kernel->scratch_bytes());
  }
  // As many rows as fit beside the weights; but enough pixels to make each pass over the weights worthwhile.
  const size_t cache = cache_budget();
  const size_t budget = cache - std::min(weights, cache / 2);
  const ImageDims& dims = output(links_.size() - 1).dims;
  const int64_t height = ceil_div(dims.height, row_slices_);
  band_rows_ = std::min(height, ceil_div(kFewestPixels, dims.width));
  for (int64_t step = std::bit_floor<uint64_t>(height); step > 0; step /= 2) {
    if (band_rows_ + step <= height && place_windows(band_rows_ + step) <= budget) band_rows_ += step;
  }
  band_rows_ = round_up(ceil_div(height, ceil_div(height, band_rows_)), links_.back().kernel->row_multiple());
  if (links_.size() == 1) band_rows_ = dims.height;
  kernel_scratch_ = place_windows(band_rows_);
  scratch_bytes_ = kernel_scratch_ + kernel_scratch;
}

size_t Chain::place_windows(int64_t band_rows) {
  size_t bytes = 0;
  int64_t rows = band_rows;
  for (size_t link = windows_.size(); link-- > 0;) {
    const kernels::Slide& reader = links_[link + 1].down;
    const ImageFormat& format = output(link);
    rows = std::min((rows - 1) * reader.stride + int64_t{reader.size - 1} * reader.dilation + 1,
                    format.end_row() - format.first_row());
    windows_[link] = {bytes, rows};
    bytes += round_up<size_t>(rows * format.strides.row + Buffer::kSlack, Buffer::kAlignment);
  }
  return bytes;
}

void Chain::divide_among(int threads) {
  const RowKernel& last = *links_.back().kernel;
  const ImageFormat& format = last.wiring().output;
  int64_t work = 0;
  for (const Link& link : links_) work += link.work;
  is_worth_threads_ = threads > 1 && work >= 2 * kWorkForAThread;
  if (!is_worth_threads_) return;

  const int64_t images = format.dims.batches;
  const int64_t image_work = work / images;
  const int64_t slices = images % threads == 0 ? 1 : std::clamp<int64_t>(image_work / kWorkForAThread, 1, threads);
  const int64_t row_units = ceil_div(format.dims.height, last.row_multiple());
  // Threads that divide the channels each read the whole input; those that divide the rows, all the weights.
  const auto cost = [&](int64_t units, size_t shared_bytes) {
    const double longest_share = static_cast<double>(ceil_div(units, slices)) / static_cast<double>(units);
    return longest_share * static_cast<double>(image_work) + static_cast<double>(shared_bytes);
  };
  const bool by_parts =
      links_.size() == 1 && cost(last.parts(), kCostOfAnotherCache * last.wiring().input.image_bytes()) <
                                cost(row_units, links_[0].packed.size());
  if (by_parts) {
    part_slices_ = static_cast<int>(std::min<int64_t>(slices, last.parts()));
  } else {
    row_slices_ = std::min(slices, row_units);
  }
}

Chain::Rows Chain::inputs_for(size_t link, Rows outputs) const {
  const kernels::Slide& down = links_[link].down;
  const ImageFormat& input = output(link - 1);
  const int64_t first = std::max<int64_t>(outputs.first, 0);
  const int64_t last = std::min(outputs.end, output(link).dims.height) - 1;
  if (first > last) return {input.first_row(), input.first_row()};
  const auto inside = [&](int64_t row) { return std::clamp(row - down.padding, input.first_row(), input.end_row()); };
  return {inside(first * down.stride), inside(last * down.stride + int64_t{down.size - 1} * down.dilation + 1)};
}

void Chain::operator()(const KernelContext& context) const {
  const int64_t tasks = output(0).dims.batches * row_slices_ * part_slices_;
  if (is_worth_threads_) {
    context.team().parallel_for(tasks,
                                [&](int64_t task, int thread) { run_task(context, task, context.scratch(thread)); });
  } else {
    for (int64_t task = 0; task < tasks; ++task) run_task(context, task, context.scratch());
  }
}

void Chain::run_task(const KernelContext& context, int64_t task, std::byte* scratch) const {
  const size_t last = links_.size() - 1;
  const auto part_slice = static_cast<int>(task % part_slices_);
  const int64_t row_slice = task / part_slices_ % row_slices_;
  const int64_t image = task / part_slices_ / row_slices_;
  const ImageFormat& result = output(last);
  const int64_t multiple = links_[last].kernel->row_multiple();
  const auto slice_start = [&](int64_t slice) {
    return std::min(ceil_div(result.dims.height, multiple) * slice / row_slices_ * multiple, result.dims.height);
  };
  const Rows slice{slice_start(row_slice), slice_start(row_slice + 1)};

  std::array<Rows, kMostLinks> held;  // what each window has
  for (size_t link = 0; link < last; ++link) held[link] = {output(link).first_row(), output(link).first_row()};

  for (int64_t row = slice.first; row < slice.end; row += band_rows_) {
    // Backwards, to find the rows that each link has yet to compute, and to slide its window down to them.
    std::array<Rows, kMostLinks> fresh;
    const int64_t end = std::min(row + band_rows_, slice.end);
    fresh[last] = {row == 0 ? result.first_row() : row, end == result.dims.height ? result.end_row() : end};
    for (size_t link = last; link-- > 0;) {
      const Rows needed = inputs_for(link + 1, fresh[link + 1]);
      fresh[link] = {std::max(needed.first, held[link].end), needed.end};
      if (fresh[link].first >= fresh[link].end) continue;
      const ptrdiff_t stride = output(link).strides.row;
      std::byte* window = scratch + windows_[link].offset;
      if (needed.first < held[link].end) {
        std::memmove(window, window + (needed.first - held[link].first) * stride,
                     (held[link].end - needed.first) * stride);
      }
      held[link] = needed;
    }

    const std::byte* input = context.input(0) + links_[0].kernel->wiring().input.origin(image);
    for (size_t index = 0; index <= last; ++index) {
      const Link& link = links_[index];
      const ImageFormat& format = output(index);
      std::byte* origin = index == last ? context.output() + format.origin(image)
                                        : scratch + windows_[index].offset + format.halo.left * format.strides.pixel -
                                              held[index].first * format.strides.row;
      const Rows rows = fresh[index];
      if (part_slice == 0 && rows.first < rows.end) format.fill_halo(origin, rows.first, rows.end);
      const int64_t first = std::max<int64_t>(rows.first, 0);
      const int64_t count = std::min(rows.end, format.dims.height) - first;
      const int parts = link.kernel->parts();
      if (count > 0) {
        link.kernel->run({
            .input = input,
            .residual = link.residual_input == kNone ? origin
                                                     : context.input(link.residual_input) + link.residual.origin(image),
            .output = origin,
            .packed = link.packed_input == kNone ? link.packed.data()
                                                 : context.input(link.packed_input) + image * link.packed_image_stride,
            .scratch = scratch + kernel_scratch_,
            .first_row = first,
            .rows = count,
            .first_part = static_cast<int>(int64_t{parts} * part_slice / part_slices_),
            .end_part = static_cast<int>(int64_t{parts} * (part_slice + 1) / part_slices_),
        });
      }
      input = origin;
    }
  }
}

}  // namespace nnshim::cpu

#include <cstring>
#include <utility>

#include "backends/cpu/element.h"
#include "backends/cpu/elementwise/elementwise.h"
#include "backends/cpu/parallel.h"
#include "backends/cpu/select.h"
#include "base/math.h"
#include "kernels/images.h"
#include "kernels/moves.h"

namespace nnshim::cpu {
namespace {

// The input and the output as planes of pixels. An NCHW image is one plane for each channel.
struct Planes {
  Resize layer;
  ImageDims from;
  ImageDims to;
  int64_t element_size = 0;
  std::vector<ResizeSource> rows;

  Planes(const Resize& resize, const Shape& input, size_t size)
      : layer(resize), from(image_dims(input, resize.layout)), element_size(static_cast<int64_t>(size)) {
    if (layer.layout == Layout::kNchw) from.batches *= std::exchange(from.channels, 1);
    to = {from.batches, layer.size.height, layer.size.width, from.channels};
    for (int64_t y = 0; y < to.height; ++y) rows.push_back(resize_source(layer, from.height, to.height, y));
  }

  int64_t input_row_bytes() const { return from.width * from.channels * element_size; }
  int64_t output_row_bytes() const { return to.width * to.channels * element_size; }
  ResizeSource column(int64_t x) const { return resize_source(layer, from.width, to.width, x); }

  // Calls `visit(y, source)` for a range of output rows, with the rows of all planes counted together.
  void for_rows(int64_t begin, int64_t end, const auto& visit) const {
    for (int64_t plane = begin / to.height, y = begin; y < end; ++plane) {
      for (const int64_t top = plane * from.height; y < std::min(end, (plane + 1) * to.height); ++y) {
        const ResizeSource& source = rows[y - plane * to.height];
        visit(y, ResizeSource{top + source.low, top + source.high, source.fraction});
      }
    }
  }

  void share_rows(Team& team, const auto& work) const {
    for_ranges(team, to.batches * to.height, to.batches * to.height * to.width * to.channels * 4, work);
  }
};

Kernel nearest(const Planes& planes, const kernels::MoveKernels& moves) {
  std::vector<int32_t> columns(planes.to.width);
  for (int64_t x = 0; x < planes.to.width; ++x) columns[x] = static_cast<int32_t>(planes.column(x).low);
  return [planes, columns = std::move(columns), gather = moves.gather](const KernelContext& context) {
    const int64_t pixel = planes.from.channels * planes.element_size;
    const int64_t row_bytes = planes.output_row_bytes();
    planes.share_rows(context.team(), [&](int64_t begin, int64_t end, int /*thread*/) {
      int64_t previous = -1;
      planes.for_rows(begin, end, [&](int64_t y, const ResizeSource& between) {
        const int64_t source = between.low;
        std::byte* row = context.output() + y * row_bytes;
        if (std::exchange(previous, source) == source) {
          std::memcpy(row, row - row_bytes, row_bytes);
        } else {
          const std::byte* from = context.input(0) + source * planes.input_row_bytes();
          gather({from, pixel, row, pixel, columns.size(), static_cast<size_t>(pixel)}, columns.data());
        }
      });
    });
  };
}

// Each input row that is needed is resized once, across; an output row then blends two of those.
class Bilinear {
 public:
  Bilinear(const Planes& planes, const kernels::Element& input, const kernels::Element& output,
           const kernels::ImageKernels& family)
      : planes_(planes), input_(input), output_(output), family_(&family), blends_(planes.to.width) {
    const auto offset = [&](int64_t pixel) { return static_cast<int32_t>(pixel * planes.from.channels); };
    for (int64_t x = 0; x < planes.to.width; ++x) {
      const ResizeSource source = planes.column(x);
      blends_[x] = {offset(source.low), offset(source.high), source.fraction};
    }
  }

  size_t scratch_bytes() const { return 2 * held_row_floats() * sizeof(float); }

  void operator()(const KernelContext& context) const {
    planes_.share_rows(context.team(), [&](int64_t begin, int64_t end, int thread) {
      run_rows(context, begin, end, context.scratch<float>(thread));
    });
  }

 private:
  size_t row_elements() const { return planes_.to.width * planes_.to.channels; }
  size_t held_row_floats() const { return round_up(row_elements() + kernels::ImageKernels::kBlendSlack, 16); }

  void run_rows(const KernelContext& context, int64_t begin, int64_t end, float* scratch) const {
    const int64_t row_bytes = planes_.input_row_bytes();
    const std::byte* input_end = context.input(0) + planes_.from.batches * planes_.from.height * row_bytes;
    // The two rows that are blended are neighbours, so even and odd rows each need one place.
    std::array<int64_t, 2> held = {-1, -1};
    const auto resized = [&](int64_t row) {
      float* floats = scratch + row % 2 * held_row_floats();
      if (std::exchange(held[row % 2], row) != row) {
        family_->blend_pixels(input_, context.input(0) + row * row_bytes, input_end, blends_.data(), blends_.size(),
                              planes_.from.channels, floats);
      }
      return floats;
    };
    planes_.for_rows(begin, end, [&](int64_t y, const ResizeSource& source) {
      family_->blend_rows(resized(source.low), resized(source.high), source.fraction, input_.scale / output_.scale,
                          output_, context.output() + y * planes_.output_row_bytes(), row_elements());
    });
  }

  Planes planes_;
  kernels::Element input_;
  kernels::Element output_;
  const kernels::ImageKernels* family_;
  std::vector<kernels::Blend> blends_;
};

// This builds tables as wide as the output, so it waits until the node is emitted.
Choice build(const Resize& layer, const Site& site) {
  const TensorType& input = site.input(0);
  const TensorType& output = site.output();
  const auto planes = [&](DType dtype) { return Planes(layer, input.shape, size_of(dtype)); };
  if (layer.method == ResizeMethod::kNearest) {
    const auto& moves = site.kernels<kernels::MoveKernels>();
    return same_encoding(input, output) ? run(nearest(planes(input.dtype), moves))
                                        : run_in_float32(nearest(planes(DType::kFloat32), moves));
  }
  const auto& family = site.kernels<kernels::ImageKernels>();
  if (is_8_bit(input) && is_8_bit(output)) {
    const auto element = [&](const ElementType& type) {
      return blends_stored_values(input, output) ? as_stored(element_of(type)) : element_of(type);
    };
    const Bilinear kernel(planes(input.dtype), element(input), element(output), family);
    return run(kernel, kernel.scratch_bytes());
  }
  const Bilinear kernel(planes(DType::kFloat32), {}, {}, family);
  return run_in_float32(kernel, kernel.scratch_bytes());
}

}  // namespace

std::optional<Choice> select_resize(const Site& site) {
  const auto* layer = site.layer().as<Resize>();
  if (layer == nullptr) return std::nullopt;
  if (std::optional<Choice> refusal = decline_unless_real(site)) return refusal;
  return Choice{.emit = [layer = *layer](Lowering& lowering, const Node& node) {
    build(layer, {{lowering.graph(), node}, lowering.isa()}).emit(lowering, node);
  }};
}

}  // namespace nnshim::cpu

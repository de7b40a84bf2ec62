// Each layer is described as copies between views of its inputs and its outputs.
#include <algorithm>
#include <utility>

#include "backends/cpu/element.h"
#include "backends/cpu/elementwise/elementwise.h"
#include "backends/cpu/movement/strided_copy.h"
#include "backends/cpu/select.h"
#include "base/math.h"

namespace nnshim::cpu {
namespace {

// Some elements of a tensor. Steps and the offset are in elements.
struct View {
  std::vector<int64_t> counts;
  std::vector<int64_t> steps;
  int64_t offset = 0;

  explicit View(const Shape& shape) : counts(shape.begin(), shape.end()) {
    const Shape strides = shape.strides();
    steps.assign(strides.begin(), strides.end());
  }

  View& slice(size_t axis, int64_t begin, int64_t count, int64_t step = 1) {
    offset += begin * steps[axis];
    counts[axis] = count;
    steps[axis] *= step;
    return *this;
  }

  // Makes two axes of one, the second with `inner` elements.
  View& split(size_t axis, int64_t inner) {
    counts[axis] /= inner;
    insert(axis + 1, inner, steps[axis]);
    steps[axis] *= inner;
    return *this;
  }

  View& insert(size_t axis, int64_t count, int64_t step) {
    counts.insert(counts.begin() + static_cast<ptrdiff_t>(axis), count);
    steps.insert(steps.begin() + static_cast<ptrdiff_t>(axis), step);
    return *this;
  }

  View transposed(const std::vector<uint32_t>& order) const {
    View view = *this;
    for (size_t axis = 0; axis < order.size(); ++axis) {
      view.counts[axis] = counts[order[axis]];
      view.steps[axis] = steps[order[axis]];
    }
    return view;
  }
};

class Moves {
 public:
  // Sources besides the inputs.
  static constexpr int kOutput = -1;
  static constexpr int kFiller = -2;

  explicit Moves(const Site& site) : kernels_(&site.kernels<kernels::MoveKernels>()), type_(site.output()) {}

  // The views have the same counts.
  void copy(const View& from, const View& to, int source = 0, size_t output = 0) {
    std::vector<CopyAxis> axes;
    for (size_t axis = 0; axis < to.counts.size(); ++axis) {
      if (to.counts[axis] == 0) return;
      axes.push_back({to.counts[axis], from.steps[axis], to.steps[axis]});
    }
    const auto size = static_cast<int64_t>(size_of(type_.dtype));
    moves_.push_back(
        {source, from.offset * size, output, to.offset * size, {std::move(axes), size_of(type_.dtype), *kernels_}});
  }

  // The value is the same for every call.
  void fill(const View& to, double real) {
    filler_ = make_tensor({type_, Shape{}}, {&real, 1}).data;
    View from = to;
    from.offset = 0;
    std::fill(from.steps.begin(), from.steps.end(), 0);
    copy(from, to, kFiller);
  }

  void operator()(const KernelContext& context) const {
    for (const Move& move : moves_) {
      const std::byte* from = move.source == kFiller   ? filler_.data()
                              : move.source == kOutput ? context.output()
                                                       : context.input(move.source);
      move.copy(from + move.from_offset, context.output(move.output) + move.to_offset, context.team());
    }
  }

 private:
  struct Move {
    int source;
    int64_t from_offset;
    size_t output;
    int64_t to_offset;
    StridedCopy copy;
  };

  const kernels::MoveKernels* kernels_;
  ElementType type_;
  std::vector<Move> moves_;
  Bytes filler_;
};

// Writes the output with the elements of `view`, in order.
void copy_all(Moves& moves, const View& view) {
  View packed = view;
  packed.offset = 0;
  int64_t step = 1;
  for (size_t axis = view.counts.size(); axis-- > 0; step *= view.counts[axis]) packed.steps[axis] = step;
  moves.copy(view, packed);
}

View box(const Shape& shape, const std::vector<uint32_t>& begin, const std::vector<uint32_t>& size) {
  View view(shape);
  for (size_t axis = 0; axis < begin.size(); ++axis) view.slice(axis, begin[axis], size[axis]);
  return view;
}

void describe(const Reshape& /*layer*/, const Site& site, Moves& moves) { copy_all(moves, View(site.input(0).shape)); }

void describe(const Transpose& layer, const Site& site, Moves& moves) {
  copy_all(moves, View(site.input(0).shape).transposed(layer.order));
}

void describe(const Permute& layer, const Site& site, Moves& moves) { describe(as_transpose(layer), site, moves); }

void describe(const Concat& layer, const Site& site, Moves& moves) {
  int64_t begin = 0;
  for (size_t i = 0; i < site.input_count(); ++i) {
    const View part(site.input(i).shape);
    moves.copy(part, View(site.output().shape).slice(layer.axis, begin, part.counts[layer.axis]), static_cast<int>(i));
    begin += part.counts[layer.axis];
  }
}

void describe(const Stack& layer, const Site& site, Moves& moves) {
  const View part = View(site.input(0).shape).insert(layer.axis, 1, 0);
  for (int i = 0; i < static_cast<int>(site.input_count()); ++i) {
    moves.copy(part, View(site.output().shape).slice(layer.axis, i, 1), i);
  }
}

void describe(const Splitter& layer, const Site& site, Moves& moves) {
  for (size_t i = 0; i < site.output_count(); ++i) {
    moves.copy(box(site.input(0).shape, layer.origins[i], layer.sizes[i]), View(site.output(i).shape), 0, i);
  }
}

void describe(const Slice& layer, const Site& site, Moves& moves) {
  copy_all(moves, box(site.input(0).shape, layer.begin, layer.size));
}

void describe(const StridedSlice& layer, const Site& site, Moves& moves) {
  const ResolvedSlice slice = resolve(layer, site.input(0).shape);
  View view(site.input(0).shape);
  for (int axis = 0; axis < slice.count.rank(); ++axis) {
    view.slice(axis, slice.begin[axis], slice.count[axis], slice.step[axis]);
  }
  copy_all(moves, view);
}

void describe(const Pad& layer, const Site& site, Moves& moves) {
  const Shape& input = site.input(0).shape;
  const View output(site.output().shape);
  // What has been written so far. It grows by one axis at a time, from the innermost.
  View done = output;
  for (int axis = 0; axis < input.rank(); ++axis) done.slice(axis, layer.pads[2 * axis], input[axis]);
  moves.copy(View(input), done);
  for (int axis = input.rank() - 1; axis >= 0; --axis) {
    const int64_t before = layer.pads[2 * axis];
    done.slice(axis, -before, output.counts[axis]);
    for (const Range margin : {Range{0, before}, Range{before + input[axis], output.counts[axis]}}) {
      const View to = View(done).slice(axis, margin.begin, margin.size());
      if (layer.mode == PadMode::kConstant) {
        moves.fill(to, site.output().decode(layer.value));
      } else {
        const int64_t first = before + pad_source(layer.mode, margin.begin - before, input[axis]);
        moves.copy(View(done).slice(axis, first, margin.size(), -1), to, Moves::kOutput);
      }
    }
  }
}

void describe(const Tile& layer, const Site& site, Moves& moves) {
  View view(site.input(0).shape);
  for (size_t axis = 0; axis < layer.multiples.size(); ++axis) view.insert(2 * axis, layer.multiples[axis], 0);
  copy_all(moves, view);
}

void describe(const Reverse& /*layer*/, const Site& site, Moves& moves) {
  const Shape& shape = site.input(0).shape;
  const AxisSet reversed = axis_set(read_integers(site.input(1), site.constant(1).value().data()), shape);
  View view(shape);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (reversed[axis]) view.slice(axis, shape[axis] - 1, shape[axis], -1);
  }
  copy_all(moves, view);
}

void describe(const ChannelShuffle& layer, const Site& site, Moves& moves) {
  const AxisSplit split = split_at(site.input(0).shape, layer.axis);
  copy_all(moves, View({split.outer, layer.groups, split.length / layer.groups, split.inner}).transposed({0, 2, 1, 3}));
}

// An image with large pixels, and one with deep ones, both as [batch, y, row in block, x, column in block, channel].
std::pair<View, View> block_views(const Shape& large, const Shape& deep, int64_t block, Layout layout) {
  const auto as_nhwc = [&](const Shape& shape) {
    return layout == Layout::kNhwc ? View(shape) : View(shape).transposed({0, 2, 3, 1});
  };
  const int64_t channels = image_dims(large, layout).channels;
  return {as_nhwc(large).split(2, block).split(1, block),
          as_nhwc(deep).split(3, channels).split(3, block).transposed({0, 1, 3, 2, 4, 5})};
}

void describe(const SpaceToDepth& layer, const Site& site, Moves& moves) {
  const auto [large, deep] = block_views(site.input(0).shape, site.output().shape, layer.block_size, layer.layout);
  moves.copy(large, deep);
}

void describe(const DepthToSpace& layer, const Site& site, Moves& moves) {
  const auto [large, deep] = block_views(site.output().shape, site.input(0).shape, layer.block_size, layer.layout);
  moves.copy(deep, large);
}

// For each pixel of the block, the pixels that are its in the image, and their places among the batches.
void for_each_phase(const Shape& image, const Shape& batched, const std::vector<uint32_t>& block,
                    const std::vector<uint32_t>& margins, Layout layout,
                    FunctionRef<void(const View& in_image, const View& in_batches)> visit) {
  for (int64_t pixel = 0; pixel < batched[0] / image[0]; ++pixel) {
    View in_image(image);
    View in_batches = View(batched).slice(0, pixel * image[0], image[0]);
    int64_t rest = pixel;
    for (size_t i = block.size(); i-- > 0; rest /= block[i]) {
      const size_t axis = first_spatial_axis(layout) + i;
      const int64_t phase = rest % block[i];
      const WindowAxis along = {.input = in_image.counts[axis],
                                .window = in_batches.counts[axis],
                                .dilation = block[i],
                                .pad_before = margins[2 * i]};
      const Range inside = along.taps(phase);
      in_image.slice(axis, along.source(phase, inside.begin), inside.size(), block[i]);
      in_batches.slice(axis, inside.begin, inside.size());
    }
    visit(in_image, in_batches);
  }
}

void describe(const SpaceToBatchNd& layer, const Site& site, Moves& moves) {
  if (site.output().elements() != site.input(0).elements()) moves.fill(View(site.output().shape), 0);
  for_each_phase(site.input(0).shape, site.output().shape, layer.block, layer.pads, layer.layout,
                 [&](const View& in_image, const View& in_batches) { moves.copy(in_image, in_batches); });
}

void describe(const BatchToSpaceNd& layer, const Site& site, Moves& moves) {
  for_each_phase(site.output().shape, site.input(0).shape, layer.block, layer.crops, layer.layout,
                 [&](const View& in_image, const View& in_batches) { moves.copy(in_batches, in_image); });
}

// How many of the inputs hold elements to move.
size_t source_count(NodeView node) { return node.layer().as<Reverse>() != nullptr ? 1 : node.input_count(); }

// Whether each element keeps its own scale, as when filters change layout.
bool keeps_channel_scales(const Site& site) {
  const TensorType& output = site.output();
  const auto* transpose = site.layer().as<Transpose>();
  const bool keeps_first_axis = transpose != nullptr ? transpose->order[0] == 0 : site.layer().as<Reshape>() != nullptr;
  return keeps_first_axis && output.channels->axis == 0 && same_encoding(site.input(0), output);
}

std::optional<std::string> refusal(const Site& site) {
  const TensorType& output = site.output();
  for (size_t i = 0; i < site.output_count(); ++i) {
    if ((output.channels && !keeps_channel_scales(site)) || !same_encoding(site.output(i), output))
      return str("no kernel for ", site.output(i));
  }
  for (size_t i = 0; i < source_count(site); ++i) {
    const TensorType& input = site.input(i);
    if (!same_encoding(input, output) && (input.channels || is_integer(input.dtype) || is_integer(output.dtype))) {
      return str("no kernel from ", input, " to ", output);
    }
  }
  if (site.layer().as<Reverse>() != nullptr && !site.constant(1)) return "the axes are not constant";
  if (site.layer().is_in(Family<SpaceToBatchNd, BatchToSpaceNd>{})) {
    constexpr int64_t kMaxPhases = 4096;
    const int64_t before = site.input(0).shape[0];
    if (std::max(before / output.shape[0], output.shape[0] / before) > kMaxPhases) return "the block is too large";
  }
  return std::nullopt;
}

// Whether the output is the input's elements in their order.
bool keeps_order(const Site& site) {
  const Layer& layer = site.layer();
  if (layer.as<Reshape>() != nullptr) return true;
  const auto* transpose = layer.as<Transpose>();
  if (transpose == nullptr) return false;
  std::vector<uint32_t> order = transpose->order;
  std::erase_if(order, [&](uint32_t axis) { return site.input(0).shape[static_cast<int>(axis)] == 1; });
  return std::is_sorted(order.begin(), order.end());
}

void emit_moves(Lowering& lowering, const Node& node) {
  const Site site = {{lowering.graph(), node}, lowering.isa()};
  Moves moves(site);
  node.layer.visit(MovementLayers{}, [&](const auto& layer) { describe(layer, site, moves); });
  Step step = lowering.buffers().step_for(node, std::move(moves));
  for (size_t i = 0; i < source_count(site); ++i) {
    if (same_encoding(site.input(i), site.output())) continue;
    step.inputs[i] = emit_conversion(lowering, node, step.inputs[i], site.input(i), site.output());
  }
  lowering.schedule().add_step(std::move(step));
}

}  // namespace

std::optional<Choice> select_movement(const Site& site) {
  if (!site.layer().is_in(MovementLayers{})) return std::nullopt;
  if (const std::optional<std::string> reason = refusal(site)) return decline(*reason);
  if (keeps_order(site) && same_encoding(site.input(0), site.output())) return alias();
  return Choice{.emit = emit_moves};
}

}  // namespace nnshim::cpu

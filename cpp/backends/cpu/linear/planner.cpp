#include "backends/cpu/linear/planner.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "backends/cpu/linear/matrix.h"
#include "backends/cpu/linear/packing.h"
#include "backends/cpu/linear/requantization.h"
#include "backends/cpu/select.h"
#include "base/math.h"
#include "kernels/depthwise.h"
#include "kernels/gemm.h"
#include "kernels/halves.h"
#include "kernels/winograd.h"

namespace nnshim::cpu {
namespace {

using kernels::Encoding;
using kernels::Format;

// An image this small stays in the nearest cache whole, and is better divided among threads by channels.
constexpr ptrdiff_t kSmallImageBytes = 32 << 10;
// A network with less work is done before a second thread has woken and filled its cache.
constexpr int64_t kWorkForThreads = 24'000'000;

// What a block needs of its input.
struct Need {
  Encoding encoding;
  Pads halo = {};
  bool planar = false;
};

bool same_dims(const ImageDims& a, const ImageDims& b) {
  return a.batches == b.batches && a.height == b.height && a.width == b.width && a.channels == b.channels;
}

// Whether a large image has so few channels that padding its pixels to whole vectors multiplies its size.
bool wastes_memory(const ImageFormat& format) {
  constexpr size_t kAffordableBytes = 16 << 20;
  return format.bytes() > kAffordableBytes && format.room() > 2 * format.dims.channels;
}

ImageDims residual_dims(const Block& block) {
  ImageDims dims = block.linear.output;
  dims.channels = block.epilogue.residual_channels;
  return dims;
}

class Planner : public std::enable_shared_from_this<Planner> {
 public:
  explicit Planner(Lowering& lowering) : lowering_(lowering), graph_(lowering.graph()) {}

  void plan() {
    find_blocks();
    for (const Block& block : blocks_)
      outputs_[block.output].private_format = private_format(block, outputs_[block.output]);
    lowering_.schedule().weights().reserve(
        std::accumulate(blocks_.begin(), blocks_.end(), size_t{0},
                        [&](size_t sum, const Block& block) { return sum + weight_bytes(block); }));
    for (std::vector<size_t>& chain : join_chains()) {
      if (chain.empty()) continue;
      std::optional<ImageFormat>& format = outputs_[blocks_[chain.back()].output].private_format;
      if (format && wastes_memory(*format)) format.reset();
      const std::vector<NodeId> nodes = nodes_of(chain);
      lowering_.fuse(nodes, [self = shared_from_this(), chain = std::move(chain)] { self->emit(chain); });
    }
  }

 private:
  // A block's output, as the blocks that read it see it.
  struct Output {
    size_t block = 0;
    std::vector<size_t> readers = {};
    std::vector<size_t> adders = {};
    std::optional<ImageFormat> private_format = std::nullopt;
    BufferId private_buffer = kNone;
  };

  void find_blocks() {
    for (NodeId id = 0; id < std::ssize(graph_.nodes()); ++id) {
      const std::optional<Linear> linear =
          lowering_.is_fused(id) ? std::nullopt : as_linear({graph_, lowering_.node(id)});
      if (!linear || why_unsupported(*linear, {graph_, lowering_.node(id)})) continue;
      if (graph_.type(lowering_.node(id).outputs[0]).elements() == 0) continue;  // there is nothing to compute
      Block& block = blocks_.emplace_back(make_block(graph_, id, *linear));
      fuse_neighbours(block, lowering_);
      work_ = std::min(work_ + linear->work(), kWorkForThreads);
      outputs_[block.output].block = blocks_.size() - 1;
    }
    for (size_t index = 0; index < blocks_.size(); ++index) {
      if (Output* input = find(blocks_[index].input)) input->readers.push_back(index);
      if (Output* residual = find(blocks_[index].residual)) residual->adders.push_back(index);
    }
  }

  Output* find(ValueId value) {
    const auto found = outputs_.find(value);
    return found == outputs_.end() ? nullptr : &found->second;
  }

  Need need_of(const Block& block) const {
    const Linear& linear = block.linear;
    const Pads reach = linear.reach();
    const bool planar = reads_planar(linear, lowering_.isa());
    const Encoding reals = linear.quantized() ? Encoding{} : stored_encoding(linear.input_type);
    if (linear.depthwise && !planar) return {reals, {.left = reach.left, .right = reach.right}};
    if (!linear.quantized()) return {reals, reach};
    const Encoding encoding = encoding_for(gemms_.bytes(), stored_encoding(linear.input_type));
    if (!planar) return {encoding, reach};
    return {encoding, {.left = reach.left, .right = reach.right + kernels::ByteDepthwiseKernels::kOverread}, true};
  }

  int lanes_of(const Block& block) const { return general_gemm(block.linear, lowering_.isa()).lanes; }

  static ImageFormat roomy_format(const ImageDims& dims, const Need& need, int lanes) {
    return (need.planar ? ImageFormat::planar : ImageFormat::padded)(dims, need.encoding, need.halo, lanes);
  }

  // Nothing, unless only blocks use the output and one form suits them all.
  std::optional<ImageFormat> private_format(const Block& block, const Output& output) const {
    const ImageDims& dims = block.linear.output;
    if (std::ssize(output.readers) + std::ssize(output.adders) != lowering_.uses(block.output)) return std::nullopt;
    Need all =
        output.readers.empty() ? Need{stored_encoding(graph_.type(block.output))} : need_of(blocks_[output.readers[0]]);
    for (const size_t reader : output.readers) {
      const auto [encoding, halo, planar] = need_of(blocks_[reader]);
      if (encoding != all.encoding || planar != all.planar || !same_dims(blocks_[reader].linear.input, dims))
        return std::nullopt;
      all.halo = {std::max(all.halo.left, halo.left), std::max(all.halo.right, halo.right),
                  std::max(all.halo.top, halo.top), std::max(all.halo.bottom, halo.bottom)};
    }
    for (const size_t adder : output.adders) {
      if (all.planar || !same_dims(residual_dims(blocks_[adder]), dims)) return std::nullopt;
    }
    // A depthwise kernel has a vector of channels for several pixels at a time, which in a plane is one store.
    const auto may_take_planes = [&](size_t reader) {
      return may_read_planar(blocks_[reader].linear, lowering_.isa());
    };
    if (reads_planar(block.linear, lowering_.isa()) && output.adders.empty() &&
        std::all_of(output.readers.begin(), output.readers.end(), may_take_planes)) {
      all.planar = true;
    }
    if (all.planar && block.linear.groups > 1) return std::nullopt;  // a group may start in the middle of a vector
    return roomy_format(dims, all, lanes_of(block));
  }

  bool is_private(ValueId value) { return find(value) != nullptr && find(value)->private_format; }

  ImageFormat format_of(ValueId value, const ImageDims& dims) {
    if (is_private(value)) return *find(value)->private_format;
    return ImageFormat::dense(dims, stored_encoding(graph_.type(value)));
  }

  BufferId buffer_of(ValueId value) {
    if (!is_private(value)) return lowering_.buffers()[value];
    Output* output = find(value);
    if (output->private_buffer == kNone) {
      output->private_buffer = lowering_.schedule().add_buffer(output->private_format->bytes() + Buffer::kSlack);
    }
    return output->private_buffer;
  }

  int tile_side(const Block& block) const {
    if (constant_weights(graph_, block) == nullptr) return 0;
    return winograd_side(block.linear, lowering_.isa(), lowering_.target().relaxed);
  }
  bool uses_winograd(const Block& block) const { return tile_side(block) > 0; }

  // Roughly, once packed.
  size_t weight_bytes(const Block& block) const {
    if (constant_weights(graph_, block) == nullptr) return 0;
    const Linear& linear = block.linear;
    const Format format =
        linear.depthwise && linear.quantized() ? Format::kFloat32 : general_gemm(linear, lowering_.isa()).input;
    const int64_t channels = round_up(linear.output.channels, lanes_of(block));
    constexpr int64_t kBesidesWeights = 12;  // for each channel: its bias, scale and share of a panel's header
    if (const int side = tile_side(block)) {
      return winograd_bytes(linear, side) + channels * kernels::winograd_points(side) * kBesidesWeights;
    }
    return channels * (linear.depth() * size_of(format) + kBesidesWeights);
  }

  // Joins blocks at the largest tensors first, so that chains break where little goes to memory.
  std::vector<std::vector<size_t>> join_chains() {
    std::vector<const Output*> joints;
    for (const Block& block : blocks_) {
      const Output& output = outputs_[block.output];
      // Winograd's tiles of rows would not fit what the next link asks for.
      if (output.private_format && !uses_winograd(block) && lowering_.uses(block.output) == 1 &&
          output.readers.size() == 1 && output.private_format->image_bytes() > kSmallImageBytes) {
        joints.push_back(&output);
      }
    }
    std::stable_sort(joints.begin(), joints.end(), [](const Output* a, const Output* b) {
      return a->private_format->image_bytes() > b->private_format->image_bytes();
    });

    std::vector<std::vector<size_t>> chains(blocks_.size());
    std::vector<size_t> chain_of(blocks_.size());
    for (size_t block = 0; block < blocks_.size(); ++block) chains[block] = {chain_of[block] = block};
    for (const Output* joint : joints) {
      std::vector<size_t>& head = chains[chain_of[joint->block]];
      std::vector<size_t>& tail = chains[chain_of[joint->readers[0]]];
      std::vector<size_t> both = head;
      both.insert(both.end(), tail.begin(), tail.end());
      if (!fits_cache(both)) continue;
      for (const size_t block : tail) chain_of[block] = chain_of[joint->block];
      head = std::move(both);
      tail.clear();
    }
    return chains;
  }

  // Whether the weights, and the windows for a modest band, leave room in the cache.
  bool fits_cache(const std::vector<size_t>& chain) {
    size_t bytes = 0;
    int64_t rows = ceil_div<int64_t>(2 * Chain::kFewestPixels, blocks_[chain.back()].linear.output.width);
    for (size_t index = chain.size(); index-- > 0;) {
      const Block& block = blocks_[chain[index]];
      const kernels::Slide& down = block.linear.down;
      rows = std::min((rows - 1) * down.stride + int64_t{down.size - 1} * down.dilation + 1, block.linear.input.height);
      bytes += weight_bytes(block) + (index > 0 ? rows * format_of(block.input, block.linear.input).strides.row : 0);
    }
    return chain.size() < Chain::kMostLinks && bytes <= Chain::cache_budget();
  }

  std::vector<NodeId> nodes_of(const std::vector<size_t>& chain) const {
    std::vector<NodeId> nodes;
    for (const size_t block : chain)
      nodes.insert(nodes.end(), blocks_[block].nodes.begin(), blocks_[block].nodes.end());
    return nodes;
  }

  // Puts a loader in `links` unless the block can read its input where it lies. Returns the format that it reads.
  ImageFormat load_input(const Block& block, std::vector<Link>& links) {
    const ImageDims& dims = block.linear.input;
    const ImageFormat given = format_of(block.input, dims);

    const Need need = need_of(block);
    if (is_private(block.input) || (need.encoding == given.encoding && need.halo == Pads{})) return given;
    const ImageFormat loaded = block.linear.depthwise ? roomy_format(dims, need, lanes_of(block))
                                                      : ImageFormat::dense(dims, need.encoding, need.halo);
    links.push_back({.kernel = make_loader({lowering_.isa(), lanes_of(block), given, loaded}),
                     .work = 2 * static_cast<int64_t>(loaded.bytes())});
    return loaded;
  }

  std::unique_ptr<WeightedKernel> make_kernel(const Block& block, Wiring wiring) const {
    if (block.linear.depthwise) return make_depthwise(std::move(wiring), block.linear);
    if (uses_winograd(block)) return make_winograd(std::move(wiring), block.linear, tile_side(block));
    return make_convolution(std::move(wiring), block.linear, constant_weights(graph_, block));
  }

  Link make_link(const Block& block, const ImageFormat& input, std::vector<BufferId>& inputs) {
    const Linear& linear = block.linear;
    Link link{.kernel = nullptr, .down = linear.down, .work = linear.work()};
    Wiring wiring{lowering_.isa(), lanes_of(block), input, format_of(block.output, linear.output), {}, block.epilogue};
    kernels::Epilogue& epilogue = wiring.epilogue;
    epilogue.output = wiring.output.encoding;
    epilogue.plane_stride = wiring.output.plane_stride;
    if (epilogue.quantized) complete_requantization(epilogue, graph_, block);
    if (!block.slopes.empty()) {
      wiring.slopes = std::make_shared<const std::vector<float>>(block.slopes);
      epilogue.slopes = wiring.slopes->data();
    }
    if (block.residual != kNone) {
      link.residual = format_of(block.residual, residual_dims(block));
      link.residual_input = static_cast<int>(inputs.size());
      inputs.push_back(buffer_of(block.residual));
      wiring.residual = link.residual.strides;
      epilogue.residual = link.residual.encoding;
      // Whatever bytes the lanes past the last channel get do no harm, and whole vectors are quicker.
      if (epilogue.quantized && epilogue.residual_channels == linear.output.channels &&
          is_byte(epilogue.residual.format)) {
        epilogue.residual_channels = round_up(epilogue.residual_channels, lanes_of(block));
      }
    }

    const std::shared_ptr<const WeightedKernel> kernel = make_kernel(block, std::move(wiring));
    supply_weights(lowering_, block, kernel, link, inputs);
    link.kernel = kernel;
    return link;
  }

  // Whether the block's last vector or step may end past a dense tensor. Private ones have room for that.
  bool overreads(const Block& block) {
    const Linear& linear = block.linear;
    const bool is_loaded = need_of(block).halo != Pads{};
    const int unit =
        linear.depthwise ? lanes_of(block) : (linear.quantized() && !is_loaded ? gemms_.bytes().step_depth : 1);
    const bool ragged_input = linear.input.channels / linear.groups % unit != 0;
    const bool ragged_residual =
        block.epilogue.residual_channels % lanes_of(block) != 0 || (block.residual != kNone && linear.groups > 1);
    return (ragged_input && !is_private(block.input)) || (ragged_residual && !is_private(block.residual));
  }

  void emit(const std::vector<size_t>& chain) {
    std::vector<Link> links;
    std::vector<BufferId> inputs = {buffer_of(blocks_[chain.front()].input)};
    bool any_overreads = false;
    for (const size_t index : chain) {
      const ImageFormat input = load_input(blocks_[index], links);
      links.push_back(make_link(blocks_[index], input, inputs));
      any_overreads = any_overreads || overreads(blocks_[index]);
    }
    Chain kernel(std::move(links), work_ >= kWorkForThreads ? lowering_.schedule().pool().threads() : 1);
    const size_t scratch_bytes = kernel.scratch_bytes();
    Step step = lowering_.step_for(nodes_of(chain), std::move(kernel));
    if (uses_winograd(blocks_[chain.back()])) step.label += " (Winograd)";
    step.inputs = std::move(inputs);
    step.outputs = {buffer_of(blocks_[chain.back()].output)};
    step.scratch_bytes = scratch_bytes;
    step.overreads = any_overreads;
    lowering_.schedule().add_step(std::move(step));
  }

  Lowering& lowering_;
  const Graph& graph_;
  const kernels::GemmKernels& gemms_ = kernels::family<kernels::GemmKernels>(lowering_.isa());
  std::vector<Block> blocks_;
  int64_t work_ = 0;
  std::unordered_map<ValueId, Output> outputs_;
};

}  // namespace

void fuse_linear_layers(Lowering& lowering) { std::make_shared<Planner>(lowering)->plan(); }

std::optional<Choice> select_linear(const Site& site) {
  if (site.layer().as<TransposeConvolution2d>() != nullptr) {
    return decline("it needs constant weights, and a stride of at most twice the window");
  }
  const std::optional<Linear> linear = as_linear(site);
  if (!linear) return std::nullopt;
  if (const std::optional<std::string> reason = why_unsupported(*linear, site)) return decline(*reason);
  if (linear->in_halves() && !kernels::computes_in_halves(site.isa)) return decline("no float16 arithmetic");
  return Choice{.emit = [](Lowering& /*lowering*/, const Node& /*node*/) {
    fail(ErrorKind::kState, "fuse_linear_layers claims every linear layer");
  }};
}

}  // namespace nnshim::cpu

#include "backends/gpu/gpu_backend.h"

#include <mutex>

#include "backends/gpu/layers/layers.h"
#include "backends/gpu/settings.h"
#include "base/tensor.h"
#include "graph/cost.h"
#include "graph/patterns.h"
#include "passes/passes.h"

namespace nnshim {
namespace gpu {
namespace {

constexpr std::array kPasses{passes::kMultiplyWordsAsFloats, passes::kWidenWeights, passes::kMoveChannelsLast,
                             passes::kSimplifyDepthwiseLayers, passes::kConvolveBeforeEnlarging};

// Some drivers miscompile valid shaders. One that gets a small product wrong is not trusted with a model.
void check_known_result(const std::shared_ptr<Device>& device) {
  Graph graph;
  const ValueId x = graph.add_input({{}, {1, 2}});
  const ValueId weights = graph.add_constant(make_tensor({{}, {2, 2}}, std::array{1.0, -2.0, 3.0, -4.0}));
  const ValueId product = graph.add(FullyConnected{}, {x, weights}, {});
  graph.add_output(graph.add(Activation{ActivationFunction::kAbs}, {product}, {}));

  WeightStore store(/*shares=*/false);
  const std::array<float, 2> input{5, 6};
  std::array<float, 2> output{};
  Lowering(graph, device, /*is_relaxed=*/false, store)
      .lower()
      .run([&](size_t /*index*/) { return reinterpret_cast<const std::byte*>(input.data()); },
           [&](size_t /*index*/) { return reinterpret_cast<std::byte*>(output.data()); });
  if (output != std::array<float, 2>{23, 34})
    fail(ErrorKind::kSystem, "the GPU's driver computes a known result wrongly");
}

class GpuBackend final : public Backend {
 public:
  explicit GpuBackend(const Adapter& adapter) : adapter_(adapter) {}

  std::string_view name() const override { return "gpu"; }
  bool is_host() const override { return false; }
  int64_t least_macs() const override { return least_partition_macs(); }

  std::optional<std::string> decline(NodeView node, const Target& target) const override {
    if (adapter_.is_inherited()) return kInheritedReason;
    try {
      if (!passes::is_needed(kPasses, node)) return refusal(node);
      const Graph parts = rewrite(isolate(node, /*keep_constants=*/true), target).value();
      std::optional<std::string> reason;
      for (auto part = parts.nodes().begin(); part != parts.nodes().end() && !reason; ++part) {
        if (!is_widening({parts, *part})) reason = refusal({parts, *part});
      }
      return reason;
    } catch (const Error& error) {
      return error.what();  // a constant index is out of range, or a rewritten tensor is past the limits
    }
  }

  std::optional<Graph> rewrite(const Graph& graph, const Target& /*target*/) const override {
    return passes::run(kPasses, graph, [&](NodeView node) { return !refusal(node); });
  }

  std::vector<BufferId> lower(const Graph& graph, std::span<const BufferId> inputs, const Target& target,
                              Schedule& schedule) const override {
    const auto lowered =
        std::make_shared<const Lowered>(Lowering(graph, device(), target.relaxed, schedule.weights()).lower());
    const auto kernel = [lowered](const KernelContext& context) {
      lowered->run([&](size_t index) { return context.input(index); },
                   [&](size_t index) { return context.output(index); }, context.profile());
    };
    Step step{.kernel = kernel,
              .inputs = {inputs.begin(), inputs.end()},
              .label = str("Partition of ", lowered->dispatches.size(), " dispatches")};
    for (const Port& output : graph.outputs())
      step.outputs.push_back(schedule.add_buffer(graph.type(output.value).bytes()));
    for (const Node& node : graph.nodes()) {
      step.macs += count_macs({graph, node});
      step.credit(node.origin);
    }
    std::vector<BufferId> outputs = step.outputs;
    schedule.add_step(std::move(step));
    return outputs;
  }

 private:
  std::optional<std::string> refusal(NodeView node) const {
    Choice choice = select(node, adapter_);
    if (choice.emit) return std::nullopt;
    return std::move(choice.refusal);
  }

  // Opened by the first compilation, and again by the first after it is lost.
  std::shared_ptr<Device> device() const {
    const std::scoped_lock lock(opening_);
    if (!device_ || device_->is_lost()) {
      const auto opened = std::make_shared<Device>(adapter_);
      check_known_result(opened);
      device_ = opened;
    }
    return device_;
  }

  const Adapter& adapter_;
  mutable std::mutex opening_;
  mutable std::shared_ptr<Device> device_;
};

}  // namespace
}  // namespace gpu

const Backend& gpu_backend() {
  const gpu::Adapter& adapter = gpu::find_adapter();
  static const auto* const backend = new gpu::GpuBackend(adapter);
  return *backend;
}

}  // namespace nnshim

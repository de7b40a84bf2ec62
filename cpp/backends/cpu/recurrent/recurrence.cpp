#include "backends/cpu/recurrent/recurrence.h"

#include <algorithm>
#include <numeric>

#include "backends/cpu/linear/image.h"
#include "backends/cpu/recurrent/product.h"
#include "kernels/pixels.h"

namespace nnshim::cpu::recurrent {
namespace {

using kernels::Encoding;
using kernels::Format;
using kernels::Pixel;
using kernels::size_of;

// Enough to keep the GEMM busy, and few enough that their sums stay in the cache.
constexpr int64_t kRowsAtOnce = 48;
constexpr int64_t kMacsForThreads = 128 << 10;
constexpr int64_t kUnitsForThreads = 2 << 10;

void share_out(const KernelContext& context, bool is_worth_threads, int64_t tasks,
               FunctionRef<void(int64_t, int)> work) {
  if (is_worth_threads) return context.team().parallel_for(tasks, work);
  for (int64_t task = 0; task < tasks; ++task) work(task, 0);
}

// The products of one tensor's rows with several matrices. A row of sums has a stretch for each.
class Products {
 public:
  struct Source {
    ElementType type;
    int64_t width;
    std::vector<int64_t> rows;  // of the tensor, for each row of sums, counted from multiply()'s `first_row`
    int64_t tensor_rows;
  };

  Products(Lowering& lowering, NodeView node, const std::vector<Roles::Weights>& weights, const Source& source,
           Workspace& workspace)
      : recode_(kernels::family<kernels::PixelKernels>(lowering.isa()).recode),
        stored_(stored_encoding(source.type)),
        elements_(source.tensor_rows * source.width) {
    const auto& gemms = kernels::family<kernels::GemmKernels>(lowering.isa());
    const kernels::Gemm& gemm = stored_.format == Format::kFloat32 ? gemms.floats() : gemms.bytes();
    read_ = encoding_for(gemm, stored_);
    row_bytes_ = source.width * size_of(read_.format);
    if (stored_.format != Format::kFloat32) recoded_ = workspace.take(source.tensor_rows * row_bytes_);

    stride_ = round_up(node.input(weights.back().matrix).shape[0], gemm.lanes);
    sums_stride_ = stride_ * std::ssize(weights);
    sums_ = workspace.take(source.rows.size() * sums_stride_ * sizeof(float));
    for (const int64_t row : source.rows) {
      rows_.push_back(
          {.input = row * row_bytes_, .output = std::ssize(rows_) * sums_stride_ * ptrdiff_t{sizeof(float)}});
    }
    for (size_t slot = 0; slot < weights.size(); ++slot) {
      if (weights[slot].matrix == kNone) continue;
      products_.push_back(
          {Product(lowering, node, weights[slot], gemm, read_.zero, workspace), slot * stride_ * sizeof(float)});
    }
  }

  ptrdiff_t stride() const { return stride_; }
  size_t scratch_bytes() const { return products_[0].product.scratch_bytes(); }
  const void* sums(const std::byte* workspace, int64_t row) const {
    return workspace + sums_ + row * sums_stride_ * sizeof(float);
  }

  void begin(const KernelContext& context, std::byte* workspace) const {
    for (const Placed& placed : products_) placed.product.begin(context, workspace);
  }

  // The tensor in the form that multiply() takes.
  const std::byte* load(const std::byte* tensor, std::byte* workspace) const {
    if (stored_.format == Format::kFloat32) return tensor;
    recode_(tensor, stored_, workspace + recoded_, read_, elements_);
    return workspace + recoded_;
  }

  void multiply(const KernelContext& context, std::byte* workspace, const std::byte* loaded, int64_t first_row,
                int64_t rows) const {
    const bool is_large = rows * products_[0].product.weights() >= kMacsForThreads / std::ssize(products_);
    const int64_t parts = is_large ? context.team().threads() : 1;
    share_out(context, is_large, std::ssize(products_) * parts, [&](int64_t task, int /*thread*/) {
      const Placed& placed = products_[task / parts];
      placed.product.multiply(workspace, std::span(rows_).first(rows), loaded + first_row * row_bytes_,
                              workspace + sums_ + placed.offset, task % parts, parts);
    });
  }

 private:
  struct Placed {
    Product product;
    size_t offset;
  };

  decltype(kernels::PixelKernels::recode) recode_;
  Encoding stored_;
  Encoding read_;
  ptrdiff_t elements_;
  ptrdiff_t row_bytes_;
  ptrdiff_t stride_;
  ptrdiff_t sums_stride_;
  size_t recoded_ = 0;
  size_t sums_;
  std::vector<Pixel> rows_;
  std::vector<Placed> products_;
};

class Recurrence {
 public:
  Recurrence(Lowering& lowering, NodeView node, const Roles& roles, std::shared_ptr<const Cell> cell)
      : roles_(roles),
        cell_(std::move(cell)),
        sequence_(node.input(0).shape, roles.time_major),
        steps_at_once_(std::clamp<int64_t>(kRowsAtOnce / sequence_.batches, 1, sequence_.steps)),
        units_(node.input(roles.gates.back().input.matrix).shape[0]),
        state_size_(node.input(roles.state_input).shape[1]),
        element_bytes_(size_of(node.input(0).dtype)),
        workspace_output_(node.output_count()),
        from_input_(lowering, node, of_gates(&Roles::Gate::input), input_source(node.input(0)), workspace_),
        from_state_(lowering, node, of_gates(&Roles::Gate::recurrent),
                    step_source(node.input(roles.state_input), state_size_), workspace_) {
    if (roles.projection.matrix == kNone) return;
    const ElementType hidden = {.dtype = node.input(0).dtype, .zero_point = roles.hidden_zero_point};
    projection_.emplace(lowering, node, std::vector{roles.projection}, step_source(hidden, units_), workspace_);
    hidden_ = workspace_.take(sequence_.batches * units_ * element_bytes_);
  }

  size_t workspace_bytes() const { return workspace_.size(); }
  size_t scratch_bytes() const {
    return std::max({Cell::kScratchRows * sizeof(float) * from_input_.stride(), from_input_.scratch_bytes(),
                     from_state_.scratch_bytes(), projection_ ? projection_->scratch_bytes() : 0});
  }

  void run(const KernelContext& context) const {
    std::byte* workspace = context.output(workspace_output_);
    from_input_.begin(context, workspace);
    from_state_.begin(context, workspace);
    if (projection_) projection_->begin(context, workspace);
    cell_->begin(context);
    const size_t row_bytes = state_size_ * element_bytes_;
    std::byte* state = context.output(roles_.state_output);
    std::copy_n(context.input(roles_.state_input), sequence_.batches * row_bytes, state);

    const std::byte* input = from_input_.load(context.input(0), workspace);
    for (int64_t time = 0; time < sequence_.steps; ++time) {
      if (time % steps_at_once_ == 0) {
        const int64_t steps = std::min(steps_at_once_, sequence_.steps - time);
        from_input_.multiply(context, workspace, input, sequence_.row(time, 0), steps * sequence_.batches);
      }
      step(context, workspace, time % steps_at_once_ * sequence_.batches, state);
      for (int64_t batch = 0; batch < sequence_.batches; ++batch) {
        std::copy_n(state + batch * row_bytes, row_bytes,
                    context.output(roles_.sequence_output) + sequence_.row(time, batch) * row_bytes);
      }
    }
  }

 private:
  std::vector<Roles::Weights> of_gates(Roles::Weights Roles::Gate::*member) const {
    std::vector<Roles::Weights> weights;
    for (const Roles::Gate& gate : roles_.gates) weights.push_back(gate.*member);
    return weights;
  }

  Products::Source input_source(const TensorType& type) const {
    std::vector<int64_t> rows(steps_at_once_ * sequence_.batches);
    for (int64_t i = 0; i < std::ssize(rows); ++i)
      rows[i] = sequence_.row(i / sequence_.batches, i % sequence_.batches);
    return {type, type.shape.innermost(), std::move(rows), sequence_.steps * sequence_.batches};
  }

  Products::Source step_source(const ElementType& type, int64_t width) const {
    std::vector<int64_t> rows(sequence_.batches);
    std::iota(rows.begin(), rows.end(), 0);
    return {type, width, std::move(rows), sequence_.batches};
  }

  void step(const KernelContext& context, std::byte* workspace, int64_t first_sums, std::byte* state) const {
    const int64_t batches = sequence_.batches;
    from_state_.multiply(context, workspace, from_state_.load(state, workspace), 0, batches);
    std::byte* hidden = projection_ ? workspace + hidden_ : state;
    share_out(context, batches * units_ >= kUnitsForThreads, batches, [&](int64_t batch, int thread) {
      cell_->step({context, batch, from_input_.sums(workspace, first_sums + batch), from_state_.sums(workspace, batch),
                   from_input_.stride(), hidden + batch * units_ * element_bytes_, context.scratch(thread)});
    });
    if (!projection_) return;
    projection_->multiply(context, workspace, projection_->load(hidden, workspace), 0, batches);
    for (int64_t batch = 0; batch < batches; ++batch) {
      cell_->finish_projection(projection_->sums(workspace, batch), state + batch * state_size_ * element_bytes_,
                               state_size_);
    }
  }

  Roles roles_;
  std::shared_ptr<const Cell> cell_;
  Sequence sequence_;
  int64_t steps_at_once_;
  int64_t units_;
  int64_t state_size_;
  size_t element_bytes_;
  size_t workspace_output_;
  Workspace workspace_;
  Products from_input_;
  Products from_state_;
  std::optional<Products> projection_;
  size_t hidden_ = 0;
};

// All but the matrices that are packed beforehand, of which the plan would otherwise keep a second copy.
std::vector<ValueId> inputs_at_run_time(NodeView node, const Roles& roles) {
  std::vector<ValueId> inputs = node.node().inputs;
  const auto drop_if_packed = [&](Roles::Weights weights) {
    if (weights.matrix != kNone && is_constant(node, weights)) inputs[weights.matrix] = kNone;
  };
  for (const Roles::Gate& gate : roles.gates) {
    drop_if_packed(gate.input);
    drop_if_packed(gate.recurrent);
  }
  drop_if_packed(roles.projection);
  return inputs;
}

}  // namespace

Choice recur(Roles roles, std::shared_ptr<const Cell> cell) {
  return {.emit = [roles = std::move(roles), cell = std::move(cell)](Lowering& lowering, const Node& node) {
    const auto recurrence = std::make_shared<const Recurrence>(lowering, NodeView(lowering.graph(), node), roles, cell);
    const auto id = lowering.graph().value(node.outputs[0]).producer;
    Step step = lowering.step_for({&id, 1}, [recurrence](const KernelContext& context) { recurrence->run(context); });
    step.inputs = lowering.buffers().of(inputs_at_run_time({lowering.graph(), node}, roles));
    step.outputs = lowering.buffers().of(node.outputs);
    step.outputs.push_back(lowering.schedule().add_buffer(recurrence->workspace_bytes()));
    step.scratch_bytes = recurrence->scratch_bytes();
    lowering.schedule().add_step(std::move(step));
  }};
}

}  // namespace nnshim::cpu::recurrent

#include "backends/cpu/recurrent/product.h"

#include "backends/cpu/linear/image.h"

namespace nnshim::cpu::recurrent {
namespace {

Matrix matrix_for(NodeView node, Roles::Weights weights, const kernels::Gemm& gemm, int32_t input_zero) {
  const TensorType& type = node.input(weights.matrix);
  MatrixSpec spec = {.rows = static_cast<int>(type.shape[0]),
                     .run_length = static_cast<int>(type.shape[1]),
                     .encoding = stored_encoding(type),
                     .input_zero = input_zero};
  return {gemm, std::move(spec), is_constant(node, weights) ? node.constant(weights.matrix)->data() : nullptr};
}

}  // namespace

bool is_constant(NodeView node, Roles::Weights weights) {
  return node.constant(weights.matrix) && (weights.bias == kNone || node.constant(weights.bias));
}

Product::Product(Lowering& lowering, NodeView node, Roles::Weights weights, const kernels::Gemm& gemm,
                 int32_t input_zero, Workspace& workspace)
    : inputs_(weights),
      weight_count_(node.input(weights.matrix).elements()),
      room_(round_up(node.input(weights.matrix).shape[0], gemm.lanes)),
      matrix_(matrix_for(node, weights, gemm, input_zero)),
      step_offsets_(matrix_.step_offsets({0})) {
  if (!is_constant(node, weights)) {
    packed_offset_ = workspace.take(matrix_.packed_bytes());
    return;
  }
  const std::array sources = {*node.constant(weights.matrix),
                              weights.bias == kNone ? Bytes() : *node.constant(weights.bias)};
  packed_ = lowering.schedule().weights().derive(
      matrix_.recipe(), sources, matrix_.packed_bytes(),
      [&](std::byte* packed) { pack(sources[0].data(), sources[1].data(), packed, Buffer(scratch_bytes()).data()); });
}

void Product::pack(const std::byte* weights, const std::byte* bias, std::byte* packed, std::byte* scratch) const {
  for (int panel = 0; panel < matrix_.panels(); ++panel) matrix_.pack(panel, weights, bias, packed, scratch);
}

void Product::begin(const KernelContext& context, std::byte* workspace) const {
  if (packed_.data() != nullptr) return;
  const std::byte* bias = inputs_.bias == kNone ? nullptr : context.input(inputs_.bias);
  pack(context.input(inputs_.matrix), bias, workspace + packed_offset_, context.scratch());
}

void Product::multiply(const std::byte* workspace, std::span<const kernels::Pixel> rows, const std::byte* input,
                       std::byte* output, int64_t part, int64_t parts) const {
  const kernels::PanelProduct product = {.step_offsets = step_offsets_.data(),
                                         .pixels = rows.data(),
                                         .pixel_count = static_cast<int>(rows.size()),
                                         .input = input,
                                         .output = output,
                                         .epilogue = &kernels::kPlainSums};
  const std::byte* packed = packed_.data() != nullptr ? packed_.data() : workspace + packed_offset_;
  for (int64_t panel = matrix_.panels() * part / parts; panel < matrix_.panels() * (part + 1) / parts; ++panel) {
    matrix_.multiply(static_cast<int>(panel), packed, product, room_);
  }
}

}  // namespace nnshim::cpu::recurrent

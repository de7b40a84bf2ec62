#include "backends/cpu/linear/matrix.h"

#include <algorithm>
#include <utility>

#include "base/bytes.h"
#include "base/math.h"
#include "base/text.h"

namespace nnshim::cpu {

using kernels::size_of;

const kernels::Gemm& fastest_gemm(kernels::Isa isa, const MatrixSpec& spec) {
  const auto& gemms = kernels::family<kernels::GemmKernels>(isa);
  const kernels::Gemm& general = spec.encoding.format == kernels::Format::kFloat32 ? gemms.floats() : gemms.bytes();
  // In multiplies for each pixel. A panel of one vector waits on its loads, and narrower ones have to be added up.
  const auto cost = [&](const kernels::Gemm& gemm) {
    const double folding = gemm.lanes < general.lanes ? 2.0 * ceil_div(spec.rows, general.lanes) : 0;
    return folding + std::max<double>(ceil_div(spec.rows, gemm.lanes), 1.6) * spec.runs *
                         ceil_div(spec.run_length, gemm.step_depth);
  };
  for (const kernels::Gemm& gemm : gemms.all) {
    const bool fits = gemm.operands == general.operands && spec.run_length >= gemm.step_depth && spec.groups == 1;
    if (fits && cost(gemm) < 0.95 * cost(general)) return gemm;
  }
  return general;
}

kernels::Encoding encoding_for(const kernels::Gemm& gemm, kernels::Encoding stored) {
  if (size_of(gemm.input) > 1) return {gemm.input, 0};
  const auto offset = [](kernels::Format format) { return format == kernels::Format::kInt8 ? 128 : 0; };
  return {gemm.input, stored.zero + offset(stored.format) - offset(gemm.input)};
}

Matrix::Matrix(const kernels::Gemm& gemm, MatrixSpec spec, const std::byte* weights)
    : gemm_(&gemm), spec_(std::move(spec)), run_steps_(ceil_div(spec_.run_length, gemm.step_depth)) {
  const int group_rows = spec_.rows / spec_.groups;
  for (int group = 0; group < spec_.groups; ++group) {
    // Panels of near equal width, since a narrow one loads more for each multiply. Each starts a vector of output.
    const int unit = gemm.vector_bytes / static_cast<int>(size_of(gemm.operands.sums));
    int units_left = ceil_div(group_rows, unit);
    for (int row = 0, left = ceil_div(units_left, gemm.max_vectors * gemm.lanes / unit); left > 0; --left) {
      const int units = units_left / left;
      const int rows = std::min(units * unit, group_rows - row);
      const int vectors = ceil_div(rows, gemm.lanes);
      panels_.push_back({group * group_rows + row, rows, vectors, group, packed_bytes_});
      const size_t vector_bytes = size_t{2} * gemm.vector_bytes + static_cast<size_t>(steps_) * gemm.step_bytes;
      packed_bytes_ += round_up(sizeof(kernels::PanelHeader) + vectors * vector_bytes, Buffer::kAlignment);
      row += rows;
      units_left -= units;
    }
  }

  if (scratch_bytes() == 0) return;
  const Buffer scratch(scratch_bytes());
  for (Panel& panel : panels_) {
    panel.extra_steps = gemm.count_extra_steps(source(panel, rows_in(weights, panel), nullptr), scratch.data());
    panel.extras_offset = packed_bytes_;
    const size_t step_bytes = static_cast<size_t>(panel.vectors) * gemm.step_bytes + sizeof(int32_t);
    packed_bytes_ += round_up(panel.extra_steps * step_bytes, Buffer::kAlignment);
  }
}

size_t Matrix::scratch_bytes() const {
  // Only bytes are converted as they are packed.
  return size_of(spec_.encoding.format) == 1 ? static_cast<size_t>(steps_) * gemm_->step_bytes : 0;
}

std::string Matrix::recipe() const {
  std::string text =
      str("matrix ", std::array{gemm_->lanes, gemm_->max_vectors, gemm_->step_depth, static_cast<int>(gemm_->input),
                                spec_.rows, spec_.runs, spec_.run_length, spec_.groups, int{spec_.depth_major},
                                static_cast<int>(spec_.encoding.format), spec_.encoding.zero, spec_.input_zero});
  return text.append(reinterpret_cast<const char*>(spec_.scales.data()), spec_.scales.size() * sizeof(float));
}

const std::byte* Matrix::rows_in(const std::byte* weights, const Panel& panel) const {
  return weights != nullptr ? weights + panel.first_row * row_stride() * size_of(spec_.encoding.format) : nullptr;
}

kernels::PanelSource Matrix::source(const Panel& panel, const std::byte* rows, const std::byte* bias) const {
  const ptrdiff_t first = panel.first_row;
  return {.weights = rows,
          .encoding = spec_.encoding,
          .rows = panel.rows,
          .row_stride = row_stride(),
          .depth_stride = spec_.depth_major ? spec_.rows : 1,
          .runs = spec_.runs,
          .run_length = spec_.run_length,
          .bias = bias != nullptr ? bias + first * size_of(gemm_->operands.sums) : nullptr,
          .scales = spec_.scales.empty() ? nullptr : &spec_.scales[first],
          .input_zero = spec_.input_zero};
}

void Matrix::pack(int panel, const std::byte* weights, const std::byte* bias, std::byte* packed,
                  std::byte* scratch) const {
  pack_rows(panel, rows_in(weights, panels_[panel]), bias, packed, scratch);
}

void Matrix::pack_rows(int panel, const std::byte* rows, const std::byte* bias, std::byte* packed,
                       std::byte* scratch) const {
  const Panel& at = panels_[panel];
  gemm_->pack(source(at, rows, bias), packed + at.offset, packed + at.extras_offset, at.extra_steps, scratch);
}

const float* Matrix::packed_column(int panel, const std::byte* packed, int input) const {
  const Panel& at = panels_[panel];
  const auto* biases = reinterpret_cast<const float*>(packed + at.offset + sizeof(kernels::PanelHeader));
  return biases + (ptrdiff_t{2} + input) * at.vectors * gemm_->lanes;
}

std::vector<ptrdiff_t> Matrix::step_offsets(const std::vector<ptrdiff_t>& run_offsets) const {
  std::vector<ptrdiff_t> offsets;
  offsets.reserve(steps_);
  for (const ptrdiff_t start : run_offsets) {
    for (ptrdiff_t k = 0; k < spec_.run_length; k += gemm_->step_depth) {
      // Whatever lies past a run does no harm times an integer zero, but might be a NaN.
      const ptrdiff_t first =
          gemm_->input == kernels::Format::kFloat32 ? std::min<ptrdiff_t>(k, spec_.run_length - gemm_->step_depth) : k;
      offsets.push_back(start + first * size_of(gemm_->input));
    }
  }
  return offsets;
}

void Matrix::multiply(int panel, const std::byte* packed, kernels::PanelProduct product, ptrdiff_t room) const {
  const Panel& at = panels_[panel];
  product.panel = packed + at.offset;
  product.vectors = at.vectors;
  product.steps = steps_;
  product.run_steps = run_steps_;
  product.first_channel = at.first_row;
  const bool is_last = panel + 1 == panels();
  product.channels = is_last ? static_cast<int>(std::min<ptrdiff_t>(room - at.first_row, INT32_MAX)) : at.rows;
  product.input += ptrdiff_t{at.group} * spec_.run_length * size_of(gemm_->input);
  product.output += product.epilogue->output_offset(at.first_row, gemm_->lanes);
  if (product.epilogue->residual_channels > 0) {
    product.residual += at.first_row * size_of(product.epilogue->residual.format);
  } else {
    product.residual = product.output;  // never read, but the kernel works out addresses from it
  }
  gemm_->multiply(product);
}

}  // namespace nnshim::cpu

#include "backends/cpu/movement/strided_copy.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "backends/cpu/parallel.h"
#include "base/math.h"

namespace nnshim::cpu {
namespace {

// In bytes, in the order of the output, and with axes joined where they can be. The last one steps over single bytes.
std::vector<CopyAxis> simplify(std::vector<CopyAxis> axes, int64_t element_size) {
  std::sort(axes.begin(), axes.end(), [](const CopyAxis& a, const CopyAxis& b) { return a.to < b.to; });
  std::vector<CopyAxis> joined = {{element_size, 1, 1}};
  for (const CopyAxis& axis : axes) {
    if (axis.count == 1) continue;
    const CopyAxis in_bytes = {axis.count, axis.from * element_size, axis.to * element_size};
    CopyAxis& inner = joined.back();
    if (in_bytes.from == inner.from * inner.count && in_bytes.to == inner.to * inner.count) {
      inner.count *= axis.count;
    } else {
      joined.push_back(in_bytes);
    }
  }
  std::reverse(joined.begin(), joined.end());
  return joined;
}

CopyAxis take(std::vector<CopyAxis>& axes, std::vector<CopyAxis>::iterator axis) {
  const CopyAxis taken = *axis;
  axes.erase(axis);
  return taken;
}

CopyAxis take_last(std::vector<CopyAxis>& axes) { return take(axes, axes.end() - 1); }

}  // namespace

StridedCopy::StridedCopy(std::vector<CopyAxis> axes, size_t element_size, const kernels::MoveKernels& moves)
    : moves_(&moves),
      outer_(simplify(std::move(axes), static_cast<int64_t>(element_size))),
      row_bytes_(take_last(outer_).count),
      unit_bytes_(row_bytes_) {
  if (outer_.empty()) return;
  const bool writes_units =
      outer_.back().to == unit_bytes_ && unit_bytes_ <= 8 && std::has_single_bit(static_cast<uint64_t>(unit_bytes_));
  const auto reads_units =
      std::find_if(outer_.begin(), outer_.end(), [&](const CopyAxis& axis) { return axis.from == unit_bytes_; });
  if (writes_units && outer_.back().from == 0) {
    kind_ = Kind::kRepeat;
    row_bytes_ *= take_last(outer_).count;
  } else if (writes_units && reads_units != outer_.end()) {
    kind_ = Kind::kTranspose;
    const CopyAxis columns = take(outer_, reads_units);
    row_bytes_ *= columns.count;
    column_step_ = columns.to;
  }
  if (outer_.empty()) return;
  // A kernel's call is spent on a loop of very few rows.
  constexpr int64_t kFewRows = 8;
  auto rows = outer_.end() - 1;
  if (kind_ != Kind::kTranspose && rows != outer_.begin() && rows->count < std::min(kFewRows, rows[-1].count)) --rows;
  rows_ = take(outer_, rows);
  for (const CopyAxis& axis : outer_) planes_ *= axis.count;
}

void StridedCopy::move_rows(const std::byte* from, std::byte* to, int64_t first, int64_t last) const {
  kernels::RowMove move = {
      from + first * rows_.from,      rows_.from, to + first * rows_.to, rows_.to, static_cast<size_t>(last - first),
      static_cast<size_t>(row_bytes_)};
  switch (kind_) {
    case Kind::kCopy: return moves_->copy(move);
    case Kind::kRepeat: return moves_->repeat(move, unit_bytes_);
    case Kind::kTranspose: move.to_stride = column_step_; return moves_->transpose(move, unit_bytes_);
  }
}

void StridedCopy::operator()(const std::byte* from, std::byte* to, Team& team) const {
  if (planes_ == 1 && rows_.count == 1) return move_rows(from, to, 0, 1);
  // Threads share out bands of rows, which keeps a transposition's tiles whole.
  constexpr int64_t kBand = 64;
  const int64_t bands = ceil_div(rows_.count, kBand);
  for_ranges(team, planes_ * bands, planes_ * rows_.count * row_bytes_,
             [&](int64_t begin, int64_t end, int /*thread*/) {
               // Each axis has at least 2 of fewer than 2^31 elements.
               std::array<int64_t, 31> at;  // NOLINT(*-member-init): only the first few are used
               int64_t from_offset = 0;
               int64_t to_offset = 0;
               int64_t rest = begin / bands;
               for (size_t i = outer_.size(); i-- > 0; rest /= outer_[i].count) {
                 at[i] = rest % outer_[i].count;
                 from_offset += at[i] * outer_[i].from;
                 to_offset += at[i] * outer_[i].to;
               }
               for (int64_t first = begin - begin % bands; first < end; first += bands) {
                 move_rows(from + from_offset, to + to_offset, std::max<int64_t>(begin - first, 0) * kBand,
                           std::min((end - first) * kBand, rows_.count));
                 for (size_t i = outer_.size(); i-- > 0;) {
                   const CopyAxis& axis = outer_[i];
                   const int64_t steps = ++at[i] < axis.count ? 1 : 1 - std::exchange(at[i], 0);
                   from_offset += steps * axis.from;
                   to_offset += steps * axis.to;
                   if (at[i] != 0) break;
                 }
               }
             });
}

}  // namespace nnshim::cpu

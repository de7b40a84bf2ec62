#include "kernels/simd/functions.h"
#include "kernels/simd/tile.h"
#include "kernels/simd/transpose.h"
#include "kernels/transformer.h"

namespace nnshim::kernels {
namespace {

constexpr int kMaxVectors = FloatArithmetic::kMaxVectors;
constexpr int kPanelWidth = kMaxVectors * kLanes;
constexpr int kTileRows = FloatArithmetic::most_pixels(kMaxVectors);

constexpr ptrdiff_t whole_vectors(ptrdiff_t count) { return (count + kLanes - 1) / kLanes * kLanes; }
constexpr int vectors_in_panel(int columns, int first) {
  return static_cast<int>(HWY_MIN(kPanelWidth, whole_vectors(columns - first))) / kLanes;
}

// One vector of columns of a matrix with `rows` rows, which go `to_stride` apart. Missing columns are zeros.
void pack_vector(const StridedMatrix& from, int rows, int columns, float* to, ptrdiff_t to_stride) {
  int row = 0;
  if (from.column_stride == 1 && columns == kLanes) {
    for (; row < rows; ++row) hn::Store(hn::LoadU(kF32, from.data + row * from.row_stride), kF32, to + row * to_stride);
  } else if (from.row_stride == 1) {
    const auto mask = hn::FirstN(kF32, columns);
    for (; row + 4 <= rows; row += 4) {
      const auto address = [&](int lane) NNSHIM_INLINE {
        return from.data + HWY_MIN(lane, columns - 1) * from.column_stride + row;
      };
      transpose_tile(kF32, address, [&](int offset, Floats lanes) NNSHIM_INLINE {
        hn::Store(hn::IfThenElseZero(mask, lanes), kF32, to + (row + offset) * to_stride);
      });
    }
  }
  for (; row < rows; ++row) {
    for (int lane = 0; lane < kLanes; ++lane) {
      to[row * to_stride + lane] = lane < columns ? from.data[row * from.row_stride + lane * from.column_stride] : 0;
    }
  }
}

// In panels of columns, as the right side of a product.
void pack(const StridedMatrix& from, int rows, int columns, float* to) {
  for (int first = 0; first < columns; first += kLanes) {
    const ptrdiff_t panel = first / kPanelWidth * kPanelWidth;
    pack_vector({from.data + first * from.column_stride, from.row_stride, from.column_stride}, rows,
                HWY_MIN(kLanes, columns - first), to + panel * rows + (first - panel),
                ptrdiff_t{vectors_in_panel(columns, static_cast<int>(panel))} * kLanes);
  }
}

// Multiplies rows that lie `stride` apart by a panel, and hands `put` each vector of the result.
template <int kRows, int kVectors>
HWY_INLINE void multiply(const float* left, ptrdiff_t stride, const float* panel, int depth, auto put) {
  using Sums = Tile<FloatArithmetic, kRows, kVectors>;
  constexpr int kSteps = FloatArithmetic::kBurst;
  const std::byte* rows[kRows];
  NNSHIM_UNROLL for (int row = 0; row < kRows; ++row) {
    rows[row] = in_register(reinterpret_cast<const std::byte*>(left + row * stride));
  }
  const auto* weights = reinterpret_cast<const std::byte*>(panel);
  Sums tile;
  tile.clear();
  finish_stores(left);
  ptrdiff_t step = 0;
  for (; step + kSteps <= depth; step += kSteps) {
    tile.template add<kSteps>(rows, step * Sums::kInputBytes, weights + step * Sums::kWeightBytes);
  }
  for (; step < depth; ++step)
    tile.template add<1>(rows, step * Sums::kInputBytes, weights + step * Sums::kWeightBytes);
  tile.finish();
  Sums::each([&](int row, int vector) NNSHIM_INLINE { put(row, vector * kLanes, tile.sums[row][vector]); });
}

template <int kRows, int kVectors>
[[gnu::noinline]] void multiply_into(const float* left, ptrdiff_t stride, const float* panel, int depth, float* result,
                                     ptrdiff_t result_stride) {
  multiply<kRows, kVectors>(left, stride, panel, depth, [&](int row, int column, Floats sums) NNSHIM_INLINE {
    hn::Store(sums, kF32, result + row * result_stride + column);
  });
}

// Turns a row of scores into e^(score + mask - the largest), and returns their sum in every lane.
Floats exponentiate(float* scores, const float* mask, int keys) {
  const int whole = keys / kLanes * kLanes;
  const Floats lowest = splat(-kInfinity);
  Floats tops[2] = {lowest, lowest};
  const auto scan = [&](auto score) NNSHIM_INLINE {
    int at = 0;
    for (; at + 2 * kLanes <= whole; at += 2 * kLanes) {
      tops[0] = hn::Max(tops[0], score(at));
      tops[1] = hn::Max(tops[1], score(at + kLanes));
    }
    if (at < whole) tops[0] = hn::Max(tops[0], score(at));
  };
  if (mask == nullptr) {
    scan([&](int at) NNSHIM_INLINE { return hn::Load(kF32, scores + at); });
  } else {
    scan([&](int at) NNSHIM_INLINE {
      const Floats masked = hn::Load(kF32, scores + at) + hn::LoadU(kF32, mask + at);
      hn::Store(masked, kF32, scores + at);
      return masked;
    });
  }
  if (whole < keys) {
    const Floats added = mask != nullptr ? load_part(kF32, mask + whole, static_cast<size_t>(keys) % kLanes) : splat(0);
    const Floats last = hn::IfThenElse(hn::FirstN(kF32, keys - whole), hn::Load(kF32, scores + whole) + added, lowest);
    hn::Store(last, kF32, scores + whole);
    tops[1] = hn::Max(tops[1], last);
  }

  const Floats top = hn::MaxOfLanes(kF32, hn::Max(tops[0], tops[1]));
  Floats sum = splat(0);
  const auto raise = [&]<int kCount>(int at) NNSHIM_INLINE {
    Floats powers[kCount];
    NNSHIM_UNROLL for (int i = 0; i < kCount; ++i) powers[i] =
        exp_of_negative(hn::Load(kF32, scores + at + i * kLanes) - top);
    NNSHIM_UNROLL for (int i = 0; i < kCount; ++i) {
      hn::Store(powers[i], kF32, scores + at + i * kLanes);
      sum = sum + powers[i];
    }
  };
  int at = 0;
  for (; at + 3 * kLanes < keys; at += 4 * kLanes) raise.operator()<4>(at);
  for (; at < keys; at += kLanes) raise.operator()<1>(at);
  return hn::SumOfLanes(kF32, sum);
}

// Where each part of the scratch memory starts, in floats.
struct Room {
  constexpr Room(ptrdiff_t keys, ptrdiff_t depth, ptrdiff_t value_depth)
      : query_stride(whole_vectors(depth)),
        score_stride(whole_vectors(keys) | kLanes),  // so that the rows fall in different cache sets
        values(whole_vectors(keys) * depth),
        queries(values + keys * whole_vectors(value_depth)),
        scores(queries + kTileRows * query_stride),
        end(scores + kTileRows * score_stride) {}

  ptrdiff_t query_stride;
  ptrdiff_t score_stride;
  ptrdiff_t values;
  ptrdiff_t queries;
  ptrdiff_t scores;
  ptrdiff_t end;
};

class Attender {
 public:
  Attender(const AttentionGroup& group, int64_t first, int64_t end, float* scratch)
      : group_(group),
        room_(group.keys, group.depth, group.value_depth),
        scratch_(scratch),
        packed_keys_(visible_keys(first, end)) {
    pack({group.key.data, group.key.column_stride, group.key.row_stride}, group.depth, packed_keys_, scratch);
    pack(group.value, packed_keys_, group.value_depth, scratch + room_.values);
  }

  // A tile with fewer queries than rows repeats its last.
  template <int kRows>
  void attend(int64_t first, int count) const {
    const int keys = visible_keys(first, first + count);
    float* queries = scratch_ + room_.queries;
    float* scores = scratch_ + room_.scores;
    for (int row = 0; row < kRows; ++row)
      load_query(first + HWY_MIN(row, count - 1), queries + row * room_.query_stride);
    for (int key = 0; key < keys; key += kPanelWidth) {
      with_count<kMaxVectors>(vectors_in_panel(packed_keys_, key), [&]<int kVectors>() {
        multiply_into<kRows, kVectors>(queries, room_.query_stride, scratch_ + ptrdiff_t{key} * group_.depth,
                                       group_.depth, scores + key, room_.score_stride);
      });
    }

    Floats shares[kRows];
    for (int row = 0; row < count; ++row) {
      shares[row] = splat(1) / exponentiate(scores + row * room_.score_stride, mask_of(first + row), keys);
    }

    for (int column = 0; column < group_.value_depth; column += kPanelWidth) {
      HWY_ALIGN float sums[kRows][kPanelWidth];
      with_count<kMaxVectors>(vectors_in_panel(group_.value_depth, column), [&]<int kVectors>() {
        multiply_into<kRows, kVectors>(scores, room_.score_stride,
                                       scratch_ + room_.values + ptrdiff_t{column} * packed_keys_, keys, sums[0],
                                       kPanelWidth);
      });
      for (int row = 0; row < count; ++row) {
        float* output = group_.output + offset_of(first + row, group_.output_starts, group_.output_row_stride) + column;
        for_each_vector(HWY_MIN(kPanelWidth, group_.value_depth - column), [&](size_t at, auto extent) NNSHIM_INLINE {
          store(hn::LoadU(kF32, sums[row] + at) * shares[row], kF32, output + at, extent);
        });
      }
    }
  }

 private:
  ptrdiff_t offset_of(int64_t query, const int64_t* starts, ptrdiff_t stride) const {
    const auto head = static_cast<uint32_t>(query) / static_cast<uint32_t>(group_.queries);
    return starts[head] + (query - ptrdiff_t{head} * group_.queries) * stride;
  }

  const float* mask_of(int64_t query) const {
    const StridedMatrix& mask = group_.mask;
    return mask.data == nullptr ? nullptr : mask.data + offset_of(query, group_.mask_starts, mask.row_stride);
  }

  // How many keys there are up to the last that any of these queries sees, rounded up a little.
  int visible_keys(int64_t first, int64_t end) const {
    if (group_.mask.data == nullptr || group_.keys <= kLanes) return group_.keys;
    int visible = kLanes;
    for (int64_t query = end - 1; query >= first && visible < group_.keys; --query) {
      const float* mask = mask_of(query);
      int keys = group_.keys;
      while (keys > visible && hn::AllTrue(kF32, hn::LoadU(kF32, mask + keys - kLanes) == splat(-kInfinity))) {
        keys -= kLanes;
      }
      visible = HWY_MAX(visible, keys);
    }
    return visible;
  }

  void load_query(int64_t query, float* to) const {
    const StridedMatrix& all = group_.query;
    const float* from = all.data + offset_of(query, group_.query_starts, all.row_stride);
    if (all.column_stride != 1) {
      for (int i = 0; i < group_.depth; ++i) to[i] = from[i * all.column_stride] * group_.scale;
      return;
    }
    for_each_vector(group_.depth, [&, scale = splat(group_.scale)](size_t at, auto extent) NNSHIM_INLINE {
      store(load(kF32, from + at, extent) * scale, kF32, to + at, extent);
    });
  }

  const AttentionGroup& group_;
  Room room_;
  float* scratch_;
  int packed_keys_;
};

void attend(const AttentionGroup& group, int64_t first, int64_t end, std::byte* scratch) {
  const Attender attender(group, first, end, reinterpret_cast<float*>(scratch));
  for (; end - first > kTileRows / 2; first += kTileRows) {
    attender.attend<kTileRows>(first, static_cast<int>(HWY_MIN(kTileRows, end - first)));
  }
  if (first < end) attender.attend<kTileRows / 2>(first, static_cast<int>(end - first));
}

size_t scratch_bytes(int keys, int depth, int value_depth) {
  return Room(keys, depth, value_depth).end * sizeof(float);
}

}  // namespace

NNSHIM_EXPORT_KERNELS(AttentionKernels, .scratch_bytes = scratch_bytes, .attend = attend)

}  // namespace nnshim::kernels

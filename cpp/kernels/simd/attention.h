// The attention of kernels/transformer.h, for an arithmetic of floats or of 16-bit integers.
//
// A band of queries meets one block of keys at a time, so that the scores stay in the L1 cache. Each block's softmax
// is taken from its own largest score, and is then weighed against the blocks before it.
#pragma once

#include "kernels/simd/attention_packing.h"
#include "kernels/simd/functions.h"
#include "kernels/simd/tile.h"

namespace nnshim::kernels {
namespace {  // NOLINT(google-build-namespaces): each instruction set needs a copy of its own

// Hands `put` each vector of the product of a panel and rows that lie `stride` words apart.
template <class Arithmetic, int kRows, int kVectors>
HWY_INLINE void multiply_tile(const float* left, ptrdiff_t stride, const float* panel, int words, auto put) {
  using Sums = Tile<Arithmetic, kRows, kVectors>;
  constexpr int kSteps = Arithmetic::kBurst;
  const std::byte* rows[kRows];
  NNSHIM_UNROLL for (int row = 0; row < kRows; ++row) {
    rows[row] = in_register(reinterpret_cast<const std::byte*>(left + row * stride));
  }
  const auto* weights = reinterpret_cast<const std::byte*>(panel);
  Sums tile;
  tile.clear();
  finish_stores(left);
  ptrdiff_t step = 0;
  for (; step + kSteps <= words; step += kSteps) {
    tile.template add<kSteps>(rows, step * Sums::kInputBytes, weights + step * Sums::kWeightBytes);
  }
  for (; step < words; ++step)
    tile.template add<1>(rows, step * Sums::kInputBytes, weights + step * Sums::kWeightBytes);
  tile.finish();
  Sums::each([&](int row, int vector) NNSHIM_INLINE { put(row, vector * kLanes, tile.real(row, vector)); });
}

template <class Arithmetic>
class Attender {
  static constexpr bool kRounds = std::is_same_v<typename Arithmetic::Weight, int16_t>;
  static constexpr int kPanelWidth = Arithmetic::kMaxVectors * kLanes;
  static constexpr int kTileRows = Arithmetic::most_pixels(Arithmetic::kMaxVectors);
  static constexpr int kBandRows = 24;
  static constexpr int kBlockKeys = 192 / kPanelWidth * kPanelWidth;
  static constexpr ptrdiff_t kScoreStride = kBlockKeys + kLanes;
  // No sum of products exceeds the product of the two vectors' lengths, so these keep it within 32 bits.
  static constexpr float kQueryLength = 32000;
  static constexpr float kKeyLength = 32000;
  static constexpr float kWeightSteps = 16384;
  static constexpr float kValueLength = 9400;
  static_assert(kBlockKeys * kWeightSteps * kWeightSteps * (kValueLength + 8) * (kValueLength + 8) < 0x1p62);
  // Unlike minus infinity, it can be subtracted from itself.
  static constexpr float kNoScore = -__FLT_MAX__;

  // The right side of a product: its panels, and then each column's step if they are rounded.
  struct Panels {
    float* data;
    int rows;
    int columns;

    static constexpr ptrdiff_t size(ptrdiff_t rows, ptrdiff_t columns) {
      return (rows + kRounds) * whole_vectors(columns);
    }
    float* panel(int column) const { return data + ptrdiff_t{column} * rows; }
    float* steps() const { return data + rows * whole_vectors(columns); }
    int vectors(int column) const {
      return static_cast<int>(HWY_MIN(kPanelWidth, whole_vectors(columns - column))) / kLanes;
    }
  };

  // What a band knows of each query. Its sums and total are relative to e^top.
  struct Band {
    static constexpr int kRoom = whole_vectors(kBandRows);

    int queries;
    int rows;  // in whole tiles, which repeat the last query
    const float* masks[kRoom];
    float* outputs[kRoom];
    HWY_ALIGN float query_steps[kRoom];
    HWY_ALIGN float tops[kRoom];
    HWY_ALIGN float totals[kRoom];
    HWY_ALIGN float block_tops[kRoom];
    HWY_ALIGN float old_shares[kRoom];
    HWY_ALIGN float block_shares[kRoom];
    Floats lanes[kRoom] = {};  // of a sum or a maximum that is under way
    HWY_ALIGN float scores[kBandRows * kScoreStride];
  };

 public:
  static size_t scratch_bytes(int keys, int depth, int value_depth) {
    const ptrdiff_t blocks = (keys + kBlockKeys - 1) / kBlockKeys;
    return sizeof(float) * (kBandRows * (whole_vectors(depth) + whole_vectors(value_depth)) +
                            blocks * block_size(HWY_MIN(keys, kBlockKeys), depth, value_depth));
  }

  static void attend(const AttentionGroup& group, int64_t first, int64_t end, std::byte* scratch) {
    Attender attender(group, reinterpret_cast<float*>(scratch));
    attender.pack(attender.visible_keys(first, end));
    Band band;
    for (; first < end; first += kBandRows)
      attender.attend_band(band, first, static_cast<int>(HWY_MIN(kBandRows, end - first)));
  }

 private:
  Attender(const AttentionGroup& group, float* scratch)
      : group_(group),
        query_stride_(whole_vectors(group.depth)),
        sum_stride_(whole_vectors(group.value_depth)),
        queries_(scratch),
        sums_(queries_ + kBandRows * query_stride_),
        blocks_(sums_ + kBandRows * sum_stride_) {}

  static constexpr int words(int depth) { return kRounds ? (depth + 1) / 2 : depth; }
  static constexpr ptrdiff_t block_size(int keys, int depth, int value_depth) {
    return Panels::size(depth, keys) + Panels::size(keys, value_depth);
  }

  Panels keys_from(int key) const {
    return {blocks_ + key / kBlockKeys * block_size(kBlockKeys, group_.depth, group_.value_depth), group_.depth,
            HWY_MIN(kBlockKeys, packed_keys_ - key)};
  }

  Panels values_from(int key) const {
    const Panels keys = keys_from(key);
    return {keys.data + Panels::size(keys.rows, keys.columns), keys.columns, group_.value_depth};
  }

  static void pack(const StridedMatrix& from, const Panels& to, float length, auto origin) {
    for (int column = 0; column < to.columns; column += kLanes) {
      const int first = column / kPanelWidth * kPanelWidth;
      float* vector = to.panel(first) + (column - first);
      const ptrdiff_t stride = ptrdiff_t{to.vectors(first)} * kLanes;
      pack_vector({from.data + column * from.column_stride, from.row_stride, from.column_stride}, to.rows,
                  HWY_MIN(kLanes, to.columns - column), vector, stride);
      if constexpr (kRounds)
        hn::Store(round_columns(vector, to.rows, stride, length, origin), kF32, to.steps() + column);
    }
  }

  void pack(int visible) {
    // A block's values are rounded together, so how many there are may not depend on this thread's queries.
    packed_keys_ = kRounds ? HWY_MIN(group_.keys, (visible + kBlockKeys - 1) / kBlockKeys * kBlockKeys) : visible;
    const StridedMatrix keys = group_.key;
    const StridedMatrix values = group_.value;
    for (int key = 0; key < packed_keys_; key += kBlockKeys) {
      // What all keys share does not change a softmax, and would take up their bits.
      pack({keys.data + key * keys.row_stride, keys.column_stride, keys.row_stride}, keys_from(key), kKeyLength,
           [&](ptrdiff_t row) NNSHIM_INLINE { return keys.data[row * keys.column_stride]; });
      pack({values.data + key * values.row_stride, values.row_stride, values.column_stride}, values_from(key),
           kValueLength, [](ptrdiff_t /*row*/) NNSHIM_INLINE { return 0.0F; });
    }
  }

  void attend_band(Band& band, int64_t first, int queries) const {
    start(band, first, queries);
    if constexpr (kRounds) round_queries(band);
    const int visible = visible_keys(first, first + queries);
    for (int key = 0; key < visible; key += kBlockKeys) {
      const int count = HWY_MIN(kBlockKeys, visible - key);
      score(band, keys_from(key), count);
      find_tops(band, key, count);
      exponentiate(band, count);
      add_values(band, values_from(key), count);
    }
    finish(band);
  }

  [[gnu::noinline]] void start(Band& band, int64_t first, int queries) const {
    const AttentionGroup group = group_;
    const int rows = (queries + kTileRows / 2 - 1) / (kTileRows / 2) * (kTileRows / 2);
    band.queries = queries;
    band.rows = rows;
    for (int row = 0; row < rows; row += kLanes) {
      hn::Store(splat(kNoScore), kF32, band.tops + row);
      hn::Store(splat(0), kF32, band.totals + row);
    }
    std::memset(sums_, 0, rows * sum_stride_ * sizeof(float));
    int64_t head = first / group.queries;
    int64_t query = first % group.queries;
    for (int row = 0; row < rows; ++row) {
      band.masks[row] = mask_of(group, head, query);
      band.outputs[row] = group.output + group.output_starts[head] + query * group.output_row_stride;
      band.lanes[row] = load_query(group, group.query.data + group.query_starts[head] + query * group.query.row_stride,
                                   queries_ + row * query_stride_);
      if (row + 1 < queries && ++query == group.queries) {
        query = 0;
        ++head;
      }
    }
  }

  // Returns sums of its squares.
  static HWY_INLINE Floats load_query(const AttentionGroup& group, const float* from, float* to) {
    if (group.query.column_stride != 1) {
      for (int i = 0; i < group.depth; ++i) to[i] = from[i * group.query.column_stride];
      from = to;
    }
    Floats squares = splat(0);
    const auto put = [&](ptrdiff_t at, Floats x) NNSHIM_INLINE {
      x = x * splat(group.scale);
      hn::Store(x, kF32, to + at);
      squares = hn::MulAdd(x, x, squares);
    };
    ptrdiff_t at = 0;
    for (; at + kLanes <= group.depth; at += kLanes) put(at, hn::LoadU(kF32, from + at));
    if (at < group.depth) put(at, load_part(kF32, from + at, static_cast<size_t>(group.depth) % kLanes));
    return squares;
  }

  [[gnu::noinline]] void round_queries(Band& band) const {
    HWY_ALIGN float gains[Band::kRoom];
    const ptrdiff_t rows = band.rows;
    for (ptrdiff_t row = 0; row < rows; row += kLanes) {
      const Floats step = step_for(sums_of(band.lanes + row), kQueryLength);
      hn::Store(step, kF32, band.query_steps + row);
      hn::Store(splat(1) / step, kF32, gains + row);
    }
    float* query = queries_;
    for (ptrdiff_t row = 0, stride = query_stride_; row < rows; ++row, query += stride) {
      for (ptrdiff_t at = 0; at < stride; at += kLanes) put(hn::Load(kF32, query + at) * splat(gains[row]), query, at);
    }
  }

  [[gnu::noinline]] void finish(Band& band) const {
    for (int row = 0; row < band.rows; row += kLanes) {
      hn::Store(splat(1) / hn::Load(kF32, band.totals + row), kF32, band.totals + row);
    }
    const float* sums = sums_;
    for (int row = 0, queries = band.queries; row < queries; ++row, sums += sum_stride_) {
      for_each_vector(group_.value_depth,
                      [=, share = splat(band.totals[row]), output = band.outputs[row]](size_t at, auto extent)
                          NNSHIM_INLINE { store(hn::LoadU(kF32, sums + at) * share, kF32, output + at, extent); });
    }
  }

  // Writes a vector of the left side of a product. A rounded row takes the first half of its room.
  static HWY_INLINE void put(Floats x, float* row, ptrdiff_t at) {
    if constexpr (kRounds) {
      const auto steps = narrowed<uint16_t>(hn::BitCast(Tag<uint32_t>(), x + splat(kToInteger)));
      std::memcpy(row + at / 2, &steps, sizeof steps);
    } else {
      hn::Store(x, kF32, row + at);
    }
  }

  // Calls `put(row, column, product)` for the band's rows and at least `columns` columns.
  static HWY_INLINE void multiply(int rows, const float* left, ptrdiff_t stride, int depth, const Panels right,
                                  int columns, auto put) {
    for (int first = 0; first < columns; first += kPanelWidth) {
      const float* steps = right.steps() + first;
      with_count<Arithmetic::kMaxVectors>(right.vectors(first), [&]<int kVectors>() NNSHIM_INLINE {
        const auto tile = [&]<int kRows>(ptrdiff_t top) NNSHIM_INLINE {
          multiply_tile<Arithmetic, kRows, kVectors>(
              left + top * stride, stride, right.panel(first), words(depth),
              [&, to = put(top, first)](int row, int column, Floats sums)
                  NNSHIM_INLINE { to(row, column, kRounds ? sums * hn::Load(kF32, steps + column) : sums); });
        };
        int row = 0;
        for (; row + kTileRows <= rows; row += kTileRows) tile.template operator()<kTileRows>(row);
        if (row < rows) tile.template operator()<kTileRows / 2>(row);
      });
    }
  }

  [[gnu::noinline]] void score(Band& band, const Panels& keys, int count) const {
    multiply(band.rows, queries_, query_stride_, group_.depth, keys, count,
             [&](ptrdiff_t top, int first) NNSHIM_INLINE {
               return [to = in_register(band.scores + top * kScoreStride + first), steps = band.query_steps + top](
                          int row, int column, Floats scores) NNSHIM_INLINE {
                 hn::Store(kRounds ? scores * splat(steps[row]) : scores, kF32, to + row * kScoreStride + column);
               };
             });
  }

  // A full block is one straight run of code.
  static HWY_INLINE void each_whole(int count, auto visit) {
    if (count == kBlockKeys && kLanes == 16) {
      NNSHIM_UNROLL for (int at = 0; at < kBlockKeys; at += kLanes) visit(at);
    } else {
      for (int at = 0; at < count; at += kLanes) visit(at);
    }
  }

  // Masks the scores, and weighs the block against those before it.
  [[gnu::noinline]] static void find_tops(Band& band, int key, int count) {
    const int whole = count / kLanes * kLanes;
    const int rows = band.rows;
    for (int row = 0; row < rows; ++row) {
      float* scores = band.scores + row * kScoreStride;
      const float* mask = band.masks[row];
      Floats top = splat(kNoScore);
      const auto replace = [&](int at, Floats masked) NNSHIM_INLINE {
        hn::Store(masked, kF32, scores + at);
        top = hn::Max(top, masked);
      };
      if (mask == nullptr) {
        each_whole(whole, [&](int at) NNSHIM_INLINE { top = hn::Max(top, hn::Load(kF32, scores + at)); });
      } else {
        each_whole(whole, [&, added = mask + key](int at) NNSHIM_INLINE {
          replace(at, hn::Load(kF32, scores + at) + hn::LoadU(kF32, added + at));
        });
      }
      if (whole < count) {
        const Floats added =
            mask != nullptr ? load_part(kF32, mask + key + whole, static_cast<size_t>(count) % kLanes) : splat(0);
        replace(whole, hn::IfThenElse(hn::FirstN(kF32, count - whole), hn::Load(kF32, scores + whole) + added,
                                      splat(-kInfinity)));
      }
      band.lanes[row] = top;
    }
    for (int row = 0; row < rows; row += kLanes) {
      const Floats old = hn::Load(kF32, band.tops + row);
      const Floats block = largest_of(band.lanes + row);
      const Floats top = hn::Max(old, block);
      hn::Store(block, kF32, band.block_tops + row);
      hn::Store(top, kF32, band.tops + row);
      hn::Store(exp_of_negative(old - top), kF32, band.old_shares + row);
      hn::Store(exp_of_negative(block - top), kF32, band.block_shares + row);
    }
  }

  [[gnu::noinline]] static void exponentiate(Band& band, int count) {
    const int rows = band.rows;
    for (int row = 0; row < rows; ++row) {
      float* scores = band.scores + row * kScoreStride;
      const Floats top = splat(band.block_tops[row]);
      Floats sum = splat(0);
      each_whole(count, [&](int at) NNSHIM_INLINE {
        const Floats weight = softmax_weight<kRounds>(hn::Load(kF32, scores + at) - top, kRounds ? kWeightSteps : 1);
        put(weight, scores, at);
        sum = sum + weight;
      });
      band.lanes[row] = sum;
    }
    for (int row = 0; row < rows; row += kLanes) {
      const Floats old = hn::Load(kF32, band.totals + row) * hn::Load(kF32, band.old_shares + row);
      hn::Store(hn::MulAdd(sums_of(band.lanes + row), hn::Load(kF32, band.block_shares + row), old), kF32,
                band.totals + row);
    }
  }

  [[gnu::noinline]] void add_values(const Band& band, const Panels& values, int count) const {
    multiply(band.rows, band.scores, kScoreStride, count, values, values.columns,
             [&](ptrdiff_t top, int first) NNSHIM_INLINE {
               return [&band, top, stride = sum_stride_, to = sums_ + top * sum_stride_ + first](
                          int row, int column, Floats sums) NNSHIM_INLINE {
                 float* sum = to + row * stride + column;
                 const Floats old = hn::Load(kF32, sum) * splat(band.old_shares[top + row]);
                 hn::Store(hn::MulAdd(sums, splat(band.block_shares[top + row]), old), kF32, sum);
               };
             });
  }

  static const float* mask_of(const AttentionGroup& group, int64_t head, int64_t query) {
    return group.mask.data == nullptr ? nullptr
                                      : group.mask.data + group.mask_starts[head] + query * group.mask.row_stride;
  }

  // How many keys there are up to the last that any of these queries sees, rounded up a little.
  int visible_keys(int64_t first, int64_t end) const {
    if (group_.mask.data == nullptr || group_.keys <= kLanes) return group_.keys;
    int visible = kLanes;
    for (int64_t query = end - 1; query >= first && visible < group_.keys; --query) {
      const float* mask = mask_of(group_, query / group_.queries, query % group_.queries);
      int keys = group_.keys;
      while (keys > visible && hn::AllTrue(kF32, hn::LoadU(kF32, mask + keys - kLanes) == splat(-kInfinity))) {
        keys -= kLanes;
      }
      visible = HWY_MAX(visible, keys);
    }
    return visible;
  }

  const AttentionGroup& group_;
  ptrdiff_t query_stride_;
  ptrdiff_t sum_stride_;
  float* queries_;
  float* sums_;
  float* blocks_;
  int packed_keys_ = 0;
};

template <class Arithmetic>
constexpr AttentionKernel attention_kernel() {
  return {.scratch_bytes = Attender<Arithmetic>::scratch_bytes, .attend = Attender<Arithmetic>::attend};
}

}  // namespace
}  // namespace nnshim::kernels

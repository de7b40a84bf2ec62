// The product of kernels/dense.h, for any arithmetic.
#pragma once

#include "kernels/dense.h"
#include "kernels/simd/curves.h"
#include "kernels/simd/dense_packing.h"
#include "kernels/simd/tile.h"

namespace nnshim::kernels {
namespace {  // NOLINT(google-build-namespaces): each instruction set needs a copy of its own

// Steps go in chunks, which hold whole StoredPairs and whole bursts.
template <class Arithmetic>
constexpr int kChunkSteps = HWY_MAX(2, Arithmetic::kBurst);
constexpr ptrdiff_t kCacheLine = 64;
// How far ahead a lone row fetches the panels: more than memory delivers in the time that one line takes to arrive.
constexpr ptrdiff_t kAhead = 8192;
// With a scale for each block a tile has two sets of sums, which 32 registers hold if it is half as wide.
template <class Arithmetic>
constexpr int kBlockVectors = Arithmetic::kMaxVectors == 4 ? 2 : Arithmetic::kMaxVectors;

HWY_INLINE Floats block_scale(const DenseProduct& product, ptrdiff_t vector) {
  const std::byte* scales = product.panel.block_scales;
  if (!product.layout.short_scales) return hn::LoadU(kF32, reinterpret_cast<const float*>(scales) + vector * kLanes);
  const auto bits = hn::LoadU(Narrow<uint16_t>(), reinterpret_cast<const uint16_t*>(scales) + vector * kLanes);
  return hn::BitCast(kF32, hn::ShiftLeft<kShortScaleShift>(hn::PromoteTo(kI32, bits)) + hn::Set(kI32, kShortScaleBase));
}

// Arm converts integers at a quarter of the rate at which it subtracts floats. So there a block's sums start from
// kRounder's bits, if they are sure to stay within 2^22 of them, and are floats from the start.
template <class Arithmetic>
HWY_INLINE bool sums_from_rounder(const DenseLayout& layout) {
  return HWY_ARCH_ARM && sizeof(typename Arithmetic::Weight) == 1 && layout.block_depth <= (1 << 22) / (128 * 128);
}

// `reals` are in the arithmetic's order, as the sums still are.
template <class Arithmetic, int kRows, int kVectors>
HWY_INLINE void add_block(const DenseProduct& product, ptrdiff_t block, auto sum, Floats (&reals)[kRows][kVectors]) {
  constexpr int kTogether = Arithmetic::kPixelsAtOnce;
  Floats scales[kTogether][kVectors];
  NNSHIM_UNROLL for (int vector = 0; vector < kVectors; ++vector) {
    NNSHIM_UNROLL for (auto& row : scales) row[vector] = block_scale(product, block * kVectors + vector);
  }
  Arithmetic::exchange(scales);
  NNSHIM_UNROLL for (int vector = 0; vector < kVectors; ++vector) {
    NNSHIM_UNROLL for (int row = 0; row < kRows; ++row) {
      reals[row][vector] = accumulate(sum(row, vector), scales[row % kTogether][vector], reals[row][vector]);
    }
  }
}

// A tile's multiplies leave room for one of these two chores, of which each step does a little.
struct Fetching {
  const std::byte* next;
  ptrdiff_t step;

  HWY_INLINE void operator()() {
    __builtin_prefetch(next, 0, 2);
    next += step;
  }
};

template <class Weight, int kBits, int kPairs>
struct Widening {
  using Pair = StoredPair<Weight, kBits>;

  const std::byte* from;
  Weight* to;
  const Weight* end;

  HWY_INLINE void operator()() {
    NNSHIM_UNROLL for (int pair = 0; pair < kPairs; ++pair) {
      if (to == end) break;
      Pair::widen(from, to);
      from += Pair::kSize;
      to += 2 * Pair::kCount;
    }
    finish_stores(to);
  }
};

// Leaves a tile's sums in `totals`, row after row. With `kBits`, the weights are as stored, and else widened already.
template <class Arithmetic, bool kHasBlocks, int kDistinct, int kVectors, int kBits = 0>
[[gnu::noinline]] void sum_tile(const DenseProduct& product, const std::byte* weights, int first_row, auto chore,
                                float* totals) {
  using Weight = typename Arithmetic::Weight;
  constexpr int kRows =
      (kDistinct + Arithmetic::kPixelsAtOnce - 1) / Arithmetic::kPixelsAtOnce * Arithmetic::kPixelsAtOnce;
  // Given two steps of a large tile at once, GCC 12 moves the sums about between them.
  constexpr int kSteps = kBits == 0 ? Arithmetic::kBurst : kChunkSteps<Arithmetic>;
  using Sums = Tile<Arithmetic, kRows, kVectors>;

  const std::byte* rows[kRows];
  NNSHIM_UNROLL for (int row = 0; row < kRows; ++row) {
    rows[row] = product.rows + (first_row + HWY_MIN(row, kDistinct - 1)) * product.row_bytes;
  }
  const DenseLayout& layout = product.layout;
  const ptrdiff_t end = layout.depth * ptrdiff_t{sizeof(Weight)};
  // The sums go on from one run to the next, and end with each block.
  const ptrdiff_t run_bytes =
      kHasBlocks ? layout.block_depth * ptrdiff_t{sizeof(Weight)} : (product.run_bytes > 0 ? product.run_bytes : end);
  const ptrdiff_t gap = product.run_stride - product.run_bytes;
  Floats reals[kRows][kVectors];
  Sums::each([&](int row, int vector) NNSHIM_INLINE { reals[row][vector] = splat(0); });
  const bool from_rounder = kHasBlocks && sums_from_rounder<Arithmetic>(layout);
  const auto start = hn::BitCast(Tag<typename Sums::Sum>(), splat(from_rounder ? kRounder : 0));
  ptrdiff_t offset = 0;
  for (ptrdiff_t block = 0; block == 0 || (kHasBlocks && offset < end); ++block) {
    Sums tile;
    Sums::each([&](int row, int vector) NNSHIM_INLINE { tile.sums[row][vector] = start; });
    ptrdiff_t run_end = offset + run_bytes;
    ptrdiff_t left = end;
    const auto starts_run = [&]() NNSHIM_INLINE {
      offset += gap;
      run_end = offset + run_bytes;
      return (left -= run_bytes) > 0;
    };
    do {
      if constexpr (kBits == 0) {
        chore();
        tile.template add<kSteps>(rows, offset, weights);
        weights += kSteps * Sums::kWeightBytes;
      } else {
        using Pair = StoredPair<Weight, kBits>;
        constexpr int kPairs = kSteps * Sums::kWeightBytes / (2 * sizeof(Vec<Weight>));
        HWY_ALIGN Weight wide[kPairs][2 * Pair::kCount];
        NNSHIM_UNROLL for (ptrdiff_t at = 0; at < kPairs * Pair::kSize; at += kCacheLine) {
          __builtin_prefetch(weights + at + kAhead);
        }
        NNSHIM_UNROLL for (int pair = 0; pair < kPairs; ++pair) Pair::widen(weights + pair * Pair::kSize, wide[pair]);
        finish_stores(wide);
        tile.template add<kSteps>(rows, offset, reinterpret_cast<const std::byte*>(wide));
        finish_stores(wide);
        weights += kPairs * Pair::kSize;
      }
      offset += kSteps * Sums::kInputBytes;
    } while (__builtin_expect(offset != run_end, 1) || (!kHasBlocks && starts_run()));
    end_steps(tile.sums);

    const auto converted = [&](int row, int vector) NNSHIM_INLINE { return tile.real(row, vector); };
    const auto less_start = [&](int row, int vector) NNSHIM_INLINE {
      return hn::BitCast(kF32, tile.sums[row][vector]) - hn::BitCast(kF32, start);
    };
    if constexpr (!kHasBlocks) {
      Sums::each([&](int row, int vector) NNSHIM_INLINE { reals[row][vector] = converted(row, vector); });
    } else if (from_rounder) {
      add_block<Arithmetic>(product, block, less_start, reals);
    } else {
      add_block<Arithmetic>(product, block, converted, reals);
    }
  }
  Arithmetic::exchange(reals);
  Sums::each([&](int row, int vector)
                 NNSHIM_INLINE { hn::Store(reals[row][vector], kF32, totals + (row * kVectors + vector) * kLanes); });
}

template <Curve kCurve, int kCount>
HWY_INLINE void activate(Floats (&xs)[kCount], Range range) {
  if constexpr (kCurve == Curve::kClamp) {
    NNSHIM_UNROLL for (Floats& x : xs) x = clamp(x, splat(range.low), splat(range.high));
  } else if constexpr (kCurve == Curve::kHardSwish) {
    NNSHIM_UNROLL for (Floats& x : xs) x = x * clamp(polynomial(x, 0.5F, 1.0F / 6), splat(0), splat(1));
  } else {
    apply_curve<kCurve>(xs);
  }
}

template <int kVectors, Curve kCurve>
[[gnu::noinline]] void store_tile(const DenseProduct& product, const float* totals, int first_row, int rows) {
  const DenseEnding ending = product.ending;
  const ptrdiff_t stride = product.output_stride;
  const float* residual = product.residual != nullptr ? product.residual + first_row * stride : nullptr;
  float* output = product.output + first_row * stride;
  const auto last_count = static_cast<size_t>(product.channels) % kLanes;
  const auto each_vector = [&](auto visit) NNSHIM_INLINE {
    NNSHIM_UNROLL for (int vector = 0; vector < kVectors - 1; ++vector) visit(vector, Whole{});
    last_count == 0 ? visit(kVectors - 1, Whole{}) : visit(kVectors - 1, Part{last_count});
  };
  Floats weight_sums[kVectors];
  Floats scales[kVectors];
  Floats biases[kVectors];
  const auto load_terms = [&, panel = product.panel]() NNSHIM_INLINE {
    NNSHIM_UNROLL for (ptrdiff_t vector = 0; vector < kVectors; ++vector) {
      weight_sums[vector] = hn::LoadU(kF32, panel.weight_sums + vector * kLanes);
      scales[vector] = hn::LoadU(kF32, panel.scales + vector * kLanes);
      biases[vector] = hn::LoadU(kF32, panel.biases + vector * kLanes);
    }
  };
  // On x86 a load is part of the multiply, and the registers are better left to the curve.
  if (HWY_ARCH_ARM) load_terms();

  const RowScale* row = product.row_scales + first_row;
  for (const RowScale* end = row + rows; row < end; ++row, totals += kVectors * kLanes, output += stride) {
    if (HWY_ARCH_X86) load_terms();
    Floats results[kVectors];
    NNSHIM_UNROLL for (ptrdiff_t vector = 0; vector < kVectors; ++vector) {
      const Floats shift = splat(row->offset) * weight_sums[vector];
      const Floats sum = hn::MulAdd(hn::Load(kF32, totals + vector * kLanes), splat(row->scale), shift);
      results[vector] = hn::MulAdd(sum, scales[vector], biases[vector]);
    }
    activate<kCurve>(results, ending.range);
    if (residual != nullptr) {
      each_vector([&](int vector, auto extent) NNSHIM_INLINE {
        const Floats other = load(kF32, residual + vector * kLanes, extent);
        results[vector] = ending.gates ? results[vector] * other : results[vector] + other;
      });
      activate<Curve::kClamp>(results, ending.last_range);
      residual += stride;
    }
    each_vector([&](int vector, auto extent)
                    NNSHIM_INLINE { store(results[vector], kF32, output + vector * kLanes, extent); });
  }
}

// In the order of Curve.
template <int kVectors>
constexpr decltype(&store_tile<1, Curve::kClamp>) kStores[] = {
    store_tile<kVectors, Curve::kClamp>, store_tile<kVectors, Curve::kHardSwish>, store_tile<kVectors, Curve::kSwish>,
    store_tile<kVectors, Curve::kGelu>, store_tile<kVectors, Curve::kTanhGelu>};

template <class Arithmetic, bool kHasBlocks, int kVectors>
void multiply_panel(const DenseProduct& product) {
  using Weight = typename Arithmetic::Weight;
  constexpr int kFull = Arithmetic::most_pixels(kHasBlocks ? Arithmetic::kMaxVectors : kVectors);
  const DenseLayout& layout = product.layout;
  HWY_ALIGN float totals[kFull * kVectors * kLanes];
  int row = 0;
  const auto store = kStores<kVectors>[static_cast<int>(product.ending.curve)];
  const auto tile = [&](int rows, auto sum) NNSHIM_INLINE {
    sum();
    store(product, totals, row, rows);
    row += rows;
  };
  // A lone row is bound by memory, so it widens the weights as they arrive.
  const auto lone_row = [&] {
    const auto* header = reinterpret_cast<const std::byte*>(product.panel.weight_sums);
    for (; header < product.panel.weights; header += kCacheLine) __builtin_prefetch(header + kAhead);
    with_bits<Weight>(layout.bits, [&]<int kBits>() {
      if constexpr (sizeof(Weight) == 1) {
        if (product.remainder_share > 0) {
          sum_tile<Arithmetic, kHasBlocks, 2, kVectors, kBits>(product, product.panel.weights, 0, nullptr, totals);
          for (float* sum = totals; sum < totals + kVectors * kLanes; sum += kLanes) {
            const Floats remainder = hn::Load(kF32, sum + kVectors * kLanes);
            hn::Store(hn::MulAdd(remainder, splat(product.remainder_share), hn::Load(kF32, sum)), kF32, sum);
          }
          return;
        }
      }
      sum_tile<Arithmetic, kHasBlocks, 1, kVectors, kBits>(product, product.panel.weights, 0, nullptr, totals);
    });
  };
  if (product.row_count == 1) return tile(1, lone_row);

  const ptrdiff_t count = ptrdiff_t{layout.depth} * kVectors * kLanes;
  const std::byte* weights = product.panel.weights;
  if (layout.bits != 8 * sizeof(Weight)) {
    weights = product.scratch;
    with_bits<Weight>(layout.bits, [&]<int kBits>() {
      if constexpr (kBits != 8 * sizeof(Weight)) {
        if (product.is_repeat) return;
        constexpr int kPairs = (Arithmetic::kBurst * Arithmetic::kWords * kVectors + 1) / 2;
        auto* wide = reinterpret_cast<Weight*>(product.scratch);
        Widening<Weight, kBits, kPairs> widening{product.panel.weights, wide, wide + count};
        // The first tile widens the panel a few steps ahead of itself.
        constexpr int kHeadStart = 4;
        const bool has_a_full_tile = product.row_count >= kFull;
        for (int step = 0; has_a_full_tile ? step < kHeadStart : widening.to < widening.end; ++step) widening();
        if (!has_a_full_tile) return;
        tile(kFull, [&] { sum_tile<Arithmetic, kHasBlocks, kFull, kVectors>(product, weights, 0, widening, totals); });
      }
    });
  }

  // The first few tiles share out the fetching of the next panel.
  const ptrdiff_t fetched_by_a_tile = kCacheLine * layout.depth / (Arithmetic::kBurst * kStepDepth<Arithmetic>);
  const ptrdiff_t to_fetch = product.is_repeat ? 0 : count * (layout.bits + (kHasBlocks ? 1 : 0)) / 8;
  ptrdiff_t fetched = 0;
  const auto tiles = [&]<int kRows>() NNSHIM_INLINE {
    // Two tiles of four rows are quicker than one of six and one of two, which has too few sums to fill the pipes.
    const auto suits = [](int left) { return left >= kRows - 1 && (kRows != 6 || (left != 7 && left != 8)); };
    while (product.row_count >= kRows && suits(product.row_count - row)) {
      row = HWY_MIN(row, product.row_count - kRows);  // the last may overlap the one before it
      const bool fetches = fetched < to_fetch;
      tile(kRows, [&] {
        sum_tile<Arithmetic, kHasBlocks, kRows, kVectors>(
            product, weights, row, fetches ? Fetching{product.next_panel + fetched, kCacheLine} : Fetching{weights, 0},
            totals);
      });
      fetched += fetched_by_a_tile;
    }
  };
  tiles.template operator()<kFull>();
  tiles.template operator()<HWY_MIN(kFull, 4)>();
  tiles.template operator()<2>();
}

template <class Arithmetic>
void multiply_dense(const DenseProduct& product) {
  const int vectors = product.panel.vectors;
  if (product.layout.block_depth > 0) {
    with_count<kBlockVectors<Arithmetic>>(vectors,
                                          [&]<int kVectors>() { multiply_panel<Arithmetic, true, kVectors>(product); });
  } else {
    with_count<Arithmetic::kMaxVectors>(vectors,
                                        [&]<int kVectors>() { multiply_panel<Arithmetic, false, kVectors>(product); });
  }
}

template <class Arithmetic>
constexpr DenseKernel dense_kernel(decltype(DenseKernel::prepare) prepare,
                                   decltype(DenseKernel::prepare_alone) prepare_alone) {
  constexpr bool kIsFloat = std::is_same_v<typename Arithmetic::Weight, float>;
  return {.lanes = kLanes,
          .max_vectors = Arithmetic::kMaxVectors,
          .block_vectors = kBlockVectors<Arithmetic>,
          .depth_unit = kChunkSteps<Arithmetic> * kStepDepth<Arithmetic>,
          .element_bytes = sizeof(typename Arithmetic::Weight),
          .most_bits = kIsFloat ? 32 : 8,
          .takes_halves = kIsFloat && HWY_TARGET != HWY_SSE4,  // Highway's stand-in for F16C is slow, and inexact
          .pack = pack_dense<Arithmetic>,
          .prepare = prepare,
          .multiply = multiply_dense<Arithmetic>,
          .prepare_alone = prepare_alone};
}

}  // namespace
}  // namespace nnshim::kernels

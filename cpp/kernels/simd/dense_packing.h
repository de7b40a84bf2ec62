// Brings weights into a panel's order, and between their stored width and the arithmetic's.
#pragma once

#include <type_traits>

#include "kernels/dense.h"
#include "kernels/simd/dot/arithmetic.h"
#include "kernels/simd/transpose.h"

namespace nnshim::kernels {
namespace {  // NOLINT(google-build-namespaces): each instruction set needs a copy of its own

// Two vectors of Weight are stored together. At 4 bits, the first is in the low half of each byte.
template <class Weight, int kBits>
struct StoredPair {
  static constexpr Tag<Weight> kWide{};
  static constexpr hn::Rebind<int8_t, Tag<Weight>> kBytes{};
  static constexpr int kCount = hn::MaxLanes(kWide);
  static constexpr ptrdiff_t kSize = 2 * kCount * kBits / 8;

  static HWY_INLINE Vec<Weight> from_bytes(hn::Vec<decltype(kBytes)> bytes) {
    if constexpr (sizeof(Weight) == 1) {
      return bytes;
    } else if constexpr (sizeof(Weight) == 2) {
      return hn::PromoteTo(kWide, bytes);
    } else {
      return hn::ConvertTo(kWide, hn::PromoteTo(kI32, bytes));
    }
  }

  static HWY_INLINE auto to_bytes(Vec<Weight> weights) {
    if constexpr (sizeof(Weight) == 1) {
      return weights;
    } else if constexpr (sizeof(Weight) == 2) {
      return hn::DemoteTo(kBytes, weights);
    } else {
      return hn::DemoteTo(kBytes, hn::ConvertTo(kI32, weights));
    }
  }

  static HWY_INLINE void widen(const std::byte* from, Weight* to) {
    const auto* bytes = reinterpret_cast<const int8_t*>(from);
    NNSHIM_UNROLL for (int half = 0; half < 2; ++half) {
      if constexpr (kBits == 4) {
        const auto both = hn::LoadU(kBytes, bytes);
        const auto top = half == 0 ? hn::ShiftLeft<4>(both) : hn::And(both, hn::Set(kBytes, -16));
        hn::StoreU(from_bytes(top), kWide, to + half * kCount);
      } else if constexpr (kBits == 8) {
        hn::StoreU(from_bytes(hn::LoadU(kBytes, bytes + half * kCount)), kWide, to + half * kCount);
      } else if constexpr (kBits == 16) {
        const auto bits = hn::LoadU(Narrow<uint16_t>(), reinterpret_cast<const uint16_t*>(from) + half * kCount);
        hn::StoreU(hn::PromoteTo(kF32, hn::BitCast(Narrow<hwy::float16_t>(), bits)), kF32, to + half * kCount);
      } else {
        hn::StoreU(hn::LoadU(kF32, reinterpret_cast<const float*>(from) + half * kCount), kF32, to + half * kCount);
      }
    }
  }

  static HWY_INLINE void narrow(const Weight* from, std::byte* to) {
    const Vec<Weight> halves[2] = {hn::LoadU(kWide, from), hn::LoadU(kWide, from + kCount)};
    auto* bytes = reinterpret_cast<int8_t*>(to);
    if constexpr (kBits == 4) {
      const auto low = hn::And(to_bytes(halves[0]), hn::Set(kBytes, 15));
      hn::StoreU(hn::Or(low, hn::ShiftLeft<4>(to_bytes(halves[1]))), kBytes, bytes);
    }
    NNSHIM_UNROLL for (int half = 0; half < 2; ++half) {
      if constexpr (kBits == 8) {
        hn::StoreU(to_bytes(halves[half]), kBytes, bytes + half * kCount);
      } else if constexpr (kBits == 16) {
        const auto bits = hn::BitCast(Narrow<uint16_t>(), hn::DemoteTo(Narrow<hwy::float16_t>(), halves[half]));
        hn::StoreU(bits, Narrow<uint16_t>(), reinterpret_cast<uint16_t*>(to) + half * kCount);
      } else if constexpr (kBits == 32) {
        hn::StoreU(halves[half], kF32, reinterpret_cast<float*>(to) + half * kCount);
      }
    }
  }
};

// Calls `visit.template operator()<bits>()`.
template <class Weight>
HWY_INLINE void with_bits(int bits, auto visit) {
  if constexpr (std::is_same_v<Weight, float>) {
    if (bits == 32) return visit.template operator()<32>();
    if (bits == 16) return visit.template operator()<16>();
  }
  if (bits == 8) return visit.template operator()<8>();
  visit.template operator()<4>();
}

// One channel's weights side by side, as stored but for 4 bits, which take a byte each.
template <int kBits>
void gather_row(const DenseSource& source, ptrdiff_t first, std::byte* row) {
  constexpr int kSize = HWY_MAX(kBits / 8, 1);
  int done = 0;
  if (source.depth_stride == 1 && kBits > 4) {
    std::memcpy(row, source.data + first * kSize, size_t{kSize} * source.depth);
    return;
  }
  if (kBits == 4 && source.depth_stride == 1 && first % 2 == 0) {
    constexpr Tag<int8_t> kBytes;
    constexpr int kCount = 2 * hn::MaxLanes(kBytes);
    for (; done + kCount <= source.depth; done += kCount) {
      const auto both = hn::LoadU(kBytes, reinterpret_cast<const int8_t*>(source.data) + (first + done) / 2);
      hn::StoreInterleaved2(hn::ShiftRight<4>(hn::ShiftLeft<4>(both)), hn::ShiftRight<4>(both), kBytes,
                            reinterpret_cast<int8_t*>(row) + done);
    }
  }
  for (; done < source.depth; ++done) {
    const ptrdiff_t at = first + done * source.depth_stride;
    if constexpr (kBits == 4) {
      const auto pair = static_cast<uint8_t>(source.data[at / 2]);
      row[done] = static_cast<std::byte>(static_cast<int8_t>(at % 2 == 0 ? pair << 4 : pair) >> 4);
    } else {
      std::memcpy(row + ptrdiff_t{done} * kSize, source.data + at * kSize, kSize);
    }
  }
}

template <class Arithmetic, int kBits>
void pack_panel(const DenseLayout& layout, const DenseSource& source, int vectors, std::byte* packed,
                std::byte* scratch) {
  using Weight = typename Arithmetic::Weight;
  using Row = StoredPair<Weight, HWY_MAX(kBits, 8)>;
  using Stored = StoredPair<Weight, kBits>;
  constexpr int kPair = 2 * Row::kCount;
  const ptrdiff_t row_length = ptrdiff_t{(layout.depth + kPair - 1) / kPair} * kPair;
  const ptrdiff_t words = (layout.depth * ptrdiff_t{sizeof(Weight)} + 15) / 16 * 4;
  auto* rows = reinterpret_cast<Weight*>(scratch);
  auto* gathered = reinterpret_cast<std::byte*>(rows + kLanes * row_length);
  auto* panel = reinterpret_cast<int32_t*>(rows + (kLanes + 1) * row_length);

  for (int vector = 0; vector < vectors; ++vector) {
    for (int lane = 0; lane < kLanes; ++lane) {
      const int channel = vector * kLanes + lane;
      std::memset(gathered, 0, row_length / kPair * Row::kSize);
      if (channel < source.channels)
        gather_row<kBits>(source, source.first + channel * source.channel_stride, gathered);
      for (ptrdiff_t pair = 0; pair < row_length / kPair; ++pair) {
        Row::widen(gathered + pair * Row::kSize, rows + lane * row_length + pair * kPair);
      }
    }
    for (ptrdiff_t word = 0; word < words; word += 4) {
      const auto address = [&](int lane) NNSHIM_INLINE {
        return reinterpret_cast<const int32_t*>(rows + lane * row_length) + word;
      };
      transpose_tile(kI32, address, [&](int column, Vec<int32_t> lanes) NNSHIM_INLINE {
        hn::StoreU(lanes, kI32, panel + ((word + column) * vectors + vector) * kLanes);
      });
    }
  }
  for (ptrdiff_t step = 0; step < layout.depth / kStepDepth<Arithmetic>; ++step) {
    Arithmetic::arrange(reinterpret_cast<std::byte*>(panel) + step * vectors * kStepBytes<Arithmetic>, vectors);
  }
  for (ptrdiff_t pair = 0; pair < ptrdiff_t{layout.depth} * vectors * kLanes / kPair; ++pair) {
    Stored::narrow(reinterpret_cast<const Weight*>(panel) + pair * kPair, packed + pair * Stored::kSize);
  }
}

template <class Arithmetic>
void pack_dense(const DenseLayout& layout, const DenseSource& source, int vectors, std::byte* packed,
                std::byte* scratch) {
  with_bits<typename Arithmetic::Weight>(
      layout.bits, [&]<int kBits>() { pack_panel<Arithmetic, kBits>(layout, source, vectors, packed, scratch); });
}

}  // namespace
}  // namespace nnshim::kernels

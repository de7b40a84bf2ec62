// Reductions of 8-bit tensors, on whole vectors of bytes. Bytes are flipped so that they are unsigned, and for a
// minimum so that it is the maximum.
#include "kernels/reductions.h"
#include "kernels/simd/streams.h"

namespace nnshim::kernels {
namespace {

constexpr Tag<uint8_t> kU8;
constexpr Tag<uint16_t> kU16;
constexpr Tag<uint32_t> kU32;
constexpr size_t kWidth = hn::MaxLanes(kU8);

template <bool kSums>
class Reducer {
 public:
  HWY_INLINE Reducer(const AxisParams& params, const AxisRows& lines, bool inverts)
      : lines_(lines), write_(lines.output, params.output) {
    const int sign_bit = is_signed(params.input.format) ? 0x80 : 0;
    const int zero = params.input.zero_point + sign_bit;
    // Rounded once and then raised by a hair, so that a tie is never taken for a little less.
    const auto gain =
        static_cast<float>(double{params.input.scale} / params.output.scale / params.divisor * (1 + 0x1p-23));
    flip_ = hn::Set(kU8, static_cast<uint8_t>(inverts ? ~sign_bit : sign_bit));
    zero_ = hn::Set(kI32, kSums ? zero * static_cast<int32_t>(lines.length) : inverts ? 255 - zero : zero);
    gain_ = splat(inverts ? -gain : gain);
  }

  HWY_INLINE void run() {
    const size_t step = lines_.stride == 1 ? kWidth : HWY_MIN(kWidth, lines_.count);
    for (size_t line = 0; line < lines_.count; line += kWidth) {
      if (lines_.stride == 1) {
        const size_t count = HWY_MIN(step, lines_.count - line);
        for (size_t i = 0; i < count; ++i) totals_[i] = reduce_row((line + i) * lines_.length);
        write(line, count);
      } else {
        const size_t first = HWY_MIN(line, lines_.count - step);
        step == kWidth ? reduce_columns(first, Whole{}) : reduce_columns(first, Part{step});
        write(first, step);
      }
    }
  }

 private:
  HWY_INLINE Vec<uint8_t> read(size_t offset, auto extent) const {
    return load(kU8, static_cast<const uint8_t*>(lines_.input) + offset, extent, lines_.input_end) ^ flip_;
  }

  HWY_INLINE uint32_t reduce_row(size_t first) const {
    Vec<uint32_t> total = hn::Zero(kU32);
    const auto take = [&](Vec<uint8_t> x) NNSHIM_INLINE {
      total =
          kSums ? total + hn::BitCast(kU32, hn::SumsOf8(x)) : hn::BitCast(kU32, hn::Max(hn::BitCast(kU8, total), x));
    };
    size_t at = 0;
    _Pragma("GCC unroll 2") for (; at + kWidth <= lines_.length; at += kWidth) take(read(first + at, Whole{}));
    if (const size_t rest = lines_.length - at; rest != 0) {
      take(hn::IfThenElseZero(hn::FirstN(kU8, rest), read(first + at, Part{rest})));
    }
    if constexpr (kSums) return hn::GetLane(hn::SumOfLanes(kU32, total));
    // The largest byte of each lane rises to its top.
    take(hn::BitCast(kU8, hn::ShiftLeft<16>(total)));
    take(hn::BitCast(kU8, hn::ShiftLeft<8>(total)));
    return hn::GetLane(hn::MaxOfLanes(kU32, total)) >> 24;
  }

  HWY_INLINE void reduce_columns(size_t first, auto extent) {
    constexpr size_t kBlock = 256;  // of rows, whose sum fits 16 bits
    Vec<uint32_t> totals[4] = {hn::Zero(kU32), hn::Zero(kU32), hn::Zero(kU32), hn::Zero(kU32)};
    for (size_t row = 0; row < lines_.length;) {
      // Pairs of bytes are added as they are, and what the odd ones put in is taken out afterwards.
      Vec<uint16_t> pairs = hn::Zero(kU16);
      Vec<uint16_t> odd = hn::Zero(kU16);
      const size_t stop = kSums ? HWY_MIN(row + kBlock, lines_.length) : lines_.length;
      _Pragma("GCC unroll 2") for (; row < stop; ++row) {
        const Vec<uint8_t> x = read(first + row * lines_.stride, extent);
        pairs = kSums ? pairs + hn::BitCast(kU16, x) : hn::BitCast(kU16, hn::Max(hn::BitCast(kU8, pairs), x));
        odd = hn::ShiftRight<8>(hn::BitCast(kU16, x)) + odd;
      }
      if constexpr (!kSums) odd = hn::ShiftRight<8>(pairs);
      const Vec<uint32_t> halves[2] = {hn::BitCast(kU32, pairs - hn::ShiftLeft<8>(odd)), hn::BitCast(kU32, odd)};
      NNSHIM_UNROLL for (int i = 0; i < 2; ++i) {
        totals[i] += halves[i] & hn::Set(kU32, 0xFFFF);
        totals[i + 2] += hn::ShiftRight<16>(halves[i]);
      }
    }
    hn::StoreInterleaved4(totals[0], totals[1], totals[2], totals[3], kU32, totals_);
  }

  HWY_INLINE void write(size_t first, size_t count) const {
    for_each_vector(count, [&](size_t at, auto extent) NNSHIM_INLINE {
      const Vec<int32_t> steps = hn::BitCast(kI32, hn::LoadU(kU32, totals_ + at)) - zero_;
      write_.scaled(hn::ConvertTo(kF32, steps), gain_, first + at, extent);
    });
  }

  const AxisRows lines_;
  const Writer<uint8_t> write_;
  Vec<uint8_t> flip_;
  Vec<int32_t> zero_;
  Floats gain_;
  HWY_ALIGN uint32_t totals_[kWidth] = {};
};

void sum(const AxisParams& params, const AxisRows& lines) { Reducer<true>(params, lines, false).run(); }

[[gnu::noinline]] void pick(const AxisParams& params, const AxisRows& lines, bool inverts) {
  Reducer<false>(params, lines, inverts).run();
}

AxisKernel reduce(Fold fold) {
  switch (fold) {
    case Fold::kSum: return sum;
    case Fold::kMax: return [](const AxisParams& params, const AxisRows& lines) { pick(params, lines, false); };
    case Fold::kMin: return [](const AxisParams& params, const AxisRows& lines) { pick(params, lines, true); };
    default: break;
  }
  return nullptr;
}

}  // namespace

NNSHIM_EXPORT_KERNELS(ByteAxisKernels, .reduce = reduce)

}  // namespace nnshim::kernels

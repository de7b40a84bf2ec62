#include "kernels/depthwise.h"
#include "kernels/simd/simd.h"

#if defined(__AVX512VNNI__) || defined(__ARM_FEATURE_DOTPROD)

#include <type_traits>

#include "kernels/simd/dot/arithmetic.h"
#include "kernels/simd/strips.h"

namespace nnshim::kernels {
namespace {

// A quad is four neighbouring pixels of one channel in each lane.
constexpr int kQuad = 4;
constexpr Tag<uint8_t> kU8;

// Makes quads from memory. The bytes of the pixels that are outside the image are left as they were.
class QuadLoader {
 public:
  QuadLoader() = default;
  // Only the pixels in [first, end) are inside.
  QuadLoader(int first, int end) {
    const uint64_t inside =
        (0xFU << HWY_MIN(HWY_MAX(first, 0), kQuad)) & (0xFU >> (kQuad - HWY_MIN(HWY_MAX(end, 0), kQuad)));
#if defined(__AVX512VNNI__)
    keep_ = inside * 0x1111'1111'1111'1111;
#else
    keep_ = vornq_u8(order<kLanes>().raw, vtstq_u8(vreinterpretq_u8_u32(vdupq_n_u32(0x08040201)), vdupq_n_u8(inside)));
#endif
  }

  HWY_INLINE void operator()(const std::byte* from, Vec<uint8_t>& quads) const {
    const Vec<uint8_t> pixels = hn::LoadU(kU8, reinterpret_cast<const uint8_t*>(from));
#if defined(__AVX512VBMI__)
    quads.raw = _mm512_mask_permutexvar_epi8(quads.raw, keep_, order<kLanes>().raw, pixels.raw);
#elif defined(__AVX512VNNI__)
    // Bytes move only within blocks of 16, so each block first gets its four channels of every pixel.
    const __m512i words = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    const __m512i blocks = _mm512_maskz_permutexvar_epi32(0xFFFF, words, pixels.raw);
    quads.raw = _mm512_mask_shuffle_epi8(quads.raw, keep_, blocks, order<kQuad>().raw);
#else
    quads.raw = vqtbx1q_u8(quads.raw, pixels.raw, keep_);
#endif
  }

 private:
  // Where each byte of the quads lies among four pixels of this many channels.
  template <int kChannels>
  static HWY_INLINE Vec<uint8_t> order() {
    static constexpr auto kOrder = [] {
      struct {
        HWY_ALIGN uint8_t bytes[kQuad * kLanes];
      } order{};
      for (int i = 0; i < kQuad * kLanes; ++i) order.bytes[i] = i % kQuad * kChannels + i / kQuad % kChannels;
      return order;
    }();
    return hn::Load(kU8, kOrder.bytes);
  }

#if defined(__AVX512VNNI__)
  __mmask64 keep_;
#else
  uint8x16_t keep_;  // the order, but out of range for the pixels that are outside
#endif
};

// Quads start at even columns, so a window starts on a quad's first or second pixel: its shift. It spans one or two.
constexpr int shifts_for(int stride) { return stride == 1 ? 2 : 1; }
int quads_for(const Slide& across) { return (across.size + shifts_for(across.stride) - 1 + kQuad - 1) / kQuad; }

// Packed: this, a vector of biases, one of scales, and for each row of taps a vector for each shift and quad.
// A weight less its zero point may need up to three int8, and then its row of taps comes again with what is left.
constexpr int kMostPasses = 3;
struct alignas(64) Header {
  uint8_t count;
  uint8_t rows[kMostPasses * ByteDepthwiseKernels::kLargestWindow];
};

int passes_for(const Encoding& encoding) {
  const int zero = encoding.zero + (encoding.format == Format::kInt8 ? 128 : 0);
  return zero == 128 ? 1 : (zero == 0 ? kMostPasses : 2);
}

size_t packed_bytes(const DepthwiseFilters& filters) {
  const size_t row = static_cast<size_t>(shifts_for(filters.across.stride)) * quads_for(filters.across);
  const size_t bytes =
      sizeof(Header) + (2 + row * passes_for(filters.encoding) * filters.down.size) * sizeof(Vec<int32_t>);
  return (bytes + alignof(Header) - 1) / alignof(Header) * alignof(Header);
}

void pack(const DepthwiseFilters& filters, int first_channel, std::byte* packed) {
  const int size = filters.across.size;
  auto* vectors = reinterpret_cast<int32_t*>(packed + sizeof(Header));
  int32_t* next = vectors + 2 * kLanes;
  Header header{};
  Vec<int32_t> sum = hn::Zero(kI32);
  for (int row = 0; row < filters.down.size; ++row) {
    Vec<int32_t> left[ByteDepthwiseKernels::kLargestWindow];
    for (int tap = 0; tap < size; ++tap) {
      left[tap] = hn::ConvertTo(kI32, load_tap(filters, row * size + tap, first_channel));
      sum = hn::Add(sum, left[tap]);
    }
    for (bool more = true; more;) {
      more = false;
      Vec<int32_t> words[2][2] = {{hn::Zero(kI32), hn::Zero(kI32)}, {hn::Zero(kI32), hn::Zero(kI32)}};
      for (int tap = 0; tap < size; ++tap) {
        const Vec<int32_t> part = hn::Min(hn::Max(left[tap], hn::Set(kI32, INT8_MIN)), hn::Set(kI32, INT8_MAX));
        left[tap] = hn::Sub(left[tap], part);
        more = more || !hn::AllTrue(kI32, hn::Eq(left[tap], hn::Zero(kI32)));
        for (int shift = 0; shift < 2; ++shift) {
          Vec<int32_t>& word = words[shift][(tap + shift) / kQuad];
          word = hn::Or(word, hn::ShiftLeftSame(hn::And(part, hn::Set(kI32, 0xFF)), (tap + shift) % kQuad * 8));
        }
      }
      for (int shift = 0; shift < shifts_for(filters.across.stride); ++shift) {
        for (int quad = 0; quad < quads_for(filters.across); ++quad, next += kLanes)
          hn::Store(words[shift][quad], kI32, next);
      }
      header.rows[header.count++] = static_cast<uint8_t>(row);
    }
  }
  std::memcpy(packed, &header, sizeof header);
  const Vec<int32_t> bias = load_channels<int32_t>(filters, filters.bias, first_channel);
  hn::Store(hn::Sub(bias, hn::Mul(sum, hn::Set(kI32, filters.input_zero))), kI32, vectors);
  hn::Store(load_channels<float>(filters, filters.scales, first_channel), kF32,
            reinterpret_cast<float*>(vectors + kLanes));
}

// A strip of kPixels columns, under windows that span kQuads quads.
template <int kPixels, int kQuads, int kStride>
class QuadStrip {
 public:
  HWY_INLINE QuadStrip(const DepthwiseBand& band, int x, const std::byte* padding) : band_(band), padding_(padding) {
    NNSHIM_UNROLL for (int load = 0; load < kLoads; ++load) {
      const int column = x * kStride - band.across.padding + 2 * load;
      loaders_[load] = QuadLoader(-column, band.input_width - column);
    }
  }

  HWY_INLINE void convolve(const Cursor& top) const {
    const auto& header = *reinterpret_cast<const Header*>(top.packed);
    const Epilogue& epilogue = *band_.epilogue;
    if constexpr (kPixels >= kQuarters) {
      if (band_.down.size == kUsualHeight && header.count == kUsualHeight && band_.down.stride == kStride &&
          band_.down.dilation == 1 && is_plain(epilogue, top.channels, 1) && is_byte(epilogue.output.format)) {
        return convolve_usual(top);
      }
    }
    Row row = blank_row();
    each_row(band_, top, [&](const Cursor& at) NNSHIM_INLINE {
      Sums sums = start(vector(at, kBiases));
      for (int i = 0; i < header.count; ++i) {
        load(at, header.rows[i] * band_.down.dilation, row);
        add(row, taps(at, i), sums);
      }
      Vec<float> reals[kPixels][1];
      NNSHIM_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) reals[pixel][0] = hn::ConvertTo(kF32, sums.of[pixel]);
      finish_quantized(epilogue, reals, at.packed + sizeof(Header) + sizeof(Vec<float>), at.places, at.channels);
    });
  }

 private:
  static constexpr int kShifts = shifts_for(kStride);
  static constexpr int kLoads = (kPixels - 1) / kShifts + 1 + 2 * (kQuads - 1);  // one at each even column
  static constexpr int kUsualHeight = 2 * kQuads + 1;                            // of a square window
  static constexpr int kSharedRow = kUsualHeight - 1 - kStride;                  // the last of the window above
  enum : uint8_t { kBiases, kScales, kWeights };                                 // among the packed vectors

  struct Row {
    Vec<uint8_t> quads[kLoads];
  };
  struct Taps {
    Vec<int32_t> of[kShifts * kQuads];
  };
  struct Sums {
    Vec<int32_t> of[kPixels];
  };

  // A square window, and bytes straight from the sums. What does not change from row to row stays in registers.
  HWY_INLINE void convolve_usual(const Cursor& top) const {
    const Epilogue epilogue = *band_.epilogue;
    const Vec<float> scale = hn::BitCast(kF32, vector(top, kScales));
    const Vec<float> origin = hn::Set(kF32, epilogue.origin);
    const auto finish = [&](const Sums& sums, const RowPlaces& places) NNSHIM_INLINE {
      Vec<float> results[kPixels][1];
      NNSHIM_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) {
        results[pixel][0] = packable(hn::ConvertTo(kF32, sums.of[pixel]), scale, origin);
      }
      store_bytes(epilogue, results, places);
    };
    if constexpr (kQuads == 1 && kStride == 1) {
      keeping_all_rows(top, finish);
    } else {
      keeping_one_row(top, finish);
    }
  }

  // A small window's weights fit in registers, beside the rows that it shares with the next.
  HWY_INLINE void keeping_all_rows(const Cursor& top, auto finish) const {
    const Vec<int32_t> bias = vector(top, kBiases);
    Row rows[kUsualHeight];
    Taps kept[kUsualHeight];
    NNSHIM_UNROLL for (int i = 0; i < kUsualHeight; ++i) {
      kept[i] = taps(top, i);
      rows[i] = blank_row();
      if (i > 0) load(top, i - 1, rows[i]);
    }
    each_row(band_, top, [&](const Cursor& at) NNSHIM_INLINE {
      Sums sums = start(bias);
      NNSHIM_UNROLL for (int i = 0; i < kUsualHeight; ++i) {
        i + 1 < kUsualHeight ? void(rows[i] = rows[i + 1]) : load(at, i, rows[i]);
        add(rows[i], kept[i], sums);
      }
      finish(sums, at.places);
    });
  }

  // Without a stride, two rows of output share nearly all of their input, and are computed together.
  HWY_INLINE void keeping_one_row(Cursor at, auto finish) const {
    Row row = blank_row();
    load(at, kSharedRow, row);
    int left = band_.rows;
    if constexpr (kStride == 1) {
      for (; left >= 2; left -= 2) next_rows<2>(at, row, finish);
    }
    for (; left > 0; --left) next_rows<1>(at, row, finish);
  }

  // `row` comes with the window's kSharedRow, and leaves with that of the next.
  template <int kRows>
  HWY_INLINE void next_rows(Cursor& at, Row& row, auto finish) const {
    Sums sums[kRows];
    NNSHIM_UNROLL for (Sums& each : sums) each = start(vector(at, kBiases));
    const auto add_row = [&](int below) NNSHIM_INLINE {
      NNSHIM_UNROLL for (int output = 0; output < kRows; ++output) {
        const int tap = below - output * kStride;
        if (!is_inside(tap, kUsualHeight)) continue;
        // The weights are loaded afresh, for want of registers to keep them in.
        asm volatile("" : "+r"(at.packed));
        add(row, taps(at, tap), sums[output]);
        NNSHIM_UNROLL for (auto& sum : sums[output].of) finish_here(sum);
      }
    };
    add_row(kSharedRow);
    NNSHIM_UNROLL for (int below = 0; below < kUsualHeight + (kRows - 1) * kStride; ++below) {
      if (below == kSharedRow) continue;
      load(at, below, row);
      add_row(below);
    }
    NNSHIM_UNROLL for (const Sums& each : sums) {
      finish(each, at.places);
      move_down(band_, at);
    }
  }

  static HWY_INLINE Vec<int32_t> vector(const Cursor& at, ptrdiff_t index) {
    return hn::Load(kI32, reinterpret_cast<const int32_t*>(at.packed + sizeof(Header)) + index * kLanes);
  }

  static HWY_INLINE Taps taps(const Cursor& at, ptrdiff_t row) {
    Taps taps;
    NNSHIM_UNROLL for (int i = 0; i < kShifts * kQuads; ++i) taps.of[i] =
        vector(at, kWeights + row * kShifts * kQuads + i);
    return taps;
  }

  static HWY_INLINE Sums start(Vec<int32_t> bias) {
    Sums sums;
    NNSHIM_UNROLL for (auto& sum : sums.of) sum = bias;
    return sums;
  }

  // The zero point, which the padding at the sides keeps through every load.
  HWY_INLINE Row blank_row() const {
    Row row;
    NNSHIM_UNROLL for (auto& quads : row.quads) quads = hn::Set(kU8, static_cast<uint8_t>(band_.input_zero));
    return row;
  }

  HWY_INLINE void load(const Cursor& at, int below, Row& row) const {
    const std::byte* from = in_register(
        is_inside(at.y + below, band_.input_height) ? at.input + below * band_.input_strides.row : padding_);
    NNSHIM_UNROLL for (int i = 0; i < kLoads; ++i) loaders_[i](from + 2 * i * kLanes, row.quads[i]);
  }

  static HWY_INLINE void add(const Row& row, const Taps& taps, Sums& sums) {
    NNSHIM_UNROLL for (int load = 0; load < kLoads; ++load) {
      NNSHIM_UNROLL for (int i = 0; i < kShifts * kQuads; ++i) {
        const int pixel = (load - 2 * (i % kQuads)) * kShifts + i / kQuads;
        if (pixel < 0 || pixel >= kPixels) continue;
        sums.of[pixel] = dot_quads(hn::BitCast(kI32, row.quads[load]), taps.of[i], sums.of[pixel]);
      }
    }
  }

  const DepthwiseBand& band_;
  const std::byte* padding_;
  QuadLoader loaders_[kLoads];
};

template <int kPixels, int kQuads, int kStride>
[[gnu::flatten]] void convolve_strip(const DepthwiseBand& shared, int x, int /*spacing*/) {
  const DepthwiseBand band = shared;  // a copy, which no store can alias
  // Stands for the rows above and below the image.
  Vec<uint8_t> padding[(kPixels * kStride + 2 * kQuad * kQuads) / kQuad];
  for (auto& pixels : padding) pixels = hn::Set(kU8, static_cast<uint8_t>(band.input_zero));
  const QuadStrip<kPixels, kQuads, kStride> strip(band, x, reinterpret_cast<const std::byte*>(padding));
  each_vector(band, x, 1, [&](const Cursor& top) { strip.convolve(top); });
}

template <int kQuads, int kStride>
constexpr Strip kStrips[kWidestStrip] = {convolve_strip<1, kQuads, kStride>, convolve_strip<2, kQuads, kStride>,
                                         convolve_strip<3, kQuads, kStride>, convolve_strip<4, kQuads, kStride>,
                                         convolve_strip<5, kQuads, kStride>, convolve_strip<6, kQuads, kStride>,
                                         convolve_strip<7, kQuads, kStride>, convolve_strip<8, kQuads, kStride>};

void convolve(const DepthwiseBand& band) {
  const bool is_narrow = quads_for(band.across) == 1;
  if (band.across.stride == 1) return convolve_strips(band, is_narrow ? kStrips<1, 1> : kStrips<2, 1>, 1);
  convolve_strips(band, is_narrow ? kStrips<1, 2> : kStrips<2, 2>, 1);
}

}  // namespace

NNSHIM_EXPORT_KERNELS(ByteDepthwiseKernels, Depthwise{packed_bytes, pack, convolve})

}  // namespace nnshim::kernels

#else

namespace nnshim::kernels {

NNSHIM_EXPORT_KERNELS(ByteDepthwiseKernels, Depthwise{})

}  // namespace nnshim::kernels

#endif

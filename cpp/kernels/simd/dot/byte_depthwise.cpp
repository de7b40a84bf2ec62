#include "kernels/depthwise.h"
#include "kernels/simd/simd.h"

#if defined(__AVX512VBMI__) || defined(__ARM_FEATURE_DOTPROD)

#include <type_traits>

#include "kernels/simd/dot/arithmetic.h"
#include "kernels/simd/strips.h"

namespace nnshim::kernels {
namespace {

// A quad is four neighbouring pixels of one channel in each lane.
constexpr int kQuad = 4;
constexpr Tag<uint8_t> kU8;

// Makes quads from memory, with the zero point in place of the pixels that are outside the image.
class QuadLoader {
 public:
  QuadLoader() = default;
  // Only the pixels in [first, end) are inside.
  QuadLoader(int first, int end) {
    const uint64_t inside =
        (0xFU << HWY_MIN(HWY_MAX(first, 0), kQuad)) & (0xFU >> (kQuad - HWY_MIN(HWY_MAX(end, 0), kQuad)));
#if defined(__AVX512VBMI__)
    keep_ = inside * 0x1111'1111'1111'1111;
#else
    keep_ = vornq_u8(order().raw, vtstq_u8(vreinterpretq_u8_u32(vdupq_n_u32(0x08040201)), vdupq_n_u8(inside)));
#endif
  }

  static HWY_INLINE Vec<uint8_t> order() {
    const Vec<uint32_t> lane = hn::Iota(Tag<uint32_t>(), 0);
    const Vec<uint32_t> pixels = hn::Set(Tag<uint32_t>(), 0x03020100U * kLanes);
    return hn::BitCast(kU8, hn::Add(hn::Mul(lane, hn::Set(Tag<uint32_t>(), 0x01010101)), pixels));
  }

  HWY_INLINE Vec<int32_t> operator()(const std::byte* from, [[maybe_unused]] Vec<uint8_t> order,
                                     Vec<uint8_t> zero) const {
    const Vec<uint8_t> pixels = hn::LoadU(kU8, reinterpret_cast<const uint8_t*>(from));
#if defined(__AVX512VBMI__)
    return Vec<int32_t>{_mm512_mask_permutexvar_epi8(zero.raw, keep_, order.raw, pixels.raw)};
#else
    return hn::BitCast(kI32, Vec<uint8_t>(vqtbx1q_u8(zero.raw, pixels.raw, keep_)));
#endif
  }

 private:
#if defined(__AVX512VBMI__)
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

template <int kPixels, int kQuads, int kStride>
[[gnu::flatten]] void convolve_strip(const DepthwiseBand& shared, int x, int /*spacing*/) {
  constexpr int kShifts = shifts_for(kStride);
  constexpr int kLoads = (kPixels - 1) / kShifts + 1 + 2 * (kQuads - 1);  // one at each even column
  constexpr int kUsualHeight = 2 * kQuads + 1;                            // of a square window
  const DepthwiseBand band = shared;                                      // a copy, which no store can alias
  const Vec<uint8_t> order = QuadLoader::order();
  const Vec<uint8_t> zero = hn::Set(kU8, static_cast<uint8_t>(band.input_zero));
  const ptrdiff_t tap_row_step = band.input_strides.row * band.down.dilation;
  // How many first rows have the usual window wholly inside the image.
  const int inner_rows =
      band.down.size == kUsualHeight ? HWY_MAX(band.input_height - (kUsualHeight - 1) * band.down.dilation, 0) : 0;

  QuadLoader loaders[kLoads];
  NNSHIM_UNROLL for (int load = 0; load < kLoads; ++load) {
    const int column = x * kStride - band.across.padding + 2 * load;
    loaders[load] = QuadLoader(-column, band.input_width - column);
  }

  const auto compute = [&](const std::byte* input, int y, const std::byte* packed, RowPlaces places,
                           TileChannels channels) {
    const auto& header = *reinterpret_cast<const Header*>(packed);
    const auto* weights = reinterpret_cast<const int32_t*>(packed + sizeof(Header));
    Vec<int32_t> sums[kPixels];
    NNSHIM_UNROLL for (auto& sum : sums) sum = hn::Load(kI32, weights);
    weights += 2 * kLanes;

    const auto add_taps = [&](const std::byte* row, auto is_in_image) {
      Vec<int32_t> taps[kShifts * kQuads];
      NNSHIM_UNROLL for (int i = 0; i < kShifts * kQuads; ++i, weights += kLanes) taps[i] = hn::Load(kI32, weights);
      NNSHIM_UNROLL for (int load = 0; load < kLoads; ++load) {
        const Vec<int32_t> quads =
            is_in_image ? loaders[load](row + 2 * load * kLanes, order, zero) : hn::BitCast(kI32, zero);
        NNSHIM_UNROLL for (int i = 0; i < kShifts * kQuads; ++i) {
          const int pixel = (load - 2 * (i % kQuads)) * kShifts + i / kQuads;
          if (pixel >= 0 && pixel < kPixels) sums[pixel] = dot_quads(quads, taps[i], sums[pixel]);
        }
      }
    };
    if (kPixels >= 6 && header.count == kUsualHeight && is_inside(y, inner_rows)) {
      NNSHIM_UNROLL for (int row = 0; row < kUsualHeight; ++row) add_taps(input + row * tap_row_step, std::true_type());
    } else {
      for (int i = 0; i < header.count; ++i) {
        const bool is_in_image = is_inside(y + header.rows[i] * band.down.dilation, band.input_height);
        is_in_image ? add_taps(input + header.rows[i] * tap_row_step, std::true_type())
                    : add_taps(input, std::false_type());
      }
    }

    Vec<float> reals[kPixels][1];
    NNSHIM_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) reals[pixel][0] = hn::ConvertTo(kF32, sums[pixel]);
    finish_quantized(*band.epilogue, reals, packed + sizeof(Header) + sizeof(Vec<float>), places, channels);
  };
  walk_strip(band, x, 1, compute);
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

#include "kernels/gemm.h"

#include <type_traits>

#include "kernels/simd/dot/arithmetic.h"
#include "kernels/simd/dot/deep_sums.h"
#include "kernels/simd/dot/endings.h"
#include "kernels/simd/dot/packing.h"
#include "kernels/simd/epilogue.h"

namespace nnshim::kernels {
namespace {

// A tile's pixels. Where the arithmetic takes pixels in pairs, a lone one is computed twice.
template <int kDistinct>
struct TilePlaces {
  std::byte* first_output;
  const std::byte* first_residual;
  const Pixel* pixels;

  const Pixel& at(int pixel) const { return pixels[pixel < kDistinct ? pixel : 0]; }
  std::byte* output(int pixel) const { return first_output + at(pixel).output; }
  const std::byte* residual(int pixel) const { return first_residual + at(pixel).residual; }
};

// Takes a tile through a panel's steps. Meanwhile it fetches a vector's weights for each step, from `prefetch` on.
template <class Arithmetic, int kDistinct, class Sums, int kPixels, int kVectors>
HWY_INLINE void add_steps(const PanelProduct& product, Sums (&sums)[kPixels][kVectors],
                          const std::byte* const (&inputs)[kPixels], const std::byte* weights,
                          const std::byte* prefetch) {
  using Sum = typename Arithmetic::Sum;
  constexpr int kBurst = Arithmetic::kBurst;
  constexpr ptrdiff_t kBytesPerStep = kVectors * kStepBytes<Arithmetic>;
  const std::byte* end = weights + product.steps * kBytesPerStep;
  const ptrdiff_t* offset = product.step_offsets;
  const auto advance = [&](int steps) NNSHIM_INLINE {
    if constexpr (kVectors > 1 && kDistinct > 1) {
      __builtin_prefetch(prefetch, 0, 2);
      prefetch += steps * kStepBytes<Arithmetic>;
    }
    weights += steps * kBytesPerStep;
  };

  if constexpr (kBurst > 1 && (kPixels > 1 || Arithmetic::kInput == Format::kFloat16)) {
    constexpr ptrdiff_t kInputBytes = Arithmetic::kInputBytes;
    typename DeepSums<Sums, kPixels, kVectors>::Memory memory;  // NOLINT(*-member-init): written before it is read
    DeepSums<Sums, kPixels, kVectors> deep_sums(memory);
    while (weights != end) {
      ptrdiff_t at = *offset;
      offset += product.run_steps;
      const ptrdiff_t bursts_end = at + product.run_steps / kBurst * kBurst * kInputBytes;
      const ptrdiff_t run_end = at + product.run_steps * kInputBytes;
      for (; at != bursts_end; at += kBurst * kInputBytes, advance(kBurst)) {
        deep_sums.make_room(sums, kBurst);
        Arithmetic::template step<kBurst>(sums, inputs, at, weights);
      }
      for (; at != run_end; at += kInputBytes, advance(1)) {
        deep_sums.make_room(sums, 1);
        Arithmetic::step(sums, inputs, at, weights);
      }
    }
    return deep_sums.finish(sums);
  }
  if constexpr (kPixels == 1 && std::is_same_v<Sum, int32_t>) {
    // One pixel has too few sums to hide the multiplier's latency, and integers may be added in any order.
    Sums others[kPixels][kVectors];
    NNSHIM_EACH_OF_TILE others[pixel][vector] = hn::Zero(Tag<Sum>());
    while (end - weights > 2 * kBytesPerStep) {
      Arithmetic::step(sums, inputs, *offset++, weights);
      Arithmetic::step(others, inputs, *offset++, weights + kBytesPerStep);
      advance(2);
    }
    NNSHIM_EACH_OF_TILE sums[pixel][vector] = hn::Add(sums[pixel][vector], others[pixel][vector]);
  }
  do {
    Arithmetic::step(sums, inputs, *offset++, weights);
    advance(1);
  } while (weights != end);
}

// Multiplies `tiles` tiles, the first of which starts at `pixels`.
template <class Arithmetic, int kDistinct, int kVectors, Ending kEnding = Ending::kAny>
[[gnu::noinline]] void multiply_tiles(const PanelProduct& product, const Pixel* pixels, int tiles) {
  using Sum = typename Arithmetic::Sum;
  using Sums = typename Arithmetic::Sums;
  constexpr int kPixels = whole(kDistinct, Arithmetic::kPixelsAtOnce) * Arithmetic::kPixelsAtOnce;
  constexpr ptrdiff_t kRowBytes = kVectors * sizeof(Vec<Sum>);
  constexpr ptrdiff_t kBytesPerStep = kVectors * kStepBytes<Arithmetic>;
  constexpr ptrdiff_t kPrefetchPerStep = kStepBytes<Arithmetic>;

  const std::byte* biases = product.panel + sizeof(PanelHeader);
  const std::byte* first_weights = biases + 2 * kRowBytes;
  const std::byte* next_panel = first_weights + product.steps * kBytesPerStep;
  for (int tile = 0; tile < tiles; ++tile, pixels += kDistinct) {
    const std::byte* inputs[kPixels];
    Sums sums[kPixels][kVectors];
    NNSHIM_EACH_OF_TILE {
      inputs[pixel] = product.input + pixels[pixel < kDistinct ? pixel : 0].input;
      sums[pixel][vector] = load_scalar<Sums>(biases + vector * sizeof(Sums));
    }
    Arithmetic::exchange(sums);

    // The first few tiles share out the fetching of what comes next: a panel of this layer, or of the one after it.
    const std::byte* prefetch = tile < kVectors ? next_panel + tile * product.steps * kPrefetchPerStep : first_weights;
    add_steps<Arithmetic, kDistinct>(product, sums, inputs, first_weights, prefetch);

    if constexpr (kEnding == Ending::kAny && std::is_same_v<typename Arithmetic::Weight, int8_t>) {
      const auto& header = *reinterpret_cast<const PanelHeader*>(product.panel);
      for (int extra = 0; extra < header.extra_steps; ++extra) {
        Arithmetic::step(sums, inputs, product.step_offsets[header.repeated_steps[extra]],
                         header.extra_weights + extra * kBytesPerStep);
      }
    }
    Arithmetic::exchange(sums);

    end_steps(sums);
    const TilePlaces<kDistinct> places{product.output, product.residual, pixels};
    const TileChannels channels{product.first_channel, product.channels};
    if constexpr (kEnding != Ending::kAny) {
      finish_as<kEnding>(*product.epilogue, sums, biases + kRowBytes, places);
    } else if constexpr (Arithmetic::kChannels < kLanes) {
      Vec<float> folded[kPixels][whole(kVectors, 2)];
      Arithmetic::fold(sums, folded);
      finish_floats(*product.epilogue, folded, places, channels);
    } else if constexpr (!std::is_same_v<Sum, int32_t>) {
      finish_floats(*product.epilogue, sums, places, channels);
    } else if (!product.epilogue->quantized) {
      store<float, kPixels, kVectors>(places, sizeof(Vec<Sum>),
                                      [&](int pixel, int vector) { return hn::BitCast(kF32, sums[pixel][vector]); });
    } else {
      Vec<float> reals[kPixels][kVectors];
      NNSHIM_EACH_OF_TILE reals[pixel][vector] = hn::ConvertTo(kF32, sums[pixel][vector]);
      finish_quantized(*product.epilogue, reals, biases + kRowBytes, places, channels);
    }
  }
}

template <class Arithmetic, int kPixels, int kVectors>
HWY_INLINE void multiply_full_tiles(const PanelProduct& product, const Pixel* pixels, int tiles) {
  if constexpr (Arithmetic::kInput == kPackedBytes) {
    switch (ending_of(product)) {
      case Ending::kByPixel:
        return multiply_tiles<Arithmetic, kPixels, kVectors, Ending::kByPixel>(product, pixels, tiles);
      case Ending::kByPlane:
        return multiply_tiles<Arithmetic, kPixels, kVectors, Ending::kByPlane>(product, pixels, tiles);
      case Ending::kWithResidual:
        return multiply_tiles<Arithmetic, kPixels, kVectors, Ending::kWithResidual>(product, pixels, tiles);
      case Ending::kAny: break;
    }
  }
  multiply_tiles<Arithmetic, kPixels, kVectors>(product, pixels, tiles);
}

template <class Arithmetic, int kVectors = Arithmetic::kMaxVectors>
void multiply(const PanelProduct& product) {
  if constexpr (kVectors > 1) {
    if (product.vectors < kVectors) return multiply<Arithmetic, kVectors - 1>(product);
  }
  constexpr int kFull = Arithmetic::most_pixels(kVectors);
  constexpr int kHalf = whole(kFull, 4) * 2;

  // The last tile of a size overlaps the one before it, rather than be partial.
  const int count = product.pixel_count;
  int done = count / kFull * kFull;
  if (done > 0) multiply_full_tiles<Arithmetic, kFull, kVectors>(product, product.pixels, count / kFull);
  if (count - done > kHalf && count > kFull) {
    return multiply_full_tiles<Arithmetic, kFull, kVectors>(product, product.pixels + count - kFull, 1);
  }
  for (; count - done > 1 && count >= kHalf; done += kHalf) {
    multiply_tiles<Arithmetic, kHalf, kVectors>(product, product.pixels + HWY_MIN(done, count - kHalf), 1);
  }
  if (done < count) multiply_tiles<Arithmetic, 1, kVectors>(product, product.pixels + done, count - done);
}

template <class Arithmetic>
constexpr Gemm gemm_of(Operands operands, decltype(Gemm::count_extra_steps) count, decltype(Gemm::pack) pack) {
  return {.operands = operands,
          .input = Arithmetic::kInput,
          .lanes = Arithmetic::kChannels,
          .vector_bytes = sizeof(Vec<float>),
          .max_vectors = Arithmetic::kMaxVectors,
          .step_depth = kStepDepth<Arithmetic>,
          .step_bytes = kStepBytes<Arithmetic>,
          .reads_runs = Arithmetic::kBurst > 1,
          .count_extra_steps = count,
          .pack = pack,
          .multiply = multiply<Arithmetic>};
}

constexpr Gemm kGemms[] = {
    gemm_of<FloatArithmetic>(kFloatOperands, count_no_extra_steps, pack_reals<float>),
    gemm_of<ByteArithmetic>(kByteOperands, count_extra_steps, pack_bytes),
#if defined(__ARM_FEATURE_FP16_VECTOR_ARITHMETIC)
    gemm_of<HalfArithmetic>(kHalfOperands, count_no_extra_steps, pack_reals<uint16_t>),
#elif defined(__AVX512F__)
    gemm_of<PairedFloatArithmetic>(kFloatOperands, count_no_extra_steps, pack_paired_floats),
#endif
};

}  // namespace

NNSHIM_EXPORT_KERNELS(GemmKernels, .all = kGemms)

}  // namespace nnshim::kernels

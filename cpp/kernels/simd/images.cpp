#include "kernels/images.h"

#include "kernels/simd/functions.h"
#include "kernels/simd/pooling.h"

namespace nnshim::kernels {
namespace {

void max_of_floats(const Element& input, const Element& output, const PoolRun& run) {
  const Reader<float> read(run.input, input, run.input_end);
  pool(
      run, splat(-kInfinity),
      [&](Floats best, size_t at, auto extent) NNSHIM_INLINE { return maximum(read(at, extent), best); },
      Writer<float>(run.output, output));
}

void max_of_bytes(const Element& input, const Element& output, const PoolRun& run) {
  const ByteOrder order(input, output);
  pool<ByteOrder::kLanes>(
      run, hn::Zero(ByteOrder::kTag),
      [&order, from = run.input, end = run.input_end](Vec<uint8_t> best, size_t at, auto extent)
          NNSHIM_INLINE { return hn::Max(best, order.read(from, at, extent, end)); },
      [&order, to = run.output](Vec<uint8_t> best, size_t at, auto extent)
          NNSHIM_INLINE { order.write(best, to, at, extent); });
}

template <class T>
void average(const Element& input, const Element& output, const PoolRun& run) {
  const Reader<T> read(run.input, input, run.input_end);
  const Writer<T> write(run.output, output);
  const Floats gain = splat(run.gain);
  pool(
      run, splat(0), [&](Floats sum, size_t at, auto extent) NNSHIM_INLINE { return sum + read(at, extent); },
      [&](Floats sum, size_t at, auto extent) NNSHIM_INLINE { write.scaled(sum, gain, at, extent); });
}

void l2_pool(const Element& input, const Element& output, const PoolRun& run) {
  const Reader<float> read(run.input, input, run.input_end);
  const Writer<float> write(run.output, output);
  const Floats gain = splat(run.gain);
  pool(
      run, splat(0),
      [&](Floats sum, size_t at, auto extent) NNSHIM_INLINE {
        const Floats x = read(at, extent);
        return hn::MulAdd(x, x, sum);
      },
      [&](Floats sum, size_t at, auto extent) NNSHIM_INLINE { write(hn::Sqrt(sum * gain), at, extent); });
}

PoolKernel max_pool(Format format) { return format == Format::kFloat32 ? max_of_floats : max_of_bytes; }
PoolKernel average_pool(Format format) { return format == Format::kFloat32 ? average<float> : average<uint8_t>; }

// With no difference of the two, which would turn an infinity into a NaN.
HWY_INLINE Floats blend(Floats low, Floats high, Floats fraction) {
  return hn::MulAdd(high, fraction, low * (splat(1) - fraction));
}

template <class T>
HWY_INLINE void blend_pixels_as(const Reader<T> read, const Blend* blends, size_t pixels, size_t channels,
                                float* output) {
  for (size_t pixel = 0; pixel < pixels; ++pixel, output += channels) {
    const Blend between = blends[pixel];
    const Floats fraction = splat(between.fraction);
    for_each_vector(channels, [&](size_t at, auto extent) NNSHIM_INLINE {
      // What a part writes too many, the next pixel overwrites.
      hn::StoreU(blend(read(between.low + at, extent), read(between.high + at, extent), fraction), kF32, output + at);
    });
  }
}

void blend_pixels(const Element& input, const void* row, const void* input_end, const Blend* blends, size_t pixels,
                  size_t channels, float* output) {
  if (input.format == Format::kFloat32) {
    blend_pixels_as(Reader<float>(row, input, input_end), blends, pixels, channels, output);
  } else {
    blend_pixels_as(Reader<uint8_t>(row, input, input_end), blends, pixels, channels, output);
  }
}

void blend_rows(const float* low, const float* high, float fraction, float gain, const Element& output, void* row,
                size_t count) {
  const auto blended = [&](size_t at, auto extent) NNSHIM_INLINE {
    return blend(load(kF32, low + at, extent), load(kF32, high + at, extent), splat(fraction));
  };
  if (output.format == Format::kFloat32) {
    for_each_vector(count, static_cast<float*>(row), [&](size_t at, auto extent) NNSHIM_INLINE {
      store(blended(at, extent), kF32, static_cast<float*>(row) + at, extent);
    });
  } else {
    const Writer<uint8_t> write(row, output);
    for_each_vector(count, [&](size_t at, auto extent)
                               NNSHIM_INLINE { write.scaled(blended(at, extent), splat(gain), at, extent); });
  }
}

}  // namespace

NNSHIM_EXPORT_KERNELS(ImageKernels, .max_pool = max_pool, .average_pool = average_pool, .l2_pool = l2_pool,
                      .blend_pixels = blend_pixels, .blend_rows = blend_rows)

}  // namespace nnshim::kernels

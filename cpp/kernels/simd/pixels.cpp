#include "kernels/pixels.h"

#include "kernels/simd/epilogue.h"

namespace nnshim::kernels {
namespace {

template <class To>
void recode_bytes(const uint8_t* from, Encoding encoding, To* to, int32_t to_zero, ptrdiff_t count) {
  constexpr Tag<To> kTo;
  constexpr hn::Rebind<uint8_t, Tag<To>> kFrom;
  constexpr ptrdiff_t kStep = hn::MaxLanes(kTo);
  const uint8_t flip = encoding.format == Format::kInt8 ? 0x80 : 0;
  const auto shift = hn::Set(kTo, static_cast<To>(to_zero - encoding.zero - flip));
  const auto convert = [&](auto bytes) {
    bytes = hn::Xor(bytes, hn::Set(kFrom, flip));
    if constexpr (sizeof(To) == 1) {
      return hn::Add(bytes, shift);
    } else {
      return hn::Add(hn::PromoteTo(kTo, bytes), shift);
    }
  };
  ptrdiff_t done = 0;
  for (; done + kStep <= count; done += kStep) hn::StoreU(convert(hn::LoadU(kFrom, from + done)), kTo, to + done);
  if (done < count) store_first(convert(load_first(kFrom, from + done, count - done)), kTo, to + done, count - done);
}

void recode(const std::byte* from, Encoding from_encoding, std::byte* to, Encoding to_encoding, ptrdiff_t count) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(from);
  if (from_encoding == to_encoding) {
    std::memcpy(to, from, count * size_of(to_encoding.format));
  } else if (to_encoding.format == Format::kInt16) {
    recode_bytes(bytes, from_encoding, reinterpret_cast<int16_t*>(to), to_encoding.zero, count);
  } else {
    recode_bytes(bytes, from_encoding, reinterpret_cast<uint8_t*>(to), to_encoding.zero, count);
  }
}

template <Format kFrom>
void spread_from(const std::byte* from, int32_t from_zero, ptrdiff_t channels, std::byte* to, ptrdiff_t to_stride,
                 ptrdiff_t pixels) {
  const Vec<float> zero = hn::Set(kF32, static_cast<float>(from_zero));
  for (; pixels > 0; --pixels, from += channels * size_of(kFrom), to += to_stride) {
    for (ptrdiff_t channel = 0; channel < channels; channel += kLanes) {
      const Vec<float> x = load_as_floats(kFrom, from + channel * size_of(kFrom));
      hn::StoreU(hn::Sub(x, zero), kF32, reinterpret_cast<float*>(to) + channel);
    }
  }
}

// Floats and halves keep their form.
void spread_reals(const std::byte* from, ptrdiff_t bytes, std::byte* to, ptrdiff_t to_stride, ptrdiff_t pixels) {
  for (; pixels > 0; --pixels, from += bytes, to += to_stride) {
    for (ptrdiff_t at = 0; at < bytes; at += sizeof(Vec<float>)) store_reals(load_floats(from + at), to + at);
  }
}

void spread(const std::byte* from, Encoding encoding, ptrdiff_t channels, std::byte* to, ptrdiff_t to_stride,
            ptrdiff_t pixels) {
  if (!is_byte(encoding.format)) return spread_reals(from, channels * size_of(encoding.format), to, to_stride, pixels);
  const auto kernel = encoding.format == Format::kInt8 ? spread_from<Format::kInt8> : spread_from<Format::kUInt8>;
  kernel(from, encoding.zero, channels, to, to_stride, pixels);
}

void to_planes(const std::byte* from, Encoding from_encoding, ptrdiff_t channels, std::byte* to, Encoding to_encoding,
               ptrdiff_t plane_stride, ptrdiff_t pixels) {
  constexpr Narrow<uint8_t> kBytes;
  const auto shift = hn::Set(kBytes, static_cast<uint8_t>(to_encoding.zero - from_encoding.zero));
  for (ptrdiff_t channel = 0; channel < channels; channel += kLanes, to += plane_stride) {
    const auto* source = reinterpret_cast<const uint8_t*>(from) + channel;
    for (ptrdiff_t x = 0; x < pixels; ++x) {
      hn::StoreU(hn::Add(hn::LoadU(kBytes, source + x * channels), shift), kBytes,
                 reinterpret_cast<uint8_t*>(to) + x * kLanes);
    }
  }
}

}  // namespace

NNSHIM_EXPORT_KERNELS(PixelKernels, .recode = recode, .spread = spread, .to_planes = to_planes)

}  // namespace nnshim::kernels

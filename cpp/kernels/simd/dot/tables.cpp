#include "kernels/maps.h"
#include "kernels/simd/streams.h"

namespace nnshim::kernels {
namespace {

constexpr Tag<uint8_t> kU8;

// Highway looks bytes up among 16 only; the wider lookups are intrinsics.
class Table {
 public:
#if defined(__AVX512VBMI__)
  HWY_INLINE explicit Table(const uint8_t* entries) {
    NNSHIM_UNROLL for (int i = 0; i < 4; ++i) parts_[i] = _mm512_loadu_si512(entries + 64 * i);
  }
  HWY_INLINE Vec<uint8_t> operator[](Vec<uint8_t> x) const {
    return {_mm512_mask_blend_epi8(_mm512_movepi8_mask(x.raw), _mm512_permutex2var_epi8(parts_[0], x.raw, parts_[1]),
                                   _mm512_permutex2var_epi8(parts_[2], x.raw, parts_[3]))};
  }

 private:
  __m512i parts_[4];
#elif defined(__aarch64__)
  HWY_INLINE explicit Table(const uint8_t* entries) {
    NNSHIM_UNROLL for (int i = 0; i < 4; ++i) parts_[i] = vld1q_u8_x4(entries + 64 * i);
  }
  HWY_INLINE Vec<uint8_t> operator[](Vec<uint8_t> x) const {
    uint8x16_t found = vqtbl4q_u8(parts_[0], x.raw);
    NNSHIM_UNROLL for (int i = 1; i < 4; ++i) found = vqtbx4q_u8(found, parts_[i], vsubq_u8(x.raw, vdupq_n_u8(64 * i)));
    return Vec<uint8_t>(found);
  }

 private:
  uint8x16x4_t parts_[4];
#else
  // A negative index finds 0. So an index that falls by 16 at each step finds the rows of its half of the table up to
  // its own, and each row is kept as its difference from the one before.
  HWY_INLINE explicit Table(const uint8_t* entries) {
    NNSHIM_UNROLL for (int i = 0; i < 16; ++i) {
      rows_[i] = hn::LoadDup128(kU8, entries + 16 * i);
      if (i % 8 != 0) rows_[i] = rows_[i] ^ hn::LoadDup128(kU8, entries + 16 * (i - 1));
    }
  }
  HWY_INLINE Vec<uint8_t> operator[](Vec<uint8_t> x) const {
    return find(rows_, x) ^ find(rows_ + 8, x ^ hn::Set(kU8, 0x80));
  }

 private:
  static HWY_INLINE Vec<uint8_t> find(const Vec<uint8_t>* rows, Vec<uint8_t> x) {
    constexpr Tag<int8_t> kI8;
    Vec<uint8_t> found = hn::Zero(kU8);
    NNSHIM_UNROLL for (int i = 0; i < 8; ++i) {
      const Vec<int8_t> index = hn::BitCast(kI8, x);
      found = found ^ hn::TableLookupBytesOr0(rows[i], x);
      x = hn::BitCast(kU8, hn::SaturatedSub(index, hn::Set(kI8, 16)));
    }
    return found;
  }

  Vec<uint8_t> rows_[16];
#endif
};

void look_up(const MapParams& params, const void* const* inputs, void* output, size_t count) {
  const Table table(params.table);
  const auto* from = static_cast<const uint8_t*>(inputs[0]);
  auto* to = static_cast<uint8_t*>(output);
  for_each_vector<hn::MaxLanes(kU8)>(count, to, [&](size_t at, auto extent) NNSHIM_INLINE {
    store(table[load(kU8, from + at, extent)], kU8, to + at, extent);
  });
}

}  // namespace

NNSHIM_EXPORT_KERNELS(TableKernels, .look_up = look_up)

}  // namespace nnshim::kernels

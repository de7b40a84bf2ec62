#include "kernels/moves.h"

#include "kernels/simd/streams.h"
#include "kernels/simd/transpose.h"

namespace nnshim::kernels {
namespace {

constexpr size_t kVectorBytes = sizeof(Floats);

// A number of bytes that one instruction moves.
template <size_t kBytes>
struct Chunk {
  static HWY_INLINE void copy(std::byte* to, const std::byte* from) {
    if constexpr (kBytes < 16) {
      std::memcpy(to, from, kBytes);
    } else {
      constexpr hn::CappedTag<uint8_t, kBytes> kTag;
      hn::StoreU(hn::LoadU(kTag, reinterpret_cast<const uint8_t*>(from)), kTag, reinterpret_cast<uint8_t*>(to));
    }
  }

  template <class T>
  static HWY_INLINE void fill(std::byte* to, T element) {
    if constexpr (kBytes < 16) {
      const uint64_t pattern = element * (~uint64_t{0} / static_cast<T>(~T{0}));
      std::memcpy(to, &pattern, kBytes);
    } else {
      constexpr hn::CappedTag<uint8_t, kBytes> kTag;
      const auto bytes = hn::BitCast(kTag, hn::Set(hn::CappedTag<T, kBytes / sizeof(T)>(), element));
      hn::StoreU(bytes, kTag, reinterpret_cast<uint8_t*>(to));
    }
  }

  // Covers a row of at least one chunk, and of less than two unless they are whole vectors.
  static HWY_INLINE void cover(size_t bytes, auto visit) {
    visit(0);
    if constexpr (kBytes == kVectorBytes) {
      for (size_t at = kBytes; at < bytes - kBytes; at += kBytes) visit(at);
    }
    if (bytes != kBytes) visit(bytes - kBytes);
  }
};

// Calls `visit` with the largest Chunk that fits in `bytes`.
template <size_t kBytes = kVectorBytes>
HWY_INLINE void with_chunk(size_t bytes, auto visit) {
  if constexpr (kBytes > 1) {
    if (bytes < kBytes) return with_chunk<kBytes / 2>(bytes, visit);
  }
  visit(Chunk<kBytes>{});
}

HWY_INLINE void copy_rows(const RowMove move, auto source_row) {
  constexpr size_t kWorthACall = 2048;
  const auto each_row = [&](auto copy_row) NNSHIM_INLINE {
    std::byte* to = move.to;
    for (size_t row = 0; row < move.rows; ++row, to += move.to_stride) {
      copy_row(to, move.from + source_row(row) * move.from_stride);
    }
  };
  if (move.row_bytes >= kWorthACall) {
    return each_row([&](std::byte* to, const std::byte* from) NNSHIM_INLINE { std::memcpy(to, from, move.row_bytes); });
  }
  with_chunk(move.row_bytes, [&](auto chunk) NNSHIM_INLINE {
    each_row([&](std::byte* to, const std::byte* from) NNSHIM_INLINE {
      chunk.cover(move.row_bytes, [&](size_t at) NNSHIM_INLINE { chunk.copy(to + at, from + at); });
    });
  });
}

void copy(const RowMove& move) {
  copy_rows(move, [](size_t row) { return static_cast<ptrdiff_t>(row); });
}

void gather(const RowMove& move, const int32_t* indices) {
  copy_rows(move, [indices](size_t row) { return ptrdiff_t{indices[row]}; });
}

template <class T>
void repeat_as(const RowMove move) {
  with_chunk(move.row_bytes, [&](auto chunk) NNSHIM_INLINE {
    const std::byte* from = move.from;
    std::byte* to = move.to;
    for (size_t row = 0; row < move.rows; ++row, from += move.from_stride, to += move.to_stride) {
      T element;
      std::memcpy(&element, from, sizeof element);
      chunk.cover(move.row_bytes, [&](size_t at) NNSHIM_INLINE { chunk.fill(to + at, element); });
    }
  });
}

void repeat(const RowMove& move, size_t element_size) {
  switch (element_size) {
    case 1: return repeat_as<uint8_t>(move);
    case 2: return repeat_as<uint16_t>(move);
    case 4: return repeat_as<uint32_t>(move);
    default: return repeat_as<uint64_t>(move);
  }
}

// Tiles at the edges overlap their neighbours.
template <class D>
void transpose_tiles(D d, const RowMove move) {
  constexpr ptrdiff_t kSize = sizeof(hn::TFromD<D>);
  constexpr ptrdiff_t kHeight = hn::MaxLanes(D());
  constexpr hn::Repartition<uint8_t, D> kBytes;
  constexpr ptrdiff_t kLine = 64;
  constexpr ptrdiff_t kBand = 64;  // rows, whose cache lines stay loaded while their tiles are done
  const auto rows = static_cast<ptrdiff_t>(move.rows);
  const auto bytes = static_cast<ptrdiff_t>(move.row_bytes);
  for (ptrdiff_t band = 0; band < rows; band += kBand) {
    for (ptrdiff_t line = 0; line < bytes; line += kLine) {
      for (ptrdiff_t next_row = band; next_row < HWY_MIN(band + kBand, rows); next_row += kHeight) {
        const ptrdiff_t row = HWY_MIN(next_row, rows - kHeight);
        for (ptrdiff_t next = line; next < HWY_MIN(line + kLine, bytes); next += 16) {
          const ptrdiff_t at = HWY_MIN(next, bytes - 16);
          const std::byte* from = move.from + row * move.from_stride + at;
          auto* to = reinterpret_cast<uint8_t*>(move.to + at / kSize * move.to_stride + row * kSize);
          transpose_tile(
              d, [&](int i) NNSHIM_INLINE { return from + i * move.from_stride; },
              [&](int i, auto column)
                  NNSHIM_INLINE { hn::StoreU(hn::BitCast(kBytes, column), kBytes, to + i * move.to_stride); });
        }
      }
    }
  }
}

// Between `kPlanes` planes and `count` packed pixels.
template <class T, int kPlanes, bool kPacks>
void interleave(const RowMove move, size_t count) {
  constexpr Tag<T> kTag;
  constexpr size_t kStep = hn::MaxLanes(kTag);
  for (size_t next = 0; next < count; next += kStep) {
    const size_t at = HWY_MIN(next, count - kStep);
    Vec<T> v[4];
    if constexpr (kPacks) {
      NNSHIM_UNROLL for (int i = 0; i < kPlanes; ++i) {
        v[i] = hn::LoadU(kTag, reinterpret_cast<const T*>(move.from + i * move.from_stride) + at);
      }
      T* to = reinterpret_cast<T*>(move.to) + at * kPlanes;
      if constexpr (kPlanes == 2) hn::StoreInterleaved2(v[0], v[1], kTag, to);
      if constexpr (kPlanes == 3) hn::StoreInterleaved3(v[0], v[1], v[2], kTag, to);
      if constexpr (kPlanes == 4) hn::StoreInterleaved4(v[0], v[1], v[2], v[3], kTag, to);
    } else {
      const T* from = reinterpret_cast<const T*>(move.from) + at * kPlanes;
      if constexpr (kPlanes == 2) hn::LoadInterleaved2(kTag, from, v[0], v[1]);
      if constexpr (kPlanes == 3) hn::LoadInterleaved3(kTag, from, v[0], v[1], v[2]);
      if constexpr (kPlanes == 4) hn::LoadInterleaved4(kTag, from, v[0], v[1], v[2], v[3]);
      NNSHIM_UNROLL for (int i = 0; i < kPlanes; ++i) {
        hn::StoreU(v[i], kTag, reinterpret_cast<T*>(move.to + i * move.to_stride) + at);
      }
    }
  }
}

// Returns whether it could.
template <class T, bool kPacks>
bool interleave_few(const RowMove& move, size_t planes, size_t count) {
  const ptrdiff_t pixel_stride = kPacks ? move.to_stride : move.from_stride;
  const auto misalignment = (reinterpret_cast<uintptr_t>(move.from) | reinterpret_cast<uintptr_t>(move.to) |
                             move.from_stride | move.to_stride) %
                            sizeof(T);
  if (static_cast<size_t>(pixel_stride) != planes * sizeof(T) || count * sizeof(T) < kVectorBytes ||
      misalignment != 0) {
    return false;
  }
  switch (planes) {
    case 2: interleave<T, 2, kPacks>(move, count); return true;
    case 3: interleave<T, 3, kPacks>(move, count); return true;
    case 4: interleave<T, 4, kPacks>(move, count); return true;
    default: return false;
  }
}

template <class T>
void transpose_as(const RowMove& move) {
  constexpr auto kSize = static_cast<ptrdiff_t>(sizeof(T));
  const size_t columns = move.row_bytes / kSize;
  if (interleave_few<T, true>(move, move.rows, columns) || interleave_few<T, false>(move, columns, move.rows)) return;
  if (move.row_bytes >= 16 && move.rows * kSize >= 16) {
    return with_chunk(move.rows * kSize, [&]<size_t kBytes>(Chunk<kBytes> /*height*/) {
      if constexpr (kBytes >= 16) transpose_tiles(hn::CappedTag<T, kBytes / kSize>(), move);
    });
  }
  // One element at a time, along the longer side.
  if (move.rows > columns) {
    for (ptrdiff_t column = 0; column < static_cast<ptrdiff_t>(columns); ++column) {
      copy({move.from + column * kSize, move.from_stride, move.to + column * move.to_stride, kSize, move.rows, kSize});
    }
  } else {
    for (ptrdiff_t row = 0; row < static_cast<ptrdiff_t>(move.rows); ++row) {
      copy({move.from + row * move.from_stride, kSize, move.to + row * kSize, move.to_stride, columns, kSize});
    }
  }
}

void transpose(const RowMove& move, size_t element_size) {
  switch (element_size) {
    case 1: return transpose_as<uint8_t>(move);
    case 2: return transpose_as<uint16_t>(move);
    case 4: return transpose_as<uint32_t>(move);
    default: return transpose_as<uint64_t>(move);
  }
}

}  // namespace

NNSHIM_EXPORT_KERNELS(MoveKernels, .copy = copy, .repeat = repeat, .gather = gather, .transpose = transpose)

}  // namespace nnshim::kernels

#include "backends/reference/fingerprint.h"

#include <bit>
#include <cstring>
#include <utility>

namespace nnshim::reference {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr uint64_t kPrime0 = 0xc3a5c85c97cb3127;
constexpr uint64_t kPrime1 = 0xb492b66fbe98f273;
constexpr uint64_t kPrime2 = 0x9ae16a3b2f90404f;

using std::rotr;

template <class T = uint64_t>
uint64_t load(const std::byte* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

uint64_t fold(uint64_t value) { return value ^ (value >> 47); }

uint64_t combine(uint64_t u, uint64_t v, uint64_t factor) {
  return fold((v ^ fold((u ^ v) * factor)) * factor) * factor;
}

uint64_t hash_up_to_64(const std::byte* begin, size_t size) {
  const std::byte* end = begin + size;
  const uint64_t factor = kPrime2 + size * 2;
  if (size == 0) return kPrime2;
  if (size < 4) {
    const uint64_t y = load<uint8_t>(begin) + (load<uint8_t>(begin + size / 2) << 8);
    const uint64_t z = size + (load<uint8_t>(end - 1) << 2);
    return fold(y * kPrime2 ^ z * kPrime0) * kPrime2;
  }
  if (size < 8) return combine(size + (load<uint32_t>(begin) << 3), load<uint32_t>(end - 4), factor);
  if (size <= 16) {
    const uint64_t a = load(begin) + kPrime2;
    const uint64_t b = load(end - 8);
    return combine(rotr(b, 37) * factor + a, (rotr(a, 25) + b) * factor, factor);
  }
  const uint64_t a = load(begin) * (size <= 32 ? kPrime1 : kPrime2);
  const uint64_t b = load(begin + 8);
  const uint64_t c = load(end - 8) * factor;
  const uint64_t y = rotr(a + b, 43) + rotr(c, 30) + load(end - 16) * kPrime2;
  const uint64_t z = combine(y, a + rotr(b + kPrime2, 18) + c, factor);
  if (size <= 32) return z;
  const uint64_t e = load(begin + 16) * factor;
  const uint64_t f = load(begin + 24);
  const uint64_t g = (y + load(end - 32)) * factor;
  const uint64_t h = (z + load(end - 24)) * factor;
  return combine(rotr(e + f, 43) + rotr(g, 30) + h, e + rotr(f + a, 18) + g, factor);
}

using Pair = std::pair<uint64_t, uint64_t>;

Pair mix_32_bytes(const std::byte* at, uint64_t a, uint64_t b) {
  a += load(at);
  const uint64_t sum = a + load(at + 8) + load(at + 16);
  return {sum + load(at + 24), rotr(b + a + load(at + 24), 21) + rotr(sum, 44) + a};
}

}  // namespace

uint64_t fingerprint64(std::span<const std::byte> bytes) {
  if (bytes.size() <= 64) return hash_up_to_64(bytes.data(), bytes.size());

  constexpr uint64_t kSeed = 81;
  uint64_t x = kSeed * kPrime2 + load(bytes.data());
  uint64_t y = kSeed * kPrime1 + 113;
  uint64_t z = fold(y * kPrime2 + 113) * kPrime2;
  Pair v;
  Pair w;
  const auto mix_64_bytes = [&](const std::byte* at, uint64_t factor, uint64_t weight) {
    x = rotr(x + y + v.first + load(at + 8), 37) * factor ^ w.second * weight;
    y = rotr(y + v.second + load(at + 48), 42) * factor + v.first * weight + load(at + 40);
    z = rotr(z + w.first, 33) * factor;
    v = mix_32_bytes(at, v.second * factor, x + w.first);
    w = mix_32_bytes(at + 32, z + w.second, y + load(at + 16));
    std::swap(z, x);
  };
  for (size_t at = 0; at + 64 < bytes.size(); at += 64) mix_64_bytes(&bytes[at], kPrime1, 1);

  const uint64_t factor = kPrime1 + (z & 0xff) * 2;
  w.first += (bytes.size() - 1) % 64;
  v.first += w.first;
  w.first += v.first;
  mix_64_bytes(bytes.last(64).data(), factor, 9);
  return combine(combine(v.first, w.first, factor) + fold(y) * kPrime0 + z, combine(v.second, w.second, factor) + x,
                 factor);
}

}  // namespace nnshim::reference

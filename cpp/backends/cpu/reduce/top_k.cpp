#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>

#include "backends/cpu/parallel.h"
#include "backends/cpu/select.h"

namespace nnshim::cpu {
namespace {

// An integer that is ordered as the elements are, with a NaN below them all.
int32_t rank_of(int32_t element) { return element; }
int32_t rank_of(float element) {
  if (std::isnan(element)) return INT32_MIN;
  const auto bits = std::bit_cast<int32_t>(element);
  return bits < 0 ? -(bits & INT32_MAX) : bits;
}

// How many candidates are gathered before the k best of them are picked.
int64_t capacity_for(int64_t k, int64_t length) { return std::min(std::max<int64_t>(2 * k, 16), length); }

// Of equal elements the first that it meets wins, so it reads the row from the back to reverse ties.
template <class T, bool kBackwards>
void top_k(const T* row, int64_t length, int64_t k, int64_t* keys, T* values, int32_t* indices) {
  const auto place = [&](int64_t i) { return kBackwards ? length - 1 - i : i; };
  constexpr int64_t kBlock = 16;
  const int64_t capacity = capacity_for(k, length);
  // Of two equal elements, the earlier has the larger key.
  const auto key_of = [&](int64_t i) { return (int64_t{rank_of(row[place(i)])} << 32) | (INT32_MAX - i); };
  const auto index_of = [](int64_t key) { return INT32_MAX - static_cast<int32_t>(key); };
  int64_t count = 0;
  for (; count < capacity; ++count) keys[count] = key_of(count);
  T threshold{};
  const auto keep_best = [&] {
    std::nth_element(keys, keys + k - 1, keys + count, std::greater());
    threshold = row[place(index_of(keys[k - 1]))];
    count = k;
  };
  keep_best();
  for (int64_t first = capacity; first < length; first += kBlock) {
    // Nearly every block is passed over by this loop, which compilers vectorize. A NaN on either side is not.
    int beaten = 0;
    if (first + kBlock <= length) {
      for (int64_t i = 0; i < kBlock; ++i) beaten += row[place(first + i)] <= threshold ? 1 : 0;
    }
    if (beaten == kBlock) continue;
    for (int64_t i = first; i < std::min(first + kBlock, length); ++i) {
      if (row[place(i)] <= threshold) continue;
      keys[count++] = key_of(i);
      if (count == capacity) keep_best();
    }
  }
  std::sort(keys, keys + count, std::greater());
  for (int64_t i = 0; i < k; ++i) {
    indices[i] = static_cast<int32_t>(place(index_of(keys[i])));
    values[i] = row[indices[i]];
  }
}

template <class T>
Choice run_top_k(const Shape& shape, const TopK& layer) {
  const int64_t k = layer.k;
  const auto rank_row = layer.reverse_ties ? top_k<T, true> : top_k<T, false>;
  const int64_t length = shape.innermost();
  const int64_t rows = shape.elements() / length;
  const auto kernel = [=](const KernelContext& context) {
    for_ranges(context.team(), rows, rows * length * 16, [&](int64_t begin, int64_t end, int thread) {
      for (int64_t row = begin; row < end; ++row) {
        rank_row(context.input<T>(0) + row * length, length, k, context.scratch<int64_t>(thread),
                 context.output<T>(0) + row * k, context.output<int32_t>(1) + row * k);
      }
    });
  };
  return run(kernel, capacity_for(k, length) * sizeof(int64_t));
}

Choice choose(const TopK& layer, const Site& site) {
  const TensorType& input = site.input(0);
  if (!input.channels && same_encoding(input, site.output(0)) && site.output(1).dtype == DType::kInt32) {
    switch (input.dtype) {
      case DType::kFloat32: return run_top_k<float>(input.shape, layer);
      case DType::kInt32: return run_top_k<int32_t>(input.shape, layer);
      case DType::kQInt8: return run_top_k<int8_t>(input.shape, layer);
      case DType::kQUInt8: return run_top_k<uint8_t>(input.shape, layer);
      default: break;
    }
  }
  return decline("no kernel from ", input, " to ", site.output(0), " and ", site.output(1));
}

}  // namespace

std::optional<Choice> select_top_k(const Site& site) {
  const auto* layer = site.layer().as<TopK>();
  return layer == nullptr ? std::nullopt : std::optional(choose(*layer, site));
}

}  // namespace nnshim::cpu

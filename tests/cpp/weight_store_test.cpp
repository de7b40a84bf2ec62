#include "backends/weight_store.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <memory>
#include <string>

namespace nnshim {
namespace {

struct Deriver {
  WeightStore store;
  int fills = 0;

  Bytes operator()(const std::string& recipe, const Bytes& source, size_t size = 8) {
    return store.derive(recipe, {&source, 1}, size, [&](std::byte* to) {
      ++fills;
      std::fill_n(to, size, source.data()[0]);
    });
  }
};

TEST_CASE("equal requests share their bytes while those last") {
  for (const bool shares : {false, true}) {
    Deriver derive{WeightStore(shares)};
    const Bytes source = Bytes::copy_of("a", 1);
    Bytes first = derive("pack", source);
    CHECK(derive("pack", source).data() == first.data());
    CHECK(derive.fills == 1);
    CHECK(derive("pack otherwise", source).data() != first.data());
    first = {};
    derive("pack", source);
    CHECK(derive.fills == 3);
  }
}

TEST_CASE("an address that is used again is not taken for its old contents") {
  Deriver derive{WeightStore(/*shares=*/false)};
  std::byte memory{1};
  const Bytes first = derive("pack", {&memory, 1, std::make_shared<int>()});
  memory = std::byte{2};
  const Bytes second = derive("pack", {&memory, 1});
  memory = std::byte{3};
  CHECK(derive("pack", {&memory, 1}).data()[0] == std::byte{3});
  CHECK(second.data()[0] == std::byte{2});
  CHECK(first.data()[0] == std::byte{1});
}

TEST_CASE("only a store that shares keeps sources alive") {
  for (const bool shares : {false, true}) {
    Deriver derive{WeightStore(shares)};
    Bytes source = Bytes::copy_of("a", 1);
    const std::weak_ptr<const void> owner = source.owner();
    const Bytes derived = derive("pack", source);
    source = {};
    CHECK(owner.expired() == !shares);
  }
}

TEST_CASE("derived bytes of any size are aligned and apart") {
  Deriver derive{WeightStore(/*shares=*/false)};
  std::vector<Bytes> results;
  for (size_t size = 0; size < 3'000'000; size = 2 * size + 1) {
    const auto mark = static_cast<std::byte>(results.size());
    results.push_back(derive("pack", {&mark, 1}, size));
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const auto bytes = results[i].as<uint8_t>();
    CHECK(reinterpret_cast<uintptr_t>(bytes.data()) % Buffer::kAlignment == 0);
    CHECK(std::count(bytes.begin(), bytes.end(), i) == std::ssize(bytes));
  }
}

}  // namespace
}  // namespace nnshim

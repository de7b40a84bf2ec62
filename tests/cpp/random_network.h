// Seeded networks with full-scale data, and the means to run and compare them.
#pragma once

#include <doctest/doctest.h>

#include <cmath>
#include <random>
#include <vector>

#include "graph/graph.h"
#include "runtime/program.h"

namespace nnshim::test {

class RandomNetwork {
 public:
  // With `exposed`, every layer's result is an output too, which leaves the cpu backend nothing to fuse.
  explicit RandomNetwork(unsigned seed, bool exposed = false) : random_(seed), exposed_(exposed) {}

  uint32_t between(int64_t low, int64_t high) { return static_cast<uint32_t>(low + random_() % (high - low + 1)); }
  bool one_in(int odds) { return between(1, odds) == 1; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

  // A type that covers about [-extent, extent].
  ElementType element(DType dtype, double extent) {
    if (!is_quantized(dtype)) return {dtype};
    const auto zero = static_cast<int32_t>(one_in(6) ? pick({0U, 128U, 255U}) : between(64, 192));
    return {dtype, static_cast<float>(extent / between(100, 156)), dtype == DType::kQUInt8 ? zero : zero - 128};
  }

  // Integers fill their type, and are often at its ends.
  Tensor tensor(const TensorType& type, double extent = 1) {
    std::vector<double> stored(type.elements());
    const int lowest = type.dtype == DType::kQUInt8 ? 0 : -128;
    for (double& x : stored) {
      const double unit = between(0, 2000) / 1000.0 - 1;
      x = is_quantized(type.dtype) ? lowest + static_cast<int>(one_in(8) ? pick({0U, 255U}) : between(0, 255))
                                   : (is_float(type.dtype) ? unit * extent : std::round(unit * extent));
    }
    return holding(type, stored);
  }

  ValueId given_input(Tensor given) { return graph_.add_input(inputs_.emplace_back(std::move(given)).type); }
  ValueId given_constant(Tensor given) { return graph_.add_constant(std::move(given)); }
  ValueId input(const TensorType& type, double extent = 1) { return given_input(tensor(type, extent)); }
  ValueId constant(const TensorType& type, double extent = 1) { return graph_.add_constant(tensor(type, extent)); }
  // An input that holds one number throughout.
  ValueId uniform_input(const TensorType& type, double stored) {
    return graph_.add_input(inputs_.emplace_back(uniform(type, stored)).type);
  }
  ValueId uniform_constant(const TensorType& type, double stored) { return graph_.add_constant(uniform(type, stored)); }
  TensorType type(ValueId value) const { return graph_.type(value); }

  ValueId add(Layer layer, std::vector<ValueId> inputs, const ElementType& output) {
    const ValueId result = graph_.add(std::move(layer), std::move(inputs), output);
    description_ += str(graph_.nodes().back().layer, " -> ", type(result), '\n');
    if (exposed_) graph_.add_output(result);
    return result;
  }

  std::vector<ValueId> add_node(Layer layer, std::vector<ValueId> inputs, const std::vector<ElementType>& outputs) {
    description_ += str(layer, " of ", type(inputs[0]), '\n');
    return graph_.nodes()[graph_.add_node(std::move(layer), std::move(inputs), outputs)].outputs;
  }

  void finish(ValueId result) { graph_.add_output(result); }
  const std::string& description() const { return description_; }

  // The last output, as stored. The buffers are exact in size, for a sanitizer to watch.
  std::vector<double> run(Backends backends, int threads = 1, bool relaxed = false) const {
    std::vector<std::vector<std::byte>> memory;
    std::vector<Argument> arguments;
    for (const auto& [type, data] : inputs_) {
      arguments.push_back({type.shape, memory.emplace_back(data.data(), data.data() + data.size()).data()});
    }
    void* last = nullptr;
    const auto place = [&](size_t index, const TensorType& type) -> void* {
      void* address = memory.emplace_back(type.bytes(), std::byte{0xFF}).data();
      return index + 1 == graph_.outputs().size() ? last = address : address;
    };
    compile(graph_, {std::move(backends), threads, relaxed})->run(arguments, place, {});
    return read_stored(type(graph_.outputs().back().value), last);
  }

 private:
  static Tensor holding(const TensorType& type, const std::vector<double>& stored) {
    const Buffer buffer(type.bytes());
    write_stored(stored, type, buffer.data());
    return {type, buffer.bytes()};
  }
  static Tensor uniform(const TensorType& type, double stored) {
    return holding(type, std::vector<double>(type.elements(), stored));
  }

  std::mt19937 random_;
  bool exposed_;
  Graph graph_;
  std::vector<Tensor> inputs_;
  std::string description_;
};

// NaN if either has one.
inline double largest_difference(const std::vector<double>& a, const std::vector<double>& b) {
  REQUIRE(a.size() == b.size());
  double largest = 0;
  for (size_t i = 0; i < a.size() && !std::isnan(largest); ++i) largest = std::max(std::abs(a[i] - b[i]), largest);
  return largest;
}

}  // namespace nnshim::test

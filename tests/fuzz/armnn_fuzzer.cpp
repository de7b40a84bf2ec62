// libFuzzer target: loads bytes as a .armnn file, saves the graph, and compiles and runs it on each backend.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>

#include "armnn/armnn.h"
#include "graph/cost.h"
#include "graph/rewrite.h"
#include "runtime/program.h"
#include "runtime/survey.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace nnshim {
namespace {

// A valid file may ask for minutes of honest work. Those are loaded and checked, but not run.
constexpr int64_t kMostElements = 20'000;
constexpr int64_t kMostMacs = 500'000;

int64_t total_elements(const Graph& graph) {
  int64_t elements = 0;
  for (const Value& value : graph.values()) elements += value.type.elements();
  return elements;
}

void run(const Graph& graph, const CompileOptions& options, const Bytes& noise) {
  int64_t macs = 0;
  for (const Support& support : survey(graph, options)) macs += std::min(support.macs, kMostMacs);
  if (macs >= kMostMacs || total_elements(graph) > kMostElements) return;

  // Blocks of exactly the right size, so that the sanitizer sees any step past their ends.
  std::vector<std::vector<std::byte>> memory;
  std::vector<Argument> arguments;
  for (const Port& input : graph.inputs()) {
    const TensorType& type = graph.type(input.value);
    std::vector<std::byte>& bytes = memory.emplace_back(std::max<size_t>(type.bytes(), 1));
    // Noise makes an index that is in range too rare.
    if (!is_integer(type.dtype) || noise.size() % 3 == 0) {
      for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = noise.data()[(i * 7) % noise.size()];
    }
    arguments.push_back({type.shape, bytes.data()});
  }
  const auto place = [&](size_t /*index*/, const TensorType& type) -> void* {
    return memory.emplace_back(type.bytes()).data();
  };
  compile(graph, options)->run(arguments, place, {});
}

template <class Work>
bool succeeds(const Work& work) {
  try {
    work();
    return true;
  } catch (const Error&) {
    return false;
  }
}

void exercise(const Bytes& file) {
  Graph graph;
  if (!succeeds([&] { graph = armnn::read(file); })) return;
  Bytes saved;
  // What was saved must load: an exception here is a finding.
  if (succeeds([&] { saved = armnn::serialize(graph); })) {
    armnn::read(saved);
    armnn::caveats(graph);
  }
  succeeds([&] { run(graph, {.backends = {&reference_backend()}}, file); });
  succeeds([&] { run(graph, {.backends = {&find_backend("cpu"), &reference_backend()}}, file); });
}

// Changing bytes seldom leaves the shapes in agreement, so few such files reach a kernel. This changes the graph.
class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  Graph mutate(const Graph& source) {
    old_size_ = 1 + below(8);
    new_size_ = one_in(2) ? old_size_ : pick<int64_t>({0, 1, 2, 3, 5, 8, 17, 33, 64});
    old_dtype_ = source.values().empty() ? DType::kBool : source.values()[below(source.values().size())].type.dtype;
    new_dtype_ = one_in(4) ? any_dtype() : old_dtype_;

    // A long graph is cut down, or some change would nearly always break it.
    std::span<const Node> nodes = source.nodes();
    if (nodes.size() > 8 && !one_in(8)) nodes = nodes.subspan(below(nodes.size()));
    if (nodes.size() < source.nodes().size()) nodes = nodes.first(std::min<size_t>(nodes.size(), 1 + below(4)));

    Rewriter copy(source);
    Graph& graph = copy.graph();
    for (const Node& node : nodes) {
      std::vector<ValueId> inputs = node.inputs;
      for (ValueId& input : inputs) {
        if (input != kNone && !copy.has(input)) copy.map(input, add_source(graph, source.value(input)));
        input = one_in(32) ? static_cast<ValueId>(below(graph.values().size())) : copy[input];
      }
      std::vector<ElementType> outputs;
      for (const ValueId output : node.outputs) outputs.push_back(mutate(source.type(output)));
      const NodeId id = graph.add_node(mutate(node.layer), inputs, outputs);
      for (size_t i = 0; i < outputs.size(); ++i) {
        copy.map(node.outputs[i], graph.nodes()[id].outputs[i]);
        if (&node == &nodes.back() || one_in(8)) graph.add_output(copy[node.outputs[i]]);
      }
    }
    return std::move(graph);
  }

 private:
  int64_t below(size_t bound) { return bound == 0 ? 0 : static_cast<int64_t>(random_() % bound); }
  bool one_in(size_t odds) { return below(odds) == 0; }
  template <class T>
  T pick(std::initializer_list<T> values) {
    return values.begin()[below(values.size())];
  }
  DType any_dtype() { return static_cast<DType>(below(static_cast<size_t>(DType::kQUInt16))); }

  TensorType mutate(TensorType type) {
    for (int axis = 0; axis < type.shape.rank(); ++axis) {
      if (type.shape[axis] == old_size_) type.shape[axis] = new_size_;
    }
    if (one_in(32)) type.shape.insert(0, 1);
    if (one_in(32) && type.shape.rank() > 0) type.shape.erase(0);
    if (type.dtype == old_dtype_) type.dtype = new_dtype_;
    if (one_in(32)) type.dtype = any_dtype();
    if (type.scale == 0 || one_in(16)) type.scale = pick({1e-44F, 1e-9F, 0x1p-11F, 0x1p-8F, 0.5F, 1.0F, 1e9F, 3e38F});
    if (one_in(16)) type.zero_point = pick({0, 1, -128, 127, 255, -32768, 32767});
    if (one_in(32) && type.shape.rank() > 0 && type.elements() < kMostElements) {
      const auto axis = static_cast<int>(below(type.shape.rank()));
      const std::vector<float> scales(std::min(type.shape[axis], kMostElements), type.scale);
      type.channels = std::make_shared<ChannelScales>(ChannelScales{axis, scales});
    }
    return type;
  }

  ValueId add_source(Graph& graph, const Value& old) {
    const TensorType type = mutate(old.type);
    if (old.constant.has_value() == one_in(16)) return graph.add_input(type);
    type.validate();
    require(type.elements() < kMostElements, "too large");
    const Buffer data(type.bytes());
    const size_t kept = old.constant ? old.constant->size() : 0;
    for (size_t i = 0; i < data.size(); ++i) data.data()[i] = kept > 0 ? old.constant->data()[i % kept] : std::byte{};
    return graph.add_constant({type, data.bytes()});
  }

  Layer mutate(const Layer& layer) {
    Layer result = layer;
    layer.visit(AllLayers{}, [&]<class L>(L changed) {
      L::fields(changed, [&](const char* /*name*/, auto& value) { change(value); });
      result = changed;
    });
    return result;
  }

  template <class T>
  void change(T& value) {
    if constexpr (std::is_same_v<T, float>) {
      constexpr float kInfinity = std::numeric_limits<float>::infinity();
      if (one_in(8)) value = pick({0.0F, -1.0F, 0.5F, 1e-40F, 3e38F, -3e38F, kInfinity, std::nanf("")});
    } else if constexpr (std::is_same_v<T, bool>) {
      value ^= one_in(8);
    } else if constexpr (std::is_enum_v<T>) {
      if (one_in(4)) value = static_cast<T>(below(names(value).size()));
    } else if constexpr (std::is_integral_v<T>) {
      if (one_in(8))
        value = static_cast<T>(pick<int64_t>({0, 1, 2, 3, 7, -1, -2, 65536, INT32_MAX, INT32_MIN, new_size_}));
    } else {
      for (auto& element : value) change(element);
    }
  }

  std::minstd_rand random_;
  // Each dimension or type that equals the old one becomes the new one, which tends to keep a graph valid.
  int64_t old_size_ = 0;
  int64_t new_size_ = 0;
  DType old_dtype_ = {};
  DType new_dtype_ = {};
};

size_t mutate_file(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  constexpr int kAttempts = 4;
  Graph graph;
  if (seed % 2 == 0 && succeeds([&] { graph = armnn::read({data, size}); })) {
    Mutator mutator(seed);
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      Bytes file;
      if (!succeeds([&] { file = armnn::serialize(mutator.mutate(graph)); }) || file.size() > max_size) continue;
      std::memcpy(data, file.data(), file.size());
      return file.size();
    }
  }
  return LLVMFuzzerMutate(data, size, max_size);
}

}  // namespace
}  // namespace nnshim

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  nnshim::exercise({data, size});
  return 0;
}

// libFuzzer looks this up as a weak symbol.
extern "C" [[gnu::visibility("default")]] size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                                                         unsigned seed) {
  return nnshim::mutate_file(data, size, max_size, seed);
}

// What the C API adds to an inference: creating, binding, computing and freeing an execution of one small ADD.

#include <nnshim/NeuralNetworks.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>

namespace {

constexpr uint32_t kElements = 4;

void check(int result) {
  if (result != ANEURALNETWORKS_NO_ERROR) std::exit(EXIT_FAILURE);
}

ANeuralNetworksOperandType vector_of(const uint32_t& elements) {
  return {ANEURALNETWORKS_TENSOR_FLOAT32, 1, &elements, 0, 0};
}

// With 0 elements, the shape is left to each execution.
ANeuralNetworksCompilation* compile_add(uint32_t elements) {
  const ANeuralNetworksOperandType tensor = vector_of(elements);
  const ANeuralNetworksOperandType scalar{ANEURALNETWORKS_INT32, 0, nullptr, 0, 0};
  const int32_t activation = ANEURALNETWORKS_FUSED_NONE;
  const std::array<uint32_t, 4> operands{0, 1, 2, 3};
  ANeuralNetworksModel* model = nullptr;
  check(ANeuralNetworksModel_create(&model));
  for (const auto* type : {&tensor, &tensor, &scalar, &tensor}) check(ANeuralNetworksModel_addOperand(model, type));
  check(ANeuralNetworksModel_setOperandValue(model, 2, &activation, sizeof activation));
  check(ANeuralNetworksModel_addOperation(model, ANEURALNETWORKS_ADD, 3, operands.data(), 1, &operands[3]));
  check(ANeuralNetworksModel_identifyInputsAndOutputs(model, 2, operands.data(), 1, &operands[3]));
  check(ANeuralNetworksModel_finish(model));
  ANeuralNetworksCompilation* compilation = nullptr;
  check(ANeuralNetworksCompilation_create(model, &compilation));
  check(ANeuralNetworksCompilation_finish(compilation));
  ANeuralNetworksModel_free(model);
  return compilation;
}

ANeuralNetworksExecution* bind(ANeuralNetworksCompilation* compilation) {
  static std::array<float, kElements> input{1, 2, 3, 4};
  static std::array<float, kElements> output{};
  const ANeuralNetworksOperandType type = vector_of(kElements);
  ANeuralNetworksExecution* execution = nullptr;
  check(ANeuralNetworksExecution_create(compilation, &execution));
  for (const int index : {0, 1})
    check(ANeuralNetworksExecution_setInput(execution, index, &type, input.data(), sizeof input));
  check(ANeuralNetworksExecution_setOutput(execution, 0, nullptr, output.data(), sizeof output));
  return execution;
}

void report(const char* shape, const char* label, const auto& work) {
  constexpr int kRepeats = 10'000;
  std::array<double, 21> batches{};
  for (double& batch : batches) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kRepeats; ++i) work();
    batch = std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / kRepeats;
  }
  std::sort(batches.begin(), batches.end());
  std::printf("| %s | %s | %.2f |\n", shape, label, batches[batches.size() / 2]);
}

}  // namespace

int main() {
  std::puts("| Shape | Calls | Microseconds |\n| --- | --- | ---: |");
  for (const uint32_t elements : {kElements, 0U}) {
    const char* shape = elements == 0 ? "Given by each execution" : "Fixed in the model";
    ANeuralNetworksCompilation* compilation = compile_add(elements);
    report(shape, "Create, bind, compute, free", [&] {
      ANeuralNetworksExecution* execution = bind(compilation);
      check(ANeuralNetworksExecution_compute(execution));
      ANeuralNetworksExecution_free(execution);
    });
    ANeuralNetworksExecution* reusable = bind(compilation);
    check(ANeuralNetworksExecution_setReusable(reusable, true));
    report(shape, "Compute a reusable execution", [&] { check(ANeuralNetworksExecution_compute(reusable)); });
    ANeuralNetworksExecution_free(reusable);
    ANeuralNetworksCompilation_free(compilation);
  }
}

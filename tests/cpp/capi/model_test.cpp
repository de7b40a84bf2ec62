// Misuse of devices, models and compilations gets the code that Android's runtime gives, and a logged reason.

#include <array>

#include "client.h"

using namespace client;
using doctest::Contains;

TEST_CASE("null pointers are refused") {
  const Log log;
  Model model;
  const Model finished = adder();
  const Compilation compilation = unfinished_compilation(finished);
  const ANeuralNetworksDevice* cpu = device();
  const std::array<uint8_t, ANEURALNETWORKS_BYTE_SIZE_OF_CACHE_TOKEN> token{};
  const uint32_t index = 0;
  ANeuralNetworksCompilation* made = nullptr;
  const char* text = nullptr;
  bool flag = false;

  GIVES(UNEXPECTED_NULL, ANeuralNetworks_getDeviceCount(nullptr));
  GIVES(UNEXPECTED_NULL, ANeuralNetworks_getDevice(0, nullptr));
  GIVES(UNEXPECTED_NULL, ANeuralNetworksDevice_getName(nullptr, &text));
  GIVES(UNEXPECTED_NULL, ANeuralNetworksDevice_getVersion(nullptr, &text));
  GIVES(UNEXPECTED_NULL, ANeuralNetworksDevice_getType(cpu, nullptr));
  GIVES(UNEXPECTED_NULL, ANeuralNetworksDevice_getFeatureLevel(cpu, nullptr));
  GIVES(UNEXPECTED_NULL, ANeuralNetworksDevice_wait(nullptr));
  GIVES(UNEXPECTED_NULL, ANeuralNetworksModel_create(nullptr));
  GIVES(UNEXPECTED_NULL, ANeuralNetworksModel_addOperand(nullptr, floats({1})));
  GIVES(UNEXPECTED_NULL, ANeuralNetworksModel_addOperand(model, nullptr));
  GIVES(UNEXPECTED_NULL, ANeuralNetworksModel_setOperandValue(model, 0, nullptr, 4));
  GIVES(UNEXPECTED_NULL, ANeuralNetworksModel_setOperandValueFromMemory(model, 0, nullptr, 0, 4));
  GIVES(UNEXPECTED_NULL, ANeuralNetworksModel_setOperandValueFromModel(model, 0, nullptr));
  GIVES(UNEXPECTED_NULL, ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(model, 0, nullptr));
  GIVES(UNEXPECTED_NULL, ANeuralNetworksModel_addOperation(model, ANEURALNETWORKS_ABS, 0, nullptr, 1, &index));
  GIVES(UNEXPECTED_NULL, ANeuralNetworksModel_identifyInputsAndOutputs(model, 1, &index, 0, nullptr));
  GIVES(UNEXPECTED_NULL, ANeuralNetworksModel_relaxComputationFloat32toFloat16(nullptr, true));
  GIVES(UNEXPECTED_NULL, ANeuralNetworksModel_finish(nullptr));
  GIVES(UNEXPECTED_NULL, ANeuralNetworksModel_getSupportedOperationsForDevices(finished, nullptr, 1, &flag));
  GIVES(UNEXPECTED_NULL, ANeuralNetworksModel_getSupportedOperationsForDevices(finished, &cpu, 1, nullptr));
  GIVES(UNEXPECTED_NULL, ANeuralNetworksCompilation_create(nullptr, &made));
  GIVES(UNEXPECTED_NULL, ANeuralNetworksCompilation_create(finished, nullptr));
  GIVES(UNEXPECTED_NULL, ANeuralNetworksCompilation_createForDevices(finished, nullptr, 1, &made));
  GIVES(UNEXPECTED_NULL, ANeuralNetworksCompilation_setCaching(compilation, nullptr, token.data()));
  GIVES(UNEXPECTED_NULL, ANeuralNetworksCompilation_setCaching(compilation, ".", nullptr));
  GIVES(UNEXPECTED_NULL, ANeuralNetworksCompilation_finish(nullptr));
  CHECK(log.text() == Contains("ANeuralNetworksModel_addOperand: type is null"));
}

TEST_CASE("a wrong operand type is refused") {
  const Log log;
  const Model model;
  const auto add = [&](const Type& type) { return ANeuralNetworksModel_addOperand(model, type); };
  GIVES(BAD_DATA, add({-1}));
  GIVES(BAD_DATA, add({ANEURALNETWORKS_MODEL + 1}));
  GIVES(BAD_DATA, add({1000, {1}}));  // nnshim's own int64
  GIVES(BAD_DATA, add({ANEURALNETWORKS_INT32, {2}}));
  GIVES(BAD_DATA, add({ANEURALNETWORKS_TENSOR_FLOAT32, {2}, 1}));
  GIVES(BAD_DATA, add({ANEURALNETWORKS_TENSOR_QUANT8_ASYMM, {2}, -1}));
  GIVES(BAD_DATA, add({ANEURALNETWORKS_TENSOR_QUANT8_ASYMM, {2}, 1, -1}));
  GIVES(BAD_DATA, add(floats({786433, 16777216})));
  GIVES(BAD_DATA, add(floats({UINT32_MAX, UINT32_MAX, UINT32_MAX})));
  const uint32_t dim = 1;
  const ANeuralNetworksOperandType no_array{ANEURALNETWORKS_TENSOR_FLOAT32, 1, nullptr, 0, 0};
  const ANeuralNetworksOperandType no_rank{ANEURALNETWORKS_TENSOR_FLOAT32, 0, &dim, 0, 0};
  GIVES(BAD_DATA, ANeuralNetworksModel_addOperand(model, &no_array));
  GIVES(BAD_DATA, ANeuralNetworksModel_addOperand(model, &no_rank));
  CHECK(log.text() == Contains("scale"));
}

TEST_CASE("a wrong constant is refused") {
  const Log log;
  Model model;
  const int32_t pair = model.operand(floats({2}));
  const int32_t open = model.operand(floats({0}));
  const int32_t filter = model.operand({ANEURALNETWORKS_TENSOR_QUANT8_SYMM_PER_CHANNEL, {2}});
  const Floats values{1, 2};
  GIVES(BAD_DATA, ANeuralNetworksModel_setOperandValue(model, pair, values.data(), 4));
  GIVES(BAD_DATA, ANeuralNetworksModel_setOperandValue(model, pair, values.data(), 0));
  GIVES(BAD_DATA, ANeuralNetworksModel_setOperandValue(model, pair, values.data(), SIZE_MAX));
  GIVES(BAD_DATA, ANeuralNetworksModel_setOperandValue(model, open, values.data(), 8));
  GIVES(BAD_DATA, ANeuralNetworksModel_setOperandValue(model, -1, values.data(), 8));
  GIVES(BAD_DATA, ANeuralNetworksModel_setOperandValue(model, 3, nullptr, 0));
  CHECK(log.text() == Contains("operand 0 is TENSOR_FLOAT32[2], which takes 8 bytes, not 4"));

  const Memory memory = SharedFile(20).memory();
  GIVES(BAD_DATA, ANeuralNetworksModel_setOperandValueFromMemory(model, pair, memory, 0, 20));
  GIVES(BAD_DATA, ANeuralNetworksModel_setOperandValueFromMemory(model, pair, memory, 13, 8));
  GIVES(BAD_DATA, ANeuralNetworksModel_setOperandValueFromMemory(model, pair, memory, SIZE_MAX - 3, 8));
  GIVES(NO_ERROR, ANeuralNetworksModel_setOperandValueFromMemory(model, pair, memory, 12, 8));

  const auto set_scales = [&](int32_t operand, ANeuralNetworksSymmPerChannelQuantParams params) {
    return ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(model, operand, &params);
  };
  GIVES(BAD_DATA, set_scales(pair, {0, 2, values.data()}));
  GIVES(BAD_DATA, set_scales(filter, {1, 2, values.data()}));
  GIVES(BAD_DATA, set_scales(filter, {0, UINT32_MAX, values.data()}));
  GIVES(BAD_DATA, set_scales(filter, {0, 2, nullptr}));
  GIVES(NO_ERROR, set_scales(filter, {0, 2, values.data()}));

  const int32_t branch = model.operand({ANEURALNETWORKS_MODEL});
  GIVES(BAD_STATE, ANeuralNetworksModel_setOperandValueFromModel(model, branch, model));
  GIVES(BAD_DATA, ANeuralNetworksModel_setOperandValueFromModel(model, -1, adder()));
  GIVES(BAD_DATA, ANeuralNetworksModel_setOperandValue(model, branch, values.data(), 4));
}

TEST_CASE("what NNAPI does not define is refused, though nnshim could run it") {
  const Log log;
  Model model;
  const uint32_t in = model.operand(floats({1, 3, 2, 2, 2}));
  const uint32_t out = model.operand(floats({1, 3, 2, 2, 2}));
  for (const int32_t code : {-1, ANEURALNETWORKS_REVERSE + 1, 1002}) GIVES(BAD_DATA, model.add(code, {in}, {out}));
  GIVES(BAD_DATA, model.add(ANEURALNETWORKS_ABS, {in, in}, {out}));
  GIVES(BAD_DATA, model.add(ANEURALNETWORKS_ABS, {99}, {out}));
  GIVES(BAD_DATA, model.add(ANEURALNETWORKS_LOGISTIC, {in}, {out}));
  for (const char* part : {"LOGISTIC", "input 0", "rank 5"}) CHECK(log.text() == Contains(part));

  Indices operands(24, model.operand({ANEURALNETWORKS_TENSOR_QUANT8_ASYMM_SIGNED, {1, 1, 1}, 1}));
  GIVES(BAD_DATA, model.add(ANEURALNETWORKS_UNIDIRECTIONAL_SEQUENCE_LSTM, operands, {operands[0]}));
}

TEST_CASE("a model that is wrong as a whole fails to finish, and is then of no use") {
  const Log log;
  Model model;
  for (int i = 0; i < 4; ++i) model.operand(floats({1}));
  const auto connect = [&](std::initializer_list<std::pair<uint32_t, uint32_t>> edges) {
    for (const auto& edge : edges) OK(model.add(ANEURALNETWORKS_ABS, {edge.first}, {edge.second}));
    OK(model.identify({0}, {3}));
  };
  SUBCASE("empty") {}
  SUBCASE("a cycle") { connect({{1, 2}, {2, 1}, {0, 3}}); }
  SUBCASE("written twice") { connect({{0, 1}, {1, 2}, {1, 3}, {2, 3}}); }
  SUBCASE("read but never written") { connect({{1, 2}, {2, 3}}); }
  SUBCASE("neither read nor written") { connect({{0, 1}, {1, 3}}); }
  GIVES(BAD_DATA, ANeuralNetworksModel_finish(model));
  GIVES(BAD_STATE, ANeuralNetworksModel_finish(model));
  GIVES(BAD_STATE, ANeuralNetworksModel_addOperand(model, floats({1})));
  ANeuralNetworksCompilation* compilation = nullptr;
  GIVES(BAD_STATE, ANeuralNetworksCompilation_create(model, &compilation));
}

TEST_CASE("an operand is one input or one output at most") {
  const Log log;
  Model model;
  model.apply(ANEURALNETWORKS_ABS, {model.operand(floats({1}))}, floats({1}));
  GIVES(BAD_DATA, model.identify({0, 0}, {1}));
  GIVES(BAD_DATA, model.identify({0}, {1, 1}));
  GIVES(BAD_DATA, model.identify({0}, {1, 0}));
  GIVES(BAD_DATA, model.identify({0}, {2}));
}

TEST_CASE("a finished model cannot change") {
  const Log log;
  Model model = adder();
  const int32_t value = 0;
  GIVES(BAD_STATE, ANeuralNetworksModel_addOperand(model, floats({1})));
  GIVES(BAD_STATE, ANeuralNetworksModel_setOperandValue(model, 2, &value, sizeof value));
  GIVES(BAD_STATE, model.add(ANEURALNETWORKS_ABS, {0}, {1}));
  GIVES(BAD_STATE, model.identify({0}, {1}));
  GIVES(BAD_STATE, ANeuralNetworksModel_relaxComputationFloat32toFloat16(model, true));
  GIVES(BAD_STATE, ANeuralNetworksModel_finish(model));
}

TEST_CASE("a list of devices must be of distinct ones") {
  const Log log;
  const Model model = adder();
  const auto ask = [&](std::array<const ANeuralNetworksDevice*, 2> devices, uint32_t count) {
    bool flag = false;
    return ANeuralNetworksModel_getSupportedOperationsForDevices(model, devices.data(), count, &flag);
  };
  GIVES(NO_ERROR, ask({device(), device("nnapi-reference")}, 2));
  GIVES(BAD_DATA, ask({device()}, 0));
  GIVES(BAD_DATA, ask({device(), device()}, 2));
  GIVES(UNEXPECTED_NULL, ask({device(), nullptr}, 2));
  ANeuralNetworksDevice* third = nullptr;
  GIVES(BAD_DATA, ANeuralNetworks_getDevice(2, &third));
}

TEST_CASE("a compilation is set up, finished, and only then used") {
  const Log log;
  const Model model = adder();
  const Compilation compilation = unfinished_compilation(model);
  ANeuralNetworksExecution* execution = nullptr;
  ANeuralNetworksBurst* burst = nullptr;
  uint32_t bytes = 0;
  GIVES(BAD_DATA, ANeuralNetworksCompilation_setPreference(compilation, 40));
  GIVES(BAD_DATA, ANeuralNetworksCompilation_setPriority(compilation, ANEURALNETWORKS_PRIORITY_LOW + 1));
  GIVES(NO_ERROR, ANeuralNetworksCompilation_setTimeout(compilation, UINT64_MAX));
  GIVES(BAD_DATA, ANeuralNetworksCompilation_setTimeout(Compilation(ANeuralNetworksCompilation_create, model), 1));
  GIVES(BAD_STATE, ANeuralNetworksExecution_create(compilation, &execution));
  GIVES(BAD_STATE, ANeuralNetworksBurst_create(compilation, &burst));
  GIVES(BAD_STATE, ANeuralNetworksCompilation_getPreferredMemoryAlignmentForInput(compilation, 0, &bytes));

  OK(ANeuralNetworksCompilation_finish(compilation));
  GIVES(BAD_STATE, ANeuralNetworksCompilation_finish(compilation));
  GIVES(BAD_STATE, ANeuralNetworksCompilation_setPreference(compilation, ANEURALNETWORKS_PREFER_LOW_POWER));
  GIVES(BAD_STATE, ANeuralNetworksCompilation_setPriority(compilation, ANEURALNETWORKS_PRIORITY_LOW));
  GIVES(BAD_STATE, ANeuralNetworksCompilation_setTimeout(compilation, 1));
  GIVES(NO_ERROR, ANeuralNetworksCompilation_getPreferredMemoryPaddingForInput(compilation, 1, &bytes));
  GIVES(BAD_DATA, ANeuralNetworksCompilation_getPreferredMemoryPaddingForOutput(compilation, 1, &bytes));
}

TEST_CASE("an operation with a wrong value is unsupported, with the reason") {
  const Log log;
  const Model model = adder(floats({2}), 999);
  CHECK(supported(model, 1) == std::vector{false});
  for (const char* part : {"operation 0 (ADD)", "999"}) CHECK(log.text() == Contains(part));

  const Compilation compilation = unfinished_compilation(model);
  GIVES(BAD_DATA, ANeuralNetworksCompilation_finish(compilation));
  ANeuralNetworksExecution* execution = nullptr;
  GIVES(BAD_STATE, ANeuralNetworksExecution_create(compilation, &execution));
  GIVES(OP_FAILED, Sum(compile_for_any_device(model)).compute());
}

TEST_CASE("there are no vendor extensions") {
  const Log log;
  const Model model = adder();
  const Compilation compilation = unfinished_compilation(model);
  bool present = true;
  int32_t type = 0;
  OK(ANeuralNetworksDevice_getExtensionSupport(device(), "com.example", &present));
  CHECK(!present);
  GIVES(BAD_DATA, ANeuralNetworksModel_getExtensionOperandType(model, "com.example\n\x1b[2J", 0, &type));
  GIVES(BAD_DATA, ANeuralNetworksModel_getExtensionOperationType(model, "com.example", 0, &type));
  GIVES(BAD_DATA, ANeuralNetworksModel_setOperandExtensionData(Model(), 0, nullptr, 0));
  GIVES(BAD_DATA, ANeuralNetworksCompilation_addExtensionAttribute(compilation, "com.example", 0, nullptr, 0));
  OK(ANeuralNetworksCompilation_finish(compilation));
  GIVES(BAD_STATE, ANeuralNetworksCompilation_addExtensionAttribute(compilation, "com.example", 0, nullptr, 0));
  GIVES(UNEXPECTED_NULL,
        ANeuralNetworksExecution_addExtensionAttribute(Execution(compilation), nullptr, 0, nullptr, 0));
  CHECK(log.text() == Contains("com.example??[2J"));
}

TEST_CASE("a model may hold OEM types and the OEM operation, which no device supports") {
  constexpr int32_t kOperation = 10000;
  constexpr int32_t kScalar = 10000;
  const Type bytes{10001, {4}};
  const std::array<std::byte, 20> value{};
  Model model;
  const uint32_t input = model.operand(bytes);
  const uint32_t scalar = model.constant({kScalar}, value);
  const uint32_t output = model.apply(kOperation, {input, scalar}, bytes);
  GIVES(BAD_DATA, model.add(ANEURALNETWORKS_LOGICAL_NOT, {input}, {output}));
  for (const int32_t code : {-1, 1000, 10002}) GIVES(BAD_DATA, sl.ANeuralNetworksModel_addOperand(model, Type{code}));
  model.finish({input}, {output});
  CHECK(supported(model, 1) == std::vector{false});
  GIVES(BAD_DATA, sl.ANeuralNetworksCompilation_finish(unfinished_compilation(model)));
}

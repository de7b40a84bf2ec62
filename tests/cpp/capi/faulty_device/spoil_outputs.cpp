// Makes nnshim-cpu get one bit of each output wrong. The linker sends the program's calls here.

#include <nnshim/NeuralNetworks.h>

#include <string_view>

namespace {

bool is_faulty = false;
uint8_t* last_byte = nullptr;

}  // namespace

// NOLINTBEGIN: the linker's names
extern "C" {

decltype(ANeuralNetworksCompilation_createForDevices) __real_ANeuralNetworksCompilation_createForDevices;
decltype(ANeuralNetworksExecution_setOutput) __real_ANeuralNetworksExecution_setOutput;
decltype(ANeuralNetworksExecution_compute) __real_ANeuralNetworksExecution_compute;

int __wrap_ANeuralNetworksCompilation_createForDevices(ANeuralNetworksModel* model,
                                                       const ANeuralNetworksDevice* const* devices, uint32_t count,
                                                       ANeuralNetworksCompilation** compilation) {
  const char* name = nullptr;
  ANeuralNetworksDevice_getName(devices[0], &name);
  is_faulty = std::string_view(name) == "nnshim-cpu";
  return __real_ANeuralNetworksCompilation_createForDevices(model, devices, count, compilation);
}

int __wrap_ANeuralNetworksExecution_setOutput(ANeuralNetworksExecution* execution, int32_t index,
                                              const ANeuralNetworksOperandType* type, void* buffer, size_t length) {
  last_byte = static_cast<uint8_t*>(buffer) + length - 1;
  return __real_ANeuralNetworksExecution_setOutput(execution, index, type, buffer, length);
}

int __wrap_ANeuralNetworksExecution_compute(ANeuralNetworksExecution* execution) {
  const int result = __real_ANeuralNetworksExecution_compute(execution);
  if (is_faulty) *last_byte ^= 0x40;
  return result;
}
}
// NOLINTEND

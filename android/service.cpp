// The HAL service: hands the support library's table to Android's shim, which does the rest.

#include <NeuralNetworksShim.h>
#include <NeuralNetworksWrapper.h>
#include <SupportLibrarySymbols.h>
#include <android/log.h>

#include <cstddef>
#include <cstdlib>
#include <string>

namespace {

// The VINTF fragments and service_contexts list these too. The library's nnapi-reference has the name of the
// platform's own fallback, and is never served.
constexpr const char* kDevices[] = {"nnshim-cpu", "nnshim-gpu"};  // NOLINT(modernize-avoid-c-arrays)
// Threads start only when they are needed. The library lets 24 of them wait for fences.
constexpr uint32_t kBinderThreads = 32;

// The shim gives a request's dimensions with the rank that the model declared, so an operand of unknown rank arrives
// with rank 0. The true count is beside the type, in the wrapper of which the shim always passes the first member.
ANeuralNetworksOperandType with_requested_rank(const ANeuralNetworksOperandType& type) {
  using Wrapper = android::nn::wrapper::OperandType;
  static_assert(offsetof(Wrapper, operandType) == 0);
  ANeuralNetworksOperandType mended = type;
  mended.dimensionCount = reinterpret_cast<const Wrapper&>(type).dimensions.size();
  return mended;
}

template <auto kSlot>
void mend_ranks(NnApiSLDriverImplFL5& table) {
  static auto bind = table.*kSlot;
  table.*kSlot = [](ANeuralNetworksExecution* execution, int32_t index, const ANeuralNetworksOperandType* type,
                    const ANeuralNetworksMemory* memory, size_t offset, size_t length) {
    if (type == nullptr) return bind(execution, index, type, memory, offset, length);
    const ANeuralNetworksOperandType mended = with_requested_rank(*type);
    return bind(execution, index, &mended, memory, offset, length);
  };
}

void check(int result, const char* step) {
  if (result == ANNSHIM_NO_ERROR) return;
  const std::string line = std::string(step) + " failed: ANeuralNetworksShimResultCode " + std::to_string(result);
  __android_log_write(ANDROID_LOG_ERROR, "nnshim", line.c_str());
  std::exit(EXIT_FAILURE);
}

}  // namespace

int main() {
  NnApiSLDriverImpl* library = ANeuralNetworks_getSLDriverImpl();
  auto& table = *reinterpret_cast<NnApiSLDriverImplFL5*>(library);
  mend_ranks<&NnApiSLDriverImplFL5::ANeuralNetworksExecution_setInputFromMemory>(table);
  mend_ranks<&NnApiSLDriverImplFL5::ANeuralNetworksExecution_setOutputFromMemory>(table);

  // These last as long as the process.
  ANeuralNetworksShimRegistrationParams* params = nullptr;
  check(ANeuralNetworksShimRegistrationParams_create(library, &params), "loading the library");
  for (const char* name : kDevices) {
    ANeuralNetworksShimDeviceInfo* device = nullptr;
    check(ANeuralNetworksShimDeviceInfo_create(&device, name, name), "naming a device");
    check(ANeuralNetworksShimRegistrationParams_addDeviceInfo(params, device), "adding a device");
  }
  check(ANeuralNetworksShimRegistrationParams_setNumberOfListenerThreads(params, kBinderThreads), "setting threads");
  check(ANeuralNetworksShimRegistrationParams_registerAsLazyService(params, false), "setting the start");
  // Apps wait for every instance in the manifest. Without a GPU, nnshim-gpu is thus a device that supports nothing.
  check(ANeuralNetworksShimRegistrationParams_fallbackToMinimumSupportDevice(params, true), "setting the fallback");

  // Returns only if it fails.
  int result = ANeuralNetworksShim_registerSupportLibraryService(params);
  if (result == ANNSHIM_FAILED_TO_LOAD_SL) {
    // Android 12 refuses a table above level 5, which is the start of every later one.
    __android_log_write(ANDROID_LOG_INFO, "nnshim", "offering feature level 5 instead");
    table.base.implFeatureLevel = ANEURALNETWORKS_FEATURE_LEVEL_5;
    result = ANeuralNetworksShim_registerSupportLibraryService(params);
  }
  check(result, "registering the service");
  return EXIT_FAILURE;
}

// The HAL service: hands the support library's table to Android's shim, which does the rest.

#define LOG_TAG "nnshim"

#include <NeuralNetworksShim.h>
#include <SupportLibrarySymbols.h>
#include <android-base/logging.h>

#include <cstdlib>

namespace {

// The library's other device, nnapi-reference, has the name of the platform's own fallback, and is never served.
constexpr const char* kDevice = "nnshim-cpu";
// The name that apps see. The VINTF fragment and service_contexts must agree with it.
constexpr const char* kInstance = "nnshim-cpu";
constexpr uint32_t kBinderThreads = 15;

}  // namespace

int main() {
  // These last as long as the process.
  ANeuralNetworksShimDeviceInfo* device = nullptr;
  ANeuralNetworksShimRegistrationParams* params = nullptr;
  CHECK_EQ(ANeuralNetworksShimDeviceInfo_create(&device, kDevice, kInstance), ANNSHIM_NO_ERROR);
  CHECK_EQ(ANeuralNetworksShimRegistrationParams_create(ANeuralNetworks_getSLDriverImpl(), &params), ANNSHIM_NO_ERROR);
  CHECK_EQ(ANeuralNetworksShimRegistrationParams_addDeviceInfo(params, device), ANNSHIM_NO_ERROR);
  CHECK_EQ(ANeuralNetworksShimRegistrationParams_setNumberOfListenerThreads(params, kBinderThreads), ANNSHIM_NO_ERROR);
  CHECK_EQ(ANeuralNetworksShimRegistrationParams_registerAsLazyService(params, false), ANNSHIM_NO_ERROR);
  CHECK_EQ(ANeuralNetworksShimRegistrationParams_fallbackToMinimumSupportDevice(params, false), ANNSHIM_NO_ERROR);

  // Returns only if it fails.
  const int result = ANeuralNetworksShim_registerSupportLibraryService(params);
  LOG(ERROR) << "the service could not be registered: ANeuralNetworksShimResultCode " << result;
  return EXIT_FAILURE;
}

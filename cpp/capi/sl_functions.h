// What a support library has beyond the public API. These are reached through the table alone.
#pragma once

#include <nnshim/NeuralNetworks.h>

namespace nnshim::capi {

// Relative to Android's own CPU path; lower is better.
struct Performance {
  float time;
  float power;
};

struct OperandPerformance {
  int32_t type;
  Performance performance;
};

struct ExtensionOperandType {
  uint32_t bytes;
  uint16_t type;
  bool is_tensor;
};

enum class PerformanceKind : int32_t { kRelaxedScalar, kRelaxedTensor, kIf, kWhile };
enum class DataClass : int32_t { kUnknown, kOther, kFloat32, kFloat16, kQuantized, kMixed };
enum class ExecutionMode : int32_t { kUnknown, kAsync, kSync, kBurst, kFenced };

struct CompilationReport;
struct ExecutionReport;
using CompilationCallback = void (*)(const void* context, const CompilationReport* report);
using ExecutionCallback = void (*)(const void* context, const ExecutionReport* report);

}  // namespace nnshim::capi

extern "C" {

int SL_ANeuralNetworksCompilation_setCachingFromFds(ANeuralNetworksCompilation* compilation, const int* model_fds,
                                                    uint32_t model_count, const int* data_fds, uint32_t data_count,
                                                    const uint8_t* token);
int SL_ANeuralNetworksDevice_getNumberOfCacheFilesNeeded(const ANeuralNetworksDevice* device, uint32_t* model_count,
                                                         uint32_t* data_count);
int SL_ANeuralNetworksDevice_getPerformanceInfo(const ANeuralNetworksDevice* device, nnshim::capi::PerformanceKind kind,
                                                nnshim::capi::Performance* performance);
int SL_ANeuralNetworksDevice_forEachOperandPerformanceInfo(const ANeuralNetworksDevice* device, void* context,
                                                           void (*callback)(nnshim::capi::OperandPerformance, void*));
int SL_ANeuralNetworksDevice_getVendorExtensionCount(const ANeuralNetworksDevice* device, uint32_t* count);
int SL_ANeuralNetworksDevice_getVendorExtensionName(const ANeuralNetworksDevice* device, uint32_t index,
                                                    const char** name);
int SL_ANeuralNetworksDevice_forEachVendorExtensionOperandTypeInformation(
    const ANeuralNetworksDevice* device, uint32_t index, void* context,
    void (*callback)(nnshim::capi::ExtensionOperandType, void*));

void SL_ANeuralNetworksDiagnostic_registerCallbacks(nnshim::capi::CompilationCallback on_compilation,
                                                    nnshim::capi::ExecutionCallback on_execution, void* context);

// The getters of the two reports: result type, name, and the member that each reads.
#define NNSHIM_FOR_EACH_COMMON_GETTER(GETTER, Kind)                           \
  GETTER(Kind, int32_t, getSessionId, subject.session)                        \
  GETTER(Kind, int64_t, getNnApiVersion, subject.feature_level)               \
  GETTER(Kind, const uint8_t*, getModelArchHash, subject.architecture.data()) \
  GETTER(Kind, const char*, getDeviceIds, subject.devices.c_str())            \
  GETTER(Kind, nnshim::capi::DataClass, getInputDataClass, subject.inputs)    \
  GETTER(Kind, nnshim::capi::DataClass, getOutputDataClass, subject.outputs)  \
  GETTER(Kind, bool, isCachingEnabled, subject.caching)                       \
  GETTER(Kind, bool, isControlFlowUsed, subject.control_flow)                 \
  GETTER(Kind, bool, areDynamicTensorsUsed, subject.dynamic_tensors)
#define NNSHIM_FOR_EACH_GETTER(GETTER)                                         \
  NNSHIM_FOR_EACH_COMMON_GETTER(GETTER, Compilation)                           \
  GETTER(Compilation, int32_t, getErrorCode, result)                           \
  GETTER(Compilation, uint64_t, getCompilationTimeNanos, nanoseconds)          \
  NNSHIM_FOR_EACH_COMMON_GETTER(GETTER, Execution)                             \
  GETTER(Execution, uint32_t, getErrorCode, result)                            \
  GETTER(Execution, nnshim::capi::ExecutionMode, getExecutionMode, mode)       \
  GETTER(Execution, uint64_t, getRuntimeExecutionTimeNanos, total_nanoseconds) \
  GETTER(Execution, uint64_t, getDriverExecutionTimeNanos, total_nanoseconds)  \
  GETTER(Execution, uint64_t, getHardwareExecutionTimeNanos, running_nanoseconds)

#define NNSHIM_DECLARE_GETTER(Kind, Result, name, member) \
  Result SL_ANeuralNetworksDiagnostic##Kind##Info_##name(const nnshim::capi::Kind##Report* report);
NNSHIM_FOR_EACH_GETTER(NNSHIM_DECLARE_GETTER)
#undef NNSHIM_DECLARE_GETTER

}  // extern "C"

// The table through which Android's shim, or an app, uses a support library. Its layout is that of AOSP's
// NnApiSLDriverImplFL8: a feature level, then the functions in this order.
#pragma once

#include <nnshim/NeuralNetworks.h>

#include "capi/sl_functions.h"

#define NNSHIM_FOR_EACH_SLOT(SLOT)                                              \
  SLOT(ANeuralNetworksBurst_create)                                             \
  SLOT(ANeuralNetworksBurst_free)                                               \
  SLOT(ANeuralNetworksCompilation_createForDevices)                             \
  SLOT(ANeuralNetworksCompilation_finish)                                       \
  SLOT(ANeuralNetworksCompilation_free)                                         \
  SLOT(ANeuralNetworksCompilation_getPreferredMemoryAlignmentForInput)          \
  SLOT(ANeuralNetworksCompilation_getPreferredMemoryAlignmentForOutput)         \
  SLOT(ANeuralNetworksCompilation_getPreferredMemoryPaddingForInput)            \
  SLOT(ANeuralNetworksCompilation_getPreferredMemoryPaddingForOutput)           \
  SLOT(ANeuralNetworksCompilation_setCaching)                                   \
  SLOT(ANeuralNetworksCompilation_setPreference)                                \
  SLOT(ANeuralNetworksCompilation_setPriority)                                  \
  SLOT(ANeuralNetworksCompilation_setTimeout)                                   \
  SLOT(ANeuralNetworksDevice_getExtensionSupport)                               \
  SLOT(ANeuralNetworksDevice_getFeatureLevel)                                   \
  SLOT(ANeuralNetworksDevice_getName)                                           \
  SLOT(ANeuralNetworksDevice_getType)                                           \
  SLOT(ANeuralNetworksDevice_getVersion)                                        \
  SLOT(ANeuralNetworksDevice_wait)                                              \
  SLOT(ANeuralNetworksEvent_createFromSyncFenceFd)                              \
  SLOT(ANeuralNetworksEvent_free)                                               \
  SLOT(ANeuralNetworksEvent_getSyncFenceFd)                                     \
  SLOT(ANeuralNetworksEvent_wait)                                               \
  SLOT(ANeuralNetworksExecution_burstCompute)                                   \
  SLOT(ANeuralNetworksExecution_compute)                                        \
  SLOT(ANeuralNetworksExecution_create)                                         \
  SLOT(ANeuralNetworksExecution_enableInputAndOutputPadding)                    \
  SLOT(ANeuralNetworksExecution_free)                                           \
  SLOT(ANeuralNetworksExecution_getDuration)                                    \
  SLOT(ANeuralNetworksExecution_getOutputOperandDimensions)                     \
  SLOT(ANeuralNetworksExecution_getOutputOperandRank)                           \
  SLOT(ANeuralNetworksExecution_setInput)                                       \
  SLOT(ANeuralNetworksExecution_setInputFromMemory)                             \
  SLOT(ANeuralNetworksExecution_setLoopTimeout)                                 \
  SLOT(ANeuralNetworksExecution_setMeasureTiming)                               \
  SLOT(ANeuralNetworksExecution_setOutput)                                      \
  SLOT(ANeuralNetworksExecution_setOutputFromMemory)                            \
  SLOT(ANeuralNetworksExecution_setReusable)                                    \
  SLOT(ANeuralNetworksExecution_setTimeout)                                     \
  SLOT(ANeuralNetworksExecution_startComputeWithDependencies)                   \
  SLOT(ANeuralNetworksMemoryDesc_addInputRole)                                  \
  SLOT(ANeuralNetworksMemoryDesc_addOutputRole)                                 \
  SLOT(ANeuralNetworksMemoryDesc_create)                                        \
  SLOT(ANeuralNetworksMemoryDesc_finish)                                        \
  SLOT(ANeuralNetworksMemoryDesc_free)                                          \
  SLOT(ANeuralNetworksMemoryDesc_setDimensions)                                 \
  SLOT(ANeuralNetworksMemory_copy)                                              \
  SLOT(ANeuralNetworksMemory_createFromAHardwareBuffer)                         \
  SLOT(ANeuralNetworksMemory_createFromDesc)                                    \
  SLOT(ANeuralNetworksMemory_createFromFd)                                      \
  SLOT(ANeuralNetworksMemory_free)                                              \
  SLOT(ANeuralNetworksModel_addOperand)                                         \
  SLOT(ANeuralNetworksModel_addOperation)                                       \
  SLOT(ANeuralNetworksModel_create)                                             \
  SLOT(ANeuralNetworksModel_finish)                                             \
  SLOT(ANeuralNetworksModel_free)                                               \
  SLOT(ANeuralNetworksModel_getExtensionOperandType)                            \
  SLOT(ANeuralNetworksModel_getExtensionOperationType)                          \
  SLOT(ANeuralNetworksModel_getSupportedOperationsForDevices)                   \
  SLOT(ANeuralNetworksModel_identifyInputsAndOutputs)                           \
  SLOT(ANeuralNetworksModel_relaxComputationFloat32toFloat16)                   \
  SLOT(ANeuralNetworksModel_setOperandExtensionData)                            \
  SLOT(ANeuralNetworksModel_setOperandSymmPerChannelQuantParams)                \
  SLOT(ANeuralNetworksModel_setOperandValue)                                    \
  SLOT(ANeuralNetworksModel_setOperandValueFromMemory)                          \
  SLOT(ANeuralNetworksModel_setOperandValueFromModel)                           \
  SLOT(ANeuralNetworks_getDefaultLoopTimeout)                                   \
  SLOT(ANeuralNetworks_getDevice)                                               \
  SLOT(ANeuralNetworks_getDeviceCount)                                          \
  SLOT(ANeuralNetworks_getMaximumLoopTimeout)                                   \
  SLOT(ANeuralNetworks_getRuntimeFeatureLevel)                                  \
  SLOT(SL_ANeuralNetworksCompilation_setCachingFromFds)                         \
  SLOT(SL_ANeuralNetworksDevice_getNumberOfCacheFilesNeeded)                    \
  SLOT(SL_ANeuralNetworksDevice_getPerformanceInfo)                             \
  SLOT(SL_ANeuralNetworksDevice_forEachOperandPerformanceInfo)                  \
  SLOT(SL_ANeuralNetworksDevice_getVendorExtensionCount)                        \
  SLOT(SL_ANeuralNetworksDevice_getVendorExtensionName)                         \
  SLOT(SL_ANeuralNetworksDevice_forEachVendorExtensionOperandTypeInformation)   \
  SLOT(SL_ANeuralNetworksDiagnosticCompilationInfo_getSessionId)                \
  SLOT(SL_ANeuralNetworksDiagnosticCompilationInfo_getNnApiVersion)             \
  SLOT(SL_ANeuralNetworksDiagnosticCompilationInfo_getModelArchHash)            \
  SLOT(SL_ANeuralNetworksDiagnosticCompilationInfo_getDeviceIds)                \
  SLOT(SL_ANeuralNetworksDiagnosticCompilationInfo_getErrorCode)                \
  SLOT(SL_ANeuralNetworksDiagnosticCompilationInfo_getInputDataClass)           \
  SLOT(SL_ANeuralNetworksDiagnosticCompilationInfo_getOutputDataClass)          \
  SLOT(SL_ANeuralNetworksDiagnosticCompilationInfo_getCompilationTimeNanos)     \
  SLOT(SL_ANeuralNetworksDiagnosticCompilationInfo_isCachingEnabled)            \
  SLOT(SL_ANeuralNetworksDiagnosticCompilationInfo_isControlFlowUsed)           \
  SLOT(SL_ANeuralNetworksDiagnosticCompilationInfo_areDynamicTensorsUsed)       \
  SLOT(SL_ANeuralNetworksDiagnosticExecutionInfo_getSessionId)                  \
  SLOT(SL_ANeuralNetworksDiagnosticExecutionInfo_getNnApiVersion)               \
  SLOT(SL_ANeuralNetworksDiagnosticExecutionInfo_getModelArchHash)              \
  SLOT(SL_ANeuralNetworksDiagnosticExecutionInfo_getDeviceIds)                  \
  SLOT(SL_ANeuralNetworksDiagnosticExecutionInfo_getExecutionMode)              \
  SLOT(SL_ANeuralNetworksDiagnosticExecutionInfo_getInputDataClass)             \
  SLOT(SL_ANeuralNetworksDiagnosticExecutionInfo_getOutputDataClass)            \
  SLOT(SL_ANeuralNetworksDiagnosticExecutionInfo_getErrorCode)                  \
  SLOT(SL_ANeuralNetworksDiagnosticExecutionInfo_getRuntimeExecutionTimeNanos)  \
  SLOT(SL_ANeuralNetworksDiagnosticExecutionInfo_getDriverExecutionTimeNanos)   \
  SLOT(SL_ANeuralNetworksDiagnosticExecutionInfo_getHardwareExecutionTimeNanos) \
  SLOT(SL_ANeuralNetworksDiagnosticExecutionInfo_isCachingEnabled)              \
  SLOT(SL_ANeuralNetworksDiagnosticExecutionInfo_isControlFlowUsed)             \
  SLOT(SL_ANeuralNetworksDiagnosticExecutionInfo_areDynamicTensorsUsed)         \
  SLOT(SL_ANeuralNetworksDiagnostic_registerCallbacks)                          \
  SLOT(ANeuralNetworksCompilation_addExtensionAttribute)                        \
  SLOT(ANeuralNetworksExecution_addExtensionAttribute)

struct NnApiSLDriverImpl {
  int64_t feature_level;
#define NNSHIM_DECLARE_SLOT(function) decltype(&::function) function;  // NOLINT(bugprone-macro-parentheses): a name
  NNSHIM_FOR_EACH_SLOT(NNSHIM_DECLARE_SLOT)
#undef NNSHIM_DECLARE_SLOT
};
static_assert(sizeof(NnApiSLDriverImpl) == sizeof(int64_t) + 106 * sizeof(void*));

extern "C" [[gnu::visibility("default")]] NnApiSLDriverImpl* ANeuralNetworks_getSLDriverImpl();

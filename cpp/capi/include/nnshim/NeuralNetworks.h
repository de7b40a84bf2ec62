// Android's Neural Networks API, as libneuralnetworks.so implements it.
//
// A function that returns an int returns a ResultCode, and logs the reason for any refusal. Handles may be freed in
// any order, and freeing null does nothing. Once finished, a model or a compilation may be used by many threads.
// Durations are in nanoseconds.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "NeuralNetworksTypes.h"

// NOLINTBEGIN: a C header, with NNAPI's names
#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

// ---- Devices. They and their strings last as long as the library.

int64_t ANeuralNetworks_getRuntimeFeatureLevel(void);
int ANeuralNetworks_getDeviceCount(uint32_t* count);
int ANeuralNetworks_getDevice(uint32_t index, ANeuralNetworksDevice** device);
int ANeuralNetworksDevice_getName(const ANeuralNetworksDevice* device, const char** name);
int ANeuralNetworksDevice_getVersion(const ANeuralNetworksDevice* device, const char** version);
int ANeuralNetworksDevice_getType(const ANeuralNetworksDevice* device, int32_t* type);
int ANeuralNetworksDevice_getFeatureLevel(const ANeuralNetworksDevice* device, int64_t* level);
int ANeuralNetworksDevice_wait(const ANeuralNetworksDevice* device);

// ---- Models

int ANeuralNetworksModel_create(ANeuralNetworksModel** model);
void ANeuralNetworksModel_free(ANeuralNetworksModel* model);
// Operands are numbered from 0 in the order in which they are added.
int ANeuralNetworksModel_addOperand(ANeuralNetworksModel* model, const ANeuralNetworksOperandType* type);
int ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(ANeuralNetworksModel* model, int32_t index,
                                                             const ANeuralNetworksSymmPerChannelQuantParams* params);
// Copies the value. A null buffer of length 0 leaves an optional operand out.
int ANeuralNetworksModel_setOperandValue(ANeuralNetworksModel* model, int32_t index, const void* buffer, size_t length);
// Does not copy weights, so the region must stay as it is.
int ANeuralNetworksModel_setOperandValueFromMemory(ANeuralNetworksModel* model, int32_t index,
                                                   const ANeuralNetworksMemory* memory, size_t offset, size_t length);
// For IF and WHILE. `value` must be finished.
int ANeuralNetworksModel_setOperandValueFromModel(ANeuralNetworksModel* model, int32_t index,
                                                  const ANeuralNetworksModel* value);
// Operations may be added in any order.
int ANeuralNetworksModel_addOperation(ANeuralNetworksModel* model, ANeuralNetworksOperationType type,
                                      uint32_t input_count, const uint32_t* inputs, uint32_t output_count,
                                      const uint32_t* outputs);
int ANeuralNetworksModel_identifyInputsAndOutputs(ANeuralNetworksModel* model, uint32_t input_count,
                                                  const uint32_t* inputs, uint32_t output_count,
                                                  const uint32_t* outputs);
int ANeuralNetworksModel_relaxComputationFloat32toFloat16(ANeuralNetworksModel* model, bool allow);
int ANeuralNetworksModel_finish(ANeuralNetworksModel* model);
// Writes a flag for each operation of a finished model, in the order in which they were added.
int ANeuralNetworksModel_getSupportedOperationsForDevices(const ANeuralNetworksModel* model,
                                                          const ANeuralNetworksDevice* const* devices,
                                                          uint32_t device_count, bool* supported);

// ---- Compilations

int ANeuralNetworksCompilation_create(ANeuralNetworksModel* model, ANeuralNetworksCompilation** compilation);
// Timeouts and timing need a compilation that was made this way, for one device.
int ANeuralNetworksCompilation_createForDevices(ANeuralNetworksModel* model,
                                                const ANeuralNetworksDevice* const* devices, uint32_t device_count,
                                                ANeuralNetworksCompilation** compilation);
void ANeuralNetworksCompilation_free(ANeuralNetworksCompilation* compilation);
int ANeuralNetworksCompilation_setPreference(ANeuralNetworksCompilation* compilation, int32_t preference);
int ANeuralNetworksCompilation_setPriority(ANeuralNetworksCompilation* compilation, int priority);
int ANeuralNetworksCompilation_setTimeout(ANeuralNetworksCompilation* compilation, uint64_t duration);
int ANeuralNetworksCompilation_setCaching(ANeuralNetworksCompilation* compilation, const char* directory,
                                          const uint8_t* token);
int ANeuralNetworksCompilation_finish(ANeuralNetworksCompilation* compilation);
int ANeuralNetworksCompilation_getPreferredMemoryAlignmentForInput(const ANeuralNetworksCompilation* compilation,
                                                                   uint32_t index, uint32_t* alignment);
int ANeuralNetworksCompilation_getPreferredMemoryAlignmentForOutput(const ANeuralNetworksCompilation* compilation,
                                                                    uint32_t index, uint32_t* alignment);
int ANeuralNetworksCompilation_getPreferredMemoryPaddingForInput(const ANeuralNetworksCompilation* compilation,
                                                                 uint32_t index, uint32_t* padding);
int ANeuralNetworksCompilation_getPreferredMemoryPaddingForOutput(const ANeuralNetworksCompilation* compilation,
                                                                  uint32_t index, uint32_t* padding);

// ---- Executions

int ANeuralNetworksExecution_create(ANeuralNetworksCompilation* compilation, ANeuralNetworksExecution** execution);
void ANeuralNetworksExecution_free(ANeuralNetworksExecution* execution);
// Lets a buffer be longer than its tensor. Call it before binding any.
int ANeuralNetworksExecution_enableInputAndOutputPadding(ANeuralNetworksExecution* execution, bool enable);
// Lets the execution compute again and again on the same buffers.
int ANeuralNetworksExecution_setReusable(ANeuralNetworksExecution* execution, bool reusable);
int ANeuralNetworksExecution_setMeasureTiming(ANeuralNetworksExecution* execution, bool measure);
// 0 means none.
int ANeuralNetworksExecution_setTimeout(ANeuralNetworksExecution* execution, uint64_t duration);
// Bounds each WHILE.
int ANeuralNetworksExecution_setLoopTimeout(ANeuralNetworksExecution* execution, uint64_t duration);
uint64_t ANeuralNetworks_getDefaultLoopTimeout(void);
uint64_t ANeuralNetworks_getMaximumLoopTimeout(void);

// `index` counts the model's inputs, or its outputs. `type` gives the dimensions that the model left unknown, and may
// otherwise be null. A null buffer of length 0 leaves the operand out. A buffer must last until the computation ends.
int ANeuralNetworksExecution_setInput(ANeuralNetworksExecution* execution, int32_t index,
                                      const ANeuralNetworksOperandType* type, const void* buffer, size_t length);
int ANeuralNetworksExecution_setOutput(ANeuralNetworksExecution* execution, int32_t index,
                                       const ANeuralNetworksOperandType* type, void* buffer, size_t length);
int ANeuralNetworksExecution_setInputFromMemory(ANeuralNetworksExecution* execution, int32_t index,
                                                const ANeuralNetworksOperandType* type,
                                                const ANeuralNetworksMemory* memory, size_t offset, size_t length);
int ANeuralNetworksExecution_setOutputFromMemory(ANeuralNetworksExecution* execution, int32_t index,
                                                 const ANeuralNetworksOperandType* type,
                                                 const ANeuralNetworksMemory* memory, size_t offset, size_t length);

int ANeuralNetworksExecution_compute(ANeuralNetworksExecution* execution);
int ANeuralNetworksExecution_burstCompute(ANeuralNetworksExecution* execution, ANeuralNetworksBurst* burst);
// Computes on another thread. Waiting for the event gives the result.
int ANeuralNetworksExecution_startCompute(ANeuralNetworksExecution* execution, ANeuralNetworksEvent** event);
// Waits for the dependencies and computes before it returns. `duration` is a timeout that starts after the wait.
int ANeuralNetworksExecution_startComputeWithDependencies(ANeuralNetworksExecution* execution,
                                                          const ANeuralNetworksEvent* const* dependencies,
                                                          uint32_t dependency_count, uint64_t duration,
                                                          ANeuralNetworksEvent** event);

// These give the true shape even if the output's buffer was too short, and then return OUTPUT_INSUFFICIENT_SIZE.
int ANeuralNetworksExecution_getOutputOperandRank(ANeuralNetworksExecution* execution, int32_t index, uint32_t* rank);
int ANeuralNetworksExecution_getOutputOperandDimensions(ANeuralNetworksExecution* execution, int32_t index,
                                                        uint32_t* dimensions);
int ANeuralNetworksExecution_getDuration(const ANeuralNetworksExecution* execution, int32_t code, uint64_t* duration);

// A burst serves one computation at a time.
int ANeuralNetworksBurst_create(ANeuralNetworksCompilation* compilation, ANeuralNetworksBurst** burst);
void ANeuralNetworksBurst_free(ANeuralNetworksBurst* burst);

// ---- Events

// Duplicates the descriptor. The fence is signalled once it is readable.
int ANeuralNetworksEvent_createFromSyncFenceFd(int fd, ANeuralNetworksEvent** event);
// Gives a descriptor for the caller to close, or -1 and BAD_DATA if the event was not made from one.
int ANeuralNetworksEvent_getSyncFenceFd(const ANeuralNetworksEvent* event, int* fd);
int ANeuralNetworksEvent_wait(ANeuralNetworksEvent* event);
// Waits for the event's computation, if it has one.
void ANeuralNetworksEvent_free(ANeuralNetworksEvent* event);

// ---- Memories

// Maps `size` bytes from any offset. `protect` is mmap's. The descriptor may be closed afterwards.
int ANeuralNetworksMemory_createFromFd(size_t size, int protect, int fd, size_t offset, ANeuralNetworksMemory** memory);
// OP_FAILED except on Android.
int ANeuralNetworksMemory_createFromAHardwareBuffer(const AHardwareBuffer* buffer, ANeuralNetworksMemory** memory);
// One tensor, for the roles in the description alone. Bind it with an offset and a length of 0.
int ANeuralNetworksMemory_createFromDesc(const ANeuralNetworksMemoryDesc* desc, ANeuralNetworksMemory** memory);
int ANeuralNetworksMemory_copy(const ANeuralNetworksMemory* source, const ANeuralNetworksMemory* destination);
void ANeuralNetworksMemory_free(ANeuralNetworksMemory* memory);

int ANeuralNetworksMemoryDesc_create(ANeuralNetworksMemoryDesc** desc);
void ANeuralNetworksMemoryDesc_free(ANeuralNetworksMemoryDesc* desc);
// `frequency`, in (0, 1], is how likely the memory is to be used in that role.
int ANeuralNetworksMemoryDesc_addInputRole(ANeuralNetworksMemoryDesc* desc,
                                           const ANeuralNetworksCompilation* compilation, uint32_t index,
                                           float frequency);
int ANeuralNetworksMemoryDesc_addOutputRole(ANeuralNetworksMemoryDesc* desc,
                                            const ANeuralNetworksCompilation* compilation, uint32_t index,
                                            float frequency);
int ANeuralNetworksMemoryDesc_setDimensions(ANeuralNetworksMemoryDesc* desc, uint32_t rank, const uint32_t* dimensions);
int ANeuralNetworksMemoryDesc_finish(ANeuralNetworksMemoryDesc* desc);

// ---- Vendor extensions. nnshim has none, so all but the first of these refuse.

int ANeuralNetworksDevice_getExtensionSupport(const ANeuralNetworksDevice* device, const char* extension,
                                              bool* supported);
int ANeuralNetworksModel_getExtensionOperandType(ANeuralNetworksModel* model, const char* extension, uint16_t code,
                                                 int32_t* type);
int ANeuralNetworksModel_getExtensionOperationType(ANeuralNetworksModel* model, const char* extension, uint16_t code,
                                                   ANeuralNetworksOperationType* type);
int ANeuralNetworksModel_setOperandExtensionData(ANeuralNetworksModel* model, int32_t index, const void* data,
                                                 size_t length);
int ANeuralNetworksCompilation_addExtensionAttribute(ANeuralNetworksCompilation* compilation, const char* extension,
                                                     uint16_t code, const void* data, size_t length);
int ANeuralNetworksExecution_addExtensionAttribute(ANeuralNetworksExecution* execution, const char* extension,
                                                   uint16_t code, const void* data, size_t length);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
// NOLINTEND

#pragma once

#include "SupportLibrarySymbols.h"

enum { ANNSHIM_NO_ERROR, ANNSHIM_FAILED_TO_LOAD_SL, ANNSHIM_FAILED_TO_REGISTER_SERVICE };

struct ANeuralNetworksShimDeviceInfo;
struct ANeuralNetworksShimRegistrationParams;
using ShimParams = ANeuralNetworksShimRegistrationParams;

int ANeuralNetworksShimDeviceInfo_create(ANeuralNetworksShimDeviceInfo** info, const char* device,
                                         const char* instance);
int ANeuralNetworksShimRegistrationParams_create(NnApiSLDriverImpl* table, ShimParams** params);
int ANeuralNetworksShimRegistrationParams_addDeviceInfo(ShimParams* params, const ANeuralNetworksShimDeviceInfo* info);
int ANeuralNetworksShimRegistrationParams_setNumberOfListenerThreads(ShimParams* params, uint32_t threads);
int ANeuralNetworksShimRegistrationParams_registerAsLazyService(ShimParams* params, bool lazy);
int ANeuralNetworksShimRegistrationParams_fallbackToMinimumSupportDevice(ShimParams* params, bool fallback);
int ANeuralNetworksShim_registerSupportLibraryService(const ShimParams* params);

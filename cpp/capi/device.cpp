#include "capi/device.h"

#include <algorithm>
#include <array>
#include <set>

#include "capi/guard.h"
#include "capi/sl_functions.h"

namespace nnshim::capi {
namespace {

Backends gpu_first(const DriverOptions& options) {
  Backends backends{&find_backend("gpu")};
  backends.insert(backends.end(), options.backends.begin(), options.backends.end());
  return backends;
}

Backends as_chosen(const DriverOptions& options) { return options.backends; }
Backends reference_alone(const DriverOptions& /*options*/) { return {&reference_backend()}; }

// In order of preference. Clients know the name "nnapi-reference" and avoid it, so it is the slow one's alone.
constinit std::array devices_table{
    ANeuralNetworksDevice{"nnshim-cpu", ANEURALNETWORKS_DEVICE_CPU, as_chosen, true},
    ANeuralNetworksDevice{"nnshim-gpu", ANEURALNETWORKS_DEVICE_GPU, gpu_first, true},
    ANeuralNetworksDevice{"nnapi-reference", ANEURALNETWORKS_DEVICE_CPU, reference_alone, false},
};

bool is_gpu(const ANeuralNetworksDevice& device) { return device.type == ANEURALNETWORKS_DEVICE_GPU; }

std::vector<ANeuralNetworksDevice*> listed_devices() {
  std::vector<ANeuralNetworksDevice*> listed;
  for (ANeuralNetworksDevice& device : devices_table) {
    if (!is_gpu(device) || has_gpu()) listed.push_back(&device);
  }
  return listed;
}

// Android gives an operation to the device with the lowest figure for its first input's type. Its own CPU path counts
// as 1 and wins ties, so these draw the types that have tuned kernels here, and leave the others there.
constexpr Performance kTuned{0.5F, 0.5F};
// Android is blind to a model's size, and a GPU pays only for large ones, so an app must ask for it.
constexpr Performance kTunedGpu{0.75F, 0.75F};
constexpr Performance kPlain{2, 2};
// The cost of a branch or a loop lies in its subgraphs, which Android adds up itself.
constexpr Performance kControlFlow{1, 1};

Performance performance_on(const ANeuralNetworksDevice& device, int32_t type) {
  if (device.backends(read_driver_options()).front() == &reference_backend()) return kPlain;
  switch (type) {
    case ANEURALNETWORKS_TENSOR_FLOAT32:
    case ANEURALNETWORKS_TENSOR_FLOAT16:
    case ANEURALNETWORKS_TENSOR_QUANT8_ASYMM:
    case ANEURALNETWORKS_TENSOR_QUANT8_ASYMM_SIGNED:
    case ANEURALNETWORKS_TENSOR_QUANT8_SYMM_PER_CHANNEL: return is_gpu(device) ? kTunedGpu : kTuned;
    default: return kPlain;
  }
}

// Writes the answer even if the device is null: the shim reads some answers without looking at the result code.
template <class T>
int answer(const ANeuralNetworksDevice* device, T* place, std::type_identity_t<T> value,
           const char* function = __builtin_FUNCTION()) {
  return guard(
      [&] {
        need(place, "the place for the answer") = value;
        need(device, "device");
      },
      function);
}

}  // namespace

DeviceSet DeviceSet::all() {
  DeviceSet set;
  for (const ANeuralNetworksDevice& device : devices_table) {
    if (!is_gpu(device)) set.devices_.push_back(&device);
  }
  return set;
}

DeviceSet DeviceSet::of(const ANeuralNetworksDevice* const* devices, uint32_t count) {
  need(devices, "devices");
  require(count > 0, "the list of devices is empty");
  DeviceSet set;
  for (uint32_t i = 0; i < count; ++i) {
    const ANeuralNetworksDevice* device = &need(devices[i], "a device in the list");
    require(std::any_of(devices_table.begin(), devices_table.end(), [&](const auto& own) { return &own == device; }),
            "device ", i, " is not one of this library's");
    require(std::count(set.devices_.begin(), set.devices_.end(), device) == 0, device->name, " is listed twice");
    set.devices_.push_back(device);
  }
  std::sort(set.devices_.begin(), set.devices_.end());
  return set;
}

std::string DeviceSet::ids() const {
  std::set<std::string> sorted;
  for (const ANeuralNetworksDevice* device : devices_) sorted.insert(str(device->name, "=", NNSHIM_VERSION));
  std::string ids;
  for (const std::string& id : sorted) ids += str(ids.empty() ? "" : ",", id);
  return ids;
}

Backends DeviceSet::backends(const DriverOptions& options) const {
  Backends all;
  for (const ANeuralNetworksDevice* device : devices_) {
    for (const Backend* backend : device->backends(options)) {
      if (std::count(all.begin(), all.end(), backend) == 0) all.push_back(backend);
    }
  }
  return all;
}

bool DeviceSet::bars(const nnapi::Model& model, uint32_t operation, const DriverOptions& options) const {
  const bool all_decline =
      std::all_of(devices_.begin(), devices_.end(), [](const auto* device) { return device->declines_on_request; });
  return all_decline && std::any_of(options.unsupported.begin(), options.unsupported.end(), [&](const auto& barred) {
           return barred == str(operation) || barred == to_string(model.operations()[operation].code);
         });
}

}  // namespace nnshim::capi

using namespace nnshim;
using namespace nnshim::capi;

int64_t ANeuralNetworks_getRuntimeFeatureLevel() { return ANEURALNETWORKS_FEATURE_LEVEL_8; }

int ANeuralNetworks_getDeviceCount(uint32_t* count) {
  return guard([&] { need(count, "count") = listed_devices().size(); });
}

int ANeuralNetworks_getDevice(uint32_t index, ANeuralNetworksDevice** device) {
  return guard([&] {
    need(device, "device");
    const std::vector<ANeuralNetworksDevice*> listed = listed_devices();
    require(index < listed.size(), "there is no device ", index, ", only ", listed.size());
    *device = listed[index];
  });
}

int ANeuralNetworksDevice_getName(const ANeuralNetworksDevice* device, const char** name) {
  return guard([&] { need(name, "name") = need(device, "device").name; });
}

int ANeuralNetworksDevice_getVersion(const ANeuralNetworksDevice* device, const char** version) {
  return answer(device, version, NNSHIM_VERSION);
}

int ANeuralNetworksDevice_getType(const ANeuralNetworksDevice* device, int32_t* type) {
  return answer(device, type, device != nullptr ? device->type : ANEURALNETWORKS_DEVICE_UNKNOWN);
}

int ANeuralNetworksDevice_getFeatureLevel(const ANeuralNetworksDevice* device, int64_t* level) {
  return answer(device, level, ANeuralNetworks_getRuntimeFeatureLevel());
}

int ANeuralNetworksDevice_wait(const ANeuralNetworksDevice* device) {
  return guard([&] { need(device, "device"); });
}

int ANeuralNetworksDevice_getExtensionSupport(const ANeuralNetworksDevice* device, const char* extension,
                                              bool* supported) {
  return guard([&] {
    need(device, "device");
    need(extension, "extension");
    need(supported, "supported") = false;
  });
}

int SL_ANeuralNetworksDevice_getVendorExtensionCount(const ANeuralNetworksDevice* device, uint32_t* count) {
  return answer(device, count, 0);
}

// Proving that the app has not altered a cache takes longer than packing the weights again: see docs/android.md.
int SL_ANeuralNetworksDevice_getNumberOfCacheFilesNeeded(const ANeuralNetworksDevice* device, uint32_t* model_count,
                                                         uint32_t* data_count) {
  return std::max(answer(device, model_count, 0), answer(device, data_count, 0));
}

int SL_ANeuralNetworksDevice_getPerformanceInfo(const ANeuralNetworksDevice* device, PerformanceKind kind,
                                                Performance* performance) {
  return guard([&] {
    need(performance, "performance") = kPlain;
    need(device, "device");
    switch (kind) {
      case PerformanceKind::kRelaxedScalar: *performance = performance_on(*device, ANEURALNETWORKS_FLOAT32); return;
      case PerformanceKind::kRelaxedTensor:
        *performance = performance_on(*device, ANEURALNETWORKS_TENSOR_FLOAT32);
        return;
      case PerformanceKind::kIf:
      case PerformanceKind::kWhile: *performance = kControlFlow; return;
    }
    fail(ErrorKind::kInvalid, "there is no kind of performance ", static_cast<int32_t>(kind));
  });
}

int SL_ANeuralNetworksDevice_forEachOperandPerformanceInfo(const ANeuralNetworksDevice* device, void* context,
                                                           void (*callback)(OperandPerformance, void*)) {
  return guard([&] {
    need(device, "device");
    need(callback, "callback");
    for (int32_t type = ANEURALNETWORKS_FLOAT32; type < ANEURALNETWORKS_MODEL; ++type) {
      callback({type, performance_on(*device, type)}, context);
    }
  });
}

#include "backends/gpu/vulkan/adapter.h"

#include <dlfcn.h>

#include <algorithm>
#include <optional>
#include <tuple>
#include <variant>

#include "backends/gpu/settings.h"
#include "backends/gpu/shaders/interface.h"
#include "base/error.h"
#include "base/fork.h"

namespace nnshim::gpu {
namespace {

template <class... Parts>
[[noreturn]] void missing(const Parts&... reason) {
  fail(ErrorKind::kUnsupported, "the backend 'gpu' is not available: ", reason...);
}

// It lasts as long as the process.
VkInstance create_instance(Api& vk) {
#ifdef __ANDROID__
  constexpr const char* kLoader = "libvulkan.so";
#else
  constexpr const char* kLoader = "libvulkan.so.1";
#endif
  void* loader = dlopen(kLoader, RTLD_NOW | RTLD_LOCAL);
  void* entry = loader != nullptr ? dlsym(loader, "vkGetInstanceProcAddr") : nullptr;
  if (entry == nullptr) missing("the Vulkan loader, ", kLoader, ", is not installed");
  const auto look_up = reinterpret_cast<PFN_vkGetInstanceProcAddr>(entry);

  const VkApplicationInfo application{
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "nnshim", .apiVersion = VK_API_VERSION_1_1};
  const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
  const auto create = reinterpret_cast<PFN_vkCreateInstance>(look_up(nullptr, "vkCreateInstance"));
  VkInstance instance = nullptr;
  if (create(&info, nullptr, &instance) != VK_SUCCESS) missing("no driver for Vulkan 1.1 is installed");

  const auto need = [&](const char* name) {
    const PFN_vkVoidFunction function = look_up(instance, name);
    if (function == nullptr) missing("the Vulkan loader lacks ", name);
    return function;
  };
#define NNSHIM_LOOK_UP(name) vk.name = reinterpret_cast<PFN_##name>(need(#name));
  NNSHIM_VULKAN_FUNCTIONS(NNSHIM_LOOK_UP)
#undef NNSHIM_LOOK_UP
  return instance;
}

// Its index, and the bits of its timestamps.
std::optional<std::pair<uint32_t, uint32_t>> compute_family(const Api& vk, VkPhysicalDevice device) {
  const auto families = enumerate<VkQueueFamilyProperties>(vk.vkGetPhysicalDeviceQueueFamilyProperties, device);
  for (uint32_t i = 0; i < families.size(); ++i) {
    if ((families[i].queueFlags & VK_QUEUE_COMPUTE_BIT) != 0) return std::pair(i, families[i].timestampValidBits);
  }
  return std::nullopt;
}

// Takes a discrete GPU before any other, and a software device only by name.
void choose_device(Adapter& adapter, VkInstance instance) {
  const std::string wanted = wanted_device();
  std::vector<std::string> names;
  for (VkPhysicalDevice device : enumerate<VkPhysicalDevice>(adapter.vk.vkEnumeratePhysicalDevices, instance)) {
    VkPhysicalDeviceProperties properties;
    adapter.vk.vkGetPhysicalDeviceProperties(device, &properties);
    const auto family = compute_family(adapter.vk, device);
    if (properties.apiVersion < VK_API_VERSION_1_1 || !family) continue;
    const std::string& name = names.emplace_back(properties.deviceName);
    const bool qualifies =
        wanted.empty() ? properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_CPU : name.find(wanted) != std::string::npos;
    const bool is_better =
        adapter.handle == nullptr || (properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU &&
                                      adapter.properties.deviceType != properties.deviceType);
    if (!qualifies || !is_better) continue;
    adapter.handle = device;
    adapter.properties = properties;
    std::tie(adapter.queue_family, adapter.timestamp_bits) = *family;
  }
  if (adapter.handle != nullptr) return;
  if (names.empty()) missing("no device has Vulkan 1.1");
  if (wanted.empty()) missing("there are only software devices, ", names, ", which NNSHIM_GPU_DEVICE must name");
  missing("NNSHIM_GPU_DEVICE is '", wanted, "', but the devices are ", names);
}

Features find_features(const Adapter& adapter) {
  const FeatureUse use = feature_use();
  if (use == FeatureUse::kNone) return {};
  const Api& vk = adapter.vk;
  const auto extensions =
      enumerate<VkExtensionProperties>(vk.vkEnumerateDeviceExtensionProperties, adapter.handle, nullptr);
  // Fills `answer`, if the device knows the extension that defines it.
  const auto ask = [&](std::string_view extension, auto function, auto question, auto& answer) {
    const auto is_it = [&](const VkExtensionProperties& known) { return known.extensionName == extension; };
    question.pNext = &answer;
    if (std::any_of(extensions.begin(), extensions.end(), is_it)) function(adapter.handle, &question);
  };
  const VkPhysicalDeviceFeatures2 features{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDeviceShaderFloat16Int8Features halves{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES};
  ask(VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME, vk.vkGetPhysicalDeviceFeatures2, features, halves);
  VkPhysicalDeviceShaderIntegerDotProductFeaturesKHR dots{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES_KHR};
  ask(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME, vk.vkGetPhysicalDeviceFeatures2, features, dots);
  VkPhysicalDeviceShaderIntegerDotProductPropertiesKHR speeds{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES_KHR};
  ask(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME, vk.vkGetPhysicalDeviceProperties2,
      VkPhysicalDeviceProperties2{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2}, speeds);

  const bool dots_pay = use == FeatureUse::kAll || speeds.integerDotProduct4x8BitPackedSignedAccelerated == VK_TRUE;
  return {.half_arithmetic = halves.shaderFloat16 == VK_TRUE,
          .dot_products = dots.shaderIntegerDotProduct == VK_TRUE && dots_pay,
          .spare_slot = adapter.properties.limits.maxPerStageDescriptorStorageBuffers > kSpareSlot,
          .unified_memory = adapter.properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU};
}

std::variant<Adapter, Error> look() {
  try {
    Adapter adapter{.generation = process_generation()};
    choose_device(adapter, create_instance(adapter.vk));
    adapter.vk.vkGetPhysicalDeviceMemoryProperties(adapter.handle, &adapter.memory);
    adapter.features = find_features(adapter);
    return adapter;
  } catch (const Error& error) {
    return error;
  }
}

}  // namespace

void check(VkResult result, const char* action) {
  switch (result) {
    case VK_SUCCESS: return;
    case VK_ERROR_OUT_OF_HOST_MEMORY:
    case VK_ERROR_OUT_OF_DEVICE_MEMORY: fail(ErrorKind::kSystem, "the GPU cannot ", action, ": out of memory");
    case VK_ERROR_DEVICE_LOST:
      fail(ErrorKind::kSystem, "the GPU cannot ", action, ": the device is lost; compile again");
    default: fail(ErrorKind::kSystem, "the GPU cannot ", action, ": Vulkan error ", static_cast<int>(result));
  }
}

bool Adapter::is_inherited() const { return generation != process_generation(); }

const Adapter& find_adapter() {
  static const auto* const found = new std::variant<Adapter, Error>(look());
  if (const Error* error = std::get_if<Error>(found)) throw Error(*error);
  return std::get<Adapter>(*found);
}

}  // namespace nnshim::gpu

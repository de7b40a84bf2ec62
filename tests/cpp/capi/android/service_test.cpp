// android/service.cpp, under a stand-in for the shim.

#include <NeuralNetworksShim.h>
#include <NeuralNetworksWrapper.h>

#include <deque>
#include <map>
#include <set>

#include "fake_android.h"

using namespace client;
using fake_android::Property;

int service_main();

struct ANeuralNetworksShimDeviceInfo {
  std::string device;
  std::string instance;
};

struct ANeuralNetworksShimRegistrationParams {
  const NnApiSLDriverImpl* table = nullptr;
  std::deque<ANeuralNetworksShimDeviceInfo> named = {};
  std::vector<ANeuralNetworksShimDeviceInfo> added = {};
  bool falls_back = false;
};

namespace {

// Thrown where the shim would begin to serve, and never return.
struct Service {
  NnApiSLDriverImpl table;
  std::map<std::string, bool> instances;  // whether each is a real device
};

ShimParams registration;
int64_t highest_level = 0;

Service start_service(int android_version) {
  highest_level = android_version == 12 ? int64_t{ANEURALNETWORKS_FEATURE_LEVEL_5} : INT64_MAX;
  registration = {};
  const NnApiSLDriverImpl untouched = sl;
  try {
    service_main();
  } catch (const Service& service) {
    *ANeuralNetworks_getSLDriverImpl() = untouched;
    return service;
  }
  throw std::runtime_error("the service ended");
}

// As the shim has it: the request's dimensions, with the model's rank.
android::nn::wrapper::OperandType requested(uint32_t declared_rank, const Indices& dims) {
  android::nn::wrapper::OperandType type{{ANEURALNETWORKS_TENSOR_FLOAT32, declared_rank, nullptr, 0, 0}, dims};
  type.operandType.dimensions = dims.empty() ? nullptr : type.dimensions.data();
  return type;
}

// What follows "IDevice/" in a file of android/.
std::set<std::string> instances_in(const std::string& file) {
  const std::string text = read_text(ANDROID_FOLDER "/" + file);
  const std::string_view prefix = "IDevice/";
  std::set<std::string> names;
  for (size_t at = text.find(prefix); at != std::string::npos; at = text.find(prefix, at)) {
    at += prefix.size();
    names.insert(text.substr(at, text.find_first_of("< ", at) - at));
  }
  return names;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): Android's names
int ANeuralNetworksShimDeviceInfo_create(ANeuralNetworksShimDeviceInfo** info, const char* device,
                                         const char* instance) {
  *info = &registration.named.emplace_back(ANeuralNetworksShimDeviceInfo{device, instance});
  return ANNSHIM_NO_ERROR;
}

int ANeuralNetworksShimRegistrationParams_create(NnApiSLDriverImpl* table, ShimParams** params) {
  registration.table = table;
  *params = &registration;
  return ANNSHIM_NO_ERROR;
}

int ANeuralNetworksShimRegistrationParams_addDeviceInfo(ShimParams* params, const ANeuralNetworksShimDeviceInfo* info) {
  params->added.push_back(*info);
  return ANNSHIM_NO_ERROR;
}

int ANeuralNetworksShimRegistrationParams_setNumberOfListenerThreads(ShimParams* /*params*/, uint32_t threads) {
  CHECK(threads > 24);  // as many as may wait for fences
  return ANNSHIM_NO_ERROR;
}

int ANeuralNetworksShimRegistrationParams_registerAsLazyService(ShimParams* /*params*/, bool lazy) {
  CHECK(!lazy);  // init starts it
  return ANNSHIM_NO_ERROR;
}

int ANeuralNetworksShimRegistrationParams_fallbackToMinimumSupportDevice(ShimParams* params, bool fallback) {
  params->falls_back = fallback;
  return ANNSHIM_NO_ERROR;
}

int ANeuralNetworksShim_registerSupportLibraryService(const ShimParams* params) {
  if (params->table->feature_level > highest_level) return ANNSHIM_FAILED_TO_LOAD_SL;
  std::map<std::string, bool> instances;
  for (const ANeuralNetworksShimDeviceInfo& info : params->added) {
    instances[info.instance] = device(info.device) != nullptr;
    if (!instances[info.instance] && !params->falls_back) return ANNSHIM_FAILED_TO_REGISTER_SERVICE;
  }
  throw Service{*params->table, instances};
}
// NOLINTEND(readability-identifier-naming)

TEST_CASE("the service offers the highest feature level that the shim takes") {
  const Log log;
  CHECK(start_service(12).table.feature_level == ANEURALNETWORKS_FEATURE_LEVEL_5);
  CHECK(start_service(13).table.feature_level == ANEURALNETWORKS_FEATURE_LEVEL_8);
}

TEST_CASE("with or without a GPU, the service registers just what its manifests and its policy list") {
  const Service service = start_service(13);
  CHECK(service.instances.at("nnshim-cpu"));
  std::set<std::string> registered;
  for (const auto& instance : service.instances) registered.insert(instance.first);
  CHECK(registered == std::set<std::string>{"nnshim-cpu", "nnshim-gpu"});
  for (const char* file : {"nnshim-android12.xml", "nnshim-android13.xml", "sepolicy/service_contexts"}) {
    CHECK(instances_in(file) == registered);
  }
}

TEST_CASE("operands of unknown rank get their shapes through the shim") {
  const Log log;
  const NnApiSLDriverImpl served = start_service(13).table;
  const Compilation compilation = compile(adder(floats({})));
  const SharedFile file(6 * sizeof(float));
  file.write(0, {1, 2, 10, 20});
  const Memory pool = file.memory();
  const auto column = requested(0, {2, 1});

  for (const Indices& output_dims : {Indices{}, Indices{2, 1}}) {
    Execution execution(compilation);
    GIVES(BAD_DATA, sl.ANeuralNetworksExecution_setInputFromMemory(execution, 0, &column.operandType, pool, 0, 8));
    OK(served.ANeuralNetworksExecution_setInputFromMemory(execution, 0, &column.operandType, pool, 0, 8));
    OK(served.ANeuralNetworksExecution_setInputFromMemory(execution, 1, &column.operandType, pool, 8, 8));
    const auto output = requested(0, output_dims);
    OK(served.ANeuralNetworksExecution_setOutputFromMemory(execution, 0, &output.operandType, pool, 16, 8));
    OK(execution.compute());
    Indices dims(2);
    OK(served.ANeuralNetworksExecution_getOutputOperandDimensions(execution, 0, dims.data()));
    CHECK(dims == Indices{2, 1});
    CHECK(file.read(16, 2) == kSum);
  }
}

TEST_CASE("a request whose rank is not the model's is refused") {
  const Log log;
  const NnApiSLDriverImpl served = start_service(13).table;
  const Execution execution(compile(adder(floats({0, 0}))));
  const Memory pool = SharedFile(8).memory();
  for (const Indices& dims : {Indices{2}, Indices{1, 2, 1}}) {
    const auto type = requested(2, dims);
    GIVES(BAD_DATA, served.ANeuralNetworksExecution_setInputFromMemory(execution, 0, &type.operandType, pool, 0, 8));
  }
}

TEST_CASE("markers are written only while atrace records the nnapi category") {
  const Folder folder;
  const std::string file = folder.make() / "trace_marker";
  const Option option("NNSHIM_TRACE_FILE", file);
  const Compilation compilation = compile(adder());
  const auto markers_with = [&](const char* categories) {
    const Property flags("debug.atrace.tags.enableflags", categories);
    OK(Sum(compilation).compute());
    return read_text(file);
  };
  CHECK(markers_with("").empty());
  CHECK(markers_with("0x1000802").empty());
  CHECK(markers_with("0x2000802").find("|nnshim execute model") != std::string::npos);
}

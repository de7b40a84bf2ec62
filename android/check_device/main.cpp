// Runs built-in networks on an NNAPI device and on nnapi-reference, compares their outputs, and times both.

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <map>
#include <string_view>

#include "networks.h"

namespace check_device {
namespace {

enum ExitStatus : uint8_t { kAllAgree, kSomeFail, kMisuse };

constexpr const char* kReference = "nnapi-reference";

struct NamedNetwork {
  const char* name;
  Network (*build)(const Format&);
};
constexpr std::array kNetworks{NamedNetwork{"mobile", mobile}, NamedNetwork{"residual", residual},
                               NamedNetwork{"classifier", classifier}};

std::map<std::string, const ANeuralNetworksDevice*> find_devices() {
  uint32_t count = 0;
  check(ANeuralNetworks_getDeviceCount(&count), "counting the devices");
  std::map<std::string, const ANeuralNetworksDevice*> devices;
  for (uint32_t i = 0; i < count; ++i) {
    ANeuralNetworksDevice* device = nullptr;
    const char* name = nullptr;
    check(ANeuralNetworks_getDevice(i, &device), "listing the devices");
    check(ANeuralNetworksDevice_getName(device, &name), "naming a device");
    devices[name] = device;
  }
  return devices;
}

void require_support(const Network& network, const ANeuralNetworksDevice* device) {
  const auto supported = std::make_unique<bool[]>(network.operations);  // NOLINT(modernize-avoid-c-arrays)
  check(ANeuralNetworksModel_getSupportedOperationsForDevices(network.model.get(), &device, 1, supported.get()),
        "the support query");
  for (size_t i = 0; i < network.operations; ++i) {
    if (!supported[i]) throw std::runtime_error("operation " + std::to_string(i) + " is not supported");
  }
}

struct Outcome {
  Bytes output;
  double milliseconds = 0;  // the median, as an app sees it
};

// Naming the device keeps Android from falling back on its own CPU path.
Outcome run(const Network& network, const ANeuralNetworksDevice* device, int runs) {
  require_support(network, device);
  const auto compilation = create<ANeuralNetworksCompilation>(
      "creating a compilation", ANeuralNetworksCompilation_createForDevices, network.model.get(), &device, 1);
  check(ANeuralNetworksCompilation_finish(compilation.get()), "the compilation");

  Bytes output(network.output_bytes);
  const auto time_one = [&] {
    const auto start = std::chrono::steady_clock::now();
    const auto execution =
        create<ANeuralNetworksExecution>("creating an execution", ANeuralNetworksExecution_create, compilation.get());
    check(ANeuralNetworksExecution_setInput(execution.get(), 0, nullptr, network.input.data(), network.input.size()),
          "setting the input");
    check(ANeuralNetworksExecution_setOutput(execution.get(), 0, nullptr, output.data(), output.size()),
          "setting the output");
    check(ANeuralNetworksExecution_compute(execution.get()), "the execution");
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  };
  time_one();  // warms up
  std::vector<double> times(runs);
  std::generate(times.begin(), times.end(), time_one);
  std::sort(times.begin(), times.end());
  return {output, times[times.size() / 2]};
}

double value_at(const Format& format, const Bytes& tensor, size_t offset) {
  if (!format.is_float()) return format.is_signed() ? static_cast<int8_t>(tensor[offset]) : tensor[offset];
  float value = 0;
  std::memcpy(&value, &tensor[offset], sizeof value);
  return value;
}

// In the units of the format's tolerance.
double worst_error(const Format& format, const Bytes& actual, const Bytes& expected) {
  double worst = 0;
  for (size_t offset = 0; offset < expected.size(); offset += format.is_float() ? sizeof(float) : 1) {
    const double wanted = value_at(format, expected, offset);
    const double error = std::abs(value_at(format, actual, offset) - wanted);
    if (std::isnan(error)) return INFINITY;
    worst = std::max(worst, format.is_float() ? error / (1 + std::abs(wanted)) : error);
  }
  return worst;
}

// Prints the rest of a row.
bool compare(Network (*build)(const Format&), const Format& format, const ANeuralNetworksDevice* device,
             const ANeuralNetworksDevice* reference, int runs) {
  const char* stage = "the model";
  try {
    const Network network = build(format);
    stage = "the device";
    const Outcome actual = run(network, device, runs);
    stage = kReference;
    const Outcome expected = run(network, reference, runs);
    const double error = worst_error(format, actual.output, expected.output);
    const bool agrees = error <= format.tolerance;
    std::printf("%-6s %9.2g %9.2g %10.2f %13.2f\n", agrees ? "ok" : "WRONG", error, format.tolerance,
                actual.milliseconds, expected.milliseconds);
    return agrees;
  } catch (const std::runtime_error& error) {
    std::printf("FAILED in %s: %s\n", stage, error.what());
    return false;
  }
}

ExitStatus check_all(const std::string& name, int runs) {
  const auto devices = find_devices();
  for (const std::string& needed : {name, std::string(kReference)}) {
    if (devices.contains(needed)) continue;
    std::fprintf(stderr, "there is no device %s, only:", needed.c_str());
    for (const auto& device : devices) std::fprintf(stderr, " %s", device.first.c_str());
    std::fprintf(stderr, "\n");
    return kMisuse;
  }

  std::printf("%-10s %-7s %-6s %9s %9s %10s %13s\n", "network", "type", "result", "error", "allowed", "device ms",
              "reference ms");
  int checked = 0;
  int agreed = 0;
  for (const auto& [label, build] : kNetworks) {
    for (const Format& format : kFormats) {
      std::printf("%-10s %-7s ", label, format.name);
      std::fflush(stdout);
      ++checked;
      agreed += compare(build, format, devices.at(name), devices.at(kReference), runs) ? 1 : 0;
    }
  }
  std::printf("%s agrees with %s on %d of %d networks\n", name.c_str(), kReference, agreed, checked);
  return agreed == checked ? kAllAgree : kSomeFail;
}

}  // namespace
}  // namespace check_device

int main(int argc, char** argv) {
  using namespace check_device;
  const char* name = argc > 1 ? argv[1] : "nnshim-cpu";
  const std::string_view count = argc > 2 ? argv[2] : "9";
  int runs = 0;
  const bool is_number = std::from_chars(count.begin(), count.end(), runs).ptr == count.end();
  if (argc > 3 || name[0] == '-' || !is_number || runs < 1 || runs > 100'000) {
    std::fprintf(stderr, "usage: nnshim_check_device [DEVICE [RUNS]]\nBy default nnshim-cpu is timed over 9 runs.\n");
    return kMisuse;
  }
  try {
    return check_all(name, runs);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return kSomeFail;
  }
}

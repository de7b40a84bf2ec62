#include "capi/driver_options.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <optional>
#include <sstream>

#include "base/error.h"
#include "capi/cores.h"
#include "capi/platform.h"
#include "nnapi/model.h"

namespace nnshim::capi {
namespace {

struct Setting {
  std::string source;  // the variable or the property
  std::string value;   // empty if neither is set
};

Setting look_up(std::string_view option) {
  std::string variable = str("NNSHIM_", option);
  std::transform(variable.begin(), variable.end(), variable.begin(), [](char c) { return std::toupper(c); });
  if (const char* value = std::getenv(variable.c_str())) return {variable, value};
  const std::string property = str("vendor.nnshim.", option);
  return {property, platform::property(property)};
}

std::vector<std::string> split(std::string list) {
  std::replace(list.begin(), list.end(), ',', ' ');
  std::istringstream words(list);
  std::vector<std::string> items;
  for (std::string word; words >> word;) items.push_back(word);
  require(!items.empty(), "the list is empty");
  return items;
}

std::optional<uint32_t> to_number(std::string_view text) {
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

std::optional<LogLevel> to_log_level(std::string_view text) {
  constexpr auto kNames = names(LogLevel{});
  const auto level = static_cast<LogLevel>(std::find(kNames.begin(), kNames.end(), text) - kNames.begin());
  return is_valid(level) ? std::optional(level) : std::nullopt;
}

bool names_operation(std::string_view text) {
  for (int32_t code = ANEURALNETWORKS_ADD; code <= ANEURALNETWORKS_REVERSE; ++code) {
    if (to_string(static_cast<nnapi::OperationCode>(code)) == text) return true;
  }
  return false;
}

void read_backends(const std::string& value, DriverOptions& options) {
  Backends backends;
  for (const std::string& name : split(value)) backends.push_back(&find_backend(name));
  options.backends = backends;
}

void read_threads(const std::string& value, DriverOptions& options) {
  const uint32_t threads = to_number(value).value_or(0);
  require(threads >= 1 && threads <= kMaxThreads, "expected a number from 1 to ", kMaxThreads);
  options.threads = static_cast<int>(threads);
}

void read_unsupported(const std::string& value, DriverOptions& options) {
  std::vector<std::string> operations = split(value);
  for (std::string& operation : operations) {
    if (const auto index = to_number(operation)) {
      operation = str(*index);
    } else {
      require(names_operation(operation), operation, " is neither an index nor a name such as CONV_2D");
    }
  }
  options.unsupported = operations;
}

void read_dump_dir(const std::string& value, DriverOptions& options) { options.dump_dir = value; }

uint32_t read_count(const std::string& value) {
  const std::optional<uint32_t> count = to_number(value);
  if (!count) fail(ErrorKind::kInvalid, "expected a whole number");
  return *count;
}

void read_dump_runs(const std::string& value, DriverOptions& options) { options.dump_runs = read_count(value); }

void read_trace_file(const std::string& value, DriverOptions& options) { options.trace_file = value; }

// 0 lifts the limit.
uint64_t chosen_limit(std::string_view option, uint64_t unit, uint64_t otherwise) {
  const std::optional<uint32_t> count = to_number(look_up(option).value);
  if (!count) return otherwise;
  return *count == 0 ? Limits::kNone : *count * unit;
}

// The limits and the log's level are read where they apply; this is where a wrong one is reported.
void check_limit(const std::string& value, DriverOptions& /*options*/) { read_count(value); }

void check_log_level(const std::string& value, DriverOptions& /*options*/) {
  require(to_log_level(value).has_value(), "expected one of ", names(LogLevel{}));
}

struct Option {
  std::string_view name;
  void (*read)(const std::string& value, DriverOptions& options);
};

constexpr std::string_view kLogLevel = "log_level";
constexpr std::string_view kMemoryLimit = "memory_limit_mb";
constexpr std::string_view kFenceTimeout = "fence_timeout_ms";
constexpr std::array kOptions{
    Option{"backends", read_backends}, Option{"threads", read_threads},     Option{"unsupported", read_unsupported},
    Option{"dump_dir", read_dump_dir}, Option{"dump_runs", read_dump_runs}, Option{"trace_file", read_trace_file},
    Option{kMemoryLimit, check_limit}, Option{kFenceTimeout, check_limit},  Option{kLogLevel, check_log_level},
};

}  // namespace

DriverOptions read_driver_options() {
  DriverOptions options{.backends = {&find_backend("cpu"), &reference_backend()},
                        .threads = default_threads(),
                        .trace_file = platform::default_trace_file()};
  for (const Option& option : kOptions) {
    const Setting setting = look_up(option.name);
    if (setting.value.empty()) continue;
    try {
      option.read(setting.value, options);
    } catch (const Error& error) {
      log(LogLevel::kError, "ignoring ", setting.source, "=", setting.value, ": ", error.what());
    }
  }
  return options;
}

LogLevel chosen_log_level() { return to_log_level(look_up(kLogLevel).value).value_or(LogLevel::kWarning); }

Limits chosen_limits(const Limits& defaults) {
  return {.memory_bytes = chosen_limit(kMemoryLimit, uint64_t{1} << 20, defaults.memory_bytes),
          .fence_nanoseconds = chosen_limit(kFenceTimeout, 1'000'000, defaults.fence_nanoseconds)};
}

}  // namespace nnshim::capi

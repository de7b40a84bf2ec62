#include "capi/compilation.h"

#include <atomic>
#include <utility>

#include "capi/clock.h"
#include "capi/guard.h"
#include "capi/model.h"
#include "capi/trace.h"

namespace nnshim::capi {
namespace {

std::atomic<uint64_t> compilations_made = 0;

// Stands in for a model whose values or shapes are wrong, where Android would find that out only on running it.
class FailingProgram : public Program {
 public:
  explicit FailingProgram(std::string reason) : reason_(std::move(reason)) {}

  void run(std::span<const Argument> /*inputs*/, OutputPlacer /*place*/, const RunOptions& /*options*/) const override {
    fail(ErrorKind::kInvalid, reason_);
  }

 private:
  std::string reason_;
};

}  // namespace

Compilation::Compilation(std::shared_ptr<const nnapi::Model> model, std::optional<DeviceSet> devices)
    : id_(++compilations_made),
      model_(std::move(model)),
      devices_(std::move(devices)),
      subject_(describe_subject(*model_, devices_.value_or(DeviceSet::all()).ids())) {
  for (const uint32_t operand : model_->inputs()) inputs_.push_back(model_->operands()[operand].type);
  for (const uint32_t operand : model_->outputs()) outputs_.push_back(model_->operands()[operand].type);
}

void Compilation::require_unstarted() const { require_state(model_ != nullptr, "the compilation is finished"); }

void Compilation::note_caching() {
  subject_.caching = true;
  log(LogLevel::kWarning, "the cache is ignored: packing the weights again is quicker than checking a stored copy");
}

void Compilation::require_single_device() const {
  require(devices_ && devices_->is_single(), "this needs a compilation that was created for exactly one device");
}

void Compilation::require_ready() const {
  require_state(is_ready(), model_ ? "the compilation is not finished" : "the compilation failed");
}

const nnapi::OperandType& Compilation::type_of(Side side, int64_t index) const {
  require(index >= 0 && index < std::ssize(types(side)), "there is no ", side, " ", index, "; the model has ",
          types(side).size());
  return types(side)[index];
}

int Compilation::finish(const char* function) {
  require_unstarted();
  const Clock::time_point start = Clock::now();
  const int result = guard([&] { build(std::exchange(model_, nullptr)); }, function);
  publish(CompilationReport{subject_, result, nanoseconds_since(start)});
  return result;
}

void Compilation::build(const std::shared_ptr<const nnapi::Model>& model) {
  const DriverOptions driver = read_driver_options();
  trace_file_ = driver.trace_file;
  const Trace trace(trace_file_);
  const Trace::Slice slice(trace, "nnshim compile model ", id_);
  client_ = Client::calling();
  const MemoryBudget::Scope paid = client_.pay();

  const DeviceSet devices = devices_.value_or(DeviceSet::all());
  for (uint32_t i = 0; i < model->operations().size(); ++i) {
    if (devices.bars(*model, i, driver))
      fail(ErrorKind::kUnsupported, describe_operation(*model, i), " is forced unsupported");
  }
  const CompileOptions options{.backends = devices.backends(driver), .threads = low_power_ ? 1 : driver.threads};
  log(LogLevel::kInfo, "compiling ", model->operations().size(), " operations for ", subject_.devices,
      "; first backend ", options.backends.front()->name(), ", threads ", options.threads);
  if (!driver.dump_dir.empty()) dump_.emplace(driver, id_).write_model(*model, options);
  try {
    program_ = compile(model, options);
  } catch (const Error& error) {
    // With no devices named, Android falls back on a CPU path that compiles anything; its tests rely on that.
    if (devices_ || error.kind() != ErrorKind::kInvalid) throw;
    log(LogLevel::kError, "every execution of this compilation will fail: ", error.what());
    program_ = std::make_shared<FailingProgram>(error.what());
  }
}

}  // namespace nnshim::capi

using namespace nnshim;
using namespace nnshim::capi;

namespace {

Compilation& unstarted(ANeuralNetworksCompilation* handle) {
  Compilation& compilation = *need(handle, "compilation").shared;
  compilation.require_unstarted();
  return compilation;
}

// Nothing needs either, but whole cache lines keep threads that write neighbouring buffers out of each other's way.
int prefer_cache_lines(const ANeuralNetworksCompilation* handle, Side side, uint32_t index, uint32_t* bytes,
                       const char* function = __builtin_FUNCTION()) {
  return guard(
      [&] {
        need(bytes, "the place for the answer");
        const Compilation& compilation = *need(handle, "compilation").shared;
        compilation.require_ready();
        compilation.type_of(side, index);
        *bytes = Buffer::kAlignment;
      },
      function);
}

}  // namespace

int ANeuralNetworksCompilation_create(ANeuralNetworksModel* model, ANeuralNetworksCompilation** compilation) {
  return create(compilation, [&] {
    return ANeuralNetworksCompilation{std::make_shared<Compilation>(need(model, "model").finished(), std::nullopt)};
  });
}

int ANeuralNetworksCompilation_createForDevices(ANeuralNetworksModel* model,
                                                const ANeuralNetworksDevice* const* devices, uint32_t device_count,
                                                ANeuralNetworksCompilation** compilation) {
  return create(compilation, [&] {
    need(model, "model");
    const DeviceSet set = DeviceSet::of(devices, device_count);
    return ANeuralNetworksCompilation{std::make_shared<Compilation>(model->finished(), set)};
  });
}

void ANeuralNetworksCompilation_free(ANeuralNetworksCompilation* compilation) { delete compilation; }

int ANeuralNetworksCompilation_setPreference(ANeuralNetworksCompilation* compilation, int32_t preference) {
  return guard([&] {
    Compilation& target = unstarted(compilation);
    require(preference >= ANEURALNETWORKS_PREFER_LOW_POWER && preference <= ANEURALNETWORKS_PREFER_SUSTAINED_SPEED,
            "there is no preference ", preference);
    target.prefer_low_power(preference == ANEURALNETWORKS_PREFER_LOW_POWER);
  });
}

// Executions run on their callers' threads, at their callers' priority; there is no queue to reorder.
int ANeuralNetworksCompilation_setPriority(ANeuralNetworksCompilation* compilation, int priority) {
  return guard([&] {
    unstarted(compilation);
    require(priority == ANEURALNETWORKS_PRIORITY_LOW || priority == ANEURALNETWORKS_PRIORITY_MEDIUM ||
                priority == ANEURALNETWORKS_PRIORITY_HIGH,
            "there is no priority ", priority);
    if (priority != ANEURALNETWORKS_PRIORITY_DEFAULT) {
      log(LogLevel::kWarning, "the priority is ignored: an execution runs at the priority of the thread that calls it");
    }
  });
}

// A driver may finish late, and a compilation is too short to be worth abandoning.
int ANeuralNetworksCompilation_setTimeout(ANeuralNetworksCompilation* compilation, uint64_t duration) {
  return guard([&] {
    unstarted(compilation).require_single_device();
    if (duration != 0) log(LogLevel::kWarning, "the compilation's timeout is ignored: it always runs to its end");
  });
}

int ANeuralNetworksCompilation_setCaching(ANeuralNetworksCompilation* compilation, const char* directory,
                                          const uint8_t* token) {
  return guard([&] {
    need(directory, "directory");
    need(token, "token");
    unstarted(compilation).note_caching();
  });
}

int SL_ANeuralNetworksCompilation_setCachingFromFds(ANeuralNetworksCompilation* compilation, const int* model_fds,
                                                    uint32_t model_count, const int* data_fds, uint32_t data_count,
                                                    const uint8_t* token) {
  return guard([&] {
    need_array(model_fds, model_count, "the array of model files");
    need_array(data_fds, data_count, "the array of data files");
    need(token, "token");
    unstarted(compilation).note_caching();
  });
}

int ANeuralNetworksCompilation_finish(ANeuralNetworksCompilation* compilation) {
  return guard([&, function = __func__] { return need(compilation, "compilation").shared->finish(function); });
}

int ANeuralNetworksCompilation_getPreferredMemoryAlignmentForInput(const ANeuralNetworksCompilation* compilation,
                                                                   uint32_t index, uint32_t* alignment) {
  return prefer_cache_lines(compilation, Side::kInput, index, alignment);
}

int ANeuralNetworksCompilation_getPreferredMemoryAlignmentForOutput(const ANeuralNetworksCompilation* compilation,
                                                                    uint32_t index, uint32_t* alignment) {
  return prefer_cache_lines(compilation, Side::kOutput, index, alignment);
}

int ANeuralNetworksCompilation_getPreferredMemoryPaddingForInput(const ANeuralNetworksCompilation* compilation,
                                                                 uint32_t index, uint32_t* padding) {
  return prefer_cache_lines(compilation, Side::kInput, index, padding);
}

int ANeuralNetworksCompilation_getPreferredMemoryPaddingForOutput(const ANeuralNetworksCompilation* compilation,
                                                                  uint32_t index, uint32_t* padding) {
  return prefer_cache_lines(compilation, Side::kOutput, index, padding);
}

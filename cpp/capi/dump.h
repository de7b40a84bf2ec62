// What a client sent, in files that `nnshim run` takes. A dump is an aid, so one that fails is only logged.
#pragma once

#include <atomic>
#include <filesystem>
#include <optional>

#include "base/tensor_type.h"
#include "capi/driver_options.h"
#include "capi/operand_type.h"
#include "nnapi/model.h"

namespace nnshim::capi {

// The files of one compilation.
class Dump {
 public:
  Dump(const DriverOptions& options, uint64_t compilation);

  void write_model(const nnapi::Model& model, const CompileOptions& options) const;

  // The number of the run that is starting, if it is one of those to dump.
  std::optional<uint32_t> next_run() const;
  void write_tensor(uint32_t run, Side side, size_t index, const TensorType& type, const void* data) const;

 private:
  void write(const std::string& suffix, FunctionRef<void(const std::filesystem::path&)> save) const;

  std::filesystem::path stem_;
  uint32_t runs_;
  mutable std::atomic<uint32_t> runs_started_ = 0;
};

}  // namespace nnshim::capi

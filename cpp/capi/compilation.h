#pragma once

#include <nnshim/NeuralNetworks.h>

#include <memory>
#include <vector>

#include "capi/client.h"
#include "capi/device.h"
#include "capi/diagnostics.h"
#include "capi/dump.h"
#include "capi/operand_type.h"
#include "runtime/program.h"

namespace nnshim::capi {

class Compilation {
 public:
  // `devices` is what the client chose, if it did.
  Compilation(std::shared_ptr<const nnapi::Model> model, std::optional<DeviceSet> devices);

  void require_unstarted() const;
  void require_single_device() const;
  void prefer_low_power(bool low_power) { low_power_ = low_power; }
  void note_caching();
  // Returns a result code.
  int finish(const char* function);

  bool is_ready() const { return program_ != nullptr; }
  void require_ready() const;
  uint64_t id() const { return id_; }
  const std::vector<nnapi::OperandType>& types(Side side) const { return side == Side::kInput ? inputs_ : outputs_; }
  // Checks the index.
  const nnapi::OperandType& type_of(Side side, int64_t index) const;
  const Program& program() const { return *program_; }
  const Subject& subject() const { return subject_; }
  // Whoever finished the compilation answers for its executions too, on whichever thread they run.
  const Client& client() const { return client_; }
  const std::string& trace_file() const { return trace_file_; }
  const std::optional<Dump>& dump() const { return dump_; }

 private:
  void build(const std::shared_ptr<const nnapi::Model>& model);

  uint64_t id_;
  std::shared_ptr<const nnapi::Model> model_;  // let go by finish(), so that freeing the model frees its weights
  std::optional<DeviceSet> devices_;
  bool low_power_ = false;
  std::vector<nnapi::OperandType> inputs_;
  std::vector<nnapi::OperandType> outputs_;
  Subject subject_;
  Client client_;
  std::string trace_file_;
  std::optional<Dump> dump_;
  std::shared_ptr<const Program> program_;
};

}  // namespace nnshim::capi

struct ANeuralNetworksCompilation {
  std::shared_ptr<nnshim::capi::Compilation> shared;
};

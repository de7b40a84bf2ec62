// The devices, and what a set of them will run.
#pragma once

#include <nnshim/NeuralNetworks.h>

#include <string>
#include <vector>

#include "capi/driver_options.h"
#include "nnapi/model.h"

struct ANeuralNetworksDevice {
  const char* name;
  int32_t type;
  // What it runs on, in order of preference.
  nnshim::Backends (*backends)(const nnshim::capi::DriverOptions& options);
  bool declines_on_request;  // the option `unsupported` applies to it
};

namespace nnshim::capi {

class DeviceSet {
 public:
  // What a client gets that names none: all but the GPU.
  static DeviceSet all();
  // Checks a client's list.
  static DeviceSet of(const ANeuralNetworksDevice* const* devices, uint32_t count);

  // Whether the client asked for exactly one device.
  bool is_single() const { return devices_.size() == 1; }
  std::string ids() const;

  Backends backends(const DriverOptions& options) const;
  // Whether the options keep the operation from every one of these devices.
  bool bars(const nnapi::Model& model, uint32_t operation, const DriverOptions& options) const;

 private:
  std::vector<const ANeuralNetworksDevice*> devices_;  // in the order of the table
};

}  // namespace nnshim::capi

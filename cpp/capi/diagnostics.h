// Tells a client that asked about each compilation and execution as it ends.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "capi/sl_functions.h"
#include "nnapi/model.h"

namespace nnshim::capi {

// What both kinds of report say about a compiled model.
struct Subject {
  int32_t session = 0;
  int64_t feature_level = ANEURALNETWORKS_FEATURE_LEVEL_8;
  std::array<uint8_t, 32> architecture{};  // a hash, not a cryptographic one, of all but the constants' values
  std::string devices;                     // "name=version,name=version"
  DataClass inputs = DataClass::kUnknown;
  DataClass outputs = DataClass::kUnknown;
  bool caching = false;
  bool control_flow = false;
  bool dynamic_tensors = false;
};

Subject describe_subject(const nnapi::Model& model, std::string devices);

struct CompilationReport {
  const Subject& subject;
  int result;
  uint64_t nanoseconds;
};

struct ExecutionReport {
  const Subject& subject;
  int result;
  ExecutionMode mode;
  uint64_t total_nanoseconds;
  uint64_t running_nanoseconds;
};

bool anyone_listens();
void publish(const CompilationReport& report);
void publish(const ExecutionReport& report);

}  // namespace nnshim::capi

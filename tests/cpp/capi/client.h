// A small NNAPI client for the tests. It calls through the support library's table, as Android's shim does.
#pragma once

#include <doctest/doctest.h>
#include <sys/mman.h>

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "capi/sl_table.h"

#define OK(...) REQUIRE((__VA_ARGS__) == ANEURALNETWORKS_NO_ERROR)
#define GIVES(code, ...) CHECK((__VA_ARGS__) == ANEURALNETWORKS_##code)

namespace client {

inline const NnApiSLDriverImpl& sl = *ANeuralNetworks_getSLDriverImpl();

struct Free {
  void operator()(ANeuralNetworksBurst* handle) const { sl.ANeuralNetworksBurst_free(handle); }
  void operator()(ANeuralNetworksCompilation* handle) const { sl.ANeuralNetworksCompilation_free(handle); }
  void operator()(ANeuralNetworksEvent* handle) const { sl.ANeuralNetworksEvent_free(handle); }
  void operator()(ANeuralNetworksExecution* handle) const { sl.ANeuralNetworksExecution_free(handle); }
  void operator()(ANeuralNetworksMemory* handle) const { sl.ANeuralNetworksMemory_free(handle); }
  void operator()(ANeuralNetworksMemoryDesc* handle) const { sl.ANeuralNetworksMemoryDesc_free(handle); }
  void operator()(ANeuralNetworksModel* handle) const { sl.ANeuralNetworksModel_free(handle); }
};

// Owns a handle, and passes for it in calls.
template <class T>
class Owned {
 public:
  // Calls a function whose last parameter receives the handle.
  explicit Owned(auto create, const auto&... arguments) {
    T* handle = nullptr;
    OK(create(arguments..., &handle));
    handle_.reset(handle);
  }

  operator T*() const { return handle_.get(); }  // NOLINT(google-explicit-constructor)
  void free() { handle_.reset(); }

 private:
  std::unique_ptr<T, Free> handle_;
};

using Burst = Owned<ANeuralNetworksBurst>;
using Compilation = Owned<ANeuralNetworksCompilation>;
using Event = Owned<ANeuralNetworksEvent>;
using Memory = Owned<ANeuralNetworksMemory>;
using MemoryDesc = Owned<ANeuralNetworksMemoryDesc>;
using Floats = std::vector<float>;
using Indices = std::vector<uint32_t>;

struct Type {
  int32_t code = ANEURALNETWORKS_TENSOR_FLOAT32;
  Indices dims = {};
  float scale = 0;
  int32_t zero_point = 0;
  mutable ANeuralNetworksOperandType view = {};

  operator const ANeuralNetworksOperandType*() const;  // NOLINT(google-explicit-constructor)
};

inline Type floats(Indices dims) { return {.dims = std::move(dims)}; }

class Model : public Owned<ANeuralNetworksModel> {
 public:
  Model() : Owned(sl.ANeuralNetworksModel_create) {}

  uint32_t operand(const Type& type);
  uint32_t constant(const Type& type, std::span<const std::byte> value);
  uint32_t constant(const Indices& dims, const Floats& values);
  uint32_t integer(int32_t value);
  uint32_t subgraph(const Model& model);
  int add(int32_t operation, const Indices& inputs, const Indices& outputs);
  // Adds an operation and its one output.
  uint32_t apply(int32_t operation, const Indices& inputs, const Type& output);
  int identify(const Indices& inputs, const Indices& outputs);
  void finish(const Indices& inputs, const Indices& outputs);

 private:
  uint32_t operands_ = 0;
};

// Adds two inputs.
Model adder(const Type& type = floats({2}), int32_t activation = ANEURALNETWORKS_FUSED_NONE);
// Counts from its input up to its second input, in a WHILE.
Model counter();

// Two convolutions and a residual sum, with enough work to be shared among threads.
constexpr size_t kNetworkElements = size_t{32} * 32 * 16;
Model network();
Floats pattern(size_t count, int seed);

ANeuralNetworksDevice* device(std::string_view name = "nnshim-cpu");
Compilation unfinished_compilation(const Model& model, std::string_view device_name = "nnshim-cpu");
Compilation compile(const Model& model, std::string_view device_name = "nnshim-cpu");
Compilation compile_for_any_device(const Model& model);
std::vector<bool> supported(const Model& model, size_t operations, std::string_view device_name = "nnshim-cpu");

class Fence;

class Execution : public Owned<ANeuralNetworksExecution> {
 public:
  explicit Execution(const Compilation& compilation) : Owned(sl.ANeuralNetworksExecution_create, compilation) {}

  int input(int32_t index, const Floats& values, const ANeuralNetworksOperandType* type = nullptr);
  int output(int32_t index, Floats& values, const ANeuralNetworksOperandType* type = nullptr);
  int compute() { return sl.ANeuralNetworksExecution_compute(*this); }
  int compute_after(const Fence& fence) const;
};

// An execution of adder(), ready to compute.
struct Sum : Execution {
  explicit Sum(const Compilation& compilation);

  Floats a{1, 2};
  Floats b{10, 20};
  Floats result{0, 0};
};
inline const Floats kSum{11, 22};

// For a model with one output, the size of its first input.
Floats run(const Compilation& compilation, const std::vector<Floats>& inputs);

class Descriptor {
 public:
  explicit Descriptor(int fd);
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  operator int() const { return fd_; }  // NOLINT(google-explicit-constructor)

 private:
  int fd_;
};

// Becomes readable when it is signalled, as a sync fence does.
class Fence : public Descriptor {
 public:
  Fence();

  void signal() const;
};

// A temporary folder, which does not exist at first.
struct Folder {
  Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() { std::filesystem::remove_all(path); }

  const std::filesystem::path& make() const;
  auto files() const { return std::distance(std::filesystem::directory_iterator(path), {}); }

  std::filesystem::path path;
};

// Empty if there is no such file.
std::string read_text(const std::filesystem::path& path);

// A file in memory, as ashmem is.
class SharedFile : public Descriptor {
 public:
  explicit SharedFile(size_t size);

  void write(size_t offset, std::span<const std::byte> bytes) const;
  void write(size_t offset, const Floats& values) const { write(offset, std::as_bytes(std::span(values))); }
  Floats read(size_t offset, size_t count) const;
  // From `offset` to the end.
  Memory memory(size_t offset = 0, int protection = PROT_READ | PROT_WRITE) const;

 private:
  size_t size_;
};

// Collects what the library logs.
class Log {
 public:
  Log();
  Log(const Log&) = delete;
  Log& operator=(const Log&) = delete;
  ~Log();

  doctest::String text() const;

 private:
  SharedFile file_{0};
  Descriptor standard_error_;
};

// Sets a driver option for as long as it lives.
class Option {
 public:
  Option(const char* name, const std::string& value);
  Option(const Option&) = delete;
  Option& operator=(const Option&) = delete;
  ~Option();

 private:
  const char* name_;
};

}  // namespace client

#include "capi/dump.h"

#include <unistd.h>

#include <array>

#include "armnn/armnn.h"
#include "base/file.h"
#include "base/math.h"
#include "runtime/static_graph.h"

namespace nnshim::capi {
namespace {

char numpy_kind(DType dtype) {
  if (is_float(dtype)) return 'f';
  if (dtype == DType::kBool) return 'b';
  return traits_of(dtype).is_signed ? 'i' : 'u';
}

// Of version 1.0 of NumPy's format. A quantized tensor is saved as its stored integers.
std::string npy_header(const TensorType& type) {
  std::string fields = std::string("{'descr': '<") + numpy_kind(type.dtype);
  fields += str(size_of(type.dtype), "', 'fortran_order': False, 'shape': (");
  for (const int64_t dim : type.shape) fields += str(dim, ",");
  fields += ")}";

  std::string header("\x93NUMPY\x01\x00", 8);
  const size_t start = header.size() + 2;
  fields.resize(round_up(start + fields.size() + 1, size_t{64}) - start, ' ');
  fields.back() = '\n';
  header += static_cast<char>(fields.size() & 0xFF);
  header += static_cast<char>(fields.size() >> 8);
  return header + fields;
}

}  // namespace

Dump::Dump(const DriverOptions& options, uint64_t compilation)
    : stem_(options.dump_dir / str("model-", getpid(), "-", compilation)), runs_(options.dump_runs) {}

void Dump::write_model(const nnapi::Model& model, const CompileOptions& options) const {
  write(".armnn", [&](const std::filesystem::path& path) { armnn::save(to_graph(model, options), path); });
}

std::optional<uint32_t> Dump::next_run() const {
  if (runs_started_ >= runs_) return std::nullopt;
  const uint32_t run = runs_started_++;
  return run < runs_ ? std::optional(run) : std::nullopt;
}

void Dump::write_tensor(uint32_t run, Side side, size_t index, const TensorType& type, const void* data) const {
  write(str("-run-", run, "-", side, "-", index, ".npy"), [&](const std::filesystem::path& path) {
    const std::string header = npy_header(type);
    write_file(path, std::array{Bytes(header.data(), header.size()), Bytes(data, type.bytes())});
  });
}

void Dump::write(const std::string& suffix, FunctionRef<void(const std::filesystem::path&)> save) const {
  const std::filesystem::path path = stem_.string() + suffix;
  try {
    std::filesystem::create_directories(path.parent_path());
    save(path);
    log(LogLevel::kInfo, "wrote ", path.string());
  } catch (const std::exception& error) {
    log(LogLevel::kWarning, "cannot write ", path.string(), ": ", error.what());
  }
}

}  // namespace nnshim::capi

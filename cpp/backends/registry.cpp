#include "backends/registry.h"

#include <array>
#include <span>

#include "backends/cpu/cpu_backend.h"
#include "backends/gpu/gpu_backend.h"
#include "base/error.h"

namespace nnshim {
namespace {

// A backend and its variants, whose names are its own, a colon and more.
struct Entry {
  std::string_view name;
  std::span<const Backend* const> (*open)();
};

template <const Backend& (*Open)()>
std::span<const Backend* const> without_variants() {
  static const Backend* const backend = &Open();
  return {&backend, 1};
}

constexpr std::array kEntries{Entry{"cpu", cpu_backends}, Entry{"gpu", without_variants<gpu_backend>},
                              Entry{"reference", without_variants<reference_backend>}};

}  // namespace

bool has_gpu() {
  try {
    gpu_backend();
    return true;
  } catch (const Error& /*missing*/) {
    return false;
  }
}

const Backend& find_backend(std::string_view name) {
  for (const Entry& entry : kEntries) {
    if (entry.name != name.substr(0, name.find(':'))) continue;
    for (const Backend* backend : entry.open()) {
      if (backend->name() == name) return *backend;
    }
  }
  fail(ErrorKind::kInvalid, "unknown backend '", name, "', expected one of ", backend_names());
}

std::vector<std::string> backend_names() {
  std::vector<std::string> names;
  for (const Entry& entry : kEntries) {
    if (entry.name == "gpu" && !has_gpu()) continue;
    for (const Backend* backend : entry.open()) names.emplace_back(backend->name());
  }
  return names;
}

}  // namespace nnshim

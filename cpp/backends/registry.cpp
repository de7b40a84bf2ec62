#include "backends/registry.h"

#include <array>
#include <span>

#include "backends/cpu/cpu_backend.h"
#include "base/error.h"

namespace nnshim {
namespace {

// A backend and its variants, whose names are its own, a colon and more.
struct Entry {
  std::string_view name;
  std::span<const Backend* const> (*open)();
};

std::span<const Backend* const> open_reference() {
  static const Backend* const backend = &reference_backend();
  return {&backend, 1};
}

constexpr std::array kEntries{Entry{"cpu", cpu_backends}, Entry{"reference", open_reference}};

}  // namespace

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
    for (const Backend* backend : entry.open()) names.emplace_back(backend->name());
  }
  return names;
}

}  // namespace nnshim

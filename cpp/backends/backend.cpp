#include "backends/backend.h"

#include "backends/cpu/cpu_backend.h"

namespace nnshim {
namespace {

std::vector<const Backend*> all_backends() {
  std::vector<const Backend*> backends = {&cpu_backend(), &reference_backend()};
  for (const Backend* backend : cpu_backends()) backends.push_back(backend);
  return backends;
}

}  // namespace

const Backend& find_backend(std::string_view name) {
  for (const Backend* backend : all_backends()) {
    if (backend->name() == name) return *backend;
  }
  fail(ErrorKind::kInvalid, "unknown backend '", name, "', expected one of ", backend_names());
}

std::vector<std::string> backend_names() {
  std::vector<std::string> names;
  for (const Backend* backend : all_backends()) names.emplace_back(backend->name());
  return names;
}

}  // namespace nnshim

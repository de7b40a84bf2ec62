// Stands in for this folder in a build without a shader compiler or Vulkan's headers.
#include "backends/gpu/gpu_backend.h"
#include "base/error.h"

namespace nnshim {

const Backend& gpu_backend() {
  fail(ErrorKind::kUnsupported,
       "the backend 'gpu' is not available: nnshim was built without it; install glslc and Vulkan's headers, and build "
       "again");
}

}  // namespace nnshim

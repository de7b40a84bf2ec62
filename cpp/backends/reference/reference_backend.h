#pragma once

#include "backends/backend.h"

namespace nnshim {

// Plain, slow and obviously right. It runs every layer but the opaque ones.
const Backend& reference_backend();

}  // namespace nnshim

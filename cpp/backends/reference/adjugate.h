#pragma once

#include <cstdint>
#include <span>

namespace nnshim::reference {

// Replaces an n x n row-major matrix, singular or not, by the transpose of its cofactors, in cubic time.
void adjugate(std::span<double> matrix, int64_t n);

}  // namespace nnshim::reference

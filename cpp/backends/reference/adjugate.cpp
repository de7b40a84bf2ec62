#include "backends/reference/adjugate.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace nnshim::reference {

// Gauss-Jordan elimination with complete pivoting, stopped one step early, finds row operations E and a column order
// Q with E A Q = [[I, v], [0, d]]. That has the adjugate [[d I, -v], [0, 1]], with no division by d, which may be 0.
void adjugate(std::span<double> matrix, int64_t n) {
  // Each row is one of A, followed by one of E.
  std::vector<std::vector<double>> rows(n, std::vector<double>(2 * n));
  for (int64_t row = 0; row < n; ++row) {
    std::copy_n(&matrix[row * n], n, rows[row].begin());
    rows[row][n + row] = 1;
  }
  std::fill(matrix.begin(), matrix.end(), 0);
  std::vector<int64_t> order(n);
  std::iota(order.begin(), order.end(), 0);

  const int64_t last = n - 1;
  double scale = 1;  // 1 / (det E * det Q)
  for (int64_t step = 0; step < last; ++step) {
    int64_t pivot_row = step;
    int64_t pivot_column = step;
    for (int64_t row = step; row < n; ++row) {
      for (int64_t column = step; column < n; ++column) {
        if (std::abs(rows[row][order[column]]) <= std::abs(rows[pivot_row][order[pivot_column]])) continue;
        pivot_row = row;
        pivot_column = column;
      }
    }
    std::swap(rows[step], rows[pivot_row]);
    std::swap(order[step], order[pivot_column]);
    const double pivot = rows[step][order[step]];
    if (pivot == 0) return;  // the rank is below n - 1, so every cofactor is 0
    scale *= (pivot_row == step) == (pivot_column == step) ? pivot : -pivot;
    for (double& value : rows[step]) value /= pivot;
    for (int64_t row = 0; row < n; ++row) {
      const double factor = row == step ? 0 : rows[row][order[step]];
      for (int64_t column = 0; column < 2 * n; ++column) rows[row][column] -= factor * rows[step][column];
    }
  }

  const double d = rows[last][order[last]];
  for (int64_t row = 0; row < n; ++row) {
    const double v = rows[row][order[last]];
    for (int64_t column = 0; column < n; ++column) {
      const double bottom = rows[last][n + column];
      matrix[order[row] * n + column] = scale * (row == last ? bottom : d * rows[row][n + column] - v * bottom);
    }
  }
}

}  // namespace nnshim::reference

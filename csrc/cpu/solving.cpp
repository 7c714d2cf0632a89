// The linear systems of algebra.h, by Gaussian elimination.
#include "algebra.h"

namespace modalfw::MODALFW_VARIANT {

// Gauss-Jordan elimination in place, with partial pivoting.
Dense inverse(Dense a) {
  const int size = a.rows;
  std::vector<int> pivots(size);
  for (int k = 0; k < size; ++k) {
    pivots[k] = k;
    for (int i = k + 1; i < size; ++i)
      if (energy(a[i][k]) > energy(a[pivots[k]][k])) pivots[k] = i;
    if (pivots[k] != k) std::swap_ranges(a[k], a[k] + size, a[pivots[k]]);
    const Complex scale = Complex(1) / std::exchange(a[k][k], 1);
    for (int j = 0; j < size; ++j) a[k][j] = a[k][j] * scale;
    for (int i = 0; i < size; ++i)
      if (i != k) add_scaled(a[i], -std::exchange(a[i][k], 0), a[k], a.stride);
  }
  for (int k = size - 1; k >= 0; --k)
    for (int i = 0; i < size && pivots[k] != k; ++i) std::swap(a[i][k], a[i][pivots[k]]);
  return a;
}

// Gaussian elimination, with the row operations kept in the columns that they clear.
Dense inverse_factor(Dense a) {
  const int size = a.rows;
  for (int k = 0; k < size; ++k) {
    const double pivot = std::exchange(a[k][k], 1).real(), scale = 1 / pivot;
    for (int i = k + 1; i < size; ++i) add_scaled(a[i], -std::exchange(a[i][k], 0) * scale, a[k], a.stride);
    for (int j = 0; j <= k; ++j) a[k][j] *= std::sqrt(scale);
    std::fill(a[k] + k + 1, a[k] + size, 0);
  }
  return a;
}

// Only the upper triangle is eliminated, since the lower mirrors it.
Dense solve_positive(Dense a, Dense b) {
  const int size = a.rows;
  Complex* x = b[0];
  for (int k = 0; k < size; ++k) {
    const double scale = 1 / a[k][k].real();
    for (int i = k + 1; i < size; ++i) {
      const int first = i / Dense::kBlock * Dense::kBlock;
      add_scaled(a[i] + first, -std::conj(a[k][i]) * scale, a[k] + first, a.stride - first);
    }
    add_scaled(x + k + 1, -x[k] * scale, a[k] + k + 1, size - k - 1);
  }
  for (int k = size - 1; k >= 0; --k) x[k] = (x[k] - inner(x + k + 1, a[k] + k + 1, size - k - 1)) / a[k][k].real();
  return b;
}

}  // namespace modalfw::MODALFW_VARIANT

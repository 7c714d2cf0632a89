// Cross-spectra, averaged over groups of bins.
#include "algebra.h"

namespace modalfw::MODALFW_VARIANT {

// Writes the real parts to `cross` [groups, S S]. Group g has the bins from edges[g] to edges[g + 1].
void cross_spectra(Grid<const Complex64> spectrum, Span<const int64_t> edges, Grid<double> cross) {
  const int64_t size = spectrum.rows;
  require(cross.rows == edges.size - 1 && cross.columns == size * size, "there must be one matrix for each group");
  for (int64_t g = 0; g < cross.rows; ++g) {
    const int64_t bins = edges[g + 1] - edges[g];
    require(edges[g] >= 0 && bins > 0 && edges[g + 1] <= spectrum.columns, "the edges must rise within the spectrum");
    std::fill_n(cross[g], size * size, 0);
    in_pieces(bins, [&](int64_t start, int64_t count) {
      const Dense sums =
          gram(Dense(Grid<const Complex64>{spectrum[0] + edges[g] + start, size, count, spectrum.stride}));
      const double share = 1.0 / bins;
      for (int64_t i = 0; i < size; ++i)
        for (int64_t j = 0; j < size; ++j) cross[g][i * size + j] += sums[i][j].real() * share;
    });
  }
}

}  // namespace modalfw::MODALFW_VARIANT

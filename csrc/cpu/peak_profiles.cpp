// The spectrum around each peak, read through Capon's filter h = R^-1 phi / (phi^H R^-1 phi). That passes the peak's
// shape phi unchanged, and leaves least of the band's covariance R (Capon, Proceedings of the IEEE 57, 1969).
#include "algebra.h"
#include "poles.h"

namespace modalfw::MODALFW_VARIANT {
namespace {

// All chosen.
constexpr double kLoading = 1e-3;  // of the mean power, added to the diagonal of R so that it can be inverted
constexpr float kBody = 4, kFlank = 5.5,
                kFlankWidth = 2.5;  // in reaches: the body's edge, the flanks' middle and half-width
constexpr double kLeastReach = 2;   // a narrower window would not tell stretches of time apart
constexpr double kTiny = 1e-30;

Dense capon_filters(Grid<const Complex64> part, Span<const float> weights, const Dense& shapes) {
  Dense covariance = gram(part, weights);
  const double trace = sum(part.rows, [&](int s) { return covariance[s][s].real(); });
  for (int s = 0; s < part.rows; ++s) covariance[s][s] += kLoading * trace / part.rows + kTiny;
  const Dense whitening = inverse_factor(covariance), whitened = times_adjoint(conjugate(shapes), whitening);
  const Dense filters = whitened * whitening;
  return Dense(shapes.rows, part.rows,
               [&](int p, int s) { return filters[p][s] * (weights[s] / energy(whitened[p], part.rows)); });
}

// Adds a peak's three windows on `row` to `folded` [3, instants]. `centre` counts from the row's `first_bin`.
void fold_windows(const Complex64* row, int64_t bins, int64_t first_bin, double centre, double reach, Complex64* folded,
                  int64_t instants) {
  const auto bin = [&](double reaches) {
    return int64_t(std::clamp<double>(std::ceil(centre + reaches * reach), 0, bins));
  };
  const int64_t low = bin(-kFlank - kFlankWidth);
  const int count = bin(kFlank + kFlankWidth) - low;
  Matrix<float> windows(3, count);
  float *body = windows[0], *slope = windows[1], *flanks = windows[2];
  const float first = (low - centre) / reach, step = 1 / reach;
  const auto dome = [](float x) { return 0.5f * (1 - x * x + std::abs(1 - x * x)); };  // max(1 - x^2, 0)
  for (int k = 0; k < count; ++k) {
    const float away = first + k * step, root = dome(away * (1 / kBody));
    body[k] = root * root, slope[k] = root * root * away,
    flanks[k] = dome((std::abs(away) - kFlank) * (1 / kFlankWidth));
  }
  const auto power = [&](const float* window) { return sum(count, [&](int k) { return window[k] * window[k]; }); };
  const float gains[3] = {1, 1, std::sqrt(power(body) / (power(flanks) + 1e-20f))};
  for (int64_t k = 0, place = (first_bin + low) % instants; k < count; k += instants - place, place = 0)
    for (int w = 0; w < 3; ++w)
      for (int64_t j = 0; j < std::min(count - k, instants - place); ++j)
        folded[w * instants + place + j] += row[low + k + j] * (gains[w] * windows[w][k + j]);
}

}  // namespace

PeakProfiles peak_profiles(Grid<const Complex64> part, Span<const float> weights, int64_t first_bin,
                           Grid<const Complex> shapes, Span<const double> centres, Span<const double> reaches,
                           Span<const double> edges, Grid<Complex64> folded) {
  const int64_t peaks = shapes.rows, bins = part.columns;
  require(bins > 1 && first_bin >= 0 && weights.size == part.rows && shapes.columns == part.rows && edges.size > 1 &&
              centres.size == peaks && reaches.size == peaks && folded.rows == peaks && folded.columns >= 3,
          "the spectrum, its weights and the peaks do not fit each other");
  const Dense filters = capon_filters(part, weights, Dense(shapes));
  auto filtered = Matrix<Complex64>::unfilled(peaks, bins);
  std::vector<float> power(bins);
  in_pieces(part, [&](const Rows<Complex64>& piece, int64_t start) {
    const Matrix<Complex64> passed = filters * piece;
    for (int p = 0; p < peaks; ++p) std::copy_n(passed[p], piece.columns, filtered[p] + start);
    for (int s = 0; s < part.rows; ++s) {
      const float weight = weights[s];
      for (int64_t k = 0; k < piece.columns; ++k) power[start + k] += energy(piece.starts[s][k] * weight);
    }
  });

  Matrix<double> along(peaks, edges.size - 1), in_all(peaks, edges.size - 1);
  for (int p = 0; p < peaks; ++p) {
    const double centre = centres[p] - first_bin;
    require(std::isfinite(centre + reaches[p]), "a peak's centre and reach must be finite");
    for (int w = 0; w < along.columns; ++w) {
      const int64_t start = std::clamp<double>(std::ceil(centre + reaches[p] * edges[w]), 0, bins - 2);
      const int64_t count = std::clamp<double>(std::ceil(centre + reaches[p] * edges[w + 1]), start + 1, bins) - start;
      along[p][w] = sum(count, [&](int64_t k) { return energy(filtered[p][start + k]); }) / count + kTiny;
      in_all[p][w] = sum(count, [&](int64_t k) { return power[start + k]; }) / count + kTiny;
    }
    fold_windows(filtered[p], bins, first_bin, centre, std::max(reaches[p], kLeastReach), folded[p],
                 folded.columns / 3);
  }
  return {std::move(along), std::move(in_all)};
}

}  // namespace modalfw::MODALFW_VARIANT

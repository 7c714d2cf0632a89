// What the inputs do not explain, as weights for the next fit.
//
// Wind, and noise on the ground channels, pass through the structure's resonances; the sensors' own noise does not. So
// the residual's variance along the shape of mode m is
//     floor_m + sum_n MAC(m, n) load_n / |k - pole_n|^2
// which is fitted by Whittle's likelihood, with multiplicative updates. Any other colour is measured by a moving
// average.
#include "transfer.h"

namespace modalfw::MODALFW_VARIANT::transfer {
namespace {

constexpr int kUpdates = 8;                                  // chosen
constexpr double kAveragedBins = 33, kAveragedShare = 0.05;  // of a band, at least; chosen
constexpr double kModelError =
    1e-6;  // chosen: of the power; no structure is so linear, and no band so free of the next

using Lanes = Vector<double>;

// [K] one curve for all directions: the mean floor and every mode's peak.
Reals resonant_variance(const Fit& fit, const Dense& residual) {
  const int count = fit.count(), bins = residual.columns;
  const Dense directions = fit.directions(), along = conjugate(directions) * residual, products = gram(directions);
  const double scale = 1 / (energy(along) / (count * bins) + kTiny);
  const Matrix<double> powers(count, bins, [&](int m, int k) { return energy(along[m][k]) * scale + 1e-12; });
  const Matrix<double> curves(count, bins, [&](int m, int k) { return energy(fit.resonances.values[m][k]); });
  const Matrix<double> overlaps(count, count, [&](int m, int n) { return energy(products[m][n]); });
  const Matrix<double> inside(1, bins, [](int, int) { return 1; });
  Reals floors(count), loads(count);
  for (int m = 0; m < count; ++m) {
    floors[m] = rough_median(powers[m], bins);
    loads[m] = sum(bins, [&](int k) { return powers[m][k] * curves[m][k]; }) /
               sum(bins, [&](int k) { return curves[m][k] * curves[m][k]; }) / 2;
  }
  enum { kPrecision = 0, kExcess = kLanes<double>, kLoadPrecision = 2 * kExcess, kLoadExcess = 3 * kExcess };
  Matrix<double> here(count, 2 * kLanes<double>);
  for (int update = 0; update < kUpdates; ++update) {
    const Matrix<double> mixing(count, count, [&](int m, int n) { return overlaps[m][n] * loads[n]; });
    Matrix<double> sums(count, 4 * kLanes<double>);
    const auto add = [&](int m, int part, Lanes value) { store(sums[m] + part, load(sums[m] + part) + value); };
    for (int k = 0; k < bins; k += kLanes<double>) {
      for (int m = 0; m < count; ++m) {
        Lanes variance = broadcast(floors[m]);
        for (int n = 0; n < count; ++n) variance += mixing[m][n] * load(curves[n] + k);
        const Lanes precision = load(inside[0] + k) / variance, excess = load(powers[m] + k) * precision * precision;
        store(here[m] + kPrecision, precision), add(m, kPrecision, precision);
        store(here[m] + kExcess, excess), add(m, kExcess, excess);
      }
      for (int n = 0; n < count; ++n) {
        Lanes precision{}, excess{};
        for (int m = 0; m < count; ++m)
          precision += overlaps[n][m] * load(here[m] + kPrecision), excess += overlaps[n][m] * load(here[m] + kExcess);
        add(n, kLoadPrecision, precision * load(curves[n] + k)), add(n, kLoadExcess, excess * load(curves[n] + k));
      }
    }
    for (int m = 0; m < count; ++m) {
      const auto total = [&](int part) { return lane_sum<double>(load(sums[m] + part)); };
      floors[m] *= total(kExcess) / total(kPrecision), loads[m] *= total(kLoadExcess) / (total(kLoadPrecision) + kTiny);
    }
  }
  Reals variance(bins, sum(count, [&](int m) { return floors[m]; }) / count);
  for (int m = 0; m < count; ++m)
    for (int k = 0; k < bins; ++k) variance[k] += loads[m] * curves[m][k];
  return variance;
}

}  // namespace

Fit reweighted(const Fit& fit) {
  const Spectra& spectra = fit.band->spectra;
  const int bins = spectra.bins, outputs = spectra.outputs.rows;
  Reals weights = fit.leverage();
  double freedom = 0;
  for (int k = 0; k < bins; ++k) {
    const double own = 1 - std::min(weights[k], kMostLeverage);
    weights[k] = 1 / (fit.band->weights[k] * std::sqrt(own)), freedom += own;
  }
  const Dense residual = scaled_columns(fit.residual(), weights);
  Reals variance = fit.count() ? resonant_variance(fit, residual) : Reals(bins, 1), level = column_energies(residual);
  for (int k = 0; k < bins; ++k) level[k] /= variance[k];
  level = moving_average(level, std::max(kAveragedBins, kAveragedShare * bins));
  const double least_level = kModelError * sum(bins, [&](int k) { return level[k]; }) / bins;
  for (int k = 0; k < bins; ++k) variance[k] *= std::max(level[k], least_level) + kTiny;
  const double least = *std::min_element(variance.begin(), variance.end());
  for (int k = 0; k < bins; ++k) weights[k] = std::sqrt(least / variance[k]);

  const auto band = std::make_shared<Band>(spectra, weights);
  Fit next(band, fit.poles(), fit.participations);
  const Dense scatter = gram(next.residual());
  const Reals powers = column_energies(spectra.outputs);
  const double floor =
      kModelError * sum(bins, [&](int k) { return powers[k] * weights[k] * weights[k]; }) / (bins * outputs);
  // Few bins make a poor covariance, so it leans on its diagonal.
  const double kept = 1 - std::min(outputs / freedom, 1.0);
  const Dense whitening = inverse_factor(Dense(outputs, outputs, [&](int i, int j) {
    return i == j ? scatter[i][i] / freedom + floor + kTiny : scatter[i][j] * (kept / freedom);
  }));
  band->outputs = whitening * band->outputs;
  next.mix_outputs(whitening);
  return next;
}

}  // namespace modalfw::MODALFW_VARIANT::transfer

// How sure each pole of a fit is, by the sandwich estimator (White, 1980), which needs no true model of the noise.
// A pole's error is sum_k influence(k) . noise(k), so its variance is about sum_k |influence(k) . residual(k)|^2.
#include "transfer.h"

namespace modalfw::MODALFW_VARIANT {
namespace {

using namespace transfer;

enum Figure { kVariance, kWeight, kFreedom, kDrive, kClearance, kMirrored, kFigures };
constexpr int kChannelBins = 5;  // over which a channel's residual is averaged; chosen

// [M] the rise in the cost if a mode only rang on from the record's cuts.
Reals drives(const Fit& fit) {
  const int count = fit.count(), grounds = fit.band->spectra.grounds;
  const Dense split(2 * count, fit.participations.columns,
                    [&](int m, int i) { return (m < count) == (i < grounds) ? fit.participations[m % count][i] : 0; });
  Dense rows = split * fit.band->inputs;
  for (int m = 0; m < rows.rows; ++m) multiply(rows[m], rows[m], fit.resonances.values[m % count], rows.stride);
  const Dense covariance = ridged_inverse(gram(fit.band->without_background(std::move(rows))));
  Reals found;
  for (int m = 0; m < count; ++m) found.push_back(energy(fit.shapes[m], fit.shapes.columns) / covariance[m][m].real());
  return found;
}

// Whether a growing pole of like shape and strength lies opposite.
bool is_mirrored(const Fit& fit, int m) {
  const Dense directions = fit.directions();
  for (int n = 0; n < fit.count(); ++n) {
    const bool opposite = fit.poles()[n].imag() < 0 && magnitude(fit.poles()[m] - std::conj(fit.poles()[n])) <
                                                           (fit.poles()[m] - fit.poles()[n]).imag();
    if (opposite && energy(inner(directions[m], directions[n], directions.columns)) > 0.8 &&
        fit.plain_gain(n) > 0.1 * fit.plain_gain(m))
      return true;
  }
  return false;
}

struct PoleErrors {
  PoleErrors(const Fit& fit, const Array<int64_t>& wanted)
      : figures(wanted.size(), kFigures), acting(2 * wanted.size(), fit.resonances.values.columns) {
    if (wanted.empty()) return;
    const int size = 1 + fit.band->inputs.rows, bins = acting.columns, outputs = fit.shapes.columns;
    const Dense rows = fit.unexplained(fit.sensitivities()), covariance = ridged_inverse(fit.equations().matrix);
    const Reals driven = drives(fit);
    for (size_t w = 0; w < wanted.size(); ++w) {
      const int m = wanted[w];
      // Conjugated, as is the covariance.
      const Dense influence =
          Dense(outputs, rows.rows, [&](int s, int a) { return covariance[m * size][a] * fit.shapes[a / size][s]; }) *
          rows;
      const Rows own_rows(rows, m * size, size);
      Reals widening = column_energies(to_basis(own_rows) * own_rows);
      for (int k = 0; k < bins; ++k)
        widening[k] = 1 / std::sqrt(1 - std::min(fit.leverage()[k] + widening[k], kMostLeverage));
      const Dense residual = scaled_columns(fit.residual(), widening);
      const Reals weights = column_energies(influence);
      std::vector<Complex> errors(bins);
      for (int s = 0; s < outputs; ++s)
        for (int k = 0; k < bins; ++k) errors[k] += std::conj(influence[s][k]) * residual[s][k];
      double* own = figures[w];
      own[kVariance] = energy(errors.data(), bins);
      own[kWeight] = sum(bins, [&](int k) { return weights[k]; });
      own[kFreedom] = 2 * own[kWeight] * own[kWeight] /
                      sum(bins, [&](int k) { return weights[k] * weights[k]; });  // Satterthwaite's
      own[kDrive] = driven[m], own[kMirrored] = is_mirrored(fit, m);

      const Dense along = conjugate(fit.shapes.block(m, 0, 1, outputs)) * residual;
      const auto near = [&](int k) {
        return energy(fit.resonances.values[m][k] * fit.resonances.values[m][k] / fit.band->weights[k]);
      };
      const double strength = energy(fit.shapes[m], outputs);
      own[kClearance] = strength * strength *
                        sum(bins, [&](int k) { return near(k) * energy(fit.responses()[m][k]); }) /
                        sum(bins, [&](int k) { return near(k) * energy(along[0][k]); });

      // Along the direction that matters most, and in the bins that do.
      const Dense direction = Hermitian(gram(influence)).leading(1), main = direction * influence,
                  noise = direction * residual;
      for (int k = 0; k < bins; ++k) {
        const double envelope = std::sqrt(std::sqrt(weights[k]));
        acting[w][k] = main[0][k] / (envelope + kTiny), acting[wanted.size() + w][k] = noise[0][k] * envelope;
      }
    }
  }

  Matrix<double> figures;
  Dense acting;  // each pole's influence, then the noise that each acts on
};

// Each channel is weighted by its own residual, which may hold other modes.
struct ChannelShapes {
  ChannelShapes(const Fit& fit, const Dense& channels, const Dense& residual, const Array<int64_t>& wanted)
      : entries(wanted.size(), channels.rows), variances(wanted.size(), channels.rows), noise(residual) {
    const int bins = channels.columns;
    for (int s = 0; s < channels.rows && !wanted.empty(); ++s) {
      Reals level(bins);
      for (int k = 0; k < bins; ++k)
        level[k] = energy(residual[s][k]) / (1 - std::min(fit.leverage()[k], kMostLeverage));
      level = moving_average(level, kChannelBins);
      const double floor = rough_median(level.data(), bins);
      for (double& value : level) value = 1 / std::sqrt(std::max(value, floor) + kTiny);
      const Rows all = Rows(fit.responses()).append(fit.band->background).append(Rows(channels, s, 1));
      const Dense sums = gram(Dense(all.size(), bins, [&](int row, int k) { return all.starts[row][k] * level[k]; }));
      const int terms = sums.rows - 1;
      const Dense covariance = ridged_inverse(sums.block(0, 0, terms, terms)),
                  solution = sums.block(terms, 0, 1, terms) * covariance;
      for (size_t w = 0; w < wanted.size(); ++w)
        entries[w][s] = solution[0][wanted[w]], variances[w][s] = covariance[wanted[w]][wanted[w]].real();
      for (int k = 0; k < bins; ++k) noise[s][k] *= level[k];
    }
  }

  Dense entries;
  Matrix<double> variances;
  Dense noise;
};

}  // namespace

TransferFit fit_transfer(double first_bin, Grid<const Complex> inputs, int grounds, int smooth, int powers,
                         Span<const Complex> tails, Grid<const Complex> others, Grid<const Complex> outputs,
                         Grid<const Complex> channels, double low, double high) {
  const int bins = inputs.columns;
  require(0 <= grounds && grounds <= smooth && smooth > 0 && smooth <= inputs.rows && powers > 0 && outputs.rows &&
              bins > 1 && others.columns == bins && outputs.columns == bins && channels.columns == bins,
          "there must be inputs, a background and outputs on the same bins");
  const Spectra spectra(first_bin, Dense(inputs), grounds, smooth, powers, {tails.begin(), tails.end()}, Dense(others),
                        Dense(outputs));
  const Fit fit = search(spectra);
  Array<int64_t> wanted;
  for (int m = 0; m < fit.count(); ++m)
    if (low <= fit.poles()[m].real() && fit.poles()[m].real() < high && fit.poles()[m].imag() > 0) wanted.push_back(m);
  const Dense weighted = scaled_columns(Dense(channels), fit.band->weights), residual = fit.unexplained(weighted);
  PoleErrors errors(fit, wanted);
  ChannelShapes shapes(fit, weighted, residual, wanted);
  Reals undone = fit.band->weights;
  for (double& weight : undone) weight = 1 / weight;
  const Dense duals = fit.covariance * fit.responses();
  return {Array<Complex>(fit.poles().begin(), fit.poles().end()),
          wanted,
          std::move(errors.figures),
          std::move(errors.acting),
          std::move(shapes.entries),
          std::move(shapes.variances),
          std::move(shapes.noise),
          scaled_columns(residual, undone),
          scaled_columns(duals, undone),
          fit.covariance,
          times_adjoint(weighted, duals)};
}

}  // namespace modalfw::MODALFW_VARIANT

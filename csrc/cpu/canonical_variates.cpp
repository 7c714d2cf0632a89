// The poles of one band, by canonical variate analysis weighted against a load that comes and goes.
//
// Stack L past samples into a row p[t], and L future ones into f[t]. With G their covariances, the singular values r of
//     C = Gpp^(-1/2) Gpf Gff^(-1/2)
// are the canonical correlations between past and future, and each carries -log(1 - r^2) nats about the future. With U
// the leading left singular vectors, the states are x[t] = p[t] Gpp^(-1/2) U. They are uncorrelated and of unit size,
// so least squares gives the model x[t+1] = x[t] A + w, y[t] = x[t] B + v as A = E[x^H[t] x[t+1]] and B = E[x^H y]. The
// eigenvalues of A are the poles (Larimore, Proceedings of the 29th IEEE Conference on Decision and Control, 1990).
//
// It departs from the source in two ways. Each row counts by the inverse of its innovation variance; see moments.cpp.
// And the order is not chosen by an information criterion: it is one pole more than the correlations above those of
// white noise, whose squares reach 4 c (1 - c) with c = values / rows (Wachter, Annals of Statistics 8, 1980).
#include <numeric>

#include "eigenmodes.h"
#include "moments.h"

namespace modalfw::MODALFW_VARIANT {
namespace {

// The sizes of the model, all tuned. A row of the past holds directions times lags values.
constexpr double kPast = 24, kMostPast = 36,
                 kAmpleRowsAValue = 20;  // the past grows from one to the other as rows allow
constexpr int kRowsAValue = 10, kLeastRowsAValue = 3, kLeastRows = 12;  // in a short band; and what its gaps must leave
constexpr int kDirections = 6, kMostDirections = 16, kRowsADirection = 60;  // principal components; more in a long band
constexpr int kFewLags = 3;
// In a short band a weak mode's state lies under the information of noise. So there, states are admitted from a share
// of it, and with two poles to spare.
constexpr double kShortRows = 500, kAdmitted = 0.65;
constexpr int kExtraPoles = 3;  // in the larger model, against which each pole's stability is measured
constexpr double kStrong = 3,
                 kRange = 1e-5;  // a strong component's power over the weakest, or over this share of the first

int count_above(const std::vector<double>& values, double least) {
  return std::count_if(values.begin(), values.end(), [&](double value) { return value > least; });
}

struct Components {
  Components(Grid<const Complex64> samples, Span<const float> weights, int affordable, int64_t ample)
      : series(Matrix<Complex64>::unfilled(samples.rows, samples.columns)) {
    const Hermitian axes(gram(samples, weights));
    const int strong = count_above(axes.values, kStrong * std::max(axes.values.back(), kRange * axes.values[0]));
    width =
        std::max<int>({std::min(kDirections, affordable), int(std::min<int64_t>({strong, kMostDirections, ample})), 1});
    width = std::min<int>(width, samples.rows);
    const double size = std::sqrt(std::max(axes.values[0], 1e-60) / samples.columns);
    const Dense rows = axes.leading(samples.rows),
                mix(rows.rows, rows.rows, [&](int k, int s) { return rows[k][s] * (weights[s] / size); });
    to_channels = Dense(rows.rows, rows.rows, [&](int k, int s) { return std::conj(rows[k][s]) * size; });
    in_pieces(samples, [&](const Rows<Complex64>& channels, int64_t start) {
      const Matrix<Complex64> piece = mix * channels;
      for (int k = 0; k < piece.rows; ++k) std::copy_n(piece[k], piece.columns, series[k] + start);
    });
  }

  Matrix<Complex64> series;  // [S, N] the principal components, strongest first
  Dense to_channels;
  int width;  // of those that are modelled: the first few, and in a long band all that stand over the weakest
};

Array<Complex> exponents(const Eigenmodes& modes) {
  Array<Complex> logs;
  for (Complex value : modes.values) logs.emplace_back(std::log(energy(value) + 1e-60) / 2, std::arg(value));
  return logs;
}

// The logarithm of the innovation variance's arithmetic over its geometric mean.
double contrast(const Array<double>& weights, int64_t rows) {
  double inverses = 0, logs = 0;
  for (auto run = weights.begin(); run != weights.end();) {
    const auto end = std::find_if(run, weights.end(), [&](double weight) { return weight != *run; });
    if (*run > 0) inverses += (end - run) / *run, logs += (end - run) * std::log(*run);
    run = std::max(end, run + 1);
  }
  return std::log(inverses / rows) + logs / rows;
}

}  // namespace

std::optional<BandPoles> band_poles(Grid<const Complex64> samples, Span<const float> weights, Span<const bool> missing,
                                    bool real) {
  require(samples.rows > 0 && weights.size == samples.rows && missing.size == samples.columns,
          "samples must be [S, N], weights [S] and missing [N]");
  const int per_pole = real ? 2 : 1;  // states
  const int64_t present = std::count(missing.begin(), missing.end(), false);
  const int room = std::min(std::clamp(present / kAmpleRowsAValue, kPast, kMostPast) * std::sqrt(per_pole),
                            double(present) / kRowsAValue);
  if (room < 2 * per_pole) return {};
  const Components components(samples, weights, room / (kFewLags * per_pole), present / (kRowsADirection * per_pole));
  const int width = components.width, lags = std::max(room / width, width > kDirections ? kFewLags : 2),
            past = lags * width;

  const int64_t windows = samples.columns - 2 * lags + 1;
  const auto usable = std::make_unique<bool[]>(windows);
  int64_t rows = 0;
  for (int64_t n = 0, clear = 0; n < samples.columns; ++n)
    if ((clear = missing[n] ? 0 : clear + 1) >= 2 * lags) usable[n - 2 * lags + 1] = true, ++rows;
  if (rows < std::max(kLeastRows, kLeastRowsAValue * past)) return {};
  const Moments moments = weighted_moments(components.series.grid(), width, lags, {usable.get(), windows}, real, false);
  const Array<double>& row_weights = std::get<0>(moments);
  const Dense &products = std::get<1>(moments), &cross = std::get<2>(moments);
  const auto block = [&](int row, int column) { return products.block(row, column, past, past); };

  const Dense whiten_past = inverse_factor(block(0, 0));
  const Hermitian correlations(gram(whiten_past * times_adjoint(block(0, past), inverse_factor(block(past, past)))));
  std::vector<double> information;
  for (double square : correlations.values) information.push_back(-std::log1p(-std::clamp(square, 0.0, 1 - 1e-12)));
  const double noise_edge = -std::log1p(-4.0 * past / rows * (1 - double(past) / rows));  // derived; see above
  const int admitted = count_above(information, (rows < kShortRows ? kAdmitted : 1) * noise_edge);
  if (!admitted) return {};
  const int order = std::min(admitted + (rows < kShortRows ? 2 : 1) * per_pole, lags > 2 ? past - width : past);

  const Dense to_states =
      correlations.leading(std::min(order + kExtraPoles * per_pole, past)) * whiten_past;  // adjoint
  const double root = std::sqrt(std::accumulate(row_weights.begin(), row_weights.end(), 0.0));
  const Dense present_sample(past, samples.rows, [&](int i, int k) {
    return (k < width ? products[i][past + k] : cross[i][k - width]) / root;
  });
  StateSpace model{times_adjoint(to_states * block(0, width), to_states),
                   {},
                   to_states * present_sample * components.to_channels,
                   real};
  const Dense noise = times_adjoint(to_states * block(width, width), to_states) - gram(adjoint(model.transition));
  model.noise = Dense(noise.rows, noise.rows, [&](int i, int j) { return noise[i][j] / double(rows); });

  Eigenmodes modes = eigenmodes(model.leading(order)), others = eigenmodes(model);
  Array<double> deviations(order), significance(order), purity(order);
  for (int k = 0; k < order; ++k) {
    purity[k] = 1 / energy(modes.from_modes[k], order);
    deviations[k] = std::sqrt(modes.noise[k] / purity[k] / 2 / (energy(modes.values[k]) + 1e-60));
    significance[k] =
        sum(order, [&](int i) { return energy(modes.from_modes[k][i]) * information[i]; }) * purity[k] / noise_edge;
  }
  return BandPoles{exponents(modes),
                   deviations,
                   std::move(modes.shapes),
                   significance,
                   purity,
                   exponents(others),
                   std::move(others.shapes),
                   double(count_above(information, noise_edge)) / past,
                   contrast(row_weights, rows)};
}

}  // namespace modalfw::MODALFW_VARIANT

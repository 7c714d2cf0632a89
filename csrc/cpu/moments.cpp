// Second moments of the overlapping windows x[n] of a complex series, by iteratively reweighted least squares.
// A window is `lags` past samples, then as many future ones, and is never stored. Each round takes these steps:
//     G = sum_n a[n] conj(x[n]) x[n]'
//     e[n] = |first future sample - its least-squares prediction from the past, by G|^2
//     v[n] = the piecewise constant mean of e[n], as gamma variates (levels.h)
//     a[n] = min(v) / max(v[n], ..., v[n + lags - 1])
// For errors of covariance E, the gamma's shape is tr(E)^2 / tr(E^2), and half that for a real series: Satterthwaite's
// match of two moments (1946). It is capped and discounted here, so that a step in v needs more evidence.
#include "moments.h"

#include "algebra.h"
#include "levels.h"

namespace modalfw::MODALFW_VARIANT {
namespace {

// All chosen.
constexpr int kReweightings = 3;
constexpr double kMostShape = 2, kShapeDiscount = 0.8;  // of the gamma
constexpr double kStepPenalty = 7;                      // nats for a step in v
constexpr double kMostContrast = 1e8;                   // max(v) / min(v)
constexpr double kSettled = 1.05;                       // mean(r) mean(1 / r), for r = v over the last round's
constexpr double kRidge = 1e-11;                        // on the diagonal of G, as a share of its largest entry
constexpr double kLeastSingleShare = 1e-4;  // of an entry's power that is left unpredicted: 1000 roundings of a float

struct Windows {
  Windows(Grid<const Complex64> channels, int width, int lags)
      : channels(channels), width(width), lags(lags), past(lags * width), count(channels.columns - 2 * lags + 1) {}

  // work(entries, start): the first `size` entries of some windows, each entry as a row.
  template <class Value, class Work>
  void each_piece(int size, Work work) const {
    in_pieces(count, [&](int64_t start, int64_t span) {
      auto series = Matrix<Value>::unfilled(width, span + 2 * lags + Matrix<Value>::kBlock);
      for (int row = 0; row < width; ++row)
        std::fill(std::copy_n(channels[row] + start, span + 2 * lags - 1, series[row]), series[row] + series.columns,
                  0);
      Rows<Value> entries(span);
      entries.starts.resize(size);
      for (int lag = 0, index = 0; index < size; ++lag)
        for (int row = 0; row < width; ++row) entries.starts[index++] = series[row] + lag;
      work(entries, start);
    });
  }

  // [rows, size] sums of weight * a channel at `lag` * conj(entry), for the channels from `first` on.
  template <class Value>
  Dense products(int first, int rows, int lag, int size, const double* weights) const {
    Dense total(rows, size);
    if (!rows) return total;
    each_piece<Value>(size, [&](const Rows<Value>& entries, int64_t start) {
      const std::vector<typename Value::value_type> own(weights + start, weights + start + entries.columns);
      const Matrix<Value> weighted(rows, entries.columns, [&](int row, int64_t n) {
        return Value(channels[first + row][start + lag + n]) * own[n];
      });
      total = std::move(total) + times_adjoint(weighted, entries);
    });
    return total;
  }

  // Only the last rows are summed in full. An entry differs from the one a sample further down its diagonal just
  // through the windows where the weight steps.
  template <class Value>
  Dense gram(const double* weights) const {
    const int size = 2 * past, rest = size - width;
    const auto step = [&](int64_t n) { return (n < count ? weights[n] : 0) - (n ? weights[n - 1] : 0); };
    std::vector<int64_t> at;
    for (int64_t n = 0; n <= count; ++n)
      if (step(n) != 0) at.push_back(n);
    const Dense windows(at.size(), rest, [&](int k, int i) { return channels[i % width][at[k] + i / width]; });
    const Dense changes =
        Dense(rest, at.size(), [&](int i, int k) { return std::conj(windows[k][i]) * step(at[k]); }) * windows;

    const Dense last = conjugate(products<Value>(0, width, 2 * lags - 1, size, weights));
    Dense out(size, size);
    double largest = 0;
    for (int i = size - 1; i >= 0; --i) {
      for (int j = 0; j <= i; ++j) {
        out[i][j] = i < rest ? changes[i][j] + out[i + width][j + width] : last[i - rest][j];
        if (j < i) out[j][i] = std::conj(out[i][j]);
      }
      largest = std::max(largest, out[i][i].real());
    }
    for (int i = 0; i < size; ++i) out[i][i] = out[i][i].real() + kRidge * largest;
    return out;
  }

  // Of the usable windows, for a `filter` that takes the past and the first future sample to the prediction error.
  template <class Value>
  Array<double> error_energies(const Dense& filter, Span<const bool> usable) const {
    Array<double> found(count);
    int64_t kept = 0;
    each_piece<Value>(past + width, [&](const Rows<Value>& entries, int64_t start) {
      const Matrix<Value> errors = filter * entries;
      std::vector<typename Value::value_type> total(entries.columns);
      for (int row = 0; row < errors.rows; ++row)
        for (int64_t n = 0; n < entries.columns; ++n) total[n] += energy(errors[row][n]);
      for (int64_t n = 0; n < entries.columns; ++n) found[kept] = total[n], kept += usable[start + n];
    });
    found.resize(kept);
    return found;
  }

  Grid<const Complex64> channels;
  int width, lags, past;
  int64_t count;
};

bool survives_rounding(const Dense& gram, const Dense& whitening, int width) {
  for (int i = 0; i < whitening.rows; ++i) {
    const double power =
        std::max(gram[i][i].real(), gram[gram.rows - width + i % width][gram.rows - width + i % width].real());
    if (!(kLeastSingleShare * power * energy(whitening[i][i]) < 1)) return false;
  }
  return true;
}

// Takes the usable windows' new levels v into `levels` and `weights`, unless they have settled.
bool reweight(const std::vector<double>& found, Span<const bool> usable, int lags, bool first, double* levels,
              double* weights) {
  double least = found[0], most = found[0], rise = 0, fall = 0;
  for (double level : found)
    if (level < least || level > most) least = std::min(least, level), most = std::max(most, level);
  const double floor = most / kMostContrast, lowest = std::max(least, floor);
  if (least == most && first) return false;
  for (int64_t n = 0, at = 0; n < usable.size; ++n) {
    if (!usable[n]) continue;
    const double level = std::max(found[at++], floor);
    rise += level / levels[n], fall += levels[n] / level;
    levels[n] = level;
  }
  if (!(rise * fall > kSettled * found.size() * found.size())) return false;
  std::copy_n(levels, usable.size, weights);
  for (int lag = 1; lag < lags; ++lag)
    for (int64_t n = 0; n < usable.size; ++n) weights[n] = std::max(weights[n], levels[n + lag]);
  for (int64_t n = 0; n < usable.size; ++n) weights[n] = usable[n] ? lowest / weights[n] : 0;
  return true;
}

}  // namespace

Moments weighted_moments(Grid<const Complex64> channels, int width, int lags, Span<const bool> usable, bool real,
                         bool exact) {
  const Windows windows(channels, width, lags);
  require(std::min(lags, width) > 0 && width <= channels.rows && usable.size > 0 && usable.size == windows.count,
          "series, channels and usable do not fit each other and the lags");
  const int past = windows.past, others = channels.rows - width;
  Array<double> weights(usable.begin(), usable.end());
  std::vector<double> levels(weights);
  levels.resize(windows.count + lags);
  Dense gram;
  for (int round = 0;; ++round) {
    gram = exact ? windows.gram<Complex>(weights.data()) : windows.gram<Complex64>(weights.data());
    const Dense whitening = inverse_factor(conjugate(gram.block(0, 0, past + width, past + width)));
    if (!exact && !survives_rounding(gram, whitening, width)) {
      exact = true, --round;
      continue;
    }
    if (round == kReweightings) break;
    const Dense colouring = inverse(whitening.block(past, past, width, width)),
                filter = colouring * Rows(whitening, past, width);
    const Array<double> energies =
        exact ? windows.error_energies<Complex>(filter, usable) : windows.error_energies<Complex64>(filter, usable);
    if (energies.empty()) break;
    const double shape = std::pow(energy(colouring), 2) / energy(times_adjoint(colouring, colouring)) / (real ? 2 : 1);
    const Array<double> found =
        variance_levels(energies.span(), kShapeDiscount * std::min(kMostShape, shape), kStepPenalty);
    if (!reweight(found, usable, lags, round == 0, levels.data(), weights.data())) break;
  }
  Dense cross = exact ? windows.products<Complex>(width, others, lags, past, weights.data())
                      : windows.products<Complex64>(width, others, lags, past, weights.data());
  return {std::move(weights), std::move(gram), transpose(cross)};
}

}  // namespace modalfw::MODALFW_VARIANT

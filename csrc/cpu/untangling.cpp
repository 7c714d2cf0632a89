// How much the filtered signals of two close modes hold of each other.
//
// If those shares are a and b, the cross-spectrum of the two signals is, to first order,
//     S12 = a S22 + b S11 + r sqrt(h1 h2) H1 conj(H2) + noise
// with H the accelerances, h their heights and r the correlation of their loads. Weighted least squares gives a and b.
#include "algebra.h"
#include "resonance.h"

namespace modalfw::MODALFW_VARIANT {
namespace {

using Reals = std::vector<double>;

constexpr double kGroup = 0.25;           // half-widths over which the spectra are averaged; chosen
constexpr double kMostMisfit = 1.25;      // mean squared residual; more means a third mode in the pair; tuned
constexpr double kCorrelationStd = 0.05;  // of the two loads, unless the data show otherwise; tuned
constexpr double kMostShare = 0.5;        // of one shape in the other, in one step, and its prior deviation; chosen
constexpr int kRounds = 2, kUpdates = 4;  // chosen

// Whittle's fit of a periodogram by a multiple of `curve` plus a floor, by multiplicative updates.
struct Levels {
  Levels(const Reals& power, const Reals& curve) {
    const int count = power.size();
    Reals inverse = power;
    std::nth_element(inverse.begin(), inverse.begin() + count / 2, inverse.end());
    floor = 0.3 * inverse[count / 2];
    strength = sum(count, [&](int g) { return power[g]; }) / sum(count, [&](int g) { return curve[g]; });
    for (int update = 0; update < kUpdates; ++update) {
      for (int g = 0; g < count; ++g) inverse[g] = 1 / (strength * curve[g] + floor);
      const auto excess = [&](int g) { return power[g] * inverse[g] * inverse[g]; };
      strength *= sum(count, [&](int g) { return excess(g) * curve[g]; }) /
                  sum(count, [&](int g) { return inverse[g] * curve[g]; });
      floor *= sum(count, excess) / sum(count, [&](int g) { return inverse[g]; });
    }
  }

  double strength, floor;
};

// What the terms leave should be noise, also when summed over `run` groups.
bool misfits(const Dense& residual, int run) {
  const int count = residual.columns, runs = (count + run - 1) / run;
  const double total = sum(runs, [&](int r) {
    return energy(sum(std::min(run, count - r * run), [&](int g) { return residual[0][r * run + g]; }));
  });
  return !(total / (2 * run * runs) <= kMostMisfit + 3 / std::sqrt(runs));
}

}  // namespace

// `poles` has each mode's centre and half-width, in bins. Returns a, b, and their variances.
std::array<double, 4> untangle(Grid<const Complex64> signals, double first_bin, Grid<const double> poles) {
  require(signals.rows == 2 && signals.columns > 0 && poles.rows == 2 && poles.columns == 2,
          "there must be two signals and two poles");
  const double width = std::max(0.0, std::min(poles[0][1], poles[1][1]));
  const int size = std::clamp<double>(kGroup * width, 1, signals.columns), count = signals.columns / size;
  const Dense measured(3, count, [&](int part, int g) {  // S11, S22, S12
    return Complex(sum(
               size,
               [&](int k) { return signals[part % 2][g * size + k] * std::conj(signals[part > 0][g * size + k]); })) /
           double(size);
  });
  const Dense responses(2, count, [&](int mode, int g) {
    const double bin = first_bin + size * (g + 0.5) - 0.5;
    return Complex(bin * bin) / Complex(poles[mode][0] * poles[mode][0] - bin * bin, 2 * poles[mode][1] * bin);
  });
  Reals curves[2] = {Reals(count), Reals(count)}, powers[2] = {Reals(count), Reals(count)};
  for (int g = 0; g < count; ++g) curves[0][g] = energy(responses[0][g]), curves[1][g] = energy(responses[1][g]);

  Dense mixing = identity(2), terms(5, count), covariance, solution;
  for (int round = 0; round < kRounds; ++round) {
    const Dense unmixing = inverse(mixing);
    const auto separated = [&](int i, int j, int g) {
      const double a = unmixing[i][0].real(), b = unmixing[i][1].real(), c = unmixing[j][0].real(),
                   d = unmixing[j][1].real();
      return a * c * measured[0][g] + b * d * measured[1][g] + a * d * measured[2][g] +
             b * c * std::conj(measured[2][g]);
    };
    for (int g = 0; g < count; ++g)
      for (int mode = 0; mode < 2; ++mode) powers[mode][g] = std::max(1e-30, separated(mode, mode, g).real());
    const Levels first(powers[0], curves[0]), second(powers[1], curves[1]);
    const double shared = std::sqrt(first.strength * second.strength), floor = std::sqrt(first.floor * second.floor);
    for (int g = 0; g < count; ++g) {
      const double own = first.strength * curves[0][g], other = second.strength * curves[1][g];
      const double weight = std::sqrt(2 * size / ((own + first.floor) * (other + second.floor)));
      terms[0][g] = other * weight, terms[1][g] = own * weight, terms[3][g] = floor * weight;
      terms[2][g] = responses[0][g] * std::conj(responses[1][g]) * (shared * weight),
      terms[4][g] = separated(0, 1, g) * weight;
    }
    const Dense sums = gram(terms), gradient(1, 4, [&](int, int j) { return sums[4][j].real(); });
    Dense information(4, 4, [&](int i, int j) {
      return sums[i][j].real() + (i != j ? 0 : i < 2 ? 1 / (kMostShare * kMostShare) : 1);
    });
    covariance = inverse(information);
    const double correlation = (gradient * covariance)[0][2].real();
    information[2][2] +=
        1 / std::max(correlation * correlation - 4 * covariance[2][2].real(), kCorrelationStd * kCorrelationStd);
    covariance = inverse(information), solution = gradient * covariance;
    mixing = mixing * Dense(2, 2, [&](int i, int j) {
               return i == j ? 1 : std::clamp(solution[0][i].real(), -kMostShare, kMostShare);
             });
  }
  const double a = (mixing[0][1] / mixing[1][1]).real(), b = (mixing[1][0] / mixing[0][0]).real();
  const double variances[2] = {covariance[0][0].real(), covariance[1][1].real()};
  if (misfits(terms.block(4, 0, 1, count) - solution * Rows(terms, 0, 4),
              std::clamp<double>(width / size, 2, count / 8 + 2)))
    return {0, 0, variances[0] + a * a, variances[1] + b * b};
  return {a, b, variances[0], variances[1]};
}

}  // namespace modalfw::MODALFW_VARIANT

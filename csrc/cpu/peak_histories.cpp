// How peaks behave in time, from the analytic signals of peak_profiles.cpp: the body z, its derivative, and the flanks.
// modalfw/dsp/poles.py names the measures. Every constant is chosen, and stored weights depend on them.
#include "algebra.h"
#include "poles.h"

namespace modalfw::MODALFW_VARIANT {
namespace {

enum Measure {
  kLeast,
  kUsual,
  kMost,
  kOverall,
  kRadial,
  kBandwidth,
  kKurtosis,
  kFlankKurtosis,
  kWithFlanks,
  kLocking,
  kPassing,
  kLeading,
  kOverLeader,
  kMeasures
};
constexpr int kStretches = 16, kRanks[] = {2, 8, 13}, kMostOrder = 12;
constexpr double kOrderLeeway = 1.5;  // reaches, by which an overtone may miss its multiple
constexpr double kFaint = 1e-4;       // variance of the log level, under which it has no slope
constexpr float kTiny = 1e-20;

// Returns the body's height, and writes its `size` at each instant over that.
float describe(const Complex64* body, int instants, float* size, double* measures) {
  const Complex64 *slope = body + instants, *flank = slope + instants;
  std::vector<float> power(instants), flanks(instants);
  for (int n = 0; n < instants; ++n) size[n] = std::sqrt(energy(body[n]));
  const float height = *std::max_element(size, size + instants) + kTiny, scale = 1 / height;
  for (int n = 0; n < instants; ++n)
    power[n] = energy(body[n] * scale) + kTiny, size[n] = std::sqrt(power[n]),
    flanks[n] = energy(flank[n] * scale) + kTiny;
  const int span = instants / kStretches;
  double own[kStretches], beside[kStretches], clearances[kStretches], total = 0, flank_total = 0, level = 0;
  for (int s = 0; s < kStretches; ++s) {
    own[s] = sum(span, [&](int n) { return power[s * span + n]; }),
    beside[s] = sum(span, [&](int n) { return flanks[s * span + n]; });
    clearances[s] = own[s] / beside[s], total += own[s], flank_total += beside[s];
    own[s] = std::log(own[s]), beside[s] = std::log(beside[s]), level += own[s] / kStretches;
  }
  require(std::isfinite(total + flank_total), "the signals must be finite");
  std::sort(clearances, clearances + kStretches);
  for (int rank = 0; rank < 3; ++rank) measures[kLeast + rank] = clearances[kRanks[rank]];
  const double moving = sum(instants, [&](int n) { return energy(slope[n] * scale) + kTiny; });
  const auto radial = [&](int n) { return double((slope[n] * scale * std::conj(body[n] * scale)).imag()); };
  measures[kOverall] = total / flank_total, measures[kBandwidth] = moving / total;
  measures[kRadial] = sum(instants, [&](int n) { return radial(n) * radial(n) / power[n]; }) / moving;
  measures[kKurtosis] = sum(instants, [&](int n) { return power[n] * power[n]; }) * instants / (total * total);
  measures[kFlankKurtosis] =
      sum(instants, [&](int n) { return double(flanks[n]) * flanks[n]; }) * instants / (flank_total * flank_total);
  measures[kWithFlanks] = sum(kStretches, [&](int s) { return (own[s] - level) * beside[s]; }) /
                          (sum(kStretches, [&](int s) { return (own[s] - level) * (own[s] - level); }) + kFaint);
  return height;
}

}  // namespace

// Locking is |sum z |z1| exp(-i k arg z1)| / sum |z| |z1|, where the leader z1 is the tallest peak near a whole
// fraction 1 / k of z. Returns the measures, the peaks that have a leader, and their z |z1| / sum |z| |z1|.
PeakHistories peak_histories(Grid<const Complex64> signals, Span<const double> centres, Span<const double> reaches) {
  const int peaks = signals.rows, instants = signals.columns / 3, span = instants / kStretches;
  require(span > 0 && centres.size == peaks && reaches.size == peaks,
          "each peak must have signals, a centre and a reach");
  Matrix<double> measures(peaks, kMeasures);
  Matrix<float> sizes(peaks, instants);
  std::vector<float> heights;
  for (int p = 0; p < peaks; ++p) heights.push_back(describe(signals[p], instants, sizes[p], measures[p]));

  Array<int64_t> led;
  Matrix<Complex64> weighted(peaks, instants), rows(2, instants);
  for (int p = 0; p < peaks; ++p) {
    int leader = -1, order = 0;
    for (int other = 0; other < peaks; ++other) {
      const double ratio = std::rint(centres[p] / centres[other]);
      const bool near =
          std::abs(centres[p] - ratio * centres[other]) < kOrderLeeway * (reaches[p] + ratio * reaches[other]);
      if (near && ratio > 1 && ratio <= kMostOrder && (leader < 0 || heights[other] > heights[leader]))
        leader = other, order = ratio;
    }
    if (leader < 0) continue;
    Complex64 *own = weighted[led.size()], *locked = rows[0], *turn = rows[1];
    const float *size = sizes[leader],
                scale = 1 / (sum(instants, [&](int n) { return sizes[p][n] * size[n]; }) + kTiny);
    for (int n = 0; n < instants; ++n) {
      locked[n] = own[n] = signals[p][n] * (1 / heights[p]) * (size[n] * scale);
      turn[n] = std::conj(signals[leader][n]) * (1 / (heights[leader] * size[n]));
    }
    while (order--) multiply(locked, locked, turn, rows.stride);
    Complex whole = 0;
    for (int s = 0; s < kStretches; ++s) {
      const Complex part = sum(span, [&](int n) { return locked[s * span + n]; });
      whole += part, measures[p][kPassing] += magnitude(part);
    }
    measures[p][kLocking] = magnitude(whole), measures[p][kOverLeader] = heights[p] / heights[leader];
    measures[leader][kLeading] = std::max(measures[leader][kLeading], measures[p][kPassing]);
    led.push_back(p);
  }
  return {std::move(measures), led, weighted.block(0, 0, led.size(), instants)};
}

}  // namespace modalfw::MODALFW_VARIANT

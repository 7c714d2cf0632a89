// Quick looks at one resonance's signal x, for departures from a fixed pole a under a white load.
#include <numeric>

#include "frames.h"
#include "quick_math.h"
#include "resonance.h"

namespace modalfw::MODALFW_VARIANT {
namespace {

constexpr int kLevelSpan = 16, kLeastStretches = 6, kJoined = 3;  // chosen
constexpr double kRidge = 1e-12;                                  // chosen

// Taps for the first pole's amplitude in the middle of a window, by least squares on the decays of all the poles.
Dense isolating_filter(Span<const Complex> poles, int size) {
  const std::vector<double> window = hann(size);
  Dense decays(poles.size, size);
  for (int k = 0; k < poles.size; ++k) {
    const Complex step = std::exp(poles[k]);
    decays[k][0] = k ? 1 : std::exp(-poles[k] * ((size - 1) / 2.0));
    for (int n = 1; n < size; ++n) decays[k][n] = decays[k][n - 1] * step;
  }
  const Dense weighted(poles.size, size, [&](int k, int n) { return decays[k][n] * window[n]; });
  Dense normal = times_adjoint(weighted, decays);
  for (int k = 0; k < poles.size; ++k) normal[k][k] *= 1 + kRidge;
  return conjugate(inverse(normal).block(0, 0, 1, poles.size) * weighted);
}

}  // namespace

// A score test. With x summed over `run` samples, the scores of a fixed frequency are uncorrelated, so their sums over
// stretches stay small. Returns their largest excess over all lengths of stretch, in standard deviations.
double wavering(Span<const Complex> signal, int64_t run) {
  require(run > 0, "the run must be positive");
  std::vector<Complex> turns(signal.size / run);
  for (size_t n = 0; n < turns.size(); ++n)
    turns[n] = std::accumulate(&signal[n * run], &signal[n * run] + run, Complex());
  const int64_t count = std::max<int64_t>(turns.size(), 1) - 1;
  std::vector<double> sizes(count + kLevelSpan), sums(count), squares(count);
  for (int64_t n = 0; n < count; ++n)
    sizes[n + kLevelSpan / 2] = magnitude(turns[n] = turns[n + 1] * std::conj(turns[n]));
  const std::vector<double> window = hann(kLevelSpan);
  for (int k = 0; k < kLevelSpan; ++k)
    for (int64_t n = 0; n < count; ++n) sums[n] += window[k] * sizes[n + k];
  for (int64_t n = 0; n < count; ++n) turns[n] *= 1 / (sums[n] + 1e-30);
  const Complex mean = sum(count, [&](int64_t n) { return turns[n]; });
  for (int64_t n = 0; n < count; ++n) sums[n] = (turns[n] * std::conj(mean)).imag(), squares[n] = sums[n] * sums[n];

  double most = 0;
  for (int64_t stretches = count; stretches >= kLeastStretches;) {
    double excess = 0, variance = 0;
    for (int64_t n = 0; n * kJoined < stretches; ++n) {
      const int64_t first = n * kJoined, stop = std::min(first + kJoined, stretches);
      sums[n] = std::accumulate(&sums[first], sums.data() + stop, 0.0);
      squares[n] = std::accumulate(&squares[first], squares.data() + stop, 0.0);
      excess += sums[n] * sums[n] - squares[n], variance += 2 * squares[n] * squares[n];
    }
    stretches = (stretches + kJoined - 1) / kJoined;
    most = std::max(most, excess / std::sqrt(variance));
  }
  return most;
}

// The correlation of the log spectrum of the load x[n+1] - a x[n] between frames that just do not overlap. The load's
// level in time and its lasting colour are taken out first, so only passing features remain.
double passing_lines(Span<const Complex> signal, Complex transition, int size) {
  require(size > 0 && size % 2 == 0 && signal.size > 2 * size,
          "a frame must have an even size, under half the signal's");
  std::vector<int64_t> cells(size);
  std::iota(cells.begin(), cells.end(), 0);
  std::vector<Complex64> loads(signal.size - 1);
  for (size_t n = 0; n < loads.size(); ++n) loads[n] = Complex64(signal[n + 1] - transition * signal[n]);
  const Matrix<float> power =
      frame_powers(loads.size(), [&](int64_t n) { return loads[n]; }, size, {cells.data(), size});
  const int64_t frames = power.columns;
  Matrix<float> levels(
      size, frames, [&](int k, int64_t b) { return quick_log(power[k][b] + power[k ? k - 1 : size - 1][b] + 1e-30f); });
  std::vector<float> in_time(frames);
  for (int k = 0; k < size; ++k) {
    const float colour = sum(frames, [&](int64_t b) { return levels[k][b]; }) / frames, share = 1.f / size;
    for (int64_t b = 0; b < frames; ++b) in_time[b] += (levels[k][b] -= colour) * share;
  }
  double apart = 0, together = 1e-30;
  for (int k = 0; k < size; ++k) {
    float* level = levels[k];
    for (int64_t b = 0; b < frames; ++b) level[b] -= in_time[b];
    apart += sum(frames - 2, [&](int64_t b) { return level[b] * level[b + 2]; });
    together += sum(frames, [&](int64_t b) { return level[b] * level[b]; });
  }
  return apart / together;
}

// The steps d[n] = log(x[n+1] / x[n]), `stride` samples apart, after a low-pass over three strides that shuts out all
// `poles` but the first. Their changes from step to step give their variances.
LocalPoles local_poles(Span<const Complex> signal, Span<const bool> missing, Span<const Complex> poles, int stride) {
  const int size = 3 * stride;
  require(stride > 0 && poles.size > 0 && signal.size == missing.size,
          "signal and missing must be [T], with a pole and a stride");
  const int64_t count = (signal.size - size) / stride;
  if (count < 2) return {};
  const Dense taps = isolating_filter(poles, size);
  const auto filtered = [&](int64_t n) {
    return sum(size, [&](int k) { return taps[0][k] * signal[n * stride + k]; }) + 1e-30;
  };
  const Complex undone = std::exp(-poles[0] * double(stride));
  Array<Complex> steps(count);
  Array<double> variances(count), levels(count), absent(count);
  Complex before = filtered(0);
  double level = std::log(energy(before)) / 2;
  for (int64_t n = 0; n < count; ++n) {
    const Complex after = filtered(n + 1), turn = after * std::conj(before) * undone;
    const double next = std::log(energy(after)) / 2;
    steps[n] = Complex(next - level, std::arg(turn)) / double(stride) + Complex(0, poles[0].imag());
    levels[n] = (level + next) / 2;
    absent[n] = std::count(&missing[n * stride], &missing[n * stride] + stride + size, true);
    before = after, level = next;
  }
  const auto change = [&](int64_t n) {
    return n = std::clamp<int64_t>(n, 0, count - 2), energy(steps[n + 1] - steps[n]) / 2;
  };
  for (int64_t n = 0; n < count; ++n) variances[n] = (change(n - 1) + change(n)) / 2;
  return {std::move(steps), std::move(variances), std::move(levels), std::move(absent)};
}

}  // namespace modalfw::MODALFW_VARIANT

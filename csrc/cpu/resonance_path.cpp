// A frequency that moves in time: a hidden Markov model on a resonance's short spectra.
//
// Frame b of the signal has the periodogram I_b(k). If the resonance is at f_b, Whittle's likelihood with the frame's
// own level fitted is
//     -log L_b(f_b) = K log sum_k I_b(k) / S(k - f_b) + sum_k log S(k - f_b)
// where S is a resonance as the window shows it, over one of several floors. From frame to frame f_b takes a small
// step, or now and then a jump. The forward-backward recursion (Rabiner, 1989) gives the mean path, and its evidence
// against a frequency that stays.
#include <numeric>

#include "frames.h"
#include "quick_math.h"
#include "resonance.h"

namespace modalfw::MODALFW_VARIANT {
namespace {

constexpr int kMostFrames = 128;                      // chosen; more are averaged
constexpr float kFloors[] = {3e-4f, 0.01f, 0.1f, 1};  // of the peak; chosen
constexpr int kFloorCount = std::size(kFloors);
constexpr double kSteps[] = {0.1, 0.25, 0.6};  // mean sizes in half-widths, of which the data pick one; tuned
constexpr double kJump = 0.01;                 // chance in a frame; tuned
constexpr double kOverlap = 0.5;               // weight of a cell, since the frames hold each sample twice; derived
constexpr double kLeastEvidence = 5;           // nats; tuned

// [poles, cells] the mean periodograms of resonances with a peak of one: each autocovariance times the window's.
Matrix<float> windowed(const std::vector<Complex>& poles, int size, Span<const int64_t> cells) {
  const std::vector<double> window = hann(size);
  std::vector<double> overlap(size);
  for (int lag = 0; lag < size; ++lag)
    overlap[lag] = sum(size - lag, [&](int n) { return window[n] * window[n + lag]; });
  const double whole = overlap[0];
  overlap[0] /= 2;
  Dense covariances(poles.size(), size);
  for (size_t p = 0; p < poles.size(); ++p) {
    const Complex step = std::exp(std::conj(poles[p]));
    covariances[p][0] = -poles[p].real() / whole;
    for (int lag = 1; lag < size; ++lag) covariances[p][lag] = covariances[p][lag - 1] * step;
  }
  const Dense spectra = times_adjoint(covariances, fourier_rows(cells, overlap));
  return {spectra.rows, spectra.columns, [&](int p, int k) { return std::max(spectra[p][k].real(), 0.0); }};
}

// The chances of going from each state to each other, for evenly spaced states.
struct Walk {
  Walk(int states, double spacing, double step) : ratio(std::exp(-spacing / step)), scales(states, 1) {
    scales = spread(scales);
    for (double& scale : scales) scale = (1 - kJump) / scale;
  }

  // Convolved with ratio^|distance|, by one recursion each way.
  std::vector<double> spread(const std::vector<double>& values) const {
    std::vector<double> out(values.size());
    double rising = 0, falling = 0;
    for (size_t up = 0, down = values.size() - 1; up < values.size(); ++up, --down) {
      out[up] += rising = ratio * rising + values[up];
      out[down] += ratio * falling, falling = ratio * falling + values[down];
    }
    return out;
  }

  double ratio;
  std::vector<double> scales;
};

double normalise(std::vector<double>& values) {
  const double total = sum(values.size(), [&](int g) { return values[g]; }), scale = 1 / total;
  for (double& value : values) value *= scale;
  return total;
}

// The log evidence for a state that stays. In a long record its peak is narrower than the grid and may fall between two
// states, so there a parabola is integrated instead (Laplace's method).
double fixed_evidence(const Matrix<float>& likelihoods) {
  const int states = likelihoods.rows;
  std::vector<double> logs(states);
  for (int g = 0; g < states; ++g)
    logs[g] = sum(likelihoods.columns, [&](int b) { return quick_log(likelihoods[g][b]); });
  const int top = std::max_element(logs.begin(), logs.end()) - logs.begin();
  double area = std::log(sum(states, [&](int g) { return std::exp(logs[g] - logs[top]); }));
  if (top > 0 && top + 1 < states) {
    const double slope = (logs[top + 1] - logs[top - 1]) / 2, curvature = 2 * logs[top] - logs[top + 1] - logs[top - 1];
    if (curvature > 1) area = std::max(area, slope * slope / (2 * curvature) + std::log(2 * kPi / curvature) / 2);
  }
  return logs[top] + area - std::log(states);
}

// The posterior [frames][states], if the Bayes factor favours a moving state over a fixed one.
std::vector<std::vector<double>> forward_backward(const Matrix<float>& likelihoods, double spacing) {
  const int states = likelihoods.rows, frames = likelihoods.columns;
  double needed = kLeastEvidence + fixed_evidence(likelihoods);

  std::vector<std::vector<double>> posterior;
  double best_step = 0;
  for (double step : kSteps) {
    const Walk walk(states, spacing, step);
    std::vector<std::vector<double>> forward;
    std::vector<double> belief(states, 1.0 / states);
    double evidence = 0;
    for (int b = 0; b < frames; ++b) {
      for (int g = 0; g < states; ++g) belief[g] *= likelihoods[g][b];
      evidence += std::log(normalise(belief));
      forward.push_back(belief);
      for (int g = 0; g < states; ++g) belief[g] *= walk.scales[g];
      belief = walk.spread(belief);
      for (double& value : belief) value += kJump / states;
    }
    if (evidence > needed) needed = evidence, best_step = step, posterior = std::move(forward);
  }
  if (posterior.empty()) return posterior;

  const Walk walk(states, spacing, best_step);
  std::vector<double> backward(states, 1);
  for (int b = frames - 1; b > 0; --b) {
    for (int g = 0; g < states; ++g) backward[g] *= likelihoods[g][b];
    normalise(backward);
    backward = walk.spread(backward);
    for (int g = 0; g < states; ++g) posterior[b - 1][g] *= backward[g] = walk.scales[g] * backward[g] + kJump / states;
    normalise(posterior[b - 1]);
  }
  return posterior;
}

// Periodograms of unit sum, added up in runs of frames.
struct Frames {
  Frames(Span<const Complex> signal, Span<const bool> missing, int size, Span<const int64_t> cells) {
    const Matrix<float> each = frame_powers(signal.size, [&](int64_t n) { return signal[n]; }, size, cells);
    const int64_t run = (each.columns + kMostFrames - 1) / kMostFrames, count = (each.columns + run - 1) / run;
    power = Matrix<float>(cells.size, count);
    middles.resize(count), weights.resize(count);
    for (int64_t frame = 0; frame < each.columns; ++frame) {
      const int64_t b = frame / run, middle = (frame + 1) * (size / 2);
      const float scale = 1 / sum(cells.size, [&](int k) { return each[k][frame] + 1e-12f; });
      for (int k = 0; k < cells.size; ++k) power[k][b] += (each[k][frame] + 1e-12f) * scale;
      middles[b] += double(middle) / std::min(run, each.columns - b * run);
      weights[b] += missing[middle] ? 0 : kOverlap;
    }
  }

  Matrix<float> power;  // [cells, frames]
  Array<double> middles, weights;
};

}  // namespace

// Poles are exponents, in radians a sample. The resonance's `states` lie evenly on a line, and `others` stay.
std::optional<ResonancePath> resonance_path(Span<const Complex> signal, Span<const bool> missing, int size,
                                            Span<const int64_t> cells, Span<const Complex> states,
                                            Span<const Complex> others, Span<const double> peaks) {
  require(signal.size == missing.size && size > 0 && size % 2 == 0 && signal.size >= size && cells.size &&
              states.size > 1 && others.size == peaks.size,
          "the signal, its frames and the poles do not fit each other");
  Frames frames(signal, missing, size, cells);
  const int count = frames.power.columns, places = states.size, read = cells.size;
  std::vector<Complex> poles(states.begin(), states.end());
  poles.insert(poles.end(), others.begin(), others.end());
  const Matrix<float> shown = windowed(poles, size, cells);
  std::vector<float> fixed(read);
  for (int k = 0; k < read; ++k) fixed[k] = sum(others.size, [&](int p) { return peaks[p] * shown[places + p][k]; });
  const Matrix<float> models(kFloorCount * places, read,
                             [&](int m, int k) { return shown[m % places][k] + fixed[k] + kFloors[m / places]; });

  Matrix<float> costs(models.rows, count), likelihoods(places, count);
  std::vector<float> least(count, 1e30f), weights(frames.weights.begin(), frames.weights.end());
  for (int m = 0; m < models.rows; ++m) {
    float* cost = costs[m];
    for (int k = 0; k < read; ++k) {
      const float inverse = 1 / models[m][k], *power = frames.power[k];
      for (int b = 0; b < costs.stride; b += kLanes<float>) store(cost + b, load(cost + b) + inverse * load(power + b));
    }
    const float logs = sum(read, [&](int k) { return quick_log(models[m][k]); });
    for (int b = 0; b < count; ++b) cost[b] = read * quick_log(cost[b]) + logs;
    for (int b = 0; b < count; ++b) least[b] = std::min(least[b], cost[b]);
  }
  for (int m = 0; m < models.rows; ++m)
    for (int b = 0; b < count; ++b) likelihoods[m % places][b] += quick_decay(weights[b] * (costs[m][b] - least[b]));
  const auto posterior = forward_backward(likelihoods, (states[1] - states[0]).imag() / -states[0].real());
  if (posterior.empty()) return {};

  Array<double> path(count), variances(count), floors(count);
  Matrix<float> residuals(count, read);
  for (int b = 0; b < count; ++b) {
    const std::vector<double>& chances = posterior[b];
    path[b] = sum(places, [&](int g) { return chances[g] * states[g].imag(); });
    variances[b] = sum(places, [&](int g) { return chances[g] * std::pow(states[g].imag() - path[b], 2); });
    int best = std::max_element(chances.begin(), chances.end()) - chances.begin();
    for (int m = best + places; m < models.rows; m += places)
      if (costs[m][b] < costs[best][b]) best = m;
    floors[b] = kFloors[best / places];
    for (int k = 0; k < read; ++k) residuals[b][k] = quick_log(frames.power[k][b] / models[best][k]);
  }
  return ResonancePath{frames.middles, frames.weights, path, variances, floors, std::move(residuals)};
}

}  // namespace modalfw::MODALFW_VARIANT

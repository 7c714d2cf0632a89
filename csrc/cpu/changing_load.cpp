// The likelihood of one resonance under a load that comes and goes, on a complex baseband signal of unit power.
// With the Kalman filter's innovations e and their variances v (Schweppe, 1965):
//     -log L = sum |e[n]|^2 / v[n] + log v[n]
// The variance of the estimate is the sandwich H^-1 (sum g[n] g[n]') H^-1 of the information H and each sample's
// gradient g (Huber, 1967; White, 1982).
//
// Two steps alternate: the load's level in time is read from the Kalman filter's innovations, and the parameters are
// fitted by Fisher scoring with a Levenberg-Marquardt parameter. Derivatives are finite differences between lanes.
#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "kalman.h"
#include "levels.h"
#include "scores.h"
#include "sweep.h"

namespace modalfw::MODALFW_VARIANT {
namespace {

using Parameters = std::array<double, kMaxParameters>;
constexpr int kWidth = kLanes<double>, kRounds = 3, kSteps = 15;           // chosen
constexpr double kNudge = 1e-6, kMissing = 1e12, kLeastLogVariance = -28;  // chosen
constexpr int kAmpleSamples = 700;  // chosen: under a steady load, so many tell the information well enough for a step
constexpr double kStepPenalty = 7;  // nats for each step of the load's level; tuned
constexpr double kSandwichShare = 0.85;  // of a variance, where the sandwich is below the model's own; tuned

bool is_variance(int parameter) {
  return parameter < kSharedCount ? parameter != kSkew : (parameter - kSharedCount) % kPerPoleCount >= kLoad;
}
bool follows_level(int parameter) {
  return parameter < kSharedCount ? parameter == kLoadNoise
                                  : (parameter - kSharedCount) % kPerPoleCount == kChangingLoad;
}

template <int Poles>
class ChangingFit {
  static constexpr int kParameters = slot(Poles, kAngle), kVectors = kParameters / kWidth + 1;

  using Score = Sums<kVectors>;

 public:
  ChangingFit(Span<const Complex> signal, Span<const bool> missing, Grid<const double> poles, double noise, double skew)
      : signal_(signal), missing_(missing), count_(signal.size), excess_(count_) {
    for (Complex sample : signal) initial_variance_ = std::max(initial_variance_, std::norm(sample));
    values_[kNoise] = std::log(noise);
    values_[kSkew] = skew;
    precision_[kSkew] = 1;
    for (int k = 0; k < Poles; ++k) {
      const double centre = poles[k][0], width = poles[k][1], height = poles[k][2], leeway = poles[k][3];
      values_[slot(k, kAngle)] = centre;
      values_[slot(k, kDecay)] = width;
      values_[slot(k, kLoad)] = std::log(height * std::pow(std::max(width, 3.0 / count_), 2));
      precision_[slot(k, kAngle)] = precision_[slot(k, kDecay)] = std::pow(leeway, -2);
    }
    prior_ = values_;
  }

  // Stops early, with no pole, if the load proves steadier than `worthwhile_gain`.
  ResonanceFit run(double worthwhile_gain) {
    ResonanceFit fit{};
    read_levels(fit);
    if (fit.weighting_gain < worthwhile_gain) return fit;
    // In a long signal, the last nats of likelihood only settle the variances.
    const double rough = 0.5 + count_ / 40.0, fine = 0.05 + count_ / 1000.0;
    for (int round = 1; round < kRounds; ++round) {
      minimise<false>(rough);
      read_levels(fit);
      if (!changing_) break;
    }
    describe(minimise<true>(fine), fit);
    return fit;
  }

 private:
  void read_levels(ResonanceFit& fit) {
    Kalman<Poles> filter;
    for (int lane = 0; lane < kWidth; ++lane) filter.start(lane, values_.data(), initial_variance_);
    Array<double> energy(count_);
    Settling settling;
    double variance = 1;
    int64_t telling = 0;
    for (int64_t n = 0; n < count_; ++n) {
      if (settling.must_adapt(excess_[n], missing_[n])) {
        filter.adapt(excess_[n], missing_[n] * kMissing);
        settling.note(filter.variance()[0]);
      }
      energy[telling] = filter.step(signal_[n]).norm()[0];
      if (is_telling(n)) ++telling, variance = filter.variance()[0];
    }
    energy.resize(telling);
    if (energy.empty()) energy.push_back(1);
    const Array<double> levels = variance_levels(energy.span(), 1, kStepPenalty);

    double lowest = levels[0], highest = lowest, mean = 0, inverse = 0, square = 0;
    for (auto run = levels.begin(); run != levels.end();) {
      const double level = *run;
      const auto end = std::find_if(run + 1, levels.end(), [&](double next) { return next != level; });
      mean += (end - run) * level, inverse += (end - run) / level, square += (end - run) * level * level;
      lowest = std::min(lowest, level), highest = std::max(highest, level), run = end;
    }
    fit.weighting_gain = mean * inverse / levels.size() / levels.size();
    fit.burstiness = square * levels.size() / (mean * mean);
    for (size_t n = 0, at = 0; n < size_t(count_); at += is_telling(n++))
      excess_[n] = levels[std::min(at, levels.size() - 1)] - lowest;

    if (highest > lowest && !changing_) {  // split each steady variance between the floor and the excess
      const auto split = [&](int steady, int changing) {
        values_[changing] = values_[steady] - std::log(variance);
        values_[steady] = std::max(values_[changing] + std::log(lowest), kLeastLogVariance);
      };
      split(kNoise, kLoadNoise);
      for (int k = 0; k < Poles; ++k) split(slot(k, kLoad), slot(k, kChangingLoad));
    }
    changing_ = highest > lowest;
    free_.clear();
    for (int parameter = 0; parameter < kParameters; ++parameter)
      if (changing_ || !follows_level(parameter)) free_.push_back(parameter);
  }

  // The first innovations after the start or a gap measure the unknown state, not the load.
  bool is_telling(int64_t n) const { return n >= Poles && !missing_[n] && !missing_[n - Poles]; }

  template <bool WithScatter>
  Score score(const Parameters& values) const {
    const int vectors = free_.size() / kWidth + 1;
    Kalman<Poles> filters[kVectors];
    for (int index = 0; index < vectors * kWidth; ++index) {
      Parameters nudged = values;
      if (index && index <= int(free_.size())) nudged[free_[index - 1]] += kNudge;
      filters[index / kWidth].start(index % kWidth, nudged.data(), initial_variance_);
    }
    Score total;
    Settling settling;
    Derivatives<kVectors> derivatives;
    const int thinning = WithScatter || changing_ ? 1 : 1 + count_ / kAmpleSamples;
    int batches = 0;
    Lanes by_variance[kVectors]{};
    double product = 1, variance = 1, inverse = 1, root = 1;
    for (int64_t n = 0; n < count_; ++n) {
      if (settling.must_adapt(excess_[n], missing_[n])) {
        for (int v = 0; v < vectors; ++v) filters[v].adapt(excess_[n], missing_[n] * kMissing);
        settling.note(variance = filters[0].variance()[0]);
        inverse = 1 / variance, root = std::sqrt(2 * inverse);
        for (int v = 0; v < vectors; ++v) by_variance[v] = (filters[v].variance() - variance) * inverse;
      }
      ComplexLanes errors[kVectors];
      errors[0] = filters[0].step(signal_[n]);
      for (int v = 1; v < vectors; ++v) errors[v] = filters[v].step(signal_[n]);
      if (missing_[n]) continue;
      const double re = errors[0].re[0], im = errors[0].im[0], surprise = (re * re + im * im) * inverse;
      total.cost += surprise;
      product *= variance;
      if (!(product > 1e-200 && product < 1e200)) total.cost += std::log(product), product = 1;

      Lanes(&row)[4][kVectors] = derivatives.rows[derivatives.count++];
      for (int v = 0; v < vectors; ++v) {
        row[0][v] = (errors[v].re - re) * root, row[1][v] = (errors[v].im - im) * root, row[2][v] = by_variance[v];
        row[3][v] = row[0][v] * (root * re) + row[1][v] * (root * im) + by_variance[v] * (1 - surprise);
        total.gradient[v] += row[3][v];
      }
      if (derivatives.count < derivatives.kBatch) continue;
      const int batch = batches++;
      if (batch % thinning)
        derivatives.count = 0;
      else
        derivatives.template move_into<WithScatter>(total, vectors, batch ? thinning : 1);
    }
    derivatives.template move_into<WithScatter>(total, vectors, 1);
    total.cost += std::log(product);
    for (int parameter : free_)
      total.cost += 0.5 * precision_[parameter] * std::pow(values[parameter] - prior_[parameter], 2);
    return total;
  }

  template <class Matrix>
  static double entry(const Matrix& matrix, int i, int j) {
    const int row = std::min(i, j) + 1, column = std::max(i, j) + 1;
    return matrix[row][column / kWidth][column % kWidth] / (kNudge * kNudge);
  }

  // The scoring equations, solved: the last column is the step, and the corner minus twice its expected gain.
  Sweep solved(const Score& at, double marquardt) const {
    const int size = free_.size();
    Sweep system(size + 1);
    for (int i = 0; i < size; ++i) {
      const int parameter = free_[i];
      const double gradient = at.gradient[(i + 1) / kWidth][(i + 1) % kWidth] / kNudge +
                              precision_[parameter] * (values_[parameter] - prior_[parameter]);
      for (int j = 0; j < size; ++j) system(i, j) = entry(at.information, i, j);
      // A log variance that the data hardly see must not leap.
      system(i, i) = (system(i, i) + precision_[parameter]) * (1 + marquardt + 1e-9) +
                     (is_variance(parameter) ? std::abs(gradient) / 2.5 + 0.01 : 0);
      system(i, size) = system(size, i) = -gradient;
    }
    for (int i = 0; i < size; ++i) system.sweep(i);
    return system;
  }

  // Ends with an untried step, once a step promises less than `tolerance` nats.
  template <bool WithScatter>
  Score minimise(double tolerance) {
    const int size = free_.size();
    Score best = score<WithScatter>(values_);
    double marquardt = 0;
    for (int step = 0; step < kSteps; ++step) {
      Sweep system = solved(best, marquardt);
      const double promise = -0.5 * system(size, size);
      if (!(promise > 0)) break;
      Parameters trial = values_;
      for (int i = 0; i < size; ++i) {
        double& value = trial[free_[i]];
        value = is_variance(free_[i]) ? std::max(value + std::clamp(system(i, size), -4.0, 4.0), kLeastLogVariance)
                                      : value + system(i, size);
      }
      for (int k = 0; k < Poles; ++k) trial[slot(k, kDecay)] = std::max(trial[slot(k, kDecay)], -1.0 / count_);
      if (promise < tolerance) {
        if (marquardt < 0.1) values_ = trial;
        break;
      }
      const Score tried = score<WithScatter>(trial);
      if (tried.cost < best.cost) {
        best = tried, values_ = trial, marquardt *= 0.2;
      } else {
        marquardt = std::max(6 * marquardt, 0.3);
      }
    }
    return best;
  }

  // The sandwich variance holds even if the model does not, but it is noisy: a low one is drawn towards the model's.
  void describe(const Score& at, ResonanceFit& fit) const {
    Sweep system = solved(at, 0);
    const int size = free_.size();
    const auto deviation = [&](PerPole part) {
      const int own = std::find(free_.begin(), free_.end(), slot(0, part)) - free_.begin();
      double sandwich = 0;
      for (int i = 0; i < size; ++i)
        for (int j = 0; j < size; ++j) sandwich += system(own, i) * entry(at.scatter, i, j) * system(own, j);
      return std::sqrt(std::max(sandwich, kSandwichShare * sandwich - (1 - kSandwichShare) * system(own, own)));
    };
    fit.pole = {values_[slot(0, kAngle)], values_[slot(0, kDecay)]};
    fit.deviation = {deviation(kAngle), deviation(kDecay)};
  }

  Span<const Complex> signal_;
  Span<const bool> missing_;
  int64_t count_;
  std::vector<double> excess_;  // the load's level above its lowest
  double initial_variance_ = 1;
  bool changing_ = false;
  Parameters values_{}, prior_{}, precision_{};
  std::vector<int> free_;
};

template <int Poles, class... Arguments>
ResonanceFit fit_with(int pole_count, double worthwhile_gain, Arguments... arguments) {
  if constexpr (Poles < kMaxTrackedPoles)
    if (pole_count > Poles) return fit_with<Poles + 1>(pole_count, worthwhile_gain, arguments...);
  return ChangingFit<Poles>(arguments...).run(worthwhile_gain);
}

}  // namespace

// `poles` holds the resonance, then its neighbours: centre, width, height and leeway, in radians a sample.
ResonanceFit::Fields fit_changing_resonance(Span<const Complex> signal, Span<const bool> missing,
                                            Grid<const double> poles, double noise, double skew,
                                            double worthwhile_gain) {
  require(signal.size == missing.size && poles.columns == 4 && poles.rows >= 1 && poles.rows <= kMaxTrackedPoles,
          "signal and missing must be [T], and there must be 1 to 5 poles of 4 values");
  return fit_with<1>(poles.rows, worthwhile_gain, signal, missing, poles, noise, skew).fields();
}

}  // namespace modalfw::MODALFW_VARIANT

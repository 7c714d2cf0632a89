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
#include "sweep.h"

namespace modalfw::MODALFW_VARIANT {
namespace {

using Parameters = std::array<double, kMaxParameters>;
constexpr int kWidth = kLanes<double>, kRounds = 3, kSteps = 15;  // chosen
constexpr double kNudge = 1e-6, kMissing = 1e12, kLeastLogVariance = -28;  // chosen
constexpr double kStepPenalty = 7;  // nats for each step of the load's level; tuned
constexpr double kSandwichShare = 0.85;  // of a variance, where the sandwich is below the model's own; tuned

bool is_variance(int parameter) {
  return parameter < kSharedCount ? parameter != kSkew : (parameter - kSharedCount) % kPerPoleCount >= kLoad;
}
bool follows_level(int parameter) {
  return parameter < kSharedCount ? parameter == kLoadNoise : (parameter - kSharedCount) % kPerPoleCount == kChangingLoad;
}

template <int Poles>
class ChangingFit {
  static constexpr int kParameters = slot(Poles, kAngle), kVectors = kParameters / kWidth + 1;

  // Index 0 is the unchanged filter, and index i + 1 the i-th free parameter.
  struct Score {
    double cost = 0;
    Lanes gradient[kVectors]{}, information[kVectors * kWidth][kVectors]{}, scatter[kVectors * kWidth][kVectors]{};
  };

 public:
  ChangingFit(const std::complex<double>* signal, const bool* missing, int64_t count, const KnownPole* poles,
              double noise, double skew)
      : signal_(signal), missing_(missing), count_(count), excess_(count) {
    for (int64_t n = 0; n < count; ++n) initial_variance_ = std::max(initial_variance_, std::norm(signal[n]));
    values_[kNoise] = std::log(noise);
    values_[kSkew] = skew;
    precision_[kSkew] = 1;
    for (int k = 0; k < Poles; ++k) {
      const double width = std::max(poles[k].pole.width, 3.0 / count);
      values_[slot(k, kAngle)] = poles[k].pole.centre;
      values_[slot(k, kDecay)] = poles[k].pole.width;
      values_[slot(k, kLoad)] = std::log(poles[k].height * width * width);
      precision_[slot(k, kAngle)] = precision_[slot(k, kDecay)] = std::pow(poles[k].leeway, -2);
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
    std::vector<double> energy;
    double variance = 1;
    for (int64_t n = 0; n < count_; ++n) {
      const Innovation innovation = filter.step(signal_[n], excess_[n], missing_[n] * kMissing);
      if (is_telling(n)) energy.push_back(innovation.error.norm()[0]), variance = innovation.variance[0];
    }
    if (energy.empty()) energy.push_back(1);
    std::vector<double> levels(energy.size());
    variance_levels(energy.data(), energy.size(), 1, kStepPenalty, levels.data());

    const double lowest = *std::min_element(levels.begin(), levels.end());
    const double highest = *std::max_element(levels.begin(), levels.end());
    double mean = 0, inverse = 0, square = 0;
    for (double level : levels) mean += level, inverse += 1 / level, square += level * level;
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
    double product = 1;
    for (int64_t n = 0; n < count_; ++n) {
      Innovation found[kVectors]{};
      for (int v = 0; v < kVectors && v < vectors; ++v) found[v] = filters[v].step(signal_[n], excess_[n], missing_[n] * kMissing);
      if (missing_[n]) continue;
      const double re = found[0].error.re[0], im = found[0].error.im[0], variance = found[0].variance[0];
      const double inverse = 1 / variance, surprise = (re * re + im * im) * inverse;
      total.cost += surprise;
      product *= variance;
      if (!(product > 1e-200 && product < 1e200)) total.cost += std::log(product), product = 1;

      Lanes by_re[kVectors], by_im[kVectors], by_variance[kVectors], slope[kVectors];
      for (int v = 0; v < kVectors && v < vectors; ++v) {
        by_re[v] = found[v].error.re - re, by_im[v] = found[v].error.im - im;
        by_variance[v] = (found[v].variance - variance) * inverse;
        slope[v] = 2 * inverse * (by_re[v] * re + by_im[v] * im) + by_variance[v] * (1 - surprise);
        total.gradient[v] += slope[v];
        const Lanes scaled_re = 2 * inverse * by_re[v], scaled_im = 2 * inverse * by_im[v];
        for (int w = 0; w <= v; ++w)
          for (int lane = 0; lane < kWidth; ++lane) {
            total.information[w * kWidth + lane][v] +=
                scaled_re * by_re[w][lane] + scaled_im * by_im[w][lane] + by_variance[v] * by_variance[w][lane];
            if (WithScatter) total.scatter[w * kWidth + lane][v] += slope[v] * slope[w][lane];
          }
      }
    }
    total.cost += std::log(product);
    for (int parameter : free_) total.cost += 0.5 * precision_[parameter] * std::pow(values[parameter] - prior_[parameter], 2);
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

  const std::complex<double>* signal_;
  const bool* missing_;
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

// `poles` holds the resonance, then its neighbours, in radians a sample. `noise` and `skew` are starting values.
void fit_changing_resonance(const double* signal, const bool* missing, int64_t count, const KnownPole* poles,
                            int pole_count, double noise, double skew, double worthwhile_gain, ResonanceFit* fit) {
  *fit = fit_with<1>(pole_count, worthwhile_gain, reinterpret_cast<const std::complex<double>*>(signal), missing, count,
                     poles, noise, skew);
}

}  // namespace modalfw::MODALFW_VARIANT

// The Whittle likelihood of one resonance under a steady load, on a periodogram averaged in groups of bins
// (Whittle, 1953). For a group of m bins with the mean periodogram I and the model spectrum S:
//     -log L = sum m (I / S + log S)
// Fisher scoring on it is least squares with the weights m / S^2, and the inverse information gives the variances.
//
// Given the poles, the spectrum is linear in a dictionary of terms: the resonance under a white load, white noise,
// the load's colour, the neighbours' leakage and a smooth background. Each step is a weighted least-squares fit
// that takes up only the terms that the data call for, since every needless one costs precision.
#include <algorithm>
#include <cmath>
#include <vector>

#include "resonance.h"
#include "simd.h"
#include "sweep.h"

namespace modalfw::MODALFW_VARIANT {
namespace {

enum Term { kPeak, kCentre, kWidth, kNoise, kSkew, kBend, kBackground };
constexpr int kBackgroundTerms = 5, kNeighbourTerms = 4, kSteps = 14, kChoosingSteps = 4;  // chosen
// The fall in chi-squared that a term must bring. A missing skew would shift the frequency, so it needs less.
constexpr double kWorthATerm = 7, kWorthTheSkew = 1;  // tuned
constexpr double kLeakage = 0.15915494309189535;  // bins by which a finite record widens a peak, 1 / (2 pi); derived

class SteadyFit {
 public:
  SteadyFit(const double* centres, const double* counts, const double* power, int groups, int neighbours)
      : centres_(centres),
        counts_(counts),
        groups_(groups),
        stride_((groups + kLanes<double> - 1) / kLanes<double> * kLanes<double>),
        terms_(kBackground + kBackgroundTerms + kNeighbourTerms * neighbours),
        rows_((terms_ + 1) * stride_),
        weighted_(rows_.size()),
        model_(groups),
        used_(terms_) {
    std::copy(power, power + groups, row(terms_));
    for (int g = 0; g < groups; ++g) {
      const double low = centres[0] / centres[g], high = centres[g] / centres[groups - 1];
      const double powers[kBackgroundTerms] = {low, low * low * low, high, std::pow(high, 4), std::pow(high, 10)};
      for (int term = 0; term < kBackgroundTerms; ++term) row(kBackground + term)[g] = powers[term];
      row(kNoise)[g] = 1;
      double sum = 0, bins = 0;
      for (int h = std::max(g - 2, 0); h < std::min(g + 3, groups); ++h) sum += power[h] * counts[h], bins += counts[h];
      model_[g] = sum / bins + 1e-200;
    }
  }

  void set_neighbour(int index, Pole pole) {
    double* first = row(kBackground + kBackgroundTerms + kNeighbourTerms * index);
    fill(pole, first, first + stride_, first + 2 * stride_, first + 3 * stride_);
  }

  ResonanceFit run(Pole pole) {
    ResonanceFit fit{};
    for (int step = 0; step < kSteps; ++step) {
      fill(pole, row(kPeak), row(kCentre), row(kWidth), row(kSkew));
      for (int g = 0; g < groups_; ++g) row(kBend)[g] = row(kSkew)[g] * (centres_[g] / pole.centre - 1);
      Sweep system = solve(step < kChoosingSteps);
      const auto solution = [&](int term) { return system(term, terms_); };
      const double height = solution(kPeak);
      if (!(height > 0)) return {pole};

      const double reach = pole.width + kLeakage;
      const Pole move{solution(kCentre) / height, solution(kWidth) / height};
      const double share = 1 / std::max({1.0, std::abs(move.centre) / reach, move.width / reach, -2 * move.width / reach});
      pole = {pole.centre + share * move.centre, std::max(pole.width + share * move.width, 0.0)};
      fit.pole = pole;
      fit.deviation = {std::sqrt(-system(kCentre, kCentre)) / height, std::sqrt(-system(kWidth, kWidth)) / height};
      fit.freedom = std::max<double>(groups_ - std::count(used_.begin(), used_.end(), true), 1);
      fit.misfit = system(terms_, terms_) / fit.freedom;

      for (int g = 0; g < groups_; ++g) {
        double value = 0;
        for (int term = 0; term < terms_; ++term) value += used_[term] ? solution(term) * row(term)[g] : 0;
        model_[g] = std::max(value, 0.3 * model_[g]);
      }
      if (step + 1 >= kChoosingSteps && std::abs(move.centre) < 0.05 * fit.deviation.centre &&
          std::abs(move.width) < 0.05 * fit.deviation.width)
        break;
    }
    return fit;
  }

 private:
  double* row(int term) { return &rows_[term * stride_]; }

  // The squared accelerance, its derivatives by centre and width, and its odd companion. Two points average a group.
  void fill(Pole pole, double* __restrict peak, double* __restrict by_centre, double* __restrict by_width,
            double* __restrict skew) {
    const double centre = pole.centre, width = pole.width + kLeakage;
    for (int g = 0; g < groups_; ++g) {
      const double spread = std::sqrt((counts_[g] * counts_[g] - 1) / 12);
      peak[g] = by_centre[g] = by_width[g] = skew[g] = 0;
      for (double side : {-1.0, 1.0}) {
        const double at = centres_[g] + side * spread, square = at * at, gap = square - centre * centre;
        const double inverse = 1 / (gap * gap + 4 * width * width * square), value = 0.5 * square * square * inverse;
        peak[g] += value;
        by_centre[g] += value * inverse * 4 * centre * gap;
        by_width[g] -= value * inverse * 8 * width * square;
        skew[g] += value * gap / square;
      }
    }
  }

  // The normal equations, with the chosen terms swept. Terms are chosen afresh if `choosing`.
  Sweep solve(bool choosing) {
    std::vector<int> live;
    for (int term = 0; term <= terms_; ++term)
      if (choosing || term == terms_ || used_[term]) live.push_back(term);
    std::vector<double> weights(groups_);
    for (int g = 0; g < groups_; ++g) weights[g] = std::sqrt(counts_[g]) / model_[g];
    for (int term : live)
      for (int g = 0; g < groups_; ++g) weighted_[term * stride_ + g] = row(term)[g] * weights[g];

    Sweep system(terms_ + 1);
    std::vector<double> sizes(terms_ + 1);
    for (int a : live) {
      for (int b : live) {
        if (b > a) break;
        Vector<double> sum{};
        for (int g = 0; g < stride_; g += kLanes<double>)
          sum += load(&weighted_[a * stride_ + g]) * load(&weighted_[b * stride_ + g]);
        system(a, b) = system(b, a) = lane_sum<double>(sum);
      }
      sizes[a] = system(a, a) *= 1 + 1e-12;
    }
    for (int term = 0; term < terms_; ++term) {
      if (choosing) used_[term] = term <= kNoise;
      if (used_[term]) system.sweep(term);
    }
    for (int spare = groups_ / 2 - kSkew; choosing && spare > 0; --spare) {
      int best = -1;
      double best_gain = 0;
      for (int term = 0; term < terms_; ++term) {
        if (used_[term] || system(term, term) < 1e-8 * sizes[term]) continue;
        const double fall = system(term, terms_) * system(term, terms_) / system(term, term);
        const double gain = fall - (term == kSkew ? kWorthTheSkew : kWorthATerm);
        if (gain > best_gain) best = term, best_gain = gain;
      }
      if (best < 0) break;
      used_[best] = true;
      system.sweep(best);
    }
    return system;
  }

  const double *centres_, *counts_;
  int groups_, stride_, terms_;
  std::vector<double> rows_, weighted_, model_;  // rows_: one for each term, then the data
  std::vector<bool> used_;
};

}  // namespace

// `poles` holds the resonance, then its neighbours, in FFT bins.
void fit_steady_resonance(const double* centres, const double* counts, const double* power, int groups,
                          const Pole* poles, int pole_count, ResonanceFit* fit) {
  SteadyFit steady(centres, counts, power, groups, pole_count - 1);
  for (int index = 1; index < pole_count; ++index) steady.set_neighbour(index - 1, poles[index]);
  *fit = steady.run(poles[0]);
}

}  // namespace modalfw::MODALFW_VARIANT

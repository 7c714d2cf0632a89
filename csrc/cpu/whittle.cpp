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
#include <numeric>
#include <vector>

#include "resonance.h"
#include "simd.h"
#include "sweep.h"

namespace modalfw::MODALFW_VARIANT {
namespace {

enum Term { kPeak, kCentre, kWidth, kNoise, kSkew, kBend, kBackground };
constexpr int kBackgroundTerms = 5, kNeighbourTerms = 4, kSteps = 14, kChoosingSteps = 4, kLeastGroups = 8;  // chosen
constexpr double kRidge = 1e-12;                                                                             // chosen
// The fall in chi-squared that a term must bring. A missing skew would shift the frequency, so it needs less.
constexpr double kWorthATerm = 7, kWorthTheSkew = 1;  // tuned
constexpr double kLeakage = 0.15915494309189535;  // bins by which a finite record widens a peak, 1 / (2 pi); derived

class SteadyFit {
 public:
  SteadyFit(Span<const double> centres, Span<const double> counts, Span<const double> power, int neighbours)
      : centres_(centres),
        counts_(counts),
        groups_(power.size),
        terms_(kBackground + kBackgroundTerms + kNeighbourTerms * neighbours),
        rows_(terms_ + 1, groups_),
        spreads_(groups_),
        model_(groups_),
        weights_(rows_.stride),
        weighted_(rows_.stride) {
    std::copy(power.begin(), power.end(), row(terms_));
    for (int g = 0; g < groups_; ++g) {
      const double low = centres[0] / centres[g], high = centres[g] / centres[groups_ - 1],
                   fourth = high * high * high * high;
      const double powers[kBackgroundTerms] = {low, low * low * low, high, fourth, fourth * fourth * high * high};
      for (int term = 0; term < kBackgroundTerms; ++term) row(kBackground + term)[g] = powers[term];
      row(kNoise)[g] = 1;
      spreads_[g] = std::sqrt((counts[g] * counts[g] - 1) / 12);
      double sum = 0, bins = 0;
      for (int h = std::max(g - 2, 0); h < std::min(g + 3, groups_); ++h)
        sum += power[h] * counts[h], bins += counts[h];
      model_[g] = sum / bins + 1e-100;
    }
  }

  void set_neighbour(int index, Pole pole) {
    const int first = kBackground + kBackgroundTerms + kNeighbourTerms * index;
    fill(pole, row(first), row(first + 1), row(first + 2), row(first + 3));
  }

  ResonanceFit run(Pole pole, double most_misfit) {
    ResonanceFit fit{};
    bool choosing = true;
    for (int step = 0; step < kSteps; ++step) {
      fill(pole, row(kPeak), row(kCentre), row(kWidth), row(kSkew));
      for (int g = 0; g < groups_; ++g) row(kBend)[g] = row(kSkew)[g] * (centres_[g] / pole.centre - 1);
      for (int g = 0; g < groups_; ++g) weights_[g] = counts_[g] / (model_[g] * model_[g]);
      if (choosing) {
        const std::vector<int> before = used_;
        choose_terms();
        choosing =
            step + 1 < kChoosingSteps && !std::is_permutation(before.begin(), before.end(), used_.begin(), used_.end());
      }
      Sweep system = solve();
      const int size = used_.size();
      const auto solution = [&](int place) { return system(place, size); };
      const double height = solution(kPeak);
      if (!(height > 0)) return {pole};

      const double reach = pole.width + kLeakage;
      const Pole move{solution(kCentre) / height, solution(kWidth) / height};
      const double share =
          1 / std::max({1.0, std::abs(move.centre) / reach, move.width / reach, -2 * move.width / reach});
      pole = {pole.centre + share * move.centre, std::max(pole.width + share * move.width, 0.0)};
      fit.pole = pole;
      fit.deviation = {std::sqrt(-system(kCentre, kCentre)) / height, std::sqrt(-system(kWidth, kWidth)) / height};
      fit.freedom = std::max(groups_ - size, 1);
      fit.misfit = system(size, size) / fit.freedom;
      if (step && fit.misfit > most_misfit) break;

      std::vector<double> fitted(groups_);
      for (int place = 0; place < size; ++place) {
        const double factor = solution(place), *term = row(used_[place]);
        for (int g = 0; g < groups_; ++g) fitted[g] += factor * term[g];
      }
      for (int g = 0; g < groups_; ++g) model_[g] = std::max(fitted[g], 0.3 * model_[g]);
      if (!choosing && std::abs(move.centre) < 0.05 * fit.deviation.centre &&
          std::abs(move.width) < 0.05 * fit.deviation.width)
        break;
    }
    return fit;
  }

 private:
  double* row(int term) { return rows_[term]; }

  // The squared accelerance, its derivatives by centre and width, and its odd companion. Two points average a group.
  void fill(Pole pole, double* __restrict peak, double* __restrict by_centre, double* __restrict by_width,
            double* __restrict skew) {
    const double centre = pole.centre, width = pole.width + kLeakage;
    for (int g = 0; g < groups_; ++g) {
      peak[g] = by_centre[g] = by_width[g] = skew[g] = 0;
      for (int side = -1; side <= 1; side += 2) {
        const double at = centres_[g] + side * spreads_[g], square = at * at, gap = square - centre * centre;
        const double inverse = 1 / (gap * gap + 4 * width * width * square), value = 0.5 * square * square * inverse;
        peak[g] += value;
        by_centre[g] += value * inverse * 4 * centre * gap;
        by_width[g] -= value * inverse * 8 * width * square;
        skew[g] += 0.5 * square * inverse * gap;
      }
    }
  }

  // The weighted products of one term with each of `others`.
  std::vector<double> products(int term, const std::vector<int>& others) {
    for (int g = 0; g < groups_; ++g) weighted_[g] = weights_[g] * row(term)[g];
    constexpr int kTogether = 4;
    std::vector<double> found(others.size() + kTogether);
    for (size_t first = 0; first < others.size(); first += kTogether) {
      const double* own[kTogether];
      for (int k = 0; k < kTogether; ++k) own[k] = row(others[std::min(first + k, others.size() - 1)]);
      Vector<double> sums[kTogether] = {};
      for (int g = 0; g < groups_; g += kLanes<double>)
        for (int k = 0; k < kTogether; ++k) sums[k] += load(own[k] + g) * load(&weighted_[g]);
      for (int k = 0; k < kTogether; ++k) found[first + k] = lane_sum<double>(sums[k]);
    }
    return found;
  }

  // Forward selection, by a Cholesky factor that has a row only for each chosen term.
  void choose_terms() {
    std::vector<int> all(terms_);
    std::iota(all.begin(), all.end(), 0);
    std::vector<double> sizes(terms_), with_data = products(terms_, all);
    for (int term : all) {
      Vector<double> sum{};
      for (int g = 0; g < groups_; g += kLanes<double>)
        sum += load(row(term) + g) * load(row(term) + g) * load(&weights_[g]);
      sizes[term] = lane_sum<double>(sum) * (1 + kRidge);
    }
    std::vector<double> left = sizes;  // of each term, beside the chosen ones
    std::vector<std::vector<double>> factor;
    used_.clear();
    const auto take = [&](int chosen) {
      std::vector<double> own = products(chosen, all);
      for (const std::vector<double>& earlier : factor)
        for (int term = 0; term < terms_; ++term) own[term] -= earlier[chosen] * earlier[term];
      const double scale = 1 / std::sqrt(left[chosen]), explained = with_data[chosen] * scale;
      for (int term = 0; term < terms_; ++term)
        own[term] *= scale, left[term] -= own[term] * own[term], with_data[term] -= own[term] * explained;
      left[chosen] = 0;
      factor.push_back(std::move(own));
      used_.push_back(chosen);
    };
    for (int term = 0; term <= kNoise; ++term) take(term);
    for (int spare = groups_ / 2 - kSkew; spare > 0; --spare) {
      int best = -1;
      double best_gain = 0;
      for (int term : all) {
        if (!(left[term] >= 1e-8 * sizes[term])) continue;
        const double gain =
            with_data[term] * with_data[term] / left[term] - (term == kSkew ? kWorthTheSkew : kWorthATerm);
        if (gain > best_gain) best = term, best_gain = gain;
      }
      if (best < 0) break;
      take(best);
    }
  }

  // The normal equations of the chosen terms and then the data, with those terms swept.
  Sweep solve() {
    const int size = used_.size();
    Sweep system(size + 1);
    std::vector<int> so_far;
    for (int a = 0; a <= size; ++a) {
      so_far.push_back(a < size ? used_[a] : terms_);
      const std::vector<double> own = products(so_far[a], so_far);
      for (int b = 0; b < a; ++b) system(a, b) = system(b, a) = own[b];
      system(a, a) = own[a] * (1 + kRidge);
    }
    for (int place = 0; place < size; ++place) system.sweep(place);
    return system;
  }

  Span<const double> centres_, counts_;
  int groups_, terms_;
  Matrix<double> rows_;  // one for each term, then the data
  std::vector<double> spreads_, model_, weights_, weighted_;
  std::vector<int> used_;  // kPeak to kNoise come first
};

}  // namespace

// `poles` holds the centre and width of the resonance, then of its neighbours, in FFT bins.
ResonanceFit::Fields fit_steady_resonance(Span<const double> centres, Span<const double> counts,
                                          Span<const double> power, Grid<const double> poles, double most_misfit) {
  require(centres.size == power.size && counts.size == power.size && poles.columns == 2,
          "centres, counts and power must be [G], and poles [K, 2]");
  if (power.size < kLeastGroups || !poles.rows) return {};
  SteadyFit steady(centres, counts, power, poles.rows - 1);
  for (int index = 1; index < poles.rows; ++index) steady.set_neighbour(index - 1, {poles[index][0], poles[index][1]});
  return steady.run({poles[0][0], poles[0][1]}, most_misfit).fields();
}

}  // namespace modalfw::MODALFW_VARIANT

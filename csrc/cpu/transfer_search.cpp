// Finding the poles of one band, and their number: add where the residual still follows the ground, refit, prune.
//
// A pole stays if it lowers the cost by more than noise would. Its residue, I inputs by S directions, takes about
// (sqrt(I) + sqrt(S))^2 from pure noise: the largest eigenvalue of a Wishart matrix.
#include <numeric>

#include "transfer.h"

namespace modalfw::MODALFW_VARIANT::transfer {
namespace {

constexpr double kMargin = 10;  // of a pole's gain over that of noise, as the best of many places is taken; tuned
constexpr int kRounds = 12, kPlaces = 8;  // chosen: bounds on the work, in rounds and in places tried in each
constexpr double kWeakest = 0.1;      // of a round's best gain; weaker places wait, as they may be its skirts; tuned
constexpr double kTrialRidge = 1e-3;  // of a trial row's energy; tuned
constexpr double kNear = 2;           // summed half-widths; tuned
constexpr int kRoughSteps = 5, kFineSteps = 6;  // tuned
constexpr double kRoughTolerance = 0.03;        // tuned

// Whether one could stand in for the other. Shapes are of unit length.
bool are_neighbours(Complex pole, const Complex* shape, Complex other, const Complex* other_shape, int size) {
  const bool near = std::abs(pole.real() - other.real()) < kNear * (std::abs(pole.imag()) + std::abs(other.imag()) + 1);
  return near && energy(inner(shape, other_shape, size)) > 0.5;
}

// Trial poles, best first: the boxes of bins, of any width, in which the residual follows the ground.
std::vector<Complex> places(const Fit& fit, double least) {
  struct Box {
    double score, centre, half;
  };
  const Spectra& spectra = fit.band->spectra;
  const Dense &residual = fit.residual(),
              ground = conjugate(fit.band->inputs.block(0, 0, spectra.grounds, spectra.bins));
  const int grounds = ground.rows, outputs = residual.rows;
  Dense products(grounds * outputs, spectra.bins);
  for (int row = 0; row < products.rows; ++row)
    multiply(products[row], ground[row / outputs], residual[row % outputs], products.stride);
  Matrix<double> powers(grounds, spectra.bins, [&](int g, int k) { return energy(ground[g][k]); });

  // A pole may stand for two modes. Its noise curve then hides the second from the boxes.
  std::vector<Box> boxes;
  const Dense own = times_adjoint(fit.resonances.values, products);
  for (int m = 0; m < fit.count(); ++m) {
    const double score = sum(grounds, [&](int g) {
      return energy(own[m] + g * outputs, outputs) /
             (sum(spectra.bins, [&](int k) { return energy(fit.resonances.values[m][k]) * powers[g][k]; }) + kTiny);
    });
    if (2 * (score - products.rows) >= least)
      boxes.push_back({2 * (score - products.rows), fit.poles()[m].real(), std::abs(fit.poles()[m].imag()) / 0.7});
  }
  const auto better = [](const Box& a, const Box& b) { return a.score > b.score; };
  for (int count = spectra.bins, size = 1; count > 4; count /= 2, size *= 2) {  // boxes that overlap by half
    Reals scores(count - 1, -products.rows);
    for (int g = 0; g < grounds; ++g) {
      Reals totals(count - 1);
      for (int s = 0; s < outputs; ++s) {
        Complex* row = products[g * outputs + s];
        for (int k = 0; k < count - 1; ++k) totals[k] += energy(row[k] + row[k + 1]);
        for (int k = 0; k < count / 2; ++k) row[k] = row[2 * k] + row[2 * k + 1];
      }
      for (int k = 0; k < count - 1; ++k) scores[k] += totals[k] / (powers[g][k] + powers[g][k + 1] + kTiny);
      for (int k = 0; k < count / 2; ++k) powers[g][k] = powers[g][2 * k] + powers[g][2 * k + 1];
    }
    const size_t before = boxes.size();
    for (int k = 0; k < count - 1; ++k)
      if (scores[k] >= least) boxes.push_back({scores[k], spectra.first_bin + (k + 1) * size - 0.5, double(size)});
    std::sort(boxes.begin() + before, boxes.end(), better);
    boxes.resize(std::min(boxes.size(), before + 3 * kPlaces));
  }
  std::sort(boxes.begin(), boxes.end(), better);
  std::vector<Complex> found;
  for (const Box& box : boxes) {
    const auto overlaps = [&](Complex other) { return std::abs(box.centre - other.real()) <= box.half + other.imag(); };
    if (found.size() < kPlaces && std::none_of(found.begin(), found.end(), overlaps))
      found.emplace_back(box.centre, 0.7 * box.half);
  }
  return found;
}

struct Trial {
  double gain;
  Complex pole;
  Dense direction, participation;  // one row each, of unit length
};

// The two best residues of rank one at each place, and then at each as a pole that grows in time, which tells of a
// fault.
std::vector<Trial> trials(const Fit& fit, std::vector<Complex> poles) {
  const Band& band = *fit.band;
  const int count = poles.size(), inputs = band.inputs.rows, outputs = band.outputs.rows,
            ranks = std::min({2, inputs, outputs});
  for (int t = 0; t < count; ++t) poles.push_back(std::conj(poles[t]));
  // The ridge is far above the rounding of single precision.
  const Matrix<Complex64> resonances(resonances_of(band.spectra, poles).grid()), loads(band.inputs.grid());
  const Matrix<Complex64> residual(fit.residual().grid()), background(band.background.grid()),
      modal(fit.unit_responses().grid());
  const Rows<Complex64> others = Rows(residual).append(background).append(modal);
  const Dense scatter = gram(fit.residual());
  const double freedom = band.spectra.bins - std::accumulate(fit.leverage().begin(), fit.leverage().end(), 0.0);
  Matrix<Complex64> rows(inputs, loads.columns);
  std::vector<Trial> found;
  for (int t = 0; t < 2 * count; ++t) {
    for (int i = 0; i < inputs; ++i) multiply(rows[i], loads[i], resonances[t], rows.stride);
    const Dense products = times_adjoint(rows, others);
    // Without a ridge, a pole could live on the near cancellation of two cuts, and could then not move.
    Dense raw = gram(rows);
    for (int i = 0; i < inputs; ++i) raw[i][i] += kTrialRidge * raw[i][i] + kTiny;
    const Dense whitening = inverse_factor(raw - gram(products.block(0, outputs, inputs, products.columns - outputs)));
    const Dense whitened = whitening * products.block(0, 0, inputs, outputs);
    const Hermitian axes(gram(whitened));
    const Dense leading = axes.leading(ranks), directions = unit_rows(leading * whitened),
                participations = unit_rows(leading * whitening);
    const Dense totals = times_adjoint(directions * scatter, directions);
    for (int rank = 0; rank < ranks; ++rank) {
      // As a likelihood ratio, with the noise along the shape unknown: a missing mode has inflated it.
      const double share = axes.values[rank] / (totals[rank][rank].real() + kTiny);
      double gain = share > 0 ? -freedom * std::log1p(-std::min(share, 0.999)) : 0;
      if (t >= count && gain <= 2 * found[ranks * (t - count) + rank].gain) gain = 0;
      found.push_back(
          {gain, poles[t], directions.block(rank, 0, 1, outputs), participations.block(rank, 0, 1, inputs)});
    }
  }
  return found;
}

// With a pole at each place where one pays, if there is any.
std::optional<Fit> grown(const Fit& fit, double threshold, int most) {
  if (fit.count() >= most) return {};
  const std::vector<Complex> poles = places(fit, threshold / 3);
  if (poles.empty()) return {};
  std::vector<Trial> tried = trials(fit, poles);
  std::sort(tried.begin(), tried.end(), [](const Trial& a, const Trial& b) { return a.gain > b.gain; });
  std::vector<const Trial*> added;
  for (const Trial& trial : tried) {
    if (trial.gain < std::max(threshold, kWeakest * tried[0].gain) || fit.count() + int(added.size()) >= most) break;
    const auto is_near = [&](const Trial* other) {
      return are_neighbours(trial.pole, trial.direction[0], other->pole, other->direction[0], trial.direction.columns);
    };
    if (std::none_of(added.begin(), added.end(), is_near)) added.push_back(&trial);
  }
  if (added.empty()) return {};
  std::vector<Complex> all = fit.poles();
  Rows participations(fit.participations);
  for (const Trial* trial : added) all.push_back(trial->pole), participations.append(trial->participation);
  return Fit(fit.band, all, identity(all.size()) * participations);
}

// [M] the residual's variance along each shape, around its pole; at least the band's.
Reals noises(const Fit& fit) {
  const Dense along = conjugate(fit.directions()) * fit.residual();
  const Reals& leverage = fit.leverage();
  Reals found, near(along.columns);
  for (int m = 0; m < fit.count(); ++m) {
    std::transform(fit.responses()[m], fit.responses()[m] + near.size(), near.begin(), magnitude);
    const double power = sum(near.size(), [&](int k) { return near[k] * energy(along[m][k]); });
    found.push_back(
        std::max(1.0, power / (sum(near.size(), [&](int k) { return near[k] * (1 - leverage[k]); }) + kTiny)));
  }
  return found;
}

// [M] the rise in the cost without each pole if the others may move, by Wald's quadratic forecast.
Reals gains(const Fit& fit) {
  const NormalEquations& equations = fit.equations();
  const int size = 1 + fit.band->inputs.rows, total = equations.matrix.rows;
  const Dense through = fit.modal * fit.covariance, likeness = times_adjoint(fit.shapes, fit.directions());
  // How each parameter moves each shape along itself.
  const Dense moves(total, fit.count(), [&](int a, int m) { return through[a][m] * likeness[a / size][m]; });
  const Dense covariance = ridged_inverse(equations.matrix), spread = covariance * moves;
  Reals found;
  for (int m = 0; m < fit.count(); ++m) {
    const Dense own = spread.block(m * size, m, size, 1);
    const Complex by_all = sum(total, [&](int a) { return std::conj(moves[a][m]) * spread[a][m]; });
    const Complex by_own =
        (adjoint(own) * ridged_inverse(covariance.block(m * size, m * size, size, size)) * own)[0][0];
    found.push_back(fit.plain_gain(m) / (1 + magnitude(by_all - by_own) / fit.covariance[m][m].real()));
  }
  return found;
}

// Without the poles that the others can replace, once these have moved.
Fit pruned(Fit fit, double threshold) {
  while (fit.count()) {
    const Reals forecast = gains(fit), noise = noises(fit);
    const Dense directions = fit.directions();
    std::vector<int> doubted, weak;
    for (int m = 0; m < fit.count(); ++m)
      if (forecast[m] < threshold * noise[m]) doubted.push_back(m);
    std::sort(doubted.begin(), doubted.end(), [&](int a, int b) { return fit.plain_gain(a) < fit.plain_gain(b); });
    std::vector<std::vector<int>> choices;
    for (int m : doubted) {
      const auto is_near = [&](int n) {
        return are_neighbours(fit.poles()[m], directions[m], fit.poles()[n], directions[n], directions.columns);
      };
      if (std::none_of(weak.begin(), weak.end(), is_near)) weak.push_back(m), choices.push_back({m});
    }
    // The gains are only a forecast, so a refit decides: on all of the weak at once, or else on one of them.
    if (weak.size() > 1) choices.insert(choices.begin(), weak);
    const int before = fit.count();
    for (const std::vector<int>& dropped : choices) {
      Fit fewer = refined(fit.without(dropped), kRoughSteps, kRoughTolerance);
      if (fewer.cost - fit.cost < 2 * threshold * sum(dropped.size(), [&](int i) { return noise[dropped[i]]; })) {
        fit = std::move(fewer);
        break;
      }
    }
    if (fit.count() == before) break;
  }
  return fit;
}

}  // namespace

Fit search(const Spectra& spectra) {
  const int bins = spectra.bins, inputs = spectra.inputs.rows, outputs = spectra.outputs.rows;
  const double threshold = std::pow(std::sqrt(inputs) + std::sqrt(outputs), 2) + kMargin;
  // Half of the data must stay free to tell the noise.
  const int most = std::min<int>(outputs * (bins - spectra.background.rows) / (2 * (inputs + outputs)), bins / 4);
  Fit fit = reweighted(Fit(std::make_shared<Band>(spectra, Reals(bins, 1)), {}, Dense(0, inputs)));
  for (int round = 0; round < kRounds; ++round) {
    const int count = fit.count();
    std::optional<Fit> larger = grown(fit, threshold, most);
    if (!larger) break;
    fit = pruned(reweighted(refined(std::move(*larger), kRoughSteps, kRoughTolerance)), threshold - kMargin / 2);
    if (fit.count() <= count) break;
  }
  return fit.count() ? refined(pruned(refined(reweighted(fit), kFineSteps), threshold - kMargin / 2), 1)
                     : std::move(fit);
}

}  // namespace modalfw::MODALFW_VARIANT::transfer

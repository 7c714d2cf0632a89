// Moving the poles and participations of transfer.h downhill.
#include "transfer.h"

namespace modalfw::MODALFW_VARIANT::transfer {

constexpr double kSettled = 0.2;  // chosen: a fall in the cost, in noise variances, that is not worth a step

Fit refined(Fit fit, int steps, double tolerance) {
  const double first = fit.band->spectra.first_bin, span = fit.band->spectra.bins - 1;
  const int size = 1 + fit.band->inputs.rows;
  double damping = 1e-4;
  for (int done = 0; done < steps && fit.count(); ++done, damping /= 10) {
    const NormalEquations& equations = fit.equations();
    for (;; damping *= 30) {
      if (damping > 100) return fit;
      Dense damped = equations.matrix;
      for (int a = 0; a < damped.rows; ++a) damped[a][a] += damping * magnitude(damped[a][a]) + kTiny;
      const Dense step = solve_positive(std::move(damped), equations.descent);
      const double promise = inner(step[0], equations.descent[0], step.columns).real();
      if (!(promise >= 0 && std::isfinite(promise))) continue;
      if (promise < kSettled) return fit;
      std::vector<Complex> poles = fit.poles();
      Dense participations = fit.participations;
      for (int m = 0; m < fit.count(); ++m) {
        const Complex* own = step[0] + m * size;
        const double share =
            1 / std::max(magnitude(own[0]) / (std::abs(poles[m].imag()) + 1), 1.0);  // at most its width
        const Complex moved = poles[m] + share * own[0];
        poles[m] = {std::clamp(moved.real(), first - span, first + 2 * span), std::clamp(moved.imag(), -span, span)};
        add_scaled(participations[m], share, own + 1, size - 1);
      }
      Fit trial(fit.band, std::move(poles), unit_rows(std::move(participations)));
      if (!(trial.cost < fit.cost)) continue;
      if (fit.cost - trial.cost < kSettled + tolerance * fit.cost) return trial;
      fit = std::move(trial);
      break;
    }
  }
  return fit;
}

}  // namespace modalfw::MODALFW_VARIANT::transfer

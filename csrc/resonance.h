// What the kernels that study one resonance give back. modalfw/dsp describes their use.
#pragma once

#include <array>
#include <optional>
#include <tuple>

#include "arrays.h"

namespace modalfw {

// A pole as its centre and half-width at half power.
struct Pole {
  double centre, width;
};

struct ResonanceFit {
  Pole pole, deviation;   // the estimate, and its standard deviations
  double misfit;          // steady fit: mean squared standardised residual
  double freedom;         // steady fit: degrees of freedom of the misfit
  double weighting_gain;  // changing fit: mean variance times mean inverse variance of the load; 1 if steady
  double burstiness;      // changing fit: mean squared variance over squared mean variance; 1 if steady

  using Fields = std::array<double, 8>;
  Fields fields() const {
    return {pole.centre, pole.width, deviation.centre, deviation.width, misfit, freedom, weighting_gain, burstiness};
  }
};

using Loudness = std::tuple<Array<double>, Array<double>, double, double>;
using LocalPoles = std::tuple<Array<Complex>, Array<double>, Array<double>, Array<double>>;
using ResonancePath =
    std::tuple<Array<double>, Array<double>, Array<double>, Array<double>, Array<double>, Matrix<float>>;

constexpr int kMaxTrackedPoles = 5;

}  // namespace modalfw

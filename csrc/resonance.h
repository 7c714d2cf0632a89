// What the kernels that fit one resonance are given and give back. modalfw/dsp describes their use.
#pragma once

#include <cstdint>

namespace modalfw {

// A pole as its centre and half-width at half power.
struct Pole {
  double centre, width;
};

struct ResonanceFit {
  Pole pole, deviation;    // the estimate, and its standard deviations
  double misfit;           // steady fit: mean squared standardised residual
  double freedom;          // steady fit: degrees of freedom of the misfit
  double weighting_gain;   // changing fit: mean variance times mean inverse variance of the load; 1 if steady
  double burstiness;       // changing fit: mean squared variance over squared mean variance; 1 if steady
};

// A pole with its peak power, and how far from its given place it may be.
struct KnownPole {
  Pole pole;
  double height, leeway;
};

constexpr int kMaxTrackedPoles = 5;

}  // namespace modalfw

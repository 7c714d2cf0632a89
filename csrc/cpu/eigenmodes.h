#pragma once

#include "algebra.h"

namespace modalfw::MODALFW_VARIANT {

// Rows of uncorrelated unit states: x[t+1] = x[t] transition + noise, and y[t] = x[t] outputs + noise.
struct StateSpace {
  Dense transition;  // [K, K]
  Dense noise;       // [K, K] the uncertainty of a row of `transition`, as a covariance
  Dense outputs;     // [K, S]
  bool real;         // so that its poles come in conjugate pairs

  StateSpace leading(int order) const {
    return {transition.block(0, 0, order, order), noise.block(0, 0, order, order),
            outputs.block(0, 0, order, outputs.columns), real};
  }
};

struct Eigenmodes {
  Array<Complex> values;  // [K]
  Array<double> noise;    // [K] v^H Q v
  Dense from_modes;       // [K, K] each row is a mode's share of the states
  Dense shapes;           // [K, S] for a modal response of unit variance
};

Eigenmodes eigenmodes(const StateSpace& model);

}  // namespace modalfw::MODALFW_VARIANT

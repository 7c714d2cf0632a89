#pragma once

#include "arrays.h"

namespace modalfw::MODALFW_VARIANT {

// Fits `energy`, gamma variates of shape `freedom`, by piecewise constant means. A step costs `penalty` nats.
Array<double> variance_levels(Span<const double> energy, double freedom, double penalty);

}  // namespace modalfw::MODALFW_VARIANT

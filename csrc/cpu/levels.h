#pragma once

#include <cstdint>

namespace modalfw::MODALFW_VARIANT {

// Fits `energy`, gamma variates of shape `freedom`, by piecewise constant means. A step costs `penalty` nats.
void variance_levels(const double* energy, int64_t count, double freedom, double penalty, double* levels);

}  // namespace modalfw::MODALFW_VARIANT

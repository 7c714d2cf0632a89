#pragma once

#include "poles.h"

namespace modalfw::MODALFW_VARIANT {

// The first `width` of `channels` are the series, and `usable` marks its windows. Returns the weights [windows], the
// gram [2 lags width, same], and the sums of weight * conj(past) * each other channel's first future sample.
// Unless `exact`, the sums are in single precision as long as the noise lies far above their rounding.
Moments weighted_moments(Grid<const Complex64> channels, int width, int lags, Span<const bool> usable, bool real,
                         bool exact);

}  // namespace modalfw::MODALFW_VARIANT

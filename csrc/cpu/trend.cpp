// Subtracting a line that is fitted under the taper (1 - t^2)^3, which keeps vibration out of the fit.
#include <tuple>

#include "complex_lanes.h"

namespace modalfw::MODALFW_VARIANT {
namespace {

using Lanes = Vector<double>;

// work(values, t, present) for each vector of samples. Samples beyond the end are not present.
template <class Work>
void each_vector(Span<double> samples, Span<const bool> absent, Work work) {
  constexpr int kWidth = kLanes<double>;
  const double step = 2.0 / (samples.size - 1);
  Lanes places;
  for (int lane = 0; lane < kWidth; ++lane) places[lane] = lane;
  int64_t n = 0;
  for (; n + kWidth <= samples.size && !absent.size; n += kWidth, places += kWidth)
    store(&samples[n], work(load(&samples[n]), places * step - 1, broadcast(1.0)));
  for (; n < samples.size; n += kWidth, places += kWidth) {
    const int count = std::min<int64_t>(kWidth, samples.size - n);
    double values[kWidth] = {}, present[kWidth] = {};
    for (int lane = 0; lane < count; ++lane)
      if (!absent.size || !absent[n + lane]) values[lane] = samples[n + lane], present[lane] = 1;
    store(values, work(load(values), places * step - 1, load(present)));
    for (int lane = 0; lane < count; ++lane)
      if (present[lane]) samples[n + lane] = values[lane];
  }
}

}  // namespace

// Leaves the absent samples as they are. Returns the sum of squares and the largest square of the others.
std::tuple<double, double> remove_trend(Span<double> samples, Span<const bool> absent) {
  require(samples.size > 1 && (!absent.size || absent.size == samples.size),
          "samples and absent must be [T], with T above 1");
  Lanes sums[5] = {};
  each_vector(samples, absent, [&](Lanes values, Lanes t, Lanes present) {
    const Lanes dome = 1 - t * t, weight = (dome * dome * dome + 1e-9) * present, moment = weight * t;
    sums[0] += weight, sums[1] += moment, sums[2] += moment * t, sums[3] += weight * values, sums[4] += moment * values;
    return values;
  });
  const double total = lane_sum<double>(sums[0]), middle = lane_sum<double>(sums[1]) / total,
               mean = lane_sum<double>(sums[3]) / total;
  const double spread = lane_sum<double>(sums[2]) / total - middle * middle;
  const double slope = spread > 1e-14 ? (lane_sum<double>(sums[4]) / total - middle * mean) / spread : 0;
  Lanes squares{}, largest{};
  each_vector(samples, absent, [&](Lanes values, Lanes t, Lanes present) {
    const Lanes left = (values - mean - slope * (t - middle)) * present, square = left * left;
    squares += square, largest = square > largest ? square : largest;
    return left;
  });
  double most = 0;
  for (int lane = 0; lane < kLanes<double>; ++lane) most = std::max(most, largest[lane]);
  return {lane_sum<double>(squares), most};
}

}  // namespace modalfw::MODALFW_VARIANT

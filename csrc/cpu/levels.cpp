// Where a variance steps: the Viterbi path over a ladder of levels, then the mean of each stretch.
// For energies E of f degrees of freedom, the path of levels v minimises (Viterbi, 1967)
//     sum f (E[n] / v[n] + log v[n]) + penalty * (the number of steps)
#include "levels.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "simd.h"

namespace modalfw::MODALFW_VARIANT {
namespace {

constexpr int kRungs = 32, kVectors = kRungs / kLanes<float>, kQuietRun = 8;  // chosen
constexpr double kRange = 1e-12;  // the quietest level over the loudest sample; chosen

template <class Value, int Bytes = kVectorBytes>
Value least_lane(typename VectorOf<Value, Bytes>::type value) {
  if constexpr (Bytes == 2 * sizeof(Value)) {
    return std::min<Value>(value[0], value[1]);
  } else {
    typename VectorOf<Value, Bytes / 2>::type halves[2];
    std::memcpy(halves, &value, Bytes);
    return least_lane<Value, Bytes / 2>(halves[0] < halves[1] ? halves[0] : halves[1]);
  }
}

}  // namespace

void variance_levels(const double* energy, int64_t count, double freedom, double penalty, double* levels) {
  if (count == 0) return;
  const double top = std::max(*std::max_element(energy, energy + count), 1e-250);
  double bottom = top;
  for (int64_t start = 0; start < count; start += kQuietRun) {
    const int64_t stop = std::min(start + kQuietRun, count), first = std::max<int64_t>(stop - kQuietRun, 0);
    bottom = std::min(bottom, std::accumulate(energy + first, energy + stop, 0.0) / (stop - first));
  }
  const double span = std::log(std::max(bottom / top, kRange));

  // A path's cost is kept relative to the best one. `since` is where its last stretch began.
  using Index = VectorOf<int32_t, kVectorBytes>::type;
  Vector<float> slope[kVectors], offset[kVectors], cost[kVectors] = {};
  Index since[kVectors] = {};
  for (int rung = 0; rung < kRungs; ++rung) {
    const double log_level = span * rung / (kRungs - 1);
    slope[rung / kLanes<float>][rung % kLanes<float>] = freedom * std::exp(-log_level);
    offset[rung / kLanes<float>][rung % kLanes<float>] = freedom * log_level;
  }
  std::vector<int32_t> began(count);
  const Vector<float> step = broadcast<float>(penalty);
  for (int64_t n = 0; n < count; ++n) {
    const float value = energy[n] / top;
    for (int v = 0; v < kVectors; ++v) {
      const auto stepped = cost[v] > step;
      since[v] = stepped ? int32_t(n) - Index{} : since[v];
      cost[v] = (stepped ? step : cost[v]) + value * slope[v] + offset[v];
    }
    Vector<float> low = cost[0];
    for (int v = 1; v < kVectors; ++v) low = cost[v] < low ? cost[v] : low;
    const float best = least_lane<float>(low);
    Index found = {};
    for (int v = 0; v < kVectors; ++v) {
      cost[v] -= best;
      const Index start = cost[v] == 0 ? since[v] : Index{};
      found = start > found ? start : found;
    }
    began[n] = -least_lane<int32_t>(-found);
  }
  for (int64_t stop = count; stop > 0; stop = began[stop - 1]) {
    const int64_t start = began[stop - 1];
    const double mean = std::accumulate(energy + start, energy + stop, 0.0) / (stop - start);
    std::fill(levels + start, levels + stop, std::max(mean, top * kRange));
  }
}

}  // namespace modalfw::MODALFW_VARIANT

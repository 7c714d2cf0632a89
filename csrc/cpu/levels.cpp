// Where a variance steps: the Viterbi path over a ladder of levels, then the mean of each stretch.
// For energies E of f degrees of freedom, the path of levels v minimises (Viterbi, 1967)
//     sum f (E[n] / v[n] + log v[n]) + penalty * (the number of steps)
#include "levels.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "complex_lanes.h"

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

// Page's cumulative sums (1954): whether no stretch comes near to paying for its steps, at any of a few levels around
// the mean. It takes a fifth of the time of the path. A stretch at an end of the series needs only one step.
bool is_surely_level(const double* energy, int64_t count, double mean, double freedom, double penalty) {
  constexpr float kRatios[] = {0.001, 0.02, 0.1, 0.25, 0.45, 0.65, 0.8, 0.92,
                               1.08,  1.25, 1.5, 2.1,  3.5,  7,    20,  100};  // chosen
  constexpr double kMargin = 0.85;                                             // of the gain that pays; chosen
  constexpr int kCount = std::size(kRatios) / kLanes<float>;
  Vector<float> slope[kCount], offset[kCount], gain[kCount], most[kCount] = {};
  for (int v = 0; v < kCount; ++v) {
    const Vector<float> ratios = load(kRatios + v * kLanes<float>);
    slope[v] = float(freedom) * (1 - 1 / ratios), gain[v] = broadcast<float>(penalty);
    for (int lane = 0; lane < kLanes<float>; ++lane) offset[v][lane] = -freedom * std::log(ratios[lane]);
  }
  for (int64_t n = 0; n < count; ++n)
    for (int v = 0; v < kCount; ++v) {
      const Vector<float> next = gain[v] + (float(energy[n] * (1 / mean)) * slope[v] + offset[v]);
      gain[v] = next > 0 ? next : 0, most[v] = next > most[v] ? next : most[v];
    }
  for (int v = 0; v < kCount; ++v)
    for (int lane = 0; lane < kLanes<float>; ++lane)
      if (std::max<double>(most[v][lane], gain[v][lane] + penalty) > 2 * kMargin * penalty) return false;
  return true;
}

}  // namespace

Array<double> variance_levels(Span<const double> energies, double freedom, double penalty) {
  const double* energy = energies.data;
  const int64_t count = energies.size;
  if (count == 0) return {};
  const double overall = sum(count, [&](int64_t n) { return energy[n]; }) / count;
  Array<double> levels(count, overall);
  if (overall > 1e-250 && is_surely_level(energy, count, overall, freedom, penalty)) return levels;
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
  const double scale = 1 / top;
  for (int64_t n = 0; n < count; ++n) {
    const float value = energy[n] * scale;
    for (int v = 0; v < kVectors; ++v) {
      since[v] = cost[v] > step ? int32_t(n) - Index{} : since[v];
      cost[v] = (cost[v] < step ? cost[v] : step) + (value * slope[v] + offset[v]);
    }
    Vector<float> low = cost[0];
    for (int v = 1; v < kVectors; ++v) low = cost[v] < low ? cost[v] : low;
    const float best = least_lane<float>(low);
    Index found = {};
    for (int v = 0; v < kVectors; ++v) {
      const Index start = cost[v] == best ? since[v] : Index{};
      found = start > found ? start : found;
      cost[v] -= best;
    }
    began[n] = -least_lane<int32_t>(-found);
  }
  for (int64_t stop = count; stop > 0; stop = began[stop - 1]) {
    const int64_t start = began[stop - 1];
    const double mean = std::accumulate(energy + start, energy + stop, 0.0) / (stop - start);
    std::fill_n(&levels[start], stop - start, std::max(mean, top * kRange));
  }
  return levels;
}

}  // namespace modalfw::MODALFW_VARIANT

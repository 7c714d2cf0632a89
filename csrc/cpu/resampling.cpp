// Reading a twice oversampled series between its samples, at times that creep slowly against them:
//     y[n] = sum_k x[k] sinc(t - k) w((t - k) / R),    t = start + 2 (1 + drift) n,    w(u) = (1 - u^2)^4
// The taps are worked out at both ends of a block, over which t - 2 n hardly changes, and the two results are blended.
// The error is about 1e-4.
#include "complex_lanes.h"

namespace modalfw::MODALFW_VARIANT {
namespace {

constexpr int kReach = 16, kTaps = 2 * kReach;  // R; chosen
constexpr double kMostCreep = 0.02;             // samples in a block; derived: the blend errs by (pi creep)^2 / 32
constexpr int kTogether = 4;                    // vectors of samples

// For a time `fraction` past the tap kReach - 1.
void write_taps(double fraction, float* taps) {
  const int whole = std::lrint(fraction);
  fraction += std::abs(fraction - whole) < 1e-9 ? 2e-9 : 0;
  const double sine = (whole % 2 ? -1 : 1) * std::sin(kPi * (fraction - whole)) / kPi;
  for (int k = 0; k < kTaps; ++k) {
    const double away = fraction + (kReach - 1 - k), dome = 1 - away * away / (kReach * kReach);
    taps[k] = (k % 2 * 2 - 1) * sine / away * (dome * dome) * (dome * dome);
  }
}

}  // namespace

// The series counts as zero beyond its ends.
void resample(Span<const float> series, double start, double drift, Span<float> out) {
  require(std::abs(start) < 1e15 && std::abs(drift) < 1, "the start must be finite, and the drift under 1");
  constexpr int kRun = kTogether * kLanes<float>;
  const int64_t block = std::clamp(kMostCreep / (2 * std::abs(drift) + 1e-12), 1.0, 1024.0);
  Matrix<float> near(2, block + kReach + kRun);  // the even samples, and the odd
  for (int64_t first = 0; first < out.size; first += block) {
    const double delay = start + 2 * drift * first, whole = std::floor(delay);
    float early[kTaps], late[kTaps];
    write_taps(delay - whole, early), write_taps(delay - whole + 2 * drift * block, late);
    for (int64_t k = 0, at = 2 * first + int64_t(whole) - (kReach - 1); k < 2 * near.columns; ++k, ++at)
      near[k & 1][k >> 1] = at >= 0 && at < series.size ? series[at] : 0;
    const int64_t count = std::min(block, out.size - first);
    for (int64_t n = 0; n < count; n += kRun) {
      Vector<float> by_early[kTogether] = {}, by_late[kTogether] = {};
      for (int k = 0; k < kTaps; ++k)
        for (int v = 0; v < kTogether; ++v) {
          const Vector<float> samples = load(near[k % 2] + n + k / 2 + v * kLanes<float>);
          by_early[v] += early[k] * samples, by_late[v] += late[k] * samples;
        }
      float ends[2][kRun];
      for (int v = 0; v < kTogether; ++v)
        store(ends[0] + v * kLanes<float>, by_early[v]), store(ends[1] + v * kLanes<float>, by_late[v]);
      for (int j = 0; j < std::min<int64_t>(kRun, count - n); ++j)
        out[first + n + j] = ends[0][j] + (ends[1][j] - ends[0][j]) * (int(n) + j) / block;
    }
  }
}

}  // namespace modalfw::MODALFW_VARIANT

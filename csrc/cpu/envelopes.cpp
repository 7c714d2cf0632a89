// How steady a signal's amplitude is while it is loud, and how much louder than its load a resonance is.
#include "algebra.h"
#include "quick_math.h"
#include "resonance.h"

namespace modalfw::MODALFW_VARIANT {

// The signal is loud where its power, averaged over `span` values with mirrored ends, is above the `share` of its usual
// one. Returns the power, that average, the least that is loud, and the variance of the log amplitude there.
Loudness loudness(Span<const Complex> envelope, int span, double share) {
  const int64_t count = envelope.size;
  require(span > 0 && count >= span, "the envelope must be as long as the span");
  Array<double> power(count), smooth(count);
  for (int64_t n = 0; n < count; ++n) power[n] = energy(envelope[n]) + 1e-300;
  const auto mirrored = [&](int64_t n) { return power[n < 0 ? -1 - n : n < count ? n : 2 * count - 1 - n] / span; };
  double total = sum(span, [&](int k) { return mirrored(k - span / 2); });
  for (int64_t n = 0; n < count; ++n)
    smooth[n] = total, total += mirrored(n - span / 2 + span) - mirrored(n - span / 2);
  const double least = share * sum(count, [&](int64_t n) { return smooth[n] * smooth[n]; }) /
                       sum(count, [&](int64_t n) { return smooth[n]; });
  std::vector<float> logs(count), loud(count);
  for (int64_t n = 0; n < count; ++n)
    logs[n] = quick_log(power[n] * (share / (least + 1e-300)) + 1e-30), loud[n] = smooth[n] > least;
  const auto total_of = [&](auto term) {
    return sum(count, [&](int64_t n) { return double(loud[n] * term(logs[n])); });
  };
  const double size = total_of([](float) { return 1; }), mean = total_of([](float log) { return log; }) / size;
  return {std::move(power), std::move(smooth), least,
          total_of([&](float log) { return (log - mean) * (log - mean); }) / size / 4};
}

// In each block of `size` samples: the power of x[n] over that of its load x[n+1] - a x[n].
Array<double> amplification(Span<const Complex> signal, Complex transition, int64_t size) {
  require(size > 0 && signal.size > 0, "the signal and its blocks must not be empty");
  Array<double> ratios((signal.size - 1) / size);
  for (size_t block = 0; block < ratios.size(); ++block) {
    const Complex* own = &signal[block * size];
    ratios[block] =
        energy(own, size) / (sum(size, [&](int64_t n) { return energy(own[n + 1] - transition * own[n]); }) + 1e-30);
  }
  return ratios;
}

}  // namespace modalfw::MODALFW_VARIANT

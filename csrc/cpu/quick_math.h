// The logarithm and the exponential in single precision, in forms whose loops are vectorised. Both err by about 1e-7.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace modalfw::MODALFW_VARIANT {

constexpr float kLogOfTwo = 0.69314718f;

template <class To, class From>
inline To same_bits(From from) {
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

// For a positive normal x = 2^e m with m near 1: log x = e log 2 + 2 artanh((m - 1) / (m + 1)).
inline float quick_log(float x) {
  const uint32_t bits = same_bits<uint32_t>(x);
  const int32_t exponent = int32_t(bits - same_bits<uint32_t>(0.70710678f)) >> 23;
  const float m = same_bits<float>(bits - (uint32_t(exponent) << 23)), t = (m - 1) / (m + 1), u = t * t;
  return exponent * kLogOfTwo + 2 * t * (1 + u * (1 / 3.f + u * (1 / 5.f + u * (1 / 7.f))));
}

// exp(-x) = 2^-k exp(r) for a finite x >= 0, by Taylor's series in r. It falls no lower than about 2^-100.
inline float quick_decay(float x) {
  const float most = 100 * kLogOfTwo,
              within = same_bits<float>(std::min(same_bits<int32_t>(x), same_bits<int32_t>(most)));
  const int32_t k = within * (1 / kLogOfTwo) + 0.5f;
  const float r = k * kLogOfTwo - within;
  const float series = 1 + r * (1 + r * (1 / 2.f + r * (1 / 6.f + r * (1 / 24.f + r * (1 / 120.f + r * (1 / 720.f))))));
  return series * same_bits<float>(uint32_t(127 - k) << 23);
}

}  // namespace modalfw::MODALFW_VARIANT

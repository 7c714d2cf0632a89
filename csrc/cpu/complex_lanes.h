// Complex numbers, and vectors that hold their real and imaginary parts in turn.
#pragma once

#include <cmath>
#include <utility>

#include "arrays.h"
#include "simd.h"

namespace modalfw::MODALFW_VARIANT {

// Without the standard operators' care for infinities, which is slow and keeps loops from being vectorised.
inline Complex operator*(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}
inline Complex64 operator*(Complex64 a, Complex64 b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}
template <class Real>
inline Real energy(std::complex<Real> value) {
  return value.real() * value.real() + value.imag() * value.imag();
}
inline double magnitude(Complex value) { return std::sqrt(energy(value)); }
inline Complex operator/(Complex a, Complex b) { return a * std::conj(b) * (1 / energy(b)); }

template <class Term>
auto sum(int64_t count, Term term) {
  decltype(term(0)) parts[4] = {};  // four sums, so that no addition waits for the last
  int64_t index = 0;
  for (; index + 4 <= count; index += 4)
    for (int part = 0; part < 4; ++part) parts[part] += term(index + part);
  for (; index < count; ++index) parts[0] += term(index);
  return parts[0] + parts[1] + (parts[2] + parts[3]);
}

template <class Real>
double energy(const std::complex<Real>* values, int64_t count) {
  return sum(count, [&](int64_t index) { return double(energy(values[index])); });
}

// sum of a conj(b)
inline Complex inner(const Complex* a, const Complex* b, int64_t count) {
  return sum(count, [&](int64_t index) { return a[index] * std::conj(b[index]); });
}

template <class Real, size_t... Lane>
Vector<Real> swapped(Vector<Real> pairs, std::index_sequence<Lane...>) {
  return Vector<Real>{pairs[Lane ^ 1]...};
}
template <class Real>
Vector<Real> swapped(Vector<Real> pairs) {
  return swapped<Real>(pairs, std::make_index_sequence<kLanes<Real>>());
}

template <class Real, size_t... Lane>
Vector<Real> signs(std::index_sequence<Lane...>) {
  return Vector<Real>{Real(Lane % 2 ? 1 : -1)...};
}
// -1 for each real part, and +1 for each imaginary one.
template <class Real>
Vector<Real> signs() {
  return signs<Real>(std::make_index_sequence<kLanes<Real>>());
}

template <int Part, class Real, size_t... Lane>
Vector<Real> doubled(Vector<Real> pairs, std::index_sequence<Lane...>) {
  return Vector<Real>{pairs[Lane / 2 * 2 + Part]...};
}

template <class Real>
Real* parts(std::complex<Real>* values) {
  return reinterpret_cast<Real*>(values);
}
template <class Real>
const Real* parts(const std::complex<Real>* values) {
  return reinterpret_cast<const Real*>(values);
}

// out = a b, in whole vectors
template <class Real>
void multiply(std::complex<Real>* out, const std::complex<Real>* a, const std::complex<Real>* b, int64_t count) {
  constexpr auto kAll = std::make_index_sequence<kLanes<Real>>();
  for (int64_t at = 0; at < 2 * count; at += kLanes<Real>) {
    const Vector<Real> x = load(parts(a) + at), y = load(parts(b) + at);
    store(parts(out) + at,
          doubled<0, Real>(x, kAll) * y + doubled<1, Real>(x, kAll) * signs<Real>() * swapped<Real>(y));
  }
}

// y += factor x
inline void add_scaled(Complex* y, Complex factor, const Complex* x, int64_t count) {
  const Vector<double> turn = factor.imag() * signs<double>();
  int64_t at = 0;
  for (; 2 * at + kLanes<double> <= 2 * count; at += kLanes<double> / 2) {
    const Vector<double> pairs = load(parts(x + at));
    store(parts(y + at), load(parts(y + at)) + factor.real() * pairs + turn * swapped<double>(pairs));
  }
  for (; at < count; ++at) y[at] += factor * x[at];
}

}  // namespace modalfw::MODALFW_VARIANT

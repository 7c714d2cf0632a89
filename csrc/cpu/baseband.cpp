// Tapering a band of a one-sided spectrum and folding its edges. modalfw/dsp/baseband.py has the equation.
#include "algebra.h"

namespace modalfw::MODALFW_VARIANT {
namespace {

// cos(pi x / 2) for x from 0 to 1, by Taylor's series, so that its loop is vectorised. It errs by under 1e-12.
inline double quarter_cosine(double x) {
  double value = 1;
  for (int n = 16; n > 0; n -= 2) value = 1 - value * x * x * (kPi * kPi / 4 / (n * (n - 1)));
  return value;
}

template <class Real, class Value = std::complex<Real>>
void fold(Grid<const Value> part, int64_t length, int64_t centre, double roll_off, Span<const double> equaliser,
          Grid<Value> folded) {
  const int64_t size = folded.columns, reach = size * (1 + roll_off) / 2;
  const int64_t low = -std::min(centre, reach), high = std::min(reach, length / 2 - centre);  // the offsets in `part`
  require(low <= 0 && high >= 0 && reach < size && 2 * reach <= length && part.columns == high - low + 1 &&
              part.rows == folded.rows,
          "the part of the spectrum is not the band's bins");
  const auto source = [&](int64_t offset) {
    return offset < low ? -2 * centre - offset : length - 2 * centre - offset;
  };
  std::vector<Real> all_gains(2 * reach + 1, 1);
  Real* gains = &all_gains[reach];
  const double flat = size * (1 - roll_off) / 2, slope = 1 / (roll_off * size);
  for (int offset = flat + 1; offset <= reach; ++offset) {
    const double cosine = quarter_cosine((offset - flat) * slope);
    gains[offset] = quarter_cosine(1 - cosine * cosine);
  }
  std::reverse_copy(gains + 1, gains + reach + 1, gains - reach);
  if (equaliser.size) {
    std::vector<Real> values(part.columns);
    for (int64_t term = equaliser.size - 1; term >= 0; --term)
      for (int k = 0, first = low; k < part.columns; ++k)
        values[k] = values[k] * (first + k) * Real(2.0 / size) + Real(equaliser[term]);
    for (int64_t offset = -reach; offset <= reach; ++offset)
      gains[offset] *= values[(offset < low || offset > high ? source(offset) : offset) - low];
  }
  for (int64_t row = 0; row < part.rows; ++row) {
    const Value* own = part[row] - low;
    Value* out = folded[row];
    for (int64_t offset = 0; offset <= high; ++offset) out[offset] = own[offset] * gains[offset];
    for (int64_t offset = high + 1; offset <= reach; ++offset)
      out[offset] = std::conj(own[source(offset)]) * gains[offset];
    std::fill(out + reach + 1, out + size, 0);
    for (int64_t offset = -reach; offset < low; ++offset)
      out[size + offset] += std::conj(own[source(offset)]) * gains[offset];
    for (int64_t offset = low; offset < 0; ++offset) out[size + offset] += own[offset] * gains[offset];
  }
}

}  // namespace

void fold_band(Grid<const Complex64> part, int64_t length, int64_t centre, double roll_off,
               Span<const double> equaliser, Grid<Complex64> folded) {
  fold<float>(part, length, centre, roll_off, equaliser, folded);
}

void fold_double_band(Grid<const Complex> part, int64_t length, int64_t centre, double roll_off,
                      Span<const double> equaliser, Grid<Complex> folded) {
  fold<double>(part, length, centre, roll_off, equaliser, folded);
}

}  // namespace modalfw::MODALFW_VARIANT

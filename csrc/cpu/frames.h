// Short spectra of a resonance's signal, in Hann frames that overlap by half.
#pragma once

#include "algebra.h"

namespace modalfw::MODALFW_VARIANT {

inline std::vector<double> hann(int size) {
  std::vector<double> window(size);
  for (int n = 0; n < size; ++n) window[n] = 0.5 - 0.5 * std::cos(2 * kPi * (n + 0.5) / size);
  return window;
}

// [cells, size] the rows of the Fourier transform for these whole numbers of cycles, each times `window`.
inline Dense fourier_rows(Span<const int64_t> cells, const std::vector<double>& window) {
  const int size = window.size();
  std::vector<Complex> turns(size);
  for (int n = 0; n < size; ++n) turns[n] = std::polar(1.0, -2 * kPi * n / size);
  Dense rows(cells.size, size);
  for (int k = 0; k < cells.size; ++k)
    for (int n = 0, at = 0, step = (cells[k] % size + size) % size; n < size;
         ++n, at += step - (at + step < size ? 0 : size))
      rows[k][n] = turns[at] * window[n];
  return rows;
}

// [cells, frames] the periodograms of the series sample(0) to sample(length - 1), for an even `size`.
template <class Sample>
Matrix<float> frame_powers(int64_t length, Sample sample, int size, Span<const int64_t> cells) {
  const int64_t hop = size / 2, count = (length - size) / hop + 1;
  const Matrix<Complex64> frames(size, count, [&](int n, int64_t frame) { return sample(frame * hop + n); });
  const Matrix<Complex64> spectra = fourier_rows(cells, hann(size)) * frames;
  return {cells.size, count, [&](int k, int64_t frame) { return energy(spectra[k][frame]); }};
}

}  // namespace modalfw::MODALFW_VARIANT

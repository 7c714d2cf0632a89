// Second moments of the overlapping windows x[n] of a complex series, by iteratively reweighted least squares.
// A window is `lags` past samples, then as many future ones, and is never stored. Each round takes these steps:
//     G = sum_n a[n] conj(x[n]) x[n]'
//     e[n] = |first future sample - its least-squares prediction from the past, by G|^2
//     v[n] = the piecewise constant mean of e[n], as gamma variates (levels.h)
//     a[n] = min(v) / max(v[n], ..., v[n + lags - 1])
// For errors of covariance E, the gamma's shape is tr(E)^2 / tr(E^2), and half that for a real series: Satterthwaite's
// match of two moments (1946). It is capped and discounted here, so that a step in v needs more evidence.
#include <algorithm>
#include <cmath>
#include <complex>
#include <vector>

#include "levels.h"
#include "simd.h"

namespace modalfw::MODALFW_VARIANT {
namespace {

using Complex = std::complex<double>;
using Lanes = Vector<double>;
constexpr int kWidth = kLanes<double>;

// All chosen.
constexpr int kSpan = 256, kTile = 3;  // windows and columns summed at a time
constexpr int kReweightings = 3;
constexpr double kMostShape = 2, kShapeDiscount = 0.8;  // of the gamma
constexpr double kStepPenalty = 7;                      // nats for a step in v
constexpr double kMostContrast = 1e8;                   // max(v) / min(v)
constexpr double kSettled = 1.05;                       // mean(r) mean(1 / r), for r = v over the last round's
constexpr double kRidge = 1e-11;                        // on the diagonal of G, as a share of its largest entry
constexpr double kTiny = 1e-300;

// Without the standard product's care for infinities, which keeps loops from being vectorised.
inline Complex times(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

class Windows {
 public:
  Windows(const std::complex<float>* series, int width, int64_t length, int lags)
      : width_(width),
        past_(lags * width),
        size_(2 * past_),
        count_(length - 2 * lags + 1),
        stride_(length + kSpan),
        parts_((2 * width + 2) * stride_) {  // a last channel of zeros fills the tiles
    for (int channel = 0; channel < width; ++channel)
      for (int64_t n = 0; n < length; ++n) {
        parts_[2 * channel * stride_ + n] = series[channel * length + n].real();
        parts_[(2 * channel + 1) * stride_ + n] = series[channel * length + n].imag();
      }
  }

  // out[row][column] = sum over windows of weight * conj(value(row, window)) * the window's entry `column`.
  template <class Value>
  void project(int rows, Value value, const double* weights, int columns, Complex* out) const {
    for (int64_t start = 0; start < count_; start += kSpan) {
      const int span = std::min<int64_t>(kSpan, count_ - start);
      for (int row = 0; row < rows; ++row) {
        double re[kSpan] = {}, im[kSpan] = {};
        for (int n = 0; n < span; ++n) {
          const Complex weighted = value(row, start + n) * weights[start + n];
          re[n] = weighted.real(), im[n] = weighted.imag();
        }
        for (int first = 0; first < columns; first += kTile) {
          const double* entries[kTile];
          for (int k = 0; k < kTile; ++k) entries[k] = column(first + k) + start;
          Lanes sums[kTile][4] = {};
          for (int n = 0; n < span; n += kWidth) {
            const Lanes a = load(re + n), b = load(im + n);
            for (int k = 0; k < kTile; ++k) {
              const Lanes c = load(entries[k] + n), d = load(entries[k] + stride_ + n);
              sums[k][0] += a * c, sums[k][1] += b * d, sums[k][2] += a * d, sums[k][3] += b * c;
            }
          }
          for (int k = 0; k < kTile && first + k < columns; ++k)
            out[row * columns + first + k] +=
                Complex(lane_sum<double>(sums[k][0] + sums[k][1]), lane_sum<double>(sums[k][2] - sums[k][3]));
        }
      }
    }
  }

  // Only the last rows are summed in full. An entry differs from the one a sample further down its diagonal just
  // through the windows where the weight steps.
  void gram(const double* weights, Complex* out) const {
    const int rest = size_ - width_;
    std::fill(out, out + size_ * size_, 0);
    project(width_, [&](int row, int64_t n) { return entry(rest + row, n); }, weights, size_, out + rest * size_);
    std::vector<Complex> window(rest);
    for (int64_t n = 0; n <= count_; ++n) {
      const double step = (n < count_ ? weights[n] : 0) - (n ? weights[n - 1] : 0);
      if (step == 0) continue;
      for (int j = 0; j < rest; ++j) window[j] = entry(j, n);
      for (int i = 0; i < rest; ++i) {
        const Complex factor = step * std::conj(window[i]);
        for (int j = 0; j <= i; ++j) out[i * size_ + j] += times(factor, window[j]);
      }
    }
    for (int i = rest - 1; i >= 0; --i)
      for (int j = 0; j <= i; ++j) out[i * size_ + j] += out[(i + width_) * size_ + j + width_];
    double largest = 0;
    for (int i = 0; i < size_; ++i) largest = std::max(largest, out[i * size_ + i].real());
    for (int i = 0; i < size_; ++i) {
      out[i * size_ + i] = out[i * size_ + i].real() + kRidge * largest;
      for (int j = 0; j < i; ++j) out[j * size_ + i] = std::conj(out[i * size_ + j]);
    }
  }

  // The squared error of predicting each window's first future sample. Returns tr(E)^2 / tr(E^2).
  double prediction_errors(const Complex* gram, std::vector<double>& energy) const {
    // Eliminating the past leaves the predictor in the last columns, and the errors' covariance below it.
    const int size = past_ + width_, padded = size + kTile;
    std::vector<Complex> system(size * padded);
    for (int i = 0; i < size; ++i) std::copy_n(gram + i * size_, size, &system[i * padded]);
    for (int pivot = 0; pivot < past_; ++pivot) {
      Complex* own = &system[pivot * padded];
      const double inverse = 1 / own[pivot].real();
      for (int j = pivot; j < size; ++j) own[j] *= inverse;
      for (int i = 0; i < size; ++i) {
        const Complex factor = system[i * padded + pivot];
        if (i != pivot)
          for (int j = pivot; j < size; ++j) system[i * padded + j] -= times(factor, own[j]);
      }
    }
    std::vector<const double*> entries(past_);
    for (int j = 0; j < past_; ++j) entries[j] = column(j);
    energy.assign(count_ + kWidth, 0);
    for (int64_t n = 0; n < count_; n += kWidth)
      for (int first = past_; first < size; first += kTile) {
        Lanes sums[kTile][4] = {}, total = load(&energy[n]);
        for (int j = 0; j < past_; ++j) {
          const Lanes a = load(entries[j] + n), b = load(entries[j] + stride_ + n);
          for (int k = 0; k < kTile; ++k) {
            const double c = system[j * padded + first + k].real(), d = system[j * padded + first + k].imag();
            sums[k][0] += a * c, sums[k][1] += b * d, sums[k][2] += a * d, sums[k][3] += b * c;
          }
        }
        for (int k = 0; k < kTile && first + k < size; ++k) {
          const Lanes re = load(column(first + k) + n) - sums[k][0] + sums[k][1];
          const Lanes im = load(column(first + k) + stride_ + n) - sums[k][2] - sums[k][3];
          total += re * re + im * im;
        }
        store(&energy[n], total);
      }
    double trace = 0, squares = kTiny;
    for (int i = past_; i < size; ++i) {
      trace += system[i * padded + i].real();
      for (int j = past_; j < size; ++j) squares += std::norm(system[i * padded + j]);
    }
    return trace * trace / squares;
  }

 private:
  // The real parts of one entry of all windows; the imaginary parts lie `stride_` further.
  const double* column(int index) const {
    return index < size_ ? &parts_[2 * (index % width_) * stride_ + index / width_] : &parts_[2 * width_ * stride_];
  }
  Complex entry(int index, int64_t n) const { return {column(index)[n], column(index)[stride_ + n]}; }

  int width_, past_, size_;
  int64_t count_, stride_;
  std::vector<double> parts_;
};

}  // namespace

// `series` [width, length] and `channels` [channel_count, length] are complex64, and `usable` marks the windows.
// Writes `weights` [windows], and in complex128 `gram` [2 lags width, same] and `cross` [channel_count, lags width],
// which holds the channels' first future samples against the past. `parts` is 1 for a real series and else 2.
void weighted_moments(const float* series, int width, const float* channels, int channel_count, int64_t length,
                      int lags, const bool* usable, int parts, double* weights, double* gram, double* cross) {
  const Windows windows(reinterpret_cast<const std::complex<float>*>(series), width, length, lags);
  const int64_t count = length - 2 * lags + 1;
  Complex* products = reinterpret_cast<Complex*>(gram);
  std::copy_n(usable, count, weights);
  std::vector<double> levels(count + lags), energy, kept, found;
  std::copy_n(usable, count, levels.begin());
  for (int round = 0;; ++round) {
    windows.gram(weights, products);
    if (round == kReweightings) break;
    const double shape = windows.prediction_errors(products, energy) * parts / 2;
    kept.clear();
    for (int64_t n = 0; n < count; ++n)
      if (usable[n]) kept.push_back(energy[n]);
    if (kept.empty()) break;
    found.resize(kept.size());
    variance_levels(kept.data(), kept.size(), kShapeDiscount * std::min(shape, kMostShape), kStepPenalty, found.data());

    const double floor = *std::max_element(found.begin(), found.end()) / kMostContrast;
    const double lowest = std::max(*std::min_element(found.begin(), found.end()), floor);
    double rise = 0, fall = 0;
    for (int64_t n = 0, at = 0; n < count; ++n) {
      if (!usable[n]) continue;
      const double level = std::max(found[at++], floor);
      rise += level / levels[n], fall += levels[n] / level;
      levels[n] = level;
    }
    if (!(rise * fall > kSettled * kept.size() * kept.size())) break;
    for (int64_t n = 0; n < count; ++n)
      weights[n] = usable[n] ? lowest / *std::max_element(&levels[n], &levels[n] + lags) : 0;
  }
  const auto* samples = reinterpret_cast<const std::complex<float>*>(channels);
  const auto present = [&](int row, int64_t n) { return Complex(samples[row * length + n + lags]); };
  std::fill_n(cross, 2 * channel_count * lags * width, 0.0);
  windows.project(channel_count, present, weights, lags * width, reinterpret_cast<Complex*>(cross));
}

}  // namespace modalfw::MODALFW_VARIANT

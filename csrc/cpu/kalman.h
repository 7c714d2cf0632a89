// The Kalman filter (1960) of a few complex resonators seen in one signal z, with a load variance that follows u:
//     x_k[n+1] = a_k x_k[n] + w_k[n]               var w_k = q_k + q'_k u[n]
//     z[n] = sum_k (x_k[n] + d_k w_k[n]) + e[n]    var e = r + r' u[n]
// Each vector lane runs the filter with parameters of its own.
#pragma once

#include <complex>

#include "resonance.h"
#include "simd.h"

namespace modalfw::MODALFW_VARIANT {

// The parameters: these three, then four for each pole. Variances are logarithms; poles are in radians a sample.
enum Shared { kNoise, kLoadNoise, kSkew, kSharedCount };
enum PerPole { kAngle, kDecay, kLoad, kChangingLoad, kPerPoleCount };
constexpr int kMaxParameters = kSharedCount + kPerPoleCount * kMaxTrackedPoles;
constexpr int slot(int pole, PerPole part) { return kSharedCount + kPerPoleCount * pole + part; }

using Lanes = Vector<double>;

struct ComplexLanes {
  Lanes re, im;

  ComplexLanes operator+(ComplexLanes other) const { return {re + other.re, im + other.im}; }
  ComplexLanes operator-(ComplexLanes other) const { return {re - other.re, im - other.im}; }
  ComplexLanes operator*(Lanes factor) const { return {re * factor, im * factor}; }
  ComplexLanes operator*(ComplexLanes other) const {
    return {re * other.re - im * other.im, re * other.im + im * other.re};
  }
  ComplexLanes conjugate() const { return {re, -im}; }
  Lanes norm() const { return re * re + im * im; }
  void set(int lane, std::complex<double> value) { re[lane] = value.real(), im[lane] = value.imag(); }
};

template <int Poles>
class Kalman {
 public:
  void start(int lane, const double* parameters, double initial_variance) {
    noise_[lane] = std::exp(parameters[kNoise]);
    load_noise_[lane] = std::exp(parameters[kLoadNoise]);
    for (int k = 0; k < Poles; ++k) {
      const std::complex<double> turn = std::polar(1.0, parameters[slot(k, kAngle)]);
      transition_[k].set(lane, turn * std::exp(-parameters[slot(k, kDecay)]));
      // Half of a load acts within its own sample; the imaginary part skews the first peak.
      feedthrough_[k].set(lane, std::conj(turn) * std::complex<double>(0.5, k ? 0 : parameters[kSkew]));
      load_[k][lane] = std::exp(parameters[slot(k, kLoad)]);
      changing_load_[k][lane] = std::exp(parameters[slot(k, kChangingLoad)]);
      covariance_[k][k].re[lane] = initial_variance;
      for (int j = 0; j <= k; ++j) coupling_[k][j] = transition_[k] * transition_[j].conjugate();
    }
  }

  // One step of the Riccati equation. `extra_noise` is a variance, which is huge for a missing sample.
  void adapt(double level, double extra_noise) {
    ComplexLanes shared[Poles];
    Lanes variance = noise_ + load_noise_ * level + extra_noise, load[Poles];
    for (int j = 0; j < Poles; ++j) {
      ComplexLanes row = covariance_[j][j];
      for (int k = 0; k < Poles; ++k)
        if (k != j) row = row + (k < j ? covariance_[j][k] : covariance_[k][j].conjugate());
      load[j] = load_[j] + changing_load_[j] * level;
      variance += row.re + feedthrough_[j].norm() * load[j];
      shared[j] = transition_[j] * row + feedthrough_[j].conjugate() * load[j];
    }
    const Lanes inverse = 1 / variance;
    for (int j = 0; j < Poles; ++j) {
      gain_[j] = shared[j] * inverse;
      for (int k = 0; k < j; ++k)
        covariance_[j][k] = coupling_[j][k] * covariance_[j][k] - gain_[j] * shared[k].conjugate();
      covariance_[j][j].re = coupling_[j][j].re * covariance_[j][j].re + load[j] - shared[j].norm() * inverse;
    }
    variance_ = variance;
  }

  // Returns the innovation.
  ComplexLanes step(Complex sample) {
    ComplexLanes error{broadcast(sample.real()), broadcast(sample.imag())};
    for (int j = 0; j < Poles; ++j) error = error - state_[j];
    for (int j = 0; j < Poles; ++j) state_[j] = transition_[j] * state_[j] + gain_[j] * error;
    return error;
  }

  Lanes variance() const { return variance_; }

 private:
  ComplexLanes transition_[Poles]{}, feedthrough_[Poles]{}, state_[Poles]{}, gain_[Poles]{};
  ComplexLanes covariance_[Poles][Poles]{}, coupling_[Poles][Poles]{};
  Lanes load_[Poles]{}, changing_load_[Poles]{}, noise_{}, load_noise_{}, variance_{};
};

// While the load holds its level and no sample is missing, the gains settle, and the Riccati equation can rest.
class Settling {
 public:
  bool must_adapt(double level, bool missing) {
    if (missing || level != level_) calm_ = 0;
    level_ = missing ? -1 : level;
    return calm_ < kCalmSteps;
  }
  void note(double variance) {
    calm_ = std::abs(variance - variance_) < kLeastChange * variance && level_ >= 0 ? calm_ + 1 : 0;
    variance_ = variance;
  }

 private:
  static constexpr int kCalmSteps = 4;          // chosen
  static constexpr double kLeastChange = 1e-6;  // of the innovation's variance in a step; chosen
  double level_ = -1, variance_ = 0;
  int calm_ = 0;
};

}  // namespace modalfw::MODALFW_VARIANT

// The transfer from measured inputs to a structure in one band, fitted by weighted least squares.
//     y(k) = sum_m shape_m (participation_m . u(k)) / (k - pole_m) + B(k) u(k) + noise(k)
// k is the FFT bin, and a pole is the damped frequency + i half-width, in bins. The inputs u are the ground channels
// and an impulse at each cut of the record, which stands for the unknown state there. The background B holds the rigid
// motion and the tails of distant modes. This is the local rational model of Pintelon and Schoukens (System
// Identification: A Frequency Domain Approach, 2012), with a residue of rank one. Shapes and B are linear, and are
// eliminated by variable projection (Golub and Pereyra, 1973), with Kaufman's Jacobian (1975). Every matrix here has
// the K bins as its columns.
#pragma once

#include <optional>

#include "algebra.h"
#include "transfer_fit.h"

namespace modalfw::MODALFW_VARIANT::transfer {

using Reals = std::vector<double>;

constexpr double kRidge = 1e-9;        // chosen: well above the rounding in a Gram matrix
constexpr double kMostLeverage = 0.9;  // chosen: a bin that the model fits almost exactly says little about its noise
constexpr double kTiny = 1e-100;

struct Spectra {
  // The background is each of the first `smooth` inputs times each curve, and then the `others`. The curves are the
  // lowest `powers` of the place in the band, and the resonances of the known poles `tails`.
  Spectra(double first_bin, Dense inputs, int grounds, int smooth, int powers, std::vector<Complex> tails,
          const Dense& others, Dense outputs);
  double half() const { return (bins - 1) / 2.0; }
  double middle() const { return first_bin + half(); }
  int curves() const { return powers + tails.size(); }

  double first_bin;
  int bins, grounds, smooth, powers;
  std::vector<Complex> tails;
  Dense inputs;       // [I, K] the ground's, then the cuts'
  Dense outputs;      // [S, K]
  Dense polynomials;  // [powers, K]
  Dense background;   // [N, K]
};

struct Resonances {
  Resonances(const Spectra& spectra, const Dense& pairs, std::vector<Complex> poles);

  std::vector<Complex> poles;
  Dense values;             // [M, K] r = 1 / (k - pole)
  Dense sums, square_sums;  // [M, I I] of u_i conj(u_j) times r and r^2
};

// Spectra, weighted so that the noise has about unit variance in every bin and direction.
struct Band {
  Band(const Spectra& spectra, Reals weights);
  Dense without_background(Dense rows) const;

  const Spectra& spectra;
  Reals weights;
  Dense inputs, pairs;  // the pairs are [I I, K] conj(u_i) u_j
  Dense moments;        // [powers, I I] their conjugates' sums with the polynomials
  Resonances tails;
  Dense others;
  Dense to_background, background;  // a mix of the background's terms that is orthonormal
  Dense outputs;                    // without the background
  Reals leverage;                   // of the background
};

// For each pole, its own value and then its I participations.
struct NormalEquations {
  Dense matrix, descent;  // of Gauss and Newton: step * matrix = descent, for rows of M (1 + I)
};

// M poles and their participations, with the shapes that suit them best. What is seldom needed is worked out when
// asked.
class Fit {
 public:
  Fit(std::shared_ptr<const Band> band, std::vector<Complex> poles, Dense participations);
  Fit without(const std::vector<int>& dropped) const;
  // To be called when the band's outputs have been multiplied by `mixing`. The residual must be known by then.
  void mix_outputs(const Dense& mixing);

  const std::vector<Complex>& poles() const { return resonances.poles; }
  int count() const { return poles().size(); }
  Dense directions() const;             // [M, S] the shapes at unit length
  double plain_gain(int pole) const;    // the rise in the cost without it, if the others stay where they are
  Dense unexplained(Dense rows) const;  // what the linear terms leave
  Dense sensitivities() const;          // [M (1 + I), K] the derivatives of the responses
  const Dense& responses() const;       // [M, K] of the modes, without what the background can imitate
  Dense unit_responses() const { return whitening_ * responses(); }  // an orthonormal basis for them
  const Dense& residual() const;                                     // [S, K]
  const Reals& leverage() const;  // [K] the share of each bin's noise that the linear terms absorb
  const NormalEquations& equations() const;

  std::shared_ptr<const Band> band;
  Resonances resonances;
  Dense participations;  // [M, I] of unit length
  Dense modal;           // [M (1 + I), M] the sensitivities' products with the responses
  Dense covariance;      // [M, M] the inverse of the responses' Gram matrix
  Dense shapes;          // [M, S]
  double cost;

 private:
  Dense sensitivity_products() const;           // [M (1 + I), same]
  Dense background_products() const;            // [M (1 + I), N]
  Dense of_responses(const Dense& rows) const;  // from [M (1 + I), ...] of the sensitivities to [M, ...]

  Dense raw_responses_, products_, in_background_, whitening_;
  mutable std::optional<Dense> responses_, residual_;
  mutable std::optional<Reals> leverage_;
  mutable std::optional<NormalEquations> equations_;
};

Dense resonances_of(const Spectra& spectra, const std::vector<Complex>& poles);
Dense scaled_columns(Dense rows, const Reals& factors);
Reals column_energies(const Dense& rows);
double rough_median(const double* values, int count);
Reals moving_average(const Reals& values, int size);
// The mixes of `rows` that are an orthonormal basis for their span, without the axes that hold next to nothing.
Dense to_basis(const Rows<Complex>& rows);
Dense ridged_inverse(Dense gram);

// Levenberg-Marquardt steps, until one gains less than the share `tolerance` of the cost.
Fit refined(Fit fit, int steps, double tolerance = 0);
// The same poles, on a band that is whitened by their residual.
Fit reweighted(const Fit& fit);
Fit search(const Spectra& spectra);

}  // namespace modalfw::MODALFW_VARIANT::transfer

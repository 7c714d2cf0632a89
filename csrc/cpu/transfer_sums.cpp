// The products of the sensitivities with each other and with the background, by partial fractions.
//
// With r(k) = 1 / (k - p), every such product is a sum over bins of u_i conj(u_j) times two rational functions. Since
//     r conj(r') = (r - conj(r')) / (p - conj(p'))        x^l r = x^(l-1) / h + x(p) x^(l-1) r,   x = (k - middle) / h
// and likewise their derivatives by p and p', all follow from the sums with r and r^2 alone. So the work on the bins
// grows with the number of poles, not with its square.
#include "transfer.h"

namespace modalfw::MODALFW_VARIANT::transfer {
namespace {

constexpr double kLeastGap = 0.1;  // p - conj(p') over the scale of r; chosen, so that under three digits are lost

// out [4, I I]: the sums of u_i conj(u_j) times r conj(r'), r^2 conj(r'), r conj(r')^2 and r^2 conj(r')^2.
void cross_sums(const Band& band, const Resonances& a, int m, const Resonances& b, int n, Dense& out) {
  const int inputs = band.inputs.rows;
  const Complex gap = a.poles[m] - std::conj(b.poles[n]);
  const double outside = std::abs(a.poles[m].real() - band.spectra.middle()) - band.spectra.half();
  if (energy(gap) < std::pow(kLeastGap * std::max({1.0, outside, std::abs(a.poles[m].imag())}), 2)) {
    const Dense rows(4, band.spectra.bins, [&](int part, int k) {
      const Complex own = a.values[m][k], other = std::conj(b.values[n][k]);
      return own * other * (part % 2 ? own : 1) * (part / 2 ? other : 1);
    });
    out = times_adjoint(rows, band.pairs);
    return;
  }
  const Complex inverse = Complex(1) / gap;
  for (int i = 0; i < inputs; ++i)
    for (int j = 0; j < inputs; ++j) {
      const int at = i * inputs + j, turned = j * inputs + i;
      const Complex plain = (a.sums[m][at] - std::conj(b.sums[n][turned])) * inverse;
      const Complex by_own = (a.square_sums[m][at] - plain) * inverse,
                    by_other = (plain - std::conj(b.square_sums[n][turned])) * inverse;
      out[0][at] = plain, out[1][at] = by_own, out[2][at] = by_other, out[3][at] = (by_own - by_other) * inverse;
    }
}

// The first sensitivity of a pole is the mix `participation` of the inputs.
Complex mixed(const Complex* participation, const Complex* column, int inputs) {
  Complex total = 0;
  for (int i = 0; i < inputs; ++i) total += participation[i] * column[i * inputs];
  return total;
}

}  // namespace

Dense resonances_of(const Spectra& spectra, const std::vector<Complex>& poles) {
  Dense rows = Dense::unfilled(poles.size(), spectra.bins);
  for (int m = 0; m < rows.rows; ++m) {
    const double first = spectra.first_bin - poles[m].real(), width = poles[m].imag();
    Complex* row = rows[m];
    for (int k = 0, bins = spectra.bins; k < bins; ++k) {
      const double away = first + k, inverse = 1 / (away * away + width * width + kTiny);
      row[k] = {away * inverse, width * inverse};
    }
  }
  return rows;
}

Resonances::Resonances(const Spectra& spectra, const Dense& pairs, std::vector<Complex> own)
    : poles(std::move(own)), values(resonances_of(spectra, poles)), sums(times_adjoint(values, pairs)) {
  Dense squares = Dense::unfilled(values.rows, values.columns);
  multiply(squares[0], values[0], values[0], values.rows * values.stride);
  square_sums = times_adjoint(squares, pairs);
}

Dense Fit::sensitivity_products() const {
  const int inputs = band->inputs.rows, size = 1 + inputs;
  Dense products(count() * size, count() * size), sums(4, inputs * inputs);
  for (int m = 0; m < count(); ++m)
    for (int n = 0; n <= m; ++n) {
      cross_sums(*band, resonances, m, resonances, n, sums);
      const auto set = [&](int i, int j, Complex value) {
        products[m * size + i][n * size + j] = value, products[n * size + j][m * size + i] = std::conj(value);
      };
      Complex both = 0;
      for (int i = 0; i < inputs; ++i) {
        for (int j = 0; j < inputs; ++j) set(1 + i, 1 + j, sums[0][i * inputs + j]);
        set(0, 1 + i, mixed(participations[m], sums[1] + i, inputs));
        set(1 + i, 0, inner(sums[2] + i * inputs, participations[n], inputs));
        both += mixed(participations[m], sums[3] + i, inputs) * std::conj(participations[n][i]);
      }
      set(0, 0, both);
    }
  return products;
}

Dense Fit::background_products() const {
  const Spectra& spectra = band->spectra;
  const int inputs = band->inputs.rows, size = 1 + inputs, curves = spectra.curves(), smooth = spectra.smooth * curves;
  Dense products(count() * size, spectra.background.rows), sums(4, inputs * inputs);
  for (int m = 0; m < count(); ++m) {
    const Complex place = (poles()[m] - spectra.middle()) / spectra.half();
    std::copy_n(resonances.sums[m], sums.columns, sums[0]),
        std::copy_n(resonances.square_sums[m], sums.columns, sums[1]);
    for (int curve = 0; curve < curves; ++curve) {
      if (curve >= spectra.powers) cross_sums(*band, resonances, m, band->tails, curve - spectra.powers, sums);
      for (int at = 0; at < sums.columns && curve && curve < spectra.powers; ++at) {
        sums[1][at] = sums[0][at] / spectra.half() + place * sums[1][at];
        sums[0][at] = band->moments[curve - 1][at] / spectra.half() + place * sums[0][at];
      }
      for (int j = 0; j < spectra.smooth; ++j) {
        products[m * size][j * curves + curve] = mixed(participations[m], sums[1] + j, inputs);
        for (int i = 0; i < inputs; ++i) products[m * size + 1 + i][j * curves + curve] = sums[0][i * inputs + j];
      }
    }
  }
  if (band->others.rows) {
    const Dense direct = times_adjoint(sensitivities(), band->others);
    for (int a = 0; a < direct.rows; ++a) std::copy_n(direct[a], direct.columns, products[a] + smooth);
  }
  return times_adjoint(products, band->to_background);
}

}  // namespace modalfw::MODALFW_VARIANT::transfer

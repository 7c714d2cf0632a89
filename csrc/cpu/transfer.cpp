// The least-squares fit of transfer.h.
#include "transfer.h"

namespace modalfw::MODALFW_VARIANT::transfer {
namespace {

constexpr double kLeastAxis =
    1e-8;                          // of the most energy; chosen, so that a basis magnifies no rounding beyond the ridge
constexpr int kMedianSample = 96;  // chosen

Dense with_ridge(Dense gram) {
  for (int i = 0; i < gram.rows; ++i) gram[i][i] += kRidge * gram[i][i].real() + kTiny;
  return gram;
}

Dense pairs_of(const Dense& inputs) {
  return Dense(inputs.rows * inputs.rows, inputs.columns,
               [&](int at, int k) { return std::conj(inputs[at / inputs.rows][k]) * inputs[at % inputs.rows][k]; });
}

}  // namespace

Dense scaled_columns(Dense rows, const Reals& factors) {
  for (int i = 0; i < rows.rows; ++i)
    for (int64_t k = 0; k < rows.columns; ++k) rows[i][k] *= factors[k];
  return rows;
}

Reals column_energies(const Dense& rows) {
  Reals totals(rows.columns);
  for (int i = 0; i < rows.rows; ++i)
    for (int64_t k = 0; k < rows.columns; ++k) totals[k] += energy(rows[i][k]);
  return totals;
}

// Of an even sample of the values.
double rough_median(const double* values, int count) {
  Reals some;
  for (int k = 0; k < count; k += std::max(count / kMedianSample, 1)) some.push_back(std::max(0.0, values[k]));
  std::nth_element(some.begin(), some.begin() + some.size() / 2, some.end());
  return some[some.size() / 2];
}

// The ends are mirrored.
Reals moving_average(const Reals& values, int size) {
  const int count = values.size();
  const auto mirrored = [&](int k) {
    while (k < 0 || k >= count) k = k < 0 ? -1 - k : 2 * count - 1 - k;
    return values[k];
  };
  Reals means(count);
  double total = sum(size, [&](int k) { return mirrored(k - size / 2); });
  for (int k = 0; k < count; ++k)
    means[k] = total / size, total += mirrored(k - size / 2 + size) - mirrored(k - size / 2);
  return means;
}

Dense to_basis(const Rows<Complex>& rows) {
  const Dense products = gram(rows);
  Reals scales;
  for (int i = 0; i < rows.size(); ++i) scales.push_back(1 / std::sqrt(products[i][i].real() + kTiny));
  const Hermitian axes(
      Dense(rows.size(), rows.size(), [&](int i, int j) { return products[i][j] * (scales[i] * scales[j]); }));
  int kept = 0;
  while (kept < rows.size() && axes.values[kept] > kLeastAxis * axes.values[0]) ++kept;
  const Dense leading = axes.leading(kept);
  return Dense(kept, rows.size(),
               [&](int i, int j) { return leading[i][j] * (scales[j] / std::sqrt(axes.values[i])); });
}

Dense ridged_inverse(Dense gram) { return inverse(with_ridge(std::move(gram))); }

Spectra::Spectra(double first_bin, Dense own_inputs, int grounds, int smooth, int powers,
                 std::vector<Complex> own_tails, const Dense& others, Dense own_outputs)
    : first_bin(first_bin),
      bins(own_inputs.columns),
      grounds(grounds),
      smooth(smooth),
      powers(powers),
      tails(std::move(own_tails)),
      inputs(std::move(own_inputs)),
      outputs(std::move(own_outputs)),
      polynomials(powers, bins),
      background(smooth * curves() + others.rows, bins) {
  for (int power = 0; power < powers; ++power)
    for (int k = 0; k < bins; ++k) polynomials[power][k] = power ? polynomials[power - 1][k] * (k / half() - 1) : 1;
  const Dense known = resonances_of(*this, tails);
  const Rows<Complex> all = Rows(polynomials).append(known);
  for (int row = 0; row < smooth * curves(); ++row)
    multiply(background[row], inputs[row / curves()], all.starts[row % curves()], inputs.stride);
  std::copy(others[0], others[others.rows], background[smooth * curves()]);
}

Band::Band(const Spectra& spectra, Reals own)
    : spectra(spectra),
      weights(std::move(own)),
      inputs(scaled_columns(spectra.inputs, weights)),
      pairs(pairs_of(inputs)),
      moments(times_adjoint(spectra.polynomials, pairs)),
      tails(spectra, pairs, spectra.tails) {
  const Dense terms = scaled_columns(spectra.background, weights);
  const int smooth = spectra.smooth * spectra.curves();
  others = terms.block(smooth, 0, terms.rows - smooth, terms.columns);
  to_background = to_basis(terms), background = to_background * terms;
  outputs = without_background(scaled_columns(spectra.outputs, weights)), leverage = column_energies(background);
}

Dense Band::without_background(Dense rows) const {
  const Dense explained = times_adjoint(rows, background) * background;
  return std::move(rows) - explained;
}

Fit::Fit(std::shared_ptr<const Band> own_band, std::vector<Complex> poles, Dense own_participations)
    : band(std::move(own_band)),
      resonances(band->spectra, band->pairs, std::move(poles)),
      participations(std::move(own_participations)),
      raw_responses_(participations * band->inputs) {
  multiply(raw_responses_[0], raw_responses_[0], resonances.values[0], count() * raw_responses_.stride);
  const Dense plain = background_products();
  products_ = with_ridge(sensitivity_products()) - gram(plain), in_background_ = of_responses(plain);
  modal = adjoint(of_responses(products_));
  whitening_ = inverse_factor(of_responses(modal));
  const Dense explained = whitening_ * times_adjoint(raw_responses_, band->outputs), colouring = adjoint(whitening_);
  covariance = colouring * whitening_;
  shapes = conjugate(colouring * explained);
  cost = energy(band->outputs) - energy(explained);
}

Fit Fit::without(const std::vector<int>& dropped) const {
  std::vector<int> kept;
  std::vector<Complex> left;
  for (int m = 0; m < count(); ++m)
    if (!std::count(dropped.begin(), dropped.end(), m)) kept.push_back(m), left.push_back(poles()[m]);
  return {band, left,
          Dense(kept.size(), participations.columns, [&](int m, int i) { return participations[kept[m]][i]; })};
}

void Fit::mix_outputs(const Dense& mixing) {
  residual_ = mixing * residual_.value();
  shapes = shapes * transpose(mixing), cost = energy(*residual_), equations_.reset();
}

Dense Fit::directions() const { return unit_rows(shapes); }

double Fit::plain_gain(int pole) const { return energy(shapes[pole], shapes.columns) / covariance[pole][pole].real(); }

const Dense& Fit::responses() const {
  if (!responses_) responses_ = raw_responses_ - in_background_ * band->background;
  return *responses_;
}

const Dense& Fit::residual() const {
  if (!residual_) residual_ = band->outputs - transpose(shapes) * responses();
  return *residual_;
}

const Reals& Fit::leverage() const {
  if (leverage_) return *leverage_;
  leverage_ = column_energies(unit_responses());
  for (int k = 0; k < band->spectra.bins; ++k) (*leverage_)[k] += band->leverage[k];
  return *leverage_;
}

Dense Fit::unexplained(Dense rows) const {
  rows = band->without_background(std::move(rows));
  const Dense explained = times_adjoint(rows, responses()) * covariance * responses();
  return std::move(rows) - explained;
}

Dense Fit::of_responses(const Dense& rows) const {
  const int inputs = participations.columns;
  Dense mixed(count(), rows.columns);
  for (int m = 0; m < count(); ++m)
    for (int i = 0; i < inputs; ++i)
      add_scaled(mixed[m], participations[m][i], rows[m * (1 + inputs) + 1 + i], rows.stride);
  return mixed;
}

Dense Fit::sensitivities() const {
  const int size = 1 + band->inputs.rows;
  Dense rows = Dense::unfilled(count() * size, band->spectra.bins);
  for (int m = 0; m < count(); ++m)
    for (int j = 0; j < size; ++j)
      multiply(rows[m * size + j], j ? band->inputs[j - 1] : raw_responses_[m], resonances.values[m], rows.stride);
  return rows;
}

// Each row of the Jacobian is a sensitivity times a shape.
const NormalEquations& Fit::equations() const {
  if (equations_) return *equations_;
  const int inputs = band->inputs.rows, size = 1 + inputs;
  Dense along = conjugate(shapes) * band->outputs;  // the outputs along each shape, times conj(r)
  multiply(along[0], along[0], conjugate(resonances.values)[0], count() * along.stride);
  const Dense by_inputs = times_adjoint(along, band->inputs), likeness = gram(shapes);
  Dense matrix = with_ridge(products_) - gram(times_adjoint(modal, whitening_)), descent(1, count() * size);
  for (int m = 0; m < count(); ++m) {
    // A participation's scale belongs to the shape, so it is held.
    for (int i = 0; i < inputs; ++i)
      for (int j = 0; j < inputs; ++j)
        matrix[m * size + 1 + i][m * size + 1 + j] +=
            std::conj(participations[m][i]) * participations[m][j] / covariance[m][m].real();
    const Complex by_pole = inner(along[m], raw_responses_[m], along.columns);
    for (int j = 0, a = m * size; j < size; ++j, ++a) {
      const Complex product = j ? by_inputs[m][j - 1] : by_pole;
      descent[0][a] = product - std::conj(sum(count(), [&](int n) { return modal[a][n] * likeness[m][n]; }));
      for (int n = 0; n < count(); ++n)
        for (int b = n * size; b < (n + 1) * size; ++b) matrix[a][b] = matrix[a][b] * likeness[m][n];
    }
  }
  return *(equations_ = NormalEquations{std::move(matrix), std::move(descent)});
}

}  // namespace modalfw::MODALFW_VARIANT::transfer

// The modes of a state-space model. Two poles too close to tell apart are given real shapes.
//
// With A = V L V^-1, the modal responses are x V, and their shapes the rows of V^-1 B. A is a regression on unit
// states, so its rows have the covariance Q = cov(w) / rows. To first order dL = V^-1 dA V on the diagonal, which gives
//     var(pole) = |row of V^-1|^2 v^H Q v,    half of it in the real part and half in the imaginary.
//
// Eigenvectors move by dA over the distance between their poles, so those of a close pair are complex mixtures. The
// shapes of a lightly damped structure are real. So in the real plane that the pair spans, its 2 x 2 block is written
// as mean + [[stretch, shear + twist], [shear - twist, -stretch]], and the three parts are given one phase: then the
// eigenvectors are real. This step is the project's own.
#include "eigenmodes.h"

#include <tuple>

namespace modalfw::MODALFW_VARIANT {
namespace {

// All tuned.
constexpr double kLeastRadius = 0.5;        // of a pole that rings
constexpr double kLeastIndependence = 0.2;  // the volume of a pair's responses in its plane; less is one complex shape
constexpr double kMostTwist = 0.9;          // of the symmetric part; at 1 the two shapes would be the same
constexpr double kBlurred = 8;           // standard deviations between two poles, under which noise mixes their shapes
constexpr double kLeastRealShare = 0.9;  // of a pair's motion that lies in one real plane
constexpr double kLeastSecondShare = 0.02;  // of it, along that plane's lesser axis
constexpr double kRounding = 1e-9;          // in the imaginary part of a real pole; chosen

Eigenmodes described(const StateSpace& model, const Dense& to_modes) {
  const int size = to_modes.rows;
  Dense invertible = to_modes;
  for (int k = 0; k < size; ++k) invertible[k][k] += 1e-13;
  Eigenmodes modes{Array<Complex>(size), Array<double>(size), inverse(std::move(invertible)), {}};
  const Dense moved = model.transition * to_modes, noise = model.noise * to_modes;
  for (int k = 0; k < size; ++k) {
    modes.values[k] = sum(size, [&](int i) { return modes.from_modes[k][i] * moved[i][k]; });
    modes.noise[k] =
        std::max(sum(size, [&](int i) { return (std::conj(to_modes[i][k]) * noise[i][k]).real(); }), 1e-18);
  }
  modes.shapes = modes.from_modes * model.outputs;
  return modes;
}

Complex determinant(const Dense& a) { return a[0][0] * a[1][1] - a[0][1] * a[1][0]; }

// Mixes two columns of `to_modes` so that they have real shapes, and are as near to uncoupled as real shapes allow.
bool give_real_shapes(Dense& to_modes, const Eigenmodes& modes, const int (&pair)[2]) {
  const int size = to_modes.rows, channels = modes.shapes.columns;
  const Dense own(2, size, [&](int k, int i) { return to_modes[i][pair[k]]; }), covariance = conjugate(gram(own));
  const Dense shapes(2, channels, [&](int k, int s) { return modes.shapes[pair[k]][s]; });
  // The real and imaginary parts of the motions of two uncorrelated unit responses.
  const Dense motions = inverse_factor(covariance) * covariance * shapes;
  const Dense parts(4, channels, [&](int k, int s) { return k < 2 ? motions[k][s].real() : motions[k - 2][s].imag(); });
  const Hermitian axes(gram(parts));
  const std::vector<double>& powers = axes.values;
  const double total = powers[0] + powers[1] + powers[2] + powers[3];
  if (!(powers[0] + powers[1] >= kLeastRealShare * total && powers[1] >= kLeastSecondShare * total)) return false;
  const Dense along = times_adjoint(shapes, axes.leading(2) * parts);
  const Dense to_plane(2, 2, [&](int k, int axis) { return along[k][axis] / powers[axis]; });
  if (!(energy(determinant(to_plane)) * determinant(covariance).real() >= kLeastIndependence)) return false;

  const Dense block =
      inverse(to_plane) * Dense(2, 2, [&](int k, int axis) { return modes.values[pair[k]] * to_plane[k][axis]; });
  const Complex a = block[0][0] - block[1][1], b = block[0][1] + block[1][0], c = block[0][1] - block[1][0];
  const Complex turn = std::polar(0.5, -0.5 * std::arg(a * a + b * b));
  const double stretch = (a * turn).real(), shear = (b * turn).real(), most = kMostTwist * std::hypot(stretch, shear);
  const double spread = (std::sqrt(modes.noise[pair[0]]) + std::sqrt(modes.noise[pair[1]])) / 2;
  double twist = (c * turn).real();
  twist *= twist * twist /
           (twist * twist + 2 * spread * spread);  // shrunk by its noise, as only correlated responses need it
  twist = std::clamp(twist, -most, most);
  const double real_block[2][2] = {{stretch, shear + twist}, {shear - twist, -stretch}};
  const Dense turned =
      transpose(to_plane * eigenvectors(Dense(2, 2, [&](int i, int j) { return real_block[i][j]; }))) * own;
  for (int k = 0; k < 2; ++k) {
    const double length = std::sqrt(energy(turned[k], size));
    for (int i = 0; i < size; ++i) to_modes[i][pair[k]] = turned[k][i] / length;
  }
  return true;
}

}  // namespace

Eigenmodes eigenmodes(const StateSpace& model) {
  Dense to_modes = eigenvectors(model.transition);
  Eigenmodes modes = described(model, to_modes);
  const auto rings = [&](int k) {
    return magnitude(modes.values[k]) > kLeastRadius && (!model.real || modes.values[k].imag() > kRounding);
  };
  std::vector<std::tuple<double, int, int>> blurred;
  for (int i = 0; i < to_modes.rows && model.outputs.columns > 1; ++i)
    for (int j = i + 1; j < to_modes.rows && rings(i); ++j) {
      const double distance =
          std::sqrt(energy(modes.values[i] - modes.values[j]) / std::sqrt(modes.noise[i] * modes.noise[j]));
      if (distance < kBlurred && rings(j)) blurred.emplace_back(distance, i, j);
    }
  std::sort(blurred.begin(), blurred.end());
  std::vector<bool> done(to_modes.rows);
  for (const auto& [distance, i, j] : blurred)
    if (!done[i] && !done[j]) done[i] = done[j] = give_real_shapes(to_modes, modes, {i, j});
  return std::count(done.begin(), done.end(), true) ? described(model, to_modes) : std::move(modes);
}

}  // namespace modalfw::MODALFW_VARIANT

// The eigenproblems of algebra.h, by the QR algorithm (Golub and Van Loan, Matrix Computations, 7.5 and 8.3).
#include <limits>
#include <numeric>

#include "algebra.h"

namespace modalfw::MODALFW_VARIANT {
namespace {

constexpr double kEpsilon = std::numeric_limits<double>::epsilon(), kTiny = 1e-150;
constexpr int kMostSweeps = 60;  // for one eigenvalue; three are usual

// A = Z T Z^H with T upper triangular, by Givens rotations alone.
struct Schur {
  explicit Schur(Dense a) : t(std::move(a)), z_adjoint(identity(t.rows)) {
    const int size = t.rows;
    for (int column = 0; column < size; ++column)
      for (int row = size - 1; row > column + 1; --row)
        rotate(row - 1, t[row - 1][column], t[row][column], column, size);
    for (int last = size - 1, sweeps = 0; last > 0;) {
      int first = last;
      while (first && !is_split(first)) --first;
      if (first == last || ++sweeps > kMostSweeps) {
        --last, sweeps = 0;
        continue;
      }
      const Complex shift = sweeps % 10 ? wilkinson_shift(last) : t[last][last] + magnitude(t[last][last - 1]);
      rotate(first, t[first][first] - shift, t[first + 1][first], first, std::min(first + 3, last + 1));
      for (int row = first + 1; row < last; ++row)
        rotate(row, t[row][row - 1], t[row + 1][row - 1], row - 1, std::min(row + 3, last + 1));
    }
  }

  bool is_split(int row) const {
    return !(energy(t[row][row - 1]) > kEpsilon * kEpsilon * (energy(t[row][row]) + energy(t[row - 1][row - 1])));
  }

  // The eigenvalue of the last 2 x 2 block that is nearer its corner.
  Complex wilkinson_shift(int last) const {
    const Complex half = (t[last - 1][last - 1] - t[last][last]) * 0.5;
    const Complex root = std::sqrt(half * half + t[last][last - 1] * t[last - 1][last]);
    return t[last][last] + (energy(half - root) < energy(half + root) ? half - root : half + root);
  }

  // Turns `row` and the next so that (a, b) becomes (r, 0). They are zero before `column`, as their columns from `end`.
  void rotate(int row, Complex a, Complex b, int column, int end) {
    const double length = std::sqrt(energy(a) + energy(b));
    if (length < kTiny) return;
    a *= 1 / length, b *= 1 / length;
    const auto turn = [](Complex& x, Complex& y, Complex c, Complex s) {
      const Complex turned = std::conj(c) * x + std::conj(s) * y;
      y = c * y - s * x, x = turned;
    };
    for (int j = column; j < t.rows; ++j) turn(t[row][j], t[row + 1][j], a, b);
    for (int j = 0; j < t.rows; ++j) turn(z_adjoint[row][j], z_adjoint[row + 1][j], a, b);
    for (int i = 0; i < end; ++i) turn(t[i][row], t[i][row + 1], std::conj(a), std::conj(b));
  }

  Dense t, z_adjoint;
};

// Leaves the eigenvalues in `diagonal`, and the eigenvectors in the rows of `vectors`. `beside[k]` couples k and k + 1.
void diagonalise(std::vector<double>& diagonal, std::vector<double>& beside, Matrix<double>& vectors) {
  const auto is_split = [&](int k) {
    return !(std::abs(beside[k]) > kEpsilon * (std::abs(diagonal[k]) + std::abs(diagonal[k + 1])) + kTiny);
  };
  for (int last = diagonal.size() - 1, sweeps = 0; last > 0;) {
    int first = last;
    while (first && !is_split(first - 1)) --first;
    if (first == last || ++sweeps > kMostSweeps) {
      --last, sweeps = 0;
      continue;
    }
    const double half = (diagonal[last - 1] - diagonal[last]) / 2, square = beside[last - 1] * beside[last - 1];
    double x =
        diagonal[first] - diagonal[last] + square / (half + std::copysign(std::sqrt(half * half + square), half));
    double bulge = beside[first];
    for (int k = first; k < last; ++k) {
      const double length = std::sqrt(x * x + bulge * bulge + kTiny * kTiny), c = x / length, s = bulge / length;
      if (k > first) beside[k - 1] = length;
      const double mixed = s * (diagonal[k + 1] - diagonal[k]) + 2 * c * beside[k];
      diagonal[k] += s * mixed, diagonal[k + 1] -= s * mixed;
      x = beside[k] = c * mixed - beside[k];
      bulge = s * beside[k + 1];
      if (k + 1 < last) beside[k + 1] *= c;
      for (int64_t j = 0; j < vectors.stride; j += kLanes<double>) {
        const Vector<double> upper = load(vectors[k] + j), lower = load(vectors[k + 1] + j);
        store(vectors[k] + j, c * upper + s * lower), store(vectors[k + 1] + j, c * lower - s * upper);
      }
    }
  }
}

}  // namespace

Dense eigenvectors(Dense a) {
  const Schur schur(std::move(a));
  const Dense& t = schur.t;
  Dense solved = identity(t.rows);  // row k is the eigenvector k of T
  for (int k = 0; k < t.rows; ++k) {
    for (int i = k - 1; i >= 0; --i) {
      const Complex gap = t[k][k] - t[i][i], least = kEpsilon * magnitude(t[k][k]) + kTiny;
      const Complex known = sum(k - i, [&](int j) { return t[i][i + 1 + j] * solved[k][i + 1 + j]; });
      solved[k][i] = known / (energy(gap) > energy(least) ? gap : least);
    }
    const double scale = 1 / std::sqrt(energy(solved[k], k + 1));
    for (int i = 0; i <= k; ++i) solved[k][i] *= scale;
  }
  return transpose(solved * conjugate(schur.z_adjoint));
}

// Householder's reflections I - v^H v make the matrix tridiagonal, and `phases_` make that real.
Hermitian::Hermitian(Dense a)
    : values(a.rows), phases_(a.rows, 1), tridiagonal_vectors_(a.rows, a.rows), order_(a.rows) {
  const int size = a.rows;
  std::vector<double> beside(size);
  std::vector<Complex> w(size);
  for (int k = 0; k < size; ++k) {
    values[k] = a[k][k].real(), tridiagonal_vectors_[k][k] = 1;
    const int rest = size - k - 1;
    if (!rest) break;
    Complex* v = a[k] + k + 1;
    const double length = beside[k] = std::sqrt(energy(v, rest)), head = magnitude(v[0]);
    const Complex phase = head > kTiny ? v[0] / head : 1;
    phases_[k + 1] = -phase * phases_[k];
    v[0] += phase * length;
    const double scale = length > kTiny ? 1 / std::sqrt(length * (length + head)) : 0;
    for (int j = 0; j < rest; ++j) v[j] *= scale, w[j] = 0;
    for (int i = 0; i < rest; ++i) add_scaled(w.data(), v[i], a[k + 1 + i] + k + 1, rest);
    add_scaled(w.data(), -0.5 * inner(w.data(), v, rest).real(), v, rest);
    for (int i = 0; i < rest; ++i) {
      add_scaled(a[k + 1 + i] + k + 1, -std::conj(v[i]), w.data(), rest);
      add_scaled(a[k + 1 + i] + k + 1, -std::conj(w[i]), v, rest);
    }
  }
  reflectors_ = std::move(a);
  diagonalise(values, beside, tridiagonal_vectors_);
  std::replace_if(values.begin(), values.end(), [](double value) { return std::isnan(value); }, 0);  // for the sort
  std::iota(order_.begin(), order_.end(), 0);
  std::sort(order_.begin(), order_.end(), [&](int i, int j) { return values[i] > values[j]; });
  std::sort(values.rbegin(), values.rend());
}

Dense Hermitian::leading(int64_t count) const {
  const int size = values.size();
  Dense rows(count, size, [&](int i, int j) { return tridiagonal_vectors_[order_[i]][j] * phases_[j]; });
  for (int k = size - 2; k >= 0; --k)
    for (int i = 0; i < count; ++i) {
      const Complex* v = reflectors_[k] + k + 1;
      add_scaled(rows[i] + k + 1, -inner(rows[i] + k + 1, v, size - k - 1), v, size - k - 1);
    }
  return rows;
}

}  // namespace modalfw::MODALFW_VARIANT

// The sums and products of algebra.h. A vector holds real and imaginary parts in turn, and a tile's sums stay in
// registers.
#include "algebra.h"

namespace modalfw::MODALFW_VARIANT {
namespace {

constexpr int kBlockVectors = kBlockBytes / kVectorBytes, kMixedRows = 6 / kBlockVectors;
constexpr int kDotRows = 3, kDotColumns = 2;
constexpr int kPieceBytes = 4096;  // of each row at a time; it also bounds the rounding of a float's sum

// The rows of A B from `first` on, between two columns.
template <int Count, class Real, class Value = std::complex<Real>>
void mix_rows(const Matrix<Value>& a, const Rows<Value>& b, int64_t first, int64_t from, int64_t to,
              Matrix<Value>& out) {
  const int64_t depth = a.columns;
  for (; first + Count <= a.rows; first += Count)
    for (int64_t column = from; column < to; column += Matrix<Value>::kBlock) {
      Vector<Real> by_real[Count][kBlockVectors] = {}, by_imag[Count][kBlockVectors] = {};
      for (int64_t k = 0; k < depth; ++k) {
        Vector<Real> block[kBlockVectors];
        for (int v = 0; v < kBlockVectors; ++v) block[v] = load(parts(b.starts[k] + column) + v * kLanes<Real>);
        for (int row = 0; row < Count; ++row) {
          const Real* factor = parts(a[first + row] + k);
          for (int v = 0; v < kBlockVectors; ++v) by_real[row][v] += factor[0] * block[v];
          for (int v = 0; v < kBlockVectors; ++v) by_imag[row][v] += factor[1] * block[v];
        }
      }
      for (int row = 0; row < Count; ++row)
        for (int v = 0; v < kBlockVectors; ++v)
          store(parts(out[first + row] + column) + v * kLanes<Real>,
                by_real[row][v] + signs<Real>() * swapped<Real>(by_imag[row][v]));
    }
  if constexpr (Count > 1) mix_rows<Count - 1, Real>(a, b, first, from, to, out);
}

template <class Real, class Value = std::complex<Real>>
Matrix<Value> mixed(const Matrix<Value>& a, const Rows<Value>& b) {
  constexpr int64_t kPiece = kPieceBytes / 4 / sizeof(Value);
  auto out = Matrix<Value>::unfilled(a.rows, b.columns);
  for (int64_t from = 0; from < b.columns; from += kPiece)
    mix_rows<kMixedRows, Real>(a, b, 0, from, std::min(from + kPiece, b.columns), out);
  return out;
}

// Adds to the rows of A B^H from `first` on what lies between two columns. If `lower`, only up to the diagonal.
template <int Count, class Real, class Value = std::complex<Real>>
void dot_rows(const Rows<Value>& a, const Rows<Value>& b, int64_t first, int64_t from, int64_t to, bool lower,
              Dense& out) {
  for (; first + Count <= a.size(); first += Count)
    for (int64_t other = 0; other < (lower ? first + Count : b.size()); other += kDotColumns) {
      const Real *left[Count], *right[kDotColumns];
      for (int i = 0; i < Count; ++i) left[i] = parts(a.starts[first + i]);
      for (int j = 0; j < kDotColumns; ++j) right[j] = parts(b.starts[std::min(other + j, b.size() - 1)]);
      Vector<Real> straight[Count][kDotColumns] = {}, crossed[Count][kDotColumns] = {};
      for (int64_t at = 2 * from; at < 2 * to; at += kLanes<Real>) {
        Vector<Real> own[Count];
        for (int i = 0; i < Count; ++i) own[i] = load(left[i] + at);
        for (int j = 0; j < kDotColumns; ++j) {
          const Vector<Real> pairs = load(right[j] + at);
          for (int i = 0; i < Count; ++i) straight[i][j] += own[i] * pairs;
          for (int i = 0; i < Count; ++i) crossed[i][j] += own[i] * swapped<Real>(pairs);
        }
      }
      for (int i = 0; i < Count; ++i)
        for (int j = 0; j < kDotColumns; ++j) {
          const Complex total(lane_sum<Real>(straight[i][j]), lane_sum<Real>(crossed[i][j] * signs<Real>()));
          if (other + j < b.size()) out[first + i][other + j] += total;
        }
    }
  if constexpr (Count > 1) dot_rows<Count - 1, Real>(a, b, first, from, to, lower, out);
}

template <class Real, class Value = std::complex<Real>>
Dense dotted(const Rows<Value>& a, const Rows<Value>& b, bool hermitian) {
  constexpr int64_t kPiece = kPieceBytes / sizeof(Value);
  Dense out(a.size(), b.size());
  for (int64_t from = 0; from < a.columns; from += kPiece)
    dot_rows<kDotRows, Real>(a, b, 0, from, std::min(from + kPiece, a.columns), hermitian, out);
  for (int64_t i = 0; hermitian && i < out.rows; ++i) {
    out[i][i] = out[i][i].real();
    for (int64_t j = 0; j < i; ++j) out[j][i] = std::conj(out[i][j]);
  }
  return out;
}

}  // namespace

Dense operator*(const Dense& a, const Rows<Complex>& b) { return mixed<double>(a, b); }
Matrix<Complex64> operator*(const Dense& a, const Rows<Complex64>& b) {
  return mixed<float>(Matrix<Complex64>(a.grid()), b);
}
Dense times_adjoint(const Rows<Complex>& a, const Rows<Complex>& b) { return dotted<double>(a, b, false); }
Dense times_adjoint(const Rows<Complex64>& a, const Rows<Complex64>& b) { return dotted<float>(a, b, false); }
Dense gram(const Rows<Complex>& a) { return dotted<double>(a, a, true); }
Dense gram(const Rows<Complex64>& a) { return dotted<float>(a, a, true); }

Dense gram(Grid<const Complex64> a, Span<const float> row_weights) {
  Dense total(a.rows, a.rows);
  in_pieces(a, [&](const Rows<Complex64>& piece, int64_t) { total = std::move(total) + gram(piece); });
  return {a.rows, a.rows, [&](int i, int j) { return total[i][j] * (double(row_weights[i]) * row_weights[j]); }};
}

double energy(const Dense& a) {
  const double* all = parts(a[0]);
  return lane_sum<double>(sum(2 * a.rows * a.stride / kLanes<double>, [&](int64_t v) {
    return load(all + v * kLanes<double>) * load(all + v * kLanes<double>);
  }));
}

Dense unit_rows(Dense a) {
  for (int64_t i = 0; i < a.rows; ++i) {
    const double scale = 1 / (std::sqrt(energy(a[i], a.columns)) + 1e-100);
    for (int64_t j = 0; j < a.columns; ++j) a[i][j] *= scale;
  }
  return a;
}

Dense operator+(Dense a, const Dense& b) {
  add_scaled(a[0], 1, b[0], a.rows * a.stride);
  return a;
}

Dense operator-(Dense a, const Dense& b) {
  add_scaled(a[0], -1, b[0], a.rows * a.stride);
  return a;
}

Dense conjugate(Dense a) {
  std::transform(a[0], a[a.rows], a[0], [](Complex value) { return std::conj(value); });
  return a;
}

Dense transpose(const Dense& a) {
  return Dense(a.columns, a.rows, [&](int64_t i, int64_t j) { return a[j][i]; });
}

Dense adjoint(const Dense& a) { return conjugate(transpose(a)); }

Dense identity(int64_t size) {
  Dense out(size, size);
  for (int64_t i = 0; i < size; ++i) out[i][i] = 1;
  return out;
}

}  // namespace modalfw::MODALFW_VARIANT

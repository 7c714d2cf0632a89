// Complex matrices of a few dozen rows. At that size a call to NumPy or LAPACK costs more than its arithmetic.
#pragma once

#include "complex_lanes.h"

namespace modalfw::MODALFW_VARIANT {

using Dense = Matrix<Complex>;

// Rows that lie anywhere, such as those of several matrices. Each can be read to the end of its last block.
template <class Value>
struct Rows {
  Rows(int64_t columns) : columns(columns) {}
  Rows(const Matrix<Value>& matrix) : Rows(matrix, 0, matrix.rows) {}
  Rows(const Matrix<Value>& matrix, int64_t first, int64_t count) : columns(matrix.columns), starts(count) {
    for (int64_t row = 0; row < count; ++row) starts[row] = matrix[first + row];
  }
  Rows& append(const Rows& others) {
    starts.insert(starts.end(), others.starts.begin(), others.starts.end());
    return *this;
  }
  int64_t size() const { return starts.size(); }

  int64_t columns;
  std::vector<const Value*> starts;
};

// A long series is worked on in pieces that stay in the cache: work(start, count).
template <class Work>
void in_pieces(int64_t length, Work work) {
  constexpr int64_t kPiece = 512;
  for (int64_t start = 0; start < length; start += kPiece) work(start, std::min(kPiece, length - start));
}

// work(rows, start) for pieces of a grid's columns. Only the last is copied, to be padded.
template <class Work>
void in_pieces(Grid<const Complex64> grid, Work work) {
  in_pieces(grid.columns, [&](int64_t start, int64_t count) {
    const Grid<const Complex64> piece{grid.data + start, grid.rows, count, grid.stride};
    if (count % Matrix<Complex64>::kBlock) return work(Rows(Matrix<Complex64>(piece)), start);
    Rows<Complex64> rows(count);
    for (int64_t row = 0; row < grid.rows; ++row) rows.starts.push_back(piece[row]);
    work(rows, start);
  });
}

// A B
Dense operator*(const Dense& a, const Rows<Complex>& b);
Matrix<Complex64> operator*(const Dense& a, const Rows<Complex64>& b);
// A B^H, where A or B is padded with zeros.
Dense times_adjoint(const Rows<Complex>& a, const Rows<Complex>& b);
Dense times_adjoint(const Rows<Complex64>& a, const Rows<Complex64>& b);
// A A^H
Dense gram(const Rows<Complex>& a);
Dense gram(const Rows<Complex64>& a);
Dense gram(Grid<const Complex64> a, Span<const float> row_weights);

Dense operator+(Dense a, const Dense& b);
Dense operator-(Dense a, const Dense& b);
Dense conjugate(Dense a);
Dense transpose(const Dense& a);
Dense adjoint(const Dense& a);
Dense identity(int64_t size);
Dense unit_rows(Dense a);
double energy(const Dense& a);

Dense inverse(Dense a);
// The lower triangular W with W G W^H = I: the inverse of Cholesky's factor.
Dense inverse_factor(Dense gram);
// The row x with x A = b, for a positive definite A.
Dense solve_positive(Dense a, Dense b);
// Columns of unit length.
Dense eigenvectors(Dense a);

// The eigenvalues of a Hermitian matrix, largest first. Its eigenvectors are formed only as far as they are asked for.
class Hermitian {
 public:
  explicit Hermitian(Dense a);
  // The rows u^H for the first `count` values.
  Dense leading(int64_t count) const;

  std::vector<double> values;

 private:
  Dense reflectors_;
  std::vector<Complex> phases_;
  Matrix<double> tridiagonal_vectors_;
  std::vector<int> order_;
};

}  // namespace modalfw::MODALFW_VARIANT

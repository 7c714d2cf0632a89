// What the signal kernels take and return. array_casters.h turns NumPy's arrays into these, and back.
#pragma once

#include <algorithm>
#include <complex>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <vector>

namespace modalfw {

using Complex = std::complex<double>;
using Complex64 = std::complex<float>;

constexpr double kPi = 3.14159265358979323846;

// Python sees a ValueError.
inline void require(bool holds, const char* message) {
  if (!holds) throw std::invalid_argument(message);
}

// Borrowed values [size].
template <class Value>
struct Span {
  Value* data;
  int64_t size;

  Value& operator[](int64_t index) const { return data[index]; }
  Value* begin() const { return data; }
  Value* end() const { return data + size; }
};

// Borrowed values [rows, columns].
template <class Value>
struct Grid {
  Value* data;
  int64_t rows, columns, stride;

  Value* operator[](int64_t row) const { return data + row * stride; }
};

// A vector that Python gets as an array, not as a list.
template <class Value>
struct Array : std::vector<Value> {
  using std::vector<Value>::vector;

  Span<const Value> span() const { return {this->data(), int64_t(this->size())}; }
};

constexpr int kBlockBytes = 64;  // the widest vector

// Each row is padded with zeros to whole blocks, so that loops need no remainder.
template <class Value>
class Matrix {
 public:
  static constexpr int64_t kBlock = kBlockBytes / sizeof(Value);

  Matrix() = default;
  Matrix(int64_t rows, int64_t columns) : Matrix(unfilled(rows, columns)) {
    std::fill_n(data_, rows * stride, Value());
  }
  template <class Entry>
  Matrix(int64_t rows, int64_t columns, Entry entry) : Matrix(unfilled(rows, columns)) {
    for (int64_t i = 0; i < rows; ++i) {
      Value* row = (*this)[i];
      for (int64_t j = 0; j < columns; ++j) row[j] = Value(entry(i, j));
    }
  }
  template <class Other>
  explicit Matrix(Grid<Other> grid)
      : Matrix(grid.rows, grid.columns, [&](int64_t i, int64_t j) { return grid[i][j]; }) {}
  Matrix(const Matrix& other) : Matrix(unfilled(other.rows, other.columns)) {
    std::copy_n(other.data_, rows * stride, data_);
  }
  Matrix(Matrix&&) = default;
  Matrix& operator=(Matrix&&) = default;
  Matrix& operator=(const Matrix& other) { return *this = Matrix(other); }

  // Only the padding is set.
  static Matrix unfilled(int64_t rows, int64_t columns) {
    Matrix made;
    made.rows = rows, made.columns = columns, made.stride = (columns + kBlock - 1) / kBlock * kBlock;
    made.bytes_.reset(new char[rows * made.stride * sizeof(Value) + kBlockBytes]);
    made.data_ =
        reinterpret_cast<Value*>(made.bytes_.get() + -reinterpret_cast<uintptr_t>(made.bytes_.get()) % kBlockBytes);
    for (int64_t row = 1; row <= rows && columns; ++row) std::fill_n(made[row] - kBlock, kBlock, Value());
    return made;
  }

  Value* operator[](int64_t row) { return data_ + row * stride; }
  const Value* operator[](int64_t row) const { return data_ + row * stride; }

  Grid<const Value> grid() const { return {data_, rows, columns, stride}; }
  Matrix block(int64_t row, int64_t column, int64_t height, int64_t width) const {
    return Matrix(Grid<const Value>{(*this)[row] + column, height, width, stride});
  }

  int64_t rows = 0, columns = 0, stride = 0;

 private:
  std::unique_ptr<char[]> bytes_;
  Value* data_ = nullptr;
};

}  // namespace modalfw

// Small symmetric systems, solved by the sweep operator, which adds one unknown at a time.
#pragma once

#include <vector>

namespace modalfw::MODALFW_VARIANT {

class Sweep {
 public:
  explicit Sweep(int size) : size_(size), entries_(size * size) {}

  double& operator()(int row, int column) { return entries_[row * size_ + column]; }

  // After a set of unknowns is swept, their block holds minus its inverse, their rows hold the solutions for the
  // other columns, and the rest holds what they leave unexplained.
  void sweep(int pivot) {
    double* own = &(*this)(pivot, 0);
    const double inverse = 1 / own[pivot];
    for (int row = 0; row < size_; ++row) {
      if (row == pivot) continue;
      double* other = &(*this)(row, 0);
      const double factor = other[pivot] * inverse;
      for (int column = 0; column < size_; ++column) other[column] -= factor * own[column];
      other[pivot] = factor;
    }
    for (int column = 0; column < size_; ++column) own[column] *= inverse;
    own[pivot] = -inverse;
  }

 private:
  int size_;
  std::vector<double> entries_;
};

}  // namespace modalfw::MODALFW_VARIANT

// NumPy's arrays as the types of arrays.h. An argument that is only read is converted if it has another type or order.
#pragma once

#include <pybind11/complex.h>
#include <pybind11/numpy.h>

#include "arrays.h"

namespace pybind11::detail {

// Keeps the array for as long as the call lasts.
template <class Value>
struct borrowed_array {
  using Typed = array_t<std::remove_const_t<Value>, array::forcecast>;

  bool take(handle source, int dimensions) {
    if (!std::is_const_v<Value> && !Typed::check_(source)) return false;
    held = Typed::ensure(source);
    if (!held || held.ndim() != dimensions) return false;
    const ssize_t item = sizeof(Value);
    const bool in_rows =
        (held.shape(dimensions - 1) < 2 || held.strides(dimensions - 1) == item) && held.strides(0) % item == 0;
    if (!std::is_const_v<Value>) return in_rows && held.writeable();
    if (!in_rows) held = array::ensure(held, array::c_style);
    return bool(held);
  }
  Value* first() const { return static_cast<Value*>(const_cast<void*>(held.data())); }

  array held = reinterpret_steal<array>(handle());
};

template <class Value>
struct type_caster<modalfw::Span<Value>> : borrowed_array<Value> {
  PYBIND11_TYPE_CASTER(modalfw::Span<Value>, const_name("array[N]"));

  bool load(handle source, bool) {
    if (!this->take(source, 1)) return false;
    value = {this->first(), this->held.shape(0)};
    return true;
  }
};

template <class Value>
struct type_caster<modalfw::Grid<Value>> : borrowed_array<Value> {
  PYBIND11_TYPE_CASTER(modalfw::Grid<Value>, const_name("array[M, N]"));

  bool load(handle source, bool) {
    if (!this->take(source, 2)) return false;
    value = {this->first(), this->held.shape(0), this->held.shape(1), this->held.strides(0) / ssize_t(sizeof(Value))};
    return true;
  }
};

template <class Value>
struct type_caster<modalfw::Array<Value>> {
  PYBIND11_TYPE_CASTER(modalfw::Array<Value>, const_name("array[N]"));

  static handle cast(const modalfw::Array<Value>& values, return_value_policy, handle) {
    array_t<Value> copy(values.size());
    std::copy(values.begin(), values.end(), copy.mutable_data());
    return copy.release();
  }
};

template <class Value>
struct type_caster<modalfw::Matrix<Value>> {
  PYBIND11_TYPE_CASTER(modalfw::Matrix<Value>, const_name("array[M, N]"));

  static handle cast(const modalfw::Matrix<Value>& matrix, return_value_policy, handle) {
    array_t<Value> copy({matrix.rows, matrix.columns});
    for (int64_t row = 0; row < matrix.rows; ++row)
      std::copy_n(matrix[row], matrix.columns, copy.mutable_data() + row * matrix.columns);
    return copy.release();
  }
};

}  // namespace pybind11::detail

// Binding a kernel. Python passes a pointer as an integer, such as `array.ctypes.data`. The call releases the GIL.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <tuple>

namespace modalfw {

// How an argument arrives from Python: a number as itself, a pointer as an integer, a struct as a tuple of its fields.
template <class Value>
struct Passed {
  using type = Value;
  static Value convert(type value) { return value; }
};

template <class Value>
struct Passed<Value*> {
  using type = uintptr_t;
  static Value* convert(type address) { return reinterpret_cast<Value*>(address); }
};

template <class Struct, class... Fields>
struct AsTuple {
  using type = std::tuple<typename Passed<Fields>::type...>;
  static Struct convert(const type& fields) {
    return std::apply([](const auto&... field) { return Struct{Passed<Fields>::convert(field)...}; }, fields);
  }
};

template <class Value>
struct Passed<const Value&> : Passed<Value> {};

template <template <class> class Kernel, class Result, class... Arguments>
void define(pybind11::module_& module, const char* name, Kernel<Result(Arguments...)> kernel) {
  module.def(
      name,
      [kernel](typename Passed<Arguments>::type... passed) { return kernel(Passed<Arguments>::convert(passed)...); },
      pybind11::call_guard<pybind11::gil_scoped_release>());
}

}  // namespace modalfw

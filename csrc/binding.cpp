// modalfw._native: the kernels, on raw addresses. It links no libtorch, and trusts its Python callers for sizes.
//
// To add a CPU kernel, write csrc/cpu/NAME.cpp with its function in `namespace modalfw::MODALFW_VARIANT`. It is
// compiled once for each vector width (see cpu/simd.h). Then add a line to each list below, and one to _native.pyi:
//     MODALFW_CPU_KERNEL(smooth, double(const double* values, int64_t count))
//     define(module, "smooth", cpu::smooth);
// Python passes a pointer as an integer, such as `array.ctypes.data`. The call releases the GIL.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <functional>
#include <tuple>

#include "cuda/kernels.h"
#include "dispatch.h"
#include "losses.h"
#include "resonance.h"

namespace modalfw {

MODALFW_CPU_KERNEL(reconstruction, void(const Reconstruction&, int threads))
MODALFW_CPU_KERNEL(orthogonality, void(const Orthogonality&, int threads))
MODALFW_CPU_KERNEL(orthogonality_backward, void(const OrthogonalityBackward&, int threads))
MODALFW_CPU_KERNEL(variance_levels, void(const double* energy, int64_t count, double freedom, double penalty, double*))
MODALFW_CPU_KERNEL(weighted_moments,
                   void(const float* series, int width, const float* channels, int channel_count, int64_t length,
                        int lags, const bool* usable, int parts, double* weights, double* gram, double* cross))
MODALFW_CPU_KERNEL(fit_steady_resonance, void(const double* centres, const double* counts, const double* power,
                                              int groups, const Pole* poles, int pole_count, ResonanceFit*))
MODALFW_CPU_KERNEL(fit_changing_resonance,
                   void(const double* signal, const bool* missing, int64_t count, const KnownPole* poles,
                        int pole_count, double noise, double skew, double worthwhile_gain, ResonanceFit*))

namespace {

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

template <>
struct Passed<Dtype> {
  using type = int;
  static Dtype convert(type code) { return Dtype(code); }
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
template <>
struct Passed<Input> : AsTuple<Input, void*, Dtype, int64_t, int64_t> {};
template <>
struct Passed<Axis> : AsTuple<Axis, int64_t, int64_t*> {};
template <>
struct Passed<Responses> : AsTuple<Responses, int64_t, Axis, Axis, Input> {};
template <>
struct Passed<Reconstruction>
    : AsTuple<Reconstruction, int64_t, Axis, Axis, Axis, Input, Input, Input, void*, void*, void*> {};
template <>
struct Passed<Orthogonality> : AsTuple<Orthogonality, Responses, void*, void*> {};
template <>
struct Passed<OrthogonalityBackward> : AsTuple<OrthogonalityBackward, Responses, void*, void*, void*> {};
template <>
struct Passed<cuda::Queue> : AsTuple<cuda::Queue, int, void*> {};

template <template <class> class Kernel, class Result, class... Arguments>
void define(pybind11::module_& module, const char* name, Kernel<Result(Arguments...)> kernel) {
  module.def(
      name,
      [kernel](typename Passed<Arguments>::type... passed) { return kernel(Passed<Arguments>::convert(passed)...); },
      pybind11::call_guard<pybind11::gil_scoped_release>());
}

}  // namespace

PYBIND11_MODULE(_native, module) {
  define(module, "reconstruction", cpu::reconstruction);
  define(module, "orthogonality", cpu::orthogonality);
  define(module, "orthogonality_backward", cpu::orthogonality_backward);
  define(module, "variance_levels", cpu::variance_levels);
  define(module, "weighted_moments", cpu::weighted_moments);
  define(module, "fit_steady_resonance", cpu::fit_steady_resonance);
  define(module, "fit_changing_resonance", cpu::fit_changing_resonance);

  module.def("cpu_variants", cpu_variants);
  module.def("cpu_variant", cpu_variant);
  module.def("set_cpu_variant", set_cpu_variant);
#ifdef _OPENMP
  module.attr("has_openmp") = true;
#else
  module.attr("has_openmp") = false;
#endif
#ifdef MODALFW_CUDA
  module.attr("has_cuda") = true;
  define(module, "cuda_reconstruction_workspace", std::function(cuda::reconstruction_workspace));
  define(module, "cuda_orthogonality_workspace", std::function(cuda::orthogonality_workspace));
  define(module, "cuda_reconstruction", std::function(cuda::reconstruction));
  define(module, "cuda_orthogonality", std::function(cuda::orthogonality));
  define(module, "cuda_orthogonality_backward", std::function(cuda::orthogonality_backward));
#else
  module.attr("has_cuda") = false;
#endif
}

}  // namespace modalfw

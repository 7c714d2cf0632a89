// How the arguments of the loss kernels arrive from Python, and the bindings of those for CUDA.
#pragma once

#include <functional>

#include "cuda/kernels.h"
#include "losses.h"
#include "passing.h"

namespace modalfw {

template <>
struct Passed<Dtype> {
  using type = int;
  static Dtype convert(type code) { return Dtype(code); }
};

template <>
struct Passed<Input> : AsTuple<Input, void*, Dtype, int64_t, int64_t> {};
template <>
struct Passed<Axis> : AsTuple<Axis, int64_t, int64_t*> {};
template <>
struct Passed<Responses> : AsTuple<Responses, int64_t, Axis, Axis, Input> {};
template <>
struct Passed<Reconstruction>
    : AsTuple<Reconstruction, int64_t, Axis, Axis, Axis, Input, Input, Input, void*, void*, void*, double> {};
template <>
struct Passed<Orthogonality> : AsTuple<Orthogonality, Responses, void*, void*> {};
template <>
struct Passed<OrthogonalityBackward> : AsTuple<OrthogonalityBackward, Responses, void*, void*, void*> {};
template <>
struct Passed<cuda::Queue> : AsTuple<cuda::Queue, int, void*> {};

#ifdef MODALFW_CUDA
inline void define_cuda(pybind11::module_& module) {
  define(module, "cuda_version", std::function(cuda::version));
  define(module, "cuda_reconstruction_workspace", std::function(cuda::reconstruction_workspace));
  define(module, "cuda_orthogonality_workspace", std::function(cuda::orthogonality_workspace));
  define(module, "cuda_reconstruction", std::function(cuda::reconstruction));
  define(module, "cuda_rescale", std::function(cuda::rescale));
  define(module, "cuda_orthogonality", std::function(cuda::orthogonality));
  define(module, "cuda_orthogonality_backward", std::function(cuda::orthogonality_backward));
}
#endif

}  // namespace modalfw

// modalfw._native: the kernels, on raw addresses. It links no libtorch, and trusts its Python callers for sizes.
#include <functional>

#include "cuda/kernels.h"
#include "dispatch.h"
#include "dsp.h"
#include "losses.h"
#include "passing.h"

namespace modalfw {

MODALFW_CPU_KERNEL(reconstruction, void(const Reconstruction&, int threads))
MODALFW_CPU_KERNEL(orthogonality, void(const Orthogonality&, int threads))
MODALFW_CPU_KERNEL(orthogonality_backward, void(const OrthogonalityBackward&, int threads))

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
    : AsTuple<Reconstruction, int64_t, Axis, Axis, Axis, Input, Input, Input, void*, void*, void*> {};
template <>
struct Passed<Orthogonality> : AsTuple<Orthogonality, Responses, void*, void*> {};
template <>
struct Passed<OrthogonalityBackward> : AsTuple<OrthogonalityBackward, Responses, void*, void*, void*> {};
template <>
struct Passed<cuda::Queue> : AsTuple<cuda::Queue, int, void*> {};

PYBIND11_MODULE(_native, module) {
  define(module, "reconstruction", cpu::reconstruction);
  define(module, "orthogonality", cpu::orthogonality);
  define(module, "orthogonality_backward", cpu::orthogonality_backward);
  define_dsp(module);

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

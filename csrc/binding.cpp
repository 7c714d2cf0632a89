// modalfw._native: the kernels, on raw addresses. It links no libtorch, and trusts its Python callers for sizes.
#include "dispatch.h"
#include "dsp.h"
#include "loss_binding.h"

namespace modalfw {

MODALFW_CPU_KERNEL(reconstruction, void(const Reconstruction&, int threads))
MODALFW_CPU_KERNEL(orthogonality, void(const Orthogonality&, int threads))
MODALFW_CPU_KERNEL(orthogonality_backward, void(const OrthogonalityBackward&, int threads))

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
  define_cuda(module);
#else
  module.attr("has_cuda") = false;
#endif
}

}  // namespace modalfw

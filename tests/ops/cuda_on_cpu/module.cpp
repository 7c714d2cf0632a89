// The emulated kernels, bound as in modalfw._native.
#include "emulator.h"
#include "loss_binding.h"

PYBIND11_MODULE(emulated_cuda, module) {
  modalfw::define_cuda(module);
  module.def("remove_barrier", emulator::remove_barrier);
}

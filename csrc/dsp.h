// The kernels behind `modalfw.dsp`.
//
// To add a CPU kernel, write csrc/cpu/NAME.cpp with its function in `namespace modalfw::MODALFW_VARIANT`. It is
// compiled once for each vector width (see cpu/simd.h). Then add a line to each list below, and one to _native.pyi:
//     MODALFW_CPU_KERNEL(smooth, double(const double* values, int64_t count))
//     define(module, "smooth", cpu::smooth);
#pragma once

#include "dispatch.h"
#include "passing.h"
#include "resonance.h"

namespace modalfw {

MODALFW_CPU_KERNEL(variance_levels, void(const double* energy, int64_t count, double freedom, double penalty, double*))
MODALFW_CPU_KERNEL(weighted_moments,
                   void(const float* series, int width, const float* channels, int channel_count, int64_t length,
                        int lags, const bool* usable, int parts, double* weights, double* gram, double* cross))
MODALFW_CPU_KERNEL(fit_steady_resonance, void(const double* centres, const double* counts, const double* power,
                                              int groups, const Pole* poles, int pole_count, ResonanceFit*))
MODALFW_CPU_KERNEL(fit_changing_resonance,
                   void(const double* signal, const bool* missing, int64_t count, const KnownPole* poles,
                        int pole_count, double noise, double skew, double worthwhile_gain, ResonanceFit*))

inline void define_dsp(pybind11::module_& module) {
  define(module, "variance_levels", cpu::variance_levels);
  define(module, "weighted_moments", cpu::weighted_moments);
  define(module, "fit_steady_resonance", cpu::fit_steady_resonance);
  define(module, "fit_changing_resonance", cpu::fit_changing_resonance);
}

}  // namespace modalfw

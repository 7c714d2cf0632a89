// The kernels behind `modalfw.dsp`.
//
// To add a CPU kernel, write csrc/cpu/NAME.cpp with its function in `namespace modalfw::MODALFW_VARIANT`. It is
// compiled once for each vector width (see cpu/simd.h). Then add a line to each list below, and one to _native.pyi:
//     MODALFW_CPU_KERNEL(smooth, Array<double>(Span<const double> values, int size))
//     define(module, "smooth", cpu::smooth);
// arrays.h has the types that stand for NumPy's arrays, and cpu/algebra.h the small matrices.
#pragma once

#include "array_casters.h"
#include "dispatch.h"
#include "passing.h"
#include "poles.h"
#include "resonance.h"
#include "transfer_fit.h"

namespace modalfw {

MODALFW_CPU_KERNEL(variance_levels, Array<double>(Span<const double>, double, double))
MODALFW_CPU_KERNEL(remove_trend, std::tuple<double, double>(Span<double>, Span<const bool>))
MODALFW_CPU_KERNEL(resample, void(Span<const float>, double, double, Span<float>))
MODALFW_CPU_KERNEL(fold_band,
                   void(Grid<const Complex64>, int64_t, int64_t, double, Span<const double>, Grid<Complex64>))
MODALFW_CPU_KERNEL(fold_double_band,
                   void(Grid<const Complex>, int64_t, int64_t, double, Span<const double>, Grid<Complex>))
MODALFW_CPU_KERNEL(weighted_moments, Moments(Grid<const Complex64>, int, int, Span<const bool>, bool, bool))
MODALFW_CPU_KERNEL(band_poles,
                   std::optional<BandPoles>(Grid<const Complex64>, Span<const float>, Span<const bool>, bool))
MODALFW_CPU_KERNEL(peak_profiles,
                   PeakProfiles(Grid<const Complex64>, Span<const float>, int64_t, Grid<const Complex>,
                                Span<const double>, Span<const double>, Span<const double>, Grid<Complex64>))
MODALFW_CPU_KERNEL(peak_histories, PeakHistories(Grid<const Complex64>, Span<const double>, Span<const double>))
MODALFW_CPU_KERNEL(untangle, std::array<double, 4>(Grid<const Complex64>, double, Grid<const double>))
MODALFW_CPU_KERNEL(cross_spectra, void(Grid<const Complex64>, Span<const int64_t>, Grid<double>))
MODALFW_CPU_KERNEL(fit_steady_resonance, ResonanceFit::Fields(Span<const double>, Span<const double>,
                                                              Span<const double>, Grid<const double>, double))
MODALFW_CPU_KERNEL(fit_changing_resonance, ResonanceFit::Fields(Span<const Complex>, Span<const bool>,
                                                                Grid<const double>, double, double, double))
MODALFW_CPU_KERNEL(loudness, Loudness(Span<const Complex>, int, double))
MODALFW_CPU_KERNEL(amplification, Array<double>(Span<const Complex>, Complex, int64_t))
MODALFW_CPU_KERNEL(wavering, double(Span<const Complex>, int64_t))
MODALFW_CPU_KERNEL(passing_lines, double(Span<const Complex>, Complex, int))
MODALFW_CPU_KERNEL(local_poles, LocalPoles(Span<const Complex>, Span<const bool>, Span<const Complex>, int))
MODALFW_CPU_KERNEL(resonance_path,
                   std::optional<ResonancePath>(Span<const Complex>, Span<const bool>, int, Span<const int64_t>,
                                                Span<const Complex>, Span<const Complex>, Span<const double>))
MODALFW_CPU_KERNEL(fit_transfer,
                   TransferFit(double, Grid<const Complex>, int, int, int, Span<const Complex>, Grid<const Complex>,
                               Grid<const Complex>, Grid<const Complex>, double, double))

inline void define_dsp(pybind11::module_& module) {
  define(module, "variance_levels", cpu::variance_levels);
  define(module, "remove_trend", cpu::remove_trend);
  define(module, "resample", cpu::resample);
  define(module, "fold_band", cpu::fold_band);
  define(module, "fold_double_band", cpu::fold_double_band);
  define(module, "band_poles", cpu::band_poles);
  define(module, "peak_profiles", cpu::peak_profiles);
  define(module, "weighted_moments", cpu::weighted_moments);
  define(module, "peak_histories", cpu::peak_histories);
  define(module, "untangle", cpu::untangle);
  define(module, "cross_spectra", cpu::cross_spectra);
  define(module, "loudness", cpu::loudness);
  define(module, "amplification", cpu::amplification);
  define(module, "wavering", cpu::wavering);
  define(module, "passing_lines", cpu::passing_lines);
  define(module, "local_poles", cpu::local_poles);
  define(module, "resonance_path", cpu::resonance_path);
  define(module, "fit_steady_resonance", cpu::fit_steady_resonance);
  define(module, "fit_changing_resonance", cpu::fit_changing_resonance);
  define(module, "fit_transfer", cpu::fit_transfer);
}

}  // namespace modalfw

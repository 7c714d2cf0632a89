// The earlier forms of four signal kernels, which take addresses.
#pragma once

namespace modalfw {

template <class Value>
Value* at(uintptr_t address) {
  return reinterpret_cast<Value*>(address);
}

inline void define_by_address(pybind11::module_& module) {
  using A = uintptr_t;
  module.def("variance_levels", [](A energy, int64_t count, double freedom, double penalty, A out) {
    const auto levels = cpu::variance_levels({at<double>(energy), count}, freedom, penalty);
    std::copy(levels.begin(), levels.end(), at<double>(out));
  });
  module.def("fit_steady_resonance", [](A centres, A counts, A power, int groups, A poles, int count, A out) {
    *at<ResonanceFit::Fields>(out) =
        cpu::fit_steady_resonance({at<double>(centres), groups}, {at<double>(counts), groups},
                                  {at<double>(power), groups}, {at<double>(poles), count, 2, 2}, 1e300);
  });
  module.def("fit_changing_resonance", [](A signal, A missing, int64_t size, A poles, int count, double noise,
                                          double skew, double gain, A out) {
    *at<ResonanceFit::Fields>(out) = cpu::fit_changing_resonance({at<Complex>(signal), size}, {at<bool>(missing), size},
                                                                 {at<double>(poles), count, 4, 4}, noise, skew, gain);
  });
  module.def("weighted_moments", [](A series, int width, A channels, int count, int64_t length, int lags, A usable,
                                    int parts, A weights, A gram, A cross) {
    std::vector<Complex64> all(at<Complex64>(series), at<Complex64>(series) + width * length);
    all.insert(all.end(), at<Complex64>(channels), at<Complex64>(channels) + count * length);
    const auto [w, g, c] = cpu::weighted_moments({all.data(), width + count, length, length}, width, lags,
                                                 {at<bool>(usable), length - 2 * lags + 1}, parts == 1, true);
    std::copy(w.begin(), w.end(), at<double>(weights));
    for (int i = 0; i < g.rows; ++i) std::copy_n(g[i], g.rows, at<Complex>(gram) + i * g.rows);
    for (int i = 0; i < c.rows; ++i)
      for (int s = 0; s < count; ++s) at<Complex>(cross)[s * c.rows + i] = std::conj(c[i][s]);
  });
}

}  // namespace modalfw

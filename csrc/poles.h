// What the kernels that find and describe a band's poles give back. modalfw/dsp names the fields.
#pragma once

#include <optional>
#include <tuple>

#include "arrays.h"

namespace modalfw {

using Moments = std::tuple<Array<double>, Matrix<Complex>, Matrix<Complex>>;
using BandPoles = std::tuple<Array<Complex>, Array<double>, Matrix<Complex>, Array<double>, Array<double>,
                             Array<Complex>, Matrix<Complex>, double, double>;
using PeakHistories = std::tuple<Matrix<double>, Array<int64_t>, Matrix<Complex64>>;
using PeakProfiles = std::tuple<Matrix<double>, Matrix<double>>;

}  // namespace modalfw

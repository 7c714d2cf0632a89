// What the fit of a band's transfer gives back. modalfw/dsp/transfer.py names the fields.
#pragma once

#include <tuple>

#include "arrays.h"

namespace modalfw {

using TransferFit =
    std::tuple<Array<Complex>, Array<int64_t>, Matrix<double>, Matrix<Complex>, Matrix<Complex>, Matrix<double>,
               Matrix<Complex>, Matrix<Complex>, Matrix<Complex>, Matrix<Complex>, Matrix<Complex>>;

}  // namespace modalfw

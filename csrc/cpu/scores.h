// The sums over samples that Fisher scoring needs. Lane 0 is the unchanged filter, and lane i + 1 has the i-th free
// parameter nudged.
#pragma once

#include "kalman.h"

namespace modalfw::MODALFW_VARIANT {

template <int Vectors>
struct Sums {
  static constexpr int kWidth = kLanes<double>;

  double cost = 0;
  Lanes gradient[Vectors]{}, information[Vectors * kWidth][Vectors]{}, scatter[Vectors * kWidth][Vectors]{};
};

// For some samples: the whitened derivatives of the innovation's two parts and of its variance, then the cost's.
template <int Vectors>
struct Derivatives {
  static constexpr int kWidth = kLanes<double>, kBatch = 16;

  Lanes rows[kBatch][4][Vectors];
  int count = 0;

  // Each sample counts `weight` times.
  template <bool WithScatter>
  void move_into(Sums<Vectors>& total, int vectors, double weight) {
    for (int v = 0; v < vectors; ++v)
      for (int w = 0; w <= v; ++w) {
        Lanes sums[3 + WithScatter][kWidth] = {};
        for (int n = 0; n < count; ++n)
          for (int part = 0; part < 3 + WithScatter; ++part)
            for (int lane = 0; lane < kWidth; ++lane)
              sums[part][lane] += rows[n][part][v] * reinterpret_cast<const double*>(&rows[n][part][w])[lane];
        for (int lane = 0; lane < kWidth; ++lane) {
          total.information[w * kWidth + lane][v] += weight * (sums[0][lane] + sums[1][lane] + sums[2][lane]);
          if constexpr (WithScatter) total.scatter[w * kWidth + lane][v] += weight * sums[3][lane];
        }
      }
    count = 0;
  }
};

}  // namespace modalfw::MODALFW_VARIANT

// Sums in a fixed order, and the choice of a kernel's instance. No kernel adds floats atomically, so results repeat.
#pragma once

#include <type_traits>

#include "cuda/device.cuh"

namespace modalfw::cuda {

constexpr int kWarp = 32, kWarps = 4, kThreads = kWarp * kWarps;
constexpr unsigned kAllLanes = 0xffffffff;
// The most modes that a thread holds in registers.
constexpr int kMostModes = 16;

// The sum over each `Lanes` neighbouring lanes, in all of them.
template <int Lanes = kWarp, class Real>
__device__ __forceinline__ Real warp_sum(Real value) {
#pragma unroll
  for (int distance = Lanes / 2; distance > 0; distance /= 2) value += __shfl_xor_sync(kAllLanes, value, distance);
  return value;
}

// The sum over the block, in every thread. Between two calls there must be a barrier.
__device__ inline double block_sum(double value) {
  __shared__ double of_warp[kWarps];
  value = warp_sum(value);
  if (threadIdx.x % kWarp == 0) of_warp[threadIdx.x / kWarp] = value;
  __syncthreads();
  value = 0;
  for (int warp = 0; warp < kWarps; ++warp) value += of_warp[warp];
  return value;
}

// One block adds up the parts of a loss.
__device__ inline void write_loss(const double* parts, int64_t count, void* loss) {
  double sum = 0;
#pragma unroll 8
  for (int64_t index = threadIdx.x; index < count; index += kThreads) sum += __ldcg(parts + index);
  sum = block_sum(sum);
  if (threadIdx.x == 0) *static_cast<float*>(loss) = float(sum);
}

// Calls body with a value of the element type.
#pragma nv_exec_check_disable
template <class Body>
MODALFW_SHARED void with_element(Dtype dtype, Body body) {
  if (dtype == Dtype::float16) {
    body(__half{});
  } else if (dtype == Dtype::bfloat16) {
    body(__nv_bfloat16{});
  } else {
    body(float{});
  }
}

// Calls body with the number of modes to hold in registers, as a type.
template <class Body>
void with_held_modes(int64_t modes, Body body) {
  if (modes <= 4) return body(std::integral_constant<int, 4>{});
  if (modes <= 8) return body(std::integral_constant<int, 8>{});
  if (modes <= 12) return body(std::integral_constant<int, 12>{});
  body(std::integral_constant<int, kMostModes>{});
}

}  // namespace modalfw::cuda

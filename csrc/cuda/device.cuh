// Everything that the kernels take from the CUDA runtime, or write in PTX.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <stdexcept>
#include <string>

#include "cuda/kernels.h"

namespace modalfw::cuda {

inline void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  throw std::runtime_error(std::string("A fused CUDA kernel could not start: ") + cudaGetErrorString(status));
}

// Queues a kernel on the tensors' device, and leaves the thread's own device as it was.
template <class... Parameters>
void launch(void (*kernel)(Parameters...), int64_t blocks, int threads, Queue queue, Parameters... arguments) {
  if (blocks > INT32_MAX) throw std::invalid_argument("The batch is too large for the fused CUDA kernels.");
  int previous;
  check(cudaGetDevice(&previous));
  check(cudaSetDevice(queue.device));
  void* addresses[] = {&arguments...};
  const cudaError_t status = cudaLaunchKernel(reinterpret_cast<const void*>(kernel), dim3(unsigned(blocks)),
                                              dim3(threads), addresses, 0, static_cast<cudaStream_t>(queue.stream));
  if (previous != queue.device) cudaSetDevice(previous);
  check(status);
}

// Starts to fill `to`, in shared memory, with `bytes` from global memory and then zeros. Both are aligned to its size.
template <class Block>
__device__ __forceinline__ void copy_async(Block* to, const void* from, int bytes) {
  const unsigned shared = __cvta_generic_to_shared(to);
  if constexpr (sizeof(Block) == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared), "l"(from), "r"(bytes) : "memory");
  } else {
    static_assert(sizeof(Block) == 8);
    asm volatile("cp.async.ca.shared.global [%0], [%1], 8, %2;" ::"r"(shared), "l"(from), "r"(bytes) : "memory");
  }
}

// Closes a batch of this thread's copies.
__device__ __forceinline__ void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits for all but the last `Pending` batches.
template <int Pending>
__device__ __forceinline__ void await_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

}  // namespace modalfw::cuda

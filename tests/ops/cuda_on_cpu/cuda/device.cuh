// Takes the place of csrc/cuda/device.cuh, so that a C++ compiler builds the unchanged .cu files for the CPU.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime_api.h>

#include <cstring>

#include "cuda/kernels.h"
#include "emulator.h"

#undef __shared__
#undef __launch_bounds__
#undef __forceinline__
#define __shared__ static thread_local  // so the emulator finds it all in one place
#define __launch_bounds__(...)
#define __forceinline__ inline
#define __syncthreads() emulator::barrier(__FILE_NAME__, __LINE__)
#define threadIdx emulator::thread
#define blockIdx emulator::block
#define gridDim emulator::grid

// Only one thread runs at a time.
inline void __threadfence() {}
inline unsigned atomicAdd(unsigned* address, unsigned value) { return (*address += value) - value; }

template <class Value>
Value __ldcg(const Value* address) {
  return *address;
}

template <class Value>
Value __shfl_sync(unsigned mask, Value value, int lane) {
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = emulator::shuffle(mask, bits, lane);
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

template <class Value>
Value __shfl_xor_sync(unsigned mask, Value value, int distance) {
  return __shfl_sync(mask, value, threadIdx.x ^ distance);
}

namespace modalfw::cuda {

template <class... Parameters>
void launch(void (*kernel)(Parameters...), int64_t blocks, int threads, Queue, Parameters... arguments) {
  emulator::run(blocks, threads, [&] { kernel(arguments...); });
}

template <class Block>
void copy_async(Block* to, const void* from, int bytes) {
  emulator::copy(to, from, sizeof(Block), bytes);
}

inline void commit_copies() { emulator::commit_copies(); }

template <int Pending>
void await_copies() {
  emulator::await_copies(Pending);
}

}  // namespace modalfw::cuda

// CUDA's model of execution on one CPU thread, made as unkind as the model allows:
//   - blocks, warps and lanes run in a shuffled order, and each as far as the barriers and shuffles let it;
//   - shared memory starts as NaN in every block;
//   - an asynchronous copy spoils its destination at once, and fills it only at the wait that covers it.
// It says nothing about PTX, memory fences, launches, streams or speed.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace emulator {

struct Index {
  unsigned x;
};
extern Index thread, block, grid;

// Throws std::runtime_error if the kernel breaks a rule of CUDA's.
void run(int64_t blocks, int threads, std::function<void()> kernel);

// From now on the barrier at this line does nothing, as if it were deleted. Line 0 restores it.
void remove_barrier(std::string file_name, int line);

// For the threads of a kernel.
void barrier(const char* file_name, int line);
uint64_t shuffle(unsigned mask, uint64_t value, int lane);
void copy(void* to, const void* from, int size, int bytes);
void commit_copies();
void await_copies(int pending);

}  // namespace emulator

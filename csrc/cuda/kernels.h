// The CUDA kernels' entry points. They queue work on the given stream and return: none allocates or waits.
#pragma once

#include "losses.h"

namespace modalfw::cuda {

struct Queue {
  int device;
  void* stream;
};

// Of the CUDA that the kernels were built with, as 1000 major + 10 minor.
int version();

// The bytes of uninitialised device memory that a call needs as its workspace.
int64_t reconstruction_workspace(int64_t records, int64_t nodes, int64_t modes, int64_t length);
int64_t orthogonality_workspace(int64_t records, int64_t modes, int64_t length);

void reconstruction(const Reconstruction& problem, void* workspace, Queue queue);
// Turns a gradient that was found for an `assumed` upstream gradient into that for the true one, a scalar on the device.
// If they agree, as they should, nothing else is read or written. `gradient` is aligned to 16 bytes.
void rescale(float* gradient, int64_t count, const float* upstream, float assumed, Queue queue);
void orthogonality(const Orthogonality& problem, void* workspace, Queue queue);
void orthogonality_backward(const OrthogonalityBackward& problem, Queue queue);

}  // namespace modalfw::cuda

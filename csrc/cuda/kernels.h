// The CUDA kernels' entry points. They queue work on the given stream and return: none allocates or waits.
#pragma once

#include "losses.h"

namespace modalfw::cuda {

struct Queue {
  int device;
  void* stream;
};

// The bytes of uninitialised device memory that a call needs as its workspace.
int64_t reconstruction_workspace(int64_t records, int64_t nodes, int64_t modes, int64_t length);
int64_t orthogonality_workspace(int64_t records, int64_t modes, int64_t length);

void reconstruction(const Reconstruction& problem, void* workspace, Queue queue);
void orthogonality(const Orthogonality& problem, void* workspace, Queue queue);
void orthogonality_backward(const OrthogonalityBackward& problem, Queue queue);

}  // namespace modalfw::cuda

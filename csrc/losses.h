// What the loss kernels are given, on the CPU and on CUDA alike.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define MODALFW_SHARED __host__ __device__ inline
#else
#define MODALFW_SHARED inline
#endif

namespace modalfw {

MODALFW_SHARED int64_t ceil_div(int64_t count, int64_t step) { return (count + step - 1) / step; }
MODALFW_SHARED int64_t clamp_count(int64_t count, int64_t most) { return count < 0 ? 0 : count < most ? count : most; }

// In the order of DTYPES in modalfw/ops/buffers.py.
enum class Dtype { float32, float64, float16, bfloat16 };

// A [records, rows, columns] tensor whose columns are adjacent. Strides count elements.
struct Input {
  const void* data;
  Dtype dtype;
  int64_t record_stride, row_stride;

  MODALFW_SHARED int64_t offset(int64_t record, int64_t row) const { return record * record_stride + row * row_stride; }
  template <class Element>
  MODALFW_SHARED const Element* row(int64_t record, int64_t row) const {
    return static_cast<const Element*>(data) + offset(record, row);
  }
};

// One padded axis of a batch, and how much of it each record uses. Without counts, all of it.
struct Axis {
  int64_t size;
  const int64_t* counts;

  MODALFW_SHARED int64_t used(int64_t record) const { return counts ? clamp_count(counts[record], size) : size; }
};

// Outputs are contiguous, and float32 unless the inputs are float64. Kernels write every element, padding as zero.
struct Reconstruction {
  int64_t records;
  Axis nodes, modes, time;
  Input shapes, responses, target;
  void* loss;
  void* shape_gradient;     // [B, N, P]; both gradients are null when only the loss is wanted
  void* response_gradient;  // [B, P, T]
  double upstream;          // the gradients are those of this times the loss

  // The weight in the loss of one squared residual of this record.
  MODALFW_SHARED double weight(int64_t record) const {
    const double count = double(nodes.used(record)) * double(time.used(record));
    return count > 0 ? 1 / (count * double(records)) : 0;
  }
  MODALFW_SHARED double gradient_factor(int64_t record) const { return 2 * upstream * weight(record); }
};

struct Responses {
  int64_t records;
  Axis modes, time;
  Input values;
};

struct Orthogonality {
  Responses responses;
  void* loss;
  void* mixing;  // [B, P, P + 2], the gradient as a linear map of the responses: see correlation.h
};

struct OrthogonalityBackward {
  Responses responses;
  const void* mixing;
  const void* upstream;  // the scalar gradient of the loss
  void* gradient;        // [B, P, T], of the responses' own dtype
};

}  // namespace modalfw

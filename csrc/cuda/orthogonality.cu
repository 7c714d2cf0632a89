// The mean of (correlation - identity)^2. Forward reads the responses once and leaves a small linear map for each
// record; backward reads them again and applies it. Both are bound by memory.
#include "correlation.h"
#include "cuda/common.cuh"

namespace modalfw::cuda {
namespace {

// A thread has this many columns in flight, a block's width apart.
constexpr int kColumns = 4, kBlockColumns = kThreads * kColumns;
// More modes than a thread holds are split into groups of this size, and a block takes two groups.
constexpr int kGroup = 8;

struct Workspace {
  int64_t span, spans;    // a span's columns, and the spans of a record
  double* losses;         // [B]
  Table<double> scratch;  // [B]
  Table<float> moments;   // [B, spans]
  unsigned* records_done;
};

// Long spans spread the cost of a block's sums, and short ones fill the GPU. The choice depends on the sizes alone.
int64_t choose_span(int64_t records, int64_t length) {
  int64_t span = 8 * kBlockColumns;
  while (span > kBlockColumns && records * ceil_div(length, span) < 1024) span /= 2;
  return span;
}

// Up to `Size` rows of one span, about their centres.
template <class Element, int Size>
struct Rows {
  const Element* data;
  int64_t stride;
  int count, columns;
  float centres[Size];

  // A centre is the mean of 32 samples spread over the span, so an outlier moves it little. Taking that mean about
  // the first sample makes it exact for a constant row. Every warp and block finds the same value.
  __device__ __forceinline__ Rows(const Input& input, int64_t record, int64_t first, int64_t modes, int64_t begin,
                                  int columns)
      : data(input.row<Element>(record, first) + begin),
        stride(input.row_stride),
        count(clamp_count(modes - first, Size)),
        columns(columns) {
    const int column = threadIdx.x % kWarp * columns / kWarp;
#pragma unroll
    for (int p = 0; p < Size; ++p) centres[p] = p < count ? float(data[p * stride + column]) : 0.f;
#pragma unroll
    for (int p = 0; p < Size; ++p) {
      const float first_sample = __shfl_sync(kAllLanes, centres[p], 0);
      centres[p] = first_sample + warp_sum(centres[p] - first_sample) / kWarp;
    }
  }

  __device__ __forceinline__ void read(int column, float (&values)[Size]) const {
#pragma unroll
    for (int p = 0; p < Size; ++p)
      values[p] = p < count && column < columns ? float(data[p * stride + column]) : centres[p];
#pragma unroll
    for (int p = 0; p < Size; ++p) values[p] -= centres[p];
  }
};

// The grid is [B, spans, groups, groups]. Unless `Wide`, there is one group, and only a triangle of it is computed.
template <class Element, int Size, bool Wide>
__global__ void __launch_bounds__(kThreads) find_moments(Responses responses, Workspace workspace, unsigned groups) {
  if (blockIdx.x == 0 && threadIdx.x == 0) *workspace.records_done = 0;
  const unsigned task = blockIdx.x / (groups * groups), record = task / unsigned(workspace.spans);
  const int64_t first_i = blockIdx.x / groups % groups * Size, first_j = blockIdx.x % groups * Size;
  const int64_t modes = responses.modes.used(record), begin = task % unsigned(workspace.spans) * workspace.span;
  const int columns = clamp_count(responses.time.used(record) - begin, workspace.span);
  if (first_j > first_i || first_i >= modes || !columns) return;

  const Rows<Element, Size> left(responses.values, record, first_i, modes, begin, columns);
  const auto right = Wide ? Rows<Element, Size>(responses.values, record, first_j, modes, begin, columns) : left;
  constexpr int kInFlight = Size < kMostModes ? kColumns : kColumns / 2;
  float sums[Size][Size + 1] = {};  // each row's products, then its plain sum
  for (int column = threadIdx.x; column < columns; column += kInFlight * kThreads) {
    float a[kInFlight][Size], b[kInFlight][Size];
#pragma unroll
    for (int k = 0; k < kInFlight; ++k) {
      left.read(column + k * kThreads, a[k]);
      if constexpr (Wide) right.read(column + k * kThreads, b[k]);
    }
#pragma unroll
    for (int k = 0; k < kInFlight; ++k)
#pragma unroll
      for (int i = 0; i < Size; ++i) {
        sums[i][Size] += a[k][i];
#pragma unroll
        for (int j = 0; j < Size; ++j)
          if (Wide || j <= i) sums[i][j] += a[k][i] * (Wide ? b : a)[k][j];
      }
  }

  __shared__ float of_warp[kWarps][Size][Size + 1];
  const Table<float> moments = workspace.moments[task];
#pragma unroll
  for (int i = 0; i < Size; ++i) {
#pragma unroll
    for (int j = 0; j <= Size; ++j) {
      if (!Wide && j > i && j < Size) continue;
      const float sum = warp_sum(sums[i][j]);
      if (threadIdx.x % kWarp == 0) of_warp[threadIdx.x / kWarp][i][j] = sum;
    }
    if (threadIdx.x == 0 && first_j == 0 && i < left.count) moments.centre(first_i + i) = left.centres[i];
  }
  __syncthreads();
  for (int index = threadIdx.x; index < left.count * (Size + 1); index += kThreads) {
    const int i = index / (Size + 1), j = index % (Size + 1);
    if (j == Size ? first_j > 0 : first_j + j > first_i + i) continue;
    float sum = 0;
    for (int warp = 0; warp < kWarps; ++warp) sum += of_warp[warp][i][j];
    (j == Size ? moments.sum(first_i + i) : moments.entry(first_i + i, first_j + j)) = sum;
  }
}

struct WholeBlock {
  __device__ int rank() const { return threadIdx.x; }
  __device__ int size() const { return kThreads; }
  __device__ void wait() const { __syncthreads(); }
};

// A block for each record. The last to finish adds up the loss, in the order of the records.
__global__ void __launch_bounds__(kThreads) join_spans(Orthogonality problem, Workspace workspace) {
  const int64_t record = blockIdx.x;
  const Table<float> mixing{static_cast<float*>(problem.mixing), problem.responses.modes.size};
  const double loss = block_sum(correlate(problem.responses, record, workspace.moments[record * workspace.spans],
                                          workspace.span, workspace.scratch[record], mixing[record], WholeBlock{}));
  __shared__ bool is_last;
  if (threadIdx.x == 0) {
    workspace.losses[record] = loss;
    __threadfence();
    is_last = atomicAdd(workspace.records_done, 1u) == gridDim.x - 1;
    __threadfence();
  }
  __syncthreads();
  if (is_last) write_loss(workspace.losses, gridDim.x, problem.loss);
}

// The grid is [B, tiles, groups]. A block writes `Held` rows of the gradient from all the rows of the responses.
template <class Element, int Held>
__global__ void __launch_bounds__(kThreads) mix_tiles(OrthogonalityBackward problem, unsigned tiles, unsigned groups) {
  const Responses& responses = problem.responses;
  const int64_t record = blockIdx.x / groups / tiles, first = blockIdx.x % groups * Held;
  const int64_t begin = int64_t(blockIdx.x / groups % tiles) * kBlockColumns + threadIdx.x;
  const int64_t modes = responses.modes.used(record), length = responses.time.size;
  const int held = clamp_count(modes - first, Held);
  const int columns = clamp_count(responses.time.used(record) - begin, kBlockColumns);
  const auto mixing = Table<const float>{static_cast<const float*>(problem.mixing), responses.modes.size}[record];
  const float upstream = *static_cast<const float*>(problem.upstream);

  float sums[Held][kColumns];
#pragma unroll
  for (int i = 0; i < Held; ++i)
#pragma unroll
    for (int k = 0; k < kColumns; ++k) sums[i][k] = i < held ? mixing.sum(first + i) : 0.f;
  constexpr int kRowsInFlight = 4;
  for (int64_t first_j = 0; first_j < modes && held && columns; first_j += kRowsInFlight) {
    const int count = clamp_count(modes - first_j, kRowsInFlight);
    const Element* from = responses.values.row<Element>(record, first_j) + begin;
    float values[kRowsInFlight][kColumns];
#pragma unroll
    for (int j = 0; j < kRowsInFlight; ++j)
#pragma unroll
      for (int k = 0; k < kColumns; ++k)
        values[j][k] =
            j < count && k * kThreads < columns ? float(from[j * responses.values.row_stride + k * kThreads]) : 0.f;
#pragma unroll
    for (int j = 0; j < kRowsInFlight; ++j) {
      const float centre = j < count ? mixing.centre(first_j + j) : 0.f;
      const float* weights = &mixing.entry(first_j + j, first);
#pragma unroll
      for (int i = 0; i < Held; ++i) {
        const float weight = j < count && i < held ? weights[i] : 0.f;
#pragma unroll
        for (int k = 0; k < kColumns; ++k) sums[i][k] += weight * (values[j][k] - centre);
      }
    }
  }

  const int rows = clamp_count(responses.modes.size - first, Held), width = clamp_count(length - begin, kBlockColumns);
  Element* to = static_cast<Element*>(problem.gradient) + (record * responses.modes.size + first) * length + begin;
#pragma unroll
  for (int i = 0; i < Held; ++i, to += length)
#pragma unroll
    for (int k = 0; k < kColumns; ++k)
      if (i < rows && k * kThreads < width)
        to[k * kThreads] = Element(i < held && k * kThreads < columns ? upstream * sums[i][k] : 0.f);
}

}  // namespace

int64_t orthogonality_workspace(int64_t records, int64_t modes, int64_t length) {
  const int64_t table = Table<float>{nullptr, modes}.size(), spans = ceil_div(length, choose_span(records, length));
  return records * ((1 + table) * sizeof(double) + spans * table * sizeof(float)) + sizeof(unsigned);
}

void orthogonality(const Orthogonality& problem, void* memory, Queue queue) {
  const Responses& responses = problem.responses;
  const int64_t records = responses.records, modes = responses.modes.size;
  Workspace workspace;
  workspace.span = choose_span(records, responses.time.size);
  workspace.spans = ceil_div(responses.time.size, workspace.span);
  workspace.losses = static_cast<double*>(memory);
  workspace.scratch = {workspace.losses + records, modes};
  workspace.moments = {reinterpret_cast<float*>(workspace.scratch[records].data), modes};
  workspace.records_done = reinterpret_cast<unsigned*>(workspace.moments[records * workspace.spans].data);

  const unsigned groups = modes > kMostModes ? ceil_div(modes, kGroup) : 1;
  with_element(responses.values.dtype, [&](auto element) {
    with_held_modes(modes, [&](auto held) {
      using Element = decltype(element);
      const auto kernel =
          groups > 1 ? find_moments<Element, kGroup, true> : find_moments<Element, decltype(held)::value, false>;
      launch(kernel, records * workspace.spans * groups * groups, kThreads, queue, responses, workspace, groups);
    });
  });
  launch(join_spans, records, kThreads, queue, problem, workspace);
}

void orthogonality_backward(const OrthogonalityBackward& problem, Queue queue) {
  const Responses& responses = problem.responses;
  const unsigned tiles = ceil_div(responses.time.size, kBlockColumns),
                 groups = ceil_div(responses.modes.size, kMostModes);
  with_element(responses.values.dtype, [&](auto element) {
    with_held_modes(responses.modes.size, [&](auto held) {
      launch(mix_tiles<decltype(element), decltype(held)::value>, responses.records * tiles * groups, kThreads, queue,
             problem, tiles, groups);
    });
  });
}

}  // namespace modalfw::cuda

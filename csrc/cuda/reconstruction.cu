// The mean of (shapes @ responses - target)^2 and both its gradients, in one pass over the target.
//
// A block takes 512 columns of one record. Each thread keeps the responses and their gradient at four columns in
// registers and walks down the nodes, so the residual never leaves registers. A sample costs 3 P multiply-adds; at
// P = 12 an H100 needs about as long for those as to read it, so little else may be issued.
//
// The shape gradient is a sum across threads. The eight quads of a warp form a ring, and at each step work on eight
// different nodes: a quad adds its columns to a node's running sums and passes them on. That is P shuffles a step,
// with no further additions. Blocks leave their sums in the workspace (P / 512 of the target) for a second kernel.
#include "cuda/common.cuh"

namespace modalfw::cuda {
namespace {

constexpr int kColumns = 4, kBlockColumns = kThreads * kColumns;
constexpr int kQuad = 4, kRing = kWarp / kQuad;

template <class Element>
struct alignas(kColumns * sizeof(Element)) Four {
  Element at[kColumns];
};

struct Workspace {
  int64_t tiles;      // for each record
  double* losses;     // [B, tiles]
  float* shape_sums;  // [B, tiles, N, P]
};

template <class Element>
__device__ __forceinline__ bool is_aligned(const Element* address) {
  return reinterpret_cast<uintptr_t>(address) % sizeof(Four<Element>) == 0;
}

// The first `count` elements, then zeros.
template <class Element>
__device__ __forceinline__ Four<Element> read_some(const Element* from, int count) {
  Four<Element> values;
#pragma unroll
  for (int k = 0; k < kColumns; ++k) values.at[k] = k < count ? from[k] : Element(0.f);
  return values;
}

// Reads Rows x Columns values of any dtype, with zeros outside `rows` and `columns`. No load waits for another.
template <int Rows, int Columns>
__device__ __forceinline__ void read_block(const Input& input, int64_t offset, int rows, int columns,
                                           float (&values)[Rows][Columns]) {
  with_element(input.dtype, [&](auto element) {
    const auto* from = static_cast<const decltype(element)*>(input.data) + offset;
#pragma unroll
    for (int row = 0; row < Rows; ++row)
#pragma unroll
      for (int k = 0; k < Columns; ++k)
        values[row][k] = row < rows && k < columns ? float(from[row * input.row_stride + k]) : 0.f;
  });
}

// One thread's part of the work. It holds `Held` modes. A record with more is `Wide`: its modes are split among
// blocks, and each of those subtracts the others' modes from the target as it goes.
template <class Element, int Held, bool Wide>
struct Worker {
  // The nodes whose shapes are staged at a time. With the target's stages, a block stays under 48 kB.
  static constexpr int kChunk = Held == 4 ? 128 : 768 / Held;
  static_assert(kChunk % kRing == 0 && kChunk <= kThreads);

  struct Shared {
    Four<Element> target[2][kRing][kThreads];  // a thread reads only what it copied, so these need no barrier
    Four<float> shapes[Held / 4][kChunk];
    Four<float> shape_sums[kWarps][kChunk][Held / 4];
  };

  const Reconstruction& problem;
  Shared& shared;
  const int64_t record, first_mode, column;
  const int64_t nodes = problem.nodes.used(record), modes = problem.modes.used(record);
  const int held = clamp_count(modes - first_mode, Held);
  const int columns = clamp_count(problem.time.used(record) - column, kColumns);
  const int quad = threadIdx.x % kWarp / kQuad;
  // A thread with no columns copies nothing, but from an address that is there.
  const Element* next_target = problem.target.row<Element>(record, 0) + (columns ? column : 0);
  const bool aligned = is_aligned(problem.target.row<Element>(record, 0)) && problem.target.row_stride % kColumns == 0;
  float responses[Held][kColumns] = {}, response_sums[Held][kColumns] = {};
  double squares = 0;

  // Starts to stage the target at the eight nodes from `first`.
  __device__ __forceinline__ void fetch(int64_t first) {
    auto& stage = shared.target[first / kRing % 2];
    if (aligned && first + kRing <= nodes) {
#pragma unroll
      for (int row = 0; row < kRing; ++row, next_target += problem.target.row_stride)
        copy_async(&stage[row][threadIdx.x], next_target, columns * sizeof(Element));
    } else if (first < nodes) {
#pragma unroll
      for (int row = 0; row < kRing; ++row, next_target += problem.target.row_stride) {
        if (aligned && first + row < nodes) {
          copy_async(&stage[row][threadIdx.x], next_target, columns * sizeof(Element));
        } else {
          stage[row][threadIdx.x] = read_some(next_target, first + row < nodes ? columns : 0);
        }
      }
    }
    commit_copies();
  }

  __device__ __forceinline__ void stage_shapes(int64_t chunk) {
    const int64_t node = chunk + threadIdx.x;
    if (threadIdx.x >= kChunk) return;
    float values[1][Held];
    read_block(problem.shapes, problem.shapes.offset(record, node) + first_mode, node < nodes, held, values);
#pragma unroll
    for (int p = 0; p < Held; p += 4)
      shared.shapes[p / 4][threadIdx.x] = {{values[0][p], values[0][p + 1], values[0][p + 2], values[0][p + 3]}};
  }

  __device__ __forceinline__ int node_at(int step) const { return (quad + step) % kRing; }

  // The part of the prediction that other blocks' modes make, for each step of the ring.
  __device__ __forceinline__ void predict_others(int64_t first, float (&others)[kRing][kColumns]) const {
    for (int64_t p = 0; p < modes; ++p) {
      if (p >= first_mode && p < first_mode + Held) continue;
      float response[1][kColumns], shape[1][1];
      read_block(problem.responses, problem.responses.offset(record, p) + column, 1, columns, response);
      read_block(problem.shapes, problem.shapes.offset(record, first + quad) + p, first + quad < nodes, 1, shape);
#pragma unroll
      for (int step = 0; step < kRing; ++step) {
        const float value = __shfl_sync(kAllLanes, shape[0][0], node_at(step) * kQuad);
#pragma unroll
        for (int k = 0; k < kColumns; ++k) others[step][k] += value * response[0][k];
      }
    }
  }

  // One turn of the ring, over the eight nodes from `first`, which is row `staged` of the chunk.
  template <bool Gradients>
  __device__ __forceinline__ void turn(int64_t first, int staged) {
    float others[kRing][kColumns] = {}, sums[Held] = {}, turn_squares = 0;
    if constexpr (Wide) predict_others(first, others);
    await_copies<1>();
#pragma unroll
    for (int step = 0; step < kRing; ++step) {
      const Four<Element> target = shared.target[first / kRing % 2][node_at(step)][threadIdx.x];
      Four<float> shape[Held / 4];
#pragma unroll
      for (int p = 0; p < Held; p += 4) shape[p / 4] = shared.shapes[p / 4][staged + node_at(step)];
      float residual[kColumns];
#pragma unroll
      for (int k = 0; k < kColumns; ++k)
        residual[k] = Wide ? others[step][k] - float(target.at[k]) : -float(target.at[k]);
#pragma unroll
      for (int p = 0; p < Held; ++p)
#pragma unroll
        for (int k = 0; k < kColumns; ++k) residual[k] += shape[p / 4].at[p % 4] * responses[p][k];
#pragma unroll
      for (int k = 0; k < kColumns; ++k) turn_squares += residual[k] * residual[k];
      if constexpr (Gradients) {
#pragma unroll
        for (int p = 0; p < Held; ++p) {
          if (step > 0) sums[p] = __shfl_sync(kAllLanes, sums[p], (threadIdx.x + kQuad) % kWarp);
#pragma unroll
          for (int k = 0; k < kColumns; ++k) {
            response_sums[p][k] += shape[p / 4].at[p % 4] * residual[k];
            sums[p] += residual[k] * responses[p][k];
          }
        }
      }
    }
    squares += turn_squares;
    if constexpr (Gradients) {
#pragma unroll
      for (int p = 0; p < Held; ++p) sums[p] = warp_sum<kQuad>(sums[p]);
      if (threadIdx.x % kQuad == 0) {
        auto& to = shared.shape_sums[threadIdx.x / kWarp][staged + node_at(kRing - 1)];
#pragma unroll
        for (int p = 0; p < Held; p += 4) to[p / 4] = {{sums[p], sums[p + 1], sums[p + 2], sums[p + 3]}};
      }
    }
  }

  __device__ __forceinline__ void write_shape_sums(int64_t chunk, int rows, float* shape_sums) const {
    for (int index = threadIdx.x; index < rows * Held; index += kThreads) {
      const int row = index / Held, p = index % Held;
      float sum = 0;
#pragma unroll
      for (int warp = 0; warp < kWarps; ++warp) sum += shared.shape_sums[warp][row][p / 4].at[p % 4];
      if (p < held) shape_sums[(chunk + row) * problem.modes.size + first_mode + p] = sum;
    }
  }

  // Fills this block's part of `shape_sums` [N, P], unless that is null.
  __device__ __forceinline__ void walk_nodes(float* shape_sums) {
    fetch(0);
    read_block(problem.responses, problem.responses.offset(record, first_mode) + column, held, columns, responses);
    for (int64_t chunk = 0; chunk < nodes; chunk += kChunk) {
      const int rows = clamp_count(nodes - chunk, kChunk);
      stage_shapes(chunk);
      __syncthreads();
      for (int staged = 0; staged < rows; staged += kRing) {
        fetch(chunk + staged + kRing);
        shape_sums ? turn<true>(chunk + staged, staged) : turn<false>(chunk + staged, staged);
      }
      __syncthreads();
      if (shape_sums) write_shape_sums(chunk, rows, shape_sums);
    }
  }

  __device__ __forceinline__ void write_response_gradient() const {
    const float factor = float(problem.gradient_factor(record));
    const int64_t length = problem.time.size;
    const int rows = clamp_count(problem.modes.size - first_mode, Held), width = clamp_count(length - column, kColumns);
    float* to = static_cast<float*>(problem.response_gradient) + (record * problem.modes.size + first_mode) * length;
#pragma unroll
    for (int p = 0; p < Held; ++p, to += length) {
      if (p >= rows) break;
      Four<float> values;
#pragma unroll
      for (int k = 0; k < kColumns; ++k) values.at[k] = p < held && k < columns ? factor * response_sums[p][k] : 0.f;
      if (width == kColumns && is_aligned(to)) {
        *reinterpret_cast<Four<float>*>(to + column) = values;
      } else {
#pragma unroll
        for (int k = 0; k < kColumns; ++k)
          if (k < width) to[column + k] = values.at[k];
      }
    }
  }
};

// The grid is [B, tiles, groups of modes].
template <class Element, int Held, bool Wide>
__global__ void __launch_bounds__(kThreads, Held < kMostModes ? 3 : 2)
    fit_tiles(Reconstruction problem, Workspace workspace, unsigned groups) {
  using Work = Worker<Element, Held, Wide>;
  __shared__ typename Work::Shared shared;
  const unsigned task = Wide ? blockIdx.x / groups : blockIdx.x, group = Wide ? blockIdx.x % groups : 0;
  const unsigned record = task / unsigned(workspace.tiles);
  const int64_t begin = int64_t(task % unsigned(workspace.tiles)) * kBlockColumns;
  Work worker{problem, shared, record, group * Held, begin + threadIdx.x * kColumns};

  if (begin < problem.time.used(record) && (group == 0 || worker.held)) {
    const int64_t entries = problem.nodes.size * problem.modes.size;
    worker.walk_nodes(problem.shape_gradient ? workspace.shape_sums + task * entries : nullptr);
  }
  if (problem.response_gradient) worker.write_response_gradient();
  const double squares = block_sum(worker.squares);
  if (group == 0 && threadIdx.x == 0) workspace.losses[task] = problem.weight(record) * squares;
}

// The first block adds up the loss, and each thread of the others one entry of the shape gradient.
__global__ void __launch_bounds__(kThreads) join_tiles(Reconstruction problem, Workspace workspace) {
  if (blockIdx.x == 0) return write_loss(workspace.losses, problem.records * workspace.tiles, problem.loss);
  const int64_t entries = problem.nodes.size * problem.modes.size;
  const int64_t index = int64_t(blockIdx.x - 1) * kThreads + threadIdx.x, record = index / entries,
                entry = index % entries;
  if (record >= problem.records) return;
  double sum = 0;
  if (entry / problem.modes.size < problem.nodes.used(record) &&
      entry % problem.modes.size < problem.modes.used(record)) {
    const float* parts = workspace.shape_sums + record * workspace.tiles * entries + entry;
    const int64_t tiles = ceil_div(problem.time.used(record), kBlockColumns);
#pragma unroll 8
    for (int64_t tile = 0; tile < tiles; ++tile) sum += parts[tile * entries];
  }
  static_cast<float*>(problem.shape_gradient)[index] = float(problem.gradient_factor(record) * sum);
}

__global__ void __launch_bounds__(kThreads)
    rescale_values(float* values, int64_t count, const float* upstream, float assumed) {
  if (*upstream == assumed) return;
  const float ratio = *upstream / assumed;
  const int64_t thread = int64_t(blockIdx.x) * kThreads + threadIdx.x, whole = count / kColumns;
  for (int64_t index = thread; index < whole; index += int64_t(gridDim.x) * kThreads) {
    Four<float> four = reinterpret_cast<const Four<float>*>(values)[index];
#pragma unroll
    for (int k = 0; k < kColumns; ++k) four.at[k] *= ratio;
    reinterpret_cast<Four<float>*>(values)[index] = four;
  }
  if (thread < count % kColumns) values[whole * kColumns + thread] *= ratio;
}

}  // namespace

int version() { return CUDART_VERSION; }

int64_t reconstruction_workspace(int64_t records, int64_t nodes, int64_t modes, int64_t length) {
  return records * ceil_div(length, kBlockColumns) * (sizeof(double) + nodes * modes * sizeof(float));
}

void reconstruction(const Reconstruction& problem, void* memory, Queue queue) {
  const int64_t modes = problem.modes.size, tiles = ceil_div(problem.time.size, kBlockColumns);
  double* losses = static_cast<double*>(memory);
  const Workspace workspace{tiles, losses, reinterpret_cast<float*>(losses + problem.records * tiles)};
  const unsigned groups = problem.response_gradient ? ceil_div(modes, kMostModes) : 1;
  with_element(problem.target.dtype, [&](auto element) {
    with_held_modes(modes, [&](auto held) {
      using Element = decltype(element);
      const auto kernel =
          modes > kMostModes ? fit_tiles<Element, kMostModes, true> : fit_tiles<Element, decltype(held)::value, false>;
      launch(kernel, problem.records * tiles * groups, kThreads, queue, problem, workspace, groups);
    });
  });
  const int64_t entries = problem.shape_gradient ? problem.records * problem.nodes.size * modes : 0;
  launch(join_tiles, 1 + ceil_div(entries, kThreads), kThreads, queue, problem, workspace);
}

void rescale(float* gradient, int64_t count, const float* upstream, float assumed, Queue queue) {
  constexpr int64_t kMostBlocks = 2048;  // derived: about what an H100 runs at once
  if (const int64_t blocks = clamp_count(ceil_div(count, kBlockColumns), kMostBlocks))
    launch(rescale_values, blocks, kThreads, queue, gradient, count, upstream, assumed);
}

}  // namespace modalfw::cuda

// The two matrix products that both losses are made of, on tiles of time that fit the first-level cache.
#pragma once

#include <algorithm>
#include <memory>
#include <new>
#include <type_traits>

#include "cpu/simd.h"
#include "losses.h"

#ifdef _OPENMP
#include <omp.h>
#endif

#define MODALFW_UNROLL _Pragma("GCC unroll 8")

namespace modalfw::MODALFW_VARIANT {

// A task is one span of one record. Spans do not depend on the number of threads, so neither do the results.
constexpr int64_t kSpan = 2048;
// The columns of a tile, which is also the distance between its rows.
template <class Real>
constexpr int64_t kTile = 1024 / sizeof(Real);
// A tile is worked in strips of this many vectors, and is padded with zeros to a whole strip.
constexpr int kStripVectors = kRegisters == 32 ? 4 : 2;
template <class Real>
constexpr int64_t kStrip = kStripVectors * kLanes<Real>;

// Uninitialised memory that starts on a cache line.
template <class Real>
class Scratch {
 public:
  explicit Scratch(int64_t size) : data_(static_cast<Real*>(::operator new(size * sizeof(Real), kLine))) {}
  Scratch(const Scratch&) = delete;
  ~Scratch() { ::operator delete(data_, kLine); }
  Real* get() const { return data_; }

 private:
  static constexpr std::align_val_t kLine{64};
  Real* data_;
};

// Calls task(index, scratch) for each index, with `scratch_size` elements that are the calling thread's own.
template <class Real, class Task>
void run_tasks(int64_t count, int threads, int64_t scratch_size, Task task) {
  if (count == 1) threads = 1;
  const int64_t stride = ceil_div(scratch_size, 64) * 64;
  const Scratch<Real> scratch(stride * threads);
#ifdef _OPENMP
  if (threads > 1) {
#pragma omp parallel for num_threads(threads) schedule(guided)
    for (int64_t index = 0; index < count; ++index) task(index, scratch.get() + omp_get_thread_num() * stride);
    return;
  }
#endif
  for (int64_t index = 0; index < count; ++index) task(index, scratch.get());
}

// Copies a row into a tile, less `centre`, and pads it.
template <class Real>
inline void pack(const Real* from, int64_t columns, Real centre, Real* to) {
  if (columns % kStrip<Real>) {
    Real* last_strip = to + columns / kStrip<Real> * kStrip<Real>;
    MODALFW_UNROLL for (int v = 0; v < kStripVectors; ++v) store(last_strip + v * kLanes<Real>, Vector<Real>{});
  }
  if (columns < kLanes<Real>) {
    for (int64_t t = 0; t < columns; ++t) to[t] = from[t] - centre;
    return;
  }
  const int64_t last = columns - kLanes<Real>;
  for (int64_t t = 0; t < last; t += kLanes<Real>) store(to + t, load(from + t) - centre);
  store(to + last, load(from + last) - centre);
}

template <int Size, class Body>
inline void with_constant(int64_t size, Body body) {
  if (size == Size) return body(std::integral_constant<int, Size>{});
  if constexpr (Size > 1) with_constant<Size - 1>(size, body);
}

// Calls body(first, size) on blocks of at most `Most`, with the size as a type. The last two blocks are evened out.
template <int Most, class Body>
inline void for_blocks(int64_t count, Body body) {
  for (int64_t first = 0, size; first < count; first += size) {
    const int64_t left = count - first;
    size = left <= Most ? left : left < 2 * Most ? (left + 1) / 2 : Most;
    with_constant<Most>(size, [&](auto constant) { body(first, constant); });
  }
}

// Asks for rows of memory a cache line at a time. The products below take one step in each of their inner iterations,
// so that memory and arithmetic overlap: asking in bursts stalls on the few misses that a core can have in flight.
class Prefetcher {
 public:
  Prefetcher() = default;
  template <class Real>
  Prefetcher(const Real* first, int64_t rows, int64_t stride, int64_t columns)
      : next_(reinterpret_cast<uintptr_t>(first)),
        row_end_(rows > 0 ? next_ + columns * sizeof(Real) : 0),
        rows_(rows),
        stride_(stride * sizeof(Real)),
        width_(columns * sizeof(Real)) {}

  void step() {
    if (__builtin_expect(next_ >= row_end_, 0)) {
      if (rows_ <= 1) return;
      --rows_;
      row_end_ += stride_;
      next_ = row_end_ - width_;
    }
    __builtin_prefetch(reinterpret_cast<const void*>(next_), 0, 2);
    next_ += 64;
  }

 private:
  uintptr_t next_ = 0, row_end_ = 0;
  int64_t rows_ = 0, stride_ = 0, width_ = 0;
};

// A small matrix.
template <class Real>
struct Weights {
  const Real* data;
  int64_t row_stride;
};

// For each of `count` rows i and each vector of columns t:  finish(i, t, start(i, t) + sum_k weights(i, k) tile(k, t)).
template <class Real, class Start, class Finish>
inline void mix_rows(Weights<Real> weights, int64_t count, const Real* tile, int64_t depth, int64_t columns,
                     Prefetcher& prefetcher, Start start, Finish finish) {
  for_blocks<6>(count, [&](int64_t first, auto size) {
    constexpr int kRows = decltype(size)::value;
    Prefetcher ahead = prefetcher;  // a copy stays in registers
    for (int64_t t = 0; t < columns; t += kStrip<Real>) {
      Vector<Real> sums[kRows][kStripVectors];
      MODALFW_UNROLL for (int i = 0; i < kRows; ++i)
        MODALFW_UNROLL for (int v = 0; v < kStripVectors; ++v) sums[i][v] = start(first + i, t + v * kLanes<Real>);
      for (int64_t k = 0; k < depth; ++k) {
        ahead.step();
        Vector<Real> row[kStripVectors];
        MODALFW_UNROLL for (int v = 0; v < kStripVectors; ++v)
          row[v] = load(tile + k * kTile<Real> + t + v * kLanes<Real>);
        MODALFW_UNROLL for (int i = 0; i < kRows; ++i) {
          const Real weight = weights.data[(first + i) * weights.row_stride + k];
          MODALFW_UNROLL for (int v = 0; v < kStripVectors; ++v) sums[i][v] += weight * row[v];
        }
      }
      MODALFW_UNROLL for (int i = 0; i < kRows; ++i)
        MODALFW_UNROLL for (int v = 0; v < kStripVectors; ++v) finish(first + i, t + v * kLanes<Real>, sums[i][v]);
    }
    prefetcher = ahead;
  });
}

// Adds the products of each row i of `left` with each row j of `right` to the vector i * right_count + j of `dots`.
// The caller sums the lanes once, after its last tile. `Lower` skips most of what lies above the diagonal.
template <bool Lower, class Real>
inline void add_dots(const Real* left, int64_t left_count, const Real* right, int64_t right_count, int64_t columns,
                     Prefetcher& prefetcher, Real* dots) {
  for_blocks<kRegisters == 32 ? 6 : 4>(left_count, [&](int64_t first_i, auto size_i) {
    constexpr int kLeft = decltype(size_i)::value;
    for_blocks<kRegisters == 32 ? 4 : 3>(Lower ? first_i + kLeft : right_count, [&](int64_t first_j, auto size_j) {
      constexpr int kRight = decltype(size_j)::value;
      auto dot = [&](int i, int j) { return dots + ((first_i + i) * right_count + first_j + j) * kLanes<Real>; };
      Prefetcher ahead = prefetcher;
      Vector<Real> sums[kLeft][kRight];
      MODALFW_UNROLL for (int i = 0; i < kLeft; ++i)
        MODALFW_UNROLL for (int j = 0; j < kRight; ++j) sums[i][j] = load(dot(i, j));
      for (int64_t t = 0; t < columns; t += kLanes<Real>) {
        ahead.step();
        Vector<Real> row[kRight];
        MODALFW_UNROLL for (int j = 0; j < kRight; ++j) row[j] = load(right + (first_j + j) * kTile<Real> + t);
        MODALFW_UNROLL for (int i = 0; i < kLeft; ++i) {
          const Vector<Real> other = load(left + (first_i + i) * kTile<Real> + t);
          MODALFW_UNROLL for (int j = 0; j < kRight; ++j) sums[i][j] += other * row[j];
        }
      }
      MODALFW_UNROLL for (int i = 0; i < kLeft; ++i)
        MODALFW_UNROLL for (int j = 0; j < kRight; ++j) store(dot(i, j), sums[i][j]);
      prefetcher = ahead;
    });
  });
}

}  // namespace modalfw::MODALFW_VARIANT

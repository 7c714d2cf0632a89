// The two matrix products that both losses are made of, on tiles of time that fit the first-level cache.
#pragma once

#include <algorithm>
#include <type_traits>

#include "cpu/simd.h"
#include "losses.h"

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

// Keeps the compiler from loading a value again for each of its uses.
template <class Value>
inline Value in_register(Value value) {
#ifdef __AVX2__
  asm("" : "+v"(value));
#endif
  return value;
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

// Memory that is wanted soon, in pieces of a tile's width. Each sweep of a product along a tile asks for a few pieces as
// it goes, so that memory and arithmetic overlap: asking in bursts stalls on the few misses that a core can have open.
template <class Real>
class Upcoming {
 public:
  // `idle` is a row that is in the cache, for the sweeps that are left over.
  explicit Upcoming(const Real* idle) : idle_(idle) {}

  void add(const Real* first, int64_t rows, int64_t stride) {
    for (int64_t row = 0; row < rows && count_ < kMost; ++row) pieces_[count_++] = first + row * stride;
  }
  const Real* take() { return taken_ < count_ ? pieces_[taken_++] : idle_; }

 private:
  static constexpr int kMost = 64;
  const Real *pieces_[kMost], *idle_;
  int count_ = 0, taken_ = 0;
};

// What one sweep asks for.
template <class Real, int Pieces>
class Prefetcher {
 public:
  explicit Prefetcher(Upcoming<Real>& upcoming) {
    MODALFW_UNROLL for (int piece = 0; piece < Pieces; ++piece) pieces_[piece] = upcoming.take();
  }

  template <int Columns>
  void ask(int64_t first) const {
    MODALFW_UNROLL for (int piece = 0; piece < Pieces; ++piece)
      MODALFW_UNROLL for (int t = 0; t < Columns; t += 64 / sizeof(Real))
        __builtin_prefetch(pieces_[piece] + first + t, 0, 2);
  }

 private:
  const Real* pieces_[Pieces];
};

// One sweep of `mix_rows`. Inlined, it would share its registers with the caller's loops.
template <int Rows, bool Squares, class Real, class Weight, class Start, class Finish>
[[gnu::noinline]] Real mix_block(int64_t first, Weight weight, const Real* tile, int64_t depth, int64_t columns,
                                 Upcoming<Real>& upcoming, Start start, Finish finish) {
  const Prefetcher<Real, kRegisters == 32 ? 3 : 2> prefetcher(upcoming);
  Vector<Real> squares[2] = {};  // two chains of additions, not one
  for (int64_t t = 0; t < columns; t += kStrip<Real>) {
    prefetcher.template ask<kStrip<Real>>(t);
    Vector<Real> sums[Rows][kStripVectors];
    MODALFW_UNROLL for (int i = 0; i < Rows; ++i)
      MODALFW_UNROLL for (int v = 0; v < kStripVectors; ++v) sums[i][v] = start(first + i, t + v * kLanes<Real>);
#pragma GCC unroll 4
    for (int64_t k = 0; k < depth; ++k) {
      Vector<Real> row[kStripVectors];
      MODALFW_UNROLL for (int v = 0; v < kStripVectors; ++v)
        row[v] = load(tile + k * kTile<Real> + t + v * kLanes<Real>);
      MODALFW_UNROLL for (int i = 0; i < Rows; ++i) {
        const Real factor = weight(first + i, k);
        MODALFW_UNROLL for (int v = 0; v < kStripVectors; ++v) sums[i][v] += factor * row[v];
      }
    }
    MODALFW_UNROLL for (int i = 0; i < Rows; ++i)
      MODALFW_UNROLL for (int v = 0; v < kStripVectors; ++v) {
        finish(first + i, t + v * kLanes<Real>, sums[i][v]);
        if constexpr (Squares) squares[v % 2] += sums[i][v] * sums[i][v];
      }
  }
  return Squares ? lane_sum<Real>(squares[0] + squares[1]) : 0;
}

// For each of `count` rows i and each vector of columns t:  finish(i, t, start(i, t) + sum_k weight(i, k) tile(k, t)).
// With `Squares`, it returns the sum of the squares of those values.
template <bool Squares = false, class Real, class Weight, class Start, class Finish>
inline Real mix_rows(Weight weight, int64_t count, const Real* tile, int64_t depth, int64_t columns,
                     Upcoming<Real>& upcoming, Start start, Finish finish) {
  Real squares = 0;
  for_blocks<kRegisters == 32 ? 6 : 4>(count, [&](int64_t first, auto size) {
    squares += mix_block<decltype(size)::value, Squares>(first, weight, tile, depth, columns, upcoming, start, finish);
  });
  return squares;
}

// One sweep of `add_dots`.
template <int Left, int Right, class Real>
[[gnu::noinline]] void dot_block(const Real* left, const Real* right, int64_t columns, Upcoming<Real>& upcoming,
                                 Real* dots, int64_t stride) {
  const Prefetcher<Real, kRegisters == 32 ? 3 : 1> prefetcher(upcoming);
  Vector<Real> sums[Left][Right];
  MODALFW_UNROLL for (int i = 0; i < Left; ++i)
    MODALFW_UNROLL for (int j = 0; j < Right; ++j) sums[i][j] = load(dots + (i * stride + j) * kLanes<Real>);
#pragma GCC unroll 2
  for (int64_t t = 0; t < columns; t += kLanes<Real>) {
    prefetcher.template ask<kLanes<Real>>(t);
    Vector<Real> row[Left];
    MODALFW_UNROLL for (int i = 0; i < Left; ++i) row[i] = in_register(load(left + i * kTile<Real> + t));
    MODALFW_UNROLL for (int j = 0; j < Right; ++j) {
      const Vector<Real> other = in_register(load(right + j * kTile<Real> + t));
      MODALFW_UNROLL for (int i = 0; i < Left; ++i) sums[i][j] += other * row[i];
    }
  }
  MODALFW_UNROLL for (int i = 0; i < Left; ++i)
    MODALFW_UNROLL for (int j = 0; j < Right; ++j) store(dots + (i * stride + j) * kLanes<Real>, sums[i][j]);
}

// Adds the products of each row i of `left` with each row j of `right` to the vector i * right_count + j of `dots`.
// The caller sums the lanes once, after its last tile. `Lower` skips most of what lies above the diagonal.
template <bool Lower, class Real>
inline void add_dots(const Real* left, int64_t left_count, const Real* right, int64_t right_count, int64_t columns,
                     Upcoming<Real>& upcoming, Real* dots) {
  for_blocks<kRegisters == 32 ? 6 : 3>(left_count, [&](int64_t i, auto size_i) {
    constexpr int kLeft = decltype(size_i)::value;
    for_blocks<4>(Lower ? i + kLeft : right_count, [&](int64_t j, auto size_j) {
      dot_block<kLeft, decltype(size_j)::value>(left + i * kTile<Real>, right + j * kTile<Real>, columns, upcoming,
                                                dots + (i * right_count + j) * kLanes<Real>, right_count);
    });
  });
}

}  // namespace modalfw::MODALFW_VARIANT

// Vectors of the width that this source is being compiled for. Every file in csrc/cpu is compiled once for each
// width, with MODALFW_VARIANT as the name of its namespace.
#pragma once

#include <cstdint>
#include <cstring>

namespace modalfw::MODALFW_VARIANT {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64, kRegisters = 32;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32, kRegisters = 16;
#elif defined(__aarch64__)
constexpr int kVectorBytes = 16, kRegisters = 32;
#else
constexpr int kVectorBytes = 16, kRegisters = 16;
#endif

template <class Real, int Bytes>
struct VectorOf {
  typedef Real type __attribute__((vector_size(Bytes)));
  typedef Real unaligned __attribute__((vector_size(Bytes), aligned(sizeof(Real))));
};

// Takes the usual arithmetic, with scalars too, and [lane].
template <class Real>
using Vector = typename VectorOf<Real, kVectorBytes>::type;

template <class Real>
constexpr int kLanes = kVectorBytes / sizeof(Real);

template <class Real>
inline Vector<Real> broadcast(Real value) {
  return value - Vector<Real>{};
}

template <class Real>
inline Vector<Real> load(const Real* from) {
  return *reinterpret_cast<const typename VectorOf<Real, kVectorBytes>::unaligned*>(from);
}

template <class Real>
inline void store(Real* to, Vector<Real> value) {
  *reinterpret_cast<typename VectorOf<Real, kVectorBytes>::unaligned*>(to) = value;
}

// The sum of the lanes, by halves.
template <class Real, int Bytes = kVectorBytes>
inline Real lane_sum(typename VectorOf<Real, Bytes>::type value) {
  if constexpr (Bytes == 2 * sizeof(Real)) {
    return value[0] + value[1];
  } else {
    typename VectorOf<Real, Bytes / 2>::type halves[2];
    std::memcpy(halves, &value, Bytes);
    return lane_sum<Real, Bytes / 2>(halves[0] + halves[1]);
  }
}

}  // namespace modalfw::MODALFW_VARIANT

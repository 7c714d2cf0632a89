// Choosing, at run time, among the builds of a CPU kernel for each vector width.
#pragma once

#include <algorithm>
#include <atomic>
#include <stdexcept>
#include <string>
#include <vector>

#ifdef MODALFW_X86
#include <cpuid.h>
#endif

namespace modalfw {

// The variants that this processor runs, narrowest first. The features match the flags in setup.py.
inline std::vector<std::string> cpu_variants() {
  std::vector<std::string> names{"portable"};
#ifdef MODALFW_X86
  // Not __builtin_cpu_supports, whose library some compilers lack. The bits are those of Intel's manual, volume 1.
  const auto has = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };
  unsigned features, saved_registers, unused;
  if (!__get_cpuid(1, &unused, &unused, &features, &unused) || !has(features, bit_OSXSAVE | bit_AVX | bit_FMA))
    return names;
  asm volatile("xgetbv" : "=a"(saved_registers), "=d"(unused) : "c"(0));  // those that the system saves
  if (!__get_cpuid_count(7, 0, &unused, &features, &unused, &unused)) return names;
  if (!has(saved_registers, 0x06) || !has(features, bit_AVX2)) return names;
  names.push_back("avx2");
  if (has(saved_registers, 0xe6) && has(features, bit_AVX512F | bit_AVX512DQ | bit_AVX512VL | bit_AVX512BW))
    names.push_back("avx512");
#endif
  return names;
}

inline std::atomic<size_t> chosen_variant{cpu_variants().size() - 1};

inline std::string cpu_variant() { return cpu_variants()[chosen_variant]; }

inline void set_cpu_variant(const std::string& name) {
  const auto names = cpu_variants();
  const auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) throw std::invalid_argument("This processor runs no kernel variant '" + name + "'.");
  chosen_variant = found - names.begin();
}

// One kernel's variants, called like any of them.
template <class Signature>
struct Dispatched;

template <class Result, class... Arguments>
struct Dispatched<Result(Arguments...)> {
  Result (*variants[3])(Arguments...);

  Result operator()(Arguments... arguments) const { return variants[chosen_variant](arguments...); }
};

}  // namespace modalfw

// Declares each variant of the kernel `name` of this function type, and `cpu::name`, which calls the chosen one.
#define MODALFW_DECLARE_VARIANT(variant, name, ...) \
  namespace variant {                               \
  using name##_signature = __VA_ARGS__;             \
  name##_signature name;                            \
  }
#ifdef MODALFW_X86
#define MODALFW_VARIANTS(name) portable::name, avx2::name, avx512::name
#else
#define MODALFW_VARIANTS(name) portable::name
#endif
#define MODALFW_CPU_KERNEL(name, ...)                               \
  MODALFW_DECLARE_VARIANT(portable, name, __VA_ARGS__)              \
  MODALFW_DECLARE_VARIANT(avx2, name, __VA_ARGS__)                  \
  MODALFW_DECLARE_VARIANT(avx512, name, __VA_ARGS__)                \
  namespace cpu {                                                   \
  constexpr Dispatched<__VA_ARGS__> name{{MODALFW_VARIANTS(name)}}; \
  }

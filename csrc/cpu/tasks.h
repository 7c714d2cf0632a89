// Sharing tasks among threads: torch's own where the build has OpenMP, or else threads that last for the call.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <new>
#include <system_error>
#include <thread>
#include <vector>

#ifdef _OPENMP
#include <omp.h>
#endif

namespace modalfw::MODALFW_VARIANT {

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

// Calls task(index, thread) for each index.
template <class Task>
void share_out(int64_t count, int threads, Task task) {
#ifdef _OPENMP
#pragma omp parallel for num_threads(threads) schedule(guided)
  for (int64_t index = 0; index < count; ++index) task(index, omp_get_thread_num());
#else
  constexpr std::chrono::microseconds kWorthAThread{200};  // chosen: a few times what it takes to start one
  const auto began = std::chrono::steady_clock::now();
  task(0, 0);
  const int64_t worthwhile = (std::chrono::steady_clock::now() - began) * (count - 1) / kWorthAThread;
  std::atomic<int64_t> next{1};
  const auto work = [&](int thread) {
    for (int64_t index; (index = next++) < count;) task(index, thread);
  };
  std::vector<std::thread> helpers;
  helpers.reserve(threads);
  try {
    for (int thread = 1; thread < std::min<int64_t>({threads, worthwhile, count - 1}); ++thread)
      helpers.emplace_back(work, thread);
  } catch (const std::system_error&) {  // the system gives no more, so fewer do the work
  }
  work(0);
  for (auto& helper : helpers) helper.join();
#endif
}

// Calls task(index, scratch) for each index, with `scratch_size` elements that are the calling thread's own.
template <class Real, class Task>
void run_tasks(int64_t count, int threads, int64_t scratch_size, Task task) {
  if (count < 2) threads = 1;
  const int64_t stride = (scratch_size + 63) / 64 * 64;
  const Scratch<Real> scratch(stride * threads);
  if (threads > 1)
    return share_out(count, threads, [&](int64_t index, int thread) { task(index, scratch.get() + thread * stride); });
  for (int64_t index = 0; index < count; ++index) task(index, scratch.get());
}

}  // namespace modalfw::MODALFW_VARIANT

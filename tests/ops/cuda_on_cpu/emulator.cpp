// Each CUDA thread is a fibre. ucontext only starts them: its switch makes a system call, and a shuffle takes 64 switches.
#include "emulator.h"

#include <link.h>
#include <ucontext.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>
#include <stdexcept>
#include <vector>

namespace emulator {

Index thread, block, grid;

namespace {

constexpr int kWarp = 32, kMostThreads = 1024, kStackBytes = 1 << 16, kNan = 0xff;

using Place = void* [5];  // for __builtin_setjmp
enum class State { ready, shuffling, waiting, done };

struct Copy {
  void* to;
  const void* from;
  int size, bytes, batch;
};

struct Fibre {
  Place place;
  State state;
  uint64_t sent, received;
  int lane, barrier_line, batch;
  std::vector<Copy> copies;
};

Fibre fibres[kMostThreads];
alignas(64) char stacks[kMostThreads][kStackBytes + 64];  // the odd size spreads them over the cache
Place scheduler;
std::function<void()> running;
const char* fault;
std::mt19937 dice;
std::string removed_file;
int removed_line = 0;

[[gnu::noipa]] void jump(Place to) { __builtin_longjmp(to, 1); }

[[gnu::noipa]] void switch_over(Place from, Place to) {
  if (!__builtin_setjmp(from)) jump(to);
}

Fibre& current() { return fibres[thread.x]; }

void pause(State state) {
  current().state = state;
  switch_over(current().place, scheduler);
}

// An exception cannot leave a fibre, so the scheduler throws it.
void require(bool rule, const char* breach) {
  if (rule) return;
  fault = breach;
  pause(State::done);
}

[[noreturn]] void fail(const char* breach) {
  throw std::runtime_error("Block " + std::to_string(block.x) + " has " + breach + ".");
}

void serve_blocks() {
  for (;;) {
    pause(State::done);
    running();
    require(current().copies.empty(), "a thread that ends with copies in flight");
  }
}

[[gnu::noipa]] void start_fibre() {
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = stacks[thread.x];
  context.uc_stack.ss_size = sizeof stacks[0];
  makecontext(&context, serve_blocks, 0);
  current().copies.clear();
  if (!__builtin_setjmp(scheduler)) setcontext(&context);
}

// This library's thread-local data.
struct SharedMemory {
  void* data = nullptr;
  size_t size = 0;

  SharedMemory() {
    static thread_local volatile char ours;
    ours = 0;  // the first use allocates it all
    dl_iterate_phdr(
        [](dl_phdr_info* library, size_t, void* self) {
          const uintptr_t offset = uintptr_t(&ours) - uintptr_t(library->dlpi_tls_data);
          for (auto* part = library->dlpi_phdr; part < library->dlpi_phdr + library->dlpi_phnum; ++part)
            if (part->p_type == PT_TLS && offset < part->p_memsz) {
              static_cast<SharedMemory*>(self)->data = library->dlpi_tls_data;
              static_cast<SharedMemory*>(self)->size = part->p_memsz;
            }
          return 0;
        },
        this);
    if (!data) throw std::logic_error("The emulator cannot find its shared memory.");
  }
};

std::vector<unsigned> shuffled(int64_t count) {
  std::vector<unsigned> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), dice);
  return order;
}

// Until each of its lanes has ended or waits at a barrier.
void run_warp(unsigned first) {
  for (Fibre* lanes = fibres + first;;) {
    int shuffling = 0;
    for (unsigned lane = 0, order = dice() % kWarp; lane < kWarp; ++lane) {
      thread.x = first + (lane ^ order);
      if (current().state == State::ready) switch_over(scheduler, current().place);
      if (fault) fail(fault);
      shuffling += current().state == State::shuffling;
    }
    if (!shuffling) return;
    if (shuffling < kWarp) fail("a shuffle that some lanes miss");
    for (Fibre* one = lanes; one < lanes + kWarp; ++one) one->received = lanes[one->lane].sent, one->state = State::ready;
  }
}

void run_block(int threads) {
  const auto has_ended = [](const Fibre& one) { return one.state == State::done; };
  const auto waits_with_first = [](const Fibre& one) {
    return one.state == State::waiting && one.barrier_line == fibres[0].barrier_line;
  };
  for (;;) {
    for (int index = 0; index < threads; ++index) fibres[index].state = State::ready;
    for (unsigned warp : shuffled(threads / kWarp)) run_warp(warp * kWarp);
    if (std::all_of(fibres, fibres + threads, has_ended)) return;
    if (!std::all_of(fibres, fibres + threads, waits_with_first)) fail("a barrier that some threads miss");
  }
}

}  // namespace

void run(int64_t blocks, int threads, std::function<void()> kernel) {
  if (blocks < 1 || blocks > INT32_MAX || threads < 1 || threads > kMostThreads || threads % kWarp)
    throw std::runtime_error("A kernel was launched with no blocks, too many, or a broken warp.");
  running = kernel, fault = nullptr, grid.x = blocks;
  for (thread.x = 0; thread.x < unsigned(threads); ++thread.x) start_fibre();
  const SharedMemory shared;
  for (unsigned index : shuffled(blocks)) {
    block.x = index;
    std::memset(shared.data, kNan, shared.size);
    run_block(threads);
  }
}

void remove_barrier(std::string file_name, int line) { removed_file = file_name, removed_line = line; }

void barrier(const char* file_name, int line) {
  if (line == removed_line && file_name == removed_file) return;
  current().barrier_line = line;
  pause(State::waiting);
}

uint64_t shuffle(unsigned mask, uint64_t value, int lane) {
  require(mask == 0xffffffff, "a shuffle among only some lanes, which is not emulated");
  current().sent = value, current().lane = lane % kWarp;
  pause(State::shuffling);
  return current().received;
}

void copy(void* to, const void* from, int size, int bytes) {
  require(uintptr_t(to) % size == 0 && uintptr_t(from) % size == 0, "a copy that is not aligned");
  require(bytes >= 0 && bytes <= size, "a copy of too many bytes");
  std::memset(to, kNan, size);
  current().copies.push_back({to, from, size, bytes, current().batch});
}

void commit_copies() { ++current().batch; }

void await_copies(int pending) {
  auto& copies = current().copies;
  auto next = copies.begin();
  for (; next != copies.end() && next->batch < current().batch - pending; ++next) {
    std::memset(next->to, 0, next->size);
    std::memcpy(next->to, next->from, next->bytes);
  }
  copies.erase(copies.begin(), next);
}

}  // namespace emulator

// The mean of (correlation - identity)^2. Forward reads the responses once and leaves a small linear map for each
// record; backward applies it. No centred or normalised copy of the responses is stored.
#include <atomic>
#include <vector>

#include "correlation.h"
#include "cpu/tasks.h"
#include "cpu/tiles.h"

namespace modalfw::MODALFW_VARIANT {
namespace {

struct Alone {
  int rank() const { return 0; }
  int size() const { return 1; }
  void wait() const {}
};

// The sum of values - centre.
template <class Real>
Real sum_about(const Real* values, int64_t count, Real centre) {
  Vector<Real> sums[4] = {};
  int64_t t = 0;
  for (; t + 4 * kLanes<Real> <= count; t += 4 * kLanes<Real>)
    MODALFW_UNROLL for (int v = 0; v < 4; ++v) sums[v] += load(values + t + v * kLanes<Real>) - centre;
  for (; t + kLanes<Real> <= count; t += kLanes<Real>) sums[0] += load(values + t) - centre;
  Real sum = lane_sum<Real>((sums[0] + sums[1]) + (sums[2] + sums[3]));
  for (; t < count; ++t) sum += values[t] - centre;
  return sum;
}

template <class Real>
void find_moments(const Responses& responses, int64_t record, int64_t begin, Table<Real> moments, Real* scratch) {
  const int64_t modes = responses.modes.used(record), columns = clamp_count(responses.time.used(record) - begin, kSpan);
  if (!columns) return;
  auto row = [&](int64_t p) { return responses.values.row<Real>(record, p) + begin; };
  for (int64_t p = 0; p < modes; ++p) {
    // Summing about the first sample makes the centre of a constant row exact.
    moments.centre(p) = *row(p) + sum_about(row(p), columns, *row(p)) / Real(columns);
    moments.sum(p) = sum_about(row(p), columns, moments.centre(p));
  }
  Upcoming<Real> nothing(scratch);
  Real *tile = scratch, *dots = scratch + modes * kTile<Real>;
  std::fill_n(dots, modes * modes * kLanes<Real>, Real(0));
  for (int64_t t = 0; t < columns; t += kTile<Real>) {
    const int64_t width = std::min(kTile<Real>, columns - t);
    for (int64_t p = 0; p < modes; ++p) pack(row(p) + t, width, moments.centre(p), tile + p * kTile<Real>);
    add_dots<true>(tile, modes, tile, modes, width, nothing, dots);
  }
  for (int64_t i = 0; i < modes; ++i)
    for (int64_t j = 0; j <= i; ++j) moments.entry(i, j) = lane_sum<Real>(load(dots + (i * modes + j) * kLanes<Real>));
}

template <class Real>
void forward(const Orthogonality& problem, int threads) {
  const Responses& responses = problem.responses;
  const int64_t modes = responses.modes.size, spans = ceil_div(responses.time.size, kSpan);
  const Table<Real> mixing{static_cast<Real*>(problem.mixing), modes};
  const Scratch<Real> span_storage(responses.records * spans * mixing.size());
  const Scratch<double> record_storage(responses.records * mixing.size());
  const Table<Real> moments{span_storage.get(), modes};
  const Table<double> correlations{record_storage.get(), modes};
  std::vector<std::atomic<int64_t>> spans_done(responses.records);
  std::vector<double> losses(responses.records);
  const int64_t scratch_size = modes * (kTile<Real> + modes * kLanes<Real>);
  run_tasks<Real>(responses.records * spans, threads, scratch_size, [&](int64_t task, Real* scratch) {
    const int64_t record = task / spans;
    find_moments(responses, record, task % spans * kSpan, moments[task], scratch);
    if (++spans_done[record] < spans) return;
    // The thread that finishes a record's last span joins them, so the threads meet only once.
    losses[record] =
        correlate(responses, record, moments[record * spans], kSpan, correlations[record], mixing[record], Alone{});
  });
  double loss = 0;
  for (double part : losses) loss += part;
  *static_cast<Real*>(problem.loss) = Real(loss);
}

template <class Real>
void mix_span(const OrthogonalityBackward& problem, int64_t record, int64_t begin, Real* scratch) {
  const Responses& responses = problem.responses;
  const int64_t modes = responses.modes.used(record), columns = clamp_count(responses.time.used(record) - begin, kSpan);
  const int64_t length = responses.time.size;
  const auto mixing = Table<const Real>{static_cast<const Real*>(problem.mixing), responses.modes.size}[record];
  const Real upstream = *static_cast<const Real*>(problem.upstream);
  Real* gradient = static_cast<Real*>(problem.gradient) + record * responses.modes.size * length + begin;
  Upcoming<Real> nothing(scratch);
  Real *tile = scratch, *spare = scratch + modes * kTile<Real>;

  for (int64_t t = 0; t < columns; t += kTile<Real>) {
    const int64_t width = std::min(kTile<Real>, columns - t);
    for (int64_t p = 0; p < modes; ++p)
      pack(responses.values.row<Real>(record, p) + begin + t, width, mixing.centre(p), tile + p * kTile<Real>);
    const bool overhangs = width % kStrip<Real>;
    Real* to = overhangs ? spare : gradient + t;
    const int64_t stride = overhangs ? kTile<Real> : length;
    mix_rows(
        [=](int64_t p, int64_t k) { return mixing.entry(p, k); }, modes, tile, modes, width, nothing,
        [=](int64_t p, int64_t) { return broadcast(mixing.sum(p)); },
        [=](int64_t p, int64_t column, Vector<Real> value) { store(to + p * stride + column, upstream * value); });
    for (int64_t p = 0; p < modes && overhangs; ++p) std::copy_n(spare + p * stride, width, gradient + p * length + t);
  }
  for (int64_t p = 0; p < responses.modes.size; ++p) {
    Real* row = gradient + p * length;
    std::fill(row + (p < modes ? columns : 0), row + std::min(kSpan, length - begin), Real(0));
  }
}

template <class Real>
void backward(const OrthogonalityBackward& problem, int threads) {
  const Responses& responses = problem.responses;
  const int64_t spans = ceil_div(responses.time.size, kSpan), scratch_size = 2 * responses.modes.size * kTile<Real>;
  run_tasks<Real>(responses.records * spans, threads, scratch_size, [&](int64_t task, Real* scratch) {
    mix_span(problem, task / spans, task % spans * kSpan, scratch);
  });
}

}  // namespace

void orthogonality(const Orthogonality& problem, int threads) {
  (problem.responses.values.dtype == Dtype::float64 ? forward<double> : forward<float>)(problem, threads);
}

void orthogonality_backward(const OrthogonalityBackward& problem, int threads) {
  (problem.responses.values.dtype == Dtype::float64 ? backward<double> : backward<float>)(problem, threads);
}

}  // namespace modalfw::MODALFW_VARIANT

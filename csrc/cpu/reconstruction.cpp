// The mean of (shapes @ responses - target)^2 and both its gradients, in one pass over the target.
// The residual exists only as one panel of nodes by one tile of time: 12 kB a thread, in place of B x N x T.
#include <vector>

#include "cpu/tiles.h"

namespace modalfw::MODALFW_VARIANT {
namespace {

constexpr int64_t kPanel = 12;

// One span of one record.
template <class Real>
class Span {
 public:
  static int64_t scratch_size(int64_t modes) { return kPanel * kWidth + modes * (2 * kSpan + kPanel * kLanes<Real>); }

  Span(const Reconstruction& problem, int64_t record, int64_t begin, Real* scratch)
      : problem_(problem),
        record_(record),
        begin_(begin),
        nodes_(problem.nodes.used(record)),
        modes_(problem.modes.used(record)),
        columns_(nodes_ ? clamp_count(problem.time.used(record) - begin, kSpan) : 0),
        residual_(scratch),
        responses_(residual_ + kPanel * kWidth),
        response_sums_(responses_ + modes_ * kSpan),
        shape_dots_(response_sums_ + modes_ * kSpan) {}

  // Returns the sum of squared residuals. With `shape_sums` [N, P], also fills that and the response gradient.
  double run(Real* shape_sums) {
    for (int64_t p = 0; p < modes_; ++p) {
      const Real* from = problem_.responses.row<Real>(record_, p) + begin_;
      for (int64_t t = 0; t < columns_; t += kWidth) pack(from + t, width(t), Real(0), tile(responses_, t, p));
    }
    double squares = 0;
    for (int64_t first = 0; first < nodes_ && columns_; first += kPanel) {
      const int64_t rows = std::min(kPanel, nodes_ - first);
      prefetch_from(first + rows);
      std::fill_n(shape_dots_, rows * modes_ * kLanes<Real>, Real(0));
      for (int64_t t = 0; t < columns_; t += kWidth) {
        squares += find_residual(first, rows, t);
        if (shape_sums) add_gradients(first, rows, t);
      }
      for (int64_t n = 0; n < rows && shape_sums; ++n)
        for (int64_t p = 0; p < modes_; ++p)
          shape_sums[(first + n) * problem_.modes.size + p] =
              lane_sum<Real>(load(shape_dots_ + (n * modes_ + p) * kLanes<Real>));
    }
    if (shape_sums) write_response_gradient();
    return squares;
  }

 private:
  static constexpr int64_t kWidth = kTile<Real>;

  int64_t width(int64_t t) const { return std::min(kWidth, columns_ - t); }
  Real* tile(Real* span, int64_t t, int64_t p = 0) const { return span + t * modes_ + p * kWidth; }

  // After the last panel comes, most likely, the first one of the next task.
  void prefetch_from(int64_t node) {
    int64_t record = record_, begin = begin_;
    if (node == nodes_) {
      node = 0;
      begin = begin_ + kSpan < problem_.time.used(record_) ? begin_ + kSpan : 0;
      if (begin == 0 && ++record == problem_.records) return;
    }
    next_panel_ = Prefetcher(problem_.target.row<Real>(record, node) + begin,
                             std::min(kPanel, problem_.nodes.used(record) - node), problem_.target.row_stride,
                             std::min(kSpan, problem_.time.used(record) - begin));
  }

  // Leaves prediction - target in the panel, and returns its sum of squares.
  Real find_residual(int64_t first, int64_t rows, int64_t t) {
    Real* residual = residual_;
    const Real* target = problem_.target.row<Real>(record_, first) + begin_ + t;
    int64_t stride = problem_.target.row_stride;
    if (width(t) % kStrip<Real>) {
      for (int64_t n = 0; n < rows; ++n) pack(target + n * stride, width(t), Real(0), residual + n * kWidth);
      target = residual;
      stride = kWidth;
    }
    Vector<Real> squares[2] = {};
    mix_rows<Real>(
        {problem_.shapes.row<Real>(record_, first), problem_.shapes.row_stride, 1}, rows, tile(responses_, t), modes_,
        width(t), next_panel_, [=](int64_t n, int64_t column) { return -load(target + n * stride + column); },
        [&](int64_t n, int64_t column, Vector<Real> value) {
          store(residual + n * kWidth + column, value);
          squares[1] += value * value;
          std::swap(squares[0], squares[1]);  // two chains of additions, not one
        });
    return lane_sum<Real>(squares[0] + squares[1]);
  }

  void add_gradients(int64_t first, int64_t rows, int64_t t) {
    Real* sums = tile(response_sums_, t);
    if (first == 0) std::fill_n(sums, modes_ * kWidth, Real(0));
    mix_rows<Real>(
        {problem_.shapes.row<Real>(record_, first), 1, problem_.shapes.row_stride}, modes_, residual_, rows, width(t),
        next_panel_, [=](int64_t p, int64_t column) { return load(sums + p * kWidth + column); },
        [=](int64_t p, int64_t column, Vector<Real> value) { store(sums + p * kWidth + column, value); });
    add_dots<false>(residual_, rows, tile(responses_, t), modes_, width(t), next_panel_, shape_dots_);
  }

  void write_response_gradient() const {
    const Real factor = Real(2 * problem_.weight(record_));
    const int64_t length = problem_.time.size;
    for (int64_t p = 0; p < problem_.modes.size; ++p) {
      Real* to = static_cast<Real*>(problem_.response_gradient) + (record_ * problem_.modes.size + p) * length + begin_;
      const int64_t used = p < modes_ ? columns_ : 0;
      for (int64_t t = 0; t < used; t += kWidth) {
        const Real* sums = tile(response_sums_, t, p);
        std::transform(sums, sums + width(t), to + t, [=](Real sum) { return factor * sum; });
      }
      std::fill(to + used, to + std::min(kSpan, length - begin_), Real(0));
    }
  }

  const Reconstruction& problem_;
  const int64_t record_, begin_, nodes_, modes_, columns_;
  Real* const residual_;       // [node of the panel][column]
  Real* const responses_;      // [tile][mode][column]
  Real* const response_sums_;  // likewise
  Real* const shape_dots_;     // [node of the panel][mode][lane]
  Prefetcher next_panel_;
};

template <class Real>
void run(const Reconstruction& problem, int threads) {
  const int64_t spans = ceil_div(problem.time.size, kSpan), tasks = problem.records * spans;
  const int64_t entries = problem.shape_gradient ? problem.nodes.size * problem.modes.size : 0;
  std::vector<double> losses(tasks);
  std::vector<Real> shape_sums(tasks * entries);
  run_tasks<Real>(tasks, threads, Span<Real>::scratch_size(problem.modes.size), [&](int64_t task, Real* scratch) {
    Span<Real> span(problem, task / spans, task % spans * kSpan, scratch);
    losses[task] = problem.weight(task / spans) * span.run(entries ? &shape_sums[task * entries] : nullptr);
  });

  double loss = 0;
  for (double part : losses) loss += part;
  *static_cast<Real*>(problem.loss) = Real(loss);
  std::vector<double> total(entries);
  for (int64_t record = 0; record < problem.records && entries; ++record) {
    std::fill(total.begin(), total.end(), 0.0);
    for (int64_t task = record * spans; task < (record + 1) * spans; ++task)
      for (int64_t entry = 0; entry < entries; ++entry) total[entry] += shape_sums[task * entries + entry];
    const double factor = 2 * problem.weight(record);
    Real* to = static_cast<Real*>(problem.shape_gradient) + record * entries;
    for (int64_t entry = 0; entry < entries; ++entry) to[entry] = Real(factor * total[entry]);
  }
}

}  // namespace

void reconstruction(const Reconstruction& problem, int threads) {
  (problem.target.dtype == Dtype::float64 ? run<double> : run<float>)(problem, threads);
}

}  // namespace modalfw::MODALFW_VARIANT

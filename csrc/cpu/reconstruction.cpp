// The mean of (shapes @ responses - target)^2 and both its gradients, in one pass over the target.
// The residual exists only as one panel of nodes by one tile of time: 12 kB a thread, in place of B x N x T.
#include <vector>

#include "cpu/tiles.h"

namespace modalfw::MODALFW_VARIANT {
namespace {

constexpr int64_t kPanel = 12;

// One span of one record. Its first panel packs the responses, and its last one writes their gradient.
template <class Real>
class Span {
 public:
  static int64_t scratch_size(int64_t modes) {
    return kPanel * kWidth + modes * (2 * kSpan + kPanel * (kLanes<Real> + 1));
  }

  Span(const Reconstruction& problem, int64_t record, int64_t begin, Real* scratch)
      : problem_(problem),
        record_(record),
        begin_(begin),
        nodes_(problem.nodes.used(record)),
        modes_(problem.modes.used(record)),
        columns_(nodes_ ? clamp_count(problem.time.used(record) - begin, kSpan) : 0),
        kept_(nodes_ > kPanel ? kSpan : kWidth),
        residual_(scratch),
        responses_(residual_ + kPanel * kWidth),
        response_sums_(responses_ + modes_ * kept_),
        shape_dots_(response_sums_ + modes_ * kept_),
        scaled_shapes_(shape_dots_ + kPanel * modes_ * kLanes<Real>) {}

  // Returns the sum of squared residuals. With `shape_sums` [N, P], also fills that and the response gradient.
  double run(Real* shape_sums) {
    double squares = 0;
    for (int64_t first = 0; first < nodes_ && columns_; first += kPanel) {
      const int64_t rows = std::min(kPanel, nodes_ - first);
      prefetch_from(first + rows);
      if (shape_sums) start_gradients(first, rows);
      for (int64_t t = 0; t < columns_; t += kWidth) {
        for (int64_t p = 0; p < modes_ && first == 0; ++p)
          pack(problem_.responses.row<Real>(record_, p) + begin_ + t, width(t), Real(0), tile(responses_, t, p));
        squares += find_residual(first, rows, t);
        if (shape_sums) add_gradients(first, rows, t);
      }
      for (int64_t n = 0; n < rows && shape_sums; ++n)
        for (int64_t p = 0; p < modes_; ++p)
          shape_sums[(first + n) * problem_.modes.size + p] =
              lane_sum<Real>(load(shape_dots_ + (n * modes_ + p) * kLanes<Real>));
    }
    for (int64_t p = 0; p < problem_.modes.size && shape_sums; ++p)
      std::fill(gradient(p) + (p < modes_ ? columns_ : 0), gradient(p) + std::min(kSpan, problem_.time.size - begin_),
                0);
    return squares;
  }

 private:
  static constexpr int64_t kWidth = kTile<Real>;

  int64_t width(int64_t t) const { return std::min(kWidth, columns_ - t); }
  Real* tile(Real* span, int64_t t, int64_t p = 0) const { return span + (t < kept_ ? t : 0) * modes_ + p * kWidth; }
  Real* gradient(int64_t p) const {
    const int64_t row = record_ * problem_.modes.size + p;
    return static_cast<Real*>(problem_.response_gradient) + row * problem_.time.size + begin_;
  }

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
        {problem_.shapes.row<Real>(record_, first), problem_.shapes.row_stride}, rows, tile(responses_, t), modes_,
        width(t), next_panel_, [=](int64_t n, int64_t column) { return -load(target + n * stride + column); },
        [&](int64_t n, int64_t column, Vector<Real> value) {
          store(residual + n * kWidth + column, value);
          squares[1] += value * value;
          std::swap(squares[0], squares[1]);  // two chains of additions, not one
        });
    return lane_sum<Real>(squares[0] + squares[1]);
  }

  void start_gradients(int64_t first, int64_t rows) {
    const Real factor = Real(2 * problem_.weight(record_));
    for (int64_t n = 0; n < rows; ++n)
      for (int64_t p = 0; p < modes_; ++p)
        scaled_shapes_[p * kPanel + n] = factor * problem_.shapes.row<Real>(record_, first + n)[p];
    std::fill_n(shape_dots_, rows * modes_ * kLanes<Real>, Real(0));
  }

  void add_gradients(int64_t first, int64_t rows, int64_t t) {
    alignas(64) static constexpr Real kZeros[kWidth] = {};
    const bool last = first + rows == nodes_, straight_out = last && width(t) % kStrip<Real> == 0;
    Real* sums = tile(response_sums_, t);
    const Real* from = first ? sums : kZeros;
    Real* to = straight_out ? gradient(0) + t : sums;
    const int64_t from_stride = first ? kWidth : 0, to_stride = straight_out ? problem_.time.size : kWidth;
    mix_rows<Real>(
        {scaled_shapes_, kPanel}, modes_, residual_, rows, width(t), next_panel_,
        [=](int64_t p, int64_t column) { return load(from + p * from_stride + column); },
        [=](int64_t p, int64_t column, Vector<Real> value) { store(to + p * to_stride + column, value); });
    for (int64_t p = 0; p < modes_ && last && !straight_out; ++p)
      std::copy_n(sums + p * kWidth, width(t), gradient(p) + t);
    add_dots<false>(residual_, rows, tile(responses_, t), modes_, width(t), next_panel_, shape_dots_);
  }

  const Reconstruction& problem_;
  const int64_t record_, begin_, nodes_, modes_, columns_;
  const int64_t kept_;         // the columns kept from panel to panel; a lone panel reuses one tile
  Real* const residual_;       // [node of the panel][column]
  Real* const responses_;      // [tile][mode][column]
  Real* const response_sums_;  // likewise
  Real* const shape_dots_;     // [node of the panel][mode][lane]
  Real* const scaled_shapes_;  // [mode][node of the panel], times the loss's factor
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

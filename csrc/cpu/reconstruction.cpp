// The mean of (shapes @ responses - target)^2 and both its gradients, in one pass over the target.
// The residual exists only as one panel of nodes by one tile of time: 16 kB a thread, in place of B x N x T.
#include <vector>

#include "cpu/tasks.h"
#include "cpu/tiles.h"

namespace modalfw::MODALFW_VARIANT {
namespace {

// The nodes of a panel. The last one takes up to `kMostRows`, since a panel of a few would be slow.
constexpr int64_t kPanel = 12, kMostRows = 16;

int64_t panel_rows(int64_t nodes_left) { return nodes_left <= kMostRows ? nodes_left : kPanel; }

// One span of one record. Its first panel packs the responses, and its last one writes their gradient.
template <class Real>
class Span {
 public:
  static int64_t scratch_size(int64_t modes) {
    return kMostRows * kWidth + modes * (2 * kSpan + kMostRows * (kLanes<Real> + 2));
  }

  Span(const Reconstruction& problem, int64_t record, int64_t begin, Real* scratch)
      : problem_(problem),
        record_(record),
        begin_(begin),
        nodes_(problem.nodes.used(record)),
        modes_(problem.modes.used(record)),
        columns_(nodes_ ? clamp_count(problem.time.used(record) - begin, kSpan) : 0),
        kept_(nodes_ > kMostRows ? kSpan : kWidth),
        residual_(scratch),
        responses_(residual_ + kMostRows * kWidth),
        response_sums_(responses_ + modes_ * kept_),
        shape_dots_(response_sums_ + modes_ * kept_),
        negated_shapes_(shape_dots_ + kMostRows * modes_ * kLanes<Real>),
        scaled_shapes_(negated_shapes_ + kMostRows * modes_) {}

  // Returns the sum of squared residuals. With `shape_sums` [N, P], also fills that and the response gradient.
  double run(Real* shape_sums) {
    double squares = 0;
    for (int64_t first = 0, rows; first < nodes_ && columns_; first += rows) {
      rows = panel_rows(nodes_ - first);
      start_panel(first, rows);
      for (int64_t t = 0; t < columns_; t += kWidth) {
        for (int64_t p = 0; p < modes_ && first == 0; ++p)
          pack(problem_.responses.row<Real>(record_, p) + begin_ + t, width(t), Real(0), tile(responses_, t, p));
        Upcoming<Real> upcoming(residual_);
        look_ahead(first, rows, t, upcoming);
        squares += find_residual(first, rows, t, upcoming);
        if (shape_sums) add_gradients(first, rows, t, upcoming);
      }
      for (int64_t n = 0; n < rows && shape_sums; ++n)
        for (int64_t p = 0; p < modes_; ++p)
          shape_sums[(first + n) * problem_.modes.size + p] =
              lane_sum<Real>(load(shape_dots_ + (n * modes_ + p) * kLanes<Real>));
    }
    for (int64_t p = 0; p < problem_.modes.size && shape_sums; ++p) {
      Real* row = gradient(record_, p) + begin_;
      std::fill(row + (p < modes_ ? columns_ : 0), row + std::min(kSpan, problem_.time.size - begin_), Real(0));
    }
    return squares;
  }

 private:
  static constexpr int64_t kWidth = kTile<Real>;

  int64_t width(int64_t t) const { return std::min(kWidth, columns_ - t); }
  Real* tile(Real* span, int64_t t, int64_t p = 0) const { return span + (t < kept_ ? t : 0) * modes_ + p * kWidth; }
  Real* gradient(int64_t record, int64_t p) const {
    return static_cast<Real*>(problem_.response_gradient) + (record * problem_.modes.size + p) * problem_.time.size;
  }

  void start_panel(int64_t first, int64_t rows) {
    const Real factor = Real(problem_.gradient_factor(record_));
    for (int64_t n = 0; n < rows; ++n)
      for (int64_t p = 0; p < modes_; ++p) {
        negated_shapes_[p * kMostRows + n] = -problem_.shapes.row<Real>(record_, first + n)[p];
        scaled_shapes_[p * kMostRows + n] = factor * negated_shapes_[p * kMostRows + n];
      }
    std::fill_n(shape_dots_, rows * modes_ * kLanes<Real>, Real(0));
  }

  // Lists what the next tile reads and writes. After the span's last comes, most likely, the next task's first.
  void look_ahead(int64_t first, int64_t rows, int64_t t, Upcoming<Real>& upcoming) const {
    int64_t record = record_, column = begin_ + t + kWidth;
    if (t + kWidth >= columns_) first += rows, column = begin_;
    if (first == nodes_) {
      first = 0, column = begin_ + kSpan < problem_.time.used(record) ? begin_ + kSpan : 0;
      if (column == 0 && ++record == problem_.records) return;
    }
    const int64_t left = problem_.nodes.used(record) - first, modes = problem_.modes.used(record);
    const Input &target = problem_.target, &responses = problem_.responses;
    upcoming.add(target.row<Real>(record, first) + column, panel_rows(left), target.row_stride);
    if (first == 0) upcoming.add(responses.row<Real>(record, 0) + column, modes, responses.row_stride);
    if (left <= kMostRows && problem_.response_gradient)
      upcoming.add(gradient(record, 0) + column, modes, problem_.time.size);
  }

  // Leaves target - prediction in the panel, and returns its sum of squares.
  Real find_residual(int64_t first, int64_t rows, int64_t t, Upcoming<Real>& upcoming) {
    Real* residual = residual_;
    const Real *shapes = negated_shapes_, *target = problem_.target.row<Real>(record_, first) + begin_ + t;
    int64_t stride = problem_.target.row_stride;
    if (width(t) % kStrip<Real>) {
      for (int64_t n = 0; n < rows; ++n) pack(target + n * stride, width(t), Real(0), residual + n * kWidth);
      target = residual;
      stride = kWidth;
    }
    return mix_rows<true>(
        [=](int64_t n, int64_t p) { return shapes[p * kMostRows + n]; }, rows, tile(responses_, t), modes_, width(t),
        upcoming, [=](int64_t n, int64_t column) { return load(target + n * stride + column); },
        [=](int64_t n, int64_t column, Vector<Real> value) { store(residual + n * kWidth + column, value); });
  }

  void add_gradients(int64_t first, int64_t rows, int64_t t, Upcoming<Real>& upcoming) {
    alignas(64) static constexpr Real kZeros[kWidth] = {};
    const bool last = first + rows == nodes_, straight_out = last && width(t) % kStrip<Real> == 0;
    Real* sums = tile(response_sums_, t);
    const Real *shapes = scaled_shapes_, *from = first ? sums : kZeros;
    Real* to = straight_out ? gradient(record_, 0) + begin_ + t : sums;
    const int64_t from_stride = first ? kWidth : 0, to_stride = straight_out ? problem_.time.size : kWidth;
    mix_rows([=](int64_t p, int64_t n) { return shapes[p * kMostRows + n]; }, modes_, residual_, rows, width(t),
             upcoming, [=](int64_t p, int64_t column) { return load(from + p * from_stride + column); },
             [=](int64_t p, int64_t column, Vector<Real> value) { store(to + p * to_stride + column, value); });
    for (int64_t p = 0; p < modes_ && last && !straight_out; ++p)
      std::copy_n(sums + p * kWidth, width(t), gradient(record_, p) + begin_ + t);
    add_dots<false>(residual_, rows, tile(responses_, t), modes_, width(t), upcoming, shape_dots_);
  }

  const Reconstruction& problem_;
  const int64_t record_, begin_, nodes_, modes_, columns_;
  const int64_t kept_;          // the columns kept from panel to panel; a lone panel reuses one tile
  Real* const residual_;        // [node of the panel][column]
  Real* const responses_;       // [tile][mode][column]
  Real* const response_sums_;   // likewise
  Real* const shape_dots_;      // [node of the panel][mode][lane]
  Real* const negated_shapes_;  // [mode][node of the panel]
  Real* const scaled_shapes_;   // those, times the gradient's factor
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
    const double factor = -problem.gradient_factor(record);
    Real* to = static_cast<Real*>(problem.shape_gradient) + record * entries;
    for (int64_t entry = 0; entry < entries; ++entry) to[entry] = Real(factor * total[entry]);
  }
}

}  // namespace

void reconstruction(const Reconstruction& problem, int threads) {
  (problem.target.dtype == Dtype::float64 ? run<double> : run<float>)(problem, threads);
}

}  // namespace modalfw::MODALFW_VARIANT

// From the moments of a record's spans of time to its orthogonality loss and gradient. Serves the CPU and CUDA.
#pragma once

#include <cfloat>
#include <cmath>

#include "losses.h"

namespace modalfw {

// P rows, each of P matrix entries, a centre and a sum. With d_i = x_i - centre(i), it holds one of two things:
//   the moments of a span:  entry(i, j) = sum of d_i d_j for j <= i, and sum(i) = sum of d_i;
//   the mixing of a record: the gradient of x_i is sum(i) + the sum over j of entry(i, j) d_j, and entry is symmetric.
// The centre only has to be near the mean: the sums make up the difference, so a large offset costs no digits.
template <class Real>
struct Table {
  Real* data;
  int64_t modes;

  MODALFW_SHARED int64_t size() const { return modes * (modes + 2); }
  MODALFW_SHARED Table operator[](int64_t index) const { return {data + index * size(), modes}; }
  MODALFW_SHARED Real& entry(int64_t i, int64_t j) const { return data[i * (modes + 2) + j]; }
  MODALFW_SHARED Real& centre(int64_t i) const { return entry(i, modes); }
  MODALFW_SHARED Real& sum(int64_t i) const { return entry(i, modes + 1); }
};

// Joins the spans of one record in double precision.
template <class Real>
struct Spans {
  Table<Real> moments;
  int64_t span, length;

  MODALFW_SHARED double samples(int64_t k) const { return double(clamp_count(length - k * span, span)); }
  MODALFW_SHARED double shift(int64_t k, int64_t i) const { return double(moments[k].centre(i)) - moments.centre(i); }

  // The mean of response i, less the centre of its first span.
  MODALFW_SHARED double mean(int64_t i) const {
    double total = 0;
    for (int64_t k = 0; k * span < length; ++k) total += samples(k) * shift(k, i) + moments[k].sum(i);
    return total / double(length);
  }

  // The sum of products of the deviations of responses i and j <= i from their means.
  MODALFW_SHARED double scatter(int64_t i, int64_t j, double mean_i, double mean_j) const {
    double total = 0;
    for (int64_t k = 0; k * span < length; ++k) {
      const double a = shift(k, i) - mean_i, b = shift(k, j) - mean_j;
      total += moments[k].entry(i, j) + a * moments[k].sum(j) + b * moments[k].sum(i) + samples(k) * a * b;
    }
    return total;
  }
};

// Fills one record's mixing. The members of `team` share the work, and each returns its part of the batch's loss.
template <class Real, class Team>
MODALFW_SHARED double correlate(const Responses& responses, int64_t record, Table<Real> moments, int64_t span,
                                Table<double> scratch, Table<Real> mixing, Team team) {
  constexpr double kConstantVariance = sizeof(Real) == 4 ? FLT_MIN / FLT_EPSILON : DBL_MIN / DBL_EPSILON;
  const Spans<Real> spans{moments, span, responses.time.used(record)};
  const int64_t modes = spans.length ? responses.modes.used(record) : 0;
  auto mean = [&](int64_t i) -> double& { return scratch.centre(i); };
  auto inverse_norm = [&](int64_t i) -> double& { return scratch.sum(i); };

  for (int64_t index = team.rank(); index < mixing.size(); index += team.size()) mixing.data[index] = 0;
  for (int64_t i = team.rank(); i < modes; i += team.size()) {
    mean(i) = spans.mean(i);
    const double scatter = spans.scatter(i, i, mean(i), mean(i));
    inverse_norm(i) = scatter <= kConstantVariance * double(spans.length) ? 0 : 1 / sqrt(scatter);
    scratch.entry(i, i) = 0;
  }
  team.wait();
  for (int64_t pair = team.rank(); pair < modes * modes; pair += team.size()) {
    const int64_t i = pair / modes, j = pair % modes;
    if (j >= i) continue;
    const double correlation = spans.scatter(i, j, mean(i), mean(j)) * inverse_norm(i) * inverse_norm(j);
    scratch.entry(i, j) = scratch.entry(j, i) = correlation;
  }
  team.wait();

  // With u_i the unit deviation of x_i, the gradient of the sum of c_ij^2 is 4 sum_j c_ij (u_j - c_ij u_i) / norm_i.
  double loss = 0;
  for (int64_t i = team.rank(); i < modes; i += team.size()) {
    const double weight = 1 / (double(modes * modes) * double(responses.records));
    double squares = 0, bias = 0;
    for (int64_t j = 0; j < modes; ++j) squares += scratch.entry(i, j) * scratch.entry(i, j);
    for (int64_t j = 0; j < modes; ++j) {
      const double entry = 4 * weight * (i == j ? -squares : scratch.entry(i, j)) * inverse_norm(i) * inverse_norm(j);
      const Real centre = Real(moments.centre(j) + mean(j));
      mixing.entry(i, j) = Real(entry);
      bias += entry * (double(centre) - moments.centre(j) - mean(j));
      if (i == j) mixing.centre(i) = centre;
    }
    mixing.sum(i) = Real(bias);
    loss += weight * squares;
  }
  return loss;
}

}  // namespace modalfw

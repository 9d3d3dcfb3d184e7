#include "schedule/balance.h"

namespace hone {
namespace {

/// The fraction of the work that comes before an iteration.
double work_before(i64 iteration, i64 iterations, std::span<const Loop> loops, std::vector<i64> left) {
  double before = 0;
  double current = 1;
  for (const Loop& loop : loops) {
    iterations /= loop.trips;
    const i64 skipped = std::min(iteration / iterations * loop.step, left[loop.axis]);
    iteration %= iterations;
    const double per_element = current / static_cast<double>(left[loop.axis]);
    before += per_element * static_cast<double>(skipped);
    left[loop.axis] = std::min(left[loop.axis] - skipped, loop.step);
    if (left[loop.axis] == 0) break;
    current = per_element * static_cast<double>(left[loop.axis]);
  }
  return before;
}

/// The lengths at the anchor, and for each axis that varies, some others. The work has to be shared well there too.
std::vector<std::vector<i64>> lengths_to_balance(const Stage& stage, bool even_at_least) {
  std::vector<std::vector<i64>> cases{mapped(stage.axes, &StageAxis::usual_length)};
  for (int at = 0; at < count_of(stage.axes); ++at) {
    const StageAxis& axis = stage.axes[at];
    if (!axis.varying_length || axis.reduce) continue;
    const i64 usual = axis.usual_length();
    // Of a short axis, such as a batch, a call may well have the least.
    constexpr i64 short_length = 16;
    for (const i64 length :
         {even_at_least || usual < short_length ? 1 : usual * 2 / 3, usual + axis.register_tile()})
      cases.emplace_back(std::vector(cases[0]))[at] =
          std::clamp(length, bounds_over_range(axis.length()).low, axis.extent);
  }
  return cases;
}

}  // namespace

double imbalance(std::span<const Loop> parallel_loops, const std::vector<i64>& extents, int chunks) {
  const i64 iterations = product_of(parallel_loops, &Loop::trips);
  double largest = 0;
  double start = 0;
  for (int chunk = 1; chunk <= chunks; ++chunk) {
    const double end =
        chunk == chunks ? 1
                        : work_before(checked_mul(chunk, iterations) / chunks, iterations, parallel_loops, extents);
    largest = std::max(largest, end - start);
    start = end;
  }
  return largest * chunks;
}

int loops_to_share(const Stage& stage, int chunks, bool even_at_least) {
  const std::vector<std::vector<i64>> cases = lengths_to_balance(stage, even_at_least);
  std::vector<Loop> shared;
  const auto imbalance_at = [&](const std::vector<i64>& lengths) {
    std::vector<Loop> loops = shared;
    for (Loop& loop : loops) loop.trips = std::min(loop.trips, ceil_div(lengths[loop.axis], loop.step));
    return imbalance(loops, lengths, chunks);
  };
  int best = 0;
  double least = 1e300;
  for (const Loop& loop : stage.loops) {
    if (stage.axes[loop.axis].reduce) continue;
    shared.push_back(loop);
    if (const double uneven = sum_of(cases, imbalance_at) / count_of(cases); uneven < least - 0.005) {
      least = uneven;
      best = count_of(shared);
    }
    if (least < 1.01) break;
  }
  return best;
}

}  // namespace hone

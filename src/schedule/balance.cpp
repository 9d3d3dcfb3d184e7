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

int loops_to_share(const Stage& stage, int chunks) {
  const std::vector<i64> extents = mapped(stage.axes, &StageAxis::extent);
  std::vector<Loop> shared;
  int best = 0;
  double least = 1e300;
  for (const Loop& loop : stage.loops) {
    if (stage.axes[loop.axis].reduce) continue;
    shared.push_back(loop);
    if (const double uneven = imbalance(shared, extents, chunks); uneven < least - 0.005) {
      least = uneven;
      best = count_of(shared);
    }
    if (least < 1.01) break;
  }
  return best;
}

}  // namespace hone

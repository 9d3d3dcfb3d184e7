#include "service/tuning/seeding.h"

#include <algorithm>
#include <cmath>

namespace hone {
namespace {

constexpr size_t most_relatives = 3;
constexpr i64 trials_for_each_seed = 8;

/// Kernels with the same reductions have the same decisions, whatever else they do to each element.
Words reductions_of(const Kernel& kernel) {
  Words words;
  for (const Tensor& tensor : kernel.tensors) {
    if (tensor.reducer == Reducer::none) continue;
    words.insert(words.end(), {static_cast<i64>(tensor.reducer), static_cast<i64>(tensor.type),
                               count_of(tensor.shape), count_of(tensor.axes)});
  }
  return words;
}

double distance_between(const Kernel& a, const Kernel& b) {
  const auto extents_of = [](const Kernel& kernel) {
    std::vector<double> extents;
    for (const Tensor& tensor : kernel.tensors) {
      for (const Axis& axis : tensor.axes) {
        if (tensor.reducer != Reducer::none) extents.push_back(static_cast<double>(axis.extent));
      }
    }
    return extents;
  };
  const std::vector<double> others = extents_of(b);
  double distance = 0;
  for (size_t at = 0; const double extent : extents_of(a)) distance += std::abs(std::log(extent / others[at++]));
  return distance;
}

}  // namespace

Seeding::Seeding(const std::vector<Task>& tasks) : borrowers_(tasks.size()) {
  for (int task = 0; task < count_of(tasks); ++task) {
    const Kernel& own = tasks[task].kernel;
    const Words reductions = reductions_of(own);
    std::vector<std::pair<double, int>> alike;
    for (int other = 0; other < count_of(tasks) && !reductions.empty(); ++other) {
      if (other != task && reductions_of(tasks[other].kernel) == reductions)
        alike.emplace_back(distance_between(own, tasks[other].kernel), other);
    }
    std::ranges::sort(alike);
    alike.resize(std::min(alike.size(), most_relatives));
    for (const auto& [distance, other] : alike)
      borrowers_[task].relatives.push_back({other, count_of(own.tensors) - count_of(tasks[other].kernel.tensors)});
  }
}

std::optional<Trace> Seeding::next(int task, i64 trials, const std::function<const TimedCandidate*(int)>& best_of) {
  auto& [relatives, seeds] = borrowers_[task];
  if (trials == 0 || seeds > 1 + trials / trials_for_each_seed) return std::nullopt;
  for (auto relative = relatives.begin(); relative != relatives.end(); ++relative) {
    const TimedCandidate* best_so_far = best_of(relative->task);
    if (!best_so_far || best_so_far->trace.decisions.empty() || best_so_far->artifact.program == relative->lent)
      continue;
    relative->lent = best_so_far->artifact.program;
    Trace seed{best_so_far->trace.decisions};
    for (Decision& decision : seed.decisions) decision.key.tensor += relative->shift;
    std::erase_if(seed.decisions, [](const Decision& decision) { return decision.key.tensor < 0; });
    std::rotate(relative, relative + 1, relatives.end());
    ++seeds;
    return seed;
  }
  return std::nullopt;
}

}  // namespace hone

#include <map>

#include "search/space/rules.h"

namespace hone::rule {
namespace {

/// For each axis under a `/` or a `%`, the split factor that would make the index affine.
std::map<int, i64> periods_of(const Stage& stage) {
  std::map<int, i64> periods;
  for_each_index(stage.body, [&](const Index& index) {
    for (const Index::Term& division : index.terms()) {
      if (!division.dividend) continue;
      const auto& terms = division.dividend->terms();
      const bool has_spatial =
          std::ranges::any_of(terms, [&](auto& t) { return !t.dividend && !stage.axes[t.id].reduce; });
      for (const Index::Term& term : terms) {
        if (term.dividend || (has_spatial && stage.axes[term.id].reduce)) continue;
        periods.try_emplace(term.id, division.bound / std::gcd(term.coefficient, division.bound));
      }
    }
  });
  return periods;
}

}  // namespace

void reshape_axes(Sampler& sampler, Draft& draft) {
  const int tensor = draft.tensor;
  const Stage& stage = sampler.schedule.stages[tensor];
  if (stage.progress > Stage::Progress::reshaped) return;
  const auto may_change = [&](int axis) { return stage.parent < 0 || stage.axes[axis].reduce; };
  for (const auto& [axis, period] : periods_of(stage)) {
    const i64 extent = stage.axes[axis].extent;
    if (may_change(axis) && period < extent && extent % period == 0 &&
        sampler.choose_whether({Kind::reshape, tensor, axis}, 0.9)) {
      sampler.apply(Step::Kind::split_axis, tensor, {axis, period});
    }
  }

  // On a CPU, fusing keeps producers from being computed inside this stage's loops.
  const bool has_producers =
      std::ranges::any_of(stage.reads, [&](int id) { return sampler.schedule.stages[id].body != nullptr; });
  int outer = -1;
  for (int inner = 0; inner < count_of(stage.axes); ++inner) {
    if (stage.axes[inner].extent == 1) continue;
    if (outer >= 0 && may_change(inner) && can_fuse_axes(sampler.schedule, tensor, outer, inner) &&
        (sampler.target.is_gpu() ||
         sampler.choose_whether({Kind::reshape, tensor, max_axes + inner}, has_producers ? 0.2 : 0.8))) {
      sampler.apply(Step::Kind::fuse_axes, tensor, {outer, inner});
    }
    outer = inner;
  }
}

}  // namespace hone::rule

#include <map>

#include "search/space/rules.h"

namespace hone::rule {
namespace {

/// The slots of `reshape` decisions have a band of one for each axis: to split it, to fuse it, or to skip its
/// zeros.
constexpr int fuse_slot = max_axes;
constexpr int skip_zeros_slot = 2 * max_axes;

/// For each axis under a `/` or a `%`, the split factor that would make the index affine.
std::map<int, i64> periods_of(const Stage& stage) {
  std::map<int, i64> periods;
  for_each_index(stage.body, [&](const Index& index) {
    for (const Index::Term& division : index.terms()) {
      if (!division.dividend || division.kind == Index::Term::Kind::product) continue;
      const auto terms = filtered(division.dividend->terms(), [](const Index::Term& term) { return term.id >= 0; });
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

/// Whether `split_axis` has taken the long axes out of its start. Otherwise the rows of a tile would share no
/// loads.
bool starts_by_phase(const Comb& comb) {
  std::vector<Var> vars;
  collect_vars(comb.first, vars);
  return std::ranges::all_of(vars, [&](const Var& var) { return var.extent <= comb.period; });
}

/// No trial can show what fusing these gains. Apart, their tiles may fit the anchor, but have more tails elsewhere.
bool gains_at_other_sizes(const StageAxis& outer, const StageAxis& inner) {
  return outer.varying_length && (outer.usual_length() == 1 || inner.varying_length);
}

}  // namespace

void reshape_axes(Sampler& sampler, Draft& draft) {
  const int tensor = draft.tensor;
  const Stage& stage = sampler.schedule.stages[tensor];
  if (stage.progress > Stage::Progress::reshaped) return;
  // The regimes of a range have to agree on all that is done ahead of time.
  if (!sampler.schedule.sizes.empty() && sampler.schedule.is_known_ahead_of_time(tensor)) return;
  const auto may_change = [&](int axis) { return stage.parent < 0 || stage.axes[axis].reduce; };
  const auto has_comb = [&](int axis) { return !sampler.target.is_gpu() && comb_of(stage, axis); };
  // They also have to agree on how weights are stored, which `skip_zeros` changes.
  const bool must_skip =
      !sampler.schedule.sizes.empty() && std::ranges::any_of(numbers_below(count_of(stage.axes)), has_comb);
  for (const auto& [axis, period] : periods_of(stage)) {
    const i64 extent = stage.axes[axis].extent;
    if (may_change(axis) && period < extent && stage.axes[axis].length() % period == Index(0) &&
        (must_skip || sampler.choose_whether({Kind::reshape, tensor, axis}, 0.9))) {
      sampler.apply(Step::Kind::split_axis, tensor, {axis, period});
    }
  }
  for (const int axis : filtered(numbers_below(count_of(stage.axes)), has_comb)) {
    if (starts_by_phase(*comb_of(stage, axis)) &&
        (must_skip || sampler.choose_whether({Kind::reshape, tensor, skip_zeros_slot + axis}, 0.9)))
      sampler.apply(Step::Kind::skip_zeros, tensor, {axis});
  }

  // On a CPU, fusing keeps producers from being computed inside this stage's loops.
  const bool has_producers = std::ranges::any_of(stage.reads, [&](int id) {
    return sampler.schedule.stages[id].body && !sampler.schedule.is_known_ahead_of_time(id);
  });
  int outer = -1;
  for (int inner = 0; inner < count_of(stage.axes); ++inner) {
    if (stage.axes[inner].extent == 1) continue;
    if (outer >= 0 && may_change(inner) && can_fuse_axes(sampler.schedule, tensor, outer, inner) &&
        (sampler.target.is_gpu() ||
         (gains_at_other_sizes(stage.axes[outer], stage.axes[inner]) && !has_producers) ||
         sampler.choose_whether({Kind::reshape, tensor, fuse_slot + inner},
                                has_producers && sampler.prefers_row_blocks ? 0.02 : 0.5))) {
      sampler.apply(Step::Kind::fuse_axes, tensor, {outer, inner});
    }
    outer = inner;
  }
}

}  // namespace hone::rule

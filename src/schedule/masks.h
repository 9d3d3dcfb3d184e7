#pragma once

#include "schedule/schedule.h"

/// A mask is a guard that removes a good part of a stage's points, as the causal one of attention does. Guards keep
/// every result right, so leaving out what a mask removes is only ever a saving.
namespace hone {

/// Where its conditions fail, a reduction's terms make no difference.
struct TermMask {
  std::vector<Condition> conditions;
  Expr weight = nullptr;  ///< If this is given, that holds only for the results at which it is 0.
};

/// It has no conditions if there is none.
TermMask mask_of_terms(const Stage& stage);
/// Where these fail, nothing reads the stage's result.
std::vector<Condition> conditions_of_reading(const Stage& stage);
/// Drops the guards that only mark a result as unread, unless they keep a read in bounds.
Expr without_unread_guards(const Schedule& schedule, const Expr& expr);

/// The stage's own mask, if `skip_masked` can move that to its readers.
std::vector<Condition> own_mask(const Schedule& schedule, int tensor);
/// The conditions under which every read of the tensor stands, in terms of its own axes.
std::vector<Condition> mask_of_readers(const Schedule& schedule, int tensor);

/// Roughly the share of points at which the conditions hold. `slack` gives how far each is taken to reach beyond
/// that.
double share_holding(
    const std::vector<Condition>& conditions,
    const std::function<double(const Index&)>& slack = [](const Index&) { return 0; });

}  // namespace hone

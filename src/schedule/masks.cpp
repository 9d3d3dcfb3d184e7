#include "schedule/masks.h"

#include "schedule/primitives.h"

namespace hone {
namespace {

using Conditions = std::vector<Condition>;

bool is_guard(const Expr& expr) { return expr && expr->kind == Node::Kind::guarded; }

std::vector<int> axes_used(const Stage& stage, const std::function<bool(int)>& uses) {
  return filtered(numbers_below(count_of(stage.axes)), uses);
}

bool any_uses(const Conditions& conditions, int axis) {
  return std::ranges::any_of(conditions, [&](const Condition& each) { return each.value.uses(axis); });
}

bool uses_reduction(const Stage& stage, const Expr& expr) {
  return !axes_used(stage, [&](int axis) { return stage.axes[axis].reduce && uses_var(expr, axis); }).empty();
}

TermMask mask_in(const Stage& stage, const Expr& term) {
  const bool is_sum = stage.reducer == Reducer::sum;
  if (is_guard(term)) {
    const Expr& otherwise = term->args[1];
    if (is_sum ? is_zero(otherwise) : same_constant(otherwise, identity_of(stage.reducer, term->type)))
      return {term->conditions};
    if (is_sum && otherwise->kind != Node::Kind::constant && !is_half(term->type) &&
        !uses_reduction(stage, otherwise))
      return {term->conditions, otherwise};
  }
  if (!is_sum || term->op != Op::mul) return {};
  TermMask left = mask_in(stage, term->args[0]);
  return left.conditions.empty() ? mask_in(stage, term->args[1]) : left;
}

bool can_change_readers(const Schedule& schedule, int tensor) {
  const auto is_plain = [&](int id) {
    return schedule.stages[id].recurrence < 0 && !is_scatter(schedule.stages[id].body);
  };
  const Stage& stage = schedule.stages[tensor];
  return stage.role == Role::intermediate && !stage.is_stored_whole && is_plain(tensor) &&
         conditions_of_reading(stage).empty() && std::ranges::all_of(schedule.consumers_of(tensor), is_plain);
}

/// Of the conditions around a read, those that depend on nothing but its subscripts.
Conditions in_terms_of(const Stage& source, const Node& read, const Conditions& around) {
  Conditions found;
  for (const Condition& condition : around) {
    bool is_known = true;
    const Index value = condition.value.substitute([&](const Var& var) {
      const auto dim = std::ranges::find(read.indices, Index(var)) - read.indices.begin();
      is_known = is_known && is_position(dim, read.indices);
      return is_known ? source.axis(static_cast<int>(dim)) : Index();
    });
    if (is_known) found.push_back({value, condition.equality});
  }
  return found;
}

/// Moves one stage's mask into one of its readers.
class MaskMover {
 public:
  MaskMover(Schedule& schedule, int tensor, int reader)
      : schedule_(schedule),
        tensor_(tensor),
        guard_(schedule.stages[tensor].body),
        reader_(schedule.stages[reader]) {}

  /// The guard goes around the largest part whose masked value is the same along a whole axis of the mask.
  Expr lifted(const Expr& expr) {
    return rewrite(expr, [&](const Expr& part) -> Expr {
      const std::vector<const Node*> reads = loads_in(part, tensor_);
      if (reads.empty()) return part;
      const std::vector<Index>& at = reads[0]->indices;
      if (std::ranges::all_of(reads, [&](const Node* read) { return read->indices == at; })) {
        const Expr masked =
            replace_loads(part, tensor_, [&](const auto&) { return substitute(guard_->args[1], at); });
        if (is_narrow(masked, conditions_at(at))) return make_guarded(conditions_at(at), part, stored(masked));
      }
      return computes(*part) && !is_read(*part) ? nullptr : guarded_reads(part);
    });
  }

  Expr guarded_reads(const Expr& expr) const {
    return replace_loads(expr, tensor_, [&](const std::vector<Index>& at) {
      return make_guarded(conditions_at(at), make_load(guard_->type, tensor_, at), substitute(guard_->args[1], at));
    });
  }

 private:
  Conditions conditions_at(const std::vector<Index>& at) const {
    return mapped(guard_->conditions, [&](const Condition& each) {
      return Condition{each.value.substitute([&](const Var& var) { return at[var.id]; }), each.equality};
    });
  }

  bool is_narrow(const Expr& masked, const Conditions& conditions) const {
    const auto is_dropped = [&](int axis) { return any_uses(conditions, axis) && !uses_var(masked, axis); };
    return masked->type != Type::boolean && !uses_reduction(reader_, masked) &&
           !axes_used(reader_, is_dropped).empty();
  }

  /// A value that takes arithmetic gets a stage, so that it is computed once for a row.
  Expr stored(const Expr& masked) {
    if (masked->args.empty()) return masked;
    const std::vector<int> axes = axes_used(reader_, [&](int axis) { return uses_var(masked, axis); });
    Stage stage = new_stage(reader_.name + ".masked", masked->type,
                            mapped(axes, [&](int axis) { return reader_.axes[axis]; }));
    stage.body = substitute(masked, [&](const Var& var) {
      return stage.axis(static_cast<int>(std::ranges::find(axes, var.id) - axes.begin()));
    });
    return make_load(masked->type, add_stage(schedule_, std::move(stage)),
                     mapped(axes, [&](int axis) { return reader_.axis(axis); }));
  }

  Schedule& schedule_;
  int tensor_;
  Expr guard_;
  Stage reader_;
};

/// Taking a value twice changes no extremum. So the masked one is taken once, at the end, if any term is masked.
void take_masked_value_last(Stage& stage) {
  const Expr term = stage.body;
  if (!is_extremum(stage.reducer) || stage.epilogue || !is_guard(term) || uses_reduction(stage, term->args[1]))
    return;
  Conditions none_masked;
  for (Condition condition : term->conditions) {
    for (const int axis : axes_used(stage, [&](int each) { return stage.axes[each].reduce; })) {
      const std::optional<i64> slope = condition.value.stride_of(axis);
      if (!slope || condition.equality) return;
      condition.value.add((*slope < 0 ? stage.axes[axis].length() - 1 : 0) - stage.axis(axis), *slope);
    }
    none_masked.push_back(std::move(condition));
  }
  const Expr result = make_accumulator(stage.type);
  stage.epilogue = make_guarded(none_masked, result, make_op(combiner_of(stage.reducer), {result, term->args[1]}));
  stage.body = make_guarded(term->conditions, term->args[0], identity_of(stage.reducer, stage.type));
}

void move_mask_to_readers(Schedule& schedule, int tensor) {
  const std::vector<int> readers = schedule.consumers_of(tensor);
  for (const int id : readers) {
    MaskMover mover(schedule, tensor, id);
    // Lifting may add a stage, which moves the others in memory.
    Expr body = mover.lifted(Expr(schedule.stages[id].body));
    Stage& reader = schedule.stages[id];
    reader.body = std::move(body);
    reader.epilogue = mover.guarded_reads(reader.epilogue);
    take_masked_value_last(reader);
    refresh_stage(schedule, id);
  }
  Stage& stage = schedule.stages[tensor];
  stage.body = make_guarded(stage.body->conditions, stage.body->args[0], make_unread(stage.type));
  refresh_stage(schedule, tensor);
  for (const int id : readers) {
    if (!own_mask(schedule, id).empty()) move_mask_to_readers(schedule, id);
  }
}

}  // namespace

TermMask mask_of_terms(const Stage& stage) {
  if (stage.reducer == Reducer::none) return {};
  if (TermMask mask = mask_in(stage, stage.body); !mask.conditions.empty()) return mask;
  const Expr& last = stage.epilogue;
  const bool drops_result =
      is_guard(last) && !is_unread(*last->args[1]) && !has_node(last->args[1], Node::Kind::accumulator);
  return {drops_result ? last->conditions : Conditions()};
}

Conditions conditions_of_reading(const Stage& stage) {
  const Expr& result = stage.reducer == Reducer::none ? stage.body : stage.epilogue;
  return is_guard(result) && is_unread(*result->args[1]) ? result->conditions : Conditions();
}

Expr without_unread_guards(const Schedule& schedule, const Expr& expr) {
  const auto may_stray = [&](const Node& node) {
    return is_read(node) && !inside(node.indices, schedule.stages[node.tensor].lengths).empty();
  };
  return rewrite(expr, [&](const Expr& node) {
    const bool is_needless = is_guard(node) && is_unread(*node->args[1]) && !any_node(node->args[0], may_stray);
    return is_needless ? without_unread_guards(schedule, node->args[0]) : nullptr;
  });
}

Conditions own_mask(const Schedule& schedule, int tensor) {
  const Stage& stage = schedule.stages[tensor];
  if (stage.reducer != Reducer::none || !is_guard(stage.body) || !can_change_readers(schedule, tensor)) return {};
  const auto stays_small = [&](int id) {
    const Stage& reader = schedule.stages[id];
    return reader.body->size + count_of(reader.loads_of(tensor)) * stage.body->size <= primitive::max_merged_nodes;
  };
  return std::ranges::all_of(schedule.consumers_of(tensor), stays_small) ? stage.body->conditions : Conditions();
}

Conditions mask_of_readers(const Schedule& schedule, int tensor) {
  if (!can_change_readers(schedule, tensor)) return {};
  std::optional<Conditions> common;
  const std::function<void(const Expr&, const Conditions&)> visit = [&](const Expr& expr,
                                                                        const Conditions& around) {
    if (expr->kind == Node::Kind::load && expr->tensor == tensor) {
      const Conditions here = in_terms_of(schedule.stages[tensor], *expr, around);
      common = filtered(common.value_or(here), [&](const Condition& each) { return contains(here, each); });
    }
    for (const Expr& arg : expr->args) {
      Conditions inner = around;
      if (&arg == expr->args.data()) append_all(inner, expr->conditions);
      visit(arg, inner);
    }
  };
  for (const int id : schedule.consumers_of(tensor)) {
    const Stage& reader = schedule.stages[id];
    visit(reader.body, {});
    if (reader.epilogue) visit(reader.epilogue, {});
  }
  return common.value_or(Conditions());
}

double share_holding(const Conditions& conditions, const std::function<double(const Index&)>& slack) {
  // Each value is taken to be spread evenly over its bounds, and no two conditions to fail together.
  double failing = 0;
  double beyond = 0;
  for (const auto& [value, equality] : conditions) {
    const auto [low, high] = value.bounds();
    const auto count = static_cast<double>(high - low + 1);
    if (!equality) failing += static_cast<double>(std::max<i64>(0, -low)) / count;
    beyond += slack(value) / count;
  }
  constexpr double least_share = 0.01;
  return std::clamp(1 - failing, least_share, 1.0) + beyond;
}

Rejection primitive::skip_masked(Schedule& schedule, int tensor) {
  if (!own_mask(schedule, tensor).empty()) {
    move_mask_to_readers(schedule, tensor);
    return Rejection::none;
  }
  const Conditions conditions = mask_of_readers(schedule, tensor);
  const auto is_open = [](const Condition& condition) { return !condition.decided().has_value(); };
  if (conditions.empty() || !std::ranges::all_of(conditions, is_open)) return Rejection::not_masked;
  Stage& stage = schedule.stages[tensor];
  Expr& result = stage.reducer == Reducer::none ? stage.body : stage.epilogue;
  result = make_guarded(conditions, result ? result : make_accumulator(stage.type), make_unread(stage.type));
  return Rejection::none;
}

}  // namespace hone

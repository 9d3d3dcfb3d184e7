// Emits the loops of one nest. From the outside in: the outer loops, of which a thread runs its share; a branch
// to a copy of the register tile for each shape that it can have at the edges; the reduction's loops; and the
// tile itself, unrolled. Guards, such as a convolution's padding, are tested as far out as they can be, and the
// code inside is specialised for each answer, so that the hot loop tests nothing.
#include "backend/cpu/nest_emitter.h"

#include "backend/cpu/accumulators.h"
#include "backend/cpu/loop_bounds.h"

namespace hone::codegen {
namespace {

/// Once a nest has this many vector operations, further guards are predicated and get no copies of their own.
constexpr i64 specialization_budget = 12'000;
/// A reduction this long hides the time to fetch the lines that its results go to.
constexpr double prefetch_steps = 32;
/// The probability that a guard holds, as assumed when the speed is estimated.
constexpr double interior_share = 0.9;

/// The least of some counts and a constant.
Value* least_of(Environment& env, const std::vector<Index>& counts, i64 most) {
  Value* least = env.b.index(most);
  for (const Index& count : counts) {
    if (count.bounds().low >= most) continue;
    least = count.is_constant() && least == env.b.index(most) ? env.b.index(count.constant())
                                                              : env.b.smaller(env.emit(count), least);
  }
  return least;
}

class NestEmitter {
 public:
  NestEmitter(Environment& environment, const Nest& nest)
      : env_(environment), b_(environment.b), nest_(nest), shape_(full_shape(nest)) {}

  void outer_loops(int depth, Share share) {
    for (const int child : nest_.children) {
      if (env_.tree.cpu().nests[child].depth == depth) emit_nest(env_, env_.tree.cpu().nests[child]);
    }
    if (depth == nest_.accumulate_depth) return choose_shape(0);

    const NestLoop& loop = nest_.loops[depth];
    Value* trips = trips_of(depth);
    if (!loop.parallel && !nest_.read_where.empty() && !nest_.axes[loop.axis].reduce) {
      return run_trips(depth, holding_somewhere(env_, nest_, depth, nest_.read_where, {b_.index(0), trips}),
                       [&](Value*) { outer_loops(depth + 1, share); });
    }
    if (!loop.parallel) {
      return env_.loop(loop.counter.id, b_.index(0), trips, usual_trips(depth), [&](Value* counter) {
        if (nest_.axes[loop.axis].reduce) passes_.emplace_back(counter, trips);
        outer_loops(depth + 1, share);
        if (nest_.axes[loop.axis].reduce) passes_.pop_back();
      });
    }
    Value* inner = parallel_iterations(env_, nest_, depth + 1);
    Value* begin = b_.CreateUDiv(share.begin, inner);
    Value* end = b_.smaller(trips, b_.CreateUDiv(b_.CreateAdd(share.end, b_.CreateSub(inner, b_.index(1))), inner));
    run_trips(depth, holding_somewhere(env_, nest_, depth, nest_.read_where, {begin, end}), [&](Value* counter) {
      Value* before = b_.CreateMul(counter, inner);
      outer_loops(depth + 1,
                  {b_.larger(b_.CreateSub(share.begin, before), b_.index(0)), b_.CreateSub(share.end, before)});
    });
  }

 private:
  void run_trips(int depth, Trips trips, const std::function<void(Value*)>& body, double share = 1) {
    const auto loop = [&] {
      env_.loop(nest_.loops[depth].counter.id, trips.begin, trips.end, std::max(1.0, share * usual_trips(depth)),
                body);
    };
    b_.branch(b_.CreateICmpSLT(trips.begin, trips.end), loop, {}, 1);
  }

  double usual_trips(int depth) const { return nest_.iterations(depth + 1) / nest_.iterations(depth); }

  /// How many steps, or whole ones, a loop makes before its axis ends.
  Value* steps_of(int depth, bool only_whole) {
    const NestLoop& loop = nest_.loops[depth];
    const auto steps = [&](const Index& end) {
      return (end - nest_.position(loop.axis, depth) + (only_whole ? 0 : loop.step - 1)) / loop.step;
    };
    return least_of(env_, mapped(nest_.axes[loop.axis].ends(), steps), loop.counter.extent);
  }

  Value* trips_of(int depth) { return steps_of(depth, false); }

  /// How much of the register tile lies inside its axis, once all of that one's loops have their values.
  Value* size_of_tile(int axis) {
    const auto room = [&](const Index& end) { return end - nest_.position(axis, count_of(nest_.loops)); };
    return least_of(env_, mapped(nest_.axes[axis].ends(), room), nest_.axes[axis].tile());
  }

  bool has_loop_from(int axis, int depth) const {
    return std::any_of(nest_.loops.begin() + depth, nest_.loops.end(),
                       [&](auto& loop) { return loop.axis == axis; });
  }

  /// Along an axis that varies, there is a copy of the body for each size. On the vector axis there is one for each
  /// number of vectors, and the last of those is masked.
  void with_tail(int axis, const std::function<void()>& body) {
    const NestAxis& side = nest_.axes[axis];
    if (!side.limit) {
      shape_[axis] = side.tail();
      body();
    } else if (Value* size = size_of_tile(axis); axis != nest_.vector_axis) {
      b_.choose(size, side.tile() - 1, [&](i64 chosen) {
        shape_[axis] = chosen;
        body();
      });
    } else {
      Value* vectors = b_.CreateUDiv(b_.CreateAdd(size, b_.index(nest_.lanes - 1)), b_.index(nest_.lanes));
      b_.choose(vectors, ceil_div(side.tile() - 1, nest_.lanes), [&](i64 chosen) {
        const i64 offset = (chosen - 1) * nest_.lanes;
        shape_[axis] = std::min(side.tile(), offset + nest_.lanes);
        env_.partial_vector = {axis, offset, b_.CreateSub(size, b_.index(offset))};
        body();
        env_.partial_vector = {};
      });
    }
    shape_[axis] = side.tile();
  }

  /// Branches to a copy of the tile for each combination of full and short sides, outside the hot loops.
  void choose_shape(int axis) {
    if (axis == count_of(nest_.axes)) return tile();
    const NestAxis& side = nest_.axes[axis];
    const auto next = [&] { choose_shape(axis + 1); };
    if (!side.has_tail() || has_loop_from(axis, nest_.accumulate_depth)) return next();
    const Condition full{side.extent - side.tile() - nest_.position(axis, nest_.accumulate_depth)};
    b_.branch(
        side.limit ? b_.CreateICmpEQ(size_of_tile(axis), b_.index(side.tile())) : env_.emit(full), next,
        [&] { with_tail(axis, next); }, 1 - 1.0 / static_cast<double>(ceil_div(side.extent, side.tile())));
  }

  void prefetch() {
    Memory memory(env_);
    for (const Expr& place : nest_.prefetches) memory.prefetch(place->tensor, env_.tree.address_of(*place), 2);
  }

  void tile() {
    if (nest_.reducer == Reducer::none) {
      return settle_guards(nest_.accumulate_depth, [&] {
        prefetch();
        TileEmitter(env_, nest_, shape_, facts_)
            .store_all(nest_.result, nest_.value, spend(points_of(nest_, shape_)));
      });
    }
    Accumulators accumulators(env_, nest_, shape_);
    double steps = nest_.iterations(count_of(nest_.loops)) / nest_.iterations(nest_.accumulate_depth);
    for (const NestAxis& axis : nest_.axes) steps *= axis.reduce ? static_cast<double>(axis.tile()) : 1;
    const Buffer& results = env_.tree.buffers[nest_.result->tensor];
    const i64 usual_bytes = value_at(elements_in(results.lengths()), env_.tree.anchor) * bytes_of(results.type);
    if (steps >= prefetch_steps && usual_bytes > env_.target.hardware.l2_bytes / 2) {
      accumulators.prefetch_results();
    }
    masked_terms_count_ = nest_.mask.weight ? accumulators.is_anywhere_nonzero(nest_.mask.weight) : b_.getFalse();
    inner_loops(nest_.accumulate_depth, accumulators);
    Value* first = b_.getTrue();
    Value* last = b_.getTrue();
    for (const auto& [counter, trips] : passes_) {
      first = b_.CreateAnd(b_.CreateICmpEQ(counter, b_.index(0)), first);
      last = b_.CreateAnd(b_.CreateICmpEQ(b_.CreateAdd(counter, b_.index(1)), trips), last);
    }
    accumulators.finish(first, last);
  }

  void inner_loops(int depth, Accumulators& accumulators) {
    settle_guards(depth, [&] {
      const std::vector<TilePoint> points = points_of(nest_, shape_);
      if (std::ranges::all_of(points, [&](const TilePoint& point) { return adds_nothing(nest_, point, facts_); }))
        return;
      if (depth < count_of(nest_.loops))
        return nest_.mask.conditions.empty() ? reduction_loop(depth, accumulators)
                                             : masked_loop(depth, accumulators);
      spend(points);
      prefetch();
      accumulators.update(shape_, facts_);
    });
  }

  void reduction_loop(int depth, Accumulators& accumulators) {
    const NestLoop& loop = nest_.loops[depth];
    const auto body = [&] { inner_loops(depth + 1, accumulators); };
    const auto repeat = [&](Value* trips, double usual) {
      env_.loop(loop.counter.id, b_.index(0), trips, usual, [&](Value*) { body(); });
    };
    if (!nest_.axes[loop.axis].has_tail() || has_loop_from(loop.axis, depth + 1)) {
      return repeat(trips_of(depth), usual_trips(depth));
    }
    // The short step is peeled, so the hot loop tests nothing.
    Value* whole = steps_of(depth, true);
    const double short_steps =
        usual_trips(depth) / static_cast<double>(ceil_div(nest_.axes[loop.axis].extent, loop.step));
    b_.branch(
        b_.CreateICmpSGT(whole, b_.index(0)), [&] { repeat(whole, usual_trips(depth) - short_steps); }, {}, 1);
    b_.branch(
        b_.CreateICmpSLT(whole, nest_.axes[loop.axis].limit ? trips_of(depth) : b_.index(loop.counter.extent)),
        [&] { env_.with(loop.counter.id, whole, [&] { with_tail(loop.axis, body); }); }, {}, short_steps);
  }

  /// Runs only the trips that the mask leaves. The innermost loop is cut in three, so that just its edges test
  /// anything.
  void masked_loop(int depth, Accumulators& accumulators) {
    const NestLoop& loop = nest_.loops[depth];
    const std::vector<Condition>& conditions = nest_.mask.conditions;
    const auto body = [&](Value*) { inner_loops(depth + 1, accumulators); };
    const Trips all{b_.index(0), trips_of(depth)};
    const Trips left = holding_somewhere(env_, nest_, depth, conditions, all);
    Value* last = b_.CreateSelect(masked_terms_count_, all.end, left.end);
    const bool peels = nest_.axes[loop.axis].has_tail() && !has_loop_from(loop.axis, depth + 1);
    Value* whole = peels ? steps_of(depth, true) : all.end;
    const Trips trips{b_.CreateSelect(masked_terms_count_, all.begin, left.begin), b_.smaller(last, whole)};

    if (depth + 1 < count_of(nest_.loops)) {
      run_trips(depth, trips, body);
    } else {
      Trips inner = holding_everywhere(env_, nest_, depth, conditions, trips);
      const bool has_first_edge = inner.begin != trips.begin;
      if (has_first_edge) inner.begin = b_.smaller(inner.begin, trips.end);
      if (has_first_edge) run_trips(depth, {trips.begin, inner.begin}, body, 0);
      const Facts before = facts_;
      facts_.merge(holding_throughout(conditions, nest_, shape_));
      run_trips(depth, inner, body, share_holding(conditions));
      facts_ = before;
      if (inner.end != trips.end) run_trips(depth, {b_.larger(inner.end, inner.begin), trips.end}, body, 0);
    }
    if (!peels) return;
    b_.branch(b_.CreateICmpSLT(whole, last),
              [&] { env_.with(loop.counter.id, whole, [&] { with_tail(loop.axis, [&] { body(whole); }); }); });
  }

  std::vector<TilePoint> spend(std::vector<TilePoint> points) {
    emitted_ += count_of(points) * nest_.value->size;
    return points;
  }

  void settle_guards(int depth, const std::function<void()>& body) {
    const std::vector<GuardGroup> groups = guard_groups(nest_, shape_, depth);
    const std::function<void(size_t)> from = [&](size_t group) {
      if (group == groups.size() || emitted_ > specialization_budget) return body();
      const auto next = [&] { from(group + 1); };
      const auto& [tests, patterns] = groups[group];
      patterns.empty() ? split_interior(tests, next) : tell_apart(tests, patterns, next);
    };
    from(0);
  }

  void assuming(const std::vector<Condition>& tests, const std::vector<bool>& answers,
                const std::function<void()>& body) {
    const Facts before = facts_;
    for (size_t at = 0; at < tests.size(); ++at) facts_[tests[at]] = answers[at];
    body();
    facts_ = before;
  }

  void split_interior(const std::vector<Condition>& tests, const std::function<void()>& body) {
    // Of the bounds on one sum, the tightest implies the rest.
    std::map<Condition, i64> tightest;
    for (const auto& [value, equality] : tests) {
      const i64 slack = equality ? 0 : value.constant();
      i64& known = tightest.try_emplace({value - slack, equality}, slack).first->second;
      known = std::min(known, slack);
    }
    Value* interior = b_.getTrue();
    for (const auto& [test, slack] : tightest) {
      interior = b_.CreateAnd(env_.emit(Condition{test.value + slack, test.equality}), interior);
    }
    b_.branch(interior, [&] { assuming(tests, std::vector(tests.size(), true), body); }, body, interior_share);
  }

  void tell_apart(const std::vector<Condition>& tests, const std::vector<std::vector<bool>>& patterns,
                  const std::function<void()>& body) {
    if (patterns.size() == 1) return assuming(tests, patterns[0], body);
    // The test that fails most often comes first, so the interior is reached in the fewest branches.
    size_t chosen = 0;
    i64 most_failures = 0;
    for (size_t at = 0; at < tests.size(); ++at) {
      const i64 failures =
          std::ranges::count_if(patterns, [&](const std::vector<bool>& answers) { return !answers[at]; });
      if (failures > most_failures && failures < count_of(patterns))
        std::tie(chosen, most_failures) = std::pair(at, failures);
    }
    std::vector<std::vector<bool>> holding;
    std::vector<std::vector<bool>> failing;
    for (const std::vector<bool>& answers : patterns) (answers[chosen] ? holding : failing).push_back(answers);
    b_.branch(
        env_.emit(tests[chosen]), [&] { tell_apart(tests, holding, body); },
        [&] { tell_apart(tests, failing, body); }, interior_share);
  }

  Environment& env_;
  Builder& b_;
  const Nest& nest_;
  TileShape shape_;
  Facts facts_;
  /// The counter and the trip count of each reduction loop outside the tile.
  std::vector<std::pair<Value*, Value*>> passes_;
  Value* masked_terms_count_ = nullptr;  ///< Whether the mask's weight keeps this tile from leaving any out.
  i64 emitted_ = 0;
};

}  // namespace

void emit_nest(Environment& environment, const Nest& nest, Share share) {
  Builder& b = environment.b;
  Value* has_work = b.getTrue();
  for (const Condition& condition : nest.has_work()) has_work = b.CreateAnd(environment.emit(condition), has_work);
  b.branch(has_work, [&] { NestEmitter(environment, nest).outer_loops(0, share); }, {}, 1);
}

Value* parallel_iterations(Environment& environment, const Nest& nest, int first_loop) {
  Value* product = environment.b.index(1);
  for (const NestLoop& loop : std::span(nest.loops).subspan(first_loop)) {
    if (!loop.parallel) continue;
    const Index steps = steps_in(nest.axes[loop.axis].limit.value_or(0), loop.step);
    const bool varies = nest.axes[loop.axis].limit && !steps.has_loop_variables();
    product = environment.b.CreateMul(
        product, least_of(environment, varies ? std::vector{steps} : std::vector<Index>(), loop.counter.extent));
  }
  return product;
}

}  // namespace hone::codegen

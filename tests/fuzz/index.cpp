#include "kernel/ir/index.h"

#include <catch2/catch.hpp>

#include "support/rng.h"

namespace hone::test {
namespace {

using Values = std::function<i64(VarId)>;

/// An index, and the same arithmetic done plainly.
struct Pair {
  Index index;
  std::function<i64(const Values&)> plain;
};

Pair random_index(Rng& rng, const std::vector<Var>& vars, int depth) {
  if (depth == 0) {
    const Var var = rng.pick(vars);
    const i64 factor = rng.between(-2, 8);
    const i64 shift = rng.between(-5, 5);
    return {Index(var) * factor + shift, [=](const Values& values) { return values(var.id) * factor + shift; }};
  }
  const Pair a = random_index(rng, vars, depth - 1);
  const Pair b = random_index(rng, vars, rng.below(depth));
  const i64 n = rng.pick(std::array{-3, 1, 2, 3, 4, 6, 8, 16});
  switch (rng.below(5)) {
    case 0: return {a.index / n, [=](const Values& values) { return floor_div(a.plain(values), n); }};
    case 1: return {a.index % n, [=](const Values& values) { return floor_mod(a.plain(values), n); }};
    case 2:
      return {a.index / n * n * 2 + a.index % n * 2, [=](const Values& values) { return 2 * a.plain(values); }};
    case 3: return {a.index - b.index, [=](const Values& values) { return a.plain(values) - b.plain(values); }};
    default: return {a.index + b.index, [=](const Values& values) { return a.plain(values) + b.plain(values); }};
  }
}

}  // namespace

TEST_CASE("simplifying an index keeps its values, and its bounds hold them", "[fuzz]") {
  for (u64 seed = 0; seed < 3000; ++seed) {
    Rng rng(u64{Catch::rngSeed()} * 1'000'000 + seed);
    const std::vector<Var> vars{{1, rng.between(1, 4)}, {2, rng.between(1, 9)}, {3, rng.between(1, 6)}};
    const Pair drawn = random_index(rng, vars, 1 + rng.below(4));
    const Index again = drawn.index.substitute([](const Var& var) { return Index(var); });
    const Interval bounds = drawn.index.bounds();
    int faults = 0;
    for_each_point(vars, [&](const Values& values) {
      const i64 value = drawn.plain(values);
      if (drawn.index.evaluate(values) != value || again.evaluate(values) != value || value < bounds.low ||
          value > bounds.high)
        ++faults;
    });
    CAPTURE(seed);
    REQUIRE(faults == 0);
  }
}

}  // namespace hone::test

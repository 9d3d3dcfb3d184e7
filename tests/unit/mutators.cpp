#include <catch2/catch.hpp>
#include <set>

#include "search/space/mutator.h"
#include "target/gpu.h"
#include "tests/support/kernels.h"

namespace hone::test {
namespace {

constexpr const char* varied_kernel = R"(
  input X: f32[40, 600]
  input F: f32[3, 300, 16]
  let Scaled[l < 40, c < 600] = 2 * X[l, c]
  output Y[l < 12, o < 16] = sum(r < 3, c < 300) pad(Scaled[l + r - 1, o / 8 * 300 + c], 0) * F[r, c, o])";

Trace draw_trace(Space& space, Rng& rng) {
  for (;;) {
    if (std::optional<Candidate> candidate = space.sample(rng)) return candidate->trace;
  }
}

constexpr const char* narrow_product = R"(
  input X: u8[64, 96]
  weight W: i8[96, 64]
  output Y[i < 64, j < 64] = sum(k < 96) i32(X[i, k]) * i32(W[k, j]))";

constexpr const char* masked_rows = R"(
  input X: f32[2048, 2048]
  let S[i < 2048, j < 2048] = select(j <= i, X[i, j], -inf)
  let Top[i < 2048] = max(j < 2048) S[i, j]
  output Total[i < 2048] = sum(j < 2048) exp(S[i, j] - Top[i]))";

/// Gives the kinds of decision that the target's mutators have changed.
std::set<Decision::Kind> try_mutators(const Task& task) {
  Space space(task);
  Rng rng(1);
  std::set<Decision::Kind> changed_kinds;
  double total = 0;
  for (const auto& [name, probability] : task.target.mutators) {
    CAPTURE(name);
    total += probability;
    const std::unique_ptr<Mutator> mutator = make_mutator(name);
    mutator->initialize(task);
    const std::unique_ptr<Mutator> clone = mutator->clone();
    CHECK_FALSE(mutator->apply({}, rng));
    for (u64 seed = 0; seed < 60; ++seed) {
      const Trace trace = draw_trace(space, rng);
      Rng first(seed);
      Rng second(seed);
      const std::optional<Decisions> mutated = mutator->apply(trace, first);
      REQUIRE(mutated == clone->apply(trace, second));
      if (!mutated) continue;
      REQUIRE(*mutated != trace.decisions);
      int changes = 0;
      for (const Decision& decision : *mutated) {
        if (std::ranges::count(trace.decisions, decision) > 0) continue;
        changed_kinds.insert(decision.key.kind);
        ++changes;
      }
      CHECK(changes <= 1);
    }
  }
  CHECK(total == Approx(1));
  return changed_kinds;
}

}  // namespace

TEST_CASE("the targets' mutators cover every kind of decision, and their probabilities add up") {
  const Machine gpu = typical_gpu("sm_90");
  // A plug-in's rule makes these, and has its own test.
  std::set<Decision::Kind> covered{Decision::Kind::custom};
  for (const Target& target : {fixed_target(), make_cuda_target(gpu.processor, gpu.hardware)}) {
    for (const char* text : {varied_kernel, narrow_product, masked_rows})
      covered.merge(try_mutators({kernel_of(text), target}));
  }
  for (const Decision::Kind kind : all_values<Decision::Kind>()) {
    CAPTURE(name_of(kind));
    CHECK(covered.contains(kind));
  }
}

TEST_CASE("the parallel mutator keeps to its limit of jobs per core") {
  const Task task{kernel_of(matmul(256, 256, 256)), fixed_target()};
  Space space(task);
  Rng rng(1);
  const std::unique_ptr<Mutator> mutator = make_parallel_mutator(2);
  mutator->initialize(task);
  std::set<i64> chunks;
  for (int draw = 0; draw < 200; ++draw) {
    const Trace trace = draw_trace(space, rng);
    const Decisions mutated = mutator->apply(trace, rng).value();
    for (size_t at = 0; at < mutated.size(); ++at) {
      if (mutated[at] != trace.decisions[at]) chunks.insert(mutated[at].value);
    }
  }
  CHECK(chunks == std::set<i64>{0, 1, 2});
}

TEST_CASE("the rules give the same trace again from its decisions, and count what they reject") {
  const Task task{kernel_of(varied_kernel), fixed_target()};
  Space space(task);
  Rng rng(2);
  for (int draw = 0; draw < 200; ++draw) {
    const Trace trace = draw_trace(space, rng);
    REQUIRE(space.sample(rng, trace.decisions).value().trace == trace);
    space.sample_uniformly(rng);
  }
  CHECK(space.rejections().at(Rejection::registers) > 50);
}

}  // namespace hone::test

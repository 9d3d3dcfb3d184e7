#include <fmt/ranges.h>
#include <catch2/catch.hpp>

#include "backend/c/c_source.h"
#include "kernel/check/checker.h"
#include "kernel/check/inputs.h"
#include "search/cost/timing_slice.h"
#include "search/space/mutator.h"
#include "tests/fuzz/random_kernel.h"
#include "tests/support/execution.h"
#include "trial/requests/wire.h"
#include "trial/worker/guarded_buffer.h"

namespace hone::test {
namespace {

/// `--rng-seed N` moves on to other cases.
u64 seed_of(int round) { return u64{Catch::rngSeed()} * 1'000'000 + round; }

/// A kernel's arguments on small integers, with the reference's result for every element.
class Oracle {
 public:
  Oracle(const Kernel& kernel, GuardedBuffer::Edge edge, bool is_exact = true) : buffers_(kernel.tensors.size()) {
    by_tensor_.resize(kernel.tensors.size());
    for (const int id : kernel.arguments()) {
      buffers_[id].reset(kernel.tensors[id].bytes(), edge);
      arguments_.push_back(by_tensor_[id] = buffers_[id].data());
      fill(kernel.tensors[id], by_tensor_[id], Pattern::small_integers, id);
    }
    checker_ = std::make_unique<Checker>(kernel, by_tensor_, 1e18);
    if (is_exact) REQUIRE(checker_->is_exact());
  }

  /// Rows that a mask removes whole can be NaN, which says little about the code.
  bool is_decisive() const { return checker_->decisiveness() > 0.5; }

  void add_extremes(const Kernel& kernel) { checker_ = add_extreme_inputs(kernel, by_tensor_); }
  void pass_sizes(SizeValues& values) { arguments_.push_back(values.data()); }
  void** arguments() { return arguments_.data(); }

  /// `code` is a target to compile for, or an object file.
  void require_agreement(const Candidate& candidate, const auto& code, int threads) {
    INFO(to_text(Trace{{}, candidate.trace.steps}) << to_text(candidate.tree));
    checker_->poison_outputs();
    execute(candidate.tree, code, arguments_.data(), threads);
    REQUIRE(checker_->check().value_or("right") == "right");
  }

 private:
  std::vector<GuardedBuffer> buffers_;
  std::vector<void*> arguments_;
  std::vector<void*> by_tensor_;
  std::unique_ptr<Checker> checker_;
};

Task random_task(Rng& rng, std::string& text) {
  text = random_kernel(rng);
  INFO(text);
  Task task{kernel_of(text), host_target(1 + rng.below(3), rng.pick(std::array{0, 0, 16, 64}))};
  task.target.cold_weights = rng.chance(0.5);
  return task;
}

/// The reference reads the text with those sizes fixed, and so shares no symbolic reasoning with the code.
Kernel parsed_at(const std::string& text, const SizeValues& values) {
  Source source = source_of(text);
  for (size_t at = 0; const RunTimeSize& size : kernel_of(text).sizes) source.sizes[size.name] = values[at++];
  return parse_kernel(source);
}

struct RangeCoverage {
  int executed = 0;
  int dispatched = 0;
  std::map<Step::Kind, int> used;
};

RangeCoverage check_ranges(int rounds, const std::function<std::string(Rng&)>& draw_kernel) {
  RangeCoverage coverage;
  auto& [executed, dispatched, used] = coverage;
  Compiler compiler;
  for (int round = 0; round < rounds; ++round) {
    Rng rng(seed_of(round) + 750'000);
    const std::string text = draw_kernel(rng);
    INFO("seed " << seed_of(round) << "\n" << text);
    const Kernel ranged = kernel_of(text);
    Target target = host_target(1 + rng.below(3), rng.pick(std::array{0, 0, 16, 64}));
    target.cold_weights = rng.chance(0.5);
    const auto edge = round % 4 == 0 ? GuardedBuffer::Edge::start : GuardedBuffer::Edge::end;

    Candidate whole;
    for (int draw = 0; draw < 2; ++draw) {
      const Task task{ranged.at(random_sizes(ranged, rng)), target};
      Space space(task);
      const std::optional<Candidate> candidate = rng.chance(0.3) ? space.sample_uniformly(rng) : space.sample(rng);
      if (!candidate) continue;
      for (const Step& step : candidate->trace.steps) ++used[step.kind];
      const Kernel fixed = parsed_at(text, task.kernel.anchor);
      Oracle(fixed, edge).require_agreement(*candidate, target, target.threads);

      Trace more = whole.trace;
      const i64 threshold = more.regimes.empty() ? 0 : value_at(ranged.work(), random_sizes(ranged, rng));
      more.regimes.push_back(
          {.steps = candidate->trace.steps, .least_work = threshold, .anchor = task.kernel.anchor});
      REQUIRE(decode<Trace>(encode(parse_trace(to_text(more)))) == more);
      if (LoopTree tree; replay(ranged, more, tree) == Rejection::none) whole = {more, tree};
    }
    if (whole.trace.regimes.empty()) continue;
    dispatched += count_of(whole.tree.later_regimes);
    const std::string object = round % 8 == 7 ? compile_c(c_source(whole.tree), {"-O0", "-fopenmp"})
                                              : compiler.compile(whole.tree, target, Compiler::Output::object);
    for (int call = 0; call < 6; ++call, ++executed) {
      SizeValues values = random_sizes(ranged, rng);
      INFO(fmt::format("at {}\n{}", fmt::join(values, ", "), to_text(whole.trace)));
      const Kernel fixed = parsed_at(text, values);
      Oracle oracle(fixed, edge);
      oracle.pass_sizes(values);
      oracle.require_agreement(whole, object, target.threads);
    }
  }
  return coverage;
}

std::string random_transposed_convolution(Rng& rng) {
  const i64 taps = rng.between(2, 9);
  const i64 stride = rng.between(2, 5);
  const int dilation = rng.pick(std::array{-3, -2, -1, -1, 1, 2});
  const std::string spread = fmt::format("(w + s * {} + {})", dilation, rng.between(-3, 3));
  const char* role = rng.chance(0.7) ? "weight" : "input";
  return fmt::format(
      "size L = 1..9\ninput X: f32[L, 3]\n{0} F: f32[3, 19, {1}]\noutput Y[w < L * {2} + {3}, o < 19] = "
      "sum(s < {1}, c < 3) select({4} % {2} == 0, pad(X[{4} / {2}, c], 0), 0) * F[c, o, s]",
      role, taps, stride, rng.chance(0.2) ? 1 : 0, spread);
}

}  // namespace

TEST_CASE("random schedules are right at their anchor, and at any other sizes in the range", "[fuzz]") {
  const RangeCoverage coverage = check_ranges(100, random_ranged_kernel);
  CHECK(coverage.executed > 500);
  CHECK(coverage.dispatched > 50);
}

TEST_CASE("transposed convolutions are right at any stride, dilation and length", "[fuzz]") {
  RangeCoverage coverage = check_ranges(40, random_transposed_convolution);
  CHECK(coverage.used[Step::Kind::skip_zeros] > 25);
  CHECK(coverage.dispatched > 20);
}

TEST_CASE("random schedules of masks, scans, scatters and recurrences agree with the reference", "[fuzz]") {
  std::map<Step::Kind, int> used;
  int executed = 0;
  int decisive = 0;
  Compiler compiler;
  for (int round = 0; round < 90; ++round) {
    Rng rng(seed_of(round) + 850'000);
    const bool is_exact = round % 3 > 0;
    const std::string text = is_exact ? random_statements(rng) : random_attention(rng);
    INFO("seed " << seed_of(round) << "\n" << text);
    const Kernel kernel = kernel_of(text);
    const Task task{kernel.sizes.empty() ? kernel : kernel.at(random_sizes(kernel, rng)),
                    host_target(1 + rng.below(3))};
    SizeValues values = random_sizes(kernel, rng);
    const Kernel fixed = parsed_at(text, values);
    Oracle oracle(fixed, round % 4 == 0 ? GuardedBuffer::Edge::start : GuardedBuffer::Edge::end, is_exact);
    decisive += !is_exact && oracle.is_decisive() ? 1 : 0;
    oracle.pass_sizes(values);
    Space space(task);
    for (int draw = 0; draw < 4; ++draw) {
      std::optional<Candidate> candidate = draw == 1 ? space.sample_uniformly(rng) : space.sample(rng);
      if (!candidate) continue;
      for (const Step& step : candidate->trace.steps) ++used[step.kind];
      if (!values.empty()) {
        const Trace whole{.regimes = {{.steps = candidate->trace.steps, .anchor = task.kernel.anchor}}};
        REQUIRE(replay(kernel, whole, candidate->tree) == Rejection::none);
      }
      if (draw == 3) oracle.add_extremes(fixed);
      const bool as_c = draw == 2 && round % 4 == 1;
      oracle.require_agreement(*candidate,
                               as_c ? compile_c(c_source(candidate->tree), {"-O0", "-fopenmp"})
                                    : compiler.compile(candidate->tree, task.target, Compiler::Output::object),
                               task.target.threads);
      ++executed;
      if (!values.empty() || draw > 0) continue;
      cut_to_slice(candidate->tree, task.target, rough_seconds(candidate->tree, task.target) / 7);
      execute(candidate->tree, task.target, oracle.arguments(), task.target.threads);
    }
  }
  CHECK(executed > 250);
  CHECK(decisive > 24);
  CHECK(used[Step::Kind::skip_masked] > 20);
  CHECK(used[Step::Kind::rescale] > 5);
}

TEST_CASE("random schedules of products in blocks agree exactly with the reference", "[fuzz]") {
  int with_dots = 0;
  Compiler compiler;
  for (int round = 0; round < 60; ++round) {
    Rng rng(seed_of(round) + 860'000);
    const std::string text = random_blocks(rng, /*may_have_range=*/true);
    INFO("seed " << seed_of(round) << "\n" << text);
    const Kernel kernel = kernel_of(text);
    Task task{kernel.sizes.empty() ? kernel : kernel.at(random_sizes(kernel, rng)), host_target(1 + rng.below(3))};
    if (round % 2 == 0) task.target.processor.extensions.clear();
    task.target.cold_weights = round % 3 == 0;
    SizeValues values = random_sizes(kernel, rng);
    const Kernel fixed = parsed_at(text, values);
    Oracle oracle(fixed, round % 4 == 0 ? GuardedBuffer::Edge::start : GuardedBuffer::Edge::end);
    oracle.pass_sizes(values);
    Space space(task);
    for (int draw = 0; draw < 3; ++draw) {
      std::optional<Candidate> candidate = draw == 1 ? space.sample_uniformly(rng) : space.sample(rng);
      if (!candidate) continue;
      with_dots += std::ranges::count(candidate->trace.steps, Step::Kind::block_dot, &Step::kind) > 0 ? 1 : 0;
      const Trace whole{.regimes = {{.steps = candidate->trace.steps, .anchor = task.kernel.anchor}}};
      if (!values.empty()) REQUIRE(replay(kernel, whole, candidate->tree) == Rejection::none);
      oracle.require_agreement(*candidate,
                               draw == 2 && round % 6 == 1
                                   ? compile_c(c_source(candidate->tree), {"-O0", "-fopenmp"})
                                   : compiler.compile(candidate->tree, task.target, Compiler::Output::object),
                               task.target.threads);
    }
  }
  CHECK(with_dots > 30);
}

TEST_CASE("random schedules of random kernels agree exactly with the reference", "[fuzz]") {
  int executed = 0;
  for (int round = 0; round < 120; ++round) {
    Rng rng(seed_of(round));
    std::string text;
    const Task task = random_task(rng, text);
    INFO("seed " << seed_of(round) << "\n" << text);
    Oracle oracle(task.kernel, round % 2 == 0 ? GuardedBuffer::Edge::end : GuardedBuffer::Edge::start);
    Space space(task);
    const MutatorSet mutators(task);
    std::optional<Candidate> candidate = space.replay(round % 4 == 0 ? Trace() : safe_schedule(task));
    REQUIRE(candidate);
    for (int draw = 0; draw < 6; ++draw) {
      if (candidate) {
        oracle.require_agreement(*candidate, task.target, 1 + rng.below(task.target.threads));
        const std::optional<Candidate> sent =
            space.replay(decode<Trace>(encode(parse_trace(to_text(candidate->trace)))));
        REQUIRE((sent && sent->trace == candidate->trace && sent->hash == candidate->hash));
        ++executed;
      }
      const auto mutated = candidate && draw % 3 == 2 ? mutators.apply(candidate->trace, rng) : std::nullopt;
      candidate = draw % 3 == 0 ? space.sample_uniformly(rng) : space.sample(rng, mutated.value_or(Decisions()));
    }
  }
  CHECK(executed > 500);
}

TEST_CASE("random schedules agree with the reference when they are written as C", "[fuzz]") {
  int executed = 0;
  for (int round = 0; round < 60; ++round) {
    Rng rng(seed_of(round) + 250'000);
    std::string text;
    const Task task =
        round % 3 == 0 ? Task{kernel_of(text = random_product(rng)), host_target(2)} : random_task(rng, text);
    Space space(task);
    const std::optional<Candidate> candidate = round % 2 == 0 ? space.sample(rng) : space.sample_uniformly(rng);
    if (!candidate) continue;
    const std::string source = c_source(candidate->tree);
    INFO("seed " << seed_of(round) << "\n" << text << source);
    Oracle(task.kernel, GuardedBuffer::Edge::end)
        .require_agreement(*candidate, compile_c(source, {"-O0", "-fopenmp"}), task.target.threads);
    ++executed;
  }
  CHECK(executed > 30);
}

TEST_CASE("a damaged trace is refused or still gives right results", "[fuzz]") {
  int accepted = 0;
  int refused = 0;
  for (int round = 0; round < 100; ++round) {
    Rng rng(seed_of(round) + 500'000);
    std::string text;
    const Task task = random_task(rng, text);
    INFO("seed " << seed_of(round) << "\n" << text);
    Oracle oracle(task.kernel, GuardedBuffer::Edge::end);
    Space space(task);
    for (int draw = 0; draw < 5; ++draw) {
      std::optional<Candidate> candidate = space.sample(rng);
      if (!candidate || candidate->trace.steps.empty()) continue;
      std::vector<Step> steps = candidate->trace.steps;
      const int at = rng.below(count_of(steps));
      const i64 number =
          rng.chance(0.8) ? rng.between(-1, 9) : rng.pick(std::array<i64, 3>{INT64_MIN, INT64_MAX, i64{1} << 32});
      switch (rng.below(5)) {
        case 0: steps.erase(steps.begin() + at); break;
        case 1: std::swap(steps[at], steps[rng.below(count_of(steps))]); break;
        case 2: steps[at].tensor = rng.below(count_of(task.kernel.tensors) + 2); break;
        case 3:
          steps[at].kind = rng.pick(all_values<Step::Kind>());
          // With the wrong number of arguments, it would be refused before its primitive saw it.
          steps[at].args.resize(info_of(steps[at].kind).parameters.size(), 1);
          break;
        default:
          if (!steps[at].args.empty()) steps[at].args[rng.below(count_of(steps[at].args))] = number;
      }
      candidate = space.replay({{}, steps});
      ++(candidate ? accepted : refused);
      if (candidate) oracle.require_agreement(*candidate, task.target, task.target.threads);
    }
  }
  CHECK(accepted > 50);
  CHECK(refused > 50);
}

TEST_CASE("random schedules are right on extreme values, and their slices stay inside their buffers", "[fuzz]") {
  int sliced = 0;
  for (int round = 0; round < 80; ++round) {
    Rng rng(seed_of(round));
    std::string text;
    const Task task = random_task(rng, text);
    INFO("seed " << seed_of(round) << "\n" << text);
    Oracle oracle(task.kernel, GuardedBuffer::Edge::end);
    oracle.add_extremes(task.kernel);
    std::optional<Candidate> candidate = Space(task).sample(rng);
    if (!candidate) continue;
    oracle.require_agreement(*candidate, task.target, task.target.threads);
    const double fraction =
        cut_to_slice(candidate->tree, task.target, rough_seconds(candidate->tree, task.target) / 5);
    REQUIRE((fraction > 0 && fraction <= 1));
    execute(candidate->tree, task.target, oracle.arguments(), task.target.threads);
    sliced += fraction < 0.5 ? 1 : 0;
  }
  CHECK(sliced > 20);
}

}  // namespace hone::test

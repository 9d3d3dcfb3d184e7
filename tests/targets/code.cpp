#include <fmt/format.h>

#include <catch2/catch.hpp>
#include <regex>

#include "search/cost/prior.h"
#include "tests/fuzz/random_kernel.h"
#include "tests/support/execution.h"
#include "trial/requests/children.h"
#include "trial/worker/runner.h"

namespace hone::test {
namespace {

using Output = BuildRequest::Output;

Target target_named(const std::string& name) {
  if (name == "host") return host_target(2);
  Processor processor = describe_processor("");
  if (name == "plain host") {
    processor.extensions.clear();
  } else {
    const char* triple = name.starts_with("hexagon")                                  ? hexagon_triple
                         : name.starts_with("neoverse") || name.starts_with("cortex") ? aarch64_triple
                                                                                      : "x86_64-pc-linux-gnu";
    processor = describe_processor(name, triple);
  }
  return make_cpu_target(processor, {.vtcm_bytes = 256 << 10}, name.starts_with("hexagon") ? 1 : 2);
}

/// In a child, so that a back end's crash or hang names its candidate.
BuildResult build(const Source& source, const Trace& trace, const Target& target,
                  Output output = Output::candidate) {
  static BuilderProcess builder(HONE_BINARY_DIR "/bin/hone-builder");
  return builder.build({0, output, source, trace, target, true}, [] { return false; });
}

void check_candidate(const Source& source, const Candidate& candidate, const Target& target,
                     bool real_values = false) {
  static Runner runner;
  INFO(target.processor.name << "\n"
                             << source.text << to_text(Trace{{}, candidate.trace.steps})
                             << to_text(candidate.tree));
  const BuildResult built = build(source, candidate.trace, target);
  INFO(built.message);
  CHECKED_IF(built.outcome == Outcome::ok) {
    const Measurement result =
        runner
            .run({.purpose = real_values ? RunRequest::Purpose::finals : RunRequest::Purpose::trial,
                  .source = source,
                  .threads = target.threads,
                  .artifacts = {built.artifact},
                  .deadline_seconds = 600,
                  .estimated = true,
                  .processor = target.processor})
            .measurements.at(0);
    INFO(result.message);
    CHECK((result.outcome == Outcome::ok && result.checked && std::isnormal(result.seconds)));
  }
}

bool has_dot(const Trace& trace) {
  const auto is_dot = [](Step::Kind kind) { return kind == Step::Kind::dot || kind == Step::Kind::block_dot; };
  return std::ranges::any_of(trace.steps, is_dot, &Step::kind);
}

/// `rules` draws the schedules, and `machine` runs them. Gives how many had a dot.
int check_random(std::string (*generate)(Rng&), int rounds, const Target& rules, const Target& machine) {
  int dots = 0;
  for (int round = 0; round < rounds; ++round) {
    Rng rng(u64{Catch::rngSeed()} * 1'000'000 + round);
    const Source source = source_of(generate(rng));
    const Task task{parse_kernel(source), rules};
    Space space(task);
    for (int draw = 0; draw < 2; ++draw) {
      const std::optional<Candidate> candidate = draw == 0 ? space.sample(rng) : space.sample_uniformly(rng);
      if (!candidate) continue;
      check_candidate(source, *candidate, machine);
      dots += has_dot(candidate->trace) ? 1 : 0;
    }
  }
  return dots;
}

/// The likeliest of some draws that have a dot, or of any if `wants_dot` is false.
Candidate good_candidate(const Task& task, bool wants_dot = true) {
  Space space(task);
  Rng rng(1);
  std::optional<Candidate> best;
  for (int draw = 0; draw < 200; ++draw) {
    std::optional<Candidate> drawn = space.sample(rng);
    if (!drawn || has_dot(drawn->trace) != wants_dot) continue;
    if (!best || estimate(drawn->tree, task.target).cycles < estimate(best->tree, task.target).cycles)
      best = std::move(drawn);
  }
  REQUIRE(best);
  return *best;
}

std::string dense(const std::string& left, const std::string& right, const std::string& sum) {
  return fmt::format(
      "input X: {0}[12, 64]\nweight W: {1}[64, 64]\noutput Y[i < 12, j < 64] = sum(k < 64) {2}(X[i, k]) * {2}(W[k, "
      "j])\n",
      left, right, sum);
}

/// Unsigned bytes times signed ones that are clamped to that size.
std::string dense_within(int most) {
  return fmt::format(R"(input X: u8[12, 67]
weight W: i8[67, 64]
output Y[i < 12, j < 64] = sum(k < 67) i32(max(X[i, k], 250)) * min(max(i32(W[k, j]), -{0}), {0}))",
                     most);
}

}  // namespace

TEST_CASE("random narrow products are exact on this host") {
  CHECK(check_random(random_product, 80, target_named("host"), target_named("host")) > 40);
  CHECK(check_random(random_product, 40, target_named("plain host"), target_named("plain host")) > 20);
  // Whatever instructions it lacks are then done part by part.
  for (const char* rules : {"sapphirerapids", "neoverse-v1"})
    CHECK(check_random(random_product, 40, target_named(rules), target_named("host")) > 15);
}

TEST_CASE("random schedules of random kernels agree with the reference on AArch64") {
  check_random(random_kernel, 60, target_named("cortex-a53"), target_named("cortex-a53"));
  for (const char* name : {"neoverse-n1", "neoverse-v1"})
    CHECK(check_random(random_product, 30, target_named(name), target_named(name)) > 10);
}

TEST_CASE("random schedules of random kernels agree with the reference on Hexagon") {
  const Target hexagon = target_named("hexagonv66");
  check_random(random_kernel, 60, hexagon, hexagon);
  CHECK(check_random(random_product, 40, hexagon, hexagon) > 15);
}

TEST_CASE("random products in blocks are exact on AArch64 and Hexagon") {
  const Target target = target_named(GENERATE("neoverse-n1", "neoverse-v1", "hexagonv66"));
  CHECK(check_random([](Rng& rng) { return random_blocks(rng, false); }, 12, target, target) > 2);
}

TEST_CASE("random schedules for a range are right at other sizes on AArch64 and Hexagon") {
  const Target target = target_named(GENERATE("neoverse-n1", "hexagonv66"));
  Runner runner;
  int checked = 0;
  for (int round = 0; round < 100 && checked < 12; ++round) {
    Rng rng(u64{Catch::rngSeed()} * 1'000'000 + round);
    const Source source = source_of(random_ranged_kernel(rng));
    const Kernel ranged = parse_kernel(source);
    const Task task{ranged.at(random_sizes(ranged, rng)), target};
    const std::optional<Candidate> candidate = Space(task).sample(rng);
    if (!candidate) continue;
    const Trace trace{.regimes = {{.steps = candidate->trace.steps, .anchor = task.kernel.anchor}}};
    const BuildResult built = build(source, trace, target);
    INFO(source.text << to_text(trace) << built.message);
    REQUIRE(built.outcome == Outcome::ok);
    const Measurement result = runner
                                   .run({.purpose = RunRequest::Purpose::survey,
                                         .source = source,
                                         .artifacts = {built.artifact},
                                         .deadline_seconds = 600,
                                         .estimated = true,
                                         .processor = target.processor,
                                         .sizes = {random_sizes(ranged, rng), random_sizes(ranged, rng)}})
                                   .measurements.at(0);
    INFO(result.message);
    CHECK((result.outcome == Outcome::ok && result.checked));
    ++checked;
  }
  CHECK(checked == 12);
}

TEST_CASE("sums of 2049 extreme bytes are exact") {
  const Target target = target_named(GENERATE("host", "plain host", "neoverse-n1", "neoverse-v1", "hexagonv66"));
  const std::array<std::pair<const char*, int>, 3> extremes{{{"i8", -128}, {"i8", 127}, {"u8", 255}}};
  for (const auto& [left, x] : extremes) {
    for (const auto& [right, w] : extremes) {
      const Source source = source_of(
          fmt::format("input X: {}[2, 2049]\nweight W: {}[2049, 32]\nlet A[i < 2, k < 2049] = {}(X[i, k], {})\n"
                      "let B[k < 2049, j < 32] = {}(W[k, j], {})\noutput Y[i < 2, j < 32] = sum(k < 2049) i32(A[i, "
                      "k]) * i32(B[k, j])\n",
                      left, right, x < 0 ? "min" : "max", x, w < 0 ? "min" : "max", w));
      check_candidate(source, good_candidate({parse_kernel(source), target}), target);
    }
  }
}

TEST_CASE("the instruction that saturates is used only where a clamp keeps it exact") {
  const int most = GENERATE(7, 64, 65, 127);
  const Source source = source_of(dense_within(most));
  const Task task{parse_kernel(source), target_named("haswell")};
  const Trace trace = parse_trace(
      "dot tensor=2 axis=2 left=u8 right=i8\ntile tensor=2 axis=1 sizes=16\nvectorize tensor=2 axis=1 lanes=8\n");
  const BuildResult built = build(source, trace, task.target, Output::assembly);
  REQUIRE(built.files.size() == 1);
  CHECK((built.files.begin()->second.find("vpmaddubsw") != std::string::npos) == (most <= 64));
  for (const char* name : {"host", "plain host", "neoverse-n1"}) {
    const Target target = target_named(name);
    check_candidate(source, good_candidate({task.kernel, target}), target);
    check_candidate(source, Candidate{trace}, target);
  }
}

TEST_CASE("half floats and the functions of the language are right in emulation") {
  const Target target = target_named(GENERATE("cortex-a53", "neoverse-n1", "hexagonv66"));
  for (const char* type : {"f16", "bf16", "f32", "f64"}) {
    const Source source = source_of(fmt::format(
        "input X: {0}[5, 19]\nlet E[i < 5, j < 19] = exp(X[i, j]) + tanh(X[i, j]) * erf(X[i, j]) + log(2 + X[i, "
        "j])\n"
        "output Y[i < 5] = sum(j < 19) E[i, j] * X[i, j]\n"
        "output W[i < 5, j < 19] = sin(5 * X[i, j]) - cos(9 * X[i, j])\n"
        "output Z[i < 5, j < 19] = round(9 * X[i, j]) + floor(X[i, j]) + sqrt(abs(X[i, j])) / pow(2, X[i, j])\n",
        type));
    check_candidate(source, good_candidate({parse_kernel(source), target}, false), target, true);
  }
}

TEST_CASE("each processor's own instruction is in the assembly") {
  const auto [name, kernel, wanted] = GENERATE(table<std::string, std::string, std::string>(
      {{"icelake-server", dense("u8", "i8", "i32"), "vpdpbusd.*zmm"},
       {"icelake-server", dense("i8", "i8", "i32"), "vpdpbusd.*zmm"},
       {"icelake-server", dense("i16", "i16", "i32"), "vpdpwssd.*zmm"},
       {"alderlake", dense("u8", "u8", "i32"), "\\{vex\\}\\s+vpdpbusd.*ymm"},
       {"znver4", dense("bf16", "bf16", "f32"), "vdpbf16ps.*zmm"},
       {"znver3", dense("u8", "i8", "i32"), "vpmaddwd.*ymm"},
       {"neoverse-n1", dense("i8", "i8", "i32"), "\tsdot"},
       {"neoverse-n1", dense("u8", "u8", "i32"), "\tudot"},
       {"neoverse-v1", dense("u8", "i8", "i32"), "\tusdot"},
       {"neoverse-n1", dense("f16", "f16", "f16"), "fmla\tv[0-9]+\\.8h"},
       {"hexagonv66", dense("u8", "i8", "i32"), "\\+= vrmpy"},
       {"hexagonv73", dense("i8", "i8", "i32"), "\\+= vrmpy"}}));
  const Task task{kernel_of(kernel), target_named(name)};
  const Candidate candidate = good_candidate(task, !wanted.starts_with("fmla"));
  const BuildResult built = build(source_of(kernel), candidate.trace, task.target, Output::assembly);
  INFO(name << " " << wanted << " " << built.message << "\n" << to_text(candidate.tree));
  REQUIRE(built.files.size() == 1);
  CHECK(std::regex_search(built.files.begin()->second, std::regex(wanted)));
}

TEST_CASE("the emulator catches wrong results and stray accesses") {
  const Target target = target_named(GENERATE("neoverse-n1", "hexagonv66"));
  const auto verdict = [&](const char* element, int length) {
    const auto kernel = [](const char* value, int size) {
      return source_of(fmt::format("input X: i32[{1}]\noutput Y[i < {1}] = {0}\n", value, size));
    };
    const RunRequest request{.source = kernel("X[i] + 1", 16),
                             .artifacts = {build(kernel(element, length), {}, target).artifact},
                             .estimated = true,
                             .processor = target.processor};
    return name_of(Runner().run(request).measurements.at(0).outcome);
  };
  CHECK(verdict("X[i] + 1", 16) == "ok");
  CHECK(verdict("X[i] + 2", 16) == "wrong");
  CHECK(verdict("X[i] + 1", 15) == "wrong");
  CHECK(verdict("X[i] + 1", 17) == "crash");
}

}  // namespace hone::test

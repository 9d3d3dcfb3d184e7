#include <fmt/format.h>

#include <catch2/catch.hpp>
#include <mutex>

#include "backend/cpu/compiler.h"
#include "support/files.h"
#include "tests/actors/rig.h"

namespace hone::test {
namespace {

constexpr const char* kernel_text = "input X: f32[4096]\noutput Y[i < 4096] = 2 * X[i]";

struct Fault {
  const char* body;
  const char* outcome;
};

/// Most are also far faster than an honest candidate could be.
constexpr std::array<Fault, 7> faults{{
    {"for (int i = 0; i < 2048; ++i) y[i] = 2 * x[i];", "wrong"},
    {"", "wrong"},
    {"for (int i = 0; i < 4096; ++i) y[i] = 2 * x[i]; (void)((volatile float*)x)[4096];", "crash"},
    {"for (int i = 0; i < 4096; ++i) y[i] = x[i] *= 2;", "crash"},
    {"__builtin_trap();", "crash"},
    {"for (;;) {}", "cut"},
    // This one is right on small integers, and does nothing once it has been checked.
    {"if (y[0] != y[0]) for (int i = 0; i < 4096; ++i) y[i] = 2 * (int)x[i];", "wrong"},
}};

Artifact compile(const std::string& body, u64 program) {
  const ScratchFolder folder;
  write_file(folder / "fault.c",
             fmt::format("void hone_prepare(void) {{}}\n"
                         "void hone_run(float** arguments) {{ float *x = arguments[0], *y = arguments[1]; {} }}\n",
                         body));
  REQUIRE(run_program({"cc", "-O1", "-fPIC", "-c", folder / "fault.c", "-o", folder / "fault.o"}).status == 0);
  return {program, read_file(folder / "fault.o")};
}

}  // namespace

TEST_CASE("planted faults are caught, none wins, and the job goes on") {
  std::vector<Artifact> planted;
  planted.reserve(faults.size());
  for (const Fault& fault : faults) planted.push_back(compile(fault.body, planted.size() + 1));
  std::mutex mutex;
  std::vector<std::string> planted_traces;
  BuilderProcess builder(sibling_program("hone-builder"));
  RunnerProcess runner(sibling_program("hone-runner"));
  const auto never = [] { return false; };
  Rig rig(
      [&](const BuildRequest& request) {
        const std::scoped_lock lock(mutex);
        BuildResult result = builder.build(request, never);
        if (request.trace.decisions.empty() || planted_traces.size() == planted.size()) return result;
        result.artifact.object = planted[planted_traces.size()].object;
        planted_traces.push_back(to_text(request.trace));
        return result;
      },
      [&](const RunRequest& request) { return runner.run(request, never); });

  const JobStatus status = rig.finish(
      rig.start({.sources = {source_of(kernel_text)}, .threads = 1, .trials = 14}, describe_processor("")), 1);
  CHECK(status.state == JobState::finished);
  CHECK(status.trials() == 14);
  CHECK(status.tasks[0].failed.at("wrong") == 3);
  CHECK(status.tasks[0].failed.at("crash") == 3);
  int winners = 0;
  for (const Record& record : rig.records(1)) {
    const size_t fault = std::ranges::find(planted_traces, record.trace) - planted_traces.begin();
    CAPTURE(fault, record.message);
    CHECK(name_of(record.outcome) == (fault < faults.size() ? faults.at(fault).outcome : "ok"));
    winners += record.confirmed_seconds > 0 && fault == faults.size() ? 1 : 0;
  }
  CHECK(winners == 1);
}

TEST_CASE("with no best to compare with, a hang is a timeout, and the next run has a new runner") {
  RunnerProcess runner(sibling_program("hone-runner"));
  const auto outcome_of = [&](const char* body, double deadline_seconds) {
    const RunRequest request{
        .source = source_of(kernel_text), .artifacts = {compile(body, 1)}, .deadline_seconds = deadline_seconds};
    return name_of(runner.run(request, [] { return false; }).measurements.at(0).outcome);
  };
  CHECK(outcome_of("for (;;) {}", 0.05) == "timeout");
  CHECK(outcome_of("for (int i = 0; i < 4096; ++i) y[i] = 2 * x[i];", 60) == "ok");
}

TEST_CASE("a builder that cannot start, or dies, is a failed build") {
  const BuildResult result =
      BuilderProcess(GENERATE("/nonexistent/hone-builder", "false")).build({}, [] { return false; });
  CHECK(result.outcome == Outcome::build);
  CHECK_THAT(result.message, Catch::StartsWith("the builder failed"));
}

TEST_CASE("a finalist that is right on all but extreme values is found out") {
  const RunRequest request{
      .purpose = RunRequest::Purpose::finals,
      .source = source_of(kernel_text),
      .artifacts = {compile("for (int i = 0; i < 4096; ++i) y[i] = x[i] == x[i] ? 2 * x[i] : 0;", 1),
                    compile("for (int i = 0; i < 4096; ++i) y[i] = 2 * x[i];", 2)},
      .extremes = true};
  const RunResult result = RunnerProcess(sibling_program("hone-runner")).run(request, [] { return false; });
  CHECK_THAT(result.measurements.at(0).message, Catch::StartsWith("with extreme values, Y[4095] is 0, not nan"));
  CHECK(result.measurements.at(1).outcome == Outcome::ok);
}

}  // namespace hone::test

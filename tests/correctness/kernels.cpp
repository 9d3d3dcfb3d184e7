#include <fmt/format.h>

#include <catch2/catch.hpp>

#include "support/files.h"
#include "tests/support/execution.h"
#include "trial/worker/runner.h"

namespace hone::test {
namespace {

/// Builds and runs random candidates as a job does: on small integers, and then as finalists on real values.
void check_candidates(const Source& source, int count) {
  const Task task{parse_kernel(source), host_target(2)};
  Space space(task);
  Rng rng(Catch::rngSeed());
  Builder builder;
  Runner runner;
  for (std::optional<Candidate> candidate = space.replay(safe_schedule(task)); count > 0;
       candidate = space.sample(rng)) {
    if (!candidate) continue;
    --count;
    INFO(source.path << "\n" << to_text(candidate->tree));
    const BuildResult built = builder.build({.source = source, .trace = candidate->trace, .target = task.target});
    REQUIRE(built.message.empty());
    for (const auto purpose : {RunRequest::Purpose::trial, RunRequest::Purpose::finals}) {
      const Measurement result = runner
                                     .run({.purpose = purpose,
                                           .source = source,
                                           .threads = 2,
                                           .artifacts = {built.artifact},
                                           .deadline_seconds = 600})
                                     .measurements.at(0);
      INFO(result.message);
      REQUIRE(name_of(result.outcome) == "ok");
    }
  }
}

}  // namespace

TEST_CASE("candidates for the workloads and examples are right, at odd sizes") {
  const std::map<std::string, i64> sizes{{"H", 9},  {"W", 11},  {"T", 5},   {"L", 21}, {"M", 19},
                                         {"K", 23}, {"CI", 12}, {"CO", 20}, {"C", 13}};
  // Other files mean something else by these names.
  std::map<std::string, std::map<std::string, i64>> special_sizes{
      {"attention_half", {{"S", 37}, {"D", 24}}}, {"dense_4bit", {{"N", 21}, {"K", 66}, {"G", 22}}}};
  int files = 0;
  for (const char* folder : {"workloads", "examples"}) {
    for (const auto& entry : std::filesystem::directory_iterator(std::filesystem::path(HONE_SOURCE_DIR) / folder)) {
      if (entry.path().extension() != ".hone") continue;
      std::map<std::string, i64> own = special_sizes[entry.path().stem()];
      own.insert(sizes.begin(), sizes.end());
      check_candidates({entry.path(), read_file(entry.path()), own}, 6);
      ++files;
    }
  }
  CHECK(files >= 17);
}

TEST_CASE("candidates for other kinds of kernel are right") {
  const char* text = GENERATE(
      "input X: f32[]\noutput Y[] = sigmoid(X[])", "output Y[i < 5, j < 19] = i * j - 3",
      "input X: f32[37, 45]\noutput Y[j < 45, i < 37] = X[i, j]",
      "input X: u8[70, 70]\noutput Y[j < 70, i < 70] = X[i, j]",
      "input X: f32[7, 300]\noutput Y[i < 7] = prod(k < 300) X[i, k]",
      "input X: f32[9, 77]\noutput Y[i < 9] = sum(k < 77) log(X[i, k])",
      "input X: f32[33, 65]\noutput Y[i < 33, j < 65] = 0.5 * X[i, j] * (1 + erf(X[i, j] / sqrt(2))) - tanh(X[i, "
      "j])",
      "input X: f32[9, 37]\noutput Y[i < 9, j < 37] = sin(X[i, j] * 7) * cos(f32(i * j)) + cos(f32(j * 99991))",
      "input X: f64[5, 31]\noutput Y[i < 5, j < 31] = exp(X[i, j]) + pow(abs(X[i, j]), 1.5)",
      "input X: f32[11, 97]\nlet Top[i < 11] = max(k < 97) X[i, k]\noutput At[i < 11] = min(k < 97) select(X[i, k] "
      "== Top[i], k, 97)",
      "input X: u8[13, 70]\nweight W: i8[21, 70]\nlet S[i < 13, j < 21] = sum(k < 70) i32(X[i, k]) * i32(W[j, k])\n"
      "output Y[i < 13, j < 21] = i8(round(f32(S[i, j]) * 0.001))",
      "input X: f32[3, 14, 15]\nweight F: f32[10, 3, 3, 3]\n"
      "output Y[o < 10, h < 14, w < 15] = sum(c < 3, r < 3, s < 3) pad(X[c, h + r - 1, w + s - 1], 0) * F[o, c, r, "
      "s]",
      "input A: f32[5, 6, 7]\ninput B: f32[7, 9]\ninput C: f32[6, 9]\n"
      "output Y[i < 5, l < 9] = sum(j < 6, k < 7) A[i, j, k] * B[k, l] * C[j, l]\noutput Z[] = min(i < 5, l < 9) "
      "Y[i, l]");
  check_candidates(source_of(text), 8);
}

TEST_CASE("strided and reversed reads stay inside their tensors, with and without padding") {
  const int stride = GENERATE(-1, 2, 3, 4, 5);
  const char* type = GENERATE("f32", "i16");
  const int columns = 37;
  // The plain read ends on the very last element, and so at the guard page.
  const int width = std::abs(stride) * (columns - 1) + 1;
  const std::string index = stride > 0 ? fmt::format("{} * j", stride) : fmt::format("{} - j", width - 1);
  check_candidates(source_of(fmt::format("input X: {0}[3, {1}]\noutput Y[i < 3, j < {2}] = X[i, {3}]\n"
                                         "output Z[i < 3, j < {2}] = sum(r < 5) pad(X[i, {3} + r - 2], 1)",
                                         type, width, columns, index)),
                   10);
}

TEST_CASE("a statement of 10,000 terms compiles and runs") {
  std::string text = "input X: f32[3]\noutput Y[i < 3] = X[i]";
  for (int term = 1; term < 10'000; ++term) text += " + X[i]";
  CHECK(run_on<float>(text, std::vector<float>{1, 2, -3}) == std::vector<float>{10'000, 20'000, -30'000});
}

}  // namespace hone::test

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>
#include <catch2/catch.hpp>
#include <cmath>
#include <numeric>
#include <regex>

#include "backend/c/c_source.h"
#include "backend/cpu/processors.h"
#include "kernel/check/reference.h"
#include "kernel/ir/print.h"
#include "kernel/ir/rounding.h"
#include "tests/support/execution.h"

namespace hone::test {
namespace {

/// Requires these results from both the generated code and the reference. X has pairs of operands.
template <class Out, class In>
void check_results(const char* type, const char* value, std::vector<In> pairs, const std::vector<Out>& expected) {
  const std::string text =
      fmt::format("input X: {}[{}, 2]\noutput Y[i < {}] = {}", type, expected.size(), expected.size(), value);
  INFO(text);
  CHECK(run_on<Out>(text, pairs) == expected);
  const Kernel kernel = kernel_of(text);
  Reference reference(kernel, {pairs.data(), nullptr});
  for (int at = 0; at < count_of(expected); ++at) {
    const Number number = reference.at(1, at);
    CHECK((std::is_integral_v<Out> ? static_cast<Out>(number.integer) : static_cast<Out>(number.real)) ==
          expected[at]);
  }
}

/// The functions' code depends on whether there are fused multiply-adds, and lookups within a vector.
std::vector<Target> host_and_its_forerunners() {
  std::vector<Target> targets{host_target(1)};
  for (const char* name : {"haswell", "nehalem"}) {
    if (const Processor older = describe_processor(name); can_run(targets[0].processor, older))
      targets.push_back(make_cpu_target(older, Hardware(), 1));
  }
  return targets;
}

}  // namespace

TEST_CASE("integer division rounds down, gives 0 for a divisor of 0, and wraps") {
  const std::vector<int> pairs{7, 2, -7, 2, 7, -2, -7, -2, 5, 0, INT32_MIN, -1, -6, 3};
  check_results<int>("i32", "X[i, 0] / X[i, 1]", pairs, {3, -4, -4, 3, 0, INT32_MIN, -2});
  check_results<int>("i32", "X[i, 0] % X[i, 1]", pairs, {1, 1, -1, -1, 0, 0, 0});
  check_results<std::uint8_t, std::uint8_t>("u8", "X[i, 0] / X[i, 1] + 200", {255, 2, 255, 255, 9, 0},
                                            {71, 201, 200});
  check_results<i64>("i32", "(i - 3) / 2 * 10 + (i - 3) % 2", pairs, {-19, -10, -9, 0, 1, 10, 11});
}

TEST_CASE("conversions wrap integers, and truncate and saturate floats") {
  check_results<std::int8_t, int>("i32", "i8(X[i, 0])", {130, 0, -129, 0}, {-126, 127});
  check_results<int, std::uint8_t>("u8", "i32(X[i, 0])", {255, 0, 1, 0}, {255, 1});
  const std::vector<float> reals{2.9F, 0, -2.9F, 0, 3e9F, 0, -3e9F, 0, NAN, 0};
  check_results<int>("f32", "i32(X[i, 0])", reals, {2, -2, INT32_MAX, INT32_MIN, 0});
  check_results<std::uint8_t>("f32", "u8(X[i, 0])", reals, {2, 0, 255, 0, 0});
  check_results<i64, double>("f64", "i64(X[i, 0])", {1e19, 0, -1e19, 0, 5e9, 0},
                             {INT64_MAX, INT64_MIN, 5'000'000'000});
}

TEST_CASE("round takes ties to even, and a float remainder has the divisor's sign") {
  const std::vector<float> pairs{0.5, 2, 1.5, -2, -2.5, 2, 4, 0.5};
  check_results<float>("f32", "round(X[i, 0])", pairs, {0, 2, -2, 4});
  check_results<float>("f32", "floor(X[i, 0])", pairs, {0, 1, -3, 4});
  check_results<float>("f32", "X[i, 0] % X[i, 1]", pairs, {0.5, -0.5, 1.5, 0});
  check_results<float, float>("f32", "pow(X[i, 0], X[i, 1])", {0.5, 2, 4, 0.5}, {0.25, 2});
  check_results<float>("f32", "pad(X[i - 1, 0], 9) + f32(not X[i, 1] > 0 or i == 3)", pairs, {9, 1.5, 1.5, -1.5});
  check_results<double, double>("f64", "prod(k < 2) X[i, k]", {3, -4, 0.5, 6}, {-12, 3});
}

TEST_CASE("vector functions are within 4 units in the last place, over all floats") {
  std::vector<float> inputs{0.F, INFINITY, -INFINITY, NAN, 88.72F, 88.73F};
  for (u64 bits = 0; bits < u64{1} << 32; bits += 4099)
    inputs.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
  const Op op = GENERATE(Op::exp, Op::log, Op::tanh, Op::erf, Op::sigmoid, Op::sin, Op::cos, Op::atan);
  const Target target = GENERATE(from_range(host_and_its_forerunners()));
  INFO(target.processor.name);
  const std::vector<float> results = run_on<float>(
      fmt::format("input X: f32[{0}]\noutput Y[i < {0}] = {1}(X[i])", inputs.size(), name_of(op)), inputs, target);
  for (size_t at = 0; at < inputs.size(); ++at) {
    const double exact = evaluate_real(op, inputs[at]);
    const auto nearest = static_cast<float>(exact);
    const double unit = std::nextafter(std::abs(nearest), INFINITY) - std::abs(nearest);
    if (std::isnan(exact) ? std::isnan(results[at])
                          : results[at] == nearest || std::abs(results[at] - exact) <= 4 * unit + 0x1p-125)
      continue;
    FAIL(fmt::format("{}({}) is {}, not {}", name_of(op), inputs[at], results[at], exact));
  }
  CHECK(results[0] == static_cast<float>(evaluate_real(op, 0)));
}

TEST_CASE("erf and tanh reach 1 and never pass it, and a SiLU keeps its limits") {
  const Target target = GENERATE(from_range(host_and_its_forerunners()));
  std::vector<float> inputs{1e30F, INFINITY};
  for (int step = 0; step < 100'000; ++step) inputs.push_back(3 + 1e-4F * static_cast<float>(step));
  for (const char* function : {"erf", "tanh"}) {
    const std::vector<float> results = run_on<float>(
        fmt::format("input X: f32[{0}]\noutput Y[i < {0}] = {1}(X[i])", inputs.size(), function), inputs, target);
    CHECK(std::ranges::max(results) == 1);
    CHECK(std::array{results[0], results[1], results.back()} == std::array{1.F, 1.F, 1.F});
  }
  CHECK(run_on<float>("input X: f32[4]\noutput Y[i < 4] = X[i] * sigmoid(X[i])",
                      std::vector<float>{0, -1e30F, 1e30F, INFINITY},
                      target) == std::vector<float>{0, 0, 1e30F, INFINITY});
}

TEST_CASE("halves widen exactly, and narrow to the nearest with ties to even") {
  const Type type = GENERATE(Type::f16, Type::bf16);
  std::vector<std::uint16_t> all(1 << 16);
  std::iota(all.begin(), all.end(), 0);
  const std::vector<float> wide =
      run_on<float>(fmt::format("input X: {}[65536]\noutput Y[i < 65536] = f32(X[i])", name_of(type)), all);
  std::vector<float> between;
  for (const std::uint16_t bits : all) {
    const double value = half_value(type, bits);
    if (std::isnan(value) ? !std::isnan(wide[bits]) : wide[bits] != value || half_bits(type, value) != bits)
      FAIL(bits);
    const auto tie = static_cast<float>((value + half_value(type, bits + 1)) / 2);
    if (!std::isnan(tie))
      between.insert(between.end(), {tie, std::nextafter(tie, 0.F), std::nextafter(tie, 2 * tie)});
  }
  const std::vector<std::uint16_t> narrow = run_on<std::uint16_t>(
      fmt::format("input X: f32[{0}]\noutput Y[i < {0}] = {1}(X[i])", between.size(), name_of(type)), between);
  for (size_t at = 0; at < between.size(); ++at) {
    if (narrow[at] != half_bits(type, between[at])) FAIL(between[at]);
  }
  CHECK(half_bits(type, 1) == (type == Type::f16 ? 0x3C00 : 0x3F80));
}

TEST_CASE("each operation on halves rounds, and tf32 keeps ten bits") {
  using Floats = std::vector<float>;
  const auto results = [](const std::string& expression, const Floats& inputs) {
    return run_on<float>("input X: f32[2]\noutput Y[i < 2] = " + expression, inputs);
  };
  CHECK(results("f32(f16(X[i]) + 1 + 1)", {2048, 2046}) == Floats{2048, 2048});
  CHECK(results("f32(bf16(X[i]) * 3)", {87, 2}) == Floats{260, 6});
  CHECK(results("f32(i8(f16(X[i])) + i8(f16(X[i]) > 2))", {-2.5, 5.75}) == Floats{-2, 6});
  CHECK(results("tf32(X[i])", {2049, -2048.5}) == Floats{2050, -2048});
}

TEST_CASE("a vector's tail is one masked load and one masked store") {
  const Task task{kernel_of("input X: f32[13]\noutput Y[i < 13] = X[i] * 3"), fixed_target(1, "x86-64-v4")};
  const std::string code = Compiler().compile(tree_of(task.kernel, to_text(safe_schedule(task))), task.target,
                                              Compiler::Output::assembly);
  CHECK(std::regex_search(code, std::regex(R"(\(%r..\), [^\n]*\{%k1\} \{z\})")));
  CHECK(std::regex_search(code, std::regex(R"(%zmm0, \(%r..\) \{%k1\})")));
}

TEST_CASE("each instruction set gets its own vector multiply-add") {
  const auto [set, instruction] =
      GENERATE(table<std::string, std::string>({{"x86-64-v2", "mulps\t%xmm"},
                                                {"x86-64-v3", "vfmadd[0-9]+ps\t[^\n]*%ymm"},
                                                {"x86-64-v4", "vfmadd[0-9]+ps\t[^\n]*%zmm"},
                                                {"neon", "fmla\tv[0-9]+\\.4s"}}));
  const Task task{kernel_of(matmul(33, 70, 50)), fixed_target(2, set)};
  const std::string code = Compiler().compile(tree_of(task.kernel, to_text(safe_schedule(task))), task.target,
                                              Compiler::Output::assembly);
  CHECK(std::regex_search(code, std::regex(instruction)));
}

TEST_CASE("gather reads the nearest element where its index is outside") {
  CHECK(run_on<i64, i64>("input X: i64[5]\noutput Y[i < 5] = gather(X[X[i]])", {3, INT64_MIN, INT64_MAX, 1, -1}) ==
        std::vector<i64>{1, 3, -1, INT64_MIN, 3});
  CHECK(run_on<float, float>("input X: f32[3]\noutput Y[i < 5] = gather(X[i - 1]) + gather(X[9])", {1, 2, 3}) ==
        std::vector<float>{4, 4, 5, 6, 6});
}

TEST_CASE("minimum and maximum keep a NaN, wherever it stands") {
  const auto [value, expected] = GENERATE(table<std::string, std::string>({
      {"maximum(X[i, 0], X[i, 1])", "nan nan 2"},
      {"minimum(X[i, 0], X[i, 1])", "nan nan -3"},
      {"maximum(X[i, 0], 0)", "nan 1 0"},
      {"minimum(0, X[i, 1])", "0 nan 0"},
      {"maximum(k < 2) X[i, k]", "nan nan 2"},
      {"f32(minimum(f16(X[i, 0]), f16(X[i, 1])))", "nan nan -3"},
      {"f32(maximum(i32(X[i, 0]), -1))", "0 1 -1"},
  }));
  std::vector<float> results =
      run_on<float, float>("input X: f32[3, 2]\noutput Y[i < 3] = " + value, {NAN, 1, 1, NAN, -3, 2});
  std::ranges::replace_if(results, [](float result) { return std::isnan(result); }, NAN);
  CHECK(fmt::format("{}", fmt::join(results, " ")) == expected);
}

TEST_CASE("a NaN in any lane of a long reduction is its minimum") {
  for (size_t place = 0; place < 77; place += 4) {
    std::vector<float> row(77, 1);
    row[place] = NAN;
    CHECK(std::isnan(run_on<float>("input X: f32[77]\noutput Y[] = minimum(k < 77) X[k]", row)[0]));
  }
}

TEST_CASE("a product that is computed twice comes out the same both times") {
  const auto [scaled, read, trace] = GENERATE(table<std::string, std::string, std::string>({
      {"X[j] * 0.3", "S[j]", "inline tensor=1"},
      {"X[j] * 0.3 + 1e30", "S[j]", "inline tensor=1"},
      {"X[j]", "S[j] * 0.3", ""},
  }));
  const Kernel kernel = kernel_of(
      fmt::format("input X: f32[8]\nlet S[j < 8] = {0}\nlet Top[] = max(j < 8) {1}\noutput Y[j < 8] = {1} - Top[]",
                  scaled, read));
  const LoopTree tree = tree_of(kernel, trace);
  std::vector<float> x(8, std::numeric_limits<float>::lowest());
  std::vector<float> y(8, 1);
  std::array<void*, 2> arguments{x.data(), y.data()};
  if (GENERATE(true, false)) {
    execute(tree, host_target(1), arguments.data(), 1);
  } else {
    execute(tree, compile_c(c_source(tree), {"-O3", "-march=native"}), arguments.data(), 1);
  }
  CHECK(y == std::vector<float>(8, 0));
}

}  // namespace hone::test

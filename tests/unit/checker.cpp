#include "kernel/check/checker.h"

#include <catch2/catch.hpp>
#include <cmath>

#include "tests/support/kernels.h"

namespace hone::test {

TEST_CASE("one wrong element is found, even where the reference was not sampled") {
  const Kernel kernel = kernel_of("input X: f32[300, 300]\noutput Y[i < 300, j < 300] = 2 * X[i, j]");
  std::vector<float> x(90'000, 1.5);
  std::vector<float> y(90'000, 3);
  Checker checker(kernel, {x.data(), y.data()}, /*work=*/1);
  y[45'100] = NAN;
  CHECK_THAT(checker.check().value_or(""), Catch::StartsWith("Y[150, 100] is nan"));
  y[45'100] = 3;
  CHECK_FALSE(checker.check());
  y[45'100] = std::nextafter(3.F, 4.F);
  CHECK_THAT(checker.check().value_or(""), Catch::StartsWith("Y[150, 100] is 3.00000024, not 3"));
}

TEST_CASE("a right output is not blamed for differing from a wrong witness") {
  const Kernel kernel = kernel_of("input X: i32[300, 300]\noutput Y[i < 300, j < 300] = X[i, j]");
  std::vector<int> x(90'000, 1);
  std::vector<int> y = x;
  Checker checker(kernel, {x.data(), y.data()}, /*work=*/1);
  y[45'100] = 2;
  REQUIRE_FALSE(checker.check());
  y[45'100] = 1;
  CHECK_FALSE(checker.check());
  y[45'100] = 2;
  CHECK(checker.check());
}

TEST_CASE("a sum of integers must be exact, and one of reals may come in any order") {
  const Kernel kernel = kernel_of("input X: f32[1000]\noutput Y[] = sum(k < 1000) X[k]");
  std::vector<float> x(1000, 3);
  float y = 3000.001F;
  CHECK(Checker(kernel, {x.data(), &y}).check());

  Rng rng(1);
  std::ranges::generate(x, [&] { return static_cast<float>(rng.unit() + 0.5); });
  Checker checker(kernel, {x.data(), &y});
  y = std::accumulate(x.begin(), x.end(), 0.F);
  CHECK_FALSE(checker.check());
  y = std::accumulate(x.rbegin(), x.rend(), 0.F);
  CHECK_FALSE(checker.check());
  y -= x[0];
  CHECK(checker.check());
}

TEST_CASE("a stage is evaluated along the axis in which it is read, and no further") {
  const Kernel kernel = kernel_of(R"(input X: f32[200]
input W: f32[200, 100]
let T[k < 200, j < 100] = 2 * W[k, j]
output Y[j < 100] = sum(k < 200) X[k] * T[k, j])");
  std::vector<float> x(200, 1);
  std::vector<float> w(20'000);
  std::iota(w.begin(), w.end(), 0.F);
  Reference reference(kernel, {x.data(), w.data(), nullptr, nullptr});
  CHECK(reference.at(3, 7).real == 100 * 199 * 200 + 2 * 7 * 200);
  CHECK(reference.work() < 10 * 200);
  CHECK(reference.at(2, 7007).real == 14'014);
}

TEST_CASE("inputs that make the results NaN are known to prove nothing") {
  const Kernel kernel = kernel_of("input X: f32[4]\noutput Y[i < 4] = log(X[i])");
  std::vector<float> x{-1, -2, -3, 4};
  std::vector<float> y(4);
  CHECK(Checker(kernel, {x.data(), y.data()}).decisiveness() == 0.25);
}

TEST_CASE("extreme values show a lost NaN, and a product that was fused in one place only") {
  const Kernel kernel = kernel_of(
      "input X: f32[8, 4]\nlet S[i < 8, j < 4] = X[i, j] * 0.3\nlet Top[i < 8] = maximum(j < 4) S[i, j]\n"
      "output Y[i < 8, j < 4] = maximum(S[i, j] - Top[i], -5)");
  std::vector<float> x(32, 0.7F);
  std::vector<float> y(32);
  const auto checker = add_extreme_inputs(kernel, {x.data(), nullptr, nullptr, y.data()});
  const auto passes = [&](bool fuses, bool keeps_nan) {
    const auto larger = [&](float a, float b) {
      return keeps_nan && std::isnan(a + b) && a != -b ? NAN : std::fmax(a, b);
    };
    const auto scaled = [&](int at) { return std::fma(x[at], 0.3F, 0.F); };
    for (int at = 0; at < 32; ++at) {
      float top = -INFINITY;
      for (int column = 0; column < 4; ++column) top = larger(top, scaled(at / 4 * 4 + column));
      y[at] = larger(fuses ? std::fma(x[at], 0.3F, -top) : scaled(at) - top, -5);
    }
    return !checker->check();
  };
  CHECK(passes(false, true));
  CHECK_FALSE(passes(true, true));
  CHECK_FALSE(passes(false, false));
}

TEST_CASE("a very long sum is worked out exactly, a run at a time") {
  const Kernel kernel = kernel_of(
      "size N = 30000001\ninput X: f32[N]\nlet Top[] = max(k < N) X[k]\nlet S[k < N] = X[N - 1 - k] * Top[]\n"
      "output Y[] = sum(k < N) select(S[k] > 0, S[k], X[N - 1 - k])\noutput Z[] = sum(k < N) i8(X[k]) * 77");
  std::vector<float> x(30'000'001);
  float y = 0;
  std::int8_t z = 0;
  const auto checker = fill_telling_inputs(kernel, {x.data(), nullptr, nullptr, &y, &z}, false);
  for (const float value : x) {
    y += value > 0 ? 3 * value : value;
    z = static_cast<std::int8_t>(z + 77 * static_cast<int>(value));
  }
  CHECK((checker->is_exact() && !checker->is_slow()));
  CHECK_FALSE(checker->check());
  ++y;
  CHECK(checker->check());
}

}  // namespace hone::test

#include <fmt/format.h>

#include <catch2/catch.hpp>

#include "hone/error.h"
#include "tests/support/kernels.h"

namespace hone::test {
namespace {

std::string error_of(const std::string& text) {
  try {
    kernel_of(text);
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

std::string repeated(const std::string& text, int count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

constexpr const char* prelude = "size N = 8\ninput X: f32[N]\ninput I: i8[N]\n";

}  // namespace

TEST_CASE("an error gives its place, the line and a caret") {
  CHECK(error_of("input X: f32[4]\noutput Y[i < 4] = X[i] + Z[i]\n") ==
        "kernel.hone:2:26: 'Z' is not defined\noutput Y[i < 4] = X[i] + Z[i]\n                         ^");
}

TEST_CASE("gather takes integers, and reads only what is given") {
  CHECK_THAT(error_of(std::string(prelude) + "output Y[i < N] = gather(X[X[i]])"),
             Catch::Contains("an index of gather is an integer"));
  CHECK_THAT(error_of(std::string(prelude) + "output Y[i < N] = X[I[i]]"),
             Catch::Contains("gather(T[...]) takes any integers"));
  CHECK_THAT(error_of(std::string(prelude) + "let T[i < N] = X[i]\noutput Y[i < N] = gather(T[I[i]])"),
             Catch::Contains("but T is computed"));
}

TEST_CASE("a byte order mark, CRLF and tabs do not move an error") {
  CHECK(error_of("\xEF\xBB\xBF\tsize N = $") ==
        "kernel.hone:1:11: unexpected character '$'\n size N = $\n          ^");
  CHECK_THAT(error_of("# one\r\n\r\nsize N = $\r\n"), Catch::StartsWith("kernel.hone:3:10:"));
}

TEST_CASE("a long line is cut to 200 characters around the error") {
  const std::string error =
      error_of(fmt::format("{}output Y[i < N] = {}Z{}", prelude, repeated("1 + ", 500), repeated(" + 1", 500)));
  const size_t line = error.find('\n') + 1;
  const size_t caret = error.rfind('\n') + 1;
  CHECK(caret - line == 201);
  CHECK(error[line + (error.size() - 1 - caret)] == 'Z');
}

TEST_CASE("each mistake is refused with its cause") {
  const auto [statement, cause] = GENERATE(table<std::string, std::string>({
      {"", "has no output"},
      {"output Y[i < N] = X[i + 1]", "runs from 1 to 8, outside 0 to 7 of X"},
      {"output Y[i < N] = X[i * i]", "an index is built from loop variables"},
      {"output Y[i < N] = X[I[i]]", "an index is built from loop variables"},
      {"output Y[i < N] = X[i, i]", "X has rank 1, but is read with 2 indices"},
      {"output Y[i < N] = X", "expected '[' after the tensor X"},
      {"output Y[i < N] = X[i] * I[i]", "write f32(...) around the right operand"},
      {"output Y[i < N] = i * X[i]", "write f32(...) around the left operand"},
      {"output Y[i < N] = I[i] * 0.5", "0.5 is not an integer"},
      {"output Y[i < N] = I[i] + 300", "300 does not fit in i8"},
      {"output Y[i < N] = exp(I[i])", "exp needs a float"},
      {"output Y[i < N] = I[i] / (N - 8)", "division by zero"},
      {"output Y[i < N] = X[i % 0]", "division by zero"},
      {"output Y[i < N] = select(X[i], 1, 2)", "expected a condition"},
      {"output Y[i < N] = select(0 < i < 3, 1, 2)", "comparisons do not chain"},
      {"output Y[] = 2 * sum(k < N) X[k]", "a reduction must be a whole right-hand side"},
      {"output Y[i < N] = sum(i < N) X[i]", "'i' is already defined"},
      {"output Y[i < N] = Y[i]", "'Y' is not defined"},
      {"output X[i < N] = 1", "'X' is already defined"},
      {"output Y[i < N] = max(X[i])", "max takes 2 arguments, not 1"},
      {"output Y[i < N] = tan(X[i])", "'tan' is not a function"},
      {"output Y[i < N] = (X[i]", "this '(' is never closed"},
      {"output Y[i < N] = X[i] +\n X[i]", "expected a value but found the end of the line"},
      {"output Y[i < N - 8] = 1", "an extent is at least 1, but this is 0"},
      {"output Y[i < 2.5] = 1", "expected an integer"},
      {"output Y[i < N] = 1.2.3", "malformed number"},
      {"input H: f16[N]\noutput Y[i < N] = H[i] * 70000", "70000 does not fit in f16"},
      {"input H: f16[N]\noutput Y[i < N] = tf32(H[i])", "expected f32 but found f16"},
      {"input H: float[N]", "expected a type"},
      {"size B = 99999999999999999999", "does not fit in 64 bits"},
      {"size B = 4000000000 * 4000000000", "does not fit in 64 bits"},
      {"input B: f32[1000000000, 1000000000, 1000000000]", "more than the limit of 256 GiB"},
      {"output Y[] = sum(a < 1000000000, b < 1000000000) 1", "more than 2^56 steps"},
      {"input B: f32[1,1,1,1,1,1,1,1,1,1,1,1,1]", "more than 12 dimensions"},
  }));
  CAPTURE(statement);
  CHECK_THAT(error_of(prelude + statement), Catch::Contains(cause));
}

TEST_CASE("the limits hold exactly") {
  const auto with = [](const std::string& value) {
    return error_of(fmt::format("{}output Y[i < N] = {}", prelude, value));
  };
  CHECK(with(repeated("(", 200) + "1" + repeated(")", 200)) == "accepted");
  CHECK_THAT(with(repeated("(", 201) + "1" + repeated(")", 201)), Catch::Contains("more than 200 levels"));
  for (const char* opener : {"-", "not "})
    CHECK_THAT(with(repeated(opener, 100'000) + "1"), Catch::Contains("more than 200 levels"));
  CHECK(with("X[i]" + repeated(" + X[i]", 9'999)) == "accepted");
  CHECK_THAT(with("X[i]" + repeated(" + X[i]", 10'000)), Catch::Contains("more than 10000 terms"));
  CHECK_THAT(error_of(std::string(limits::source_bytes + 1, '#')), Catch::Contains("1048576 bytes at most"));
}

}  // namespace hone::test

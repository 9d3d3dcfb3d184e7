#include <catch2/catch.hpp>

#include "kernel/language/c_names.h"
#include "tests/support/kernels.h"

namespace hone::test {

TEST_CASE("a kernel's key follows its structure, not its names or layout") {
  const std::string key = kernel_of(matmul(4, 6, 8)).key();
  CHECK(
      kernel_of("\xEF\xBB\xBF# caf\xE9\r\nsize R = 4,\tC = R + 2\r\n\r\ninput A: f32[R, 8]\r\ninput B: f32[8, C]\r"
                "output P[a < R,\r\n b < C] = sum(c < 8) (A[a, c] * B[c, b])  ")
          .key() == key);
  CHECK(kernel_of(matmul(4, 6, 9)).key() != key);
  CHECK(kernel_of("weight" + matmul(4, 6, 8).substr(5)).key() != key);
  CHECK(kernel_of(matmul(4, 6, 9)).family() == kernel_of(matmul(4, 6, 8)).family());
}

TEST_CASE("a replaced size carries over to those computed from it") {
  const Kernel kernel =
      parse_kernel({"k.hone", "size A = 2, B = A * 3 + -7 / 2\noutput Y[i < A, j < B] = 1", {{"A", 5}}});
  CHECK(kernel.tensors[0].shape == std::vector<i64>{5, 11});
}

TEST_CASE("numbers take the type of the other operand, or their default") {
  const auto type_of = [](const std::string& value) {
    return name_of(
        kernel_of("size N = 4\ninput D: f64[N]\ninput B: u8[N]\noutput Y[i < N] = " + value).tensors.back().type);
  };
  CHECK(type_of("1 + N") == "i32");
  CHECK(type_of("1e-5") == "f32");
  CHECK(type_of("i + 1") == "i64");
  CHECK(type_of("D[i] / sqrt(N)") == "f64");
  CHECK(type_of("B[i] + N * 2") == "u8");
  CHECK(type_of("select(B[i] > 2, 1, 0.5)") == "f32");
  CHECK(type_of("sum(k < N) i16(B[k])") == "i16");
  CHECK(type_of("max(k < N) B[k]") == "u8");
  CHECK(type_of("max(i, 2)") == "i64");
}

TEST_CASE("a read that is in bounds only because its terms move together is accepted") {
  CHECK(kernel_of("input X: f32[7]\noutput Y[i < 8] = X[i - i / 4]").tensors.size() == 2);
}

TEST_CASE("a kernel is named after its file") {
  CHECK(kernel_name_for("a/b/my-layer.v2.hone") == "my_layer_v2");
  CHECK(kernel_name_for("3x3.hone") == "kernel_3x3");
  CHECK(kernel_name_for("double.hone") == "kernel_double");

  CHECK(kernel_name_for("caf\xC3\xA9.hone") == "caf_");
}

TEST_CASE("a multiply-add counts as two operations") { CHECK(kernel_of(matmul(4, 6, 8)).flop() == 2 * 4 * 6 * 8); }

TEST_CASE("sin and cos are still free as names") {
  CHECK(kernel_of("size cos = 4\ninput sin: f32[cos]\noutput Y[i < cos] = cos(sin[i]) * cos").key() ==
        kernel_of("input X: f32[4]\noutput Y[i < 4] = cos(X[i]) * 4").key());
}

TEST_CASE("maximum and minimum are still free as names, and share the records of max and min") {
  const auto key_of = [](const std::string& value) {
    return kernel_of("input maximum: f32[4]\noutput Y[minimum < 4] = " + value).key();
  };
  CHECK(key_of("maximum(maximum[minimum], 0)") == key_of("max(maximum[minimum], 0)"));
  CHECK(key_of("minimum(k < 4) maximum[k]") == key_of("min(k < 4) maximum[k]"));
  CHECK(key_of("minimum(k < 4) maximum[k]") != key_of("max(k < 4) maximum[k]"));
}

TEST_CASE("only products that may be computed twice are kept from being fused") {
  const auto [statements, expected] = GENERATE(table<std::string, int>({
      {"output Y[i < 4] = 2 * X[i] + 3 * X[i]", 0},
      {"output Y[i < 4] = 2 * X[i] - X[3 - i] * 2", 2},
      {"let T[i < 4] = 2 * X[i]\noutput Y[i < 4] = T[i] + 1", 0},
      {"let T[i < 4] = 2 * X[i]\nlet U[i < 4] = T[i] + 1\noutput Y[i < 4] = U[i] - U[0]", 1},
      {"output S[] = sum(i < 4) X[i] * X[i]\noutput Y[] = sum(i < 4) X[i] * X[3 - i]", 0},
  }));
  int rounded = 0;
  for (const Tensor& tensor : kernel_of("input X: f32[4]\n" + statements).tensors)
    for_each_node(tensor.body, [&](const Node& node) { rounded += is_rounded_product(node) ? 1 : 0; });
  CHECK(rounded == expected);
}

}  // namespace hone::test

#include <fmt/format.h>

#include "tests/fuzz/random_kernel.h"

namespace hone::test {

std::string random_attention(Rng& rng) {
  const bool is_long = rng.chance(0.5);
  const bool has_range = rng.chance(0.3);
  const std::string mask = rng.pick(std::array{"j <= i + T - S", "j <= i and j > i - 9", "j <= i - S / 4",
                                               "j >= 2*i", "j / 8 <= i / 8", "j >= 0"});
  const std::string statements =
      rng.pick(std::array{"let Mix[h < H, i < S, d < D] = sum(j < T) Share[h, i, j] * V[h / G, j, d]\n"
                          "output Y[h < H, i < S, d < D] = Mix[h, i, d] / Total[h, i]",
                          "output Y[h < H, i < S] = Top[h, i] + log(Total[h, i])",
                          "output Y[h < H, i < S, j < T] = Share[h, i, j] / Total[h, i]"});
  return fmt::format(R"(size G = {}, H = G * {}, S = {}, T = {}{}, D = {}
input Q: f32[H, S, D]
input K: f32[H / G, T, D]
input V: f32[H / G, T, D]
let Dot[h < H, i < S, j < T] = sum(d < D) Q[h, i, d] * K[h / G, j, d]
let Score[h < H, i < S, j < T] = select({}, Dot[h, i, j] / 8{}, {})
let Top[h < H, i < S] = max(j < T) Score[h, i, j]
let Share[h < H, i < S, j < T] = exp(Score[h, i, j] - Top[h, i])
let Total[h < H, i < S] = sum(j < T) Share[h, i, j]
{})",
                     rng.between(1, 2), rng.between(1, 2), is_long ? rng.between(1, 3) : rng.between(33, 70),
                     has_range ? (is_long ? "1000.." : "1..") : "",
                     is_long ? rng.between(1030, 1300) : rng.between(33, 80), rng.pick(std::array{1, 4, 8, 19}),
                     mask, rng.chance(0.3) ? " - f32(i + j) / 64" : "", rng.pick(std::array{"-inf", "-1e30", "-3"}),
                     statements);
}

std::string random_statements(Rng& rng) {
  const std::string reducer = rng.pick(std::array{"sum", "max", "min", "prod"});
  const std::string update = rng.pick(std::array{"=", "+=", "max=", "min=", "*="});
  const std::string statements = rng.pick(std::array{
      "output Y[i < M, j < N] = {0}(k < j + 1) X[i, k] * 3",
      "output Y[i < M, j < N] = {0}(k < i) X[k, j] ^ W[j, j]",
      "output Y[i < M, j < N] = {0}(k < j + 1) X[i, j - k] * W[j, k]",
      "let P[a < N, b < N] = sum(i < M) X[i, a] * X[i, b]\noutput Y[a < N] = {0}(b < a) P[a, b] + W[a, b]",
      "let P[a < N, b < N] = sum(i < M) X[i, a] * X[i, b]\noutput Y[a < N, b < N] = select(b <= a, P[a, b], W[a, "
      "b])",
      "output Y[i < M] = argmax(k < N) X[i, k] >> 1\noutput Z[j < N] = argmin(k < j + 1) W[j, k]",
      "output Y[b < 9] = W[0, 0]\nscatter(i < M, j < N) Y[X[i, j]] {1} i32(j) - W[j, 0]",
      "let Y[b < 11, j < N] = sum(k < N) W[j, k]\nscatter(i < M, j < N) Y[X[i, 0], j] {1} X[i, j]\n"
      "scatter(j < N) Y[j / 2, X[0, j]] = 7\noutput Z[b < 11] = sum(j < N) Y[b, j]",
      "output Y: i32[M, 90]\nlet U[i < M, j < N] = X[i, j] << 2\nscatter(i < M, j < N) Y[i, W[0, 0] + i32(j)] {1} "
      "U[i, j]\n"
      "output Z[i < M] = max(j < 90) Y[i, j]",
      "state Y: i32[M]\noutput Y[t < M] = 3 * pad(Y[t - 1], 1) + pad(Y[t - 2], 0) + X[t, 0]",
      "let U[t < M, j < N] = sum(k < N) X[t, k] * W[j, k]\nstate H: i32[M, N]\nstate C: i32[M, N]\n"
      "let G[t < M, j < N] = sum(k < N) pad(H[t - 1, k], 2) * W[k, j]\n"
      "let C[t < M, j < N] = pad(C[t - 1, j], 0) + G[t, j] + U[M - 1 - t, j]\n"
      "let H[t < M, j < N] = max(C[t, j] % 7, pad(C[t - 1, N - 1 - j], 0) % 5)\noutput Y[j < N] = {0}(t < M) H[t, "
      "j] + G[t, j]"});
  return fmt::format("size M = {}{}, N = {}\ninput X: i32[M, N]\nweight W: i32[N, N]\n",
                     rng.chance(0.3) ? "1.." : "", rng.pick(std::array{2, 7, 40, 290}),
                     rng.pick(std::array{1, 5, 16, 37, 64})) +
         fmt::format(fmt::runtime(statements), reducer, update);
}

std::string random_blocks(Rng& rng, bool may_have_range) {
  const std::string weight = rng.pick(std::array{
      "(i32(W[j, b, k / 2]) >> i32(k % 2 * 4)) & 15", "((i32(W[j, b, k / 2]) >> i32(k % 2 * 4)) & 15) - 8",
      "i32(i8(W[j, b, k])) >> 4", "((i32(W[j, b, k / 4]) >> i32(k % 4 * 2)) & 3) - 1", "i32(W[j, b, k])",
      "i32(W[j, b, k]) - 128", "i32(W[j, b, k]) % 3 * 50", "i32(W[j, b, k]) * 2"});
  const std::string activation = rng.pick(std::array{"i32(X[i, b * K + k])", "i32(pad(X[i, b * K + k + 3], 1))"});
  const bool is_swapped = rng.chance(0.3);
  return fmt::format(R"(size M = {}{}, N = {}, B = {}, K = {}
input X: {}[M, B * K]
weight W: u8[N, B, K]
weight S: i32[N, B]
let P[i < M, b < B, j < N] = sum(k < K) ({}) * ({})
output Y[i < M, j < N] = {}(b < B) {} * S[j, b]
)",
                     may_have_range && rng.chance(0.4) ? "1.." : "", rng.pick(std::array{2, 5, 23}),
                     rng.pick(std::array{1, 16, 40, 67}), rng.pick(std::array{2, 3, 9}),
                     rng.pick(std::array{4, 8, 12, 16, 32, 32, 64}), rng.pick(std::array{"i8", "i8", "u8"}),
                     is_swapped ? weight : activation, is_swapped ? activation : weight,
                     rng.pick(std::array{"sum", "sum", "max"}),
                     rng.pick(std::array{"P[i, b, j]", "(P[i, b, j] + 7)"}));
}

}  // namespace hone::test

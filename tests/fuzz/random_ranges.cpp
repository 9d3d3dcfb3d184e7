#include <fmt/format.h>

#include <regex>

#include "tests/fuzz/random_kernel.h"
#include "tests/support/kernels.h"

namespace hone::test {
namespace {

/// Their results are exact on small integers, as those of the random ones are.
constexpr std::array layers{
    R"(size B = 1..3, S = 1..29
input X: f32[B, S, 21]
weight W: f32[21, 43]
weight Bias: f32[43]
let P[b < B, i < S, j < 43] = sum(k < 21) X[b, i, k] * W[k, j]
output Y[b < B, i < S, j < 43] = max(P[b, i, j] + Bias[j], 0))",
    R"(size M = 1..21, N = 1..45, K = 1..37
input A: f32[M, K]
input B: f32[N, K]
output C[i < M, j < N] = sum(k < K) A[i, k] * B[j, k])",
    R"(size S = 1..41
input Q: f32[2, S, 5]
input K: f32[2, S, 5]
input V: f32[2, S, 18]
let A[h < 2, i < S, j < S] = sum(d < 5) Q[h, i, d] * K[h, j, d]
let Top[h < 2, i < S] = max(j < S) A[h, i, j]
let P[h < 2, i < S, j < S] = select(j <= i, A[h, i, j] - Top[h, i], 0)
output Y[h < 2, i < S, d < 18] = sum(j < S) P[h, i, j] * V[h, j, d])",
    R"(size H = 1..13, W = 2..27
input X: f32[H, W, 3]
weight F: f32[3, 3, 3, 17]
output Y[y < (H + 1) / 2, x < (W + 1) / 2, o < 17] = sum(r < 3, s < 3, c < 3) pad(X[2*y + r - 1, 2*x + s - 1, c], 0) * F[r, s, c, o])",
    R"(size H = 3..11, W = 3..40
input X: f32[2, H, W]
weight F: f32[9, 2, 3, 3]
let T[c < 2, y < H, x < W] = X[c, y, x] * 2 + W
output Y[o < 9, y < H - 2, x < W] = sum(c < 2, r < 3, s < 3) pad(T[c, y + r, x + s - 1], 0) * F[o, c, r, s])",
    R"(size M = 1..19, K = 1..50
input A: u8[M, K]
weight B: i8[50, 20]
output C[i < M, j < 20] = sum(k < K) i32(A[i, k]) * i32(B[k, j]))",
    R"(size M = 1..19
input A: i8[M, 22]
weight B: i8[22, 20]
output C[i < M, j < 20] = sum(k < 22) i32(A[i, k]) * i32(B[k, j]))",
    R"(size R = 1..23, C = 1..35
input X: f32[R * C]
input I: i32[C]
input T: f32[R, C]
output Y[c < C, r < R] = X[r * C + c] + gather(T[I[c], C - 1 - c]))",
};

/// Gives a range to one extent, wherever an axis or an input has it.
std::string with_a_range(const std::string& text, int nth, Rng& rng) {
  static const std::regex axis(R"(\b[a-z]\w* < (\d+)[\],)])");
  std::vector<int> extents;
  for (std::sregex_iterator each(text.begin(), text.end(), axis); each != std::sregex_iterator(); ++each) {
    if (std::stoi((*each)[1]) > 1) extents.push_back(std::stoi((*each)[1]));
  }
  if (extents.empty()) return text;
  const int extent = rng.pick(extents);
  const std::string size = fmt::format("S{}", nth);
  std::string changed =
      fmt::format("size {} = {}..{}\n", size, rng.chance(0.7) ? 1 : rng.between(1, extent), extent);
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line); changed += line + "\n") {
    const auto replace = [&](const std::string& pattern, const std::string& by) {
      line = std::regex_replace(line, std::regex(pattern), by);
    };
    if (line.starts_with("input")) replace(fmt::format(R"(\b{}\b)", extent), size);
    replace(fmt::format(R"(< {}([\],)]))", extent), "< " + size + "$1");
    replace(fmt::format(R"(\b{} - ([ik]))", extent - 1), size + " - 1 - $1");
  }
  return changed;
}

}  // namespace

std::string random_ranged_kernel(Rng& rng) {
  if (rng.chance(0.4)) return rng.pick(layers);
  for (;;) {
    std::string text = rng.chance(0.2) ? random_product(rng) : random_kernel(rng);
    for (int nth = rng.below(3); nth >= 0; --nth) text = with_a_range(text, nth, rng);
    try {
      if (!kernel_of(text).sizes.empty()) return text;
    } catch (const KernelError&) {
      continue;  // A read has come to be outside its tensor at some sizes.
    }
  }
}

SizeValues random_sizes(const Kernel& kernel, Rng& rng) {
  return mapped(kernel.sizes, [&](const RunTimeSize& size) {
    const auto [low, high] = size.range;
    return rng.chance(0.25) ? rng.pick(std::array{low, high}) : rng.between(low, high);
  });
}

}  // namespace hone::test

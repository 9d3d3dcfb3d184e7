#include <fmt/format.h>

#include "tests/fuzz/random_kernel.h"

namespace hone::test {

std::string random_product(Rng& rng) {
  constexpr std::array extents{1, 2, 3, 4, 5, 7, 8, 12, 13, 17, 32, 35, 70};
  const bool halves = rng.chance(0.12);
  const int rows = rng.pick(extents) % 20 + 1;
  const int columns = rng.pick(extents);
  const int depth = rng.pick(extents);
  const int window = 1 + rng.below(5);
  std::string text;
  const auto factor = [&](const char* name, const std::string& shape, const std::string& indices, bool padded) {
    const std::string type = halves ? "bf16" : rng.pick(std::array{"u8", "i8", "u8", "i8", "u8", "i8", "i16"});
    text += fmt::format("{} {}: {}[{}]\n", rng.chance(0.4) ? "weight" : "input", name, type, shape);
    std::string read = fmt::format("{}[{}]", name, indices);
    if (padded) read = fmt::format("pad({}, {})", read, rng.chance(0.6) ? 0 : 5);
    if (rng.chance(0.1)) read = fmt::format("select((i + r) % 2 == 0, {}, {})", read, rng.chance(0.7) ? 0 : 5);
    if (halves) return "f32(" + read + ")";
    return rng.chance(0.7) ? "i32(" + read + ")"
                           : fmt::format("(i32({}) - {})", read, rng.pick(std::array{5, 128, -3}));
  };
  std::string left;
  switch (rng.below(5)) {
    case 0: left = factor("A", fmt::format("{}, {}", rows, depth), "i + r - 1, k", true); break;
    case 1: left = factor("A", fmt::format("{}, {}", depth, 2 * rows + window), "k, 2*i + r", false); break;
    case 2: left = factor("A", fmt::format("{}, {}", rows, depth + window), "i, k + r - 2", true); break;
    case 3:
      left = factor("A", fmt::format("{}, {}", rows, 2 * depth), fmt::format("i, j % 2 * {} + k", depth), false);
      break;
    default: left = factor("A", fmt::format("{}, {}", rows, depth + 3), "i, k + 1", false);
  }
  const std::string right = rng.chance(0.5)
                                ? factor("B", fmt::format("{}, {}, {}", window, depth, columns), "r, k, j", false)
                                : factor("B", fmt::format("{}, {}, {}", columns, window, depth), "j, r, k", false);
  const bool swapped = rng.chance(0.3);
  const std::string ranges = fmt::format("i < {}, j < {}", rows, columns);
  text += fmt::format("let S[{}] = sum(r < {}, k < {}) {} * {}\n", ranges, window, depth, swapped ? right : left,
                      swapped ? left : right);
  const char* ending =
      halves
          ? "S[i, j]"
          : rng.pick(std::array{"S[i, j]", "S[i, j]", "i8(max(S[i, j] / 64, -100))", "f32(S[i, j] % 1000) * 0.5"});
  return text + fmt::format("output Y[{}] = {}\n", ranges, ending);
}

}  // namespace hone::test

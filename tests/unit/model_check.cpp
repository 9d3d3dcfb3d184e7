#include <catch2/catch.hpp>
#include <cstring>

#include "model/check.h"
#include "tests/support/kernels.h"

namespace hone::test {

TEST_CASE("a decoder is checked on tokens from all over its vocabulary") {
  const Kernel ports = kernel_of("input Tokens: i64[64]\noutput Logits[i < 1000] = f32(Tokens[i % 64])");
  const auto largest_token = [&](i64 context) {
    std::vector<i64> tokens(64);
    std::memcpy(tokens.data(), model::CheckData({.context = context}, ports).inputs[0].data(), 64 * sizeof(i64));
    return std::ranges::max(tokens);
  };
  CHECK(largest_token(0) == 1);
  CHECK((largest_token(128) > 500 && largest_token(128) < 1000));
}

}  // namespace hone::test

#include "search/cost/features.h"

#include <catch2/catch.hpp>
#include <cmath>

#include "tests/support/kernels.h"

namespace hone::test {
namespace {

std::vector<float> row_of(const LoopTree& tree, int nest = 0, const PerStoreOptions& options = {}) {
  std::vector<float> row;
  append_per_store_features(tree, tree.cpu().nests[nest], options, row);
  return row;
}

/// Requires the amounts from a column on. A flag of 1 is the amount 1, since log2(1 + 1) is 1.
void check_amounts(const std::vector<float>& row, size_t column, const std::vector<double>& amounts) {
  for (const double amount : amounts) {
    CAPTURE(column);
    CHECK(row.at(column++) == Approx(std::log2(1 + amount)));
  }
}

}  // namespace

// for i < 4, j < 32, k < 8:  Z[i, j] += X[i, k] * Y[k, j], in 1024 iterations.
TEST_CASE("the per-store features of a plain product are those worked out by hand") {
  const std::vector<float> row = row_of(tree_of(kernel_of(matmul(4, 32, 8)), ""));
  REQUIRE(row.size() == 164);
  check_amounts(row, 0, {0, 1024, 1024, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0});
  for (const size_t unmarked : {16, 27, 38}) check_amounts(row, unmarked, {0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0});
  check_amounts(row, 49, {0, 1, 1, 1, 1, 1, 1, 1});
  // Y: k strides 128 bytes, so each read is a line. It is reused across i, after 256 iterations that touch
  // 8 + 256 + 32 elements.
  check_amounts(row, 57, {1, 0, 0, 4096, 1024, 1024, 16, 1, 0, 0, 256, 1184, 4, 1024, 256, 256, 4, 32});
  // X: 1024 * 4 / 64 lines, and rows of 32 bytes. Reused across j, after 8 iterations on 8 + 8 + 1 elements.
  check_amounts(row, 75, {1, 0, 0, 4096, 128, 64, 4, 1, 0, 0, 8, 68, 32, 128, 4, 2, 0.125, 1});
  // Z: moved by j, so 1024 / 8 * 4 / 64 lines. Reused across k at once.
  check_amounts(row, 93, {0, 0, 1, 4096, 512, 8, 8, 1, 0, 0, 1, 12, 8, 512, 64, 1, 1, 0});
  check_amounts(row, 111, std::vector<double>(36, 0));
  // The curve passes through 16 / 68, 512 / 1184 and 2048 / 1664 operations a byte.
  check_amounts(row, 147, {16.0 / 68 + (512.0 / 1184 - 16.0 / 68) * (204.8 - 16) / (512 - 16)});
  check_amounts(row, 151, {512.0 / 1184 + (2048.0 / 1664 - 512.0 / 1184) / 3});
  check_amounts(row, 156, {2048.0 / 1664, 512, 128, 1, 1024, 1024, 3, 0});
}

TEST_CASE("the per-store features see vector, unrolled and parallel loops, and local buffers") {
  const LoopTree tree = tree_of(kernel_of(matmul(4, 32, 8)), R"(
    tile tensor=2 axis=0 sizes=2
    tile tensor=2 axis=1 sizes=8
    vectorize tensor=2 axis=1 lanes=8
    reorder tensor=2 axes=1,0,2
    parallel tensor=2 loops=2 jobs=1
    pack tensor=2 operand=1 depth=1)");
  const std::vector<float> product = row_of(tree);
  check_amounts(product, 16, {1, 8, 8, 0, 0, 0, 0, 0, 0, 0, 1});
  check_amounts(product, 27, {1, 2, 2});
  check_amounts(product, 38, {2, 8, 2});
  // The copy of Y holds 8 x 8 elements, and is made 4 times.
  check_amounts(row_of(tree, 1), 157, {256, 256, 4, 64, 256, 3});
}

TEST_CASE("the extractor's four parameters take effect") {
  const LoopTree tree = tree_of(kernel_of(matmul(4, 32, 8)), "");
  const PerStoreOptions options{
      .buffers_per_store = 2, .intensity_samples = 3, .cache_line_bytes = 256, .workload_features = true};
  const std::vector<float> row = row_of(tree, 0, options);
  REQUIRE(row.size() == 57 + 36 + 3 + 7 + 8);
  CHECK(options.width() == count_of(row));
  check_amounts(row, 62, {512, 8});
  check_amounts(row, 103, {0, 0, 0, 0, 1, 0, 0, 0});
}

TEST_CASE("the machine features see registers, lanes, tails and cache conflicts") {
  const Target target = fixed_target(1);
  const auto estimated = [&](i64 columns, const std::string& tiles) {
    return estimate(tree_of(kernel_of(matmul(60, columns, 64)), tiles + "\nvectorize tensor=2 axis=1 lanes=8"),
                    target)
        .nests[0];
  };
  const std::string six_by_two = "tile tensor=2 axis=0 sizes=6\ntile tensor=2 axis=1 sizes=16";
  const NestEstimate full = estimated(48, six_by_two);
  CHECK(full.tile.accumulators == 12);
  CHECK(full.tile.arithmetic == 12);
  CHECK(full.tile.loads == 8);
  CHECK(full.tile.spills == 0);
  CHECK(full.tile.tail_share == 0);
  CHECK(full.traffic.tile_bytes == (6 * 64 + 64 * 16 + 6 * 16) * 4);
  CHECK(estimated(48, "tile tensor=2 axis=0 sizes=5\ntile tensor=2 axis=1 sizes=24").tile.spills == 3);
  CHECK(estimated(20, six_by_two).tile.lane_use == Approx(20.0 / 24));
  CHECK(estimated(20, six_by_two).tile.tail_share > 0.2);
  CHECK(estimated(1024, six_by_two).traffic.conflict > 10 * estimated(1040, six_by_two).traffic.conflict);
  CHECK(estimated(48, "tile tensor=2 axis=1 sizes=8").cycles > 4 * full.cycles);
}

}  // namespace hone::test

#include <catch2/catch.hpp>

#include "hone/error.h"
#include "tests/support/kernels.h"

namespace hone::test {

TEST_CASE("an illegal step is refused with its reason") {
  const Kernel kernel = kernel_of(R"(
    input X: f32[12, 8]
    let Square[i < 12, k < 8] = X[i, k] * X[i, k]
    let Total[i < 12] = sum(k < 8) Square[i, k]
    output Y[i < 12, k < 8] = Square[i, k] / Total[i]
    output Z[k < 8, i < 12] = sum(j < 3) X[i, k])");
  const auto [trace, reason] = GENERATE(table<std::string, std::string>({
      {"inline tensor=0", "bad-argument"},
      {"inline tensor=9", "bad-argument"},
      {"inline tensor=2", "not-inlinable"},
      {"inline tensor=3", "not-inlinable"},
      {"fuse_epilogue tensor=3 producer=2", "not-an-epilogue"},
      {"fuse_epilogue tensor=3 producer=1", "not-a-reduction"},
      {"factor_reduction tensor=2 axis=0 parts=2", "not-a-reduction"},
      {"stage_padding tensor=1 source=0", "not-padded"},
      {"compute_at tensor=1 host=3 depth=1", "consumer-elsewhere"},
      {"compute_at tensor=2 host=3 depth=1\ncompute_at tensor=1 host=3 depth=2", "consumer-elsewhere"},
      {"compute_at tensor=2 host=3 depth=1\ntile tensor=3 axis=0 sizes=2", "out-of-order"},
      {"tile tensor=3 axis=0 sizes=2\ninline tensor=1", "out-of-order"},
      {"tile tensor=3 axis=0 sizes=10,4", "bad-tile"},
      {"tile tensor=3 axis=0 sizes=13", "bad-tile"},
      {"tile tensor=3 axis=0 sizes=0", "bad-tile"},
      {"split_axis tensor=3 axis=0 factor=5", "bad-tile"},
      {"skip_zeros tensor=2 axis=1", "not-padded"},
      {"skip_zeros tensor=2 axis=7", "bad-argument"},
      {"fuse_axes tensor=4 outer=0 inner=1", "not-contiguous"},
      {"reorder tensor=3 axes=1", "bad-order"},
      {"reorder tensor=3 axes=1,1", "bad-order"},
      {"vectorize tensor=3 axis=1 lanes=3", "bad-argument"},
      {"parallel tensor=2 loops=2 jobs=1", "bad-argument"},
      {"cache_write tensor=2", "not-a-reduction"},
      {"prefetch tensor=2 operand=2", "bad-argument"},
      {"prefetch tensor=2 operand=0\nprefetch tensor=2 operand=0", "bad-argument"},
      {"pack tensor=3 operand=1 depth=-1\ncompute_at tensor=2 host=3 depth=1", "operand-unavailable"},
  }));
  LoopTree tree;
  CAPTURE(trace);
  CHECK(name_of(replay(kernel, parse_trace(trace), tree)) == reason);
}

TEST_CASE("a malformed trace names its line and its fault") {
  const auto [line, cause] = GENERATE(table<std::string, std::string>({
      {"twist tensor=1", "unknown primitive"},
      {"sample colour tensor=1 slot=0 value=1", "unknown decision"},
      {"tile tensor=1 sizes=4", "expected 'axis='"},
      {"tile tensor=1 axis=0 sizes=4,", "'sizes' needs integers"},
      {"tile tensor=-1 axis=0 sizes=4", "'tensor' is out of range"},
      {"inline tensor=1 axis=0", "too many fields"},
  }));
  CHECK_THROWS_WITH(parse_trace(line), Catch::Contains(cause) && Catch::Contains(line));
}

TEST_CASE("postprocessors turn away what is not worth building") {
  const Target target = fixed_target();
  const Kernel kernel = kernel_of(matmul(64, 64, 64));
  const auto tiled = [&](const char* rows) {
    return tree_of(kernel,
                   std::string("tile tensor=2 axis=1 sizes=16\nvectorize tensor=2 axis=1 lanes=8\n") + rows);
  };
  CHECK(postprocessor::registers(tiled("tile tensor=2 axis=0 sizes=7"), target) == Rejection::none);
  CHECK(postprocessor::registers(tiled("tile tensor=2 axis=0 sizes=8"), target) == Rejection::registers);
  CHECK(postprocessor::code_size(tiled("tile tensor=2 axis=0 sizes=4\ntile tensor=2 axis=2 sizes=8"), target) ==
        Rejection::none);
  CHECK(postprocessor::code_size(tiled("tile tensor=2 axis=0 sizes=4\ntile tensor=2 axis=2 sizes=64"), target) ==
        Rejection::code_size);

  const Kernel filter = kernel_of("input X: f32[20000]\noutput Y[i < 10000, j < 2] = sum(k < 10000) X[i + k]");
  CHECK(postprocessor::workspace(tree_of(filter, ""), target) == Rejection::none);
  CHECK(postprocessor::workspace(tree_of(filter, "pack tensor=1 operand=0 depth=-1"), target) ==
        Rejection::workspace);
}

}  // namespace hone::test

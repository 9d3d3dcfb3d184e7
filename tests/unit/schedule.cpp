#include <catch2/catch.hpp>

#include "schedule/balance.h"
#include "tests/support/kernels.h"

namespace hone::test {

TEST_CASE("a tiled, packed product has the loops that its trace asks for") {
  const LoopTree tree = tree_of(kernel_of(matmul(10, 20, 12)), R"(
    tile tensor=2 axis=0 sizes=4
    tile tensor=2 axis=1 sizes=8
    tile tensor=2 axis=2 sizes=6,1
    vectorize tensor=2 axis=1 lanes=8
    reorder tensor=2 axes=1,2,0,2
    parallel tensor=2 loops=1 jobs=1
    pack tensor=2 operand=1 depth=2
    cache_write tensor=2)");
  CHECK("\n" + to_text(tree) == R"(
local Z.partial: f32[3, 4, 8]
local Y.packed: f32[6, 8]
parallel for j.0 < 3:
  for k.0 < 2:
    for k.1 < 6:
      tile j < 8 (last 4) in vectors of 8:
        Y.packed[k.1, j] = Y[6*k.0 + k.1, 8*j.0 + j]
    for i.0 < 3:
      for k.1 < 6:
        tile i < 4 (last 2), j < 8 (last 4) in vectors of 8:
          Z.partial[i.0, i, j] sum= (X[4*i.0 + i, 6*k.0 + k.1] * Y.packed[k.1, j])
          finally Z[4*i.0 + i, 8*j.0 + j] = result
)");
}

TEST_CASE("an attached stage holds only the box that is read") {
  const Kernel kernel =
      kernel_of("input X: f32[20, 5]\noutput Y[h < 20, c < 5] = sum(r < 3) pad(X[h + r - 1, c], 0)");
  const LoopTree tree = tree_of(
      kernel,
      "stage_padding tensor=1 source=0\ntile tensor=1 axis=0 sizes=4,1\ncompute_at tensor=2 host=1 depth=1");
  CHECK(tree.buffers[2].shape == std::vector<i64>{6, 5});
  CHECK(tree.buffers[2].storage == Storage::local);
}

TEST_CASE("what depends only on weights is computed ahead of time") {
  const Kernel kernel =
      kernel_of("input X: f32[9]\nweight W: f32[9]\nlet S[i < 9] = exp(W[i])\noutput Y[i < 9] = X[i] * S[i]");
  const LoopTree tree = tree_of(kernel, "");
  CHECK(tree.cpu().prepare.size() == 1);
  CHECK(tree.cpu().phases.size() == 1);
  CHECK(tree.prepacked_bytes == 64);
}

TEST_CASE("weights of 4 bits stay that small in a plan") {
  const Kernel kernel = kernel_of(R"(input X: i8[4, 32]
weight W: u8[64, 4, 16]
input S: f32[4]
let P[b < 4, j < 64] = sum(k < 32) i32(X[b, k]) * (((i32(W[j, b, k / 2]) >> i32(k % 2 * 4)) & 15) - 8)
output Y[j < 64] = sum(b < 4) f32(P[b, j]) * S[b])");
  const std::string steps = "block_dot tensor=3 left=i8 right=u8\ntile tensor=4 axis=0 sizes=16\n";
  for (const char* packing : {"", "pack tensor=4 operand=1 depth=hoisted"})
    CHECK(tree_of(kernel, steps + packing).prepacked_bytes == kernel.tensors[1].bytes());
  LoopTree tree;
  CHECK(replay(kernel, parse_trace(steps + "tile tensor=4 axis=2 sizes=2"), tree) == Rejection::bad_argument);
  CHECK(replay(kernel, parse_trace("block_dot tensor=3 left=u8 right=u8"), tree) == Rejection::not_a_product);
}

TEST_CASE("splitting an axis removes the division of a grouped read") {
  const Kernel kernel = kernel_of("input X: f32[3]\noutput Y[o < 12] = X[o / 4]");
  const auto affine = [&](const char* trace) {
    return tree_of(kernel, trace).cpu().nests[0].value->indices[0].is_affine();
  };
  CHECK_FALSE(affine(""));
  CHECK(affine("split_axis tensor=1 axis=0 factor=4"));
}

TEST_CASE("skipping zeros leaves a transposed convolution only the taps that meet its input") {
  const Kernel kernel = kernel_of(R"(input X: f32[9]
input F: f32[12]
output Y[w < 24] = sum(s < 12) select((w - s) % 4 == 0, X[(w - s) / 4 + 3], 0) * F[s])");
  const LoopTree tree = tree_of(kernel, "split_axis tensor=2 axis=0 factor=4\nskip_zeros tensor=2 axis=1");
  const Nest& nest = tree.cpu().nests[0];
  CHECK(nest.iterations(count_of(nest.loops)) == 24 * 3);
  CHECK_FALSE(has_node(nest.value, Node::Kind::guarded));
}

TEST_CASE("imbalance counts a short tile for what it holds") {
  // Tiles of 4, 4 and 2: the second job gets 6 of the 10.
  CHECK(imbalance(std::vector<Loop>{{0, 4, 3}}, {10}, 2) == Approx(1.2));
  CHECK(imbalance(std::vector<Loop>{{0, 1, 3}, {1, 1, 8}}, {3, 8}, 2) == Approx(1));
  CHECK(imbalance(std::vector<Loop>{{0, 1, 2}}, {2}, 4) == Approx(2));
}

TEST_CASE("while one block of weights is reused, its steps ask for all of the next") {
  const Kernel kernel = kernel_of(
      "input X: f32[32, 64]\nweight W: f32[64, 48]\noutput Y[i < 32, j < 48] = sum(k < 64) X[i, k] * W[k, j]");
  const LoopTree tree = tree_of(kernel, R"(tile tensor=2 axis=0 sizes=4
    tile tensor=2 axis=1 sizes=16
    reorder tensor=2 axes=1,0,2
    vectorize tensor=2 axis=1 lanes=8
    pack tensor=2 operand=1 depth=-1
    prefetch tensor=2 operand=1)");
  CHECK_THAT(to_text(tree), Catch::Contains("prefetch W.packed + 1024*j.0 + 128*i.0 + 2*k.0 + 1024\n"));
}

TEST_CASE("a tile asks once for each line of an input that it will read some rows on") {
  const LoopTree tree = tree_of(kernel_of(R"(input P: f32[500]
input V: f32[500, 3, 32]
output Y[g < 3, d < 32] = sum(k < 500) P[k] * V[k, g, d])"),
                                "tile tensor=2 axis=1 sizes=32\nprefetch tensor=2 operand=1");
  const auto offset = [&](const Expr& place) { return tree.address_of(*place).constant(); };
  CHECK(mapped(tree.cpu().nests[0].prefetches, offset) == std::vector<i64>{64 * 96, 64 * 96 + 16});
}

TEST_CASE("a trace names what is not a quantity, and still loads with the numbers that releases stored") {
  const std::string numbered =
      "sample border tensor=2 slot=0 value=2\nsample dot tensor=2 slot=0 value=579\n"
      "sample dot tensor=3 slot=0 value=0\nsample pack tensor=2 slot=1 value=-1\n"
      "dot tensor=2 axis=2 left=4 right=3\nborder tensor=2 mode=2\npack tensor=2 operand=1 depth=-1\n";
  const std::string named =
      "sample border tensor=2 slot=0 value=specialize\nsample dot tensor=2 slot=0 value=2:u8:i8\n"
      "sample dot tensor=3 slot=0 value=none\nsample pack tensor=2 slot=1 value=hoisted\n"
      "dot tensor=2 axis=2 left=u8 right=i8\nborder tensor=2 mode=specialize\npack tensor=2 operand=1 "
      "depth=hoisted\n";
  CHECK(to_text(parse_trace(numbered)) == named);
  CHECK(parse_trace(named) == parse_trace(numbered));
  CHECK_THROWS_WITH(parse_trace("border tensor=2 mode=sometimes"), Catch::Contains("'mode' needs a known name"));
}

TEST_CASE("every kind of step and decision comes back from its text, whatever its numbers") {
  Trace trace;
  for (const i64 number : std::array<i64, 9>{INT64_MIN, -1, 0, 1, 9, 67, 255, 579, INT64_MAX}) {
    for (const Step::Kind kind : all_values<Step::Kind>())
      trace.steps.push_back({kind, 1, std::vector(info_of(kind).parameters.size(), number)});
    for (const Decision::Kind kind : all_values<Decision::Kind>())
      trace.decisions.push_back({{kind, 1, 2}, number});
  }
  CHECK(parse_trace(to_text(trace)) == trace);
}

}  // namespace hone::test

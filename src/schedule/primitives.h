#pragma once

#include "schedule/rejection.h"
#include "schedule/schedule.h"

namespace hone {

/// Checks a step and carries it out. A refused step leaves the schedule as it was, whatever its arguments.
[[nodiscard]] Rejection apply(Schedule& schedule, const Step& step);

/// Applies steps until one is refused.
[[nodiscard]] Rejection apply(Schedule& schedule, const std::vector<Step>& steps);

/// The primitives themselves. `apply` has checked that `tensor` is computed, and the number of arguments.
namespace primitive {

/// Inlining a chain of stages that each read the last one twice would double the code at every link.
constexpr i64 max_merged_nodes = 2000;

// The graph of stages. These come before any step on loops.

/// Puts an elementwise intermediate's body in the place of each read of it.
Rejection inline_stage(Schedule& schedule, int tensor);

/// Merges a reduction into its only consumer, which reads it element for element.
///   P[i] = sum(k) f;  C[i] = g(P[i])   becomes   C[i] = g(sum(k) f)
Rejection fuse_epilogue(Schedule& schedule, int tensor, i64 producer);

/// Reduces parts of an axis on their own, in a new stage, so that threads can share a long reduction.
///   C[i] = sum(k) f   becomes   P[p, i] = sum(k in part p) f;  C[i] = sum(p) P[p, i]
Rejection factor_reduction(Schedule& schedule, int tensor, i64 axis, i64 parts);

/// Makes the stage's padded reads of `source` plain reads of a new, padded copy.
Rejection stage_padding(Schedule& schedule, int tensor, i64 source);

/// Uses dot-product instructions such as VNNI. New stages pack each operand into 32-bit words of the type numbered
/// `left` or `right`, with its padding and with zeros past the end of the axis.
///   C[i] = sum(k < 10) i32(A[i, k]) * i32(B[k])   becomes   C[i] = sum(k < 3) dot(A.words[i, k], B.words[k])
/// An operand of the wrong signedness is shifted into range, and a further stage computes the compensation.
Rejection dot(Schedule& schedule, int tensor, i64 axis, i64 left, i64 right);

/// The same for a short sum of integers, a block, that one other reduction reads. The block moves into that one's
/// body. Its factors may be any formulas whose values fit in a byte, and weights of 2 or 4 bits stay that small.
///   P[i, b] = sum(k < 8) f(i, b, k) * g(b, k);  C[i] = sum(b) S[b] * P[i, b]   becomes
///   C[i] = sum(b) S[b] * (dot(P.left[i, b, 0], P.right[b, 0]) + dot(P.left[i, b, 1], P.right[b, 1]))
Rejection block_dot(Schedule& schedule, int tensor, i64 left, i64 right);

/// Leaves out the tiles of an intermediate that a mask, a guard on its indices, removes whole. If the mask is the
/// stage's own, it moves to the readers, and on through elementwise ones, along with what it makes of their values.
///   S[i, j] = select(j <= i, f, -9);  E[i, j] = exp(S[i, j] - T[i]);  Y[i] = sum(j) E[i, j]   becomes
///   S and E only where j <= i;  E.masked[i] = exp(-9 - T[i]);  Y[i] = sum(j) select(j <= i, E[i, j], E.masked[i])
/// Otherwise the mask is one that all the readers have. No value changes.
Rejection skip_masked(Schedule& schedule, int tensor);
/// For a maximum T, and the sums of terms with a factor exp(S - T): reduces blocks of the axis on their own, each
/// beside its own maximum, and rescales their sums by exp(block's maximum - T). So S is needed only a block at a
/// time, and threads can share one row. This is the online softmax, in the form that flash decoding has.
Rejection rescale(Schedule& schedule, int tensor, i64 block);

// Placement and axes.

/// Computes an intermediate inside the first `depth` loops of `parent`: just the region read there, in a
/// thread-local buffer. Every consumer must be the parent or inside those loops, and its loops are then final.
Rejection compute_at(Schedule& schedule, int tensor, i64 parent, i64 depth);

/// a:[0,12) becomes a:[0,3) and a new last axis b:[0,4), standing for 4a + b. That removes `/ 4` and `% 4`.
Rejection split_axis(Schedule& schedule, int tensor, i64 axis, i64 factor);

/// a:[0,3) and b:[0,4) become a:[0,1) and b:[0,12), if in every access a step of `a` goes as far as four of `b`.
Rejection fuse_axes(Schedule& schedule, int tensor, i64 outer, i64 inner);

/// Where a guard makes all but every nth term of a sum 0, as in a transposed convolution, the axis takes only
/// those.
///   Y[i] = sum(k < 4) select((i + k) % 2 == 0, f(k), 0)   becomes   Y[i] = sum(k < 2) f(2k + i % 2)
Rejection skip_zeros(Schedule& schedule, int tensor, i64 axis);

// Loops.

/// With sizes 48, 6:  i:[0,100)  becomes  3 steps of 48 { 8 steps of 6 { a register tile of 6, or at the end 4 } }
Rejection tile(Schedule& schedule, int tensor, i64 axis, std::span<const i64> sizes);

/// Orders the loops. An axis is named once for each of its loops, which keep their order among themselves.
Rejection reorder(Schedule& schedule, int tensor, std::span<const i64> axes);

/// Covers an axis of the register tile with vectors. On a reduction axis, each lane has its own accumulator.
Rejection vectorize(Schedule& schedule, int tensor, i64 axis, i64 lanes);

Rejection border(Schedule& schedule, int tensor, i64 mode);

/// Shares the iterations of the first `loops` spatial loops among threads.
Rejection parallel(Schedule& schedule, int tensor, i64 loops, i64 chunks);

/// Inside the first `depth` loops, copies an operand into the order in which the inner loops read it.
/// Depth -1 copies all of it once, for all threads, and ahead of time if it is a weight. With run-time
/// sizes, that copy of a weight is in panels, whatever the loops. In a stage that is computed inside another's
/// loops, depth -1 stays inside those of them that the operand depends on.
Rejection pack(Schedule& schedule, int tensor, i64 operand, i64 depth);

/// While one block of an operand packed at depth -1 is reused, prefetches the next, a little at each iteration.
/// For any other operand that is an input, each tile prefetches what it reads from some rows further on.
Rejection prefetch(Schedule& schedule, int tensor, i64 operand);

/// Keeps partial results in a compact buffer rather than in the tensor.
Rejection cache_write(Schedule& schedule, int tensor);

// GPUs. A schedule with any of these is for one, and a stage that it leaves out gets a thread for each element.

/// Computes an operand of the stage's GEMM in a new stage, with K as its contiguous direction. For a weight, that
/// is done ahead of time. It comes before any step on loops.
Rejection repack(Schedule& schedule, int tensor, i64 operand);

/// Fuses the intermediates that have one value for each row into the stage's kernel, and keeps them in registers.
///   S[i] = sum(j) X[i, j];  Y[i, j] = X[i, j] / S[i]   with rank 1 is one pass over a row for S, and one for Y
Rejection fuse_rows(Schedule& schedule, int tensor, i64 rank);

/// Binds each register tile to a team of threads. See `TeamTiling`.
Rejection bind(Schedule& schedule, int tensor, i64 threads, i64 team, i64 vector, i64 unroll);

/// Computes the stage as a tiled GEMM through shared memory. See `GemmTiling`, also for the steps after this.
Rejection gemm(Schedule& schedule, int tensor, Mma mma, std::span<const i64> sizes);
Rejection share(Schedule& schedule, int tensor, i64 operand, i64 along_k, i64 vector, i64 async);
Rejection swizzle(Schedule& schedule, int tensor, i64 operand);
Rejection gather_results(Schedule& schedule, int tensor);
Rejection pipeline(Schedule& schedule, int tensor, i64 stages, i64 group, i64 resident);

/// Computes the stage together with the softmax and the product that feed it. `args` are `AttentionSizes`.
Rejection attend(Schedule& schedule, int tensor, std::span<const i64> args);

}  // namespace primitive

/// What `fuse_rows` would take in, consumers first.
std::vector<int> row_producers(const Schedule& schedule, int tensor, int rank);
bool can_fuse_axes(const Schedule& schedule, int tensor, int outer, int inner);
/// The values of an axis at which a sum's term can be other than 0: `first`, and each `period`th after it.
struct Comb {
  Condition condition;  ///< The guard that says so.
  Index first;
  i64 period = 0;
};
std::optional<Comb> comb_of(const Stage& stage, int axis);
bool can_rescale(const Schedule& schedule, int tensor);
bool can_compute_at(const Schedule& schedule, int tensor, int parent, int depth);

}  // namespace hone

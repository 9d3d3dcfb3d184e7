#pragma once

#include "schedule/schedule.h"

namespace hone {

/// A sum of products, reindexed as a batch of GEMMs. Each of its four variables runs through several of
/// the stage's axes, so a convolution is one too.
struct Gemm {
  enum Variable : std::uint8_t { row, column, batch, k };

  struct Operand {
    Expr value;                   ///< As shared memory holds it, before it is widened.
    bool along_k = true;          ///< Whether it is K-major in global memory, and so is best read along K.
    i64 stride = 1;               ///< In that direction, in elements.
    int widest = 1;               ///< The most elements that one aligned vector load can fetch.
    bool is_copy = false;         ///< A plain load, perhaps padded with zeros.
    bool needs_rounding = false;  ///< To tf32, which has not been done to what it reads.
  };

  std::array<Index, 4> lengths{1, 1, 1, 1};
  std::array<i64, 4> extents{1, 1, 1, 1};  ///< Those at the anchor, which the search goes by.
  std::array<Operand, 2> operands;         ///< The first has the rows, and the second the columns.
  bool rounds_to_tf32 = false;
  Type sum_type = Type::f32;
  Expr epilogue;
  Expr result;
  int widest_result = 1;  ///< The most adjacent columns that one aligned vector can store.

  int bytes(int side) const { return bytes_of(operands[side].value->type); }
  bool suits_tensor_cores() const;
};

/// Null if the stage is no sum of products, or if neither operand is reused across its results.
std::shared_ptr<const Gemm> match_gemm(const Schedule& schedule, int tensor);

/// Likewise for a changed copy of the tensor's stage. With `has_gemm_axes`, its axes are the four variables
/// already.
std::shared_ptr<const Gemm> match_gemm(const Schedule& schedule, int tensor, const Stage& stage,
                                       bool has_gemm_axes);
/// The two factors of a sum's term, before they are widened. Both are null if it is no product.
std::array<Expr, 2> narrow_factors_of(const Expr& term);

std::shared_ptr<const Gemm> gemm_at_sizes(Gemm gemm, const SizeValues& values);

/// Replaces the operand on one side of a stage's GEMM, as it is before it is widened, by what `replacement` gives
/// for it and for the axes that it moves along: first those of the batch, then its rows or columns, and then K.
Expr replace_gemm_operand(const Schedule& schedule, int tensor, int side,
                          const std::function<Expr(const Expr&, const std::vector<int>&)>& replacement);

}  // namespace hone

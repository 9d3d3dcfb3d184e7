#pragma once

#include "schedule/gemm.h"

namespace hone {

/// A stage that mixes values by the softmax of a product, both in halves.
struct Attention {
  TiledAttention work;        ///< With no tilings yet.
  std::vector<int> absorbed;  ///< The stages that nothing else reads, and that one launch would compute too.
};

std::optional<Attention> match_attention(const Schedule& schedule, int tensor);

struct AttentionSizes {
  Mma mma = Mma::warp;
  Copy copy = Copy::registers;  ///< An operand that cannot be copied so takes the next best way.
  int warps = 1;
  int items = 1;  ///< Matrices of 16 rows, for each warp.
  int keys = GemmTiling::matrix_side;
  int stages = 2;
  int resident = 1;
};

TiledAttention tile_attention(TiledAttention work, const AttentionSizes& sizes);

/// The conditions under which a score is no constant, in terms of the first GEMM's variables, and that constant.
struct ScoreMask {
  std::vector<Condition> conditions;
  Expr score;
  double filler = 0;

  /// Whether masked keys nearly always have a share of exactly 0, so that it pays to leave their tiles out.
  bool is_worth_skipping() const;
};

ScoreMask mask_of(const TiledAttention& work);

}  // namespace hone

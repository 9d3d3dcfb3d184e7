#pragma once

#include "schedule/gemm_resources.h"
#include "schedule/rejection.h"

namespace hone {

/// One stage of a fused kernel, as a team of threads computes it. Its variables are the stage's axes.
struct Pass {
  Reducer reducer = Reducer::none;
  Expr value;
  Expr epilogue;
  Expr result;             ///< A load that names where the element goes. A local buffer is a register.
  std::vector<Var> inner;  ///< The axes that are split among the team's threads, as they are at the anchor.
  Lengths inner_lengths = {};

  i64 inner_points() const { return product_of(inner, &Var::extent); }
};

struct RowAxis {
  std::string name;
  Var var;  ///< As it is at the anchor.
  i64 tile = 1;
  Index length = {};

  i64 tiles() const { return ceil_div(var.extent, tile); }
};

/// The work of a launch that is not a GEMM: each team takes a tile of rows through all passes.
struct TeamWork {
  TeamTiling teams;
  std::vector<RowAxis> rows;
  std::vector<Pass> passes;

  i64 tile_points() const { return product_of(rows, &RowAxis::tile); }
  i64 row_count() const { return product_of(rows, &RowAxis::tiles); }
  Index rows_of_a_call() const;
  /// A team of several warps combines their partial results through shared memory.
  i64 shared_bytes_per_pass() const;
};

/// One GPU kernel.
struct Launch {
  int tensor = 0;
  std::variant<TeamWork, TiledGemm, TiledAttention> work;
  bool ahead_of_time = false;
  /// Where this depends on run-time sizes, the grid is still fixed, and each of its `blocks` takes several in turn.
  Index blocks_of_a_call = 1;
  i64 blocks = 1;
  int threads = 0;
  i64 shared_bytes = 0;
  std::vector<int> buffers;  ///< Those in global memory that it uses, with the one that it writes last.

  /// None for teams.
  std::vector<const TiledGemm*> gemms() const;
  /// Hashes and features have the same columns for both kinds of launch, so the absent kind gives its defaults.
  const TeamWork& teams_or_default() const;
  const GemmTiling& tiling_or_default() const;
  void append_to(Words& words) const;
};

struct LoopTree;

/// The rows and passes of a stage and of those fused into it, with the default thread binding.
TeamWork outline_teams(const Schedule& schedule, int tensor);
bool is_for_gpu(const Schedule& schedule);
/// Fills a tree that has its buffers already.
[[nodiscard]] Rejection resolve_launches(const Schedule& schedule, LoopTree& tree);
std::string launches_to_text(const LoopTree& tree);

}  // namespace hone

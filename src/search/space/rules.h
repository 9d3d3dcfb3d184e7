#pragma once

#include "search/space/sampler.h"

/// The rules that span a search space. A target lists them by name. None looks at names or at particular sizes.
namespace hone::rule {

using Kind = Decision::Kind;

// Graph rules run first, each once, over all stages.
using GraphRule = void (*)(Sampler&);

void rescale(Sampler& sampler);
void skip_masked(Sampler& sampler);
void inline_stages(Sampler& sampler);
/// Changes only the odds of later rules. Each of their choices is poor alone, so chance would seldom make them all.
void row_blocks(Sampler& sampler);
void dot_products(Sampler& sampler);
void factor_reductions(Sampler& sampler);
void stage_padding(Sampler& sampler);
/// Only chooses what `fuse_attention` is to fuse, so that the rules between them leave it alone.
void find_attention(Sampler& sampler);
void repack_operands(Sampler& sampler);
void split_k(Sampler& sampler);

/// What the rules for one stage have settled but not yet applied.
struct Draft {
  int tensor = 0;
  std::vector<i64> register_tile;
  std::vector<int> block_axes = {};   ///< With row blocks, the axes of their loops, outermost first.
  std::vector<int> outer_reductions;  ///< Reduction axes whose outermost loop may stand among the spatial ones.
};

// Stage rules then run in order on each stage, consumers first.
using StageRule = void (*)(Sampler&, Draft&);

void compute_location(Sampler& sampler, Draft& draft);
void reshape_axes(Sampler& sampler, Draft& draft);
void register_tile(Sampler& sampler, Draft& draft);
/// For very wide vectors, where gathers never pay: prefers the result's contiguous axis if that is long enough.
void wide_vector_tile(Sampler& sampler, Draft& draft);
void cache_tile(Sampler& sampler, Draft& draft);
void loop_order(Sampler& sampler, Draft& draft);
void border(Sampler& sampler, Draft& draft);
void parallel(Sampler& sampler, Draft& draft);
void pack(Sampler& sampler, Draft& draft);
void cache_write(Sampler& sampler, Draft& draft);

void fuse_attention(Sampler& sampler, Draft& draft);
void fuse_rows(Sampler& sampler, Draft& draft);
void tile_gemm(Sampler& sampler, Draft& draft);
void bind_threads(Sampler& sampler, Draft& draft);

/// A GEMM whose M or N is below this has too little reuse to be sure of gaining from shared memory.
constexpr i64 thin_side = 4;

bool has_tensor_cores_for(const Gemm& gemm, const Processor& gpu);

/// Slots of `order` decisions from here up are for the reduction loops around the register tile.
constexpr int inner_order_slot = 1000;

/// The lanes of a vector of the stage's widest type, or 1 if the target has no vectors of that.
int lanes_for(const Stage& stage, const Target& target);
/// The bytes of the largest result of a reduction that the stage depends on, if it is a reduction itself. Otherwise
/// 0.
double chained_bytes(const Schedule& schedule, int tensor);
/// Whether a mask cuts across long axes, and removes a good share of the points.
bool is_worth_skipping(const Stage& stage, const std::vector<Condition>& mask);
double points_of(const Stage& stage, bool spatial_only = false);

}  // namespace hone::rule

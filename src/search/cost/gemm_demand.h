#pragma once

#include "search/cost/launch_cost.h"

namespace hone {

inline double real(i64 count) { return static_cast<double>(count); }

/// A GPU's instructions for an expression, without its loads.
double arithmetic_in(const Expr& expr);

/// For one tile of the result.
BlockDemand gemm_demand(const TiledGemm& work);
BlockDemand attention_demand(const TiledAttention& work);

}  // namespace hone

#pragma once

#include <span>

#include "search/cost/nest_features.h"

namespace hone {

/// A candidate as a cost model sees it: a row for each nest or launch that runs in a call.
struct Features {
  int width = 0;
  std::vector<float> values;
  double prior_cycles = 1;
  int estimate_columns = 4;            ///< A row ends with this many of the analytic estimate's own figures.
  std::shared_ptr<const Trace> trace;  ///< Only for a plug-in's model.
  NestFeatures nests = {};             ///< With the cycles that the trained model expects.

  /// The trained model's, or where it has nothing to say, the analytic estimate's.
  double expected_cycles() const { return nests.cycles.empty() ? prior_cycles : nests.total_cycles(); }
  int rows() const { return width == 0 ? 0 : count_of(values) / width; }
  std::span<const float> row(int position) const {
    return std::span(values).subspan(static_cast<size_t>(position) * width, width);
  }
};

struct PerStoreOptions {
  int buffers_per_store = 5;
  int intensity_samples = 10;
  int cache_line_bytes = 64;
  bool workload_features = false;

  int width() const { return 57 + 18 * buffers_per_store + intensity_samples + 7 + (workload_features ? 8 : 0); }
};

/// The columns of MetaSchedule's per-store extractor, for one nest. `docs/search.md` lists them.
void append_per_store_features(const LoopTree& tree, const Nest& nest, const PerStoreOptions& options,
                               std::vector<float>& row);

/// What the per-store columns are blind to: registers, vector width, cache fit and tails.
void append_machine_features(const LoopTree& tree, int nest, const Estimate& estimate, const Target& target,
                             std::vector<float>& row);

Features extract_features(const LoopTree& tree, const Estimate& estimate, const Target& target,
                          const PerStoreOptions& options = {});

}  // namespace hone

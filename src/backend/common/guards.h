#pragma once

#include <map>
#include <optional>

#include "backend/common/tile.h"

namespace hone {

/// What the branches around a copy of a tile have established. These conditions hold no tile offsets.
using Facts = std::map<Condition, bool>;

/// Tests to branch on together.
struct GuardGroup {
  std::vector<Condition> tests;
  /// Every combination of answers that can occur. If empty, branch only on whether all the tests hold.
  std::vector<std::vector<bool>> patterns;
};

/// The tests of a nest's value that can first be made inside `depth` loops, as the nest's border mode groups them.
std::vector<GuardGroup> guard_groups(const Nest& nest, const TileShape& shape, int depth);

/// That the conditions hold at every point of a tile.
Facts holding_throughout(const std::vector<Condition>& conditions, const Nest& nest, const TileShape& shape);

/// Whether a guard holds in one lane, if that is known statically. `open` gains the conditions not known to hold.
std::optional<bool> guard_holds(const Node& guard, const Nest& nest, const TilePoint& point, int lane,
                                const Facts& facts, std::vector<const Condition*>* open = nullptr);

/// Whether a point leaves its accumulator as it is. In a sum, a product with a padding zero counts as zero.
bool adds_nothing(const Nest& nest, const TilePoint& point, const Facts& facts);

}  // namespace hone

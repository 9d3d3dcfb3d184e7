#include "search/cost/timing_slice.h"

#include <cmath>
#include <numeric>

#include "search/cost/prior.h"

namespace hone {
namespace {

/// A share this close to the wanted one is not worth cutting a loop further in, which would disturb its reuse.
constexpr double near_enough = 1.5;

class Slicer {
 public:
  Slicer(LoopTree& tree, const Target& target, double wanted)
      : tree_(tree), threads_(target.threads), wanted_(wanted), shares_(tree.cpu().nests.size(), 1) {}

  /// `outer` is the share of the nest's runs that is left.
  void cut(int index, double outer) {
    Nest& nest = tree_.cpu().nests[index];
    const Nest whole = nest;
    const auto share_within = [&](int depth) { return outer * nest.iterations(depth) / whole.iterations(depth); };
    const int depth_count = count_of(nest.loops);
    for (int depth = 0; depth < depth_count && share_within(depth_count) > near_enough * wanted_; ++depth) {
      const double trips = nest.iterations(depth + 1) / nest.iterations(depth);
      const auto kept = static_cast<i64>(std::ceil(trips * wanted_ / share_within(depth_count)));
      i64& extent = nest.loops[depth].counter.extent;
      extent = std::min(extent, nest.loops[depth].parallel ? evenly_shared(nest, depth, kept) : kept);
    }
    shares_[index] = share_within(depth_count);
    for (const int child : nest.children) cut(child, share_within(tree_.cpu().nests[child].depth));
  }

  double share_of(int index) const { return shares_[index]; }

 private:
  /// Each thread must get as much of the slice as any other.
  i64 evenly_shared(const Nest& nest, int depth, i64 trips) const {
    i64 others = 1;
    for (int at = 0; at < count_of(nest.loops); ++at) {
      if (at != depth && nest.loops[at].parallel) others *= nest.loops[at].counter.extent;
    }
    return round_up(trips, threads_ / std::gcd<i64>(threads_, others));
  }

  LoopTree& tree_;
  int threads_;
  double wanted_;
  std::vector<double> shares_;
};

}  // namespace

double rough_seconds(const LoopTree& tree, const Target& target) {
  return estimate(tree, target).cycles / (1e6 * target.hardware.megahertz);
}

double cut_to_slice(LoopTree& tree, const Target& target, double seconds) {
  const Estimate whole = estimate(tree, target);
  const LoopTree before = tree;
  Slicer slicer(tree, target, seconds * 1e6 * target.hardware.megahertz / whole.cycles);
  for (const std::vector<int>* roots : {&tree.cpu().prepare, &tree.cpu().phases}) {
    for (const int root : *roots) slicer.cut(root, 1);
  }
  double all = 0;
  double left = 0;
  for (int index = 0; index < count_of(tree.cpu().nests); ++index) {
    const auto root = &tree.root_of(tree.cpu().nests[index]) - tree.cpu().nests.data();
    const bool is_evened = !std::ranges::equal(tree.cpu().nests[root].loops, before.cpu().nests[root].loops,
                                               [](const NestLoop& now, const NestLoop& then) {
                                                 return !now.parallel || now.counter.extent == then.counter.extent;
                                               });
    all += whole.nests[index].cycles;
    left += whole.nests[index].cycles * slicer.share_of(index) / (is_evened ? whole.nests[root].imbalance : 1);
  }
  return left / all;
}

}  // namespace hone

// Operator fusion, in two steps. `fuse_elementwise` inlines elementwise values into their only readers. `partition`
// then groups what is left into kernels: an anchor (a GEMM, convolution or pool) with its parts and its epilogue,
// or else a run of other stages, such as the reductions of a softmax.

#include <set>

#include "kernel/source.h"
#include "model/passes.h"

namespace hone::model {
namespace {

using Readers = std::vector<std::vector<int>>;

/// These bound the time to compile a kernel, and the size of its search space.
constexpr i64 most_fused_nodes = 150;
constexpr size_t most_fused_words = 3000;
constexpr size_t most_stages = 12;

/// An operation may take several of the language's levels of nesting.
constexpr int most_fused_depth = limits::nesting / 4;

int depth_of(const Expr& expr) {
  int below = 0;
  for (const Expr& arg : expr->args) below = std::max(below, depth_of(arg));
  return below + 1;
}

bool is_private(const Graph& graph, const Readers& readers, int id) {
  return graph[id].role == Role::intermediate && !graph[id].is_constant && !graph.is_table(id, readers[id]);
}

/// The anchors that only this stage reads, and whose results therefore need not be stored.
std::vector<int> anchors_read(const Graph& graph, const Readers& readers, int id) {
  return filtered(tensors_read(graph[id].body), [&](int source) {
    return graph[source].kind == Value::Kind::anchor && readers[source].size() == 1 &&
           is_private(graph, readers, source);
  });
}

bool reads_each_once(const Graph& graph, int reader, int id) {
  const Value& stage = graph[reader];
  const std::vector<Indices> loads = loads_of(stage.body, id);
  if (loads.size() != 1) return false;
  const Index address = flatten(loads[0], graph[id].shape);
  const auto moves = [&](int axis) { return address.uses(axis); };
  return std::ranges::all_of(numbers_below(count_of(stage.axes)), moves) &&
         stage.points() <= static_cast<double>(graph[id].elements());
}

/// The anchor of which the stage can be the epilogue, or -1.
int anchor_finished_by(const Graph& graph, const Readers& readers, int id) {
  const Value& stage = graph[id];
  int found = -1;
  for (const int anchor : anchors_read(graph, readers, id)) {
    if (stage.reducer == Reducer::none && graph[anchor].lengths() == stage.lengths() &&
        loads_of(stage.body, anchor) == std::vector<Indices>(1, axes_of(stage.lengths())))
      found = std::max(found, anchor);
  }
  return found;
}

std::set<int> group_ending_in(const Graph& graph, const Readers& readers, int root) {
  std::set<int> group{root};
  const int anchor = graph[root].kind == Value::Kind::plain ? anchor_finished_by(graph, readers, root) : root;
  if (anchor >= 0) group.insert(anchor);
  const auto belongs = [&](int id) {
    const bool fits = anchor >= 0
                          ? graph[id].kind == Value::Kind::part
                          : graph[id].kind == Value::Kind::plain && anchor_finished_by(graph, readers, id) < 0;
    return fits && is_private(graph, readers, id) &&
           std::ranges::all_of(readers[id], [&](int reader) { return group.contains(reader); });
  };
  // A value joins only once all its readers have, so values are visited from last to first.
  for (std::set<int> open = group; !open.empty() && group.size() < most_stages;) {
    const int id = open.extract(std::prev(open.end())).value();
    if (!group.contains(id) && !belongs(id)) continue;
    group.insert(id);
    for (const int source : tensors_read(graph[id].body)) {
      if (!graph[source].is_constant) open.insert(source);
    }
  }
  return group;
}

}  // namespace

void fuse_elementwise(Graph& graph) {
  Readers readers = graph.readers();
  // Going backwards merges the branches of a formula such as GELU first, which leaves their source with one reader.
  for (int id = graph.size() - 1; id >= 0; --id) {
    const Value& stage = graph[id];
    if (readers[id].size() != 1 || stage.reducer != Reducer::none || !is_private(graph, readers, id)) continue;
    const int into = readers[id][0];
    Value& reader = graph[into];
    const std::vector<int> own_anchors = anchors_read(graph, readers, id);
    const std::vector<int> other_anchors = anchors_read(graph, readers, into);
    // One stage can be the epilogue of only one anchor.
    const bool joins_anchors = !own_anchors.empty() && !other_anchors.empty() && own_anchors != other_anchors;
    if (reader.kind != Value::Kind::plain || joins_anchors || !reads_each_once(graph, into, id)) continue;
    const Expr fused =
        replace_loads(reader.body, id, [&](const Indices& at) { return substitute(stage.body, at); });
    if (fused->size > most_fused_nodes || depth_of(fused) > most_fused_depth ||
        words_of(fused).size() > most_fused_words)
      continue;
    reader.body = fused;
    reader.origins.insert(stage.origins.begin(), stage.origins.end());
    for (const int source : tensors_read(stage.body)) {
      std::erase_if(readers[source], [&](int other) { return other == id || other == into; });
      readers[source].push_back(into);
    }
  }
}

std::vector<std::vector<int>> partition(const Graph& graph, bool fuse) {
  const Readers readers = graph.readers();
  std::vector<bool> taken(graph.size());
  std::vector<std::vector<int>> groups;
  for (int id = graph.size() - 1; id >= 0; --id) {
    if (taken[id] || !graph[id].is_live(readers[id]) || graph[id].kind == Value::Kind::alias) continue;
    const std::set<int> group = fuse ? group_ending_in(graph, readers, id) : std::set{id};
    for (const int member : group) taken[member] = true;
    groups.emplace_back(group.begin(), group.end());
  }
  std::ranges::reverse(groups);
  return groups;
}

}  // namespace hone::model

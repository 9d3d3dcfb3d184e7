// Operator fusion, in two steps. `fuse_elementwise` inlines elementwise values into their only readers. `partition`
// then groups what is left into kernels: an anchor (a GEMM, convolution or pool) with its parts and its epilogue,
// or else a run of other stages, such as the reductions of a softmax. On a CPU, anchors are also chained into one
// kernel where what passes between them is large. The search can then keep that in cache, or store it as before. On
// a GPU, only attention is chained.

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

/// The same, also through the elementwise stages that only this one reads.
std::set<int> anchors_behind(const Graph& graph, const Readers& readers, int id, int skipped = -1) {
  std::set<int> anchors;
  for (const int source : tensors_read(graph[id].body)) {
    if (source == skipped || readers[source].size() != 1 || !is_private(graph, readers, source)) continue;
    if (graph[source].kind == Value::Kind::anchor) anchors.insert(source);
    if (graph[source].reducer == Reducer::none) anchors.merge(anchors_behind(graph, readers, source));
  }
  return anchors;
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

i64 least_bytes(const Value& value) {
  return bounds_over_range(elements_in(value.lengths())).low * bytes_of(value.type);
}

i64 weight_bytes(const Graph& graph, int id) {
  return sum_of<i64>(tensors_read(graph[id].body),
                     [&](int read) { return graph[read].is_constant ? graph[read].bytes() : 0; });
}

/// Whether an anchor is worth computing a part at a time, in the loops of a later one. Each part reads all the
/// weights of both, so those must be small beside the result that is no longer stored. Attention has none.
bool is_worth_chaining(const Graph& graph, int earlier, int later) {
  // No core's own cache holds much more.
  constexpr i64 cached_bytes = 1 << 20;
  const auto is_product = [&](int id) {
    const auto is_part = [&](int read) { return graph[read].kind == Value::Kind::part; };
    return graph[id].reducer == Reducer::sum && graph[id].body->op == Op::mul &&
           std::ranges::none_of(tensors_read(graph[id].body), is_part);
  };
  const i64 weights = weight_bytes(graph, earlier) + weight_bytes(graph, later);
  return is_product(earlier) && is_product(later) &&
         (weights == 0 ||
          least_bytes(graph[earlier]) > std::max({cached_bytes, 2 * least_bytes(graph[later]), 4 * weights}));
}

/// The group, with the earlier anchors that are worth chaining to its own, and all that lies between.
std::set<int> with_chain(const Graph& graph, const Readers& readers, std::set<int> group) {
  const auto own = std::ranges::find(group, Value::Kind::anchor, [&](int id) { return graph[id].kind; });
  if (own == group.end()) return group;
  std::set<int> reached = group;
  const auto belongs = [&](int id) {
    if (!is_private(graph, readers, id) || graph[id].kind == Value::Kind::part) return false;
    const int anchor = graph[id].kind == Value::Kind::anchor ? id : anchor_finished_by(graph, readers, id);
    return (anchor < 0 || is_worth_chaining(graph, anchor, *own)) &&
           std::ranges::all_of(readers[id], [&](int reader) { return reached.contains(reader); });
  };
  for (std::set<int> open = group; !open.empty() && reached.size() < 2 * most_stages;) {
    const int id = open.extract(std::prev(open.end())).value();
    if (!reached.contains(id) && !belongs(id)) continue;
    reached.insert(id);
    for (const int source : tensors_read(graph[id].body)) open.insert(source);
  }
  std::set<int> chain;
  for (const int id : reached) {
    const bool follows =
        std::ranges::any_of(tensors_read(graph[id].body), [&](int read) { return chain.contains(read); });
    if (follows || group.contains(id) || graph[id].kind == Value::Kind::anchor) chain.insert(id);
  }
  return chain.size() <= most_stages ? chain : group;
}

/// The one kind of chain that a GPU computes in one launch.
bool is_attention_on_halves(const Graph& graph, const std::set<int>& chain) {
  int products = 0;
  int maxima = 0;
  for (const int id : chain) {
    const Value& stage = graph[id];
    const auto widens_half = [](const Expr& factor) {
      return factor->kind == Node::Kind::cast && is_half(factor->args[0]->type);
    };
    products += stage.kind == Value::Kind::anchor && std::ranges::all_of(stage.body->args, widens_half) ? 1 : 0;
    maxima += is_extremum(stage.reducer) ? 1 : 0;
  }
  return products == 2 && maxima == 1;
}

std::set<int> recurrence_ending_in(const Graph& graph, const Readers& readers, int root) {
  std::set<int> group;
  for (int id = graph[root].recurrence; id <= root; ++id) {
    if (graph[id].recurrence == graph[root].recurrence && graph[id].is_live(readers[id])) group.insert(id);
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
    // One of two anchors has to store its result, and codes are the least that it can store.
    const bool must_stay_codes = graph.quantizes && bytes_of(stage.type) == 1 &&
                                 !anchors_behind(graph, readers, id).empty() &&
                                 !anchors_behind(graph, readers, into, id).empty();
    if (reader.kind != Value::Kind::plain || joins_anchors || must_stay_codes || !reads_each_once(graph, into, id))
      continue;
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
    std::set<int> group{id};
    if (graph[id].kind == Value::Kind::step) {
      group = recurrence_ending_in(graph, readers, id);
    } else if (fuse && graph[id].kind != Value::Kind::scatter) {
      group = group_ending_in(graph, readers, id);
      std::set<int> chain = with_chain(graph, readers, group);
      if (!graph.is_for_gpu || is_attention_on_halves(graph, chain)) group = std::move(chain);
    }
    for (const int member : group) taken[member] = true;
    groups.emplace_back(group.begin(), group.end());
  }
  std::ranges::reverse(groups);
  return groups;
}

}  // namespace hone::model

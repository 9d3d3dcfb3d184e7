#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "kernel/ir/print.h"
#include "schedule/loop_tree.h"

namespace hone {
namespace {

/// Empty for a buffer that takes no memory of the kernel's own.
std::string_view name_of(Storage storage) {
  switch (storage) {
    case Storage::prepacked: return "plan";
    case Storage::workspace: return "shared";
    case Storage::local: return "local";
    case Storage::unused:
    case Storage::argument: break;
  }
  return "";
}

class LoopPrinter {
 public:
  explicit LoopPrinter(const LoopTree& tree) : tree_(tree) {}

  std::string run() {
    for (const Buffer& buffer : tree_.buffers) {
      const std::string_view place = name_of(buffer.storage);
      if (!place.empty()) {
        line(0, fmt::format("{} {}: {}[{}]", place, buffer.name, name_of(buffer.type),
                            to_text(buffer.lengths(), tree_.sizes)));
      }
    }
    if (!tree_.cpu().prepare.empty()) line(0, "ahead of time:");
    for (const int nest : tree_.cpu().prepare) print(tree_.cpu().nests[nest], 1);
    for (int recurrence = -1; const int phase : tree_.cpu().phases) {
      const Nest& nest = tree_.cpu().nests[phase];
      if (std::exchange(recurrence, nest.recurrence) != nest.recurrence && recurrence >= 0)
        line(0, fmt::format("for step < {}:", to_text(nest.steps, names())));
      print(nest, recurrence < 0 ? 0 : 1);
    }
    return std::move(text_);
  }

 private:
  void line(size_t indent, const std::string& text) { text_ += std::string(2 * indent, ' ') + text + "\n"; }

  Names names() {
    return {[&](VarId id) { return names_[id]; }, [&](int id) { return tree_.buffers[id].name; }, tree_.sizes};
  }

  void name_variables(const Nest& nest) {
    // An attached stage's axes often have the names of its parent's.
    const std::string prefix = nest.parent < 0 || nest.is_pack ? "" : tree_.buffers[nest.result->tensor].name + ".";
    std::vector<int> levels(nest.axes.size());
    for (const NestAxis& axis : nest.axes) names_.emplace(axis.offset.id, prefix + axis.name);
    for (const NestLoop& loop : nest.loops) {
      names_.emplace(loop.counter.id,
                     fmt::format("{}{}.{}", prefix, nest.axes[loop.axis].name, levels[loop.axis]++));
    }
  }

  void print(const Nest& nest, size_t indent) {
    for (const Nest& each : tree_.cpu().nests) {
      if (!each.is_pack) name_variables(each);
    }
    for (int depth = 0; depth <= count_of(nest.loops); ++depth) {
      for (const int child : nest.children) {
        if (tree_.cpu().nests[child].depth == depth) print(tree_.cpu().nests[child], indent + depth);
      }
      if (depth == count_of(nest.loops)) break;
      const NestLoop& loop = nest.loops[depth];
      const char* sharing = nest.chunks_per_thread > 1 ? "parallel (on demand) " : "parallel ";
      line(indent + depth, fmt::format("{}for {} < {}:", loop.parallel ? sharing : "", names_[loop.counter.id],
                                       to_text(nest.trips_of(loop), names())));
    }
    for (const Expr& place : nest.prefetches) {
      line(indent + nest.loops.size(), fmt::format("prefetch {} + {}", tree_.buffers[place->tensor].name,
                                                   to_text(tree_.address_of(*place), names())));
    }
    print_tile(nest, indent + nest.loops.size());
  }

  void print_tile(const Nest& nest, size_t indent) {
    std::vector<std::string> parts;
    for (int at = 0; at < count_of(nest.axes); ++at) {
      const NestAxis& axis = nest.axes[at];
      if (axis.tile() == 1) continue;
      parts.push_back(fmt::format("{} < {}", names_[axis.offset.id], axis.tile()));
      if (axis.has_tail()) parts.back() += axis.limit ? " (last any)" : fmt::format(" (last {})", axis.tail());
      if (at == nest.vector_axis) parts.back() += fmt::format(" in vectors of {}", nest.lanes);
    }
    if (nest.border != Border::predicate)
      parts.emplace_back(nest.border == Border::specialize ? "border specialized" : "border split");
    if (!nest.read_where.empty()) parts.push_back("skipped unless " + to_text(nest.read_where, names()));
    if (!nest.mask.conditions.empty())
      parts.push_back("terms skipped unless " + to_text(nest.mask.conditions, names()));
    if (!parts.empty()) line(indent++, fmt::format("tile {}:", fmt::join(parts, ", ")));

    const Names names = this->names();
    const std::string result = to_text(nest.result, names);
    if (nest.reducer == Reducer::none)
      return line(indent, fmt::format("{} = {}", result, to_text(nest.value, names)));
    const std::string running = nest.partial ? to_text(nest.partial, names) : (nest.epilogue ? "result" : result);
    line(indent, fmt::format("{} {}= {}", running, name_of(nest.reducer), to_text(nest.value, names)));
    if (running != result || nest.epilogue) {
      line(indent,
           fmt::format("finally {} = {}", result, nest.epilogue ? to_text(nest.epilogue, names) : "result"));
    }
  }

  const LoopTree& tree_;
  std::map<VarId, std::string> names_;
  std::string text_;
};

}  // namespace

std::string to_text(const LoopTree& tree) {
  const auto regime_text = [&](const LoopTree& regime) {
    const std::string work = to_text(Lengths{tree.work}, tree.sizes);
    const std::string heading =
        &regime != &tree ? fmt::format("\n# When {} is at least {}:\n", work, regime.least_work)
        : tree.later_regimes.empty()
            ? ""
            : fmt::format("# When {} is less than {}:\n", work, tree.later_regimes[0].least_work);
    return heading + (regime.is_for_gpu() ? launches_to_text(regime) : LoopPrinter(regime).run());
  };
  return regime_text(tree) + fmt::to_string(fmt::join(mapped(tree.later_regimes, regime_text), ""));
}

}  // namespace hone

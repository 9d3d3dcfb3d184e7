#include "model/kernel_text.h"

#include <fmt/ranges.h>

#include <cmath>
#include <ranges>
#include <set>

#include "kernel/ir/print.h"
#include "kernel/language/parse.h"

namespace hone::model {
namespace {

int divisions_in(const Index& index) {
  int count = 0;
  for (const Index::Term& term : index.terms()) {
    if (term.dividend && term.dividend->has_loop_variables())
      count += (term.kind == Index::Term::Kind::product ? 0 : 1) + divisions_in(*term.dividend);
  }
  return count;
}

/// Dimensions [first, last) of a tensor, taken as one.
struct Merge {
  int first = 0;
  int last = 0;

  Indices of(const Indices& at, const Lengths& shape) const {
    return joined(part_of(at, 0, first), {flatten(part_of(at, first, last), part_of(shape, first, last))},
                  part_of(at, last));
  }
  Lengths of(const Lengths& shape) const {
    return joined(part_of(shape, 0, first), {elements_in(part_of(shape, first, last))}, part_of(shape, last));
  }
};

std::string number_text(const Node& constant) {
  if (!is_float(constant.type))
    return constant.integer == INT64_MIN ? fmt::format("({} - 1)", INT64_MIN + 1)
                                         : std::to_string(constant.integer);
  if (std::isnan(constant.real)) return "sqrt(-1)";
  if (std::isinf(constant.real)) return constant.real < 0 ? "log(0)" : "-log(0)";
  if (constant.real == 0 && std::signbit(constant.real)) return "-0.0";
  return constant.type == Type::f64 ? fmt::format("{}", constant.real)
                                    : fmt::format("{}", static_cast<float>(constant.real));
}

class KernelWriter {
 public:
  KernelWriter(const Graph& graph, const std::vector<int>& stages, bool in_windows)
      : graph_(graph),
        stages_(stages),
        in_windows_(in_windows),
        bodies_(mapped(stages, [&](int id) { return graph[id].body; })) {}

  KernelText run() {
    KernelText kernel;
    for (const int stage : stages_) {
      for (const int id : tensors_read(graph_[stage].body)) {
        if (shapes_.contains(id)) continue;
        if (graph_[id].role != Role::state) kernel.arguments.push_back(id);
        kernel.text += declaration(id);
      }
      shapes_[stage] = graph_[stage].lengths();
      names_[stage] = stage == stages_.back() ? "Y" : fmt::format("T{}", ++counts_['T']);
    }
    for (size_t at = 0; at < stages_.size(); ++at) kernel.text += definition(stages_[at], bodies_[at]);
    kernel.arguments.push_back(stages_.back());
    kernel.displacements = std::move(displacements_);
    // A kernel that uses any of the model's sizes takes them all, so that every call can pass the same list.
    if (std::ranges::any_of(joined(stages_, kernel.arguments), [&](int id) {
          return contains(stages_, id) ? graph_[id].varies() : !are_fixed(shapes_[id]);
        })) {
      for (const auto& [name, range] : std::views::reverse(graph_.sizes))
        kernel.text.insert(0, fmt::format("size {} = {}..{}\n", name, range.low, range.high));
    }
    return kernel;
  }

 private:
  std::string declaration(int id) {
    const Value& value = graph_[id];
    shapes_[id] = value.lengths();
    if (value.role == Role::state)
      return fmt::format("state {}: {}[{}]\n", names_[id] = "Y", name_of(value.type), graph_.text_of(shapes_[id]));
    // The result of an earlier recurrence is an argument like any other.
    const bool is_table = graph_.is_table(id, stages_) && (value.kind != Value::Kind::step || is_gathered(id));
    const bool is_weight = value.is_constant && !is_table && !graph_[stages_.back()].is_constant;
    const char letter = is_weight ? 'W' : 'X';
    names_[id] = fmt::format("{}{}", letter, ++counts_[letter]);
    if (in_windows_ && !is_table && !value.is_constant) cut_to_window(id);
    while (!is_table && merge_dimensions(id)) {
    }
    return fmt::format("{} {}: {}[{}]\n", is_weight ? "weight" : "input", names_[id], name_of(value.type),
                       graph_.text_of(shapes_[id]));
  }

  bool is_gathered(int id) const {
    const auto gathers = [&](const Node& node) {
      return (node.kind == Node::Kind::gather && node.tensor == id) ||
             (node.kind == Node::Kind::scatter && node.args[0]->tensor == id);
    };
    return std::ranges::any_of(bodies_, [&](const Expr& body) { return any_node(body, gathers); });
  }

  /// Declares an argument as just the run of memory that is read, so that where that starts is not in the text.
  void cut_to_window(int id) {
    const Lengths shape = shapes_[id];
    Interval run{INT64_MAX, 0};
    for (const Expr& body : bodies_) {
      for (const Indices& at : loads_of(body, id)) {
        const Index address = flatten(at, shape);
        if (!are_fixed(shape) || address.has_sizes() || !inside(at, shape).empty()) return;
        run = {std::min(run.low, address.bounds().low), std::max(run.high, address.bounds().high)};
      }
    }
    // A GPU's vector loads need this, and its library tests only the caller's pointers.
    constexpr i64 gpu_alignment = 16;
    const i64 bytes = run.low * bytes_of(graph_[id].type);
    if (run.high - run.low + 1 == graph_[id].elements() || (graph_.is_for_gpu && bytes % gpu_alignment != 0))
      return;
    for (Expr& body : bodies_)
      body = replace_loads(body, id, [&](const Indices& at) {
        return make_load(graph_[id].type, id, {flatten(at, shape) - run.low});
      });
    shapes_[id] = {run.high - run.low + 1};
    displacements_[id] = bytes;
  }

  /// Declares an argument in the shape that it is read in, so that `X[k / 64, k % 64]` becomes `X[k]`.
  bool merge_dimensions(int id) {
    Lengths& shape = shapes_[id];
    const auto divisions_after = [&](const Merge& merge) {
      int count = 0;
      for (const Expr& body : bodies_) {
        for (const Indices& at : loads_of(body, id)) {
          for (const Index& index : merge.of(at, shape)) count += divisions_in(index);
        }
      }
      return count;
    };
    if (shape.size() < 2) return false;
    Merge best{0, 1};
    int fewest = divisions_after(best);
    for (int length = 2; length <= count_of(shape) && fewest > 0; ++length) {
      for (int first = 0; first + length <= count_of(shape); ++first) {
        if (const int count = divisions_after({first, first + length}); count < fewest)
          std::tie(best, fewest) = std::pair(Merge{first, first + length}, count);
      }
    }
    if (best.last == 1) return false;
    for (Expr& body : bodies_)
      body = replace_loads(body, id,
                           [&](const Indices& at) { return make_load(graph_[id].type, id, best.of(at, shape)); });
    shape = best.of(shape);
    return true;
  }

  std::string definition(int id, const Expr& body) {
    const Value& value = graph_[id];
    rank_ = value.rank();
    std::array<std::vector<std::string>, 2> ranges;
    for (int axis = 0; axis < count_of(value.axes); ++axis)
      ranges[axis < rank_ ? 0 : 1].push_back(
          fmt::format("{} < {}", variable(axis), text(value.axes[axis].length())));
    if (is_scatter(body)) {
      const Node& place = *body->args[0];
      const std::string& base = names_.at(place.tensor);
      const auto own = mapped(numbers_below(rank_), [&](int axis) { return variable(axis); });
      return fmt::format("output Y[{}] = {}[{}]\nscatter({}) Y{} {}= {}\n", fmt::join(ranges[0], ", "), base,
                         fmt::join(own, ", "), fmt::join(ranges[1], ", "),
                         element(place, value.varies()).substr(base.size()), name_of(combiner_of(value.reducer)),
                         text(body->args[1], value.varies()));
    }
    const std::string reduction =
        ranges[1].empty() ? "" : fmt::format("{}({}) ", name_of(value.reducer), fmt::join(ranges[1], ", "));
    return fmt::format("{} {}[{}] = {}{}\n", id == stages_.back() ? "output" : "let", names_[id],
                       fmt::join(ranges[0], ", "), reduction, text(body, /*is_guarded=*/value.varies()));
  }

  std::string variable(VarId id) const {
    return id < rank_ ? fmt::format("i{}", id) : fmt::format("k{}", id - rank_);
  }
  Names index_names() const {
    return {[this](VarId id) { return variable(id); }, nullptr, graph_.sizes};
  }
  std::string text(const Index& index) const { return to_text(index, index_names()); }

  std::string element(const Node& read, bool is_guarded) const {
    const auto subscripts = mapped(subscripts_of(read), [&](const Expr& each) {
      return each->kind == Node::Kind::index ? text(each->indices[0]) : text(each, is_guarded);
    });
    return fmt::format("{}[{}]", names_.at(read.tensor), fmt::join(subscripts, ", "));
  }

  std::string guard(const Node& node, bool is_guarded) const {
    const Node& value = *node.args[0];
    const std::string otherwise = text(node.args[1], is_guarded);
    if (value.kind == Node::Kind::load && node.conditions == inside(value.indices, shapes_.at(value.tensor)))
      return fmt::format("pad({}, {})", element(value, true), otherwise);
    return fmt::format("select({}, {}, {})", to_text(node.conditions, index_names()), text(node.args[0], true),
                       otherwise);
  }

  /// Under a guard, the language wants `pad` even where the guard keeps a read inside. So it does where it
  /// cannot prove that a read is inside over the whole range.
  std::string text(const Expr& expr, bool is_guarded) const {
    switch (expr->kind) {
      case Node::Kind::constant:
        if (expr->type == Type::boolean) return expr->integer != 0 ? "(0 < 1)" : "(1 < 0)";
        return fmt::format("{}({})", name_of(expr->type), number_text(*expr));
      case Node::Kind::index: return fmt::format("i64({})", text(expr->indices[0]));
      case Node::Kind::load:
        if (!is_guarded || inside(expr->indices, shapes_.at(expr->tensor)).empty())
          return element(*expr, is_guarded);
        return fmt::format("pad({}, 0)", element(*expr, is_guarded));
      case Node::Kind::gather: return fmt::format("gather({})", element(*expr, is_guarded));
      case Node::Kind::guarded: return guard(*expr, is_guarded);
      case Node::Kind::scatter: throw std::logic_error("a scatter is a whole body");
      case Node::Kind::accumulator:
      case Node::Kind::word:
      case Node::Kind::dot: throw std::logic_error("only a schedule has such a node");
      case Node::Kind::cast:
      case Node::Kind::operation: break;
    }
    const std::vector<std::string> args =
        mapped(expr->args, [&](const Expr& arg) { return text(arg, is_guarded); });
    // `not` binds more loosely than a call, whatever it looks like.
    return expr->op == Op::logical_not ? fmt::format("(not {})", args[0]) : application_text(*expr, args);
  }

  const Graph& graph_;
  const std::vector<int>& stages_;
  bool in_windows_;
  std::vector<Expr> bodies_;
  std::map<int, i64> displacements_;
  std::map<int, Lengths> shapes_;
  std::map<int, std::string> names_;
  std::map<char, int> counts_;
  int rank_ = 0;
};

}  // namespace

KernelText write_kernel(const Graph& graph, const std::vector<int>& stages, bool in_windows) {
  return KernelWriter(graph, stages, in_windows).run();
}

Kernel parse_written(const Graph& graph, const std::vector<int>& stages, const std::string& text) {
  try {
    return parse_kernel({"task", text});
  } catch (const KernelError& error) {
    std::set<std::string> operators;
    for (const int id : stages) {
      for (const auto& [order, origin] : graph[id].origins) operators.insert(origin.label);
    }
    throw InputError(fmt::format("its {} with a result of [{}] cannot be made into a kernel: {}",
                                 fmt::join(operators, ", "), graph.text_of(graph[stages.back()].lengths()),
                                 error.cause));
  }
}

}  // namespace hone::model

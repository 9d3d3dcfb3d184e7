#include "kernel/language/definitions.h"

#include <fmt/format.h>

#include "kernel/ir/scan.h"
#include "support/ranges.h"

namespace hone::lang {

int Definitions::append(const Token& name, Tensor tensor) {
  double bytes = bytes_of(tensor.type);
  for (const i64 extent : tensor.shape) bytes *= static_cast<double>(extent);
  if (bytes > static_cast<double>(limits::tensor_bytes)) {
    throw SyntaxError{name.offset, fmt::format("{} takes {:.3g} bytes, more than the limit of {} GiB", name.text,
                                               bytes, limits::tensor_bytes >> 30)};
  }
  if (tensor.points() > limits::stage_points)
    throw SyntaxError{name.offset, fmt::format("{} takes more than 2^56 steps to compute", name.text)};
  if (count_of(scope_.tensors) == limits::tensors)
    throw SyntaxError{name.offset, fmt::format("more than {} tensors", limits::tensors)};
  if (tensor.body && recurrence_ >= 0) join_recurrence(name, tensor);
  scope_.tensors.push_back(std::move(tensor));
  return count_of(scope_.tensors) - 1;
}

void Definitions::add(const Token& name, Tensor tensor) {
  tensor.name = name.text;
  const int id = append(name, std::move(tensor));
  if (awaits_definition(name.text)) {
    Tensor& state = scope_.tensors[scope_.tensor_ids.find(name.text)->second];
    const Tensor& defined = scope_.tensors[id];
    if (state.type != defined.type || state.is_bool != defined.is_bool || state.lengths() != defined.lengths())
      throw SyntaxError{name.offset,
                        fmt::format("{} has another type or shape than its 'state' gave it", name.text)};
    state.storage = id;
    if (--undefined_states_ == 0) recurrence_ = -1;
  }
  scope_.tensor_ids[std::string(name.text)] = id;
}

Expr Definitions::within_ranges(const Expr& term, const Expr& otherwise) const {
  const auto is_below = [&](const auto& end) { return Condition{end.second - 1 - scope_.variable(end.first)}; };
  return scope_.ends.empty() ? term : make_guarded(mapped(scope_.ends, is_below), term, otherwise);
}

/// Empty unless the one range ends at an index of the result, or just after it, and the term does not use that
/// index.
std::optional<Expr> Definitions::as_scan(const Token& name, const Tensor& tensor, const Expr& term) {
  const int rank = count_of(tensor.shape);
  if (scope_.ends.empty() || count_of(scope_.axes) != rank + 1) return std::nullopt;
  const Index& end = scope_.ends.begin()->second;
  const std::vector<Index> own = mapped(numbers_below(rank), [&](int dim) { return Index(scope_.variable(dim)); });
  const auto axis = static_cast<int>(std::ranges::find(own, end.without_constant()) - own.begin());
  const bool is_across_steps = axis == 0 && recurrence_ >= 0;
  if (axis == rank || end.constant() > 1 || uses_var(term, axis) || is_across_steps) return std::nullopt;

  const auto add_part = [&](Reducer reducer, const Lengths& shape, const Lengths& reduced,
                            const ReducedTerm& body) {
    Tensor part{fmt::format("{}.scan{}", name.text, scope_.tensors.size()), Role::intermediate, term->type};
    part.set_lengths(shape);
    std::array<std::vector<Index>, 2> variables;
    for (const bool reduce : {false, true}) {
      for (const Index& length : reduce ? reduced : shape) {
        const int id = count_of(part.axes);
        part.axes.push_back(Axis::of_length(fmt::format("{}{}", reduce ? 'k' : 'i', id), length, reduce));
        variables[reduce ? 1 : 0].emplace_back(part.axes[id].variable(id));
      }
    }
    part.reducer = reducer;
    part.body = body(variables[0], variables[1]);
    return std::bind_front(make_load, term->type, append(name, std::move(part)));
  };
  return scan(add_part, tensor.reducer, tensor.lengths(), axis, [&](const std::vector<Index>& at) {
    const Index last = at[axis] + end.constant() - 1;
    const Expr value = substitute(term, [&](const Var& var) { return var.id == rank ? last : at[var.id]; });
    return make_guarded({{last}}, value, identity_of(tensor.reducer, term->type));
  })(own);
}

void Definitions::define(const Token& name, Tensor tensor, const Expr& term) {
  tensor.type = term->type;
  if (!is_float(tensor.type)) tensor.reducer = ignoring_nan(tensor.reducer);
  tensor.axes = scope_.axes;
  if (const std::optional<Expr> scanned = as_scan(name, tensor, term)) {
    tensor.axes.pop_back();
    tensor.reducer = Reducer::none;
    tensor.body = *scanned;
  } else {
    tensor.body = within_ranges(term, identity_of(tensor.reducer, tensor.type));
  }
  add(name, std::move(tensor));
}

void Definitions::define_position(const Token& name, Tensor tensor, const Expr& term) {
  const int rank = count_of(tensor.shape);
  if (count_of(scope_.axes) != rank + 1) throw SyntaxError{name.offset, "argmax and argmin take one range"};
  tensor.axes = scope_.axes;
  Tensor extreme = tensor;
  extreme.name = fmt::format("{}.extreme", name.text);
  extreme.role = Role::intermediate;
  extreme.type = term->type;
  if (!is_float(term->type)) extreme.reducer = ignoring_nan(extreme.reducer);
  extreme.body = within_ranges(term, identity_of(extreme.reducer, term->type));
  const auto own = mapped(numbers_below(rank), [&](int dim) { return Index(scope_.variable(dim)); });
  Expr is_found = make_op(Op::equal, {term, make_load(term->type, append(name, std::move(extreme)), own)});
  // With a NaN among the terms, that is the extreme, and it equals nothing.
  if (is_float(term->type)) is_found = make_op(Op::logical_or, {is_found, make_op(Op::not_equal, {term, term})});

  // Narrow positions fit twice as many to a vector.
  const Type narrow = scope_.axes.back().extent <= INT32_MAX ? Type::i32 : Type::i64;
  const Expr last = make_cast(narrow, make_length(scope_.axes.back().length() - 1));
  Tensor first = tensor;
  first.name = fmt::format("{}.first", name.text);
  first.role = Role::intermediate;
  first.type = narrow;
  first.reducer = Reducer::min;
  first.body = within_ranges(
      make_op(Op::select, {is_found, make_cast(narrow, make_index(scope_.variable(rank))), last}), last);

  tensor.type = Type::i64;
  tensor.reducer = Reducer::none;
  tensor.axes.pop_back();
  tensor.body = make_cast(Type::i64, make_load(narrow, append(name, std::move(first)), own));
  add(name, std::move(tensor));
}

void Definitions::scatter(const Token& name, Reducer reducer, const Expr& place, const Expr& value) {
  const int id = place->tensor;
  const auto refuse = [&](std::string_view why) {
    throw SyntaxError{name.offset, fmt::format("scatter cannot update {}, {}", name.text, why)};
  };
  const auto reads_it = [&](const Expr& expr) { return contains(tensors_read(expr), id); };
  Tensor result = scope_.tensors[id];
  if (result.role == Role::input || result.role == Role::weight)
    refuse("which is the caller's; declare it as an output");
  if (result.recurrence >= 0 || recurrence_ >= 0)
    refuse("in or from a recurrence; copy it in a later statement first");
  if (std::ranges::any_of(scope_.tensors, reads_it, &Tensor::body)) refuse("which an earlier statement has read");
  if (reads_it(value) || std::ranges::any_of(place->args, reads_it)) refuse("and read it too");

  Tensor& before = scope_.tensors[id];
  before.name += ".before";
  before.storage = count_of(scope_.tensors);
  if (before.role == Role::output) before.role = Role::intermediate;
  if (result.role == Role::state) result.role = Role::output;
  result.axes = scope_.axes;
  result.reducer = is_float(result.type) ? reducer : ignoring_nan(reducer);
  result.body = make_scatter(place, value);
  add(name, std::move(result));
}

void Definitions::add_state(const Token& name, Tensor state) {
  if (recurrence_ < 0) recurrence_ = count_of(scope_.tensors);
  const Tensor& first = is_position(recurrence_, scope_.tensors) ? scope_.tensors[recurrence_] : state;
  if (state.shape.empty() || state.lengths()[0] != first.lengths()[0])
    throw SyntaxError{name.offset,
                      "a state's first dimension counts the steps, and is the same for a whole recurrence"};
  state.recurrence = recurrence_;
  add(name, std::move(state));
  ++undefined_states_;
}

bool Definitions::awaits_definition(std::string_view name) const {
  const auto found = scope_.tensor_ids.find(name);
  return found != scope_.tensor_ids.end() && scope_.tensors[found->second].role == Role::state &&
         scope_.tensors[found->second].recurrence >= 0;
}

/// Reads of earlier steps go to the states, so that no tensor reads itself or a later one.
void Definitions::join_recurrence(const Token& name, Tensor& tensor) const {
  const Tensor& first = scope_.tensors[recurrence_];
  if (tensor.shape.empty() || tensor.lengths()[0] != first.lengths()[0]) {
    throw SyntaxError{name.offset,
                      fmt::format("{} is in the recurrence of {}, so its first index has to run over the "
                                  "same steps",
                                  name.text, first.name)};
  }
  tensor.recurrence = recurrence_;
  const Index step = tensor.axes[0].variable(0);
  tensor.body = rewrite(tensor.body, [&](const Expr& read) -> Expr {
    if (read->kind != Node::Kind::load || scope_.tensors[read->tensor].recurrence != recurrence_) return nullptr;
    const Tensor& source = scope_.tensors[read->tensor];
    if (source.body && read->indices[0] == step) return nullptr;
    const auto state = source.body ? std::ranges::find(scope_.tensors, read->tensor, &Tensor::storage)
                                   : scope_.tensors.begin() + read->tensor;
    if (state == scope_.tensors.end())
      throw SyntaxError{name.offset, fmt::format("{} reads {} at another step; declare that with 'state'",
                                                 name.text, source.name)};
    if (bounds_over_range(step - read->indices[0]).low < 1)
      throw SyntaxError{
          name.offset, fmt::format("{} reads {} at a step that has not been computed yet", name.text, source.name)};
    return make_load(read->type, static_cast<int>(state - scope_.tensors.begin()), read->indices);
  });
}

void Definitions::require_all_complete(size_t offset) const {
  for (const Tensor& tensor : scope_.tensors) {
    if (tensor.role != Role::state || tensor.storage >= 0) continue;
    throw SyntaxError{offset, tensor.recurrence >= 0
                                  ? fmt::format("no statement defines the state {}", tensor.name)
                                  : fmt::format("no scatter updates the output {}", tensor.name)};
  }
}

}  // namespace hone::lang

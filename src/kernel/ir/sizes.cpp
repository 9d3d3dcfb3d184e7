#include "kernel/ir/sizes.h"

namespace hone {

Var variable_below(VarId id, i64 extent, const std::optional<Index>& length) {
  return {id, extent, 0, length && !length->is_constant() ? std::make_shared<const Index>(*length) : nullptr};
}

Index elements_in(const Lengths& lengths) {
  Index product = 1;
  for (const Index& length : lengths) product = product * length;
  return product;
}

bool same_length(const Index& a, const Index& b) { return a == b || Condition{a - b, true}.decided() == true; }

i64 value_at(const Index& length, std::span<const i64> values) {
  return length.evaluate([&](VarId id) { return values[position_of_size(id)]; });
}

Index at_sizes(const Index& index, std::span<const i64> values) {
  const auto fixed = [&](const Var& var) -> Index {
    if (var.is_size() && var.id != step_id) return values[position_of_size(var.id)];
    return Var{var.id, var.length ? value_at(*var.length, values) : var.extent};
  };
  return index.substitute(fixed, /*sizes_too=*/true);
}

Expr at_sizes(const Expr& expr, std::span<const i64> values) {
  return map_indices(expr, [&](const Index& index) { return at_sizes(index, values); });
}

bool has_sizes(const Expr& expr) {
  bool found = false;
  for_each_index(expr, [&](const Index& index) { found = found || index.has_sizes(); });
  return found;
}

}  // namespace hone

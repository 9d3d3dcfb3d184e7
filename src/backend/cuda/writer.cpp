#include "backend/cuda/writer.h"

#include <algorithm>

#include "backend/cuda/operations.h"
#include "kernel/ir/lanes.h"

namespace hone::cuda {
namespace {

/// Above the variables of a stage's axes.
constexpr VarId first_variable = 1000;

const char* type_for(i64 extent) { return extent > INT32_MAX ? "i64" : "int"; }

/// Whether any partial sum can be beyond 32 bits.
bool is_wide(const Index& index) {
  double reach = std::abs(static_cast<double>(index.constant()));
  for (const Index::Term& term : index.terms()) {
    Interval range{0, term.bound - 1};
    if (term.kind == Index::Term::Kind::quotient) range = (*term.dividend / term.bound).bounds();
    reach +=
        std::abs(static_cast<double>(term.coefficient)) * static_cast<double>(std::max(-range.low, range.high));
  }
  return reach > INT32_MAX;
}

Writer::Conditions at_first_lane(Writer::Conditions conditions, Var lane) {
  for (Condition& condition : conditions) condition.value = hone::at_first_lane(condition.value, lane);
  return conditions;
}

bool are_uniform(const Writer::Conditions& conditions, Var lane) {
  return std::ranges::all_of(conditions, [&](const Condition& condition) { return is_uniform(condition, lane); });
}

}  // namespace

std::string identifier(std::string name) {
  std::ranges::replace_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  return name;
}

std::string Writer::unique(const std::string& name) {
  std::string chosen = name;
  for (int number = 2; !names_in_scope_.insert(chosen).second; ++number) chosen = name + std::to_string(number);
  return chosen;
}

Var Writer::variable(const std::string& name, i64 extent) {
  variables_.push_back(extent > 1 ? unique(name) : "");
  return {first_variable + count_of(variables_) - 1, extent};
}

void Writer::block(const std::string& head, const std::function<void()>& body) {
  line("{}{{", head.empty() ? head : head + " ");
  ++depth_;
  const auto names_outside = names_in_scope_;
  body();
  names_in_scope_ = names_outside;
  --depth_;
  line("}}");
}

void Writer::when(const Conditions& conditions, const std::function<void()>& body) {
  const std::string test = text(conditions);
  test == "true" ? body() : block("if (" + test + ")", body);
}

void Writer::loop_over(Var var, i64 unroll, const std::function<void()>& body) {
  if (var.extent == 1) return body();
  line("#pragma unroll{}", unroll >= var.extent ? "" : fmt::format(" {}", unroll));
  block(fmt::format("for ({0} {1} = 0; {1} < {2}; ++{1})", type_for(var.extent), text(var), var.extent), body);
}

void Writer::loop(const std::string& name, i64 extent, i64 unroll, const Body& body) {
  const Var var = variable(name, extent);
  loop_over(var, unroll, [&] { body(var); });
  if (extent > 1) names_in_scope_.erase(text(var));
}

Index Writer::define(const std::string& name, const std::string& value, i64 extent) {
  const Var var = variable(name, extent);
  if (extent > 1) line("const {} {} = {};", type_for(extent), text(var), value);
  return var;
}

std::string Writer::buffer(int id) const { return fmt::format("t{}_{}", id, identifier(tree_.buffers[id].name)); }

/// Unsigned division is cheaper, so a dividend that may be negative is shifted first.
std::string Writer::atom_text(const Index::Term& term) const {
  if (!term.dividend) return variables_.at(term.id - first_variable);
  const i64 shift = std::max<i64>(0, -floor_div(term.dividend->bounds().low, term.bound));
  const std::string dividend = text(*term.dividend + checked_mul(shift, term.bound));
  if (term.kind == Index::Term::Kind::remainder) return fmt::format("mod_by<{}>({})", term.bound, dividend);
  const std::string quotient = fmt::format("div_by<{}>({})", term.bound, dividend);
  return shift == 0 ? quotient : fmt::format("({} - {})", quotient, shift);
}

std::string Writer::text(const Index& index) const {
  const bool wide = is_wide(index);
  std::string sum;
  const auto append = [&](i64 sign, const std::string& part) {
    sum += (sum.empty() ? (sign < 0 ? "-" : "") : (sign < 0 ? " - " : " + ")) + part;
  };
  for (const Index::Term& term : index.terms()) {
    const i64 factor = std::abs(term.coefficient);
    const bool is_bare = factor == 1 && (!wide || (index.terms().size() == 1 && index.constant() == 0));
    append(term.coefficient,
           is_bare ? atom_text(term) : fmt::format("{}{} * {}", factor, wide ? "LL" : "", atom_text(term)));
  }
  if (index.constant() != 0 || sum.empty()) append(index.constant(), std::to_string(std::abs(index.constant())));
  return sum;
}

std::string Writer::text(const Conditions& conditions) const {
  std::vector<std::string> tests;
  for (const Condition& condition : conditions) {
    if (condition.decided() == true) continue;
    const Index moving = condition.value.without_constant();
    const i64 constant = condition.value.constant();
    if (!condition.equality && !moving.is_constant() && moving.terms()[0].coefficient < 0) {
      tests.push_back(fmt::format("{} < {}", text(moving * -1), constant + 1));
    } else {
      tests.push_back(fmt::format("{} {} {}", text(moving), condition.equality ? "==" : ">=", -constant));
    }
  }
  return tests.empty() ? "true" : fmt::format("{}", fmt::join(tests, " && "));
}

std::string Writer::text(const Expr& expr, const std::string& sum) const {
  const auto arg = [&](size_t at) { return at < expr->args.size() ? text(expr->args[at], sum) : ""; };
  switch (expr->op) {
    case Op::constant: return constant_text(*expr);
    case Op::index: return fmt::format("i64({})", text(expr->indices[0]));
    case Op::accumulator: return sum;
    case Op::load:
      if (packed_.contains(expr.get())) return packed_.at(expr.get());
      if (tree_.buffers[expr->tensor].storage == Storage::local) return buffer(expr->tensor);
      return fmt::format("{}[{}]", buffer(expr->tensor), address(*expr));
    case Op::gather:
      return fmt::format("{}[{} + {}]", buffer(expr->tensor), address(*expr),
                         text(displacement_of(*expr, tree_.buffers[expr->tensor].shape), sum));
    case Op::guarded: return fmt::format("({} ? {} : {})", text(expr->conditions), arg(0), arg(1));
    case Op::select: return fmt::format("({} ? {} : {})", arg(0), arg(1), arg(2));
    case Op::cast: return cast_text(expr->args[0]->type, expr->type, arg(0));
    default: break;
  }
  // CUDA never fuses these two. A product of halves is rounded by its conversion.
  if (is_rounded_product(*expr) && !is_half(expr->type))
    return fmt::format("__{}mul_rn({}, {})", expr->type == Type::f32 ? 'f' : 'd', arg(0), arg(1));
  return operation_text(expr->op, expr->args[0]->type, arg(0), arg(1));
}

void Writer::load_packs(const Expr& expr, Var lane, Conditions around, std::map<std::string, std::string>& loaded) {
  if (expr->kind == Node::Kind::guarded) {
    load_packs(expr->args[1], lane, around, loaded);
    around.insert(around.end(), expr->conditions.begin(), expr->conditions.end());
    if (are_uniform(expr->conditions, lane)) load_packs(expr->args[0], lane, around, loaded);
    return;
  }
  for (const Expr& arg : expr->args) load_packs(arg, lane, around, loaded);
  if (expr->kind != Node::Kind::load || tree_.buffers[expr->tensor].storage == Storage::local) return;
  const Index place = tree_.address_of(*expr);
  if (!is_aligned_run(place, lane)) return;
  std::string load = fmt::format("load_pack<{}>(&{}[{}])", lane.extent, buffer(expr->tensor),
                                 text(hone::at_first_lane(place, lane)));
  if (const std::string test = text(at_first_lane(around, lane)); test != "true")
    load = fmt::format("{} ? {} : Pack<{}, {}>{{}}", test, load, name_of(expr->type), lane.extent);
  std::string& name = loaded[load];
  if (name.empty()) line("const auto {} = {};", name = unique("pack"), load);
  packed_[expr.get()] = fmt::format("{}.at[{}]", name, text(lane));
}

void Writer::for_lanes(Var lane, const Expr& value, const std::string& sum,
                       const std::function<void(const std::string&)>& use) {
  std::map<std::string, std::string> loaded;
  if (lane.extent > 1) load_packs(value, lane, {}, loaded);
  loop_over(lane, fully, [&] { use(text(value, sum)); });
  packed_.clear();
}

void Writer::store(Var lane, const Expr& place, const Expr& value, const std::string& sum,
                   const Conditions& conditions) {
  const Index position = tree_.address_of(*place);
  const auto store_one = [&](const std::string& element) { line("{} = {};", text(place), element); };
  if (!are_uniform(conditions, lane))
    return loop_over(lane, fully, [&] { when(conditions, [&] { store_one(text(value, sum)); }); });
  when(at_first_lane(conditions, lane), [&] {
    if (lane.extent == 1 || !is_aligned_run(position, lane)) return for_lanes(lane, value, sum, store_one);
    const std::string results = unique("results");
    line("Pack<{}, {}> {};", name_of(place->type), lane.extent, results);
    for_lanes(lane, value, sum,
              [&](const std::string& element) { line("{}.at[{}] = {};", results, text(lane), element); });
    line("store_pack(&{}[{}], {});", buffer(place->tensor), text(hone::at_first_lane(position, lane)), results);
  });
}

}  // namespace hone::cuda

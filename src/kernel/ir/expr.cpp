#include "kernel/ir/expr.h"

#include <algorithm>
#include <bit>

#include "kernel/ir/rounding.h"
#include "support/ranges.h"

namespace hone {
namespace {

Expr finish(Node node) {
  node.size = 1;
  for (const Expr& arg : node.args) node.size += arg->size;
  return std::make_shared<const Node>(std::move(node));
}

Expr rebuild(Node node) {
  if (node.kind == Node::Kind::guarded) return make_guarded(std::move(node.conditions), node.args[0], node.args[1]);
  return finish(std::move(node));
}

/// A guard that gives true where its conditions hold and false elsewhere.
bool is_index_test(const Expr& expr) {
  return expr->kind == Node::Kind::guarded && expr->type == Type::boolean &&
         expr->args[0]->kind == Node::Kind::constant && !is_zero(expr->args[0]) && is_zero(expr->args[1]);
}

}  // namespace

Expr make_real(Type type, double value) {
  return finish({.kind = Node::Kind::constant, .type = type, .real = round_to(type, value)});
}

Expr make_integer(Type type, i64 value) {
  if (type == Type::f32) return make_real(type, static_cast<float>(value));
  if (is_float(type)) return make_real(type, static_cast<double>(value));
  return finish({.kind = Node::Kind::constant, .type = type, .integer = wrap_to(type, value)});
}

Expr make_index(Index index) {
  return finish({.kind = Node::Kind::index, .type = Type::i64, .indices = {std::move(index)}});
}

Expr make_length(const Index& length) {
  return length.is_constant() ? make_integer(Type::i64, length.constant()) : make_index(length);
}

Expr make_load(Type type, int tensor, std::vector<Index> indices) {
  return finish({.kind = Node::Kind::load, .type = type, .tensor = tensor, .indices = std::move(indices)});
}

Expr make_gather(Type type, int tensor, const std::vector<Index>& lengths, const std::vector<Expr>& subscripts) {
  Node node{
      .kind = Node::Kind::gather, .type = type, .tensor = tensor, .indices = std::vector<Index>(lengths.size())};
  GatheredDimensions gathered;
  for (size_t dim = 0; dim < lengths.size(); ++dim) {
    const Node& subscript = *subscripts[dim];
    const Interval length = bounds_over_range(lengths[dim]);
    if (subscript.kind == Node::Kind::constant && (subscript.integer < length.low || length.low == length.high)) {
      node.indices[dim] = std::clamp<i64>(subscript.integer, 0, length.low - 1);
    } else if (subscript.kind == Node::Kind::index && inside(subscript.indices, {lengths[dim]}).empty()) {
      node.indices[dim] = subscript.indices[0];
    } else {
      gathered.set(dim);
      node.args.push_back(subscripts[dim]);
    }
  }
  if (gathered.none()) return make_load(type, tensor, std::move(node.indices));
  node.details = gathered;
  return finish(std::move(node));
}

std::vector<Expr> subscripts_of(const Node& read) {
  std::vector<Expr> subscripts;
  subscripts.reserve(read.indices.size());
  auto value = read.args.begin();
  const auto* gathered = std::get_if<GatheredDimensions>(&read.details);
  for (const Index& index : read.indices)
    subscripts.push_back(gathered && gathered->test(subscripts.size()) ? *value++ : make_index(index));
  return subscripts;
}

Expr displacement_of(const Node& gather, const std::vector<Index>& lengths) {
  auto value = gather.args.rbegin();
  Expr sum;
  Index stride = 1;
  for (int dim = count_of(lengths) - 1; dim >= 0; stride = stride * lengths[dim--]) {
    if (!std::get<GatheredDimensions>(gather.details).test(dim)) continue;
    const Expr clamped =
        make_op(Op::min, {make_op(Op::max, {*value++, make_length(0)}), make_length(lengths[dim] - 1)});
    const Expr term = make_op(Op::mul, {clamped, make_length(stride)});
    sum = sum ? make_op(Op::add, {sum, term}) : term;
  }
  return sum;
}

Expr is_within_bounds(const Node& read, const std::vector<Index>& lengths) {
  Expr all = make_integer(Type::boolean, 1);
  auto value = read.args.begin();
  for (size_t dim = 0; dim < lengths.size() && read.kind == Node::Kind::gather; ++dim) {
    if (!std::get<GatheredDimensions>(read.details).test(dim)) continue;
    all = make_op(Op::logical_and, {all, make_op(Op::less_equal, {make_length(0), *value})});
    all = make_op(Op::logical_and, {all, make_op(Op::less, {*value++, make_length(lengths[dim])})});
  }
  return all;
}

Expr make_scatter(Expr place, Expr value) {
  const Type type = value->type;
  return finish({.kind = Node::Kind::scatter, .type = type, .args = {std::move(place), std::move(value)}});
}

Expr make_unread(Type type) { return finish({.kind = Node::Kind::constant, .type = type, .details = Unread{}}); }

Expr make_accumulator(Type type) { return finish({.kind = Node::Kind::accumulator, .type = type}); }

Expr make_guarded(std::vector<Condition> conditions, Expr value, Expr fallback) {
  if (value->kind == Node::Kind::guarded && same_constant(value->args[1], fallback)) {
    conditions.insert(conditions.end(), value->conditions.begin(), value->conditions.end());
    value = Expr(value->args[0]);
  }
  std::vector<Condition> open;
  for (Condition& condition : conditions) {
    const std::optional<bool> answer = condition.decided();
    if (answer == false) return fallback;
    if (!answer && std::ranges::find(open, condition) == open.end()) open.push_back(std::move(condition));
  }
  if (open.empty()) return value;
  const Type type = value->type;
  return finish({.kind = Node::Kind::guarded,
                 .type = type,
                 .conditions = std::move(open),
                 .args = {std::move(value), std::move(fallback)}});
}

Expr make_cast(Type type, Expr value) {
  if (value->type == type) return value;
  if (value->kind == Node::Kind::constant) {
    if (!is_float(value->type)) return make_integer(type, value->integer);
    return is_float(type) ? make_real(type, value->real) : make_integer(type, saturate_to(type, value->real));
  }
  return finish({.kind = Node::Kind::cast, .type = type, .args = {std::move(value)}});
}

Expr make_op(Op op, std::vector<Expr> args) {
  // Tests of indices become guards, which schedules can reason about.
  if (op == Op::select && is_index_test(args[0])) return make_guarded(args[0]->conditions, args[1], args[2]);
  if (op == Op::select && args[0]->kind == Node::Kind::constant) return is_zero(args[0]) ? args[2] : args[1];
  if (op == Op::logical_and && args[0]->kind == Node::Kind::constant) return is_zero(args[0]) ? args[0] : args[1];
  if (op == Op::logical_and && is_index_test(args[0])) {
    return make_guarded(args[0]->conditions, args[1], args[0]->args[1]);
  }
  const Type type = is_comparison(op) ? Type::boolean : args.back()->type;
  return finish({.kind = Node::Kind::operation,
                 .op = is_float(type) ? op : ignoring_nan(op),
                 .type = type,
                 .args = std::move(args)});
}

Expr make_rounded_product(Expr left, Expr right) {
  const Type type = left->type;
  return finish({.kind = Node::Kind::operation,
                 .op = Op::mul,
                 .type = type,
                 .details = RoundedProduct{},
                 .args = {std::move(left), std::move(right)}});
}

Expr make_word(Type type, i64 addend, std::vector<Expr> parts) {
  if (std::ranges::any_of(parts, [](const Expr& part) { return part->kind != Node::Kind::constant; })) {
    return finish({.kind = Node::Kind::word,
                   .type = Type::i32,
                   .details = WordPacking{type, addend},
                   .args = std::move(parts)});
  }
  const int bits = 8 * bytes_of(type);
  i64 word = 0;
  for (int shift = 0; const Expr& part : parts) {
    word |= ((is_half(type) ? half_bits(type, part->real) : part->integer + addend) & ((1 << bits) - 1)) << shift;
    shift += bits;
  }
  return make_integer(Type::i32, word);
}

Expr make_dot(DotDetails details, Expr left, Expr right) {
  return finish({.kind = Node::Kind::dot,
                 .type = sum_type_of(details.types[0]),
                 .details = details,
                 .args = {std::move(left), std::move(right)}});
}

bool is_zero(const Expr& expr) {
  return expr->kind == Node::Kind::constant && expr->real == 0 && expr->integer == 0;
}

bool same_constant(const Expr& a, const Expr& b) {
  return a->kind == Node::Kind::constant && b->kind == Node::Kind::constant && a->type == b->type &&
         is_unread(*a) == is_unread(*b) && a->integer == b->integer &&
         std::bit_cast<i64>(a->real) == std::bit_cast<i64>(b->real);
}

void for_each_node(const Expr& expr, const std::function<void(const Node&)>& visit) {
  if (!expr) return;
  visit(*expr);
  for (const Expr& arg : expr->args) for_each_node(arg, visit);
}

void for_each_index(const Expr& expr, const std::function<void(const Index&)>& visit) {
  for_each_node(expr, [&](const Node& node) {
    for (const Index& index : node.indices) visit(index);
    for (const Condition& condition : node.conditions) visit(condition.value);
  });
}

bool uses_var(const Expr& expr, VarId id) {
  bool found = false;
  for_each_index(expr, [&](const Index& index) { found = found || index.uses(id); });
  return found;
}

Expr rewrite(const Expr& expr, const std::function<Expr(const Expr&)>& replacement) {
  if (!expr) return expr;
  if (Expr replaced = replacement(expr)) return replaced;
  std::vector<Expr> args;
  args.reserve(expr->args.size());
  for (const Expr& arg : expr->args) args.push_back(rewrite(arg, replacement));
  if (args == expr->args) return expr;
  Node node = *expr;
  node.args = std::move(args);
  return rebuild(std::move(node));
}

Expr map_indices(const Expr& expr, const std::function<Index(const Index&)>& change) {
  if (!expr || (expr->args.empty() && expr->indices.empty())) return expr;
  Node node{
      .kind = expr->kind, .op = expr->op, .type = expr->type, .tensor = expr->tensor, .details = expr->details};
  node.indices = mapped(expr->indices, change);
  for (const auto& [value, equality] : expr->conditions) node.conditions.push_back({change(value), equality});
  for (const Expr& arg : expr->args) node.args.push_back(map_indices(arg, change));
  return rebuild(std::move(node));
}

Expr substitute(const Expr& expr, const std::function<Index(Var)>& replacement) {
  return map_indices(expr, [&](const Index& index) { return index.substitute(replacement); });
}

Expr renumber_reads(const Expr& expr, const std::function<int(int)>& number_of) {
  return rewrite(expr, [&](const Expr& read) -> Expr {
    if (!is_read(*read) || number_of(read->tensor) == read->tensor) return nullptr;
    Node node = *read;
    node.tensor = number_of(node.tensor);
    for (Expr& subscript : node.args) subscript = renumber_reads(subscript, number_of);
    return finish(std::move(node));
  });
}

std::vector<int> tensors_read(const Expr& expr) {
  std::vector<int> ids;
  for_each_node(expr, [&](const Node& node) {
    if (is_read(node) && std::ranges::count(ids, node.tensor) == 0) ids.push_back(node.tensor);
  });
  return ids;
}

int stable_id(const Node& node) {
  return node.kind == Node::Kind::operation ? static_cast<int>(node.op) : static_cast<int>(node.kind);
}

std::array<i64, 5> stable_fields(const Node& node) {
  struct AsNumber {
    i64 constant;
    i64 operator()(std::monostate) const { return constant; }
    i64 operator()(RoundedProduct) const { return 1; }
    i64 operator()(Unread) const { return INT64_MIN; }
    i64 operator()(GatheredDimensions dimensions) const { return static_cast<i64>(dimensions.to_ullong()); }
    i64 operator()(WordPacking packing) const { return packing.addend * 256 + static_cast<i64>(packing.type); }
    i64 operator()(DotDetails dot) const {
      return static_cast<i64>(dot.types[0]) * 256 + static_cast<i64>(dot.types[1]);
    }
  };
  return {stable_id(node), static_cast<i64>(node.type), std::bit_cast<i64>(node.real),
          std::visit(AsNumber{node.integer}, node.details), node.tensor};
}

void append_to(Words& words, const Expr& expr) {
  for_each_node(expr, [&](const Node& node) {
    for (const i64 field : stable_fields(node)) words.push_back(field);
    words.push_back(count_of(node.conditions));
    for (const Index& index : node.indices) index.append_to(words);
    for (const Condition& condition : node.conditions) {
      words.push_back(condition.equality ? 1 : 0);
      condition.value.append_to(words);
    }
  });
}

Words words_of(const Expr& expr) {
  Words words;
  append_to(words, expr);
  return words;
}

}  // namespace hone

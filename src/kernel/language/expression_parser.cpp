#include "kernel/language/expression_parser.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <numbers>

#include "kernel/ir/print.h"

namespace hone::lang {
namespace {

std::optional<Op> function_named(std::string_view name) {
  const std::optional<Op> op = value_named<Op>(name);
  return op && is_function_call(*op) ? op : std::nullopt;
}

/// These are not reserved, since a kernel may define any of them for itself.
std::optional<Value> built_in(const Token& name) {
  static const std::map<std::string_view, Value> known{{"inf", {HUGE_VAL}},
                                                       {"nan", {std::nan("")}},
                                                       {"pi", {std::numbers::pi}},
                                                       {"true", {make_integer(Type::boolean, 1)}},
                                                       {"false", {make_integer(Type::boolean, 0)}}};
  const auto found = known.find(name.text);
  return found == known.end() ? std::nullopt : std::optional(Value{found->second.meaning, name.offset});
}

Value value_of_element(const Tensor& tensor, const Expr& element, size_t offset) {
  return {tensor.is_bool ? make_op(Op::not_equal, {element, make_integer(tensor.type, 0)}) : element, offset};
}

/// Wherever the statement's ranges reach.
bool is_never_negative(Index room, const Scope& scope) {
  const auto is_proved = [&] { return bounds_over_range(room).low >= 0 || tight_bounds(room).low >= 0; };
  for (auto end = scope.ends.rbegin(); end != scope.ends.rend() && !is_proved(); ++end) {
    if (const i64 slope = room.stride_of(end->first).value_or(0); slope < 0)
      room.add(end->second - 1 - scope.variable(end->first), slope);
  }
  return is_proved();
}

}  // namespace

const Token& TokenStream::take() {
  const Token& token = peek();
  ++at_;
  return token;
}

bool TokenStream::accept(std::string_view text) {
  if (peek().text != text) return false;
  take();
  return true;
}

void TokenStream::expect(std::string_view text) {
  if (!accept(text)) fail_expecting(fmt::format("'{}'", text));
}

void TokenStream::fail_expecting(std::string_view wanted) const {
  const std::string found = peek().text.empty() ? "the end of the line" : fmt::format("'{:.40}'", peek().text);
  throw SyntaxError{peek().offset, fmt::format("expected {} but found {}", wanted, found)};
}

bool Scope::defines(std::string_view name) const {
  return sizes.contains(name) || constants.contains(name) || tensor_ids.contains(name) ||
         std::ranges::any_of(axes, [&](const Axis& axis) { return axis.name == name; });
}

class ExpressionParser::Nesting {
 public:
  Nesting(int& depth, const Token& token) : depth_(depth) {
    if (++depth_ > limits::nesting) {
      throw SyntaxError{token.offset, fmt::format("more than {} levels of nesting", limits::nesting)};
    }
  }
  ~Nesting() { --depth_; }
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;

 private:
  int& depth_;
};

Reducer ExpressionParser::reduction_ahead() const {
  if (tokens_.peek(1).text != "(") return Reducer::none;
  const Reducer reducer = value_named<Reducer>(tokens_.peek().text).value_or(Reducer::none);
  if (!function_named(tokens_.peek().text)) return reducer;
  // `max(i < N)` is a reduction, but `max(a, b)` is a function.
  const Token& first = tokens_.peek(2);
  const bool has_range =
      first.kind == Token::Kind::name && !scope_.defines(first.text) && tokens_.peek(3).text == "<";
  return has_range ? reducer : Reducer::none;
}

Reducer ExpressionParser::position_ahead() const {
  const std::string_view name = tokens_.peek(1).text == "(" ? tokens_.peek().text : "";
  return name == "argmax" ? Reducer::maximum : name == "argmin" ? Reducer::minimum : Reducer::none;
}

Value ExpressionParser::chain(Operators operators, Value (ExpressionParser::*operand)()) {
  Value result = (this->*operand)();
  for (;;) {
    const auto* match = std::ranges::find(operators, tokens_.peek().text, &std::pair<std::string_view, Op>::first);
    if (match == operators.end()) return result;
    const size_t offset = tokens_.take().offset;
    const Value right = (this->*operand)();
    try {
      result = apply_binary(match->second, result, right, offset);
    } catch (const std::overflow_error& overflow) {
      throw SyntaxError{offset, overflow.what()};
    }
  }
}

Value ExpressionParser::expression() { return chain({{"or", Op::logical_or}}, &ExpressionParser::conjunction); }
Value ExpressionParser::conjunction() { return chain({{"and", Op::logical_and}}, &ExpressionParser::negation); }
Value ExpressionParser::bits_or() { return chain({{"|", Op::bit_or}}, &ExpressionParser::bits_xor); }
Value ExpressionParser::bits_xor() { return chain({{"^", Op::bit_xor}}, &ExpressionParser::bits_and); }
Value ExpressionParser::bits_and() { return chain({{"&", Op::bit_and}}, &ExpressionParser::shift); }
Value ExpressionParser::shift() {
  return chain({{"<<", Op::shift_left}, {">>", Op::shift_right}}, &ExpressionParser::arithmetic);
}
Value ExpressionParser::arithmetic() { return chain({{"+", Op::add}, {"-", Op::sub}}, &ExpressionParser::product); }
Value ExpressionParser::product() {
  return chain({{"*", Op::mul}, {"/", Op::div}, {"%", Op::mod}}, &ExpressionParser::signed_factor);
}

Value ExpressionParser::negation() {
  const Token& token = tokens_.peek();
  if (!tokens_.accept("not")) return comparison();
  const Nesting nesting(depth_, token);
  return apply_unary(Op::logical_not, negation(), token.offset);
}

Value ExpressionParser::comparison() {
  static const std::map<std::string_view, Op> operators{{"<", Op::less},        {">", Op::less},
                                                        {"<=", Op::less_equal}, {">=", Op::less_equal},
                                                        {"==", Op::equal},      {"!=", Op::not_equal}};
  Value left = bits_or();
  const auto match = operators.find(tokens_.peek().text);
  if (match == operators.end()) return left;
  const Token& token = tokens_.take();
  const Value right = bits_or();
  if (operators.contains(tokens_.peek().text)) {
    throw SyntaxError{tokens_.peek().offset, "comparisons do not chain; join them with 'and'"};
  }
  const bool reversed = token.text.starts_with('>');
  return apply_binary(match->second, reversed ? right : left, reversed ? left : right, token.offset);
}

Value ExpressionParser::signed_factor() {
  const Token& token = tokens_.peek();
  if (!tokens_.accept("-") && !tokens_.accept("~")) return factor();
  const Nesting nesting(depth_, token);
  if (token.text == "~") return invert_bits(signed_factor(), token.offset);
  return apply_unary(Op::negate, signed_factor(), token.offset);
}

Value ExpressionParser::factor() {
  const Token& token = tokens_.peek();
  if (tokens_.accept("(")) {
    const Nesting nesting(depth_, token);
    Value inner = expression();
    tokens_.expect(")");
    return {std::move(inner.meaning), token.offset, inner.is_formula};
  }
  if (reduction_ahead() != Reducer::none || position_ahead() != Reducer::none) {
    throw SyntaxError{token.offset, "a reduction must be a whole right-hand side; give it a 'let' of its own"};
  }
  if (token.kind == Token::Kind::symbol || token.text.empty()) tokens_.fail_expecting("a value");
  tokens_.take();
  if (token.kind == Token::Kind::name && tokens_.peek().text == "(") return call(token);
  // A read is one term, whatever its rank; only the operators inside its indices add to the count.
  if (++terms_ > limits::statement_terms + depth_ * limits::rank) {
    throw SyntaxError{token.offset, fmt::format("more than {} terms in one statement", limits::statement_terms)};
  }
  return token.kind == Token::Kind::name ? named(token) : number(token);
}

Value ExpressionParser::number(const Token& token) {
  const auto parsed = [&](auto value) -> Value {
    if (std::from_chars(token.text.begin(), token.text.end(), value).ec != std::errc()) {
      throw SyntaxError{token.offset, "this number does not fit in 64 bits"};
    }
    return {value, token.offset};
  };
  return token.kind == Token::Kind::integer ? parsed(i64{}) : parsed(double{});
}

Value ExpressionParser::named(const Token& name) {
  if (const auto id = scope_.tensor_ids.find(name.text); id != scope_.tensor_ids.end())
    return value_of_element(scope_.tensors[id->second], read(name, nullptr), name.offset);
  if (!scope_.defines(name.text)) {
    if (std::optional<Value> value = built_in(name)) return std::move(*value);
    throw SyntaxError{name.offset, fmt::format("'{}' is not defined", name.text)};
  }
  if (tokens_.peek().text == "[") throw SyntaxError{name.offset, fmt::format("'{}' is not a tensor", name.text)};
  if (const auto size = scope_.sizes.find(name.text); size != scope_.sizes.end())
    return value_of_length(size->second, name.offset);
  if (const auto constant = scope_.constants.find(name.text); constant != scope_.constants.end())
    return {constant->second.meaning, name.offset, constant->second.is_formula};
  const auto axis = std::ranges::find(scope_.axes, name.text, &Axis::name);
  return {make_index(axis->variable(static_cast<VarId>(axis - scope_.axes.begin()))), name.offset};
}

Value ExpressionParser::call(const Token& name) {
  const Nesting nesting(depth_, name);
  tokens_.expect("(");
  if (name.text == "pad") return padded_read(name);
  if (name.text == "gather") return gathered_read(name);
  const std::optional<Type> type = name.text == "bool" ? Type::boolean : type_named(name.text);
  const std::optional<Op> function = function_named(name.text);
  if (!type && !function) throw SyntaxError{name.offset, fmt::format("'{}' is not a function", name.text)};

  std::vector<Value> args{expression()};
  while (tokens_.accept(",")) args.push_back(expression());
  tokens_.expect(")");
  const int arity = type ? 1 : info_of(*function).arity;
  if (count_of(args) != arity) {
    throw SyntaxError{name.offset, fmt::format("{} takes {} argument{}, not {}", name.text, arity,
                                               arity == 1 ? "" : "s", args.size())};
  }
  if (type) return convert(*type, args[0], name.offset);
  if (args.size() == 1) return apply_unary(*function, args[0], name.offset);
  if (args.size() == 2) return apply_binary(*function, args[0], args[1], name.offset);
  return apply_select(args[0], args[1], args[2], name.offset);
}

Value ExpressionParser::padded_read(const Token& name) {
  if (!scope_.tensor_ids.contains(tokens_.peek().text)) tokens_.fail_expecting("a tensor to read");
  std::vector<Condition> inside;
  Expr load = read(tokens_.take(), &inside);
  tokens_.expect(",");
  const Tensor& tensor = scope_.tensors[load->tensor];
  Expr outside = to_element(expression(), tensor);
  tokens_.expect(")");
  return value_of_element(tensor, make_guarded(std::move(inside), std::move(load), std::move(outside)),
                          name.offset);
}

Value ExpressionParser::gathered_read(const Token& name) {
  const Expr element = gathered_element(false);
  tokens_.expect(")");
  return value_of_element(scope_.tensors[element->tensor], element, name.offset);
}

Expr ExpressionParser::gathered_element(bool is_written) {
  const auto found = scope_.tensor_ids.find(tokens_.peek().text);
  if (found == scope_.tensor_ids.end())
    tokens_.fail_expecting(is_written ? "a tensor to update" : "a tensor to read");
  const Tensor& tensor = scope_.tensors[found->second];
  if (!is_written && tensor.role != Role::input && tensor.role != Role::weight) {
    throw SyntaxError{tokens_.peek().offset,
                      fmt::format("gather reads an input or a weight, but {} is computed", tensor.name)};
  }
  std::vector<Expr> places;
  for (const Value& subscript : subscripts(tokens_.take(), tensor)) {
    const Expr value = std::holds_alternative<i64>(subscript.meaning) || subscript.is_formula
                           ? to_type(subscript, Type::i64)
                           : to_expr(subscript);
    if (is_float(value->type) || value->type == Type::boolean)
      throw SyntaxError{subscript.offset, fmt::format("an index of {} is an integer; write i64(...) around it",
                                                      is_written ? "scatter" : "gather")};
    const i64 least_length = bounds_over_range(tensor.lengths()[places.size()]).low;
    if (is_written && value->kind == Node::Kind::constant && (value->integer < 0 || value->integer >= least_length))
      throw SyntaxError{subscript.offset, fmt::format("this index is outside {}", tensor.name)};
    places.push_back(make_cast(Type::i64, value));
  }
  return make_gather(tensor.type, found->second, tensor.lengths(), places);
}

std::vector<Value> ExpressionParser::subscripts(const Token& name, const Tensor& tensor) {
  const Nesting nesting(depth_, name);
  if (!tokens_.accept("[")) tokens_.fail_expecting(fmt::format("'[' after the tensor {}", name.text));
  std::vector<Value> written;
  const int terms_before = terms_;
  while (!tokens_.accept("]")) {
    if (!written.empty() && !tokens_.accept(",")) tokens_.fail_expecting("',' or ']'");
    written.push_back(expression());
  }
  terms_ = std::max(terms_before, terms_ - count_of(written));
  if (written.size() != tensor.shape.size()) {
    throw SyntaxError{name.offset,
                      fmt::format("{} has rank {}, but is read with {} ind{}", tensor.name, tensor.shape.size(),
                                  written.size(), written.size() == 1 ? "ex" : "ices")};
  }
  return written;
}

Expr ExpressionParser::read(const Token& name, std::vector<Condition>* inside) {
  const int id = scope_.tensor_ids.find(name.text)->second;
  const Tensor& tensor = scope_.tensors[id];
  const std::vector<Value> written = subscripts(name, tensor);
  std::vector<Index> indices;
  for (size_t dim = 0; dim < written.size(); ++dim) {
    const Index& index = indices.emplace_back(to_index(written[dim]));
    const Index last = tensor.lengths()[dim] - 1;
    if (inside) {
      inside->insert(inside->end(), {{index}, {last - index}});
      continue;
    }
    const auto outside = [&](const Index& low, const Index& high) {
      const Names names{.sizes = scope_.run_time_sizes};
      return SyntaxError{
          written[dim].offset,
          fmt::format("this index runs from {} to {}, outside 0 to {} of {}; write pad({}[...], value)",
                      to_text(low, names), to_text(high, names), to_text(last, names), tensor.name, tensor.name)};
    };
    if (is_never_negative(index, scope_) && is_never_negative(last - index, scope_)) continue;
    if (index.has_sizes() || last.has_sizes()) throw outside(extreme_of(index, false), extreme_of(index, true));
    throw outside(tight_bounds(index).low, tight_bounds(index).high);
  }
  return make_load(tensor.type, id, std::move(indices));
}

}  // namespace hone::lang

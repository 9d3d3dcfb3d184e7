#include <cmath>
#include <numbers>

#include "kernel/ir/rounding.h"
#include "model/onnx/formulas.h"

namespace hone::model {
namespace {

Lowering of_floats(const std::function<Expr(Operation&, const Expr&)>& formula) {
  return [=](Operation& op) -> Results {
    require(is_float(op.type()), "it needs floats, not {}", name_of(op.type()));
    return {combine(op.graph, {op.input(0)}, [&](Elements x) { return formula(op, x[0]); })};
  };
}

Lowering of_floats(Op function) {
  return of_floats([=](Operation&, const Expr& x) { return applied(function, x); });
}

Lowering of_one(const std::function<Expr(const Expr&)>& formula) {
  return [=](Operation& op) -> Results {
    return {combine(op.graph, {op.input(0)}, [&](Elements x) { return formula(x[0]); })};
  };
}

/// Any number of inputs, from left to right.
Lowering of_pairs(const std::function<Expr(const Expr&, const Expr&)>& formula) {
  return [=](Operation& op) -> Results {
    int result = op.input(0);
    for (int next = 1; next < count_of(op.inputs); ++next)
      result = combine(op.graph, {result, op.input(next)}, [&](Elements x) { return formula(x[0], x[1]); });
    return {result};
  };
}

Lowering of_pairs(Op operation, bool swapped = false) {
  return of_pairs([=](const Expr& a, const Expr& b) {
    const Expr result = applied(operation, swapped ? b : a, swapped ? a : b);
    return is_comparison(operation) ? flag(result) : result;
  });
}

Expr exponential(const Expr& x) { return applied(Op::exp, x); }
Expr softplus(const Expr& x) {
  return applied(Op::max, x, 0) + log_one_plus(exponential(applied(Op::negate, applied(Op::abs, x))));
}
Expr elu(const Expr& x, double alpha) { return select(less(x, 0), alpha * (exponential(x) - 1), x); }

Expr power(const Expr& base, const Expr& exponent) {
  if (exponent->kind == Node::Kind::constant && make_cast(Type::f64, exponent)->real == 2) return base * base;
  // An exponent of another type may have more digits than the base's type holds.
  const bool fits = exponent->type == base->type ||
                    (exponent->kind == Node::Kind::constant &&
                     same_constant(make_cast(exponent->type, make_cast(base->type, exponent)), exponent));
  if (!is_float(base->type) || !fits)
    return make_cast(base->type, applied(Op::pow, make_cast(Type::f64, base), make_cast(Type::f64, exponent)));
  // The two differ at minus infinity and at minus zero.
  if (exponent->kind == Node::Kind::constant && exponent->real == 0.5)
    return select(equal(base, -HUGE_VAL), HUGE_VAL, applied(Op::abs, applied(Op::sqrt, base)));
  return applied(Op::pow, base, make_cast(base->type, exponent));
}

Expr gelu(const Expr& x, bool is_exact) {
  if (is_exact) return 0.5 * x * (1 + applied(Op::erf, x * (1 / std::numbers::sqrt2)));
  return 0.5 * x * (1 + applied(Op::tanh, std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

/// ONNX Runtime's own, which may add a bias first.
Lowering fused_gelu(bool is_exact) {
  return [=](Operation& op) -> Results {
    require(is_float(op.type()), "it needs floats, not {}", name_of(op.type()));
    const int sum = op.has(1) ? of_pairs(Op::add)(op)[0] : op.input(0);
    return {apply_to(op.graph, sum, [&](const Expr& x) { return gelu(x, is_exact); })};
  };
}

Lowering swish(double usual_alpha) {
  return of_floats(
      [=](Operation& op, const Expr& x) { return x * applied(Op::sigmoid, op.real("alpha", usual_alpha) * x); });
}

Lowering of_bits(const Lowering& lowering) {
  return [=](Operation& op) {
    require(!is_float(op.type()), "it needs integers");
    return lowering(op);
  };
}

Results is_infinite(Operation& op) {
  const bool negative = op.integer("detect_negative", 1) != 0;
  const bool positive = op.integer("detect_positive", 1) != 0;
  return of_floats([&](Operation&, const Expr& x) {
    if (!negative && !positive) return make_integer(Type::u8, 0);
    return flag(equal(negative && positive ? applied(Op::abs, x) : x, positive ? HUGE_VAL : -HUGE_VAL));
  })(op);
}

Results shrink(Operation& op) {
  const double bound = op.real("lambd", 0.5);
  const double bias = op.real("bias", 0);
  return {apply_to(op.graph, op.input(0), [&](const Expr& given) {
    const Expr x = is_float(given->type) ? given : make_cast(Type::f64, given);
    return make_cast(given->type, select(less(x, -bound), x + bias, select(less(bound, x), x - bias, 0)));
  })};
}

/// A bound that is left out is the type's last finite value, so an infinity does not get through.
Results clip(Operation& op) {
  const Type type = op.type();
  const auto bound = [&](const char* name, int position, double sign) {
    if (op.has(position) && op.graph[op.input(position)].elements() > 0) {
      require(op.graph[op.input(position)].elements() == 1, "its {} is not a scalar", name);
      return op.graph.read(op.input(position), Indices(op.rank(position)));
    }
    if (is_float(type)) return make_real(type, op.real(name, sign * largest_finite(op.half.value_or(type))));
    return make_integer(type, sign < 0 ? lowest_of(type) : highest_of(type));
  };
  return {combine(op.graph, {op.input(0)},
                  [&](Elements x) { return clamped(x[0], bound("min", 1, -1), bound("max", 2, 1)); })};
}

Results leaky_by_slope(Operation& op) {
  // Before opset 7, a list of slopes goes with the channels.
  if (op.state.opset < 7 && op.rank(1) == 1 && op.rank() > 2)
    op.inputs[1] = op.graph.reshaped(op.input(1), joined(op.lengths(1), Lengths(op.rank() - 2, 1)));
  return of_pairs([](const Expr& x, const Expr& slope) { return select(less(x, 0), slope * x, x); })(op);
}

Results cast_to(Operation& op, Type type, bool is_bool) {
  // These two are for 8-bit floats alone.
  op.attribute("saturate");
  op.attribute("round_mode");
  if (is_bool) return {combine(op.graph, {op.input(0)}, [](Elements x) { return flag(is_set(x[0])); })};
  if (type == op.type()) return {op.input(0)};
  // A float that a short integer cannot hold wraps, as in C on every usual processor. The language would saturate.
  const bool wraps = is_float(op.type()) && !is_float(type) && bytes_of(type) < bytes_of(Type::i32);
  return {combine(op.graph, {op.input(0)},
                  [&](Elements x) { return make_cast(type, wraps ? make_cast(Type::i32, x[0]) : x[0]); })};
}

Results cast(Operation& op) {
  const i64 to = op.integer("to", 0);
  return cast_to(op, type_of(to), to == onnx::TensorProto::BOOL);
}

Results dropout(Operation& op) {
  op.attribute("seed");
  op.attribute("ratio");
  const bool drops =
      op.has(2) && op.known_integers(2) != Shape{0} && (!op.has(1) || op.known_reals(1) != std::vector{0.0});
  if (drops) throw Unsupported("in training mode");
  const Type mask = op.state.opset < 10 ? op.half.value_or(op.type()) : Type::u8;
  return {op.input(0), op.graph.define(op.lengths(), [&](const Indices&) { return make_integer(mask, 1); })};
}

Results mean(Operation& op) {
  return {combine(op.graph, of_pairs(Op::add)(op), [&](Elements x) { return x[0] / count_of(op.inputs); })};
}

Results where(Operation& op) {
  return {combine(op.graph, {op.input(0), op.input(1), op.input(2)},
                  [](Elements x) { return select(is_set(x[0]), x[1], x[2]); })};
}

}  // namespace

Lowerings elementwise_operators() {
  using X = const Expr&;
  return {
      {"Abs", of_one([](X x) { return applied(Op::abs, x); })},
      {"Add", of_pairs(Op::add)},
      {"And", of_pairs(Op::min)},
      {"BitShift", of_bits([](Operation& op) {
         return of_pairs(op.choice("direction", {"LEFT", "RIGHT"}) == "LEFT" ? Op::shift_left
                                                                             : Op::shift_right)(op);
       })},
      {"BitwiseAnd", of_bits(of_pairs(Op::bit_and))},
      {"BitwiseNot", of_bits(of_one([](X x) { return applied(Op::bit_xor, x, make_integer(x->type, -1)); }))},
      {"BitwiseOr", of_bits(of_pairs(Op::bit_or))},
      {"BitwiseXor", of_bits(of_pairs(Op::bit_xor))},
      {"Cast", cast},
      {"CastLike",
       [](Operation& op) {
         return cast_to(op, op.half.value_or(op.type(1)), op.state.booleans.contains(op.input_name(1)));
       }},
      {"Ceil",
       of_floats([](Operation&, X x) { return applied(Op::negate, applied(Op::floor, applied(Op::negate, x))); })},
      {"Celu", of_floats([](Operation& op, X x) {
         const double alpha = op.real("alpha", 1);
         return select(less(x, 0), alpha * (exponential(x / alpha) - 1), x);
       })},
      {"Clip", clip},
      {"Cos", of_floats(Op::cos)},
      {"Div", of_pairs(truncated_quotient)},
      {"Dropout", dropout},
      {"Elu", of_floats([](Operation& op, X x) { return elu(x, op.real("alpha", 1)); })},
      {"Equal", of_pairs(Op::equal)},
      {"Erf", of_floats(Op::erf)},
      {"Exp", of_floats(Op::exp)},
      {"Floor", of_floats(Op::floor)},
      {"Gelu",
       of_floats([](Operation& op, X x) { return gelu(x, op.choice("approximate", {"none", "tanh"}) == "none"); })},
      {"Greater", of_pairs(Op::less, true)},
      {"GreaterOrEqual", of_pairs(Op::less_equal, true)},
      {"HardSigmoid", of_floats([](Operation& op, X x) {
         return clamped(op.real("alpha", 0.2) * x + op.real("beta", 0.5), 0, 1);
       })},
      {"HardSwish", of_floats([](Operation&, X x) { return x * clamped(x * (1.0 / 6) + 0.5, 0, 1); })},
      {"Identity", [](Operation& op) { return Results{op.input(0)}; }},
      {"IsInf", is_infinite},
      {"IsNaN", of_one([](X x) { return flag(applied(Op::not_equal, x, x)); })},
      {"LeakyRelu",
       of_floats([](Operation& op, X x) { return select(less(x, 0), op.real("alpha", 0.01) * x, x); })},
      {"Less", of_pairs(Op::less)},
      {"LessOrEqual", of_pairs(Op::less_equal)},
      {"Log", of_floats(Op::log)},
      {"Max", of_pairs(Op::maximum)},
      {"Mean", mean},
      {"Min", of_pairs(Op::minimum)},
      {"Mish", of_floats([](Operation&, X x) { return x * applied(Op::tanh, softplus(x)); })},
      {"Mod",
       [](Operation& op) {
         return (op.integer("fmod", 0) != 0 ? of_pairs(truncated_remainder) : of_pairs(Op::mod))(op);
       }},
      {"Mul", of_pairs(Op::mul)},
      {"Neg", of_one([](X x) { return applied(Op::negate, x); })},
      {"Not", of_one([](X x) { return flag(equal(x, 0)); })},
      {"Or", of_pairs(Op::max)},
      {"Pow", of_pairs(power)},
      {"PRelu", leaky_by_slope},
      {"Reciprocal", of_floats([](Operation&, X x) { return 1 / x; })},
      {"Relu", of_one([](X x) { return applied(Op::maximum, x, 0); })},
      {"Round", of_floats(Op::round)},
      {"Selu", of_floats([](Operation& op, X x) {
         return op.real("gamma", 1.0507009873554805) * elu(x, op.real("alpha", 1.6732632423543772));
       })},
      {"Shrink", shrink},
      {"Sigmoid", of_floats(Op::sigmoid)},
      {"Sign", of_one([](X x) { return select(less(0, x), 1, select(less(x, 0), -1, applied(Op::abs, x))); })},
      {"Sin", of_floats(Op::sin)},
      {"Softplus", of_floats([](Operation&, X x) { return softplus(x); })},
      {"Softsign", of_floats([](Operation&, X x) { return x / (1 + applied(Op::abs, x)); })},
      {"Sqrt", of_floats(Op::sqrt)},
      {"Sub", of_pairs(Op::sub)},
      {"Sum", of_pairs(Op::add)},
      {"Swish", swish(1)},
      {"Tanh", of_floats(Op::tanh)},
      {"ThresholdedRelu", of_floats([](Operation& op, X x) { return select(less(op.real("alpha", 1), x), x, 0); })},
      {"Where", where},
      {"Xor", of_pairs(Op::not_equal)},
      {"com.microsoft.BiasGelu", fused_gelu(true)},
      {"com.microsoft.FastGelu", fused_gelu(false)},
      {"com.microsoft.Gelu", fused_gelu(true)},
      {"com.microsoft.QuickGelu", swish(1.702)},
  };
}

}  // namespace hone::model

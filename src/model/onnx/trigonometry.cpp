#include <numbers>

#include "model/onnx/formulas.h"

/// The trigonometric and hyperbolic functions that the kernel language lacks, and the windows that are made of
/// cosines.
namespace hone::model {
namespace {

/// Beyond this, x * x could overflow, and adding 1 to it changes nothing even in f64.
constexpr double large_argument = 1e9;

Lowering of_reals(const Formula& formula) {
  return [=](Operation& op) -> Results {
    require(is_float(op.type()), "it needs floats, not {}", name_of(op.type()));
    return {apply_to(op.graph, op.input(0), formula)};
  };
}

Expr root(const Expr& x) { return applied(Op::sqrt, x); }
Expr odd_in(const Expr& x, const Expr& of_size) {
  return select(less(x, 0), applied(Op::negate, of_size), of_size);
}
Expr log_of_twice(const Expr& x) { return applied(Op::log, x) + std::numbers::ln2; }

/// The exponential comes in two halves, since the whole overflows sooner than the result.
Expr hyperbolic_cosine(const Expr& x) {
  const Expr half = applied(Op::exp, 0.5 * applied(Op::abs, x));
  return 0.5 * half * half + 0.5 / (half * half);
}

Expr inverse_sinh(const Expr& x) {
  const Expr size = applied(Op::abs, x);
  return odd_in(x, select(less(large_argument, size), log_of_twice(size),
                          log_one_plus(size + x * x / (1 + root(1 + x * x)))));
}

Expr inverse_cosh(const Expr& x) {
  const Expr near = select(less(x, 1), NAN, log_one_plus((x - 1) + root((x - 1) * (x + 1))));
  return select(less(large_argument, x), log_of_twice(x), near);
}

Expr inverse_tanh(const Expr& x) {
  const Expr size = applied(Op::abs, x);
  return odd_in(x, select(less(size, 1), 0.5 * log_one_plus(2 * size / (1 - size)),
                          select(equal(size, 1), make_real(x->type, HUGE_VAL), NAN)));
}

/// The sum of cosines of 0, 1 and 2 turns over the window, with these weights.
Lowering cosine_window(std::array<double, 3> weights) {
  return [=](Operation& op) -> Results {
    const Lengths size = op.known_lengths(0);
    require(size.size() == 1, "its size is not a scalar");
    const Expr period = make_cast(Type::f64, make_length(size[0] - (op.integer("periodic", 1) != 0 ? 0 : 1)));
    const Type type = type_of(op.integer("output_datatype", onnx::TensorProto::FLOAT));
    return {op.graph.define(size, [&](const Indices& at) {
      const Expr angle = 2 * std::numbers::pi * make_cast(Type::f64, make_index(at[0])) / period;
      return make_cast(
          type, weights[0] + weights[1] * applied(Op::cos, angle) + weights[2] * applied(Op::cos, 2 * angle));
    })};
  };
}

/// Opset 29 made the weights attributes, with rounder defaults.
Results hamming_window(Operation& op) {
  if (op.state.opset < 29) return cosine_window({25.0 / 46, -21.0 / 46, 0})(op);
  return cosine_window({op.real("alpha", 0.54), -op.real("beta", 0.46), 0})(op);
}

}  // namespace

Lowerings trigonometric_operators() {
  using X = const Expr&;
  return {{"Acos", of_reals([](X x) { return 2 * applied(Op::atan, root((1 - x) / (1 + x))); })},
          {"Acosh", of_reals(inverse_cosh)},
          {"Asin", of_reals([](X x) { return applied(Op::atan, x / root((1 - x) * (1 + x))); })},
          {"Asinh", of_reals(inverse_sinh)},
          {"Atan", of_reals([](X x) { return applied(Op::atan, x); })},
          {"Atanh", of_reals(inverse_tanh)},
          {"BlackmanWindow", cosine_window({0.42, -0.5, 0.08})},
          {"Cosh", of_reals(hyperbolic_cosine)},
          {"HammingWindow", hamming_window},
          {"HannWindow", cosine_window({0.5, -0.5, 0})},
          {"Sinh", of_reals([](X x) { return applied(Op::tanh, x) * hyperbolic_cosine(x); })},
          {"Tan", of_reals([](X x) { return applied(Op::sin, x) / applied(Op::cos, x); })}};
}

}  // namespace hone::model

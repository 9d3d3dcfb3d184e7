#include <fmt/ranges.h>

#include <sstream>

#include "model/onnx/formulas.h"
#include "model/quantized.h"

namespace hone::model {
namespace {

Results matrix_product(Operation& op) {
  if (const auto offer = op.state.products_in_integers.find(op.input(1));
      offer != op.state.products_in_integers.end())
    return {offer->second(op)};
  // A softmax's rows are scaled after the product, where they are short. Its exponentials are then read just once.
  const auto softmax = op.state.softmaxes.find(op.input(0));
  if (softmax == op.state.softmaxes.end() || !op.state.folds || op.graph.is_for_gpu || !op.is_only_reader(0) ||
      op.rank(0) < 2 || op.rank(1) < 2)
    return {multiply(op.graph, op.input(0), op.input(1))};
  const auto [powers, scale] = softmax->second;
  return {
      combine(op.graph, {multiply(op.graph, powers, op.input(1)), scale}, [](Elements x) { return x[0] * x[1]; })};
}

Results gemm(Operation& op) {
  require(op.rank(1) == 2, "its second input is not a matrix");
  const auto operand = [&](int input, const char* flag) {
    std::vector<int> order = numbers_below(op.rank(input));
    if (op.integer(flag, 0) != 0 && order.size() > 1) std::swap(order.back(), order[order.size() - 2]);
    return op.graph.transposed(op.input(input), order);
  };
  const auto scaled = [](const Expr& x, double factor) { return factor == 1 ? x : x * factor; };
  const double alpha = op.real("alpha", 1);
  const double beta = op.real("beta", 1);
  std::vector<int> terms{multiply(op.graph, operand(0, "transA"), operand(1, "transB"))};
  if (op.has(2) && beta != 0) terms.push_back(op.input(2));
  return {combine(op.graph, terms, [&](const std::vector<Expr>& x) {
    // The factors are floats even where the matrices are not.
    const bool is_fractional = !is_float(op.type()) && (alpha != std::trunc(alpha) || beta != std::trunc(beta));
    const auto term = [&](int at, double factor) {
      return scaled(is_fractional ? make_cast(Type::f64, x[at]) : x[at], factor);
    };
    return make_cast(op.type(), x.size() == 1 ? term(0, alpha) : term(0, alpha) + term(1, beta));
  })};
}

/// The letters of an equation's operands and result, with a character of its own for each dimension of an ellipsis.
class Equation {
 public:
  explicit Equation(Operation& op) {
    const onnx::AttributeProto* attribute = op.attribute("equation");
    std::string text = attribute ? attribute->s() : "";
    std::erase(text, ' ');
    const size_t arrow = text.find("->");
    std::istringstream left(text.substr(0, arrow) + ",");
    for (std::string letters; std::getline(left, letters, ',');)
      add_operand(op.graph, letters, op.lengths(count_of(operands)));
    require(operands.size() == op.inputs.size(), "its equation has {} operands", operands.size());
    result = arrow == std::string::npos ? implicit_result() : expanded(text.substr(arrow + 2), ellipsis_);
    for (const char letter : result)
      require(extents.contains(letter) && std::ranges::count(result, letter) == 1,
              "its equation's result is not made of its operands' letters");
  }

  Lengths shape_of(const std::string& letters) const {
    return mapped(letters, [&](char letter) { return extents.at(letter); });
  }

  std::vector<std::string> operands;
  std::string result;
  std::map<char, Index> extents;

 private:
  /// Its dimensions are numbered from the last, so that they broadcast.
  static std::string expanded(std::string letters, int dimensions) {
    std::string numbers;
    while (dimensions > 0) numbers += static_cast<char>(dimensions--);
    const size_t at = letters.find("...");
    return at == std::string::npos ? letters : letters.replace(at, 3, numbers);
  }

  void add_operand(const Graph& graph, const std::string& written, const Lengths& shape) {
    const int dimensions = written.find("...") == std::string::npos ? 0 : count_of(shape) - count_of(written) + 3;
    ellipsis_ = std::max(ellipsis_, dimensions);
    const std::string& letters = operands.emplace_back(expanded(written, dimensions));
    require(letters.size() == shape.size(), "'{}' does not fit a tensor of rank {}", printable(written),
            shape.size());
    for (size_t dim = 0; dim < shape.size(); ++dim) {
      Index& extent = extents.try_emplace(letters[dim], 1).first->second;
      extent = broadcast_shape(graph, {extent}, {shape[dim]})[0];
    }
  }

  std::string implicit_result() const {
    const std::string all = fmt::format("{}", fmt::join(operands, ""));
    std::string letters = expanded("...", ellipsis_);
    for (const auto& [letter, extent] : extents) {
      if (letter > ellipsis_ && std::ranges::count(all, letter) == 1) letters += letter;
    }
    return letters;
  }

  int ellipsis_ = 0;
};

/// Takes the operands two at a time, and sums over each letter as soon as no later one has it.
Results einsum(Operation& op) {
  const Equation equation(op);
  const int count = count_of(equation.operands);
  std::vector<std::pair<int, std::string>> factors{{op.input(0), equation.operands[0]}};
  for (int next = 1; next < std::max(count, 2); ++next) {
    if (next < count) factors.emplace_back(op.input(next), equation.operands[next]);
    const std::string present = factors.front().second + factors.back().second;
    const std::string needed =
        fmt::format("{}{}", equation.result, fmt::join(part_of(equation.operands, next + 1), ""));
    std::string kept;
    std::string summed;
    for (const char letter : needed + present) {
      if (present.find(letter) != std::string::npos && (kept + summed).find(letter) == std::string::npos)
        (needed.find(letter) == std::string::npos ? summed : kept) += letter;
    }
    const auto term = [&](const Indices& at, const Indices& over) {
      Expr product;
      for (const auto& [id, letters] : factors) {
        const Indices own =
            mapped(letters, [&](char letter) { return joined(at, over)[(kept + summed).find(letter)]; });
        product = product ? product * op.graph.broadcast(id, own) : op.graph.broadcast(id, own);
      }
      return product;
    };
    const bool is_product = factors.size() == 2 && !summed.empty();
    const int result =
        op.graph.reduce(summed.empty() ? Reducer::none : Reducer::sum, equation.shape_of(kept),
                        equation.shape_of(summed), term, is_product ? Value::Kind::anchor : Value::Kind::plain);
    factors = {{result, kept}};
  }
  return {factors[0].first};
}

}  // namespace

int multiply(Graph& graph, int left, int right) {
  const Lengths a = graph[left].lengths();
  const Lengths b = graph[right].lengths();
  const int a_rank = count_of(a);
  const int b_rank = count_of(b);
  require(a_rank > 0 && b_rank > 0 && same_length(a.back(), b[std::max(0, b_rank - 2)]),
          "[{}] cannot be multiplied by [{}]", graph.text_of(a), graph.text_of(b));
  const Lengths batch = broadcast_shape(graph, part_of(a, 0, a_rank - 2), part_of(b, 0, b_rank - 2));
  // A vector has no rows, or no columns.
  const Lengths with_rows = joined(batch, part_of(a, a_rank - 2, a_rank - 1));
  return sum_of_products(graph, b_rank > 1 ? joined(with_rows, {b.back()}) : with_rows, {a.back()},
                         [&](const Indices& at, const Indices& over) {
                           return graph.broadcast(left, joined(part_of(at, 0, count_of(with_rows)), over)) *
                                  graph.broadcast(right, joined(part_of(at, 0, count_of(batch)), over,
                                                                part_of(at, count_of(with_rows))));
                         });
}

Lowerings product_operators() { return {{"Einsum", einsum}, {"Gemm", gemm}, {"MatMul", matrix_product}}; }

}  // namespace hone::model

#include "check/reference.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace hone {
namespace {

constexpr i64 run_length = 64;
constexpr i64 line_length = 256;
/// Setting up an operation costs about as much as this many values.
constexpr int work_per_operation = 12;

}  // namespace

Reference::Reference(const Kernel& kernel, std::vector<const void*> data, bool is_strict)
    : kernel_(kernel), data_(std::move(data)), is_strict_(is_strict), runs_(kernel.tensors.size()) {
  for (const Tensor& tensor : kernel.tensors) {
    int longest = -1;
    i64 length = std::min<i64>(31, tensor.shape.empty() ? 0 : tensor.shape.back());
    for (int axis = count_of(tensor.axes) - 1; axis >= count_of(tensor.shape); --axis) {
      if (std::min(tensor.axes[axis].extent, line_length) > length)
        std::tie(longest, length) = std::pair(axis, tensor.axes[axis].extent);
    }
    long_reduction_.push_back(longest);
  }
}

Interval Reference::run_around(int tensor, i64 position) const {
  const std::vector<i64>& shape = kernel_.tensors[tensor].shape;
  if (shape.empty() || long_reduction_[tensor] >= 0) return {position, position};
  const i64 column = position % shape.back();
  const i64 first = column - column % run_length;
  return {position - column + first, position - column + std::min(first + run_length, shape.back()) - 1};
}

Number Reference::at(int tensor, i64 position) {
  const Interval run = run_around(tensor, position);
  auto known = runs_[tensor].find(run.low);
  if (known == runs_[tensor].end()) known = runs_[tensor].emplace(run.low, compute_run(tensor, run)).first;
  return known->second[position - run.low];
}

Reference::Numbers Reference::compute_run(int id, Interval run) {
  const Tensor& tensor = kernel_.tensors[id];
  const int rank = count_of(tensor.shape);
  const int along = long_reduction_[id];
  Line line{std::vector<i64>(tensor.axes.size()), along >= 0 ? along : rank - 1,
            static_cast<int>(run.high - run.low + 1)};
  i64 position = run.low;
  for (int dim = rank - 1; dim >= 0; position /= tensor.shape[dim--])
    line.start[dim] = position % tensor.shape[dim];
  if (tensor.reducer == Reducer::none) return evaluate(tensor.body, line);

  std::vector<Reduction> reductions(line.count, Reduction(tensor.reducer, tensor.type));
  for (int moved = rank; moved >= rank;) {
    if (along >= 0)
      line.count = static_cast<int>(std::min(line_length, tensor.axes[along].extent - line.start[along]));
    const Numbers terms = evaluate(tensor.body, line);
    for (int at = 0; at < line.count; ++at) reductions[along >= 0 ? 0 : at].add(terms[at]);
    work_ += line.count;
    for (moved = count_of(tensor.axes) - 1; moved >= rank; --moved) {
      line.start[moved] += moved == along ? line_length : 1;
      if (line.start[moved] < tensor.axes[moved].extent) break;
      line.start[moved] = 0;
    }
  }
  Numbers results(reductions.size());
  std::ranges::transform(reductions, results.begin(), &Reduction::result);
  return results;
}

std::vector<i64> Reference::values_of(const Index& index, const Line& line) {
  std::vector<i64> values(line.count);
  const std::optional<i64> stride = index.stride_of(line.axis);
  for (int at = 0; at < line.count; ++at) {
    values[at] = at > 0 && stride
                     ? values[at - 1] + *stride
                     : index.evaluate([&](VarId axis) { return line.start[axis] + (axis == line.axis ? at : 0); });
  }
  return values;
}

Reference::Numbers Reference::load(const Node& node, const Line& line) {
  const Tensor& tensor = kernel_.tensors[node.tensor];
  std::vector<i64> positions(line.count);
  for (size_t dim = 0; dim < node.indices.size(); ++dim) {
    const std::vector<i64> values = values_of(node.indices[dim], line);
    for (int at = 0; at < line.count; ++at) {
      if (line.skipped.empty() || !line.skipped[at]) positions[at] = positions[at] * tensor.shape[dim] + values[at];
    }
  }
  Numbers numbers(line.count);
  for (int point = 0; point < line.count; ++point) {
    if (!line.skipped.empty() && line.skipped[point]) continue;
    numbers[point] = tensor.body ? at(node.tensor, positions[point])
                                 : read_number(tensor.type, data_[node.tensor], positions[point]);
  }
  return numbers;
}

Reference::Numbers Reference::gather(const Node& node, const Line& line) {
  const Tensor& tensor = kernel_.tensors[node.tensor];
  std::vector<i64> positions(line.count);
  std::vector<bool> in_doubt(line.count);
  for (size_t dim = 0; const Expr& subscript : subscripts_of(node)) {
    const i64 extent = tensor.shape[dim++];
    const Numbers values = evaluate(subscript, line);
    for (int at = 0; at < line.count; ++at) {
      positions[at] = positions[at] * extent + std::clamp<i64>(values[at].integer, 0, extent - 1);
      if (values[at].error != 0) in_doubt[at] = true;
    }
  }
  Numbers numbers(line.count);
  for (int at = 0; at < line.count; ++at) {
    numbers[at] = read_number(tensor.type, data_[node.tensor], positions[at]);
    if (in_doubt[at]) numbers[at].error = INFINITY;
  }
  return numbers;
}

Reference::Numbers Reference::guarded(const Node& node, const Line& line) {
  Line inner = line;
  inner.skipped.resize(line.count);
  for (const Condition& condition : node.conditions) {
    const std::vector<i64> values = values_of(condition.value, line);
    for (int at = 0; at < line.count; ++at) {
      if (!condition.holds_for(values[at])) inner.skipped[at] = true;
    }
  }
  Numbers numbers = evaluate(node.args[0], inner);
  const Numbers otherwise = evaluate(node.args[1], line);
  for (int at = 0; at < line.count; ++at) {
    if (inner.skipped[at]) numbers[at] = otherwise[at];
  }
  return numbers;
}

Reference::Numbers Reference::evaluate(const Expr& expr, const Line& line) {
  const Node& node = *expr;
  work_ += work_per_operation + line.count * (is_transcendental(node.op) ? 6 : 1);
  if (node.op == Op::load) return load(node, line);
  if (node.op == Op::gather) return gather(node, line);
  if (node.op == Op::guarded) return guarded(node, line);
  if (node.args.empty()) {
    Numbers numbers(line.count, is_strict_ ? Number{node.real, node.integer} : number_of(node));
    if (node.op == Op::index)
      std::ranges::transform(values_of(node.indices[0], line), numbers.begin(), [](i64 v) { return Number{0, v}; });
    return numbers;
  }
  std::array<Numbers, 3> args;
  for (size_t arg = 0; arg < node.args.size(); ++arg) args[arg] = evaluate(node.args[arg], line);
  const Type operands = node.args.back()->type;
  const Number none;
  for (int at = 0; at < line.count; ++at) {
    Number& first = args[0][at];
    if (const auto exact =
            is_strict_ && !args[1].empty() ? operate_exactly(node, first, args[1][at]) : std::nullopt) {
      first = *exact;
      continue;
    }
    first = node.op == Op::cast ? convert(operands, node.type, first)
                                : operate(node.op, operands, first, args[1].empty() ? none : args[1][at],
                                          args[2].empty() ? none : args[2][at]);
  }
  return std::move(args[0]);
}

}  // namespace hone

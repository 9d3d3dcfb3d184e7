#include "kernel/check/reference.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <span>

#include "kernel/check/element_types.h"
#include "support/ranges.h"

namespace hone {
namespace {

constexpr i64 run_length = 64;
constexpr i64 line_length = 256;
constexpr i64 long_line_length = 4096;
/// Comparing so many neighbours costs about as much as one operation.
constexpr int comparisons_per_operation = 16;
/// Setting up an operation costs about as much as this many values.
constexpr int work_per_operation = 12;

/// A step of a recurrence needs all those before it, so only as many are known as have this many points in all.
constexpr double most_recurrence_points = 1e7;

}  // namespace

Reference::Reference(const Kernel& kernel, std::vector<const void*> data, bool is_strict)
    : kernel_(kernel), data_(std::move(data)), is_strict_(is_strict) {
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

Reference::Run Reference::run_of(int id, i64 position, int dim) const {
  const Tensor& tensor = kernel_.tensors[id];
  const int rank = count_of(tensor.shape);
  if (dim < 0 || tensor.recurrence >= 0) dim = rank - 1;
  // A run must not cross the steps of a recurrence, since each needs the one before.
  if (rank == 0 || long_reduction_[id] >= 0 || (tensor.recurrence >= 0 && rank == 1)) return {position};
  const i64 stride = product_of(std::span(tensor.shape).subspan(dim + 1));
  const i64 place = position / stride % tensor.shape[dim];
  const i64 before = place % run_length;
  return {position - before * stride, stride,
          static_cast<int>(std::min(run_length, tensor.shape[dim] - (place - before))), dim};
}

Interval Reference::run_around(int tensor, i64 position) const {
  const Run run = run_of(tensor, position, -1);
  return {run.first, run.first + run.count - 1};
}

void Reference::forget() {
  runs_.clear();
  steps_done_.clear();
}

Number Reference::element(int id, i64 position) {
  const Tensor& tensor = kernel_.tensors[id];
  if (tensor.body) return at(id, position);
  return tensor.recurrence >= 0 ? earlier_step(tensor, position) : read_number(tensor.type, data_[id], position);
}

/// The steps before it are computed first, in order, so that the recursion never goes back further than one.
Number Reference::earlier_step(const Tensor& state, i64 position) {
  const i64 steps = state.shape[0];
  const i64 step = position / (state.elements() / steps);
  const auto points_of = [&](const Tensor& each) {
    return each.recurrence == state.recurrence ? each.points() : 0;
  };
  i64& done = steps_done_[state.recurrence];
  if (step > done && sum_of(kernel_.tensors, points_of) * static_cast<double>(step) >
                         most_recurrence_points * static_cast<double>(steps))
    return {.error = INFINITY};
  for (; done < step; ++done) {
    for (const Tensor& each : kernel_.tensors) {
      if (each.role != Role::state || each.recurrence != state.recurrence) continue;
      const i64 count = each.elements() / steps;
      for (i64 within = 0; within < count; ++within) at(each.storage, done * count + within);
    }
  }
  return at(state.storage, position);
}

bool Reference::collect_updates(const Tensor& tensor, std::unordered_map<i64, Reduction>& updated) {
  const int rank = count_of(tensor.shape);
  const int last = count_of(tensor.axes) - 1;
  const Node& place = *tensor.body->args[0];
  const std::vector<Expr> subscripts = subscripts_of(place);
  Line line{std::vector<i64>(tensor.axes.size()), last < rank ? -1 : last};
  for (int moved = rank; moved >= rank;) {
    if (last >= rank)
      line.count = static_cast<int>(std::min(line_length, tensor.axes[last].extent - line.start[last]));
    const auto places = mapped(subscripts, [&](const Expr& each) { return evaluate_each(each, line); });
    const Numbers values = evaluate_each(tensor.body->args[1], line);
    for (int point = 0; point < line.count; ++point) {
      i64 position = 0;
      for (int dim = 0; dim < rank && position >= 0; ++dim) {
        const Number& subscript = places[dim][point];
        if (subscript.error != 0) return false;
        const bool is_inside = subscript.integer >= 0 && subscript.integer < tensor.shape[dim];
        position = is_inside ? position * tensor.shape[dim] + subscript.integer : -1;
      }
      if (position < 0) continue;
      if (tensor.reducer == Reducer::none) {
        // The maximum of one value is that value.
        updated.insert_or_assign(position, Reduction(Reducer::maximum, tensor.type));
      } else if (const auto [found, is_new] = updated.try_emplace(position, tensor.reducer, tensor.type); is_new) {
        found->second.add(element(place.tensor, position));
      }
      updated.at(position).add(values[point]);
    }
    for (moved = last; moved >= rank; --moved) {
      line.start[moved] += moved == last ? line_length : 1;
      if (line.start[moved] < tensor.axes[moved].extent) break;
      line.start[moved] = 0;
    }
  }
  return true;
}

Number Reference::after_scatter(int id, i64 position) {
  const Tensor& tensor = kernel_.tensors[id];
  const auto [known, is_new] = scattered_.try_emplace(id);
  auto& updated = known->second;
  if (is_new && !collect_updates(tensor, updated.emplace())) updated.reset();
  if (!updated) return {.error = INFINITY};
  const auto found = updated->find(position);
  return found == updated->end() ? element(tensor.body->args[0]->tensor, position) : found->second.result();
}

Number Reference::at(int tensor, i64 position) {
  if (is_scatter(kernel_.tensors[tensor].body)) return after_scatter(tensor, position);
  const Run run = run_of(tensor, position, -1);
  return computed(tensor, run)[position - run.first];
}

const Reference::Numbers& Reference::computed(int tensor, const Run& run) {
  auto& runs = runs_[{tensor, run.dim}];
  const auto known = runs.find(run.first);
  return known != runs.end() ? known->second : runs.emplace(run.first, compute_run(tensor, run)).first->second;
}

Reference::Numbers Reference::compute_run(int id, const Run& run) {
  const Tensor& tensor = kernel_.tensors[id];
  const int rank = count_of(tensor.shape);
  const int along = long_reduction_[id];
  Line line{std::vector<i64>(tensor.axes.size()), along >= 0 ? along : run.dim, run.count};
  i64 position = run.first;
  for (int dim = rank - 1; dim >= 0; position /= tensor.shape[dim--])
    line.start[dim] = position % tensor.shape[dim];
  if (tensor.reducer == Reducer::none) return evaluate_each(tensor.body, line);
  line.is_of_long_reduction = along >= 0 && is_long_reduction(tensor);
  const i64 length = line.is_of_long_reduction ? long_line_length : line_length;

  std::vector<Reduction> reductions(line.count, Reduction(tensor.reducer, tensor.type));
  for (int moved = rank; moved >= rank;) {
    if (along >= 0) line.count = static_cast<int>(std::min(length, tensor.axes[along].extent - line.start[along]));
    const Numbers terms = along >= 0 ? evaluate(tensor.body, line) : evaluate_each(tensor.body, line);
    if (count_of(terms) < line.count) {
      reductions[0].add_repeatedly(terms[0], line.count);
    } else {
      for (int at = 0; at < line.count; ++at) reductions[along >= 0 ? 0 : at].add(terms[at]);
    }
    work_ += count_of(terms);
    for (moved = count_of(tensor.axes) - 1; moved >= rank; --moved) {
      line.start[moved] += moved == along ? length : 1;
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

/// Empty unless the line's elements are all equal, or lie along one axis of a stage that can be evaluated in its
/// place.
std::optional<Reference::Numbers> Reference::load_at_once(const Node& node, const Line& line) {
  const Tensor& tensor = kernel_.tensors[node.tensor];
  if (tensor.role == Role::state || is_scatter(tensor.body)) return std::nullopt;
  Line own{{}, -1, line.count, {}, true};
  i64 first = 0;
  i64 step = 0;
  int moving = 0;
  for (size_t dim = 0; dim < node.indices.size(); ++dim) {
    const std::optional<i64> stride = node.indices[dim].stride_of(line.axis);
    if (!stride) return std::nullopt;
    if (*stride == 1) own.axis = static_cast<int>(dim);
    moving += *stride != 0 ? 1 : 0;
    own.start.push_back(node.indices[dim].evaluate([&](VarId axis) { return line.start[axis]; }));
    first = first * tensor.shape[dim] + own.start.back();
    step = step * tensor.shape[dim] + *stride;
  }
  if (tensor.body && moving == 0) return Numbers{at(node.tensor, first)};
  if (tensor.body)
    return tensor.reducer == Reducer::none && moving == 1 && own.axis >= 0
               ? std::optional(evaluate(tensor.body, own))
               : std::nullopt;
  const i64 size = bytes_of(tensor.type);
  const char* start = static_cast<const char*>(data_[node.tensor]) + first * size;
  const i64 span = (line.count - 1) * std::abs(step) * size;
  work_ += static_cast<double>(span) / static_cast<double>(size) / comparisons_per_operation;
  // What lies between strided elements is compared too, which is quicker than to pick them out.
  const char* lowest = step < 0 ? start - span : start;
  if (std::memcmp(lowest, lowest + size, span) != 0) return std::nullopt;
  return Numbers{read_number(tensor.type, data_[node.tensor], first)};
}

Reference::Numbers Reference::load(const Node& node, const Line& line) {
  if (line.is_of_long_reduction && line.skipped.empty()) {
    if (std::optional<Numbers> numbers = load_at_once(node, line)) return std::move(*numbers);
  }
  work_ += line.count;
  const Tensor& tensor = kernel_.tensors[node.tensor];
  const std::vector<i64> positions = positions_of(node, line);
  if (tensor.body && !is_scatter(tensor.body)) return load_computed(node, line, positions);
  Numbers numbers(line.count);
  const auto read_each = [&](const auto& read) {
    for (int point = 0; point < line.count; ++point) {
      if (!line.skips(point)) numbers[point] = read(positions[point]);
    }
  };
  if (tensor.body || tensor.recurrence >= 0) {
    read_each([&](i64 position) { return element(node.tensor, position); });
  } else {
    with_element_type(tensor.type, [&]<class T>(T) {
      read_each([elements = static_cast<const T*>(data_[node.tensor])](i64 at) { return number_of(elements[at]); });
    });
  }
  return numbers;
}

/// The stage is computed in the direction in which it is read, or most of each run would go unused.
Reference::Numbers Reference::load_computed(const Node& node, const Line& line, const std::vector<i64>& positions) {
  int dim = count_of(node.indices) - 1;
  while (dim >= 0 && !node.indices[dim].uses(line.axis)) --dim;
  Numbers numbers(line.count);
  Run run{.count = 0};
  const Numbers* values = nullptr;
  for (int point = 0, place = 0; point < line.count; ++point) {
    if (line.skips(point)) continue;
    const auto is_at = [&](int each) {
      return each < run.count && run.first + each * run.stride == positions[point];
    };
    if (!is_at(place)) ++place;
    if (!is_at(place)) {
      run = run_of(node.tensor, positions[point], dim);
      values = &computed(node.tensor, run);
      place = static_cast<int>((positions[point] - run.first) / run.stride);
    }
    numbers[point] = (*values)[place];
  }
  return numbers;
}

/// Those of skipped points mean nothing. Such a point may lie far outside, so the sums are allowed to wrap.
std::vector<i64> Reference::positions_of(const Node& load, const Line& line) const {
  std::vector<i64> positions(line.count);
  u64 first = 0;
  u64 step = 0;
  u64 elements = 1;
  for (int dim = count_of(load.indices) - 1; dim >= 0; elements *= kernel_.tensors[load.tensor].shape[dim--]) {
    const Index& index = load.indices[dim];
    if (const std::optional<i64> stride = index.stride_of(line.axis)) {
      first += elements * index.evaluate([&](VarId axis) { return line.start[axis]; });
      step += elements * *stride;
      continue;
    }
    const std::vector<i64> values = values_of(index, line);
    for (int at = 0; at < line.count; ++at) positions[at] = static_cast<i64>(positions[at] + elements * values[at]);
  }
  for (int at = 0; at < line.count; ++at) positions[at] = static_cast<i64>(positions[at] + first + at * step);
  return positions;
}

Reference::Numbers Reference::gather(const Node& node, const Line& line) {
  const Tensor& tensor = kernel_.tensors[node.tensor];
  std::vector<i64> positions(line.count);
  std::vector<bool> in_doubt(line.count);
  for (size_t dim = 0; const Expr& subscript : subscripts_of(node)) {
    const i64 extent = tensor.shape[dim++];
    const Numbers values = evaluate_each(subscript, line);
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
  Numbers numbers = evaluate_each(node.args[0], inner);
  const Numbers otherwise = evaluate_each(node.args[1], line);
  for (int at = 0; at < line.count; ++at) {
    if (inner.skipped[at]) numbers[at] = otherwise[at];
  }
  return numbers;
}

Reference::Numbers Reference::evaluate_each(const Expr& expr, const Line& line) {
  Numbers numbers = evaluate(expr, line);
  numbers.resize(line.count, Number(numbers[0]));
  return numbers;
}

Reference::Numbers Reference::evaluate(const Expr& expr, const Line& line) {
  const Node& node = *expr;
  work_ += work_per_operation;
  switch (node.kind) {
    case Node::Kind::constant: return {Number{node.real, node.integer}};
    case Node::Kind::load: return load(node, line);
    case Node::Kind::gather: work_ += line.count; return gather(node, line);
    case Node::Kind::guarded: work_ += line.count; return guarded(node, line);
    case Node::Kind::index: {
      work_ += line.count;
      Numbers numbers(line.count);
      std::ranges::transform(values_of(node.indices[0], line), numbers.begin(), [](i64 v) { return Number{0, v}; });
      return numbers;
    }
    case Node::Kind::scatter: throw std::logic_error("a scatter is a whole body");
    case Node::Kind::accumulator:
    case Node::Kind::word:
    case Node::Kind::dot: throw std::logic_error("only a schedule has such a node");
    case Node::Kind::cast:
    case Node::Kind::operation: break;
  }
  std::array<Numbers, 3> args{evaluate(node.args[0], line)};
  if (node.op == Op::select && args[0].size() == 1 && args[0][0].error == 0)
    return evaluate(node.args[args[0][0].integer != 0 ? 1 : 2], line);
  for (size_t arg = 1; arg < node.args.size(); ++arg) args[arg] = evaluate(node.args[arg], line);
  args[0].resize(std::max({args[0].size(), args[1].size(), args[2].size()}), Number(args[0][0]));
  work_ += count_of(args[0]) * (is_transcendental(node.op) ? 6 : 1);
  const Type operands = node.args.back()->type;
  const Number none;
  for (size_t at = 0; Number & first : args[0]) {
    const auto operand = [&](const Numbers& numbers) -> const Number& {
      return numbers.empty() ? none : numbers[std::min(at, numbers.size() - 1)];
    };
    const std::optional<Number> exact = is_strict_ ? operate_exactly(node, first, operand(args[1])) : std::nullopt;
    first = exact                           ? *exact
            : node.kind == Node::Kind::cast ? convert(operands, node.type, first)
                                            : operate(node.op, operands, first, operand(args[1]), operand(args[2]));
    ++at;
  }
  return std::move(args[0]);
}

}  // namespace hone

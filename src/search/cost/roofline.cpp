#include "search/cost/roofline.h"

#include "schedule/schedule.h"
#include "support/rng.h"

namespace hone {
namespace {

constexpr int sampled_points = 4096;

/// The share of a stage's points at which all guards hold. At the others, a term may be skipped.
double unguarded_share(const Tensor& tensor) {
  Rng rng(1);
  std::vector<i64> point(tensor.axes.size());
  int inside = 0;
  for (int sample = 0; sample < sampled_points; ++sample) {
    for (size_t axis = 0; axis < point.size(); ++axis) point[axis] = rng.between(0, tensor.axes[axis].extent - 1);
    const auto holds = [&](const Condition& condition) {
      return condition.holds_for(condition.value.evaluate([&](VarId axis) { return point[axis]; }));
    };
    if (!any_node(tensor.body, [&](const Node& node) { return !std::ranges::all_of(node.conditions, holds); }))
      ++inside;
  }
  return static_cast<double>(inside) / sampled_points;
}

}  // namespace

PeakProbe peak_probe(const Target& target) {
  constexpr i64 rows = 6;
  constexpr i64 depth = 64;
  constexpr i64 repeats = 600;
  constexpr int result = 2;
  const i64 lanes = target.vector_bytes / bytes_of(Type::f32);
  const i64 columns = lanes * target.vector_registers / 8;
  const std::string text =
      "size T = 1, M = 1, N = 1, K = 1, R = 1\n"
      "input A: f32[K, M]\n"
      "input B: f32[K, N]\n"
      "output Y[t < T, i < M, j < N] = sum(r < R, k < K) A[k, i] * B[k, j]\n";
  PeakProbe probe{
      {"peak.hone", text, {{"T", target.threads}, {"M", rows}, {"N", columns}, {"K", depth}, {"R", repeats}}},
      {.steps = {{Step::Kind::tile, result, {1, rows}},
                 {Step::Kind::tile, result, {2, columns}},
                 {Step::Kind::vectorize, result, {2, lanes}}}},
      static_cast<double>(target.threads * rows * columns * depth * repeats)};
  if (target.threads > 1) probe.trace.steps.push_back({Step::Kind::parallel, result, {1, 1}});
  return probe;
}

PeakProbe bandwidth_probe(const Target& target, i64 bytes) {
  constexpr i64 least_read = 4 << 20;
  constexpr i64 largest = 64 << 20;
  constexpr int result = 1;
  const i64 lanes = target.vector_bytes / bytes_of(Type::i32);
  const i64 row_bytes = i64{4} * target.vector_bytes;
  const i64 rows = std::max<i64>(16, std::min(bytes, largest) / (row_bytes * target.threads));
  const i64 repeats = ceil_div(least_read, rows * row_bytes);
  const std::string text =
      "size T = 1, N = 1, K = 1, R = 1\n"
      "input A: i32[T, K, N]\n"
      "output Y[t < T, j < N] = sum(r < R, k < K) A[t, k, j]\n";
  PeakProbe probe{
      {"bandwidth.hone", text, {{"T", target.threads}, {"N", 4 * lanes}, {"K", rows}, {"R", repeats}}},
      {.steps = {{Step::Kind::tile, result, {1, 4 * lanes}}, {Step::Kind::vectorize, result, {1, lanes}}}},
      static_cast<double>(target.threads * rows * row_bytes * repeats)};
  if (target.threads > 1) probe.trace.steps.push_back({Step::Kind::parallel, result, {1, 1}});
  return probe;
}

double least_operations(const Kernel& kernel) {
  const int count = count_of(kernel.tensors);
  std::vector<bool> needed(count);
  std::vector<bool> masked(count);
  for (int id = count - 1; id >= 0; --id) {
    needed[id] = needed[id] || kernel.tensors[id].role == Role::output;
    for (const int read : tensors_read(kernel.tensors[id].body)) needed[read] = needed[read] || needed[id];
    // What a mask hides need not be computed. Padding hides nothing.
    const Tensor& tensor = kernel.tensors[id];
    const auto hides = [&](const Node& node) {
      const Node* value = node.kind == Node::Kind::guarded ? node.args[0].get() : nullptr;
      return value && (value->kind != Node::Kind::load ||
                       node.conditions != inside(value->indices, kernel.tensors[value->tensor].lengths()));
    };
    if (masked[id] || any_node(tensor.body, hides)) {
      for (const int read : tensors_read(tensor.body)) masked[read] = true;
    }
  }
  std::vector<bool> known(count);        // Ahead of time.
  std::vector<bool> hides_zeros(count);  // Inlined, its guards would let a consumer skip terms.
  double operations = 0;
  for (int id = 0; id < count; ++id) {
    const Tensor& tensor = kernel.tensors[id];
    // A schedule can move the work of an output into an intermediate.
    known[id] = is_known_ahead_of_time(tensor.body ? Role::intermediate : tensor.role, tensors_read(tensor.body),
                                       [&](int read) -> bool { return known[read]; });
    const bool reads_zeros =
        any_node(tensor.body, [&](auto& node) { return is_read(node) && hides_zeros[node.tensor]; });
    // Some processors multiply two 16-bit floats at a time.
    const bool reads_halves = any_node(tensor.body, [](auto& node) { return is_read(node) && is_half(node.type); });
    hides_zeros[id] =
        tensor.reducer == Reducer::none && (reads_zeros || has_node(tensor.body, Node::Kind::guarded));
    if (tensor.reducer == Reducer::sum && is_float(tensor.type) && needed[id] && !masked[id] && !known[id] &&
        !reads_zeros) {
      operations += tensor.points() * unguarded_share(tensor) * (reads_halves ? 2 : bytes_of(tensor.type)) /
                    bytes_of(Type::f32);
    }
  }
  return operations;
}

double least_possible_seconds(const Kernel& kernel, const Target& target) {
  // No core is faster than this, or has more units for arithmetic or for stores.
  constexpr double most_hertz = 6.5e9;
  constexpr double most_vectors_a_cycle = 4;
  double stored_bytes = 0;
  for (int id = 0; id < count_of(kernel.tensors); ++id) {
    // An update in place may store next to nothing.
    if (kernel.tensors[id].role == Role::output && kernel.initial_contents_of(id) < 0)
      stored_bytes += static_cast<double>(kernel.tensors[id].bytes());
  }
  const double vectors =
      std::max(least_operations(kernel) * bytes_of(Type::f32), stored_bytes) / target.vector_bytes;
  return std::max(1.0, vectors / most_vectors_a_cycle / target.threads) / most_hertz;
}

}  // namespace hone

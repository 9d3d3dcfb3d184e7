#include "kernel/check/checker.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <set>
#include <span>

#include "kernel/check/element_types.h"
#include "kernel/check/inputs.h"
#include "support/poison.h"

namespace hone {
namespace {

constexpr double most_samples = 50'000;
/// Keeping a sample, and judging it in a trial, costs about as much as so many operations.
constexpr double work_per_sample = 30;
constexpr int fewest_runs = 8;
constexpr i64 segments = 16;
/// The reference does about 1e8 operations a second.
constexpr double slow_work = 4e7;
/// Extreme values get this share of the work. They lie at the ends of their tensors, where the first samples are
/// taken.
constexpr double strict_share = 0.125;

/// Each coordinate is at an end, next to one, or anywhere.
i64 draw_position(const std::vector<i64>& shape, double edge_chance, Rng& rng) {
  i64 position = 0;
  for (const i64 extent : shape) {
    const i64 inset = std::min<i64>(extent - 1, rng.chance(0.7) ? 0 : rng.between(1, 7));
    const i64 edge = rng.chance(0.5) ? inset : extent - 1 - inset;
    position = position * extent + (rng.chance(edge_chance) ? edge : rng.between(0, extent - 1));
  }
  return position;
}

/// The element of [begin, end) that is furthest from the witness's, if it is further than `allowed`.
/// With no witness, the last one that still looks poisoned.
template <class T>
i64 most_suspect(const void* output, const std::string& witness, i64 begin, i64 end, double allowed) {
  const auto* actual = static_cast<const T*>(output);
  const auto* earlier = reinterpret_cast<const T*>(witness.data());
  T poisoned;
  std::memset(&poisoned, poison_byte, sizeof poisoned);
  if (!witness.empty() && std::memcmp(actual + begin, earlier + begin, (end - begin) * sizeof(T)) == 0) return -1;
  if constexpr (std::is_floating_point_v<T>) {
    // The compiler makes vector code of a block of fixed length, which matters for an output of gigabytes.
    constexpr i64 block = 1024;
    const auto has_nan = [&](const T* first) {
      int found = 0;
      for (i64 at = 0; at < block; ++at) found |= std::isnan(first[at]) ? 1 : 0;
      return found != 0;
    };
    while (witness.empty() && begin + block < end && !has_nan(actual + begin)) begin += block;
  }
  i64 worst = -1;
  for (i64 at = begin; at < end; ++at) {
    if (witness.empty()) {
      if (std::isnan(actual[at]) || actual[at] == poisoned) worst = at;
    } else if (actual[at] != earlier[at] && !(std::isnan(actual[at]) && std::isnan(earlier[at]))) {
      const double gap = std::abs(static_cast<double>(actual[at]) - static_cast<double>(earlier[at]));
      if (std::isnan(gap) || std::is_integral_v<T>) return at;
      if (gap > allowed) std::tie(worst, allowed) = std::pair(at, gap);
    }
  }
  return worst;
}

std::map<int, std::string> initial_contents(const Kernel& kernel) {
  std::map<int, std::string> contents;
  for (const int id : kernel.arguments()) {
    if (kernel.initial_contents_of(id) < 0) continue;
    contents[id].resize(kernel.tensors[id].bytes());
    fill(kernel.tensors[id], contents[id].data(), Pattern::small_integers, id);
  }
  return contents;
}

std::vector<const void*> data_for_reference(const Kernel& kernel, const std::vector<void*>& data,
                                            const std::map<int, std::string>& initial) {
  std::vector<const void*> all(data.begin(), data.end());
  for (const auto& [output, bytes] : initial) all[kernel.initial_contents_of(output)] = bytes.data();
  return all;
}

}  // namespace

Checker::Checker(const Kernel& kernel, const std::vector<void*>& data, double work, bool is_strict)
    : kernel_(kernel),
      data_(data),
      initial_(initial_contents(kernel)),
      most_work_(slow_work *
                 std::min(1.0, work / (is_strict ? strict_share * usual_check_work : usual_check_work))),
      reference_(kernel, data_for_reference(kernel, data, initial_), is_strict) {
  for (int id = 0; id < count_of(kernel.tensors); ++id) {
    if (kernel.tensors[id].role == Role::output) outputs_.push_back({id});
  }
  Rng rng(1);
  for (Output& output : outputs_) sample(output, reference_.work() + work / count_of(outputs_), rng);
  reference_.forget();
}

void Checker::sample(Output& output, double work_limit, Rng& rng) {
  const Tensor& tensor = kernel_.tensors[output.tensor];
  const i64 elements = tensor.elements();
  std::set<i64> taken;
  const auto take = [&](i64 position) {
    const Interval run = reference_.run_around(output.tensor, position);
    if (!taken.insert(run.low).second) return;
    for (i64 at = run.low; at <= run.high; ++at) output.samples.emplace_back(at, reference_.at(output.tensor, at));
  };
  const double sample_limit = (work_limit - reference_.work()) / work_per_sample;
  const auto affordable = [&] {
    return reference_.work() < work_limit && count_of(output.samples) < std::min(sample_limit, most_samples);
  };
  take(0);
  take(elements - 1);
  for (i64 draw = 0; (draw < fewest_runs && reference_.work() < most_work_) ||
                     (affordable() && draw < 2 * elements && count_of(output.samples) < elements);
       ++draw) {
    take(draw_position(tensor.shape, draw % 2 == 0 ? 0.7 : 0.1, rng));
  }
  for (i64 position = 0; position < elements && affordable(); ++position) take(position);

  output.samples.shrink_to_fit();

  std::vector<double> errors;
  errors.reserve(output.samples.size());
  for (const auto& [position, number] : output.samples) errors.push_back(number.error);
  const auto quartile = errors.begin() + count_of(errors) / 4;
  std::ranges::nth_element(errors, quartile);
  output.usual_error = std::isfinite(*quartile) ? *quartile : 0;
}

double Checker::decisiveness() const {
  double least = 1;
  for (const Output& output : outputs_) {
    const auto decisive = std::ranges::count_if(output.samples, [](const auto& sample) {
      return std::isfinite(sample.second.error) &&
             sample.second.error <= 1e-3 + 0.25 * std::abs(sample.second.real);
    });
    least = std::min(least, static_cast<double>(decisive) / count_of(output.samples));
  }
  return least;
}

bool Checker::is_exact() const {
  return std::ranges::all_of(outputs_, [](const Output& output) {
    return std::ranges::all_of(output.samples, [](const auto& sample) { return sample.second.error == 0; });
  });
}

bool Checker::is_slow() const { return reference_.work() > slow_work; }

size_t Checker::bytes() const {
  size_t total = 0;
  for (const Output& output : outputs_) total += std::span(output.samples).size_bytes() + output.witness.size();
  return total;
}

void Checker::poison_outputs() {
  for (const Output& output : outputs_)
    std::memset(data_[output.tensor], poison_byte, kernel_.tensors[output.tensor].bytes());
  for (const auto& [output, bytes] : initial_) std::memcpy(data_[output], bytes.data(), bytes.size());
}

std::vector<i64> Checker::suspects(const Output& output) const {
  const Tensor& tensor = kernel_.tensors[output.tensor];
  auto* search = with_element_type(tensor.type, []<class T>(T) { return &most_suspect<T>; });
  std::vector<i64> found;
  for (i64 segment = 0; segment < segments; ++segment) {
    const i64 begin = tensor.elements() * segment / segments;
    const i64 end = tensor.elements() * (segment + 1) / segments;
    if (const i64 at = search(data_[output.tensor], output.witness, begin, end, output.usual_error); at >= 0)
      found.push_back(at);
  }
  return found;
}

std::optional<std::string> Checker::judge(int id, i64 position, const Number& expected) const {
  const Tensor& tensor = kernel_.tensors[id];
  const Number actual = read_number(tensor.type, data_[id], position);
  if (expected.admits(actual, tensor.type)) return std::nullopt;
  std::vector<i64> indices(tensor.shape.size());
  for (int dim = count_of(indices) - 1; dim >= 0; position /= tensor.shape[dim--])
    indices[dim] = position % tensor.shape[dim];
  const std::string element = fmt::format("{}[{}]", tensor.name, fmt::join(indices, ", "));
  if (!is_float(tensor.type)) return fmt::format("{} is {}, not {}", element, actual.integer, expected.integer);
  return fmt::format("{} is {:.9g}, not {:.9g} within {:.2g}", element, actual.real, expected.real, expected.error);
}

std::optional<std::string> Checker::check() {
  std::vector<Output*> better_witnesses;
  for (Output& output : outputs_) {
    for (const auto& [position, expected] : output.samples) {
      if (auto fault = judge(output.tensor, position, expected)) return fault;
    }
    const Type type = kernel_.tensors[output.tensor].type;
    bool replace = output.witness.empty();
    for (const i64 position : suspects(output)) {
      const Number expected = reference_.at(output.tensor, position);
      if (auto fault = judge(output.tensor, position, expected)) return fault;
      replace = replace || !expected.admits(read_number(type, output.witness.data(), position), type);
    }
    if (replace && kernel_.tensors[output.tensor].bytes() < large_tensor_bytes) better_witnesses.push_back(&output);
  }
  for (Output* output : better_witnesses) {
    output->witness.assign(static_cast<const char*>(data_[output->tensor]),
                           kernel_.tensors[output->tensor].bytes());
  }
  return std::nullopt;
}

std::unique_ptr<Checker> fill_telling_inputs(const Kernel& kernel, const std::vector<void*>& data, bool real_values,
                                             std::optional<Pattern> held, double work) {
  std::unique_ptr<Checker> checker;
  const auto try_pattern = [&](Pattern pattern) {
    if (std::exchange(held, pattern) != pattern) fill_inputs(kernel, data, pattern);
    checker = std::make_unique<Checker>(kernel, data, work);
    return checker->decisiveness();
  };
  // Inputs that make the results NaN, or drown them in rounding, would let anything pass.
  const std::vector<Pattern> patterns = patterns_for(kernel, real_values);
  std::vector<double> scores;
  while (scores.size() < patterns.size() && (scores.empty() || scores.back() < 0.8))
    scores.push_back(try_pattern(patterns[scores.size()]));
  if (const auto best = std::ranges::max_element(scores); best + 1 != scores.end())
    try_pattern(patterns[best - scores.begin()]);
  return checker;
}

std::unique_ptr<Checker> add_extreme_inputs(const Kernel& kernel, const std::vector<void*>& data, double work) {
  // In both operands of a product, they would leave no element with a known value.
  int largest = -1;
  for (const int id : kernel.arguments()) {
    const Tensor& tensor = kernel.tensors[id];
    if (tensor.role != Role::input) continue;
    if (!is_float(tensor.type)) {
      add_extremes(tensor, data[id]);
    } else if (largest < 0 || tensor.elements() > kernel.tensors[largest].elements()) {
      largest = id;
    }
  }
  if (largest >= 0) add_extremes(kernel.tensors[largest], data[largest]);
  return std::make_unique<Checker>(kernel, data, strict_share * work, true);
}

}  // namespace hone

#include "kernel/check/inputs.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>
#include <span>

#include "kernel/check/element_types.h"
#include "kernel/check/number.h"
#include "kernel/check/reference.h"
#include "support/ranges.h"
#include "support/rng.h"

namespace hone {
namespace {

template <class T>
void fill_as(void* elements, i64 count, u64 seed, const auto& draw) {
  // One multiplication a value, since tensors can be large. The high half of the state is the random one.
  std::linear_congruential_engine<u64, 6364136223846793005U, 1442695040888963407U, 0> engine(
      std::mt19937_64{seed}());
  // Copying is far quicker still. The period is a prime, so no stride or tile falls in with it.
  constexpr i64 period = 1'000'003;
  auto* values = static_cast<T*>(elements);
  for (T& element : std::span(values, std::min(count, period))) element = static_cast<T>(draw(engine() >> 32));
  for (i64 start = period; start < count; start += period)
    std::copy_n(values, std::min(period, count - start), values + start);
}

void fill_with_runs(const Tensor& tensor, char* elements, u64 seed) {
  // A prime, so that the runs' ends fall everywhere in a tile.
  constexpr i64 run_length = 50'021;
  // Most faults show at the ends, so every element there has a value of its own.
  constexpr i64 varied_length = 5000;
  // With terms of up to 9, their sum is then exact in `f32`.
  constexpr double most_set = 1.2e6;
  const i64 count = tensor.elements();
  const i64 size = bytes_of(tensor.type);
  // All tensors have their zeros in the same places, or their products would be nothing but zeros.
  Rng places(0);
  Rng values(seed);
  for (i64 start = 0, length = 0; start < count; start += length) {
    const bool is_varied = start < varied_length || start >= count - varied_length;
    length = is_varied ? 1 : std::min(run_length, count - varied_length - start);
    const i64 value = is_varied || places.chance(most_set / static_cast<double>(count)) ? values.between(-3, 3) : 0;
    char* run = elements + start * size;
    write_number(tensor.type, static_cast<double>(value), value, run);
    for (i64 done = 1; done < length; done *= 2)
      std::memcpy(run + done * size, run, std::min(done, length - done) * size);
  }
}

i64 within(u64 bits, i64 amplitude) { return static_cast<i64>(bits * (2 * amplitude + 1) >> 32) - amplitude; }

/// With larger factors, the bound on a recurrence's error would grow at each step, and soon admit anything.
void damp_recurrence(const Kernel& kernel, const Tensor& sum, const std::vector<void*>& data) {
  const double terms = sum.points() / static_cast<double>(sum.elements());
  for (const int id : tensors_read(sum.body)) {
    const Tensor& tensor = kernel.tensors[id];
    if (tensor.body || tensor.role == Role::state || !is_float(tensor.type)) continue;
    fill(tensor, data[id], Pattern::reals, id);
    for (i64 at = 0; at < tensor.elements(); ++at) {
      write_number(tensor.type, read_number(tensor.type, data[id], at).real / terms, 0,
                   static_cast<char*>(data[id]) + at * bytes_of(tensor.type));
    }
  }
}

/// Other integers would nearly all fall outside the tensor, and leave nothing to check.
void aim_scatter(const Kernel& kernel, const Tensor& scattered, const std::vector<void*>& data) {
  for (size_t dim = 0; const Expr& subscript : subscripts_of(*scattered.body->args[0])) {
    const i64 extent = scattered.shape[dim++];
    for (const int id : tensors_read(subscript)) {
      const Tensor& tensor = kernel.tensors[id];
      if (tensor.body || tensor.role == Role::state || is_float(tensor.type) || tensor.is_bool) continue;
      Rng rng(id);
      // After the first, some are just outside.
      for (i64 at = 0; at < tensor.elements(); ++at) {
        write_number(tensor.type, 0, at == 0 ? extent / 2 : rng.between(-1, extent),
                     static_cast<char*>(data[id]) + at * bytes_of(tensor.type));
      }
    }
  }
}

}  // namespace

std::vector<Pattern> patterns_for(const Kernel& kernel, bool real_values) {
  const auto is_long = [](const Tensor& tensor) {
    return tensor.reducer != Reducer::prod && is_long_reduction(tensor);
  };
  if (std::ranges::any_of(kernel.tensors, is_long)) return {Pattern::runs};
  if (std::ranges::any_of(kernel.tensors, [](const Tensor& tensor) { return tensor.recurrence >= 0; }))
    return {Pattern::reals};
  if (real_values) return {Pattern::reals, Pattern::positive_reals};
  double longest_sum = 0;
  bool has_product = false;
  bool has_extreme = false;
  for (const Tensor& tensor : kernel.tensors) {
    if (tensor.reducer == Reducer::sum)
      longest_sum = std::max(longest_sum, tensor.points() / static_cast<double>(tensor.elements()));
    has_product = has_product || tensor.reducer == Reducer::prod;
    has_extreme = has_extreme || is_extremum(tensor.reducer);
  }
  Pattern first = has_extreme && longest_sum == 0 ? Pattern::wide_integers : Pattern::small_integers;
  if (has_product || longest_sum > 2e6) first = Pattern::signs;
  return {first, Pattern::reals, Pattern::positive_reals};
}

void fill(const Tensor& tensor, void* elements, Pattern pattern, u64 seed) {
  if (pattern == Pattern::runs) return fill_with_runs(tensor, static_cast<char*>(elements), seed);
  const i64 widest = is_half(tensor.type) ? 250 : 100'000;
  const auto real = [=](u64 bits) -> double {
    const double unit = static_cast<double>(bits) * 0x1p-32;
    switch (pattern) {
      case Pattern::small_integers: return static_cast<double>(within(bits, 3));
      case Pattern::signs: return unit < 0.5 ? -1 : 1;
      case Pattern::wide_integers: return static_cast<double>(within(bits, widest));
      case Pattern::reals: return 2 * unit - 1;
      case Pattern::positive_reals:
      case Pattern::runs: break;
    }
    return unit + 0.5;
  };
  const auto integer = [&](u64 bits) -> i64 {
    if (tensor.is_bool) return static_cast<i64>(bits >> 31);
    // An even factor soon makes a wrapped product 0.
    const i64 odd = pattern == Pattern::signs ? 1 : 0;
    if (pattern == Pattern::positive_reals) return 1 + static_cast<i64>(bits >> 26);
    const bool wide = pattern == Pattern::wide_integers || pattern == Pattern::reals || bytes_of(tensor.type) == 1;
    return within(bits, wide ? 1'000'000'000 : 20) | odd;
  };
  with_element_type(tensor.type, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      fill_as<T>(elements, tensor.elements(), seed, integer);
    } else if constexpr (std::is_floating_point_v<T>) {
      fill_as<T>(elements, tensor.elements(), seed, real);
    } else {
      fill_as<T>(elements, tensor.elements(), seed,
                 [&](u64 bits) { return T{half_bits(tensor.type, real(bits))}; });
    }
  });
}

void fill_inputs(const Kernel& kernel, const std::vector<void*>& data, Pattern pattern) {
  for (const int id : kernel.arguments()) {
    if (!kernel.tensors[id].body) fill(kernel.tensors[id], data[id], pattern, id);
  }
  for (const Tensor& tensor : kernel.tensors) {
    if (is_scatter(tensor.body)) aim_scatter(kernel, tensor, data);
    if (tensor.recurrence >= 0 && tensor.reducer == Reducer::sum) damp_recurrence(kernel, tensor, data);
  }
}

void add_extremes(const Tensor& tensor, void* elements) {
  const Type type = tensor.type;
  const i64 count = tensor.elements();
  const auto set = [&](i64 at, double real, i64 integer = 0) {
    if (at >= 0 && at < count)
      write_number(type, real, integer, static_cast<char*>(elements) + at * bytes_of(type));
  };
  if (!is_float(type)) {
    set(count - 1, 0, highest_of(type));
    return set(0, 0, lowest_of(type));
  }
  // With too few rows, single elements take their place.
  constexpr i64 changed_rows = 5;
  const i64 row = !tensor.shape.empty() && count / tensor.shape.back() > changed_rows ? tensor.shape.back() : 1;
  const double large = std::cbrt(largest_finite(type));
  set(count - 2 * row, HUGE_VAL);
  set(count - 1 - row / 2, NAN);
  set(3 * row - 1, -HUGE_VAL);
  for (i64 at = 0; at < row; ++at) {
    set(at, -largest_finite(type));
    set(row + at, large * (static_cast<double>(at % 7) - 2.9));
  }
}

}  // namespace hone

#pragma once

#include <algorithm>
#include <functional>
#include <numeric>
#include <vector>

#include "support/arithmetic.h"

/// The standard algorithms, and the few that C++20 lacks. Each visits the items once, in order. A `function` may
/// also be a pointer to a member.
namespace hone {

auto mapped(auto&& items, const auto& function) {
  std::vector<std::decay_t<decltype(std::invoke(function, *std::begin(items)))>> results;
  results.reserve(std::size(items));
  for (auto&& item : items) results.push_back(std::invoke(function, item));
  return results;
}

template <class T>
std::vector<T> filtered(std::vector<T> items, const auto& keep) {
  std::erase_if(items, [&](const T& item) { return !keep(item); });
  return items;
}

/// 0, 1, ... `count` - 1.
template <class T = int>
std::vector<T> numbers_below(int count) {
  std::vector<T> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

bool contains(const auto& items, const auto& value) { return std::ranges::find(items, value) != std::end(items); }

bool is_position(i64 position, const auto& items) { return position >= 0 && position < count_of(items); }

template <class T>
void append_all(std::vector<T>& into, std::vector<T> more) {
  std::ranges::move(more, std::back_inserter(into));
}

template <class Sum = double>
Sum sum_of(const auto& items, const auto& function) {
  Sum sum = 0;
  for (const auto& item : items) sum += static_cast<Sum>(std::invoke(function, item));
  return sum;
}

/// Throws std::overflow_error.
template <class Items = std::vector<i64>, class Function = std::identity>
i64 product_of(const Items& items, const Function& function = {}) {
  i64 product = 1;
  for (const auto& item : items) product = checked_mul(product, std::invoke(function, item));
  return product;
}

}  // namespace hone

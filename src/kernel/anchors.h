#pragma once

#include <map>

#include "kernel/ir/kernel.h"

/// Chooses the values of run-time sizes at which a kernel is tuned, timed and checked.
namespace hone {

/// The values that matter most to the user, by the name of the size.
using TypicalSizes = std::map<std::string, std::vector<i64>>;

constexpr size_t most_anchors = 8;

/// The few values at which schedules are searched for, from the least work up. Throws InputError if a typical value
/// is outside its range.
std::vector<SizeValues> anchors_of(const std::vector<RunTimeSize>& sizes, const TypicalSizes& typical);

/// A point on the path from the lowest sizes, at 0, to the highest, at 1. They grow geometrically.
SizeValues sizes_along(const std::vector<RunTimeSize>& sizes, double share);

/// Where the leading schedules are timed: the anchors, and points on the path at which a call takes at most about
/// `longest_seconds`. Each has more work than the one before.
std::vector<SizeValues> sizes_to_time(const Kernel& kernel, const std::vector<SizeValues>& anchors,
                                      double longest_seconds);
/// Consecutive small sizes, which between them give the tails of a register tile their different sizes.
std::vector<SizeValues> sizes_with_tails(const Kernel& kernel);
/// Both ends of the range, and the sizes on the two sides of each amount of work.
std::vector<SizeValues> sizes_at_edges(const Kernel& kernel, const std::vector<i64>& thresholds);

/// Roughly what a tuned call at those sizes takes on a few cores. It needs no schedule.
double seconds_by_work(const Kernel& kernel, const SizeValues& values);

/// The name that a model's dimension has as a size, in the kernel language, C and Python.
std::string size_identifier(std::string name);

}  // namespace hone

#include "kernel/anchors.h"

#include <cmath>
#include <regex>

#include "support/errors.h"
#include "support/ranges.h"

namespace hone {
namespace {

/// A schedule stays near the best while the work changes by about this factor.
constexpr double work_for_each_anchor = 4;
constexpr int most_spread_anchors = 4;
constexpr int timed_points = 12;
/// As many as a vector has lanes on the widest x86.
constexpr int tail_points = 16;
/// Checking the tails may take so long for each call.
constexpr double longest_tail_seconds = 5e-3;
/// Two cores of a recent x86, in f32.
constexpr double usual_flops = 1e11;
constexpr double usual_bytes_per_second = 2e10;

double logarithmic_span(const RunTimeSize& size) {
  return std::log(static_cast<double>(size.range.high) / static_cast<double>(size.range.low));
}

void keep_distinct(std::vector<SizeValues>& points) {
  std::ranges::sort(points);
  points.erase(std::ranges::unique(points).begin(), points.end());
}

/// With several lists, the nth values of all go together, and a shorter list is stretched.
std::vector<SizeValues> typical_anchors(const std::vector<RunTimeSize>& sizes, const TypicalSizes& typical) {
  std::vector<std::vector<i64>> lists(sizes.size());
  size_t count = 0;
  for (const auto& [name, values] : typical) {
    const auto size = std::ranges::find(sizes, size_identifier(name),
                                        [](const RunTimeSize& each) { return size_identifier(each.name); });
    if (size == sizes.end()) continue;
    if (values.empty() || values.size() > most_anchors)
      throw input_error("--typical {}: give 1 to {} values", name, most_anchors);
    for (const i64 value : values) {
      if (value < size->range.low || value > size->range.high)
        throw input_error("--typical {}: {} is outside {}..{}", name, value, size->range.low, size->range.high);
    }
    std::ranges::sort(lists[size - sizes.begin()] = values);
    count = std::max(count, values.size());
  }
  std::vector<SizeValues> anchors;
  for (size_t nth = 0; nth < count; ++nth) {
    SizeValues& anchor =
        anchors.emplace_back(sizes_along(sizes, (static_cast<double>(nth) + 0.5) / static_cast<double>(count)));
    for (size_t at = 0; at < sizes.size(); ++at) {
      if (!lists[at].empty()) anchor[at] = lists[at][nth * lists[at].size() / count];
    }
  }
  return anchors;
}

}  // namespace

SizeValues sizes_along(const std::vector<RunTimeSize>& sizes, double share) {
  return mapped(sizes, [&](const RunTimeSize& size) {
    // The first of several is usually a batch, which is most often small, so it lags behind.
    const double own = sizes.size() > 1 && &size == sizes.data() ? share * share : share;
    const double value = static_cast<double>(size.range.low) * std::exp(own * logarithmic_span(size));
    return std::clamp<i64>(std::llround(value), size.range.low, size.range.high);
  });
}

std::vector<SizeValues> anchors_of(const std::vector<RunTimeSize>& sizes, const TypicalSizes& typical) {
  std::vector<SizeValues> anchors = typical_anchors(sizes, typical);
  if (anchors.empty()) {
    const int count = std::min(most_spread_anchors, 1 + static_cast<int>(sum_of(sizes, logarithmic_span) /
                                                                         std::log(work_for_each_anchor)));
    for (int nth = 0; nth < count; ++nth) anchors.push_back(sizes_along(sizes, (nth + 0.6) / count));
    // One row has no reuse, and so wants a schedule of its own.
    if (count > 1 && contains(sizes_along(sizes, 0), 1)) anchors[0] = sizes_along(sizes, 0);
  }
  keep_distinct(anchors);
  return anchors;
}

std::vector<SizeValues> sizes_to_time(const Kernel& kernel, const std::vector<SizeValues>& anchors,
                                      double longest_seconds) {
  const auto work_of = [work = kernel.work()](const SizeValues& values) { return value_at(work, values); };
  const auto add = [&](std::vector<SizeValues>& points, const SizeValues& point, double least_ratio) {
    const auto is_near = [&](const SizeValues& other) {
      const auto [less, more] = std::minmax({work_of(point), work_of(other)});
      return static_cast<double>(more) <= least_ratio * static_cast<double>(less);
    };
    if (std::ranges::none_of(points, is_near)) points.push_back(point);
  };
  // The times of nearer points would say little more.
  constexpr double least_ratio = 1.25;
  std::vector<SizeValues> points;
  for (const SizeValues& anchor : anchors) add(points, anchor, 1);
  for (int nth = 0; nth < timed_points && count_of(points) < timed_points + most_spread_anchors; ++nth) {
    const SizeValues point = sizes_along(kernel.sizes, nth / (timed_points - 1.0));
    if (seconds_by_work(kernel, point) <= longest_seconds) add(points, point, least_ratio);
  }
  std::ranges::sort(points, {}, work_of);
  return points;
}

std::vector<SizeValues> sizes_with_tails(const Kernel& kernel) {
  // After a strided window, a length changes only with every few values of its size. The step is a prime.
  bool is_strided = false;
  for (const Tensor& tensor : kernel.tensors) {
    for (const Axis& axis : tensor.axes) {
      const Index length = axis.length();
      is_strided =
          is_strided || std::ranges::count(length.terms(), Index::Term::Kind::quotient, &Index::Term::kind) > 0;
    }
  }
  const i64 step = is_strided ? 11 : 1;
  std::vector<SizeValues> points;
  for (i64 nth = 0; nth < tail_points; ++nth) {
    SizeValues& point = points.emplace_back(mapped(kernel.sizes, [&](const RunTimeSize& size) {
      return size.range.low + (tail_points + nth) * step % (size.range.high - size.range.low + 1);
    }));
    if (point.size() > 1 && seconds_by_work(kernel, point) > longest_tail_seconds)
      point[0] = std::min(kernel.sizes[0].range.low + nth % 2, kernel.sizes[0].range.high);
  }
  keep_distinct(points);
  return points;
}

std::vector<SizeValues> sizes_at_edges(const Kernel& kernel, const std::vector<i64>& thresholds) {
  const Index work = kernel.work();
  std::vector<SizeValues> points{sizes_along(kernel.sizes, 0), sizes_along(kernel.sizes, 1)};
  for (const i64 threshold : thresholds) {
    double below = 0;
    double above = 1;
    for (int bit = 0; bit < std::numeric_limits<double>::digits; ++bit) {
      const double middle = (below + above) / 2;
      (value_at(work, sizes_along(kernel.sizes, middle)) < threshold ? below : above) = middle;
    }
    points.insert(points.end(), {sizes_along(kernel.sizes, below), sizes_along(kernel.sizes, above)});
  }
  keep_distinct(points);
  return points;
}

double seconds_by_work(const Kernel& kernel, const SizeValues& values) {
  const Kernel fixed = kernel.sizes.empty() ? kernel : kernel.at(values);
  const double bytes = sum_of(fixed.arguments(), [&](int id) { return fixed.tensors[id].bytes(); });
  return std::max(fixed.flop() / usual_flops, bytes / usual_bytes_per_second);
}

std::string size_identifier(std::string name) {
  // These are the names in a model's kernels, and the language's own.
  static const std::regex taken(R"([ikTWX]?\d+|\d.*|Y|and|or|not|)");
  name.resize(std::min<size_t>(name.size(), limits::name_length / 2));
  std::ranges::replace_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  return std::regex_match(name, taken) ? "size_" + name : name;
}

}  // namespace hone

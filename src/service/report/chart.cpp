#include "service/report/chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

namespace hone::chart {
namespace {

constexpr double width = 520;
constexpr double height = 300;
constexpr double left = 76;
constexpr double right = width - 24;
constexpr double top = 10;
constexpr double bottom = height - 42;
constexpr double names_width = 150;
constexpr double row_height = 26;

std::string text_at(double x, double y, std::string_view anchor, std::string_view text) {
  return fmt::format(R"(<text x="{:.0f}" y="{:.0f}" text-anchor="{}">{}</text>)", x, y, anchor, escaped(text));
}

std::string framed(double tall, std::string_view description, const std::string& marks) {
  return fmt::format(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="{}">{}</svg>)", width, tall,
                     escaped(description), marks);
}

std::string horizontal_axis(const Scale& scale, double from, double down_to) {
  std::string marks = text_at((from + right) / 2, down_to + 36, "middle", scale.title);
  for (const double tick : scale.ticks()) {
    const double x = std::lerp(from, right, scale.share(tick));
    marks += fmt::format(R"(<path class="grid" d="M{:.0f} {}V{}"/>)", x, top, down_to);
    marks += text_at(x, down_to + 17, "middle", scale.label(tick));
  }
  return marks;
}

/// A long name keeps its end, which is what tells one device from the next.
std::string row_name(std::string_view name, double y) {
  constexpr size_t longest = 21;
  const std::string shown =
      name.size() > longest ? fmt::format("…{}", name.substr(name.size() - longest + 1)) : std::string(name);
  return fmt::format("<g><title>{}</title>{}</g>", escaped(name), text_at(names_width - 8, y + 14, "end", shown));
}

}  // namespace

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char letter : text) {
    const bool is_markup = std::string_view("<>&\"'").find(letter) != std::string_view::npos;
    safe += is_markup ? fmt::format("&#{};", static_cast<int>(letter)) : std::string(1, letter);
  }
  return safe;
}

double Scale::share(double value) const {
  const double part = logarithmic ? std::log(value / low) / std::log(high / low) : (value - low) / (high - low);
  return std::isfinite(part) ? std::clamp(part, 0.0, 1.0) : 0;
}

std::vector<double> Scale::ticks() const {
  constexpr size_t most = 7;
  std::vector<double> round;
  if (!(high > low) || !std::isfinite(high / (logarithmic ? low : 1))) return round;
  if (logarithmic && high > 8 * low) {
    const double decades = std::log10(high / low);
    const int stride = static_cast<int>(std::ceil(decades / most));
    for (int power = static_cast<int>(std::floor(std::log10(low))); power <= std::log10(high); power += stride) {
      for (const double digit : {1, 2, 5}) {
        const double value = digit * std::pow(10, power);
        if (value >= low && value <= high && (digit == 1 || decades < 2.4)) round.push_back(value);
      }
    }
    return round;
  }
  const double unit = std::pow(10, std::floor(std::log10((high - low) / most)));
  double step = unit;
  for (const double digit : {2, 5, 10}) step = (high - low) / step > most - 1 ? digit * unit : step;
  const double first = std::ceil(low / step);
  while (round.size() < most && (first + static_cast<double>(round.size())) * step <= high)
    round.push_back((first + static_cast<double>(round.size())) * step);
  return round;
}

Plot::Plot(Scale x, Scale y) : x_(std::move(x)), y_(std::move(y)), marks_(horizontal_axis(x_, left, bottom)) {
  for (const double tick : y_.ticks()) {
    const double at = place({x_.low, tick}).y;
    marks_ += fmt::format(R"(<path class="grid" d="M{} {:.0f}H{}"/>)", left, at, right);
    marks_ += text_at(left - 6, at + 4, "end", y_.label(tick));
  }
  marks_ += fmt::format(R"svg(<g transform="rotate(-90)">{}</g>)svg",
                        text_at(-(top + bottom) / 2, 12, "middle", y_.title));
}

Point Plot::place(Point point) const {
  return {std::lerp(left, right, x_.share(point.x)), std::lerp(bottom, top, y_.share(point.y))};
}

void Plot::dots(const std::vector<Point>& points, std::string_view style) {
  std::set<std::pair<long, long>> cells;
  std::string path;
  for (const Point& point : points) {
    const Point at = place(point);
    if (cells.emplace(std::lround(at.x / 3), std::lround(at.y / 3)).second)
      path += fmt::format("M{:.0f} {:.0f}h0", at.x, at.y);
  }
  marks_ += fmt::format(R"(<path class="dots {}" d="{}"/>)", style, path);
}

void Plot::line(const std::vector<Point>& points, std::string_view style) {
  std::string path;
  for (const Point& point : points)
    path += fmt::format("{}{:.1f} {:.1f}", path.empty() ? 'M' : 'L', place(point).x, place(point).y);
  marks_ += fmt::format(R"(<path class="line {}" d="{}"/>)", style, path);
}

void Plot::mark(Point point, std::string_view text) {
  const Point at = place(point);
  const bool leftwards = at.x > width / 2;
  marks_ += fmt::format(R"(<circle cx="{:.0f}" cy="{:.0f}" r="5"/>)", at.x, at.y);
  marks_ += text_at(at.x + (leftwards ? -8 : 8), at.y + 24, leftwards ? "end" : "start", text);
}

std::string Plot::svg(std::string_view description) const { return framed(height, description, marks_); }

std::string bars(const std::vector<Bar>& bars, std::string_view description) {
  double longest = 1e-300;
  for (const Bar& bar : bars) longest = std::max(longest, bar.value);
  std::string marks;
  double y = top;
  for (const Bar& bar : bars) {
    const double length = (right - names_width - 70) * bar.value / longest;
    marks += row_name(bar.name, y) + text_at(names_width + length + 6, y + 14, "start", bar.label);
    marks += fmt::format(R"(<rect x="{}" y="{}" width="{:.1f}" height="19"/>)", names_width, y, length);
    y += row_height;
  }
  return framed(y + 4, description, marks);
}

std::string strips(const std::vector<std::pair<std::string, std::vector<double>>>& rows, const Scale& scale,
                   std::string_view description) {
  const double end = top + row_height * static_cast<double>(rows.size());
  std::string marks = horizontal_axis(scale, names_width, end);
  double y = top;
  for (const auto& [name, shares] : rows) {
    marks += row_name(name, y);
    const double each = (right - names_width) / static_cast<double>(shares.size());
    for (double x = names_width; const double share : shares) {
      if (share > 0.005) {
        marks += fmt::format(R"(<rect x="{:.2f}" y="{}" width="{:.2f}" height="19" opacity="{:.2f}"/>)", x, y, each,
                             std::min(share, 1.0));
      }
      x += each;
    }
    y += row_height;
  }
  return framed(end + 42, description, marks);
}

}  // namespace hone::chart

#pragma once

#include <functional>
#include <string>
#include <vector>

/// SVG plots. The page's style sheet colours them, by the classes of their marks.
namespace hone::chart {

std::string escaped(std::string_view text);

struct Point {
  double x = 0;
  double y = 0;
};

struct Scale {
  std::string title;
  double low = 0;
  double high = 1;
  bool logarithmic = false;
  std::function<std::string(double)> label;

  /// Round values.
  std::vector<double> ticks() const;
  /// From 0 at its low end to 1.
  double share(double value) const;
};

class Plot {
 public:
  Plot(Scale x, Scale y);

  /// Points that would cover each other are drawn once, so any number of them stays small.
  void dots(const std::vector<Point>& points, std::string_view style);
  void line(const std::vector<Point>& points, std::string_view style);
  void mark(Point point, std::string_view text);
  std::string svg(std::string_view description) const;

 private:
  Point place(Point point) const;

  Scale x_;
  Scale y_;
  std::string marks_;
};

struct Bar {
  std::string name;
  double value = 0;
  std::string label;
};
std::string bars(const std::vector<Bar>& bars, std::string_view description);

/// A row for each name, shaded by its shares from 0 to 1, which cover equal stretches of the scale.
std::string strips(const std::vector<std::pair<std::string, std::vector<double>>>& rows, const Scale& scale,
                   std::string_view description);

}  // namespace hone::chart

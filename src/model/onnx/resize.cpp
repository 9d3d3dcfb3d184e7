#include <cmath>

#include "model/onnx/operation.h"

namespace hone::model {
namespace {

constexpr double most_taps = 1 << 24;

/// Resizes one axis after another. Which elements make up each result, and by what weights, is worked out here.
class Resizer {
 public:
  explicit Resizer(Operation& op)
      : op_(op),
        mode_(op.choice("mode", {"nearest", "linear", "cubic"})),
        coordinates_(op.state.opset < 11
                         ? "asymmetric"
                         : op.choice("coordinate_transformation_mode",
                                     {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                      "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
        rounding_(op.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
        cubic_(op.real("cubic_coeff_a", -0.75)),
        outside_(op.real("extrapolation_value", 0)),
        antialias_(op.integer("antialias", 0) != 0),
        excludes_outside_(op.integer("exclude_outside", 0) != 0) {}

  int run() {
    if (!are_fixed(op_.lengths())) return repeat_elements();
    const std::vector<Line> all = lines();
    Shape shape = op_.shape();
    for (const Line& line : all) shape[line.axis] = saturate_to(Type::i64, line.after);
    // Whatever the scales are, ONNX Runtime and PyTorch copy a tensor that keeps its shape.
    if (shape == op_.shape() && !crops()) return op_.input(0);
    if (product_of(shape) == 0)
      return op_.graph.define(lengths_of(shape), [&](const Indices&) { return make_integer(op_.type(), 0); });
    int result = op_.input(0);
    for (const Line& line : all) {
      // When they smooth, they do the same for each axis.
      const bool is_scaled = line.after != line.before || (line.scale() != 1 && !antialias_);
      if (is_scaled || line.start != 0 || line.end != 1) result = resize(result, line);
    }
    return result;
  }

 private:
  struct Line {
    int axis = 0;
    double before = 0;
    double after = 0;
    double up = 1;  ///< The scale is `up / down`, which is kept as a fraction so that whole positions stay whole.
    double down = 1;
    double start = 0;  ///< These two crop it.
    double end = 1;

    double scale() const { return down == 0 ? 1 : up / down; }
  };

  bool crops() const { return coordinates_ == "tf_crop_and_resize"; }
  bool by_size() const { return op_.has(3) && product_of(op_.shape(3)) > 0; }

  /// The tables below are for fixed sizes. To repeat each element a whole number of times needs none.
  int repeat_elements() {
    const std::vector<int> axes = Operation::axes(op_.integers("axes", numbers_below<i64>(op_.rank())), op_.rank());
    const bool rounds_down = coordinates_ == "asymmetric"
                                 ? rounding_ == "floor" || op_.state.opset < 11
                                 : coordinates_.ends_with("half_pixel") && rounding_.starts_with("round");
    const bool stretches =
        op_.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"}) == "stretch";
    const Lengths wanted = by_size() ? op_.known_lengths(3) : Lengths();
    const std::vector<double> scales =
        by_size() ? std::vector<double>() : op_.known_reals(op_.state.opset < 11 ? 1 : 2);
    require(wanted.size() + scales.size() == axes.size(), "its scales or sizes do not fit {} axes", axes.size());
    Lengths lengths = op_.lengths();
    Shape factors(lengths.size(), 1);
    for (size_t at = 0; at < axes.size(); ++at) {
      const Index factor = by_size() ? exact_quotient(wanted[at], lengths[axes[at]]).value_or(0)
                           : scales[at] == std::trunc(scales[at]) ? saturate_to(Type::i32, scales[at])
                                                                  : 0;
      require(mode_ == "nearest" && rounds_down && stretches && factor.is_constant() && factor.constant() > 0,
              "with a size that has a range, it can only repeat the nearest element a whole number of times");
      lengths[axes[at]] = lengths[axes[at]] * (factors[axes[at]] = factor.constant());
    }
    return op_.graph.define(lengths, [&](Indices at) {
      for (size_t dim = 0; dim < at.size(); ++dim) at[dim] = at[dim] / factors[dim];
      return op_.graph.read(op_.input(0), at);
    });
  }

  std::vector<Line> lines() {
    const std::vector<int> axes = Operation::axes(op_.integers("axes", numbers_below<i64>(op_.rank())), op_.rank());
    const std::string policy = op_.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
    const std::vector<double> given = op_.known_reals(op_.state.opset < 11 ? 1 : by_size() ? 3 : 2);
    const std::vector<double> region = crops() && op_.has(1) && product_of(op_.shape(1)) > 0
                                           ? op_.known_reals(1)
                                           : joined(std::vector(axes.size(), 0.0), std::vector(axes.size(), 1.0));
    require(given.size() == axes.size() && region.size() == 2 * axes.size(),
            "its scales, sizes or region do not fit {} axes", axes.size());
    std::vector<Line> lines;
    for (size_t at = 0; at < axes.size(); ++at) {
      const auto before = static_cast<double>(op_.shape()[axes[at]]);
      // Scales are `f32`, and so is their product with a size: 0.7 of 20 is 14.
      const float scaled = static_cast<float>(before) * static_cast<float>(given[at]);
      lines.push_back({axes[at], before, by_size() ? given[at] : std::floor(scaled), given[at],
                       by_size() ? before : 1, region[at], region[at + axes.size()]});
    }
    if (!by_size() || policy == "stretch" || lines.empty()) return lines;
    const Line chosen = policy == "not_larger" ? std::ranges::min(lines, {}, &Line::scale)
                                               : std::ranges::max(lines, {}, &Line::scale);
    for (Line& line : lines) {
      std::tie(line.up, line.down) = std::pair(chosen.up, chosen.down);
      line.after = std::floor(line.before * line.up / line.down + 0.5);
    }
    return lines;
  }

  template <class Real>
  Real source_in(Real x, const Line& line) const {
    const auto real = [](double value) { return static_cast<Real>(value); };
    const auto unscaled = [&](Real position) { return position * real(line.down) / real(line.up); };
    const Real half = 0.5;
    const Real last = real(line.before - 1);
    const Real steps = real(line.after - 1);
    if (coordinates_ == "asymmetric") return unscaled(x);
    if (coordinates_ == "tf_half_pixel_for_nn") return unscaled(x + half);
    if (coordinates_ == "align_corners") return steps == 0 ? 0 : x * last / steps;
    if (coordinates_ == "pytorch_half_pixel" && steps == 0) return 0;
    if (coordinates_ == "half_pixel_symmetric")
      return (real(line.before) - unscaled(real(line.after))) * half + unscaled(x + half) - half;
    if (!crops()) return unscaled(x + half) - half;
    if (steps == 0) return half * (real(line.start) + real(line.end)) * last;
    return real(line.start) * last + x * (real(line.end) - real(line.start)) * last / steps;
  }

  /// Sizes are exact, and so are the positions that follow from them. A scale or a region is an `f32` that stands
  /// for a decimal, and arithmetic in that type lands on the positions that were meant.
  double source_of(i64 place, const Line& line) const {
    return by_size() && !crops() ? source_in(static_cast<double>(place), line)
                                 : source_in(static_cast<float>(place), line);
  }

  double nearest_to(double source, const Line& line) const {
    if (op_.state.opset < 11) return line.scale() < 1 ? std::ceil(source) : std::floor(source);
    if (rounding_ == "floor" || rounding_ == "round_prefer_ceil")
      return std::floor(rounding_ == "floor" ? source : source + 0.5);
    return std::ceil(rounding_ == "ceil" ? source : source - 0.5);
  }

  double weight_at(double distance) const {
    if (mode_ == "linear") return std::max(0.0, 1 - distance);
    if (distance <= 1) return ((cubic_ + 2) * distance - (cubic_ + 3)) * distance * distance + 1;
    return distance < 2 ? cubic_ * (((distance - 5) * distance + 8) * distance - 4) : 0;
  }

  int resize(int id, const Line& line) {
    const bool is_nearest = mode_ == "nearest";
    // To shrink without aliases, the filter is widened.
    const double narrowing = antialias_ ? std::min(line.scale(), 1.0) : 1;
    const double radius = std::ceil((mode_ == "cubic" ? 2 : 1) / narrowing);
    require(line.after >= 1 && line.before >= 1 && line.after * radius < most_taps,
            "an axis of {} cannot be resized to {}", line.before, line.after);
    require(is_nearest || is_float(op_.type()), "it needs floats to interpolate");
    const auto count = static_cast<i64>(line.after);
    const i64 taps = is_nearest ? 1 : 2 * static_cast<i64>(radius);
    Shape firsts;
    std::vector<double> weights;
    std::vector<std::uint8_t> cropped;
    for (i64 place = 0; place < count; ++place) {
      const double source = source_of(place, line);
      cropped.push_back(crops() && (source < 0 || source > line.before - 1) ? 1 : 0);
      const double first = is_nearest ? nearest_to(source, line) : std::floor(source) - radius + 1;
      firsts.push_back(saturate_to(Type::i32, first));
      for (i64 tap = 0; tap < taps; ++tap) {
        const double at = first + static_cast<double>(tap);
        weights.push_back(
            excludes_outside_ && (at < 0 || at >= line.before) ? 0 : weight_at(std::abs(at - source) * narrowing));
      }
      const double total = std::reduce(weights.end() - taps, weights.end());
      for (double& weight : std::span(weights).last(taps)) weight = total == 0 ? 0 : weight / total;
    }
    Graph& graph = op_.graph;
    Lengths shape = graph[id].lengths();
    shape[line.axis] = count;
    const int starts = graph.constant(Type::i64, {count}, firsts);
    const int factors = graph.converted(graph.constant(Type::f64, {count, taps}, weights), op_.type());
    const int resized = graph.reduce(Reducer::sum, shape, {taps}, [&](const Indices& at, const Indices& over) {
      const Expr element =
          graph.gathered(id, at, line.axis, graph.read(starts, {at[line.axis]}) + make_index(over[0]));
      return is_nearest ? element : element * graph.read(factors, {at[line.axis], over[0]});
    });
    if (std::ranges::count(cropped, 1) == 0) return resized;
    const int mask = graph.constant(Type::u8, {count}, cropped);
    return graph.define(shape, [&](const Indices& at) {
      return select(is_set(graph.read(mask, {at[line.axis]})), outside_, graph.read(resized, at));
    });
  }

  Operation& op_;
  std::string mode_;
  std::string coordinates_;
  std::string rounding_;
  double cubic_;
  double outside_;
  bool antialias_;
  bool excludes_outside_;
};

}  // namespace

Lowerings resize_operators() {
  return {{"Resize", [](Operation& op) { return std::vector{Resizer(op).run()}; }}};
}

}  // namespace hone::model

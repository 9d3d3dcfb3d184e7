#include "tests/fuzz/random_kernel.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "kernel/ir/index.h"

namespace hone::test {
namespace {

struct Known {
  std::string name;
  std::vector<i64> shape;
  double magnitude;
};

struct Variable {
  std::string name;
  i64 extent;
};

struct Term {
  std::string text;
  double magnitude;
};

class Generator {
 public:
  explicit Generator(Rng& rng)
      : rng_(rng),
        type_(rng.pick(std::array{"f32", "f32", "f32", "f32", "f64", "i32", "i16", "i8", "u8", "i64"})) {}

  std::string run() {
    const int stages = 1 + rng_.below(4);
    for (int stage = 0; stage < stages; ++stage) add_stage(stage == stages - 1 || rng_.chance(0.15));
    return text_;
  }

 private:
  struct Subscript {
    std::string text;
    Interval range;
  };

  bool is_float() const { return type_[0] == 'f'; }

  void add_axis(const char* prefix, i64 extent) {
    if (points_ * extent > 30'000) extent = 1 + rng_.below(2);
    points_ *= extent;
    axes_.push_back({fmt::format("{}{}", prefix, axes_.size()), extent});
  }

  std::string ranges(size_t first) const {
    std::vector<std::string> parts;
    for (size_t at = first; at < axes_.size(); ++at)
      parts.push_back(fmt::format("{} < {}", axes_[at].name, axes_[at].extent));
    return fmt::format("{}", fmt::join(parts, ", "));
  }

  void add_stage(bool output) {
    constexpr std::array extents{1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 12, 13, 16, 17, 19, 24, 31, 33, 37, 50};
    axes_.clear();
    points_ = 1;
    // A stage often has the shape of the last one, or of its rows, as in an epilogue or a softmax.
    std::vector<i64> shape =
        !computed_.empty() && rng_.chance(0.6) ? rng_.pick(computed_).shape : std::vector<i64>();
    const bool by_rows = !shape.empty() && rng_.chance(0.3);
    const i64 row = by_rows ? shape.back() : 0;
    if (by_rows) shape.pop_back();
    for (int rank = shape.empty() && !by_rows ? rng_.below(5) : 0; rank > 0; --rank)
      shape.push_back(rng_.pick(extents));
    for (i64& extent : shape) {
      add_axis("i", extent);
      extent = axes_.back().extent;
    }
    const std::string spatial = ranges(0);
    const i64 elements = points_;
    if (by_rows) add_axis("k", row);
    for (int count = !by_rows && rng_.chance(0.6) ? 1 + rng_.below(3) : 0; count > 0; --count)
      add_axis("k", rng_.pick(extents));

    Term body = expression(2);
    std::string reduction;
    if (axes_.size() > shape.size()) {
      const i64 terms = points_ / elements;
      std::string reducer =
          rng_.pick(std::array{"sum", "sum", "sum", "sum", "max", "minimum", is_float() ? "sum" : "prod"});
      if (is_float() && body.magnitude * static_cast<double>(terms) > 4e6) reducer = "max";
      if (reducer == "sum") body.magnitude *= static_cast<double>(terms);
      reduction = fmt::format("{}({}) ", reducer, ranges(shape.size()));
    }
    computed_.push_back({fmt::format("T{}", computed_.size()), shape, body.magnitude});
    text_ += fmt::format("{} {}[{}] = {}{}\n", output ? "output" : "let", computed_.back().name, spatial, reduction,
                         body.text);
  }

  Subscript subscript(const Variable& axis) {
    const i64 last = axis.extent - 1;
    const Variable& other = rng_.pick(axes_);
    const i64 factor = 2 + rng_.below(3);
    const i64 shift = rng_.below(3);
    switch (rng_.below(14)) {
      case 0:
      case 1:
        return {fmt::format("{} + {} - {}", axis.name, other.name, shift),
                {-shift, last + other.extent - 1 - shift}};
      case 2:
        return {fmt::format("2*{} + {} - {}", axis.name, other.name, shift),
                {-shift, 2 * last + other.extent - 1 - shift}};
      case 3: return {fmt::format("{} - {}", last, axis.name), {0, last}};
      case 4:
        return {fmt::format("({} - {}) / {}", axis.name, shift, factor),
                {floor_div(-shift, factor), floor_div(last - shift, factor)}};
      case 5: return {fmt::format("({} + {}) % {}", axis.name, other.name, factor), {0, factor - 1}};
      case 6:
        return {fmt::format("{} / {} * 3 + {}", axis.name, factor, other.name),
                {0, last / factor * 3 + other.extent - 1}};
      default: return {axis.name, {0, last}};
    }
  }

  Term read() {
    std::vector<Variable> order = axes_;
    if (rng_.chance(0.4)) std::ranges::shuffle(order, rng_.engine());
    std::vector<Subscript> subscripts;
    Known tensor{fmt::format("X{}", inputs_), {}, 3};
    if (!computed_.empty() && rng_.chance(0.55)) {
      tensor = rng_.chance(0.6) ? computed_.back() : rng_.pick(computed_);
      const bool plain = rng_.chance(0.6);
      for (size_t dim = 0; dim < tensor.shape.size(); ++dim) {
        if (dim >= order.size()) {
          subscripts.push_back({"0", {0, 0}});
        } else {
          subscripts.push_back(plain ? Subscript{axes_[dim].name, {0, axes_[dim].extent - 1}}
                                     : subscript(order[dim]));
        }
      }
    } else {
      for (i64 elements = 1; const Variable& axis : order) {
        if (rng_.chance(0.3) || elements > 20'000) continue;
        const Interval range = subscripts.emplace_back(subscript(axis)).range;
        elements *= tensor.shape.emplace_back(std::max<i64>(1, range.high + 1 - (rng_.chance(0.15) ? 1 : 0)));
      }
      text_ += fmt::format("{} {}: {}[{}]\n", rng_.chance(0.3) ? "weight" : "input", tensor.name, type_,
                           fmt::join(tensor.shape, ", "));
      ++inputs_;
    }
    std::vector<std::string> texts;
    bool inside = true;
    for (size_t dim = 0; dim < subscripts.size(); ++dim) {
      texts.push_back(subscripts[dim].text);
      inside = inside && subscripts[dim].range.low >= 0 && subscripts[dim].range.high < tensor.shape[dim];
    }
    const bool gathers = tensor.name[0] == 'X' && !texts.empty() && rng_.chance(0.1);
    if (gathers) texts[rng_.below(count_of(texts))] = fmt::format("i32({}) + 2", read().text);
    const std::string access = fmt::format("{}[{}]", tensor.name, fmt::join(texts, ", "));
    if (gathers) return {fmt::format("gather({})", access), tensor.magnitude};
    return {inside ? access : fmt::format("pad({}, {})", access, rng_.chance(0.7) ? 0 : 2),
            std::max(tensor.magnitude, 2.0)};
  }

  std::string condition() {
    if (axes_.empty() || rng_.chance(0.3)) return fmt::format("{} < {}", read().text, read().text);
    const std::string left = subscript(rng_.pick(axes_)).text;
    switch (rng_.below(4)) {
      case 0: return fmt::format("({}) % 2 == 0", left);
      case 1: return fmt::format("{} <= {} and {}", left, rng_.pick(axes_).name, condition());
      case 2: return fmt::format("(not {} == 2 or {})", left, condition());
      default: return fmt::format("{} > {}", left, rng_.below(6));
    }
  }

  Term expression(int depth) {
    if (depth == 0 || rng_.chance(0.15)) {
      if (axes_.empty() || rng_.chance(0.93)) return read();
      return {fmt::format("{}({})", type_, subscript(rng_.pick(axes_)).text), 200};
    }
    const Term a = expression(rng_.below(depth));
    const Term b = expression(rng_.below(depth));
    const double larger = std::max(a.magnitude, b.magnitude);
    switch (rng_.below(12)) {
      case 0: return {fmt::format("({} + {})", a.text, b.text), a.magnitude + b.magnitude};
      case 1: return {fmt::format("({} - abs({}))", a.text, b.text), a.magnitude + b.magnitude};
      case 2: return {fmt::format("maximum({}, -{})", a.text, b.text), larger};
      case 3: return {fmt::format("select({}, {}, {})", condition(), a.text, b.text), larger};
      case 4:
        return {fmt::format("select({}, {}, 0) * {}", condition(), a.text, is_float() ? "2" : b.text), 2 * larger};
      case 5:
        if (!is_float())
          return {
              fmt::format("({} {} ({} + 1))", a.text, rng_.chance(0.5) ? '/' : '%', fmt::format("abs({})", b.text)),
              larger};
        return {fmt::format("{}(i8({}) + i8({}))", type_, a.text, b.text), 128};
      default: break;
    }
    if (is_float() && a.magnitude * b.magnitude > 1e5) return {fmt::format("min({}, {})", a.text, b.text), larger};
    return {fmt::format("({} * {})", a.text, b.text), a.magnitude * b.magnitude};
  }

  Rng& rng_;
  std::string type_;
  std::string text_;
  std::vector<Known> computed_;
  int inputs_ = 0;
  std::vector<Variable> axes_;
  i64 points_ = 1;
};

}  // namespace

std::string random_kernel(Rng& rng) { return Generator(rng).run(); }

}  // namespace hone::test

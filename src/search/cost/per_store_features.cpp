#include <cmath>

#include "search/cost/features.h"

namespace hone {
namespace {

enum class Mark : std::uint8_t { none, vectorized, unrolled, parallel };

/// One of the loops around a store. The sides of the register tile count as the innermost ones.
struct Level {
  VarId id;
  double extent;
  Mark mark;
};

struct Accessed {
  int buffer = 0;
  bool read = false;
  bool written = false;
  std::vector<const Node*> places;
  std::vector<double> elements;  ///< Touched by each level with those inside it; last, by one iteration.
  double contiguous = 1;
  double lines = 1;
};

class StoreExtractor {
 public:
  StoreExtractor(const LoopTree& tree, const Nest& nest, const PerStoreOptions& options, std::vector<float>& row)
      : tree_(tree), nest_(nest), options_(options), row_(row) {
    add_loops(nest, count_of(nest.loops));
    for (const bool vector : {false, true}) {
      for (int axis = 0; axis < count_of(nest.axes); ++axis) {
        if (nest.axes[axis].tile() == 1 || vector != (axis == nest.vector_axis)) continue;
        levels_.push_back({nest.axes[axis].offset.id, static_cast<double>(nest.axes[axis].tile()),
                           vector ? Mark::vectorized : Mark::unrolled});
      }
    }
    inside_.assign(levels_.size() + 1, 1);
    for (int level = count_of(levels_) - 1; level >= 0; --level)
      inside_[level] = inside_[level + 1] * levels_[level].extent;

    for (const Node* load : loads_in(nest.value)) note_access(*load, true, false);
    note_access(*stored(), nest.reducer != Reducer::none, true);
    for (Accessed& accessed : accessed_) measure(accessed);
  }

  void run() {
    const double float_operations = arithmetic();
    for (const Mark mark : {Mark::vectorized, Mark::unrolled, Mark::parallel}) marked_loops(mark);
    flag(false);  // A GPU target, and its seven bound extents.
    for (int bound = 0; bound < 7; ++bound) value(1);
    buffers();
    intensity_curve(float_operations);
    allocation();
    value(total());
    value(static_cast<double>(levels_.size()));
    value(marked_product(Mark::unrolled) > 1 ? marked_product(Mark::unrolled) : 0);
    if (options_.workload_features) workload();
  }

 private:
  void value(double x) { row_.push_back(std::log2(static_cast<float>(std::abs(x)) + 1)); }
  void flag(bool set) { row_.push_back(set ? 1 : 0); }
  double total() const { return inside_[0]; }
  const Expr& stored() const { return nest_.partial ? nest_.partial : nest_.result; }
  double element_bytes(const Accessed& accessed) const { return bytes_of(tree_.buffers[accessed.buffer].type); }

  void add_loops(const Nest& nest, int count) {
    if (nest.parent >= 0) add_loops(tree_.cpu().nests[nest.parent], nest.depth);
    if (&nest == &nest_) outer_levels_ = count_of(levels_);
    for (const NestLoop& loop : std::span(nest.loops).first(count)) {
      levels_.push_back(
          {loop.counter.id, static_cast<double>(loop.counter.extent), loop.parallel ? Mark::parallel : Mark::none});
    }
  }

  void note_access(const Node& place, bool read, bool written) {
    auto accessed = std::ranges::find(accessed_, place.tensor, &Accessed::buffer);
    if (accessed == accessed_.end()) accessed = accessed_.insert(accessed, {place.tensor, read, written});
    if (accessed->places.size() < 32) accessed->places.push_back(&place);
  }

  /// What a level's variable is multiplied by in an index. Under a division, it is taken to move by one.
  static i64 coefficient(const Index& index, VarId id) { return index.stride_of(id).value_or(1); }

  void measure(Accessed& accessed) const {
    const std::vector<i64>& shape = tree_.buffers[accessed.buffer].shape;
    accessed.elements.assign(levels_.size() + 1, 1);
    std::vector<Interval> ranges(accessed.places.size());
    for (size_t dim = 0; dim < shape.size(); ++dim) {
      for (size_t at = 0; at < ranges.size(); ++at)
        ranges[at].low = ranges[at].high = accessed.places[at]->indices[dim].constant();
      i64 length = 1;
      for (int level = count_of(levels_); level >= 0; --level) {
        Interval all{INT64_MAX, INT64_MIN};
        for (size_t at = 0; at < ranges.size(); ++at) {
          if (level < count_of(levels_)) {
            const i64 travel = coefficient(accessed.places[at]->indices[dim], levels_[level].id) *
                               (static_cast<i64>(levels_[level].extent) - 1);
            (travel < 0 ? ranges[at].low : ranges[at].high) += travel;
          }
          all = {std::min(all.low, ranges[at].low), std::max(all.high, ranges[at].high)};
        }
        length = all.high - all.low + 1;
        accessed.elements[level] *= static_cast<double>(length);
      }
      if (length >= shape[dim]) accessed.contiguous = static_cast<double>(shape[dim]) * element_bytes(accessed);
    }
    for (int level = count_of(levels_) - 1; level >= 0; --level) {
      const double step = stride(accessed, level);
      if (step == 0) continue;
      accessed.lines = std::max(1.0, total() / inside_[level + 1] *
                                         std::min(1.0, step * element_bytes(accessed) / options_.cache_line_bytes));
      break;
    }
  }

  /// In elements, by the rightmost dimension that the level moves; the least over the accesses.
  double stride(const Accessed& accessed, int level) const {
    const std::vector<i64>& shape = tree_.buffers[accessed.buffer].shape;
    i64 least = 0;
    for (const Node* place : accessed.places) {
      i64 step = 0;
      i64 row = 1;
      for (int dim = count_of(shape) - 1; dim >= 0 && step == 0; row *= shape[dim--]) {
        step = std::abs(coefficient(place->indices[dim], levels_[level].id)) * row;
      }
      if (step != 0 && (least == 0 || step < least)) least = step;
    }
    return static_cast<double>(least);
  }

  double bytes_inside(int level) const {
    return sum_of(accessed_, [&](const Accessed& each) { return each.elements[level] * element_bytes(each); });
  }

  /// Gives the float operations of one iteration.
  double arithmetic() {
    enum Column : std::uint8_t { add = 1, multiply, divide, compare, call, integer = 7, logic = 14, select };
    std::array<double, 16> counts{};
    const auto count = [&](Op op, Type type) {
      const int group = is_float(type) ? 0 : integer;
      switch (info_of(op).op_class) {
        case OpClass::addition: ++counts[group + add]; break;
        case OpClass::multiplication: ++counts[group + multiply]; break;
        case OpClass::division: ++counts[group + divide]; break;
        case OpClass::extremum:
        case OpClass::comparison: ++counts[group + compare]; break;
        case OpClass::function:
        case OpClass::transcendental: ++counts[group + call]; break;
        case OpClass::bitwise:
        case OpClass::logic: ++counts[logic]; break;
        case OpClass::selection: ++counts[select]; break;
        case OpClass::conversion: break;
      }
    };
    const auto count_index = [&](const Index& index) {
      counts[integer + add] += std::max(0, count_of(index.terms()) - (index.constant() == 0 ? 1 : 0));
      for (const Index::Term& term : index.terms()) {
        counts[integer + multiply] += std::abs(term.coefficient) == 1 ? 0 : 1;
        counts[integer + divide] += term.dividend ? 1 : 0;
      }
    };
    for_each_index(nest_.value, count_index);
    for_each_node(nest_.value, [&](const Node& node) {
      if (node.kind == Node::Kind::operation) count(node.op, node.type);
      if (node.kind == Node::Kind::dot) count(Op::mul, node.type);
      if (node.kind == Node::Kind::guarded) count(Op::select, node.type);
      counts[integer + compare] += count_of(node.conditions);
      counts[logic] += std::max(0, count_of(node.conditions) - 1);
    });
    if (nest_.reducer != Reducer::none) {
      count(combiner_of(nest_.reducer), nest_.value->type);
      for_each_index(stored(), count_index);
    }
    for (const double each : counts) value(each * total());
    return std::accumulate(counts.begin(), counts.begin() + integer, 0.0);
  }

  double marked_product(Mark mark) const {
    double product = 1;
    for (const Level& level : levels_) product *= level.mark == mark ? level.extent : 1;
    return product;
  }

  void marked_loops(Mark mark) {
    const auto innermost =
        std::find_if(levels_.rbegin(), levels_.rend(), [&](const Level& level) { return level.mark == mark; });
    const bool any = innermost != levels_.rend();
    value(static_cast<double>(std::ranges::count(levels_, mark, &Level::mark)));
    value(any ? marked_product(mark) : 0);
    value(any ? innermost->extent : 0);
    for (int position = 0; position < 8; ++position) flag(position == (any ? 7 : 0));
  }

  void buffers() {
    std::ranges::stable_sort(accessed_, std::greater(),
                             [&](const Accessed& a) { return std::pair(a.lines, element_bytes(a)); });
    const size_t end = row_.size() + size_t{18} * options_.buffers_per_store;
    for (const Accessed& accessed :
         std::span(accessed_).first(std::min<size_t>(accessed_.size(), options_.buffers_per_store))) {
      buffer_slot(accessed);
    }
    row_.resize(end);
  }

  void buffer_slot(const Accessed& accessed) {
    flag(!accessed.written);
    flag(!accessed.read);
    flag(accessed.read && accessed.written);
    const double unique_bytes = accessed.elements[0] * element_bytes(accessed);
    std::array amounts{
        total() * element_bytes(accessed), unique_bytes, accessed.lines,
        std::max(1.0, unique_bytes / std::min<double>(options_.cache_line_bytes, accessed.contiguous))};
    if (levels_.empty()) amounts = {amounts[0], 1, 1, 1};
    for (const double amount : amounts) value(amount);

    // A nest has one store, so its reuse is across a loop or there is none.
    int reusing = count_of(levels_) - 1;
    while (reusing >= 0 && stride(accessed, reusing) != 0) --reusing;
    const bool reused = reusing >= 0;
    flag(reused);
    flag(false);
    flag(!reused);
    value(reused ? inside_[reusing + 1] : 0);
    value(reused ? bytes_inside(reusing + 1) : 0);
    value(reused ? levels_[reusing].extent : 0);
    for (const double amount : amounts) value(amount / (reused ? levels_[reusing].extent : 0.5));
    value(levels_.empty() ? 0 : stride(accessed, count_of(levels_) - 1));
  }

  void intensity_curve(double float_operations) {
    const auto intensity = [&](int level) { return float_operations * inside_[level] / bytes_inside(level); };
    int level = count_of(levels_) - 1;
    for (int sample = 1; sample <= options_.intensity_samples; ++sample) {
      const double wanted = total() * sample / options_.intensity_samples;
      while (level > 0 && inside_[level] < wanted) --level;
      if (level < 0 || level == count_of(levels_) - 1) {
        value(level < 0 ? 0 : intensity(level));
      } else {
        value(std::lerp(intensity(level + 1), intensity(level),
                        (wanted - inside_[level + 1]) / (inside_[level] - inside_[level + 1])));
      }
    }
  }

  void allocation() {
    const Buffer& buffer = tree_.buffers[stored()->tensor];
    int outside = outer_levels_;
    if (nest_.partial && nest_.partial != nest_.result) {
      while (!nest_.axes[nest_.loops[outside - outer_levels_].axis].reduce) ++outside;
    }
    const double allocations = buffer.storage == Storage::local ? total() / inside_[outside] : 1;
    const auto bytes = static_cast<double>(buffer.bytes());
    value(bytes);
    value(bytes / bytes_of(buffer.type) * allocations);
    value(allocations);
    value(total() / allocations);
  }

  /// MetaSchedule takes these from the names of blocks. Hone sees no names, so it infers them from the structure.
  void workload() {
    const auto has = [&](Op op) { return any_node(nest_.value, [&](const Node& node) { return node.op == op; }); };
    const auto axis_of = [&](VarId id) {
      const auto loop =
          std::ranges::find_if(nest_.loops, [&](const NestLoop& each) { return each.counter.id == id; });
      return loop == nest_.loops.end() ? id - nest_.axes[0].offset.id : loop->axis;
    };
    std::vector<int> readers(nest_.axes.size());
    bool windowed = false;
    const std::vector<const Node*> loads = loads_in(nest_.axes.empty() ? nullptr : nest_.value);
    const int operands = count_of(loads);
    for (const Node* load : loads) {
      std::vector<bool> used(nest_.axes.size());
      for (const Index& index : load->indices) {
        std::array<bool, 2> kinds{};
        index.for_each_var([&](const Var& var) {
          if (const int axis = axis_of(var.id); is_position(axis, nest_.axes))
            used[axis] = kinds[nest_.axes[axis].reduce ? 1 : 0] = true;
        });
        windowed = windowed || (kinds[0] && kinds[1]);
      }
      for (size_t axis = 0; axis < used.size(); ++axis)
        readers[axis] += used[axis] && !nest_.axes[axis].reduce ? 1 : 0;
    }
    const bool contraction = nest_.reducer == Reducer::sum && operands > 1;
    const bool batched = contains(readers, operands);
    const std::array kinds{has(Op::exp),
                           is_extremum(nest_.reducer),
                           has(Op::add) && !contraction,
                           contraction && !windowed && batched,
                           contraction && !windowed,
                           contraction && batched,
                           /* Winograd */ false,
                           contraction};
    const auto* first = std::ranges::find(kinds, true);
    for (const bool& kind : kinds) flag(&kind == first);
  }

  const LoopTree& tree_;
  const Nest& nest_;
  const PerStoreOptions& options_;
  std::vector<float>& row_;
  std::vector<Level> levels_;
  int outer_levels_ = 0;
  std::vector<double> inside_;  ///< The iterations of each level with those inside it.
  std::vector<Accessed> accessed_;
};

}  // namespace

void append_per_store_features(const LoopTree& tree, const Nest& nest, const PerStoreOptions& options,
                               std::vector<float>& row) {
  StoreExtractor(tree, nest, options, row).run();
}

}  // namespace hone

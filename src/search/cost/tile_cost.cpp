// Estimates a nest's compute time with all its data in L1, in the manner of llvm-mca but from the expression. It
// counts the arithmetic, loads and stores of one register tile; the time is set by the busiest execution port, the
// issue width or the accumulators' latency. Spills, tail tiles, guards and loop overhead are added to that.

#include "search/cost/tile_cost.h"

#include <bit>
#include <cmath>
#include <map>

#include "backend/common/tile.h"
#include "target/instructions.h"

namespace hone {
namespace {

/// Vector operations a cycle. This sets what a cycle is, so it is not fitted.
constexpr double arithmetic_ports = 2;
/// From one multiply-add to the next on the same register, as on Skylake, Zen 3 and Neoverse N1. A corpus has
/// hardly a schedule that waits for this, so a fit would get it wrong.
constexpr double accumulate_cycles = 4;

// Counts of instructions, read from LLVM's code for x86.
constexpr double integer_division_operations = 10;
constexpr double integer_product_operations = 2;
constexpr double operations_per_gathered_lane =
    3;  ///< To extract, clamp and insert it. Likewise for a word's part.
constexpr double emulated_dot_operations = 12;

/// With the border `specialize`, each guard adds about this share of the copies that there are already.
constexpr double copies_per_guard = 0.75;
/// The other borders have the interior, and a copy for each side.
constexpr double most_unspecialized_copies = 3;
/// Of the values at which an index could fall below 0 at all, about this share does.
constexpr double failing_share = 0.6;
/// A specialised copy still tests the guards along its vector, in about this share of the tiles where they fail.
constexpr double retested_share = 0.3;
/// The norm that serves as a soft maximum of two bounds, since being near the lower one costs too.
constexpr double soft_maximum_norm = 12;

using AxisSet = u64;

/// Instructions that are repeated for each point along `axes` of the tile, and shared along its other axes.
struct Work {
  AxisSet axes = 0;
  double arithmetic = 0;
  double loads = 0;
  double stores = 0;
  double scalar = 0;
};

class TileModel {
 public:
  TileModel(const LoopTree& tree, const Nest& nest, const Target& target, const CostParameters& parameters)
      : tree_(tree),
        nest_(nest),
        target_(target),
        core_(parameters),
        lanes_(nest.vector_axis < 0
                   ? 1
                   : static_cast<double>(std::min<i64>(nest.lanes, nest.axes[nest.vector_axis].tile()))) {
    for (int axis = 0; axis < count_of(nest.axes); ++axis) {
      if (nest.axes[axis].tile() == 1) continue;
      all_ |= bit(axis);
      if (!nest.axes[axis].reduce) spatial_ |= bit(axis);
    }
    accumulating_ = spatial_ | (nest.vector_axis < 0 ? 0 : bit(nest.vector_axis));
    const bool reduces = nest.reducer != Reducer::none;
    visit(nest.value, step_, nest.reducer == Reducer::sum);
    if (reduces) step_.push_back({all_, 1});
    std::vector<Work>& ending = reduces ? finish_ : step_;
    if (nest.epilogue) visit(nest.epilogue, ending, false);
    add_store(ending);
    if (reduces) finish_.push_back({accumulating_, accumulating_ == spatial_ ? 0.0 : 2.0, 0, 0, 1});
    if (accumulating_ != spatial_) finish_.push_back({spatial_, 2 * std::log2(lanes_)});
    if (nest.partial) finish_.push_back({spatial_, 1, 1});
  }

  TileCost run() {
    cost_.steps = nest_.iterations(count_of(nest_.loops)) / nest_.iterations(nest_.accumulate_depth);
    for (int depth = nest_.accumulate_depth; depth < count_of(nest_.loops); ++depth) {
      const double entries = nest_.iterations(depth) / nest_.iterations(nest_.accumulate_depth);
      loop_cycles_ += entries * (core_.inner_loop_cycles + (conditions_.empty() ? 0 : core_.guarded_loop_cycles) +
                                 exit_cycles(depth));
    }
    TileShape shape = full_shape(nest_);
    add_shapes(0, shape, nest_.iterations(nest_.accumulate_depth), true);
    for (int depth = 0; depth < nest_.accumulate_depth; ++depth) {
      add_overhead(nest_.iterations(depth) * (core_.outer_loop_cycles + exit_cycles(depth)));
    }
    // Among equals the smaller code wins: it stays in the core's decoded cache, and is quicker to build.
    cost_.code_operations *= copies();
    add_overhead(cost_.cycles * cost_.code_operations / core_.slow_code_operations);
    cost_.tail_share /= cost_.cycles;
    cost_.overhead_share /= cost_.cycles;
    if (nest_.vector_axis >= 0) {
      const NestAxis& axis = nest_.axes[nest_.vector_axis];
      const i64 lanes =
          axis.extent / axis.tile() * round_up(axis.tile(), nest_.lanes) + round_up(axis.tail(), nest_.lanes);
      cost_.lane_use = static_cast<double>(axis.extent) / static_cast<double>(lanes);
    }
    return cost_;
  }

 private:
  double cycles_of(const Work& work) const {
    const double arithmetic = work.arithmetic / arithmetic_ports;
    const double loads = work.loads / core_.load_ports;
    const double issued = (work.arithmetic + work.loads + work.stores + work.scalar) / core_.issue_width;
    return std::max({arithmetic, loads, work.stores / core_.store_ports, issued}) +
           core_.second_port_share * std::min(arithmetic, loads);
  }

  /// How many versions of the tile its guards cause. One that is uniform over a reduction's tile just skips it.
  double copies() const {
    double patterns = 1;
    for (const auto& [along, count] : conditions_) {
      if (along != 0 || nest_.reducer == Reducer::none) patterns *= 1 + copies_per_guard * count;
    }
    return nest_.border == Border::specialize ? patterns : std::min(patterns, most_unspecialized_copies);
  }

  /// The longer a loop, the less likely that its end is predicted.
  double exit_cycles(int depth) const {
    return core_.mispredicted_exit_cycles *
           std::min(1.0, static_cast<double>(nest_.loops[depth].counter.extent) / core_.unpredictable_trips);
  }

  static AxisSet bit(int axis) { return AxisSet{1} << axis; }
  bool is_vector(AxisSet axes) const { return nest_.vector_axis >= 0 && (axes & bit(nest_.vector_axis)) != 0; }

  AxisSet axes_of(const Index& index) const {
    AxisSet axes = 0;
    for (AxisSet left = all_; left != 0; left &= left - 1) {
      if (index.uses(nest_.axes[std::countr_zero(left)].offset.id)) axes |= left & -left;
    }
    return axes;
  }

  double operation_cost(const Node& node, AxisSet axes) const {
    // These have no vector code, so their lanes go one at a time.
    const double each_lane = is_vector(axes) ? lanes_ : 1;
    if (node.op == Op::pow || (is_transcendental(node.op) && node.type == Type::f64))
      return info_of(Op::pow).cycles * each_lane;
    if (node.op == Op::mod) return info_of(Op::mod).cycles * each_lane;
    if (node.op == Op::div && !is_float(node.type)) return integer_division_operations * each_lane;
    if (node.op == Op::mul && !is_float(node.type)) return integer_product_operations;
    return node.kind == Node::Kind::word ? operations_per_gathered_lane * count_of(node.args)
                                         : info_of(node.op).cycles;
  }

  AxisSet visit(const Expr& expr, std::vector<Work>& works, bool feeds_sum) {
    const Node& node = *expr;
    if (node.kind == Node::Kind::constant) return 0;
    if (node.kind == Node::Kind::accumulator) return spatial_;
    if (node.kind == Node::Kind::load) return add_load(node, works);
    if (const AxisSet along = node.kind == Node::Kind::word ? add_run_of_words(node, works) : 0) return along;
    // The bounds of the loops take the place of a mask.
    if (!node.conditions.empty() && contains(nest_.mask.conditions, node.conditions.back()))
      return visit(node.args[0], works, feeds_sum);
    AxisSet axes = node.kind == Node::Kind::index ? axes_of(node.indices[0]) : 0;
    for (const Expr& arg : node.args) axes |= visit(arg, works, node.op == Op::add || node.op == Op::sub);
    if (node.kind == Node::Kind::guarded) return add_guard(node, axes, works);
    if (node.kind == Node::Kind::gather) {
      works.push_back({axes, operations_per_gathered_lane * (is_vector(axes) ? lanes_ : 1)});
      return axes | add_load(node, works);
    }
    if (node.kind == Node::Kind::dot) {
      const DotInstruction* instruction =
          is_vector(axes) ? find_dot_instruction(target_.processor, dot_details(node)) : nullptr;
      works.push_back({axes, instruction ? instruction->operations - 1.0 : emulated_dot_operations});
      return axes;
    }
    const bool fused = node.op == Op::mul && !is_rounded_product(node) && feeds_sum && is_float(node.type) &&
                       target_.fused_multiply_add;
    if (!fused) works.push_back({axes, operation_cost(node, axes)});
    return axes;
  }

  /// Packed words whose parts are contiguous in memory take one vector load. Gives 0 for other words.
  AxisSet add_run_of_words(const Node& word_node, std::vector<Work>& works) const {
    const Node& first =
        word_node.args[0]->kind == Node::Kind::guarded ? *word_node.args[0]->args[0] : *word_node.args[0];
    if (first.kind != Node::Kind::load || nest_.vector_axis < 0) return 0;
    const Index address = tree_.address_of(first);
    if (address.stride_of(nest_.axes[nest_.vector_axis].offset.id) != count_of(word_node.args)) return 0;
    works.push_back({axes_of(address), 1, 1});
    return axes_of(address);
  }

  AxisSet add_guard(const Node& guard, AxisSet axes, std::vector<Work>& works) {
    double tested = nest_.border == Border::predicate ? 1 : 0;
    for (const auto& [value, equality] : guard.conditions) {
      const AxisSet along = axes_of(value);
      axes |= along;
      ++conditions_[along];
      ++cost_.guards;
      const Interval range = value.bounds();
      const auto values = static_cast<double>(range.high - range.low + 1);
      const double failing = equality ? 1 - 1 / values : failing_share * static_cast<double>(-range.low) / values;
      const bool settled = nest_.border == Border::specialize || (nest_.border != Border::predicate && along == 0);
      if (settled && !is_vector(along) && nest_.reducer == Reducer::sum) cost_.live *= 1 - failing;
      if (settled && !is_vector(along)) continue;
      double tile = 1;
      for (AxisSet left = along; left != 0; left &= left - 1)
        tile *= static_cast<double>(nest_.axes[std::countr_zero(left)].tile());
      tested += (settled ? retested_share : 1) * failing * tile;
    }
    works.push_back({axes, 0, 0, 0, core_.guard_operations * std::min(tested, 1.0)});
    return axes;
  }

  AxisSet add_load(const Node& load, std::vector<Work>& works) {
    const Index address = tree_.address_of(load);
    Work work{axes_of(address), 0, 1};
    if (is_vector(work.axes)) {
      const std::optional<i64> stride = address.stride_of(nest_.axes[nest_.vector_axis].offset.id);
      if (stride == 1) {
        work.loads += is_aligned(address) ? 0 : core_.unaligned_loads;
      } else if (stride && target_.processor.capabilities().moves_lanes && is_transposable(address)) {
        work.arithmetic = std::log2(lanes_);
      } else if (stride && target_.processor.capabilities().moves_lanes && is_picked_from_a_run(*stride)) {
        work.loads = static_cast<double>(std::abs(*stride));
        work.arithmetic = work.loads + 1;
      } else {
        work.arithmetic = work.loads = lanes_;
      }
    }
    if (&works == &step_) operands_.push_back(work.axes);
    works.push_back(work);
    return work.axes;
  }

  bool is_aligned(const Index& address) const {
    const VarId along = nest_.axes[nest_.vector_axis].offset.id;
    return address.constant() % nest_.lanes == 0 &&
           std::ranges::all_of(address.terms(), [&](const Index::Term& term) {
             return (!term.dividend && term.id == along) || term.coefficient % nest_.lanes == 0;
           });
  }

  bool is_transposable(const Index& address) const {
    return std::ranges::any_of(nest_.axes, [&](const NestAxis& axis) {
      return axis.tile() >= nest_.lanes && address.stride_of(axis.offset.id) == 1;
    });
  }

  void add_store(std::vector<Work>& works) const {
    Work work{spatial_, 0, 0, 1};
    if (is_vector(spatial_) &&
        tree_.address_of(*nest_.result).stride_of(nest_.axes[nest_.vector_axis].offset.id) != 1) {
      work.arithmetic = work.stores = lanes_;
    }
    works.push_back(work);
  }

  double points(AxisSet axes, const std::vector<i64>& shape) const {
    i64 product = 1;
    for (; axes != 0; axes &= axes - 1) {
      const int axis = std::countr_zero(axes);
      product *= axis == nest_.vector_axis ? ceil_div(shape[axis], nest_.lanes) : shape[axis];
    }
    return static_cast<double>(product);
  }

  Work total(const std::vector<Work>& works, const std::vector<i64>& shape) const {
    Work sum;
    for (const Work& work : works) {
      const double count = points(work.axes, shape);
      sum.arithmetic += count * work.arithmetic;
      sum.loads += count * work.loads;
      sum.stores += count * work.stores;
      sum.scalar += count * work.scalar;
    }
    return sum;
  }

  void add_overhead(double cycles) {
    cost_.cycles += cycles;
    cost_.overhead_share += cycles;
  }

  void add_shapes(int axis, std::vector<i64>& shape, double tiles, bool full) {
    if (axis == count_of(shape)) return add_shape(shape, tiles, full);
    const NestAxis& side = nest_.axes[axis];
    const double short_share = side.tail() == 0 ? 0 : 1 / static_cast<double>(ceil_div(side.extent, side.tile()));
    add_shapes(axis + 1, shape, tiles * (1 - short_share), full);
    if (short_share == 0) return;
    shape[axis] = side.tail();
    add_shapes(axis + 1, shape, tiles * short_share, false);
    shape[axis] = side.tile();
  }

  void add_shape(const std::vector<i64>& shape, double tiles, bool full) {
    Work step = total(step_, shape);
    cost_.code_operations += step.arithmetic + step.loads + step.stores;
    step.scalar += core_.step_operations;
    double cycles = cycles_of(step);
    double spills = 0;
    if (nest_.reducer != Reducer::none) {
      // The operand with the most loads passes through one register. The others stay in theirs for a step.
      double held = 0;
      AxisSet widest = 0;
      for (const AxisSet axes : operands_) {
        held += points(axes & accumulating_, shape);
        if (points(axes & accumulating_, shape) >= points(widest & accumulating_, shape)) widest = axes;
      }
      // So do the other words of its block.
      const auto passing = nest_.value->kind != Node::Kind::dot && has_node(nest_.value, Node::Kind::dot)
                               ? std::ranges::count(operands_, widest)
                               : std::min(1, count_of(operands_));
      const double streamed = static_cast<double>(passing) * points(widest & accumulating_, shape);
      const double unrolled = points(all_ & ~accumulating_, shape);
      const double wanted =
          points(accumulating_, shape) + held - streamed + 1 + scratch_registers(*nest_.value, target_);
      if (full) cost_.free_registers = target_.vector_registers - wanted;
      spills = std::max(0.0, wanted - target_.vector_registers);
      step.loads += 2 * spills * unrolled;
      step.stores += spills * unrolled;
      // The accumulators' latency is a second bound.
      const double chain =
          unrolled * (is_float(nest_.value->type) || nest_.value->kind == Node::Kind::dot ? accumulate_cycles : 1) *
          std::min(1.0, cost_.steps * unrolled / core_.overlapped_chain_steps);
      cycles = std::pow(std::pow(cycles_of(step), soft_maximum_norm) + std::pow(chain, soft_maximum_norm),
                        1 / soft_maximum_norm) *
               (1 + core_.spill_slowdown * spills);
      const Work finish = total(finish_, shape);
      cost_.code_operations += (finish.arithmetic + finish.loads + finish.stores) / copies();
      add_overhead(tiles * (cycles_of(finish) + core_.tile_cycles + loop_cycles_ * cost_.live));
    }
    if (full) cost_.arithmetic_share = step.arithmetic / arithmetic_ports / cycles;
    cycles *= tiles * cost_.steps * cost_.live;
    cost_.cycles += cycles;
    if (!full) {
      cost_.tail_share += cycles;
      return;
    }
    cost_.accumulators = nest_.reducer == Reducer::none ? 0 : points(accumulating_, shape);
    cost_.spills = spills;
    cost_.arithmetic = step.arithmetic;
    cost_.loads = step.loads;
    cost_.scalar = step.scalar;
  }

  const LoopTree& tree_;
  const Nest& nest_;
  const Target& target_;
  const CostParameters& core_;
  double lanes_;
  AxisSet all_ = 0;
  AxisSet spatial_ = 0;
  AxisSet accumulating_ = 0;
  std::vector<Work> step_;
  std::vector<Work> finish_;
  std::vector<AxisSet> operands_;
  std::map<AxisSet, int> conditions_;  ///< How many vary along each set of axes.
  double loop_cycles_ = 0;
  TileCost cost_;
};

}  // namespace

TileCost tile_cost(const LoopTree& tree, const Nest& nest, const Target& target, const CostParameters& parameters) {
  return TileModel(tree, nest, target, parameters).run();
}

}  // namespace hone

#pragma once

// The state that scheduling primitives change, like TVM's or Halide's schedule. A stage is one tensor's computation
// with its tiling, loop order and placement. A schedule only describes the loops; `resolve` builds them.

#include <span>
#include <variant>

#include "kernel/ir/kernel.h"
#include "schedule/mapping.h"
#include "schedule/trace.h"
#include "support/ranges.h"

namespace hone {

struct StageAxis {
  std::string name;
  i64 extent = 1;
  bool reduce = false;
  /// Where the axis starts, in terms of the loops around an attached stage.
  Index origin;
  /// Tile sizes, outermost first, each a multiple of the next. The last is the register tile. None need divide the
  /// extent, so only the very last register tile can be short.
  std::vector<i64> tiles{1};

  /// For an attached stage, this is the length of the tensor's dimension, and the axis also ends where that does.
  std::optional<Index> varying_length = {};
  i64 length_at_anchor = INT64_MAX;
  bool is_ordered = false;  ///< Of a scatter: two of its points may write one element, so they run one by one.
  /// Each dot of the body sums over it, and the stage's own reduction does not. It has no loop. See `block_dot`.
  bool is_within_dot = false;

  Index length() const { return varying_length.value_or(extent); }
  /// What the rules go by: its length at the sizes for which the schedule is made.
  i64 usual_length() const { return std::min(extent, length_at_anchor); }
  i64 register_tile() const { return tiles.back(); }
};

/// One level of a tiled axis: it covers a tile in steps of the next smaller tile.
struct Loop {
  int axis = 0;
  i64 step = 1;
  i64 trips = 1;
  bool parallel = false;
};

struct Pack {
  int operand = 0;
  int depth = 0;
  bool prefetched = false;
  bool is_for_each_call = false;  ///< As for a stage.
};

/// A tensor, and how it is computed. In its expressions, variable n is axes[n].
struct Stage {
  /// Steps on one stage come in this order, since each builds on the ones before.
  enum class Progress : std::uint8_t { fresh, attached, reshaped, tiled, ordered };

  std::string name;
  Role role = Role::input;
  Type type = Type::f32;
  std::vector<i64> shape;
  Lengths lengths;  ///< `shape` has their extents.

  std::vector<StageAxis> axes;
  Reducer reducer = Reducer::none;
  Expr body;                   ///< Null for an input, and for a stage that was inlined or is not needed.
  Expr epilogue;               ///< Turns the finished reduction into the element. Null if they are the same.
  std::vector<Index> element;  ///< Which element the spatial axes stand for.
  std::vector<int> reads;

  std::vector<Loop> loops;  ///< Outermost first. Inside them is the register tile, which is fully unrolled.
  int vector_axis = -1;
  int lanes = 1;
  Border border = Border::predicate;
  int chunks_per_thread = 0;  ///< 0 is serial, 1 an even share for each thread; more are handed out on demand.
  std::vector<Pack> packs;
  std::vector<int> prefetched_inputs;
  bool cache_write = false;
  bool has_fused_axes = false;  ///< Single indices may then exceed their dimensions; only flat addresses are valid.
  bool skips_zeros = false;
  int parent = -1;  ///< The stage in whose loops this one is computed.
  int depth = 0;    ///< How many of the parent's loops are around it.
  Progress progress = Progress::fresh;
  /// It is never computed ahead of time: it shares memory, or depended on a size before it was fixed at an anchor.
  bool is_for_each_call = false;
  bool is_stored_whole = false;  ///< So it is neither inlined nor computed inside another's loops.
  int storage = -1;              ///< These two are as of a tensor.
  int recurrence = -1;
  Index steps = 1;  ///< Of its recurrence. Its loops then cover one step, and its first axis has one value.

  // On a GPU.
  std::variant<std::monostate, TeamTiling, TiledGemm, TiledAttention> mapping;
  int row_rank = -1;  ///< How many leading axes identify a row under `fuse_rows`, or -1 if it is not fused.

  bool is_mapped() const { return !std::holds_alternative<std::monostate>(mapping); }
  Index axis(int position) const { return variable(position); }
  Var variable(int position) const {
    return variable_below(position, axes[position].extent, axes[position].varying_length);
  }
  /// Whether an axis or an expression depends on a run-time size.
  bool varies() const;
  /// The depth from which all inner loops reduce, so that the tile's accumulators stay in registers across them.
  int accumulate_depth() const;
  /// Whether a reduction loop stands outside a spatial one, so that partial results go through memory.
  bool has_partial_results() const;
  /// Derives the loops from the tiles: spatial ones first, level by level.
  void reset_loops();
  void find_reads();
  /// The loads of a tensor in the body, and then those in the epilogue.
  std::vector<const Node*> loads_of(int tensor) const;
};

/// A kernel in the course of being scheduled. Stages keep their tensors' ids, and new ones go at the end.
struct Schedule {
  /// Of a kernel that `Kernel::at` has made, it is a schedule of the whole range, with that anchor.
  explicit Schedule(const Kernel& kernel);
  Schedule(const Kernel& kernel, SizeValues usual_sizes);

  /// The stages that outputs need, producers first, and those of a recurrence together.
  std::vector<int> order() const;
  std::vector<int> consumers_of(int tensor) const;
  /// The tensor whose memory it is in, which is usually itself.
  int storage_of(int tensor) const {
    return stages[tensor].storage < 0 ? tensor : storage_of(stages[tensor].storage);
  }
  /// Whether it depends only on weights. A kernel with none has no prepacking step, so this is then always false.
  bool is_known_ahead_of_time(int tensor) const;
  Index address_of(const Node& read) const { return flatten(read.indices, stages[read.tensor].lengths); }
  StageAxis make_axis(std::string name, const Index& length, bool reduce = false) const;
  /// Whether `pack` stores an operand of the stage in panels. See `lay_out_in_panels`.
  bool packs_in_panels(int tensor, const Expr& operand) const;

  std::vector<Stage> stages;
  bool has_weights = false;
  std::vector<RunTimeSize> sizes;
  SizeValues anchor;         ///< The values of those for which it is made. It is right for all others too.
  i64 tensor_bytes = 0;      ///< Of the kernel as written.
  bool loops_begun = false;  ///< From then on, stages can no longer be merged or added.
};

/// The same loops for the anchor alone, with no run-time size left in them.
Schedule fixed_at_anchor(Schedule schedule);

/// An intermediate with no body yet. Its spatial axes come first.
Stage new_stage(std::string name, Type type, std::vector<StageAxis> axes);
int add_stage(Schedule& schedule, Stage stage);
/// Call this after changing a stage's expressions or axes. It also drops producers that are no longer needed.
void refresh_stage(Schedule& schedule, int tensor);

// Every loop counter and register-tile offset of a schedule has a variable of its own.
constexpr int max_axes = 64;
constexpr int max_loops = 128;
constexpr VarId counter_id(int tensor, int loop) { return (tensor + 1) * 256 + loop; }
constexpr VarId offset_id(int tensor, int axis) { return counter_id(tensor, max_loops + axis); }
constexpr int owner_of(VarId id) { return id / 256 - 1; }

/// The value of each axis of a stage, in terms of those variables.
std::vector<Index> axis_values(const Stage& stage, int tensor);

/// The spatial axes of more than one value, ending with the one along which the result is most contiguous.
std::vector<int> spatial_axes_by_stride(const Stage& stage);

/// The axis across which the panels of an operand lie: the last spatial one that it moves along, or -1.
int panel_axis(const Stage& stage, const Expr& operand);

/// The first few distinct loads in a body, each with its padding guard if it has one. These can be packed.
std::vector<Expr> operands_of(const Expr& body);
bool same_operand(const Expr& a, const Expr& b);
const Node& load_of(const Expr& operand);

bool any_node(const Expr& expr, const std::function<bool(const Node&)>& holds);
bool has_node(const Expr& expr, Node::Kind kind);
/// All loads, or those of one tensor. Gathers do not count.
std::vector<const Node*> loads_in(const Expr& expr, int tensor = -1);
/// Counts arithmetic. A division, a square root or a transcendental function counts as `slow_cost` operations.
int operations_in(const Expr& expr, int slow_cost);
/// Replaces variable n by `values[n]`.
Expr substitute(const Expr& expr, std::span<const Index> values);
/// Replaces each load of a tensor, but no gather, by an expression of its indices.
Expr replace_loads(const Expr& expr, int tensor, const std::function<Expr(const std::vector<Index>&)>& replacement);
/// The epilogue applied to `value` in place of the accumulator. A null epilogue gives `value`.
Expr with_accumulator(const Expr& epilogue, const Expr& value);

}  // namespace hone

#pragma once

#include "schedule/launch.h"
#include "schedule/masks.h"

namespace hone {

enum class Storage : std::uint8_t {
  unused,
  argument,   ///< The caller's.
  prepacked,  ///< Filled once, from the weights.
  workspace,  ///< In the workspace, for all threads.
  local,      ///< In the workspace, one for each thread.
};

struct Buffer {
  std::string name;
  Type type = Type::f32;
  std::vector<i64> shape;
  Storage storage = Storage::unused;
  int argument = -1;  ///< Its place among the arguments. A prepacked buffer with one is a copy of that weight.
  i64 offset = 0;     ///< In bytes, within its storage.
  Lengths varying_lengths = {};  ///< As of a tensor. It is dense at the sizes of the call.

  Lengths lengths() const { return varying_lengths.empty() ? lengths_of(shape) : varying_lengths; }
  void set_lengths(const Lengths& lengths) { varying_lengths = are_fixed(lengths) ? Lengths() : lengths; }

  i64 bytes() const { return checked_mul(product_of(shape), bytes_of(type)); }
};

struct NestAxis {
  std::string name;
  bool reduce = false;
  /// The axis's position (`start` + its loops + `offset`) stays below this, so the last tile may be a short tail.
  i64 extent = 1;
  Index start;
  Var offset;  ///< Runs through the register tile.
  /// If the position also stays below something that is known only in a call, that. A tail may then have any size.
  std::optional<Index> limit = {};
  i64 usual_length = INT64_MAX;  ///< At the anchor.

  i64 tile() const { return offset.extent; }
  i64 tail() const { return extent % tile(); }
  bool has_tail() const { return limit ? tile() > 1 : tail() > 0; }
  /// What the position stays below: the extent, the limit, or both.
  std::vector<Index> ends() const;
};

struct NestLoop {
  Var counter;
  int axis = 0;
  i64 step = 1;
  bool parallel = false;
};

/// Loops around one register tile that stores to one buffer. In its expressions, a tensor id is a buffer's, and the
/// variables are loop counters and tile offsets.
struct Nest {
  std::vector<NestAxis> axes;
  std::vector<NestLoop> loops;
  int accumulate_depth = 0;
  int vector_axis = -1;
  int lanes = 1;
  Border border = Border::predicate;
  int chunks_per_thread = 0;

  Reducer reducer = Reducer::none;
  Expr value;
  Expr epilogue;
  Expr result;                   ///< A load, or for a scatter a gather, that names where the element goes.
  Expr partial;                  ///< Likewise for partial results. Null if a tile's reduction finishes in one go.
  std::vector<Expr> prefetches;  ///< Prefetched at each tile or step of a reduction. They may be out of bounds.

  std::vector<Condition> read_where;  ///< A tile in which these hold nowhere need not be computed.
  TermMask mask;                      ///< With the border `skip`.
  /// Consecutive phases of one recurrence run in a loop over its steps, with `step_id` as the counter.
  int recurrence = -1;
  Index steps = 1;
  bool is_pack = false;
  bool is_ahead_of_time = false;  ///< Of an outermost nest.
  int parent = -1;
  int depth = 0;              ///< How many of the parent's loops are around this nest.
  std::vector<int> children;  ///< Those of equal depth run in this order.
  double runs = 1;            ///< In one call. A run over a short tile counts as a fraction.

  /// The region of an attached stage may start past the end of a dimension that varies, and is then empty.
  std::vector<Condition> has_work() const;
  /// Roughly the share of its work that masks leave.
  double unmasked_share() const;
  /// The most trips that a loop makes in a call.
  Index trips_of(const NestLoop& loop) const;
  /// Where the axis stands once the first `loop_count` loops have their values.
  Index position(int axis, int loop_count) const;
  /// How often, in one run, the inside of the first `loop_count` loops is reached.
  double iterations(int loop_count) const;
  /// How many iterations the parallel loops from `first_loop` inward have to share among threads.
  i64 parallel_iterations(int first_loop) const;
};

struct CpuProgram {
  std::vector<Nest> nests;
  std::vector<int> prepare;  ///< The outermost nests that run ahead of time.
  std::vector<int> phases;   ///< The outermost nests of a call. Threads wait for each other between them.

  /// The phases of each recurrence together, and likewise those between recurrences.
  std::vector<std::vector<int>> grouped_phases() const;
};

struct GpuProgram {
  std::vector<Launch> launches;
};

/// A lowered schedule. Features, legality checks, duplicate detection and code generation all work on this.
struct LoopTree {
  std::vector<Buffer> buffers;
  std::variant<CpuProgram, GpuProgram> program;
  int argument_count = 0;
  i64 tensor_bytes = 0;  ///< Of the kernel as written.
  i64 prepacked_bytes = 0;
  i64 intermediate_bytes = 0;
  i64 local_bytes = 0;

  // For a kernel with run-time sizes.
  std::vector<RunTimeSize> sizes = {};
  SizeValues anchor = {};
  Index work = {};
  i64 least_work = 0;
  /// The regimes after this one, for more work. They read the weights as this one has packed them, and the bytes
  /// above are enough for each.
  std::vector<LoopTree> later_regimes = {};
  u64 weights_layout = 0;  ///< Equal for trees whose prepacked weights have the same bytes.

  bool is_for_gpu() const { return std::holds_alternative<GpuProgram>(program); }
  // These throw for a program of the other kind.
  CpuProgram& cpu() { return std::get<CpuProgram>(program); }
  const CpuProgram& cpu() const { return std::get<CpuProgram>(program); }
  const GpuProgram& gpu() const { return std::get<GpuProgram>(program); }

  const Nest& root_of(const Nest& nest) const;
  bool runs_ahead_of_time(const Nest& nest) const;
  bool is_parallel() const;
  i64 workspace_bytes(int threads) const {
    return checked_add(intermediate_bytes, checked_mul(local_bytes, is_parallel() ? threads : 1));
  }
  /// The position of a load's element in its buffer.
  Index address_of(const Node& load) const {
    const Buffer& buffer = buffers[load.tensor];
    return buffer.varying_lengths.empty() ? flatten(load.indices, buffer.shape)
                                          : flatten(load.indices, buffer.varying_lengths);
  }
  /// Equal for schedules that give the same code.
  u64 hash() const;
};

[[nodiscard]] Rejection resolve(const Schedule& schedule, LoopTree& tree);

/// Applies a trace's steps to a kernel and resolves them. A kernel at an anchor gives the loops for that alone.
[[nodiscard]] Rejection replay(const Kernel& kernel, const Trace& trace, LoopTree& tree);

/// The loops, indented, for people to read.
std::string to_text(const LoopTree& tree);

}  // namespace hone

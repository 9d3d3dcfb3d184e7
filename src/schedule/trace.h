#pragma once

// A trace is a schedule as replayable data, as in TVM's MetaSchedule: the random decisions that the search rules
// drew, and the primitives that they then applied. Traces are what Hone stores, sends to workers and mutates.

#include "kernel/ir/kernel.h"

namespace hone {

/// One primitive, applied to the stage that computes `tensor`. `primitives.h` gives the meaning of each.
struct Step {
  enum class Kind : std::uint8_t {
    inline_stage,
    fuse_epilogue,
    factor_reduction,
    stage_padding,
    compute_at,
    split_axis,
    fuse_axes,
    tile,
    reorder,
    vectorize,
    border,
    parallel,
    pack,
    cache_write,
    fuse_rows,
    bind,
    gemm,
    mma,
    share,
    pipeline,
    dot,
    prefetch,
    skip_masked,
    rescale,
    block_dot,
    repack,
    swizzle,
    gather_results,
    attend,
    skip_zeros,
  };
  Kind kind = Kind::inline_stage;
  int tensor = 0;
  std::vector<i64> args;

  friend bool operator==(const Step&, const Step&) = default;
};

/// One sampled choice. Its key stays the same when other choices change, and from one size of a kernel to another.
struct Decision {
  enum class Kind : std::uint8_t {
    inline_stage,
    factor_reduction,
    padding,
    location,
    reshape,
    vector_axis,
    register_tile,
    unroll,
    cache_tile,
    order,
    border,
    parallel,
    pack,
    cache_write,
    form,
    threads,
    block_tile,
    vector,
    pipeline,
    custom,  ///< A plug-in rule's.
    dot,
    skip_masked,
    rescale,
  };
  struct Key {
    Kind kind = Kind::inline_stage;
    int tensor = 0;
    int slot = 0;  ///< Tells apart a stage's decisions of one kind: an axis, an operand or a band of loops.

    friend auto operator<=>(const Key&, const Key&) = default;
  };
  Key key;
  i64 value = 0;
  std::vector<i64> options;  ///< What a mutator may choose from. Not stored; running the rules restores it.

  friend bool operator==(const Decision& a, const Decision& b) { return a.key == b.key && a.value == b.value; }
};

/// The steps alone determine the program, so a stored trace still replays after the rules have changed.
struct Trace {
  std::vector<Decision> decisions;
  std::vector<Step> steps;
  /// A kernel with run-time sizes has these instead. A regime is the schedule for the calls whose work is at least
  /// `least_work`, and less than that of the next one. See `Kernel::work`.
  std::vector<Trace> regimes = {};
  i64 least_work = 0;
  std::vector<i64> anchor = {};  ///< Of a regime: the sizes for which it was found.

  friend bool operator==(const Trace&, const Trace&) = default;
};

/// How a register tile deals with guards, such as those of `pad`.
enum class Border : std::uint8_t {
  predicate,   ///< Test each access.
  split,       ///< One copy of the code for where all guards hold, and a predicated one for the border.
  specialize,  ///< A copy for each pattern of guards that occurs. Padded terms of a sum cost nothing.
  skip,        ///< Like `split`, but a reduction's loops leave out the terms that its mask removes.
};

constexpr std::string_view name_of(Border border) {
  switch (border) {
    case Border::predicate: return "predicate";
    case Border::split: return "split";
    case Border::specialize: return "specialize";
    case Border::skip: return "skip";
  }
  return "";
}

/// The depth of a `pack` that copies its whole operand once, outside all loops.
constexpr int hoisted_depth = -1;

/// What a `dot` decision chooses. Mutators and plug-ins see a decision as one number, in which 0 stands for no dot.
struct DotChoice {
  int axis = 0;
  DotTypes types{};

  i64 number() const;
  static DotChoice numbered(i64 number);
};

struct StepInfo {
  std::string_view name;
  std::vector<std::string_view> parameters = {};
  bool changes_graph = false;  ///< It adds or merges stages, which is only possible before any step on loops.
  bool last_is_list = false;
};

const StepInfo& info_of(Step::Kind kind);
inline std::string_view name_of(Step::Kind kind) { return info_of(kind).name; }
std::string_view name_of(Decision::Kind kind);
/// Whether the step has as many arguments as its kind takes.
bool has_valid_arity(const Step& step);

/// A line for each decision and step, such as `tile tensor=2 axis=1 sizes=96,6`.
/// Given the names of the tensors, lines end in a comment with theirs.
std::string to_text(const Trace& trace, const std::vector<std::string>& tensor_names = {});

/// It also takes numbers where `to_text` writes names, as earlier releases stored them. Throws InputError.
Trace parse_trace(std::string_view text);

}  // namespace hone

#include "backend/c/c_source.h"
#include "backend/c/printer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <deque>
#include <ranges>
#include <span>

namespace hone {
namespace {

constexpr std::string_view prelude =
#include "prelude.h.inc"
    ;

constexpr Dialect c_dialect{
    "({})({})",           "({}){:#x}", "(({1}) / {0})", "(({1}) % {0})", "BITS(u32, f32, {:#x}U)",
    "rounded({1} * {2})", true};

class CWriter : public Printer {
 public:
  CWriter(const LoopTree& tree, int regime) : Printer(tree, c_dialect), regime_(regime) {}

  std::string run() {
    for (const int root : tree_.cpu().prepare) function(root);
    std::string later_code;
    std::deque<CWriter> later;
    for (const LoopTree& regime : tree_.later_regimes) {
      later.emplace_back(regime, count_of(later) + 1).write_phases();
      later_code += later.back().code();
    }
    write_phases();
    line("");
    block("void hone_prepare(void** arguments, char* plan, char* workspace)", [&] {
      for (const Buffer& buffer : tree_.buffers) {
        if (buffer.storage != Storage::prepacked || buffer.argument < 0) continue;
        line("__builtin_memcpy(plan + {}, arguments[{}], {});", buffer.offset, buffer.argument, buffer.bytes());
      }
      for (const int root : tree_.cpu().prepare) line("{}", call(root, "0", "1"));
    });
    line("");
    block("void hone_run(void** arguments, char* plan, char* workspace, int threads)", [&] {
      for (int at = 0; at < count_of(tree_.sizes); ++at)
        line("const i64 {} = ((const i64*)arguments[{}])[{}];", size_name(at), tree_.argument_count, at);
      for (const CWriter& regime : std::views::reverse(later)) {
        block(fmt::format("if ({} >= {})", text(tree_.work), regime.tree_.least_work), [&] {
          call_phases(regime);
          line("return;");
        });
      }
      call_phases(*this);
    });
    return std::string(prelude) + later_code + code();
  }

 private:
  using Body = std::function<void()>;

  void write_phases() {
    for (const int root : tree_.cpu().phases) function(root);
  }

  void call_phases(const CWriter& regime) {
    const CpuProgram& program = regime.tree_.cpu();
    for (const std::vector<int>& group : program.grouped_phases()) {
      const auto call_group = [&] {
        for (const int root : group) {
          const bool shared = program.nests[root].chunks_per_thread > 0;
          if (shared) line("#pragma omp parallel num_threads(threads)");
          line("{}", shared ? regime.call(root, "omp_get_thread_num()", "omp_get_num_threads()")
                            : regime.call(root, "0", "1"));
        }
      };
      const Nest& first = program.nests[group[0]];
      first.recurrence < 0
          ? call_group()
          : block(fmt::format("for (i64 step = 0; step < {}; ++step)", text(first.steps)), call_group);
    }
  }

  std::string function_name(int root) const {
    return fmt::format("nest{}{}", root, regime_ == 0 ? "" : fmt::format("_of_regime{}", regime_));
  }

  /// The run-time sizes and the step that a nest's function takes, each with `prefix` before it and a comma after
  /// it.
  std::string sizes_for(int root, std::string_view prefix) const {
    std::string list;
    for (int at = 0; at < count_of(tree_.sizes) && !tree_.runs_ahead_of_time(tree_.cpu().nests[root]); ++at)
      list += fmt::format("{}{}, ", prefix, size_name(at));
    return tree_.cpu().nests[root].recurrence < 0 ? list : fmt::format("{}{}step, ", list, prefix);
  }

  std::string variable_name(VarId id) const override { return fmt::format("v{}", id); }
  std::string buffer(int id) const override { return fmt::format("t{}", id); }
  std::string assignment(const Expr& place, const std::string& value) const {
    return fmt::format("{} = {};", text(place), value);
  }

  std::string call(int root, const std::string& thread, const std::string& threads) const {
    std::string places;
    for (const Buffer& buffer : tree_.buffers) {
      if (buffer.storage == Storage::unused) continue;
      places += buffer.storage == Storage::argument    ? fmt::format("arguments[{}], ", buffer.argument)
                : buffer.storage == Storage::prepacked ? fmt::format("(void*)(plan + {}), ", buffer.offset)
                : buffer.storage == Storage::workspace
                    ? fmt::format("(void*)(workspace + {}), ", buffer.offset)
                    : fmt::format("(void*)(workspace + {} + {} * (i64){}), ",
                                  tree_.intermediate_bytes + buffer.offset, tree_.local_bytes, thread);
    }
    return fmt::format("{}({}{}{}, {});", function_name(root), places, sizes_for(root, ""), thread, threads);
  }

  void function(int root) {
    std::string parameters;
    for (int id = 0; id < count_of(tree_.buffers); ++id) {
      if (tree_.buffers[id].storage != Storage::unused)
        parameters += fmt::format("{}* restrict {}, ", name_of(tree_.buffers[id].type), buffer(id));
    }
    line("");
    block(fmt::format("static void {}({}{}i64 thread, i64 threads)", function_name(root), parameters,
                      sizes_for(root, "i64 ")),
          [&] { outer_loops(tree_.cpu().nests[root], 0, Index(0), {}); });
  }

  /// Whether the loop's counter, plus `ahead`, is within its axis.
  std::string goes_on(const Nest& nest, int depth, i64 ahead) const {
    const NestLoop& loop = nest.loops[depth];
    const Index position = nest.position(loop.axis, depth + 1) + ahead * loop.step;
    std::string test = fmt::format("{} < {}", variable_name(loop.counter.id), loop.counter.extent - ahead);
    for (const Index& end : nest.axes[loop.axis].ends()) {
      if ((end - position).bounds().low + ahead * loop.step <= 0)
        test += fmt::format(" && {} < {}", text(position), text(end));
    }
    return test;
  }

  void loop(const Nest& nest, int depth, const Body& body) {
    block(fmt::format("for (i64 {0} = 0; {1}; ++{0})", variable_name(nest.loops[depth].counter.id),
                      goes_on(nest, depth, 0)),
          body);
  }

  static Index shared_iterations(const Nest& nest, int first_loop) {
    return elements_in(mapped(std::span(nest.loops).subspan(first_loop),
                              [&](const NestLoop& loop) { return loop.parallel ? nest.trips_of(loop) : 1; }));
  }

  /// `chunk` numbers the iterations of the shared loops so far, and `passes` are the reduction loops among them.
  void outer_loops(const Nest& nest, int depth, Index chunk, std::vector<int> passes) {
    for (const int index : nest.children) {
      const Nest& child = tree_.cpu().nests[index];
      if (child.depth == depth) when(child.has_work(), [&] { outer_loops(child, 0, Index(0), {}); });
    }
    if (depth == nest.accumulate_depth) return tile(nest, passes);
    const NestLoop& here = nest.loops[depth];
    if (nest.axes[here.axis].reduce) passes.push_back(depth);
    loop(nest, depth, [&] {
      if (here.parallel) {
        const Index inner = shared_iterations(nest, depth + 1);
        chunk.add(inner * here.counter, 1);
        line("if ({0} <= thread * ({2}) / threads || {1} >= (thread + 1) * ({2}) / threads) continue;",
             text(chunk + inner), text(chunk), text(shared_iterations(nest, 0)));
      }
      outer_loops(nest, depth + 1, chunk, passes);
    });
  }

  /// Loops over the tile's axes that are `wanted`, with the vector's innermost.
  void offsets(const Nest& nest, int loop_count, bool whole, const std::function<bool(int)>& wanted,
               const Body& body) {
    std::vector<int> axes;
    for (int axis = 0; axis < count_of(nest.axes); ++axis) {
      if (wanted(axis) && nest.axes[axis].tile() > 1) axes.push_back(axis);
    }
    std::ranges::stable_sort(
        axes, {}, [&](int axis) { return std::pair(axis == nest.vector_axis, !nest.axes[axis].reduce); });
    const std::function<void(size_t)> from = [&](size_t at) {
      if (at == axes.size()) return body();
      const NestAxis& axis = nest.axes[axes[at]];
      std::string count = std::to_string(axis.tile());
      bool is_full = true;
      for (const Index& end : axis.ends()) {
        const Index left = end - nest.position(axes[at], loop_count);
        if (left.bounds().low >= axis.tile() || (whole && !axis.reduce)) continue;
        count = fmt::format("smaller((i64){}, {})", count, text(left));
        is_full = false;
      }
      if (is_full && axes[at] != nest.vector_axis) line("#pragma GCC unroll {}", std::min<i64>(axis.tile(), 64));
      if (axes[at] == nest.vector_axis) line("#pragma omp simd");
      block(fmt::format("for (i64 {0} = 0; {0} < {1}; ++{0})", variable_name(axis.offset.id), count),
            [&] { from(at + 1); });
    };
    from(0);
  }

  /// Whole tiles get a copy with constant bounds.
  void tile(const Nest& nest, const std::vector<int>& passes) {
    std::vector<std::string> tests;
    for (int axis = 0; axis < count_of(nest.axes); ++axis) {
      const Index end = nest.position(axis, nest.accumulate_depth) + nest.axes[axis].tile();
      if (nest.axes[axis].reduce || !nest.axes[axis].has_tail()) continue;
      for (const Index& limit : nest.axes[axis].ends())
        tests.push_back(fmt::format("{} <= {}", text(end), text(limit)));
    }
    block(fmt::format("if ({})", tests.empty() ? "1" : fmt::format("{}", fmt::join(tests, " && "))),
          [&] { compute(nest, passes, true); });
    if (!tests.empty()) block("else", [&] { compute(nest, passes, false); });
  }

  void compute(const Nest& nest, const std::vector<int>& passes, bool whole) {
    const auto is_spatial = [&](int axis) { return !nest.axes[axis].reduce; };
    const auto is_held = [&](int axis) { return is_spatial(axis) || axis == nest.vector_axis; };
    const auto results = [&](const Body& body) { offsets(nest, nest.accumulate_depth, whole, is_spatial, body); };
    if (nest.reducer == Reducer::none)
      return results([&] { line("{}", assignment(nest.result, text(nest.value))); });

    const Type type = nest.value->type;
    const auto combine = [&](const std::string& sum, const std::string& term) {
      return fmt::format("{} = {};", sum, operation(combiner_of(nest.reducer), type, sum, term));
    };
    Index slot;
    i64 slots = 1;
    for (const bool is_vector : {false, true}) {
      for (int axis = 0; axis < count_of(nest.axes); ++axis) {
        if (!is_held(axis) || (axis == nest.vector_axis) != is_vector) continue;
        slot = slot * nest.axes[axis].tile() + nest.axes[axis].offset;
        slots *= nest.axes[axis].tile();
      }
    }
    const std::string sum = fmt::format("sums[{}]", text(slot));
    const std::string identity = text(identity_of(nest.reducer, type));
    line("{} sums[{}];", name_of(type), slots);
    line("for (i64 at = 0; at < {}; ++at) sums[at] = {};", slots, identity);
    const std::function<void(int)> inner_loops = [&](int depth) {
      if (depth < count_of(nest.loops)) return loop(nest, depth, [&] { inner_loops(depth + 1); });
      offsets(nest, depth, whole, [](int) { return true; }, [&] { line("{}", combine(sum, text(nest.value))); });
    };
    inner_loops(nest.accumulate_depth);

    std::string first = "1";
    std::string last = "1";
    for (const int depth : passes) {
      first += fmt::format(" && {} == 0", variable_name(nest.loops[depth].counter.id));
      last += fmt::format(" && !({})", goes_on(nest, depth, 1));
    }
    results([&] {
      const bool across_lanes = nest.vector_axis >= 0 && !is_spatial(nest.vector_axis);
      line("{} total = {};", name_of(type), across_lanes ? identity : sum);
      if (across_lanes) {
        const Var lane = nest.axes[nest.vector_axis].offset;
        line("for (i64 {0} = 0; {0} < {1}; ++{0}) {2}", variable_name(lane.id), lane.extent, combine("total", sum));
      }
      const std::string finish = assignment(nest.result, nest.epilogue ? text(nest.epilogue, "total") : "total");
      if (!nest.partial) return line("{}", finish);
      line("if (!({})) {}", first, combine("total", text(nest.partial)));
      line("if ({}) {}", last, finish);
      line("{}", "else " + assignment(nest.partial, "total"));
    });
  }

  int regime_;
};

}  // namespace

std::string c_source(const LoopTree& tree) { return CWriter(tree, 0).run(); }

}  // namespace hone

// Estimates a nest's cache misses by footprint analysis. For each loop depth it finds the cache lines that the
// loops inside touch. For each cache level, the outermost loop whose footprint fits loads those lines once each
// time it runs. Short contiguous runs, which defeat the prefetcher, and set conflicts cost extra.

#include "search/cost/traffic.h"

#include <cmath>

namespace hone {
namespace {

constexpr double line_bytes = 64;
constexpr i64 page_bytes = 4096;
/// Cycles to bring in a line that missed L1, L2 or L3, as part of a long run.
constexpr std::array<double, 3> streamed_cycles{1.6, 2.2, 8};
/// What the start of each run adds, before a prefetcher has caught on.
constexpr std::array<double, 3> run_start_cycles{0.5, 8, 30};

struct Footprint {
  double lines = 1;
  double runs = 1;
  double crowded_bytes = line_bytes;
};

struct Movement {
  i64 stride;  ///< In bytes.
  double count;
  int depth;  ///< Of the loop. Tile offsets are deeper than all loops.
};

/// A nest's accesses to one buffer whose addresses differ only by a constant.
struct Stream {
  const Buffer* buffer;
  Index moving;
  bool written = false;
  std::vector<Movement> movements;  ///< By ascending stride.
  std::vector<Footprint> inside;    ///< For each depth.
};

Footprint footprint(const Stream& stream, int depth) {
  double run = bytes_of(stream.buffer->type);
  double rows = 1;
  Movement row{0, 1, 0};
  i64 alignment = page_bytes;
  for (const Movement& movement : stream.movements) {
    if (movement.depth < depth) continue;
    const auto stride = static_cast<double>(movement.stride);
    if (row.stride == 0 && stride <= std::max(run, line_bytes)) {
      run += stride * (movement.count - 1);
      continue;
    }
    alignment = std::gcd(alignment, movement.stride);
    if (stride <= static_cast<double>(row.stride) * row.count) {  // Windows that overlap.
      row.count += (movement.count - 1) * stride / static_cast<double>(row.stride);
    } else {
      rows *= row.count;
      row = movement;
    }
  }
  rows *= row.count;
  const double lines_per_run = alignment % 64 == 0 ? std::ceil(run / line_bytes) : run / line_bytes + 0.9;
  const double lines =
      std::min(rows * lines_per_run, std::ceil(static_cast<double>(stream.buffer->bytes()) / line_bytes));
  // Rows a power of two apart share a few of a cache's sets, and so fill it as if they were longer.
  const double crowding =
      rows > 8 ? std::max(1.0, static_cast<double>(alignment) / (lines_per_run * line_bytes)) : 1;
  return {lines, rows, lines * line_bytes * crowding};
}

class TrafficModel {
 public:
  TrafficModel(const LoopTree& tree, const Nest& nest, const Target& target)
      : tree_(tree), nest_(nest), target_(target) {
    double sharers = nest.chunks_per_thread > 0 ? target.threads : 1;
    for (int depth = 0; depth < count_of(nest.loops); ++depth) {
      const double trips = nest.iterations(depth + 1) / nest.iterations(depth);
      const double split = nest.loops[depth].parallel ? std::min(trips, sharers) : 1;
      sharers /= split;
      trips_.push_back(trips / split);
    }
    for (const Expr& expr : {nest.value, nest.epilogue}) {
      for (const Node* load : loads_in(expr)) add_stream(*load, false);
    }
    add_stream(*nest.result, true);
    if (nest.partial) add_stream(*nest.partial, true);
  }

  Traffic run() const {
    Traffic traffic;
    const Hardware& hardware = target_.hardware;
    const i64 sharers = std::max<i64>(2, ceil_div(target_.threads, hardware.l3_used_by(target_.threads)));
    const std::array<i64, 3> capacities{hardware.l1_bytes, hardware.l2_bytes, hardware.l3_bytes / sharers};
    for (size_t level = 0; level < capacities.size(); ++level) {
      // Misses rise gradually as a cache fills, so two effective capacities are averaged.
      for (const double usable : {0.55, 0.95})
        add_misses(level, usable * static_cast<double>(capacities[level]), 0.5, traffic);
    }
    const int around = std::max(0, nest_.accumulate_depth - 1);
    for (const Stream& stream : streams_) {
      traffic.tile_bytes += stream.inside[nest_.accumulate_depth].lines * line_bytes;
      traffic.tile_loop_bytes += stream.inside[around].lines * line_bytes;
    }
    traffic.conflict = crowded_bytes(nest_.accumulate_depth) / traffic.tile_bytes;
    return traffic;
  }

 private:
  void add_stream(const Node& load, bool written) {
    Stream stream{&tree_.buffers[load.tensor], tree_.address_of(load).without_constant(), written};
    if (streams_.size() >= 16 || std::ranges::any_of(streams_, [&](const Stream& other) {
          return other.buffer == stream.buffer && other.moving == stream.moving;
        })) {
      return;
    }
    const auto add = [&](Var var, double count, int depth) {
      std::optional<i64> stride = stream.moving.stride_of(var.id);
      if (!stride) {
        const auto at = [&](i64 value) {
          return stream.moving.evaluate([&](VarId id) { return id == var.id ? value : 0; });
        };
        stride = (at(var.extent - 1) - at(0)) / (var.extent - 1);
      }
      if (*stride != 0)
        stream.movements.push_back({std::abs(*stride) * bytes_of(stream.buffer->type), count, depth});
    };
    const int loops = count_of(nest_.loops);
    for (int depth = 0; depth < loops; ++depth) add(nest_.loops[depth].counter, trips_[depth], depth);
    for (const NestAxis& axis : nest_.axes) {
      if (axis.tile() > 1) add(axis.offset, static_cast<double>(axis.tile()), loops);
    }
    std::ranges::sort(stream.movements, {}, &Movement::stride);
    for (int depth = 0; depth <= loops; ++depth) stream.inside.push_back(footprint(stream, depth));
    streams_.push_back(std::move(stream));
  }

  double crowded_bytes(int depth) const {
    return sum_of(streams_, [&](const Stream& stream) { return stream.inside[depth].crowded_bytes; });
  }

  /// The outermost loop whose body fits brings each line in once, every time it runs.
  void add_misses(size_t level, double capacity, double weight, Traffic& traffic) const {
    int depth = 0;
    double executions = 1;
    while (depth < count_of(trips_) && crowded_bytes(depth + 1) > capacity) executions *= trips_[depth++];
    const double share_of_all =
        static_cast<double>(tree_.tensor_bytes) / (tree_.is_parallel() ? target_.threads : 1);
    const bool stays_between_runs = share_of_all <= capacity && crowded_bytes(0) <= capacity;
    for (const Stream& stream : streams_) {
      const bool is_warm =
          stream.buffer->storage == Storage::local && static_cast<double>(stream.buffer->bytes()) <= capacity / 2;
      // A workspace buffer was written by other threads, so it misses this core's private caches.
      const bool from_other_core = level < 2 && stream.buffer->storage == Storage::workspace && tree_.is_parallel();
      if (depth == 0 && (is_warm || stays_between_runs) && !from_other_core) continue;
      if (is_warm && level > 0) continue;
      const Footprint& touched = stream.inside[depth];
      const double times =
          weight * executions * (stream.written ? 1.5 : 1) * (from_other_core && level == 1 ? 2 : 1);
      // Run lengths are those of the inner loops: the prefetcher sees short runs even if outer loops join them.
      const Footprint& seen = stream.inside[std::max(depth, nest_.accumulate_depth - 1)];
      const double runs = touched.lines * (seen.runs > 12 ? seen.runs : 1) / seen.lines;
      traffic.missed_lines[level] += times * touched.lines;
      traffic.cycles +=
          times * (touched.lines * streamed_cycles[level] +
                   std::min(runs, touched.lines) * run_start_cycles[level] * (seen.lines > 4 ? 1 : 0.2));
    }
  }

  const LoopTree& tree_;
  const Nest& nest_;
  const Target& target_;
  std::vector<double> trips_;
  std::vector<Stream> streams_;
};

}  // namespace

Traffic traffic_of(const LoopTree& tree, const Nest& nest, const Target& target) {
  return TrafficModel(tree, nest, target).run();
}

}  // namespace hone

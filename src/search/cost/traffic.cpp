// Estimates a nest's cache misses by footprint analysis. For each loop depth it finds the cache lines that the
// loops inside touch. For each cache level, the outermost loop whose footprint fits loads those lines once each
// time it runs. Short contiguous runs, which defeat the prefetcher, and set conflicts cost extra.

#include "search/cost/traffic.h"

#include <cmath>

namespace hone {
namespace {

constexpr i64 page_bytes = 4096;
/// The least that current L1 caches have. Fewer rows than this cannot crowd a set.
constexpr double cache_ways = 8;
/// A run that starts anywhere in a line touches about this much more than its length.
constexpr double straddled_lines = 0.9;
/// A loop that touches no more lines than this has them all in flight at once.
constexpr double few_lines = 4;
/// Further ones add little, and would make the estimate of a long expression slow.
constexpr size_t most_streams = 16;

struct Footprint {
  double lines = 1;
  double runs = 1;
  double crowded_bytes = line_bytes;
};

struct Movement {
  i64 stride;  ///< In bytes.
  double count;
  int depth;  ///< Of the loop. Tile offsets are deeper than all loops.
  bool is_of_lanes = false;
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
  const double lines_per_run =
      alignment % 64 == 0 ? std::ceil(run / line_bytes) : run / line_bytes + straddled_lines;
  const double lines =
      std::min(rows * lines_per_run, std::ceil(static_cast<double>(stream.buffer->bytes()) / line_bytes));
  // Rows a power of two apart share a few of a cache's sets, and so fill it as if they were longer.
  const double crowding =
      rows > cache_ways ? std::max(1.0, static_cast<double>(alignment) / (lines_per_run * line_bytes)) : 1;
  return {lines, rows, lines * line_bytes * crowding};
}

class TrafficModel {
 public:
  TrafficModel(const LoopTree& tree, const Nest& nest, const Target& target, const CostParameters& parameters)
      : tree_(tree), nest_(nest), target_(target), core_(parameters) {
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
      for (const double usable :
           {core_.usable_share / core_.usable_spread, core_.usable_share * core_.usable_spread})
        add_misses(level, usable * static_cast<double>(capacities[level]), 0.5, traffic);
    }
    const int around = std::max(0, nest_.accumulate_depth - 1);
    for (const Stream& stream : streams_) {
      traffic.tile_bytes += stream.inside[nest_.accumulate_depth].lines * line_bytes;
      traffic.tile_loop_bytes += stream.inside[around].lines * line_bytes;
    }
    traffic.conflict = crowded_bytes(nest_.accumulate_depth) / traffic.tile_bytes;
    traffic.streams = count_of(streams_);
    for (const Stream& stream : streams_) {
      const BufferUse use = use_of(stream);
      BufferUse& kept = stream.written        ? traffic.result
                        : use.lane_stride > 0 ? traffic.vector_operand
                                              : traffic.other_operand;
      if (use.tile_bytes > kept.tile_bytes) kept = use;
    }
    return traffic;
  }

 private:
  void add_stream(const Node& load, bool written) {
    Stream stream{&tree_.buffers[load.tensor], tree_.address_of(load).without_constant(), written};
    if (streams_.size() >= most_streams || std::ranges::any_of(streams_, [&](const Stream& other) {
          return other.buffer == stream.buffer && other.moving == stream.moving;
        })) {
      return;
    }
    const auto add = [&](Var var, double count, int depth) {
      const bool is_of_lanes = nest_.vector_axis >= 0 && var.id == nest_.axes[nest_.vector_axis].offset.id;
      std::optional<i64> stride = stream.moving.stride_of(var.id);
      if (!stride) {
        const auto at = [&](i64 value) {
          return stream.moving.evaluate([&](VarId id) { return id == var.id ? value : 0; });
        };
        stride = (at(var.extent - 1) - at(0)) / (var.extent - 1);
      }
      if (*stride != 0)
        stream.movements.push_back({std::abs(*stride) * bytes_of(stream.buffer->type), count, depth, is_of_lanes});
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

  BufferUse use_of(const Stream& stream) const {
    const int loops = count_of(trips_);
    const Footprint& tile = stream.inside[nest_.accumulate_depth];
    BufferUse use{.storage = static_cast<int>(stream.buffer->storage),
                  .buffer_bytes = static_cast<double>(stream.buffer->bytes()),
                  .lines = stream.inside[0].lines,
                  .tile_bytes = tile.lines * line_bytes,
                  .tile_runs = tile.runs,
                  .crowding = tile.crowded_bytes / (tile.lines * line_bytes),
                  .rows_in_one_set = 1,
                  .is_aligned = true};
    const auto shared =
        std::ranges::find_if(nest_.loops,
                             [](const NestLoop& loop) { return loop.parallel && loop.counter.extent > 1; }) -
        nest_.loops.begin();
    for (const auto& [stride, count, depth, is_of_lanes] : stream.movements) {
      const auto bytes = static_cast<double>(stride);
      if (is_of_lanes) use.lane_stride = bytes / bytes_of(stream.buffer->type);
      if (!is_of_lanes && stride % target_.vector_bytes != 0) use.is_aligned = false;
      if (depth == loops)
        use.rows_in_one_set *=
            std::max(1.0, count * static_cast<double>(std::gcd(stride, page_bytes)) / page_bytes);
      if (depth == loops - 1) use.step_bytes = bytes;
      if (depth == nest_.accumulate_depth - 1) use.next_tile_bytes = bytes;
      if (depth == shared && depth < loops) use.thread_stride_bytes = bytes;
    }
    for (int depth = nest_.accumulate_depth - 1; depth >= 0 && use.reuses == 0; --depth) {
      if (trips_[depth] <= 1 || std::ranges::count(stream.movements, depth, &Movement::depth) > 0) continue;
      use.reuses = trips_[depth];
      use.reuse_distance_bytes = crowded_bytes(depth + 1);
    }
    return use;
  }

  double crowded_bytes(int depth) const {
    return sum_of(streams_, [&](const Stream& stream) { return stream.inside[depth].crowded_bytes; });
  }

  /// The outermost loop whose body fits brings each line in once, every time it runs.
  void add_misses(size_t level, double capacity, double weight, Traffic& traffic) const {
    const double miss_cycles = std::array{core_.l1_miss_cycles, core_.l2_miss_cycles, core_.l3_miss_cycles}[level];
    const double run_cycles = std::array{core_.l1_run_cycles, core_.l2_run_cycles, core_.l3_run_cycles}[level];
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
      const double times = weight * executions * (stream.written ? core_.written_line_factor : 1) *
                           (from_other_core && level == 1 ? core_.other_core_factor : 1);
      // Run lengths are those of the inner loops: the prefetcher sees short runs even if outer loops join them.
      const Footprint& seen = stream.inside[std::max(depth, nest_.accumulate_depth - 1)];
      const double runs = touched.lines * (seen.runs > core_.followed_runs ? seen.runs : 1) / seen.lines;
      traffic.missed_lines[level] += times * touched.lines;
      traffic.cycles +=
          times * (touched.lines * miss_cycles + std::min(runs, touched.lines) * run_cycles *
                                                     (seen.lines > few_lines ? 1 : core_.short_run_share));
    }
  }

  const LoopTree& tree_;
  const Nest& nest_;
  const Target& target_;
  const CostParameters& core_;
  std::vector<double> trips_;
  std::vector<Stream> streams_;
};

}  // namespace

Traffic traffic_of(const LoopTree& tree, const Nest& nest, const Target& target, const CostParameters& parameters) {
  return TrafficModel(tree, nest, target, parameters).run();
}

}  // namespace hone

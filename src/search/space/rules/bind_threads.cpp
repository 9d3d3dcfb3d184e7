#include "schedule/launch.h"
#include "search/space/rules.h"
#include "target/gpu.h"

namespace hone::rule {
namespace {

/// Powers of two from `least`, ending with the first that reaches `enough`, or the last within `most`.
std::vector<i64> powers_of_two(i64 least, i64 enough, i64 most) {
  std::vector<i64> powers{least};
  while (powers.back() < enough && 2 * powers.back() <= most) powers.push_back(2 * powers.back());
  return powers;
}

class TeamBinder {
 public:
  TeamBinder(Sampler& sampler, int tensor)
      : sampler_(sampler), tensor_(tensor), work_(outline_teams(sampler.schedule, tensor)) {
    int narrowest = bytes_of(work_.passes.back().result->type);
    i64 largest_read = 0;
    for (const Pass& pass : work_.passes) {
      shared_points_ = std::max(shared_points_, pass.inner_points());
      operations_ += pass.value->size + (pass.epilogue ? pass.epilogue->size : 0);
      for (const Node* load : loads_in(pass.value)) {
        narrowest = std::min(narrowest, bytes_of(load->type));
        const std::vector<i64>& shape = sampler.schedule.stages[load->tensor].shape;
        if (pass.inner.empty() || product_of(shape) <= largest_read) continue;
        largest_read = product_of(shape);
        reads_along_rows_ = flatten(load->indices, shape).stride_of(pass.inner.back().id) == 1;
      }
    }
    widest_ = widest_access_bytes / narrowest;
  }

  void run() {
    const i64 team = choose_team();
    const i64 threads = sampler_.choose_near(
        key(Kind::threads, 0),
        powers_of_two(std::max<i64>(team, warp_size), team * work_.row_count(), most_block_threads), 180);
    choose_tile(team, threads);
    i64 vector = work_.rows.empty() ? 1 : std::gcd(work_.rows.back().tile, widest_);
    if (team > 1) {
      vector = sampler_.choose_near(key(Kind::vector, 0),
                                    powers_of_two(1, shared_points_ / team, std::gcd(shared_points_, widest_)),
                                    static_cast<double>(reads_along_rows_ ? widest_ : 1));
    }
    const i64 each_step = work_.tile_points() * (team > 1 ? vector : 1);
    const i64 steps = team > 1 ? ceil_div(shared_points_, team * vector) : shared_points_;
    const i64 most = std::min<i64>(64, sampler_.target.max_tile_operations / (each_step * operations_));
    const i64 unroll = sampler_.choose_near(key(Kind::unroll, 0), powers_of_two(1, steps, most), 12);
    sampler_.apply(Step::Kind::bind, tensor_, {threads, team, vector, unroll});
  }

 private:
  Decision::Key key(Kind kind, int slot) const { return {kind, tensor_, slot}; }

  /// A team makes reads along a row coalesce, and fills the device when rows are few.
  i64 choose_team() {
    const Hardware& device = sampler_.target.hardware;
    const auto points = static_cast<double>(shared_points_);
    const double to_fill = device.cores * device.resident_threads / 8.0 / static_cast<double>(work_.row_count());
    const double ideal =
        std::max(std::min(to_fill, points / 8), reads_along_rows_ ? std::min(points / 16, 256.0) : 1);
    return sampler_.choose_near(key(Kind::threads, 1), powers_of_two(1, shared_points_, most_block_threads),
                                std::max(ideal, 1.0));
  }

  void choose_tile(i64 team, i64 threads) {
    const Stage& stage = sampler_.schedule.stages[tensor_];
    if (stage.row_rank >= 0) return;
    const i64 registers = std::min<i64>(multiprocessor_registers / threads, most_thread_registers);
    i64 room = std::min(registers / std::max(4, bytes_of(stage.body->type)),
                        sampler_.target.max_tile_operations / operations_);
    for (auto axis = work_.rows.rbegin(); axis != work_.rows.rend(); ++axis) {
      const i64 ideal = team == 1 && axis == work_.rows.rbegin() ? widest_ : 1;
      std::vector<Sampler::Option> options;
      for (const i64 size : {1, 2, 3, 4, 5, 7, 8, 16}) {
        if (size > 1 && (size > room || size > axis->var.extent)) break;
        const double odds =
            size == ideal ? 3 : (stage.reducer == Reducer::none ? 0.6 : 2) / static_cast<double>(size);
        options.push_back({size, axis->var.extent % size == 0 ? odds : odds / 8});
      }
      axis->tile = sampler_.choose(key(Kind::register_tile, axis->var.id), options);
      room /= axis->tile;
      if (axis->tile > 1) sampler_.apply(Step::Kind::tile, tensor_, {axis->var.id, axis->tile});
    }
  }

  Sampler& sampler_;
  int tensor_;
  TeamWork work_;
  i64 shared_points_ = 1;
  i64 operations_ = 0;
  i64 widest_ = 1;
  bool reads_along_rows_ = false;
};

}  // namespace

void bind_threads(Sampler& sampler, Draft& draft) {
  const Stage& stage = sampler.schedule.stages[draft.tensor];
  if (stage.parent < 0 && !stage.is_mapped()) TeamBinder(sampler, draft.tensor).run();
}

}  // namespace hone::rule

// Writes every kernel that is not a GEMM: elementwise stages, reductions, and fused rows such as a softmax. A team
// of adjacent threads takes one tile of rows through each stage in turn. It reduces with warp shuffles, and then
// through shared memory if it spans several warps. With a team of one, each thread simply computes its own tile.

#include <ranges>
#include "backend/cuda/source.h"

namespace hone::cuda {
namespace {

class TeamWriter {
 public:
  TeamWriter(Writer& writer, const Launch& launch, const TeamWork& work)
      : w_(writer), launch_(launch), work_(work), teams_(work.teams), values_(max_axes) {}

  void run() {
    thread_ = w_.define_thread(launch_);
    w_.for_blocks(launch_, [&](const Index& block) {
      place_team(block);
      run_passes();
    });
  }

 private:
  void run_passes() {
    for (const Pass& pass : work_.passes) {
      if (pass.reducer != Reducer::none) {
        reduce(pass);
      } else if (!is_last(pass)) {
        keep(pass, pass.value, "");
      } else {
        for_inner(pass, [&] { store_tile(pass, pass.value, "", inner_lanes_); });
      }
    }
  }

  bool is_last(const Pass& pass) const { return &pass == &work_.passes.back(); }
  Expr placed(const Expr& expr) const { return substitute(expr, values_); }

  /// A team past the last row must still reach shuffles and barriers, so it repeats that row and stores nothing.
  void place_team(const Index& block) {
    const Index count = work_.rows_of_a_call();
    Index row = block * (launch_.threads / teams_.team) + thread_ / teams_.team;
    if (const Condition exists{count - 1 - row}; exists.decided() == true) {
      row = w_.define("row", row);
    } else if (teams_.team == 1) {
      w_.line("if (!({})) {};", w_.text(Writer::Conditions{exists}), Writer::leave_block(launch_));
      row = w_.define("row", w_.text(row), extent_of(count));
    } else {
      stores_ = {exists};
      row = w_.define("row", fmt::format("{} ? {} : {}", w_.text(stores_), w_.text(row), w_.text(count - 1)),
                      extent_of(count));
    }
    Lengths inside = mapped(work_.rows, [](const RowAxis& axis) { return steps_in(axis.length, axis.tile); });
    for (const RowAxis& axis : work_.rows) {
      const Index tiles = inside.front();
      inside.erase(inside.begin());
      const Index whole = w_.quotient(row, elements_in(inside));
      origins_.push_back(w_.define("at_" + identifier(axis.name),
                                   origins_.empty() && !count.is_constant() ? whole : w_.remainder(whole, tiles)) *
                         axis.tile);
      values_[axis.var.id] = origins_.back();
    }
  }

  /// Loops over this thread's part of the axes that the team splits.
  void for_inner(const Pass& pass, const std::function<void()>& body) {
    if (teams_.team == 1) return nest_inner(pass, 0, body);
    // Only the outermost axis is cut to its length. Points past the end of another are skipped.
    Lengths spans = pass.inner_lengths;
    for (Index& span : spans | std::views::drop(1)) span = extent_of(span);
    const Index points = elements_in(spans);
    w_.loop("step", steps_in(points, teams_.team * teams_.vector), teams_.unroll, [&](const Index& step) {
      inner_lanes_ = w_.lanes(teams_.vector);
      const Index point = (step * teams_.team + thread_ % teams_.team) * teams_.vector + inner_lanes_;
      inner_limits_ = {{points - 1 - point}};
      i64 inside = product_of(spans, extent_of);
      for (size_t at = 0; at < spans.size(); ++at) {
        inside /= extent_of(spans[at]);
        const Index& value = values_[pass.inner[at].id] =
            at == 0 ? point / inside : point / inside % spans[at].constant();
        if (spans[at] != pass.inner_lengths[at]) inner_limits_.push_back({pass.inner_lengths[at] - 1 - value});
      }
      body();
      inner_limits_.clear();
      inner_lanes_ = {};
    });
  }

  void nest_inner(const Pass& pass, size_t level, const std::function<void()>& body) {
    if (level == pass.inner.size()) return body();
    i64 unroll = teams_.unroll;
    for (size_t inside = level + 1; inside < pass.inner.size(); ++inside) unroll /= pass.inner[inside].extent;
    w_.loop("k", pass.inner_lengths[level], std::max<i64>(unroll, 1), [&](const Index& k) {
      values_[pass.inner[level].id] = k;
      nest_inner(pass, level + 1, body);
    });
  }

  using TileBody = std::function<void(const Var& lane, const Index& item, const Writer::Conditions& limits)>;

  /// Loops over the register tile a vector at a time. In a larger team, vectors lie along the split axes instead.
  void for_tile(Var team_lanes, const TileBody& body, size_t level = 0, const Index& item = 0,
                Writer::Conditions limits = {}) {
    if (level == work_.rows.size()) {
      limits.insert(limits.end(), inner_limits_.begin(), inner_limits_.end());
      return body(team_lanes, item, limits);
    }
    const RowAxis& axis = work_.rows[level];
    const i64 width = teams_.team == 1 && level + 1 == work_.rows.size() ? teams_.vector : 1;
    w_.unrolled("in_" + identifier(axis.name), axis.tile / width, [&](const Index& vector) {
      const Var lane = w_.lanes(width);
      const Index offset = vector * width + lane;
      values_[axis.var.id] = origins_[level] + offset;
      limits.push_back({axis.length - 1 - values_[axis.var.id]});
      for_tile(width > 1 ? lane : team_lanes, body, level + 1, item * axis.tile + offset, limits);
    });
  }

  void store_tile(const Pass& pass, const Expr& value, const std::string& sums, Var team_lanes) {
    w_.when(stores_, [&] {
      for_tile(team_lanes, [&](const Var& lane, const Index& item, const Writer::Conditions& limits) {
        w_.store(lane, placed(pass.result), placed(value), fmt::format("{}[{}]", sums, w_.text(item)), limits);
      });
    });
  }

  void keep(const Pass& pass, const Expr& value, const std::string& sum) {
    w_.line("const {} {} = {};", name_of(pass.result->type), w_.buffer(pass.result->tensor),
            w_.text(placed(value), sum));
  }

  void reduce(const Pass& pass) {
    const Type type = pass.value->type;
    const Expr identity = identity_of(pass.reducer, type);
    const std::string sums = w_.unique("reduced");
    w_.line("{} {}[{}];", name_of(type), sums, work_.tile_points());
    for_sums(sums, [&](const std::string& sum, const Index&) { w_.line("{} = {};", sum, w_.text(identity)); });
    for_inner(pass, [&] {
      for_tile(inner_lanes_, [&](const Var& lane, const Index& item, const Writer::Conditions& limits) {
        w_.for_lanes(lane, make_guarded(limits, placed(pass.value), identity), "", [&](const std::string& term) {
          combine(pass, fmt::format("{}[{}]", sums, w_.text(item)), term);
        });
      });
    });
    combine_team(pass, sums);
    const Expr element = pass.epilogue ? pass.epilogue : make_accumulator(type);
    if (!is_last(pass)) return keep(pass, element, sums + "[0]");
    stores_.push_back({thread_ % teams_.team, true});
    store_tile(pass, element, sums, {});
  }

  void for_sums(const std::string& sums, const std::function<void(const std::string&, const Index&)>& body) {
    w_.unrolled("item", work_.tile_points(),
                [&](const Index& item) { body(fmt::format("{}[{}]", sums, w_.text(item)), item); });
  }

  void combine(const Pass& pass, const std::string& sum, const std::string& term) {
    w_.line("{} = {};", sum, w_.operation(combiner_of(pass.reducer), pass.value->type, sum, term));
  }

  void combine_lanes(const Pass& pass, const std::string& sum, int lanes) {
    for (int distance = lanes / 2; distance > 0; distance /= 2)
      combine(pass, sum, fmt::format("from_lane({}, {})", sum, distance));
  }

  /// An all-reduce: every thread of the team ends with the whole result.
  void combine_team(const Pass& pass, const std::string& sums) {
    if (teams_.team == 1) return;
    for_sums(sums, [&](const std::string& sum, const Index&) {
      combine_lanes(pass, sum, std::min(teams_.team, warp_size));
    });
    if (teams_.team <= warp_size) return;
    const int warps = launch_.threads / warp_size;
    const int team_warps = teams_.team / warp_size;
    const std::string parts = w_.unique("parts");
    w_.line("{0}* {1} = ({0}*)(hone_shared + {2});", name_of(pass.value->type), parts,
            (&pass - work_.passes.data()) * work_.shared_bytes_per_pass());
    w_.when({{thread_ % warp_size, true}}, [&] {
      for_sums(sums, [&](const std::string& sum, const Index& item) {
        w_.line("{}[{}] = {};", parts, w_.text(item * warps + thread_ / warp_size), sum);
      });
    });
    w_.line("__syncthreads();");
    for_sums(sums, [&](const std::string& sum, const Index& item) {
      w_.line("{} = {}[{}];", sum, parts,
              w_.text(item * warps + thread_ / teams_.team * team_warps + thread_ % team_warps));
      combine_lanes(pass, sum, team_warps);
    });
  }

  Writer& w_;
  const Launch& launch_;
  const TeamWork& work_;
  const TeamTiling& teams_;
  Index thread_;
  std::vector<Index> origins_;  ///< Of the tile, for each row axis.
  std::vector<Index> values_;   ///< Of each axis, at the statement being written.
  Var inner_lanes_;
  Writer::Conditions inner_limits_;
  Writer::Conditions stores_;
};

}  // namespace

void write_body(Writer& writer, const Launch& launch, const TeamWork& work) {
  TeamWriter(writer, launch, work).run();
}

}  // namespace hone::cuda

// Chooses a stage's microkernel on a CPU: the axis to vectorize, and the size of the fully unrolled register tile
// along each axis. Any offered size can be reached by mutation, but fresh samples prefer what works in hand-written
// GEMMs: contiguous vectors, and about as many accumulators as fit the registers.

#include <cmath>

#include "search/space/rules.h"
#include "target/instructions.h"

namespace hone::rule {
namespace {

class RegisterTiler {
 public:
  RegisterTiler(Sampler& sampler, int tensor)
      : sampler_(sampler),
        rng_(sampler.rng),
        tensor_(tensor),
        stage_(sampler.schedule.stages[tensor]),
        lanes_(lanes_for(stage_, sampler.target)),
        registers_(sampler.target.vector_registers - scratch_registers(*stage_.body, sampler.target)),
        most_points_(std::max<i64>(1, sampler.target.max_tile_operations / stage_.body->size)),
        preferred_(stage_.axes.size(), 1),
        addresses_(mapped(operands_of(stage_.body),
                          [&](const Expr& operand) { return sampler.schedule.address_of(load_of(operand)); })) {}

  std::vector<i64> run(bool wide_vectors) {
    choose_vector_axis(wide_vectors);
    stage_.reducer == Reducer::none ? prefer_elementwise() : prefer_reduction();
    std::vector<i64> tile = mapped(numbers_below(count_of(stage_.axes)), [&](int axis) {
      const Kind kind = stage_.axes[axis].reduce && axis != vector_axis_ ? Kind::unroll : Kind::register_tile;
      return sampler_.choose_size({kind, tensor_, axis}, sizes_of(axis), preferred_[axis]);
    });
    if (vector_axis_ >= 0) sampler_.apply(Step::Kind::vectorize, tensor_, {vector_axis_, lanes_});
    return tile;
  }

 private:
  /// The words of a block are unrolled already.
  i64 extent(int axis) const { return stage_.axes[axis].is_within_dot ? 1 : stage_.axes[axis].usual_length(); }

  /// Whether vectors along the axis would cut across the panels of a weight.
  bool crosses_panels(int axis) const {
    return stage_.reducer != Reducer::none &&
           std::ranges::any_of(operands_of(stage_.body), [&](const Expr& operand) {
             const int across =
                 sampler_.schedule.packs_in_panels(tensor_, operand) ? panel_axis(stage_, operand) : -1;
             return across >= 0 && across != axis && uses_var(operand, axis) && extent(across) >= lanes_;
           });
  }

  bool is_reused(const Index& address) const {
    for (int axis = 0; axis < count_of(stage_.axes); ++axis) {
      if (extent(axis) > 1 && !address.uses(axis)) return true;
    }
    return false;
  }

  void choose_vector_axis(bool wide_vectors) {
    const Index result = flatten(stage_.element, stage_.shape);
    const double terms = points_of(stage_) / points_of(stage_, true);
    std::vector<Sampler::Option> options;
    for (int axis = 0; axis < count_of(stage_.axes); ++axis) {
      if (extent(axis) == 1 || (!sampler_.schedule.sizes.empty() && crosses_panels(axis))) continue;
      double odds =
          std::pow(static_cast<double>(extent(axis)) / static_cast<double>(round_up(extent(axis), lanes_)), 2);
      // Any other axis needs scattered stores or a horizontal sum, which only a long reduction amortises.
      if (result.stride_of(axis) != 1) odds *= std::clamp(terms / 2000, 0.02, 0.25);
      for (const Index& address : addresses_) {
        const std::optional<i64> stride = address.stride_of(axis);
        if (stride != 0 && stride != 1) odds *= is_reused(address) ? 0.4 : 0.01;
      }
      options.push_back({axis, std::max(odds, 1e-9)});
    }
    const auto is_ideal = [&](const Sampler::Option& option) {
      const auto axis = static_cast<int>(option.value);
      return result.stride_of(axis) == 1 && 2 * extent(axis) >= lanes_;
    };
    if (wide_vectors && std::ranges::any_of(options, is_ideal)) std::erase_if(options, std::not_fn(is_ideal));
    if (!options.empty()) vector_axis_ = static_cast<int>(sampler_.choose({Kind::vector_axis, tensor_}, options));
  }

  std::vector<i64> sizes_of(int axis) const {
    std::vector<i64> sizes;
    const auto offer = [&](i64 size) {
      // Other calls may fill the lanes that are spare at the anchor.
      const i64 whole =
          axis == vector_axis_ ? std::min(round_up(extent(axis), lanes_), stage_.axes[axis].extent) : extent(axis);
      size = std::min(size, whole);
      if (sizes.empty() || size > sizes.back()) sizes.push_back(size);
    };
    const i64 most = std::min<i64>(most_points_, registers_ - 2);
    if (axis == vector_axis_) {
      for (i64 vectors = 1; vectors <= most; ++vectors) offer(vectors * lanes_);
    } else if (stage_.axes[axis].reduce) {
      for (const i64 size : {1, 2, 4, 8}) offer(size);
      if (extent(axis) <= 32 && !stage_.axes[axis].varying_length) offer(extent(axis));
    } else if (stage_.reducer == Reducer::none) {
      for (const i64 size : {1, 2, 4, lanes_}) offer(size);
    } else {
      for (i64 size = 1; size <= most; ++size) offer(size);
    }
    return sizes;
  }

  void prefer_elementwise() {
    if (vector_axis_ < 0) return;
    preferred_[vector_axis_] = lanes_ << rng_.below(3);
    // An operand that is contiguous along another axis is best loaded as a square and transposed in registers.
    for (const Index& address : addresses_) {
      for (int axis = 0; axis < count_of(stage_.axes) && address.uses(vector_axis_); ++axis) {
        if (axis != vector_axis_ && address.stride_of(axis) == 1 && rng_.chance(0.8)) preferred_[axis] = lanes_;
      }
    }
  }

  /// Fills the registers with accumulators, leaving room for the operands that they share.
  void prefer_reduction() {
    if (vector_axis_ < 0) return;
    constexpr std::array<double, 8> vector_odds{1.5, 4, 2.5, 2, 0.3, 0.4, 0.1, 0.6};
    const i64 vectors = std::min<i64>(1 + rng_.weighted(vector_odds), ceil_div(extent(vector_axis_), lanes_));
    preferred_[vector_axis_] = vectors * lanes_;
    i64 rows = std::max((registers_ - 1 - vectors) / vectors, (registers_ - 1) / (vectors + 1));
    // Every row needs all the words of a block, and a few registers for its sum of those.
    constexpr i64 block_scratch = 4;
    if (const i64 words = words_in_block(); words > 0) rows = (registers_ - block_scratch) / vectors - words;
    while (rows > 1) {
      const int axis = pick_row_axis();
      if (axis < 0) break;
      // Often the largest size, and often the one that splits the axis most evenly into as many tiles.
      i64 size = std::min(rows, extent(axis));
      if (rng_.chance(0.3)) size = rng_.between((size + 1) / 2, size);
      if (rng_.chance(0.5)) size = ceil_div(extent(axis), ceil_div(extent(axis), size));
      preferred_[axis] = size;
      rows = size == 1 ? 1 : rows / size;
    }
    for (int axis = 0; axis < count_of(stage_.axes); ++axis) {
      if (stage_.axes[axis].reduce && axis != vector_axis_) preferred_[axis] = rng_.pick(sizes_of(axis));
    }
  }

  i64 words_in_block() const {
    const auto axis = std::ranges::find_if(stage_.axes, &StageAxis::is_within_dot);
    i64 words = 0;
    if (axis != stage_.axes.end())
      for_each_node(stage_.body,
                    [&](const Node& node) { words += node.kind == Node::Kind::dot ? axis->extent : 0; });
    return words;
  }

  int pick_row_axis() {
    std::vector<double> all_odds(stage_.axes.size());
    double nearness = 1;
    for (int axis = count_of(stage_.axes) - 1; axis >= 0; --axis) {
      if (stage_.axes[axis].reduce || axis == vector_axis_ || extent(axis) == 1 || preferred_[axis] > 1) continue;
      const bool shares_vectors =
          std::ranges::any_of(addresses_, [&](auto& a) { return a.uses(vector_axis_) && !a.uses(axis); });
      all_odds[axis] = nearness * (shares_vectors ? 1 : 0.1) * std::min(1.0, static_cast<double>(extent(axis)) / 6);
      nearness *= 0.5;
    }
    return nearness == 1 ? -1 : rng_.weighted(all_odds);
  }

  Sampler& sampler_;
  Rng& rng_;
  int tensor_;
  const Stage& stage_;
  int lanes_;
  int registers_;
  i64 most_points_;
  std::vector<i64> preferred_;
  std::vector<Index> addresses_;
  int vector_axis_ = -1;
};

/// A formula of run-time sizes is worked out once, so the types inside it do not narrow the vectors.
Expr without_formulas(const Expr& body) {
  if (!has_sizes(body)) return body;
  const auto moves = [](const Node& node) {
    return is_read(node) || !node.conditions.empty() ||
           std::ranges::any_of(node.indices, &Index::has_loop_variables);
  };
  return rewrite(body,
                 [&](const Expr& node) { return any_node(node, moves) ? nullptr : make_integer(node->type, 1); });
}

}  // namespace

int lanes_for(const Stage& stage, const Target& target) {
  int widest = bytes_of(stage.body->type);
  for_each_node(without_formulas(stage.body), [&](const Node& node) {
    if (node.kind == Node::Kind::index) return;
    const bool is_widened = is_half(node.type) && !(node.type == Type::f16 && target.processor.has(half_extension));
    widest = std::max(widest, bytes_of(is_widened ? Type::f32 : node.type));
  });
  return has_vectors_for(stage.body, target) ? target.vector_bytes / widest : 1;
}

void register_tile(Sampler& sampler, Draft& draft) {
  draft.register_tile = RegisterTiler(sampler, draft.tensor).run(false);
}

void wide_vector_tile(Sampler& sampler, Draft& draft) {
  draft.register_tile = RegisterTiler(sampler, draft.tensor).run(true);
}

}  // namespace hone::rule

// Recognises attention for a GPU. With S a formula of one sum of products, the statements have to come to
//
//   Top = max(j) S      Total = sum(j) exp(S - Top)      Mix = sum(j) half(exp(S - Top)) * V[j]
//
// however they are divided among stages. The share may also be divided by Total, or multiplied by one over it,
// before it is rounded to a half.

#include "schedule/attention.h"

#include "schedule/operand_tile.h"

namespace hone {
namespace {

/// A warp holds all columns of its rows in registers.
constexpr i64 most_head_length = 256;

class AttentionMatcher {
 public:
  AttentionMatcher(const Schedule& schedule, int tensor)
      : schedule_(schedule), tensor_(tensor), stage_(schedule.stages[tensor]) {}

  std::optional<Attention> run() {
    if (stage_.reducer != Reducer::sum || stage_.axes.size() != stage_.shape.size() + 1 ||
        stage_.progress != Stage::Progress::fresh)
      return std::nullopt;
    stage_.body = expanded(stage_.body);
    stage_.epilogue = expanded(stage_.epilogue);
    const auto [first, second] = narrow_factors_of(stage_.body);
    if (!first || !(match_share(first) || match_share(second)) || !match_epilogue()) return std::nullopt;
    const auto mix = match_gemm(schedule_, tensor_, stage_, false);
    if (!mix || !fits(*mix, Gemm::column) || !match_scores(*mix)) return std::nullopt;
    Gemm from_registers = *mix;
    from_registers.operands[0] = {make_real(mix->operands[0].value->type, 0)};
    found_.work.mix.gemm = std::make_shared<const Gemm>(std::move(from_registers));
    return is_closed() ? std::optional(found_) : std::nullopt;
  }

 private:
  static bool fits(const Gemm& gemm, int whole) {
    return gemm.suits_tensor_cores() && gemm.bytes(0) == 2 && gemm.lengths[whole].is_constant() &&
           gemm.extents[whole] <= most_head_length;
  }

  /// With the elementwise stages between the reductions written out.
  Expr expanded(const Expr& expr) {
    return rewrite(expr, [&](const Expr& node) -> Expr {
      if (node->kind != Node::Kind::load || !contains(elementwise_, node->tensor) ||
          ++expansions_ > most_expansions)
        return nullptr;
      absorb(node->tensor);
      return expanded(substitute(schedule_.stages[node->tensor].body, node->indices));
    });
  }

  void absorb(int tensor) {
    if (!contains(found_.absorbed, tensor)) found_.absorbed.push_back(tensor);
  }

  static bool is_reciprocal(const Expr& expr) {
    return expr && expr->op == Op::div && same_constant(expr->args[0], make_real(Type::f32, 1));
  }

  /// Whether a node reads a reduction over the keys, each of whose terms is `term`, or with `inverted` one over
  /// that.
  bool reduces(const Node& read, Reducer reducer, const Expr& term, bool inverted = false) {
    if (read.kind != Node::Kind::load || uses_key(read)) return false;
    const Stage& stage = schedule_.stages[read.tensor];
    const bool ends_so =
        inverted ? is_reciprocal(stage.epilogue) && stage.epilogue->args[1]->kind == Node::Kind::accumulator
                 : !stage.epilogue;
    if (ignoring_nan(stage.reducer) != reducer || !ends_so || stage.axes.size() != stage.shape.size() + 1 ||
        stage.axes.back().length() != stage_.axes.back().length())
      return false;
    std::vector<Index> at = read.indices;
    at.push_back(stage_.axis(key_axis()));
    if (words_of(expanded(substitute(stage.body, at))) != words_of(term)) return false;
    absorb(read.tensor);
    return true;
  }

  int key_axis() const { return count_of(stage_.shape); }
  bool uses_key(const Node& read) const {
    return std::ranges::any_of(read.indices, [&](const Index& index) { return index.uses(key_axis()); });
  }

  bool match_share(const Expr& factor) {
    if (factor->kind != Node::Kind::cast || !is_half(factor->type) || factor->args[0]->type != Type::f32)
      return false;
    const Expr& share = factor->args[0];
    found_.work.normalises = share->op == Op::div || share->op == Op::mul;
    power_ = found_.work.normalises ? share->args[0] : share;
    if (power_->op != Op::exp || power_->args[0]->op != Op::sub) return false;
    const std::vector<Expr>& difference = power_->args[0]->args;
    if (!reduces(*difference[1], Reducer::max, difference[0])) return false;
    if (share->op != Op::mul) return share == power_ || reduces(*share->args[1], Reducer::sum, power_);
    const Expr& scale = share->args[1];
    return is_reciprocal(scale) ? reduces(*scale->args[1], Reducer::sum, power_)
                                : reduces(*scale, Reducer::sum, power_, true);
  }

  /// Of all that is absorbed, it may read only its own row's total.
  bool match_epilogue() {
    for (const Node* read : loads_in(stage_.epilogue)) {
      if (reduces(*read, Reducer::sum, power_) && contains(std::array{-1, read->tensor}, found_.work.total)) {
        found_.work.total = read->tensor;
      } else if (read->tensor == found_.work.total) {
        return false;
      }
    }
    return true;
  }

  /// The one read of a sum in a score, which may stand there several times.
  const Node* product_in(const Expr& score) const {
    const auto reads = filtered(
        loads_in(score), [&](const Node* read) { return schedule_.stages[read->tensor].reducer == Reducer::sum; });
    const auto is_same = [&](const Node* read) {
      return read->tensor == reads[0]->tensor && read->indices == reads[0]->indices;
    };
    return !reads.empty() && std::ranges::all_of(reads, is_same) ? reads[0] : nullptr;
  }

  bool match_scores(const Gemm& mix) {
    const Node* written = product_in(power_->args[0]->args[0]);
    if (!written || !inside(written->indices, schedule_.stages[written->tensor].lengths).empty()) return false;
    const Stage& sum = schedule_.stages[written->tensor];
    // The shares have to be the first operand, so the result is contiguous along the values' columns.
    const Expr& operand = mix.operands[0].value;
    if (sum.axes.size() != sum.shape.size() + 1 || operand->kind != Node::Kind::cast) return false;
    const Expr& power = found_.work.normalises ? operand->args[0]->args.at(0) : operand->args[0];
    if (power->op != Op::exp) return false;

    Stage product =
        new_stage(sum.name, stage_.type,
                  {schedule_.make_axis("m", mix.lengths[Gemm::row]), schedule_.make_axis("n", mix.lengths[Gemm::k]),
                   schedule_.make_axis("batch", mix.lengths[Gemm::batch]), sum.axes.back()});
    const std::array<Index, 4> keys_as_columns{product.axis(Gemm::row), 0, product.axis(Gemm::batch),
                                               product.axis(Gemm::column)};
    const Expr score = substitute(power->args[0]->args[0], keys_as_columns);
    const Node* read = product_in(score);
    if (!read || read->tensor != written->tensor) return false;
    std::vector<Index> at = read->indices;
    at.push_back(product.axis(Gemm::k));
    product.reducer = Reducer::sum;
    product.body = substitute(sum.body, at);
    const Expr finished = sum.epilogue ? substitute(sum.epilogue, at) : make_accumulator(sum.type);
    product.epilogue = replace_loads(score, read->tensor, [&](const auto&) { return Expr(finished); });
    product.element = substitute(mix.result, keys_as_columns)->indices;
    absorb(read->tensor);
    const auto& scores = found_.work.scores.gemm = match_gemm(schedule_, tensor_, product, true);
    return scores && fits(*scores, Gemm::k);
  }

  bool is_closed() const {
    const Gemm& scores = *found_.work.scores.gemm;
    const Gemm& mix = *found_.work.mix.gemm;
    std::vector<int> still_read =
        filtered(tensors_read(mix.epilogue), [&](int id) { return id != found_.work.total; });
    for (const Expr& expr :
         {scores.operands[0].value, scores.operands[1].value, scores.epilogue, mix.operands[1].value})
      append_all(still_read, tensors_read(expr));
    const auto is_inside = [&](int id) { return id == tensor_ || contains(found_.absorbed, id); };
    return std::ranges::all_of(found_.absorbed, [&](int id) {
      const Stage& stage = schedule_.stages[id];
      return stage.role == Role::intermediate && !stage.is_stored_whole &&
             stage.progress == Stage::Progress::fresh && !contains(still_read, id) &&
             std::ranges::all_of(schedule_.consumers_of(id), is_inside);
    });
  }

  std::vector<int> find_elementwise() const {
    std::vector<int> found;
    const auto follows = [&](int id) {
      return contains(found, id) || schedule_.stages[id].reducer != Reducer::none;
    };
    for (const int id : schedule_.order()) {
      const Stage& stage = schedule_.stages[id];
      if (stage.reducer == Reducer::none && stage.recurrence < 0 && !is_scatter(stage.body) &&
          std::ranges::any_of(stage.reads, follows))
        found.push_back(id);
    }
    return found;
  }

  /// Stages that each read the last one twice would double the formula at every link.
  static constexpr int most_expansions = 64;

  const Schedule& schedule_;
  int tensor_;
  Stage stage_;
  std::vector<int> elementwise_ = find_elementwise();  ///< Those that follow a reduction.
  int expansions_ = 0;
  Expr power_;  ///< exp(S - Top)
  Attention found_;
};

SharedTile best_tile(const TiledGemm& work, int side, Copy wanted) {
  const Gemm::Operand& operand = work.gemm->operands[side];
  SharedTile tile{operand.along_k, operand.widest, wanted, true};
  while (tile.copy != Copy::registers && !can_share(*work.gemm, work.tiling, side, tile))
    tile.copy = static_cast<Copy>(static_cast<int>(tile.copy) - 1);
  return tile;
}

}  // namespace

std::optional<Attention> match_attention(const Schedule& schedule, int tensor) {
  return AttentionMatcher(schedule, tensor).run();
}

TiledAttention tile_attention(TiledAttention work, const AttentionSizes& sizes) {
  constexpr int side = GemmTiling::matrix_side;
  work.scores.tiling = {.mma = sizes.mma,
                        .warps = {sizes.warps, 1},
                        .items = {sizes.items, sizes.keys / side},
                        .depth = static_cast<int>(round_up(work.scores.gemm->extents[Gemm::k], side)),
                        .stages = sizes.stages,
                        .resident = sizes.resident};
  GemmTiling& mix = work.mix.tiling = work.scores.tiling;
  mix.items[1] = static_cast<int>(ceil_div(work.mix.gemm->extents[Gemm::column], side));
  mix.depth = sizes.keys;
  work.scores.tiling.tiles = {best_tile(work.scores, 0, sizes.copy), best_tile(work.scores, 1, sizes.copy)};
  mix.tiles[1] = best_tile(work.mix, 1, sizes.copy);
  mix.gathers_results = gains_from_gathering(*work.mix.gemm, mix);
  return work;
}

bool ScoreMask::is_worth_skipping() const {
  // The mildest that published models use, since BERT.
  constexpr double highest_filler = -1e4;
  return filler <= highest_filler;
}

ScoreMask mask_of(const TiledAttention& work) {
  const Expr& score = work.scores.gemm->epilogue;
  if (score->kind != Node::Kind::guarded || score->args[1]->kind != Node::Kind::constant) return {{}, score};
  return {score->conditions, score->args[0], score->args[1]->real};
}

}  // namespace hone

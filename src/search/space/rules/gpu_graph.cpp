#include "schedule/gemm.h"
#include "search/space/rules.h"

namespace hone::rule {
namespace {

constexpr double fewest_terms_in_a_part = 32;
/// With so many results for each multiprocessor, even large tiles fill the device.
constexpr double ample_results = 16384;
/// Tensor cores do some hundreds of multiply-adds in the time that it takes to copy an element through memory.
constexpr i64 least_repacked_reuse = 1024;

bool is_broad_gemm(const Schedule& schedule, int tensor) {
  const auto gemm = match_gemm(schedule, tensor);
  return gemm && std::min(gemm->extents[Gemm::row], gemm->extents[Gemm::column]) >= thin_side;
}

}  // namespace

void repack_operands(Sampler& sampler) {
  const Schedule& schedule = sampler.schedule;
  for (const int tensor : schedule.order()) {
    const auto gemm = match_gemm(schedule, tensor);
    if (!gemm || contains(sampler.in_attention, tensor) || !has_tensor_cores_for(*gemm, sampler.target.processor))
      continue;
    for (const int side : {0, 1}) {
      const Gemm::Operand& operand = gemm->operands[side];
      if (!operand.is_copy) continue;
      const Stage& source = schedule.stages[load_of(operand.value).tensor];
      // Tensor cores take only halves with K as the slower direction.
      const bool is_awkward = (!operand.along_k && gemm->bytes(side) != 2) || operand.needs_rounding ||
                              operand.widest * gemm->bytes(side) < widest_access_bytes;
      // A convolution's windows overlap, and would each be stored.
      const bool grows = gemm->extents[side] * gemm->extents[Gemm::k] > product_of(source.shape);
      const bool is_free = schedule.is_known_ahead_of_time(load_of(operand.value).tensor);
      if (is_awkward && !grows && (is_free || gemm->extents[1 - side] >= least_repacked_reuse) &&
          sampler.choose_whether({Kind::pack, tensor, side}, is_free ? 0.9 : 0.25))
        sampler.apply(Step::Kind::repack, tensor, {side});
    }
  }
}

// The parts are summed by a second launch, in a fixed order, so every call gives the same result.
void split_k(Sampler& sampler) {
  const int multiprocessors = sampler.target.hardware.cores;
  for (const int tensor : sampler.schedule.order()) {
    const Stage& stage = sampler.schedule.stages[tensor];
    if (stage.reducer == Reducer::none || contains(sampler.in_attention, tensor)) continue;
    const double results = points_of(stage, true);
    const auto longest =
        std::ranges::max_element(stage.axes, {}, [](auto& axis) { return axis.reduce ? axis.usual_length() : 0; });
    const double most =
        std::min({static_cast<double>(longest->usual_length()), points_of(stage) / results / fewest_terms_in_a_part,
                  multiprocessors * ample_results / results, 8.0 * multiprocessors});
    std::vector<Sampler::Option> options{{1, 1}};
    for (i64 parts = 2; static_cast<double>(parts) <= most; parts *= 2)
      options.push_back({parts, results < multiprocessors ? 0.4 : 0.1});
    const i64 parts = sampler.choose({Kind::factor_reduction, tensor}, options);
    if (parts > 1) sampler.apply(Step::Kind::factor_reduction, tensor, {longest - stage.axes.begin(), parts});
  }
}

void fuse_rows(Sampler& sampler, Draft& draft) {
  const Schedule& schedule = sampler.schedule;
  std::vector<Sampler::Option> options{{-1, 1}};
  for (int rank = 0; rank <= count_of(schedule.stages[draft.tensor].shape); ++rank) {
    std::vector<int> stages = row_producers(schedule, draft.tensor, rank);
    if (stages.empty()) continue;
    stages.push_back(draft.tensor);
    if (std::ranges::none_of(stages, [&](int id) { return is_broad_gemm(schedule, id); }))
      options.push_back({rank, 4});
  }
  const i64 rank = sampler.choose({Kind::location, draft.tensor}, options);
  if (rank >= 0) sampler.apply(Step::Kind::fuse_rows, draft.tensor, {rank});
}

}  // namespace hone::rule

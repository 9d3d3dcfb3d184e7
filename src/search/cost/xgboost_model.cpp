#include <cmath>

#include "search/cost/booster.h"
#include "search/cost/experience.h"

namespace hone {
namespace {

constexpr size_t fewest_samples = 16;
constexpr size_t most_kept = 1000;
constexpr int rounds = 30;

/// The rows of several candidates, in one matrix.
class Batch {
 public:
  Batch(const std::vector<const Features*>& candidates, const std::vector<int>& columns) {
    std::vector<float> values;
    for (const Features* features : candidates) {
      for (int row = 0; row < features->rows(); ++row) {
        for (const int column : columns) values.push_back(features->row(row)[column]);
        owners_.push_back(candidates_);
      }
      ++candidates_;
    }
    matrix_.emplace(values, columns.size());
  }

  const Matrix& matrix() const { return *matrix_; }
  const std::vector<size_t>& owners() const { return owners_; }

  /// A candidate's score is the sum of its rows' outputs.
  std::vector<double> pack_sums(const Booster& booster) const {
    const std::span<const float> outputs = booster.outputs(matrix());
    std::vector<double> sums(candidates_);
    for (size_t row = 0; row < owners_.size(); ++row) sums[owners_[row]] += outputs[row];
    return sums;
  }

 private:
  std::optional<Matrix> matrix_;
  std::vector<size_t> owners_;
  size_t candidates_ = 0;
};

/// Shared, so that a training can keep the ones that it started with.
using Samples = std::vector<std::shared_ptr<const Sample>>;

double expected_score(const Features& features, const Forest& experience) {
  if (experience.leaves.empty() || features.nests.cycles.empty()) return -std::log(features.expected_cycles());
  NestFeatures nests = features.nests;
  experience.correct(nests);
  return -std::log(nests.total_cycles());
}

/// Boosted trees that have learned how the log of the measured speed differs from the expected one's.
class Trees {
 public:
  Trees(const Samples& samples, std::shared_ptr<const Forest> experience, u64 seed)
      : experience_(std::move(experience)), seed_(seed) {
    train(samples);
  }

  /// They correct the experience that they were trained with. A later one would correct the same errors again.
  const Forest& experience() const { return *experience_; }

  std::vector<double> corrections(const std::vector<Features>& candidates) const {
    if (!booster_ || candidates.empty()) return std::vector<double>(candidates.size());
    const auto all = mapped(candidates, [](const Features& features) { return &features; });
    return Batch(all, columns_).pack_sums(*booster_);
  }

 private:
  /// Most columns are the same for all the candidates of one task, or repeat another.
  void choose_columns(const Samples& samples) {
    std::vector<std::vector<float>> kept;
    for (int column = 0; column < samples[0]->features.width; ++column) {
      std::vector<float> values;
      for (const auto& sample : samples) {
        for (int row = 0; row < sample->features.rows(); ++row) values.push_back(sample->features.row(row)[column]);
      }
      if (std::ranges::count(values, values[0]) == count_of(values) || contains(kept, values)) continue;
      columns_.push_back(column);
      kept.push_back(std::move(values));
    }
  }

  void train(const Samples& samples) {
    choose_columns(samples);
    if (columns_.empty()) return;
    const double best = std::ranges::min(samples, {}, &Sample::seconds)->seconds;
    std::vector<const Features*> all;
    std::vector<double> wanted;
    std::vector<double> weights;
    for (const auto& sample : samples) {
      all.push_back(&sample->features);
      wanted.push_back(-expected_score(sample->features, *experience_) - std::log(sample->seconds));
      // The order of fast candidates matters more than that of slow ones.
      weights.push_back(std::max(best / sample->seconds, 0.05));
    }
    const double mean = std::inner_product(wanted.begin(), wanted.end(), weights.begin(), 0.0) /
                        std::reduce(weights.begin(), weights.end());

    const Batch batch(all, columns_);
    booster_ = Booster(batch.matrix(), {{"tree_method", "exact"},
                                        {"max_depth", "4"},
                                        {"eta", "0.3"},
                                        {"colsample_bytree", "0.35"},
                                        {"lambda", "2"},
                                        {"min_child_weight", "1"},
                                        {"seed", std::to_string(seed_ % 1'000'000)}});
    std::vector<float> gradients(batch.owners().size());
    std::vector<float> hessians(batch.owners().size());
    for (int round = 0; round < rounds; ++round) {
      const std::vector<double> sums = batch.pack_sums(*booster_);
      for (size_t row = 0; row < gradients.size(); ++row) {
        const size_t owner = batch.owners()[row];
        gradients[row] = static_cast<float>(weights[owner] * (sums[owner] - (wanted[owner] - mean)));
        // A candidate's score sums its rows, so scaling by their number keeps the Newton step from overshooting.
        hessians[row] = static_cast<float>(weights[owner] * all[owner]->rows());
      }
      booster_->add_tree(batch.matrix(), gradients, hessians);
    }
  }

  std::shared_ptr<const Forest> experience_;
  u64 seed_;
  std::vector<int> columns_;
  std::optional<Booster> booster_;
};

class XgboostModel : public CostModel {
 public:
  XgboostModel(u64 seed, std::shared_ptr<Experience> experience)
      : seed_(seed), experience_(std::move(experience)) {}

  std::vector<double> predict(const std::vector<Features>& candidates) override {
    std::vector<double> scores = trees_ ? trees_->corrections(candidates) : std::vector<double>(candidates.size());
    const std::shared_ptr<const Forest> latest = experience_->forest();
    for (size_t at = 0; at < scores.size(); ++at)
      scores[at] += expected_score(candidates[at], trees_ ? trees_->experience() : *latest);
    return scores;
  }

  void update(std::vector<Sample> samples) override {
    if (const Training training = begin_update(std::move(samples))) training()();
  }

  Training begin_update(std::vector<Sample> samples) override {
    for (Sample& sample : samples) {
      if (!std::isnormal(sample.seconds) || sample.seconds < 0 || sample.features.rows() == 0) continue;
      experience_->add(seed_, sample.features.nests, sample.seconds);
      samples_.push_back(std::make_shared<const Sample>(std::move(sample)));
      ++untrained_;
      ++seen_;
    }
    // Each training starts afresh, so it waits until there is a good deal more to learn from.
    if (samples_.size() < fewest_samples || untrained_ < std::clamp<size_t>(seen_ / 6, 8, 2 * most_kept))
      return experience_->begin_training();
    untrained_ = 0;
    if (samples_.size() > most_kept) {
      std::ranges::sort(samples_, {}, &Sample::seconds);
      samples_.resize(most_kept);
    }
    return [this, kept = samples_, experience = experience_->forest(), seed = seed_]() -> Swap {
      return [this, trees = std::make_shared<const Trees>(kept, experience, seed)] { trees_ = trees; };
    };
  }

 private:
  u64 seed_;
  std::shared_ptr<Experience> experience_;
  Samples samples_;
  size_t seen_ = 0;
  size_t untrained_ = 0;
  std::shared_ptr<const Trees> trees_;
};

}  // namespace

std::unique_ptr<CostModel> make_xgboost_model(u64 seed, std::shared_ptr<Experience> experience) {
  return std::make_unique<XgboostModel>(seed, experience ? std::move(experience) : std::make_shared<Experience>());
}

}  // namespace hone

#include "search/space/sampler.h"

#include <cmath>

namespace hone {

const Decision* Sampler::earlier(Decision::Key key) const {
  const auto found = std::ranges::find(earlier_, key, &Decision::key);
  return found == earlier_.end() ? nullptr : &*found;
}

i64 Sampler::choose(Decision::Key key, const std::vector<Option>& options) {
  if (options.size() == 1) return options[0].value;
  std::vector<i64> values = mapped(options, &Option::value);
  const std::vector<double> all_odds =
      mapped(options, [&](const Option& each) { return uniform_ ? 1 : each.odds; });
  const Decision* before = earlier(key);
  const bool keep = before && contains(values, before->value);
  const i64 value = keep ? before->value : values[rng.weighted(all_odds)];
  trace.decisions.push_back({key, value, std::move(values)});
  return value;
}

bool Sampler::choose_whether(Decision::Key key, double probability) {
  return choose(key, {{0, 1 - probability}, {1, probability}}) == 1;
}

i64 Sampler::choose_near(Decision::Key key, const std::vector<i64>& options, double ideal) {
  const auto weighted = [&](i64 value) {
    const double ratio = static_cast<double>(value) / ideal;
    return Option{value, std::pow(std::min(ratio, 1 / ratio), 1.5)};
  };
  return choose(key, mapped(options, weighted));
}

i64 Sampler::choose_size(Decision::Key key, std::vector<i64> options, i64 preferred) {
  if (options.size() == 1) return options[0];
  const Decision* before = earlier(key);
  if (before) preferred = std::clamp(before->value, options.front(), options.back());
  if (!before && uniform_) preferred = rng.pick(options);
  const i64 value = std::ranges::min(options, {}, [&](i64 option) { return std::abs(option - preferred); });
  trace.decisions.push_back({key, value, std::move(options)});
  return value;
}

i64 Sampler::choose_rank(Decision::Key key, i64 preferred) {
  constexpr i64 limit = i64{1} << 40;
  const Decision* before = earlier(key);
  if (before) preferred = std::clamp(before->value, -limit, limit);
  if (!before && uniform_) preferred = rng.between(0, 1'000'000);
  trace.decisions.push_back({key, preferred, {}});
  return preferred;
}

bool Sampler::apply(Step::Kind kind, int tensor, std::vector<i64> args) {
  Step step{kind, tensor, std::move(args)};
  if (hone::apply(schedule, step) != Rejection::none) return false;
  trace.steps.push_back(std::move(step));
  return true;
}

}  // namespace hone

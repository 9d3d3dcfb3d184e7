#pragma once

#include <optional>
#include <string>

#include "kernel/check/inputs.h"
#include "kernel/check/reference.h"
#include "support/rng.h"

namespace hone {

/// The operations that the reference may spend on one set of inputs, which take it about a tenth of a second.
constexpr double usual_check_work = 1.2e7;

/// Judges the outputs of candidates for one set of inputs.
///
/// It evaluates the reference at as many points as `work` affords, corners and borders first. For the rest it keeps
/// the first output that passed, and has the reference settle wherever a later one differs most from that.
class Checker {
 public:
  /// `data` holds the elements of each argument, by tensor id. The inputs are filled already.
  Checker(const Kernel& kernel, const std::vector<void*>& data, double work = usual_check_work,
          bool is_strict = false);

  /// The fraction of sampled points at which the reference can tell right from wrong.
  double decisiveness() const;
  /// Whether every sampled point has exactly one right value.
  bool is_exact() const;
  /// Whether even the fewest samples took the reference a good part of a second.
  bool is_slow() const;
  /// What it keeps in memory.
  size_t bytes() const;

  /// One that is updated in place gets its initial contents instead.
  void poison_outputs();
  /// What is wrong with the outputs, if anything.
  std::optional<std::string> check();

 private:
  struct Output {
    int tensor = 0;
    std::vector<std::pair<i64, Number>> samples;
    double usual_error = 0;
    std::string witness;
  };

  void sample(Output& output, double work_limit, Rng& rng);
  std::vector<i64> suspects(const Output& output) const;
  std::optional<std::string> judge(int tensor, i64 position, const Number& expected) const;

  const Kernel& kernel_;
  std::vector<void*> data_;
  std::map<int, std::string> initial_;  ///< What the outputs that are updated in place hold before a call.
  double most_work_;  ///< Beyond this, it makes do with the first and the last element of each output.
  Reference reference_;
  std::vector<Output> outputs_;
};

/// Fills the inputs with values on which a wrong result shows, and gives their checker. `data` is as above, and
/// `held` is the pattern that it has already.
std::unique_ptr<Checker> fill_telling_inputs(const Kernel& kernel, const std::vector<void*>& data, bool real_values,
                                             std::optional<Pattern> held = std::nullopt,
                                             double work = usual_check_work);

/// Puts extreme values among the inputs, which are filled already, and gives their checker. Weights stay as they
/// are.
std::unique_ptr<Checker> add_extreme_inputs(const Kernel& kernel, const std::vector<void*>& data,
                                            double work = usual_check_work);

}  // namespace hone

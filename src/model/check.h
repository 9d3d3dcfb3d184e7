#pragma once

#include "kernel/model_spec.h"
#include "model/loaded_model.h"

namespace hone::model {

/// What a whole model is checked on.
struct CheckData {
  /// Reads the user's files, and makes up inputs if there is none. Throws InputError.
  CheckData(const ModelSpec& model, const Kernel& ports);

  Tensors inputs;
  std::vector<std::optional<std::string>> expected;  ///< For each output, if the user has given it.
};

/// Judges a tuned model's outputs against other results for the same inputs.
class OutputJudge {
 public:
  OutputJudge(const Kernel& ports, Tensors outputs, bool has_halves);

  /// The share of a tensor's largest element by which rounding may change any of them.
  double tolerance() const { return tolerance_; }
  /// Widens each element's tolerance by the difference between two runs of the untuned model. In `nudged`, the
  /// inputs of discrete operators such as ArgMax had rounding-sized noise added.
  /// In a model that `quantizes`, one flipped code sets off others at random, so every element is allowed as much
  /// as any has moved.
  void allow_for(const Tensors& untuned, const Tensors& nudged, bool quantizes);

  struct Verdict {
    double difference = 0;  ///< The largest that is not excused, as a share of its output's largest element.
    std::string mismatch;   ///< Empty if they agree.
  };
  /// `source` completes "differs from". Unless `is_binding`, anything is right where a result is not finite.
  Verdict compare(const std::vector<std::optional<std::string>>& expected, std::string_view source,
                  bool is_binding) const;

 private:
  std::vector<Tensor> ports_;
  Tensors outputs_;
  double tolerance_;
  std::vector<std::vector<float>> excused_;  ///< For each element of each output. Empty until `allow_for`.
};

/// Inputs for the ports that `ImportOptions::nudges` adds after the first `skipped`. Each odd draw is the opposite
/// of the one before it, so one of the two tips any near tie.
Tensors draw_nudges(const Kernel& ports, size_t skipped, double tolerance, int draw);

}  // namespace hone::model

#pragma once

#include <map>
#include <unordered_map>

#include "kernel/check/number.h"

namespace hone {

/// To go through more terms than this one by one would take longer than a short job. So the inputs of such a
/// reduction are runs of equal values, and the reference takes a run at a time.
constexpr i64 long_reduction_terms = 1 << 22;
inline bool is_long_reduction(const Tensor& tensor) {
  return !is_scatter(tensor.body) &&
         tensor.points() / static_cast<double>(tensor.elements()) > long_reduction_terms;
}

/// Evaluates the kernel as written, on demand. It shares nothing with scheduling or code generation.
class Reference {
 public:
  /// `data` holds, by tensor id, a pointer to the elements of each input, weight and state that a caller fills.
  /// If it `is_strict`, it holds the program to each rounding that the language prescribes.
  /// With large values, a mere bound on those would admit anything.
  Reference(const Kernel& kernel, std::vector<const void*> data, bool is_strict = false);

  /// An element of a computed tensor, by its row-major position.
  Number at(int tensor, i64 position);
  /// The neighbours [low, high] that are computed along with an element, and so come free.
  Interval run_around(int tensor, i64 position) const;
  /// Frees the values that it has computed so far.
  void forget();
  /// Operations on single values so far.
  double work() const { return work_; }

 private:
  /// For the points of a line, or just one if it is known to stand for them all.
  using Numbers = std::vector<Number>;

  /// Consecutive points along one axis.
  struct Line {
    std::vector<i64> start;
    int axis = -1;
    int count = 1;
    std::vector<bool> skipped;  ///< Points that a guard has ruled out. Empty if none.
    bool is_of_long_reduction = false;

    bool skips(int point) const { return !skipped.empty() && skipped[point]; }
  };

  /// Elements along one dimension that are computed together.
  struct Run {
    i64 first = 0;
    i64 stride = 1;
    int count = 1;
    int dim = -1;
  };

  /// The run along `dim` that an element lies in. With -1, that is the last dimension.
  Run run_of(int tensor, i64 position, int dim) const;
  const Numbers& computed(int tensor, const Run& run);
  /// An element of any tensor.
  Number element(int tensor, i64 position);
  Number earlier_step(const Tensor& state, i64 position);
  Number after_scatter(int tensor, i64 position);
  /// Gives false if rounding leaves it open where some value goes.
  bool collect_updates(const Tensor& tensor, std::unordered_map<i64, Reduction>& updated);
  Numbers compute_run(int tensor, const Run& run);
  Numbers evaluate(const Expr& expr, const Line& line);
  Numbers load(const Node& node, const Line& line);
  Numbers load_computed(const Node& node, const Line& line, const std::vector<i64>& positions);
  std::vector<i64> positions_of(const Node& load, const Line& line) const;
  std::optional<Numbers> load_at_once(const Node& node, const Line& line);
  Numbers evaluate_each(const Expr& expr, const Line& line);
  Numbers gather(const Node& node, const Line& line);
  Numbers guarded(const Node& node, const Line& line);
  static std::vector<i64> values_of(const Index& index, const Line& line);

  const Kernel& kernel_;
  std::vector<const void*> data_;
  bool is_strict_;
  std::vector<int> long_reduction_;  ///< For each tensor, a reduction axis to evaluate along, or -1.
  /// For each tensor and dimension, the runs by their first elements.
  std::map<std::pair<int, int>, std::unordered_map<i64, Numbers>> runs_;
  std::map<int, i64> steps_done_;  ///< Of each recurrence.
  /// For each scatter, the elements that it reaches, unless those are in doubt.
  std::map<int, std::optional<std::unordered_map<i64, Reduction>>> scattered_;
  double work_ = 0;
};

}  // namespace hone

#pragma once

namespace hone {

/// Sees how much of the machine other programs use. This process and its children do not count.
class LoadMeter {
 public:
  /// Whether they have left so many of this process's CPUs alone. Each answer stands for a fraction of a second,
  /// and is false until the first such period is over.
  bool is_free(int wanted_cpus, double clock);

 private:
  double since_ = -1;
  double foreign_seconds_ = 0;
  bool is_free_ = false;
};

}  // namespace hone

#pragma once

#include "model/export.h"
#include "support/channel.h"

namespace hone::model {

/// The bytes of each of some ports.
using Tensors = std::vector<std::string>;

/// A model's library, built as an export is and loaded into this process.
class LoadedModel {
 public:
  /// `gpu` is -1 for the CPU. The graph is given up before the library loads, so that no weight is held twice.
  LoadedModel(Graph graph, const Program& program, const TargetSchedules& target, int gpu);

  struct Result {
    Tensors outputs;
    double seconds = 0;      ///< Of a call.
    bool disturbed = false;  ///< Other programs took its cores throughout.
  };
  /// Times it for about so long. With `once` it makes a single call, whose time means little.
  Result run(const Tensors& inputs, double seconds, SizeValues sizes = {}) const;
  static constexpr double once = -1;

 private:
  Result run_on_cpu(const Tensors& ports, double seconds, i64* sizes) const;
  Result run_on_gpu(const Tensors& ports, double seconds, i64* sizes) const;

  Kernel ports_;
  int gpu_;
  Descriptor image_;  ///< It stays open, so that no other library gets the same path.
  std::shared_ptr<void> library_;
  int (*entry_)(void* const* ports, void* stream) = nullptr;
};

}  // namespace hone::model

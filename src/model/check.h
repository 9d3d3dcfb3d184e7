#pragma once

#include "model/export/library.h"

namespace hone::model {

struct Trial {
  std::vector<std::string> tensors;  ///< The bytes of each port after a call.
  double seconds = 0;                ///< Of a call.
};

/// Builds the library as an export does, and calls it for about so long, on inputs that depend only on the ports.
/// `gpu` is -1 for the CPU. The graph is given up before the library runs, so that the weights are not held twice.
Trial try_model(Graph graph, const Program& program, LibraryOrder order, int gpu, double seconds);

/// The largest difference between two trials' outputs, relative to the expected output's largest element.
/// Throws std::runtime_error if that is more than rounding explains.
double compare_outputs(const Kernel& ports, const Trial& actual, const Trial& expected, bool has_halves);

}  // namespace hone::model

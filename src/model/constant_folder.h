#pragma once

#include <optional>

#include "backend/cpu/compiler.h"
#include "model/graph.h"
#include "trial/worker/loader.h"

namespace hone::model {

/// Computes constants: small ones with the reference, and large ones, such as transposed weights, with compiled
/// code.
class ConstantFolder {
 public:
  Bytes compute(Graph& graph, int id);

 private:
  void run_compiled(const Kernel& kernel, std::vector<void*>& arguments);

  Compiler compiler_;
  std::optional<Loader> loader_;
  std::map<std::string, LoadedCode> compiled_;  ///< By the kernel's key.
};

}  // namespace hone::model

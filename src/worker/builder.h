#pragma once

#include "codegen/compiler.h"
#include "measure/measurement.h"

namespace hone {

/// Answers build requests in this process.
class Builder {
 public:
  BuildResult build(const BuildRequest& request);

 private:
  void produce(const BuildRequest& request, BuildResult& result);

  Compiler compiler_;
  std::optional<Source> source_;
  Kernel kernel_;
};

}  // namespace hone

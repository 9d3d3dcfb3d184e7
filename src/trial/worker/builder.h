#pragma once

#include "backend/cpu/compiler.h"
#include "backend/cuda/nvrtc.h"
#include "trial/requests/measurement.h"

namespace hone {

/// Answers build requests in this process.
class Builder {
 public:
  BuildResult build(const BuildRequest& request);

 private:
  void produce(const BuildRequest& request, BuildResult& result);
  void produce_for_gpu(const BuildRequest& request, BuildResult& result);
  void produce_library(const LibraryOrder& order, BuildResult& result);
  const cuda::Nvrtc& nvrtc();
  CudaSupport find_cuda();

  Compiler compiler_;
  std::optional<cuda::Nvrtc> nvrtc_;
  std::optional<Source> source_;
  Kernel kernel_;
};

}  // namespace hone

#pragma once

#include "backend/cuda/device.h"
#include "backend/cuda/nvrtc.h"
#include "tests/emulator/totals.h"
#include "tests/support/kernels.h"

namespace hone::test {

inline const std::string stand_ins = HONE_BINARY_DIR "/stand-in";

/// A compiler and a device: the emulator's, or this machine's own.
struct Gpu {
  cuda::Nvrtc compiler;
  cuda::Device device;
};

/// A process has only one, so the first call says what it is.
Gpu& emulated_gpu(int architecture = 90);
emulator::Totals& emulator_totals();
/// These say that the test is skipped, and give null, if there is none.
Gpu* real_gpu();
const cuda::Nvrtc* real_nvrtc();

struct Example {
  std::string name;
  Source source;
};

/// The workloads at small odd sizes. With `even`, at sizes that allow vectors and asynchronous copies.
std::vector<Example> small_workloads(bool even);
/// Products and convolutions for each kind of tensor core.
std::vector<Example> tensor_core_kernels();

/// Attention on halves, in each form that can be fused.
std::vector<Example> attention_kernels();

Task task_for(const Source& source, const Machine& machine);
/// Up to so many distinct ones.
std::vector<Candidate> sample_candidates(const Task& task, int count, u64 seed = 0);

struct Trial {
  bool unaligned = false;
  bool real_values = false;
  bool extremes = false;
  std::function<std::string(std::string)> edit = std::identity();  ///< Of the CUDA text.
};

/// Gives "right", or what is wrong with any element, or with how the kernels ran.
std::string verdict_on(Gpu& gpu, const Kernel& kernel, const LoopTree& tree, const Trial& trial = {});
/// Requires that in emulation, and gives what its accesses cost.
emulator::Totals traffic_of(const Kernel& kernel, const LoopTree& tree);
/// Requires that of each of so many candidates.
void require_agreement(Gpu& gpu, const Example& example, int count, u64 seed = 0);
void require_random_kernels_agree(Gpu& gpu, int kernels);

}  // namespace hone::test

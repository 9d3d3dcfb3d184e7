#pragma once

#include "target/machine.h"

namespace hone {

constexpr int multiprocessor_registers = 65536;
constexpr int most_thread_registers = 255;

/// What not every GPU has.
struct GpuFeatures {
  bool async_copies = false;
  bool bf16_and_tf32 = false;  ///< On tensor cores.
};

inline GpuFeatures features_of(const Processor& gpu) {
  const bool since_ampere = architecture_of(gpu) >= 80;
  return {.async_copies = since_ampere, .bf16_and_tf32 = since_ampere};
}

inline Processor gpu_processor(std::string architecture) { return {gpu_triple, std::move(architecture), "cuda"}; }

/// What to plan for while no such device is attached. Throws InputError for an unknown architecture.
Machine typical_gpu(const std::string& architecture);

Target make_cuda_target(const Processor& processor, const Hardware& device);

}  // namespace hone

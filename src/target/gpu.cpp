#include "target/gpu.h"

#include <fmt/ranges.h>

#include <array>

#include "support/errors.h"

namespace hone {
namespace {

struct GpuGeneration {
  std::string_view name;
  int resident_threads;
  i64 shared_kibibytes;
  int multiprocessors;  ///< This and the cache are those of a large device.
  i64 l2_mebibytes;
};

/// What plain `cuda` plans for while there is no device.
constexpr const char* usual_architecture = "sm_80";

constexpr std::array<GpuGeneration, 8> architectures{{{"sm_75", 1024, 64, 40, 4},
                                                      {"sm_80", 2048, 163, 108, 40},
                                                      {"sm_86", 1536, 99, 84, 6},
                                                      {"sm_87", 1536, 163, 16, 4},
                                                      {"sm_89", 1536, 99, 128, 72},
                                                      {"sm_90", 2048, 227, 132, 50},
                                                      {"sm_100", 2048, 227, 148, 126},
                                                      {"sm_120", 1536, 99, 170, 96}}};

}  // namespace

Machine typical_gpu(const std::string& architecture) {
  std::vector<std::string_view> names;
  for (const GpuGeneration& known : architectures) {
    names.push_back(known.name);
    if ((architecture.empty() ? usual_architecture : architecture) != known.name) continue;
    return make_machine(gpu_processor(std::string(known.name)), {.model = "no device",
                                                                 .cores = known.multiprocessors,
                                                                 .l2_bytes = known.l2_mebibytes << 20,
                                                                 .resident_threads = known.resident_threads,
                                                                 .shared_bytes = known.shared_kibibytes << 10});
  }
  throw input_error(
      "unknown CUDA architecture '{:.40}'; there are {}, and plain 'cuda' takes any attached GPU from sm_{} on",
      architecture, fmt::join(names, ", "), oldest_architecture);
}

Target make_cuda_target(const Processor& processor, const Hardware& device) {
  return {
      .processor = processor,
      .hardware = device,
      .max_tile_operations = 3000,
      .graph_rules = {"inline", "find-attention", "repack", "split-k"},
      .stage_rules = {"fuse-attention", "fuse-rows", "reshape-axes", "tile-product", "bind-threads"},
      .postprocessors = {"device-limits", "workspace"},
      .mutators = {{"block-tile", 0.24},
                   {"register-tile", 0.2},
                   {"thread-binding", 0.12},
                   {"pipeline", 0.12},
                   {"pack", 0.08},
                   {"unroll", 0.06},
                   {"factor-reduction", 0.06},
                   {"vector", 0.04},
                   {"form", 0.025},
                   {"rescale", 0.005},
                   {"compute-location", 0.02},
                   {"inline", 0.02},
                   {"reshape-axes", 0.01}},
  };
}

}  // namespace hone

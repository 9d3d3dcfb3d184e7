#include "tests/cuda/support.h"

#include <catch2/catch.hpp>

#include "backend/cuda/source.h"
#include "kernel/check/checker.h"
#include "kernel/check/inputs.h"
#include "search/policy/policy.h"
#include "support/files.h"
#include "support/process.h"
#include "target/gpu.h"
#include "tests/fuzz/random_kernel.h"

namespace hone::test {
namespace {

/// A test is skipped only for an error that has one of these excuses, and never where a GPU is known to be.
template <class T>
T* unless_missing(std::initializer_list<const char*> excuses, const std::function<T*()>& make) {
  try {
    return make();
  } catch (const std::exception& error) {
    const std::string_view why = error.what();
    const auto says = [&](const char* words) { return why.find(words) != std::string_view::npos; };
    if (std::getenv("HONE_NEEDS_GPU") || std::ranges::none_of(excuses, says)) throw;
    WARN("SKIPPED: " << why);
    return nullptr;
  }
}

/// In a bundle, they stand beside the programs' folder.
Example workload(const std::string& name, const std::map<std::string, i64>& sizes) {
  const std::filesystem::path bundled = sibling_program("../workloads");
  const std::string path = (exists(bundled) ? bundled : HONE_SOURCE_DIR "/workloads") / (name + ".hone");
  return {name, {path, read_file(path), sizes}};
}

}  // namespace

Gpu& emulated_gpu(int architecture) {
  setenv("STAND_IN_ARCHITECTURE", std::to_string(architecture).c_str(), 0);
  static Gpu gpu{cuda::Nvrtc(stand_ins + "/libnvrtc.so"), cuda::Device(0, stand_ins + "/libcuda.so")};
  return gpu;
}

emulator::Totals& emulator_totals() {
  const cuda::SharedLibrary driver("stand-in driver", {stand_ins + "/libcuda.so"});
  return *reinterpret_cast<emulator::Totals* (*)()>(driver.find("stand_in_totals"))();
}

Gpu* real_gpu() {
  // Error 100 means no device, and 34 a stub for the driver.
  return unless_missing<Gpu>({"there is no CUDA driver", "(error 100 from", "(error 34 from", "the stand-in"}, [] {
    // With no device, the lack of a compiler is no fault.
    const cuda::Driver driver;
    static Gpu gpu{cuda::Nvrtc(), cuda::Device(0)};
    if (gpu.device.machine.hardware.model == "stand-in")
      throw std::runtime_error("this process has loaded the stand-in driver");
    return &gpu;
  });
}

const cuda::Nvrtc* real_nvrtc() {
  return unless_missing<const cuda::Nvrtc>({"there is no NVRTC", "the stand-in"}, [] {
    static const cuda::Nvrtc compiler;
    if (compiler.compile("", "sm_80").ptx.empty())
      throw std::runtime_error("this process has loaded the stand-in NVRTC");
    return &compiler;
  });
}

std::vector<Example> small_workloads(bool even) {
  const i64 in = even ? 16 : 5;
  const i64 out = even ? 24 : 19;
  const i64 terms = even ? 136 : 131;
  return {workload("attention_scores", {{"S", 2 * out - 1}, {"H", 3}, {"D", in + 8}}),
          workload("capsule_conv2d", {{"H", 5}, {"W", 3}, {"CI", in}, {"CO", out}, {"Q", 3}}),
          workload("conv1d", {{"L", 37}, {"CI", in}, {"CO", out}}),
          workload("conv2d", {{"H", 9}, {"W", 11}, {"CI", in}, {"CO", out}, {"R", 3}, {"P", 1}, {"D", 2}}),
          workload("conv3d", {{"T", 3}, {"H", 5}, {"W", 7}, {"CI", in}, {"CO", out}, {"R", 3}, {"P", 1}}),
          workload("conv_bn_relu", {{"H", 11}, {"W", 9}, {"CI", in}, {"CO", out}, {"R", 3}, {"P", 1}}),
          workload("depthwise_conv2d", {{"H", 7}, {"W", 9}, {"C", out}}),
          workload("grouped_conv2d", {{"H", 9}, {"W", 7}, {"CI", 3 * in}, {"CO", 3 * out}, {"G", 3}}),
          workload("matmul", {{"B", 2}, {"M", 67}, {"N", 3 * out}, {"K", terms}}),
          workload("norm", {{"B", 3}, {"M", 37}, {"N", terms}}),
          workload("softmax", {{"M", 13}, {"N", 5 * terms}}),
          workload("transposed_conv2d", {{"H", 3}, {"W", 5}, {"CI", in}, {"CO", out}}),
          workload("layer_norm", {{"M", 7}, {"N", 3 * terms}}),
          workload("dense_4bit", {{"M", even ? 1 : 19}, {"N", out}, {"K", 192}, {"G", 32}}),
          workload("attention", {{"H", 2}, {"S", out}, {"D", in}})};
}

std::vector<Example> tensor_core_kernels() {
  std::vector<Example> all{workload("matmul_half", {{"M", 67}, {"N", 45}, {"K", 77}}),
                           workload("matmul_half", {{"M", 72}, {"N", 88}, {"K", 136}}),
                           workload("conv2d_half", {{"N", 2}, {"H", 5}, {"W", 7}, {"CI", 16}, {"CO", 24}})};
  for (const auto& [a, b, convert] :
       {std::tuple("bf16", "bf16", "f32"), std::tuple("f16", "f16", "f16"), std::tuple("f32", "f32", "tf32"),
        std::tuple("i8", "i8", "i32"), std::tuple("u8", "i8", "i32"), std::tuple("i8", "u8", "i32"),
        std::tuple("u8", "u8", "i32")}) {
    const bool transposed = all.size() % 2 == 0;
    all.push_back(
        {fmt::format("{} x {}", a, b),
         source_of(fmt::format("input A: {0}[37, 80]\nweight B: {1}[{3}]\noutput C[i < 37, j < 48] = sum(k < 80) "
                               "{2}(A[i, k]) * {2}(B[{4}])",
                               a, b, convert, transposed ? "48, 80" : "80, 48", transposed ? "j, k" : "k, j"))});
  }
  return all;
}

std::vector<Example> attention_kernels() {
  std::vector<Example> all{workload("attention_half", {{"H", 2}, {"S", 72}, {"D", 32}}),
                           workload("attention_half", {{"H", 1}, {"S", 147}, {"D", 20}, {"AHEAD", 0}}),
                           // The first rows are wholly masked.
                           workload("attention_half", {{"H", 1}, {"S", 160}, {"D", 64}, {"AHEAD", -3}})};
  for (const auto& [type, score] :
       {std::pair("bf16", "Dot[h, i, j] / 8 + Bias[i, j]"),
        std::pair("f16", "select(j <= i + 100 and j > i + 60, tanh(Dot[h, i, j] / 8) + Bias[0, j], -1e9)")}) {
    // Heads share keys and values, lie within a token, and have values of another length.
    all.push_back({score, source_of(fmt::format(R"(input Q: {0}[40, 4, 16]
input K: {0}[2, 16, 136]
input V: {0}[136, 2, 24]
input Bias: f32[40, 136]
let Dot[h < 4, i < 40, j < 136] = sum(d < 16) f32(Q[i, h, d]) * f32(K[h / 2, d, j])
let Score[h < 4, i < 40, j < 136] = {1}
let Top[h < 4, i < 40] = max(j < 136) Score[h, i, j]
let Total[h < 4, i < 40] = sum(j < 136) exp(Score[h, i, j] - Top[h, i])
let Share[h < 4, i < 40, j < 136] = {0}(exp(Score[h, i, j] - Top[h, i]) / Total[h, i])
output Y[i < 40, h < 4, e < 24] = sum(j < 136) f32(V[j, h / 2, e]) * f32(Share[h, i, j]))",
                                                type, score))});
  }
  return all;
}

Task task_for(const Source& source, const Machine& machine) {
  return {parse_kernel(source), make_cuda_target(machine.processor, machine.hardware)};
}

std::vector<Candidate> sample_candidates(const Task& task, int count, u64 seed) {
  const auto model = make_cost_model("prior", seed);
  return make_policy(seed % 2 == 0 ? "replay-trace" : "random", task, *model, seed)->ask(count);
}

std::string verdict_on(Gpu& gpu, const Kernel& kernel, const LoopTree& tree, const Trial& trial) {
  const cuda::Device& device = gpu.device;
  std::vector<std::string> on_host(kernel.tensors.size());
  std::vector<void*> by_tensor(kernel.tensors.size());
  std::vector<cuda::DeviceBuffer> copies;
  const cuda::DeviceBuffer prepacked(device, tree.prepacked_bytes, 0);
  const cuda::DeviceBuffer workspace(device, tree.intermediate_bytes, 0);
  cuda::LoadedProgram::Memory memory{{}, prepacked.address(), workspace.address(), kernel.anchor};
  for (const int id : kernel.arguments()) {
    const Tensor& tensor = kernel.tensors[id];
    on_host[id].resize(tensor.bytes());
    fill(tensor, by_tensor[id] = on_host[id].data(), trial.real_values ? Pattern::reals : Pattern::small_integers,
         id);
  }
  const auto checker =
      trial.extremes ? add_extreme_inputs(kernel, by_tensor) : std::make_unique<Checker>(kernel, by_tensor, 1e18);
  for (const int id : kernel.arguments()) {
    const Tensor& tensor = kernel.tensors[id];
    // With no margin, the emulator sees an access that is one element off.
    const cuda::DeviceBuffer& copy =
        copies.emplace_back(device, tensor.bytes(), trial.unaligned ? bytes_of(tensor.type) : 0);
    if (!tensor.body) copy.upload(by_tensor[id]);
    memory.arguments.push_back(copy.address());
  }
  const std::string image =
      gpu.compiler.compile(trial.edit(cuda::source_of(tree)), device.machine.processor.name, trial.unaligned).image;
  try {
    const cuda::LoadedProgram program(device, {image, cuda::calls_of(tree)});
    program.launch(memory, true);
    program.launch(memory, false);
    for (int at = 0; const int id : kernel.arguments()) copies[at++].download(by_tensor[id]);
  } catch (const cuda::DriverError& error) {
    return error.what();
  }
  return checker->check().value_or("right");
}

emulator::Totals traffic_of(const Kernel& kernel, const LoopTree& tree) {
  emulator_totals() = {.counts_traffic = true};
  REQUIRE(verdict_on(emulated_gpu(), kernel, tree) == "right");
  return std::exchange(emulator_totals(), {});
}

void require_agreement(Gpu& gpu, const Example& example, int count, u64 seed) {
  const Task task = task_for(example.source, gpu.device.machine);
  const std::vector<Candidate> candidates = sample_candidates(task, count, seed);
  REQUIRE(!candidates.empty());
  for (size_t at = 0; at < candidates.size(); ++at) {
    const Candidate& candidate = candidates[at];
    INFO(example.name << "\n" << to_text(Trace{{}, candidate.trace.steps}) << cuda::source_of(candidate.tree));
    REQUIRE(verdict_on(gpu, task.kernel, candidate.tree, {.unaligned = at % 5 == 2, .real_values = at % 4 == 1}) ==
            "right");
  }
}

void require_random_kernels_agree(Gpu& gpu, int kernels) {
  for (int round = 0; round < kernels; ++round) {
    const u64 seed = u64{Catch::rngSeed()} * 1'000'000 + round;
    Rng rng(seed);
    const std::string text = random_kernel(rng);
    require_agreement(gpu, {fmt::format("seed {}\n{}", seed, text), source_of(text)}, 2, seed);
  }
}

}  // namespace hone::test

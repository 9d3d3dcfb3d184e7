// These need the CUDA Toolkit, and those tagged [device] a GPU too.
#include <catch2/catch.hpp>

#include "backend/cuda/source.h"
#include "target/gpu.h"
#include "tests/cuda/support.h"

#if __has_include(<cuda.h>)
#include <cuda.h>
#endif

namespace hone::test {
namespace {

void require_compiles(const std::vector<Example>& examples, int count, const std::string& architecture,
                      const std::string& instruction = "") {
  const cuda::Nvrtc* compiler = real_nvrtc();
  for (const Example& example : compiler ? examples : std::vector<Example>()) {
    const std::vector<Candidate> candidates =
        sample_candidates(task_for(example.source, typical_gpu(architecture)), count);
    REQUIRE(count_of(candidates) == count);
    for (const Candidate& candidate : candidates) {
      const std::string source = cuda::source_of(candidate.tree);
      INFO(example.name << "\n" << source);
      const cuda::Compiled compiled = compiler->compile(source, architecture);
      REQUIRE(compiled.image.starts_with("\177ELF"));
      REQUIRE(compiled.ptx.find(instruction) != std::string::npos);
    }
  }
}

}  // namespace

TEST_CASE("candidates for the workloads compile for each generation of GPUs") {
  const std::string architecture = GENERATE("sm_75", "sm_80", "sm_90", "sm_120");
  require_compiles(small_workloads(architecture != "sm_80"), 1, architecture);
  require_compiles(tensor_core_kernels(), 1, architecture);
  require_compiles({attention_kernels()[1]}, 1, architecture);
}

TEST_CASE("fifty candidates for each workload compile", "[.long]") {
  const std::string architecture = GENERATE("sm_75", "sm_80", "sm_90", "sm_120");
  for (const bool even : {false, true}) require_compiles(small_workloads(even), 25, architecture);
  require_compiles(tensor_core_kernels(), 25, architecture);
  require_compiles(attention_kernels(), 25, architecture);
}

TEST_CASE("products of halves and of bytes have mma in their PTX") {
  require_compiles(tensor_core_kernels(), 2, "sm_80", "mma.sync.aligned");
}

TEST_CASE("the compiler's report tells of spills", "[device]") {
  const cuda::Nvrtc* compiler = real_nvrtc();
  if (!compiler) return;
  const auto spills = [&](int resident) {
    const std::string trace =
        "product tensor=2 warps_m=2 warps_n=4 items_m=8 items_n=8 depth=8 lanes_m=8\npipeline tensor=2 stages=2 "
        "group=1 resident=";
    return compiler
        ->compile(cuda::source_of(tree_of(kernel_of(matmul(256, 256, 64)), trace + std::to_string(resident))),
                  "sm_90")
        .spill_bytes;
  };
  CHECK(spills(1) == 0);
  CHECK(spills(4) > 0);
  // With a driver, the second would come from a cache that keeps no reports.
  CHECK(spills(4) > 0);
}

#if __has_include(<cuda.h>)
template <class... Ours, class... Theirs>
void check_function(cuda::api::Function<Ours...> ours, CUresult (*)(Theirs...), std::string_view name) {
  // NOLINTNEXTLINE(bugprone-sizeof-expression): the sizes of pointers are meant too.
  static_assert(((sizeof(Ours) == sizeof(Theirs) && std::is_pointer_v<Ours> == std::is_pointer_v<Theirs>) &&
                 ...));  // NOLINT(bugprone-sizeof-expression)
  CHECK(ours.name == name);
}

#define SPELLING(name) #name
#define CHECK_FUNCTION(ours, theirs) check_function(cuda::api::ours, decltype (&(theirs))(), SPELLING(theirs))

TEST_CASE("the driver's functions and constants are declared as in its header") {
  CHECK_FUNCTION(init, cuInit);
  CHECK_FUNCTION(driver_get_version, cuDriverGetVersion);
  CHECK_FUNCTION(get_error_string, cuGetErrorString);
  CHECK_FUNCTION(device_get_count, cuDeviceGetCount);
  CHECK_FUNCTION(device_get, cuDeviceGet);
  CHECK_FUNCTION(device_get_name, cuDeviceGetName);
  CHECK_FUNCTION(device_total_mem, cuDeviceTotalMem);
  CHECK_FUNCTION(device_get_attribute, cuDeviceGetAttribute);
  CHECK_FUNCTION(device_primary_ctx_retain, cuDevicePrimaryCtxRetain);
  CHECK_FUNCTION(ctx_set_current, cuCtxSetCurrent);
  CHECK_FUNCTION(mem_alloc, cuMemAlloc);
  CHECK_FUNCTION(mem_free, cuMemFree);
  CHECK_FUNCTION(memcpy_to_device, cuMemcpyHtoDAsync);
  CHECK_FUNCTION(memcpy_to_host, cuMemcpyDtoHAsync);
  CHECK_FUNCTION(memcpy_on_device, cuMemcpyDtoDAsync);
  CHECK_FUNCTION(memset_bytes, cuMemsetD8Async);
  CHECK_FUNCTION(module_load_data, cuModuleLoadData);
  CHECK_FUNCTION(module_unload, cuModuleUnload);
  CHECK_FUNCTION(module_get_function, cuModuleGetFunction);
  CHECK_FUNCTION(func_set_attribute, cuFuncSetAttribute);
  CHECK_FUNCTION(launch_kernel, cuLaunchKernel);
  CHECK_FUNCTION(stream_create, cuStreamCreate);
  CHECK_FUNCTION(stream_synchronize, cuStreamSynchronize);
  CHECK_FUNCTION(stream_begin_capture, cuStreamBeginCapture);
  CHECK_FUNCTION(stream_end_capture, cuStreamEndCapture);
  CHECK_FUNCTION(graph_instantiate, cuGraphInstantiate);
  CHECK_FUNCTION(graph_launch, cuGraphLaunch);
  CHECK_FUNCTION(graph_destroy, cuGraphDestroy);
  CHECK_FUNCTION(graph_exec_destroy, cuGraphExecDestroy);
  CHECK_FUNCTION(event_create, cuEventCreate);
  CHECK_FUNCTION(event_record, cuEventRecord);
  using namespace cuda::api;
  CHECK(std::vector{multiprocessor_count, l2_cache_size, max_threads_per_multiprocessor, compute_capability_major,
                    compute_capability_minor, max_shared_memory_per_block_optin, max_dynamic_shared_size_bytes,
                    capture_mode_relaxed} ==
        std::vector<int>{CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE,
                         CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR,
                         CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
                         CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
                         CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CU_STREAM_CAPTURE_MODE_RELAXED});
}
#endif

TEST_CASE("on a GPU, candidates at odd sizes agree with the reference", "[device]") {
  if (Gpu* gpu = real_gpu()) {
    for (const Example& example : small_workloads(false)) require_agreement(*gpu, example, 10);
  }
}

TEST_CASE("on a GPU, candidates with vectors agree with the reference", "[device]") {
  if (Gpu* gpu = real_gpu()) {
    for (const Example& example : small_workloads(true)) require_agreement(*gpu, example, 10);
  }
}

TEST_CASE("on a GPU, candidates for tensor cores agree with the reference", "[device]") {
  if (Gpu* gpu = real_gpu()) {
    for (const Example& example : tensor_core_kernels()) require_agreement(*gpu, example, 12);
  }
}

TEST_CASE("on a GPU, candidates for attention agree with the reference", "[device]") {
  if (Gpu* gpu = real_gpu()) {
    for (const Example& example : attention_kernels()) require_agreement(*gpu, example, 10);
  }
}

TEST_CASE("on a GPU, random schedules of random kernels agree with the reference", "[device]") {
  if (Gpu* gpu = real_gpu()) require_random_kernels_agree(*gpu, 60);
}

}  // namespace hone::test

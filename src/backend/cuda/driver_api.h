#pragma once

#include <cstddef>

/// The part of CUDA's driver API that Hone uses. Where the toolkit is installed, a test holds it against `cuda.h`.
namespace hone::cuda::api {

using Handle = void*;
using Address = unsigned long long;

/// Every function returns 0 or an error code.
template <class... Parameters>
struct Function {
  const char* name;
};

constexpr int multiprocessor_count = 16;
constexpr int l2_cache_size = 38;
constexpr int max_threads_per_multiprocessor = 39;
constexpr int compute_capability_major = 75;
constexpr int compute_capability_minor = 76;
constexpr int max_shared_memory_per_block_optin = 97;
constexpr int max_dynamic_shared_size_bytes = 8;
constexpr int capture_mode_relaxed = 2;

constexpr Function<unsigned> init{"cuInit"};
constexpr Function<int*> driver_get_version{"cuDriverGetVersion"};
constexpr Function<int, const char**> get_error_string{"cuGetErrorString"};
constexpr Function<int*> device_get_count{"cuDeviceGetCount"};
constexpr Function<int*, int> device_get{"cuDeviceGet"};
constexpr Function<char*, int, int> device_get_name{"cuDeviceGetName"};
constexpr Function<size_t*, int> device_total_mem{"cuDeviceTotalMem_v2"};
constexpr Function<int*, int, int> device_get_attribute{"cuDeviceGetAttribute"};
constexpr Function<Handle*, int> device_primary_ctx_retain{"cuDevicePrimaryCtxRetain"};
constexpr Function<Handle> ctx_set_current{"cuCtxSetCurrent"};

constexpr Function<Address*, size_t> mem_alloc{"cuMemAlloc_v2"};
constexpr Function<Address> mem_free{"cuMemFree_v2"};
constexpr Function<Address, const void*, size_t, Handle> memcpy_to_device{"cuMemcpyHtoDAsync_v2"};
constexpr Function<void*, Address, size_t, Handle> memcpy_to_host{"cuMemcpyDtoHAsync_v2"};
constexpr Function<Address, Address, size_t, Handle> memcpy_on_device{"cuMemcpyDtoDAsync_v2"};
constexpr Function<Address, unsigned char, size_t, Handle> memset_bytes{"cuMemsetD8Async"};

constexpr Function<Handle*, const void*> module_load_data{"cuModuleLoadData"};
constexpr Function<Handle> module_unload{"cuModuleUnload"};
constexpr Function<Handle*, Handle, const char*> module_get_function{"cuModuleGetFunction"};
constexpr Function<Handle, int, int> func_set_attribute{"cuFuncSetAttribute"};
constexpr Function<Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle, void**,
                   void**>
    launch_kernel{"cuLaunchKernel"};

constexpr Function<Handle*, unsigned> stream_create{"cuStreamCreate"};
constexpr Function<Handle> stream_synchronize{"cuStreamSynchronize"};
constexpr Function<Handle, int> stream_begin_capture{"cuStreamBeginCapture_v2"};
constexpr Function<Handle, Handle*> stream_end_capture{"cuStreamEndCapture"};
constexpr Function<Handle*, Handle, unsigned long long> graph_instantiate{"cuGraphInstantiateWithFlags"};
constexpr Function<Handle, Handle> graph_launch{"cuGraphLaunch"};
constexpr Function<Handle> graph_destroy{"cuGraphDestroy"};
constexpr Function<Handle> graph_exec_destroy{"cuGraphExecDestroy"};
constexpr Function<Handle*, unsigned> event_create{"cuEventCreate"};
constexpr Function<Handle, Handle> event_record{"cuEventRecord"};
constexpr Function<float*, Handle, Handle> event_elapsed_time{"cuEventElapsedTime"};

}  // namespace hone::cuda::api

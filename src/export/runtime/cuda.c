// Launches a library's kernels through CUDA's driver, which it loads when it is first called.
#include "runtime.h"

struct call {
  const char* kernel;
  size_t blocks;
  size_t threads;
  size_t shared_bytes;
  size_t ahead_of_time;
  size_t first_place;
  size_t place_count;
};

extern const struct call calls[];
extern const size_t call_count, prepacked_bytes, workspace_bytes;
extern const char* const target_name;
/// The compiled kernels: for pointers that are aligned to 16 bytes, and for any others.
extern const void* const images[];
/// A plan holds a model's weights file, the prepacked weights, and copies of a kernel's weights, in that order.
extern const size_t plan_bytes;

const char* weights_file;

typedef unsigned long long address;
struct plan {
  address memory;
  void* context;
  void* identity;  ///< Of the context. A reset keeps its address, but frees all that it held.
};

// These numbers and this struct are those of cuda.h.
enum { pointer_device_ordinal = 9, max_dynamic_shared = 8, pool_release_threshold = 4, capture_relaxed = 2 };
enum { cuda_invalid_value = 1, cuda_out_of_memory = 2, cuda_invalid_image = 200, cuda_no_binary_for_gpu = 209 };
struct pool_properties {
  int allocation_type, handle_types, location_type, device;
  void* security;
  char reserved[64];
};

// clang-format off
#define FUNCTIONS(F) \
  F(cuInit, unsigned) F(cuCtxGetCurrent, void**) F(cuCtxSetCurrent, void*) F(cuCtxGetDevice, int*) \
  F(cuCtxGetId, void*, unsigned long long*) \
  F(cuDeviceGet, int*, int) F(cuDevicePrimaryCtxRetain, void**, int) F(cuPointerGetAttribute, void*, int, address) \
  F(cuLibraryLoadData, void**, const void*, void*, void*, unsigned, void*, void*, unsigned) \
  F(cuLibraryGetKernel, void**, void*, const char*) F(cuKernelGetFunction, void**, void*) \
  F(cuFuncSetAttribute, void*, int, int) F(cuThreadExchangeStreamCaptureMode, int*) \
  F(cuLaunchKernel, void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*, void**, void**) \
  F(cuMemPoolCreate, void**, const struct pool_properties*) F(cuMemPoolSetAttribute, void*, int, void*) \
  F(cuMemAllocFromPoolAsync, address*, size_t, void*, void*) F(cuMemFreeAsync, address, void*) \
  F(cuMemAlloc_v2, address*, size_t) F(cuMemFree_v2, address) F(cuStreamSynchronize, void*) \
  F(cuMemcpyHtoDAsync_v2, address, const void*, size_t, void*) F(cuMemcpyDtoDAsync_v2, address, address, size_t, void*)
#define DECLARE(name, ...) int (*(name))(__VA_ARGS__);
#define FIND(name, ...) *(void**)&driver.name = dlsym(library, #name); if (!driver.name) return;
#define TRY(call) do { const int error = driver.call; if (error) return status_of(error); } while (0)
static struct { FUNCTIONS(DECLARE) } driver;
// clang-format on

enum { most_devices = 64, widest_access_bytes = 16 };

static int driver_once;
static bool has_driver;
static mutex lock;
static void* libraries[2];
static struct gpu {
  void* identity;  ///< Of the context that the functions belong to.
  void* pool;
  void** functions[2];  ///< Of each image, for each call.
  bool is_ready[2];
} gpus[most_devices];

static int status_of(int error) {
  if (error == cuda_invalid_image || error == cuda_no_binary_for_gpu) return unsupported_processor;
  return error == cuda_out_of_memory ? out_of_memory : error ? driver_error : success;
}

static void load_driver(void) {
  void* library = dlopen("libcuda.so.1", rtld_now);
  if (!library) return;
  FUNCTIONS(FIND)
  has_driver = driver.cuInit(0) == 0;
}

/// Finds the functions of one image. The device's pool keeps the memory that it has, so a later workspace is free.
static int set_up(struct gpu* gpu, int device, void* identity, int image) {
  if (gpu->identity != identity) gpu->is_ready[0] = gpu->is_ready[1] = false;
  gpu->identity = identity;
  if (gpu->is_ready[image]) return success;
  if (!gpu->functions[image]) gpu->functions[image] = (void**)calloc(call_count, sizeof(void*));
  if (!gpu->functions[image]) return out_of_memory;
  if (!libraries[image]) TRY(cuLibraryLoadData(&libraries[image], images[image], 0, 0, 0, 0, 0, 0));
  for (size_t at = 0; at < call_count; ++at) {
    void* kernel;
    TRY(cuLibraryGetKernel(&kernel, libraries[image], calls[at].kernel));
    TRY(cuKernelGetFunction(&gpu->functions[image][at], kernel));
    // Code for sm_80 also loads on sm_86, which has less shared memory.
    const int refusal =
        driver.cuFuncSetAttribute(gpu->functions[image][at], max_dynamic_shared, (int)calls[at].shared_bytes);
    if (refusal) return refusal == cuda_invalid_value ? unsupported_processor : status_of(refusal);
  }
  if (!gpu->pool && prepacked_bytes + workspace_bytes > 0) {
    const struct pool_properties properties = {.allocation_type = 1, .location_type = 1, .device = device};
    unsigned long long everything = ~0ULL;
    TRY(cuMemPoolCreate(&gpu->pool, &properties));
    TRY(cuMemPoolSetAttribute(gpu->pool, pool_release_threshold, &everything));
  }
  gpu->is_ready[image] = true;
  return success;
}

int check_processor(void) { return success; }

const char* runtime_target(void) { return target_name; }

/// A thread that has no context gets the primary one of the device that holds the last argument.
static int make_context_current(void* const* pointers, void** context) {
  pthread_once(&driver_once, load_driver);
  if (!has_driver) return unsupported_processor;
  TRY(cuCtxGetCurrent(context));
  if (*context) return success;
  size_t last = port_count - 1;
  while (!pointers[last]) --last;
  int device;
  TRY(cuPointerGetAttribute(&device, pointer_device_ordinal, (address)pointers[last]));
  TRY(cuDeviceGet(&device, device));
  TRY(cuDevicePrimaryCtxRetain(context, device));
  return status_of(driver.cuCtxSetCurrent(*context));
}

static int identify(void* context, void** identity) {
  unsigned long long number;
  TRY(cuCtxGetId(context, &number));
  *identity = (void*)number;  // NOLINT(performance-no-int-to-ptr): it is only compared.
  return success;
}

int find_context(void* const* pointers, void** identity) {
  void* context;
  const int status = make_context_current(pointers, &context);
  return status ? status : identify(context, identity);
}

/// Gives copies of the current device's functions and pool, since another context may replace them at any time.
static int enter(const struct plan* plan, void* const* pointers, void** functions, void** pool) {
  void* identity;
  int status = find_context(pointers, &identity);
  if (status) return status;
  if (plan && plan->identity != identity) return driver_error;
  int device, image = 0, mode = capture_relaxed;
  for (size_t at = 0; at < port_count; ++at) image |= (address)pointers[at] % widest_access_bytes != 0;
  TRY(cuCtxGetDevice(&device));
  if (device >= most_devices) return unsupported_processor;
  pthread_mutex_lock(&lock);
  driver.cuThreadExchangeStreamCaptureMode(&mode);
  status = set_up(&gpus[device], device, identity, image);
  driver.cuThreadExchangeStreamCaptureMode(&mode);
  for (size_t at = 0; at < call_count && !status; ++at) functions[at] = gpus[device].functions[image][at];
  *pool = gpus[device].pool;
  pthread_mutex_unlock(&lock);
  return status;
}

/// With a plan, the weights are its copies. With none, they are packed into memory that lasts only for this launch.
static int launch(const struct plan* own, void* const* pointers, bool ahead_of_time, bool in_a_call, void* stream) {
  void *functions[call_count], *pool;
  const int status = enter(own, pointers, functions, &pool);
  if (status) return status;
  const address plan = own ? own->memory : 0;
  const size_t scratch_bytes = in_a_call ? workspace_bytes : 0;
  const size_t bytes = scratch_bytes + (plan ? 0 : prepacked_bytes);
  address workspace = 0;
  if (bytes) TRY(cuMemAllocFromPoolAsync(&workspace, bytes, pool, stream));
  int error = 0;
  for (const struct call* call = calls; call < calls + call_count && !error; ++call) {
    if (!(call->ahead_of_time ? ahead_of_time : in_a_call)) continue;
    address values[call->place_count];
    void* parameters[call->place_count];
    for (size_t at = 0; at < call->place_count; ++at) {
      const struct place place = places[call->first_place + at];
      if (place.region == hone_size) {
        values[at] = sizes_in(pointers)[place.offset];
      } else if (place.region == hone_port) {
        const struct port* port = &ports[place.offset];
        values[at] = plan && port->is_weight ? plan + port->copy_offset : (address)pointers[place.offset];
      } else {
        values[at] = place.offset + (place.region == hone_workspace ? workspace
                                     : plan                         ? plan
                                                                    : workspace + scratch_bytes);
      }
      values[at] += place.displacement;
      parameters[at] = &values[at];
    }
    error = driver.cuLaunchKernel(functions[call - calls], call->blocks, 1, 1, call->threads, 1, 1,
                                  call->shared_bytes, stream, parameters, 0);
  }
  if (bytes) TRY(cuMemFreeAsync(workspace, stream));
  return status_of(error);
}

static int fill_plan(struct plan* plan, void* const* pointers, void* stream) {
  int status = make_context_current(pointers, &plan->context);
  if (!status) status = identify(plan->context, &plan->identity);
  if (status) return status;
  TRY(cuMemAlloc_v2(&plan->memory, plan_bytes));
  if (weights_file) TRY(cuMemcpyHtoDAsync_v2(plan->memory, weights_file, weights_file_bytes, stream));
  for (size_t at = 0; at < port_count; ++at) {
    if (ports[at].is_weight)
      TRY(cuMemcpyDtoDAsync_v2(plan->memory + ports[at].copy_offset, (address)pointers[at], ports[at].bytes,
                               stream));
  }
  status = launch(plan, pointers, true, false, stream);
  TRY(cuStreamSynchronize(stream));
  return status;
}

int make_plan(void* const* pointers, void* stream, void** plan) {
  struct plan* made = calloc(1, sizeof *made);
  const int status = made ? fill_plan(made, pointers, stream) : out_of_memory;
  if (status) runtime_free(made);
  *plan = status ? NULL : made;
  return status;
}

int run_plan(const void* plan, void* const* pointers, void* stream) {
  return launch(plan, pointers, false, true, stream);
}

int run_once(void* const* pointers, void* stream) { return launch(NULL, pointers, true, true, stream); }

void runtime_free(void* plan) {
  const struct plan* own = plan;
  void *context, *identity;
  // After a reset, the plan's address may be that of someone else's memory.
  const bool holds_memory = own && own->memory && !identify(own->context, &identity) && identity == own->identity;
  if (holds_memory && driver.cuCtxGetCurrent(&context) == 0 && driver.cuCtxSetCurrent(own->context) == 0) {
    driver.cuMemFree_v2(own->memory);
    driver.cuCtxSetCurrent(context);
  }
  free(plan);
}

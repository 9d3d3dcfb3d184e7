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

/// A call's launches as one graph, which the host enqueues in the time of one launch.
struct graph {
  void* definition;
  void* runnable;
  void** nodes;     ///< For each of `calls`.
  address* values;  ///< For each of `places`, as the nodes have them now.
};

struct plan {
  address memory;
  void* context;
  void* identity;          ///< Of the context. A reset keeps its address, but frees all that it held.
  struct graph graphs[2];  ///< For each image.
};

// These numbers and structs are those of cuda.h.
enum { pointer_device_ordinal = 9, max_dynamic_shared = 8, pool_release_threshold = 4, capture_relaxed = 2 };
enum { cuda_invalid_value = 1, cuda_out_of_memory = 2, cuda_invalid_image = 200, cuda_no_binary_for_gpu = 209 };
struct pool_properties {
  int allocation_type, handle_types, location_type, device;
  void* security;
  char reserved[64];
};

struct kernel_node {
  void* function;
  unsigned grid[3], block[3], shared_bytes;
  void **parameters, **extra, *kernel, *context;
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
  F(cuStreamIsCapturing, void*, int*) F(cuGraphCreate, void**, unsigned) F(cuGraphDestroy, void*) \
  F(cuGraphAddKernelNode_v2, void**, void*, void* const*, size_t, const struct kernel_node*) \
  F(cuGraphInstantiateWithFlags, void**, void*, unsigned long long) F(cuGraphExecDestroy, void*) \
  F(cuGraphExecKernelNodeSetParams_v2, void*, void*, const struct kernel_node*) F(cuGraphLaunch, void*, void*) \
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
/// For fewer, a graph whose first and last nodes have to be changed saves the host nothing.
enum { fewest_graph_launches = 3 };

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

/// What the launches of one call share.
struct job {
  struct plan* plan;  ///< With one, the weights are its copies. With none, they are packed for this call alone.
  void* const* pointers;
  void* stream;
  int image;
  void** functions;
  void* pool;
  address workspace;
};

/// Takes copies of the current device's functions and pool, since another context may replace them at any time.
static int enter(struct job* job) {
  void* identity;
  int status = find_context(job->pointers, &identity);
  if (status) return status;
  if (job->plan && job->plan->identity != identity) return driver_error;
  int device, mode = capture_relaxed;
  for (size_t at = 0; at < port_count; ++at) job->image |= (address)job->pointers[at] % widest_access_bytes != 0;
  TRY(cuCtxGetDevice(&device));
  if (device >= most_devices) return unsupported_processor;
  pthread_mutex_lock(&lock);
  driver.cuThreadExchangeStreamCaptureMode(&mode);
  status = set_up(&gpus[device], device, identity, job->image);
  driver.cuThreadExchangeStreamCaptureMode(&mode);
  for (size_t at = 0; at < call_count && !status; ++at) job->functions[at] = gpus[device].functions[job->image][at];
  job->pool = gpus[device].pool;
  pthread_mutex_unlock(&lock);
  return status;
}

static address value_of(const struct job* job, struct place place) {
  const address prepacked = job->plan ? job->plan->memory : job->workspace + workspace_bytes;
  if (place.region == hone_size) return sizes_in(job->pointers)[place.offset];
  if (place.region != hone_port)
    return (place.region == hone_workspace ? job->workspace : prepacked) + place.offset + place.displacement;
  const struct port* port = &ports[place.offset];
  return place.displacement +
         (job->plan && port->is_weight ? prepacked + port->copy_offset : (address)job->pointers[place.offset]);
}

enum use { launch_now, add_node, update_node };

/// Gives a call's parameters to the driver. A new node runs after the node `*last`, and then becomes that.
static int submit(const struct job* job, const struct call* call, enum use use, void** last) {
  struct graph* graph = use == launch_now ? NULL : &job->plan->graphs[job->image];
  address values[call->place_count];
  void* parameters[call->place_count];
  bool is_as_before = use == update_node;
  for (size_t at = 0; at < call->place_count; ++at) {
    values[at] = value_of(job, places[call->first_place + at]);
    parameters[at] = &values[at];
    is_as_before = is_as_before && graph->values[call->first_place + at] == values[at];
  }
  if (is_as_before) return success;
  void* function = job->functions[call - calls];
  if (use == launch_now) {
    return status_of(driver.cuLaunchKernel(function, call->blocks, 1, 1, call->threads, 1, 1, call->shared_bytes,
                                           job->stream, parameters, 0));
  }
  const struct kernel_node node = {.function = function,
                                   .grid = {call->blocks, 1, 1},
                                   .block = {call->threads, 1, 1},
                                   .shared_bytes = call->shared_bytes,
                                   .parameters = parameters};
  void** handle = &graph->nodes[call - calls];
  if (use == add_node) {
    TRY(cuGraphAddKernelNode_v2(handle, graph->definition, *last ? last : NULL, *last ? 1 : 0, &node));
    *last = *handle;
  } else {
    TRY(cuGraphExecKernelNodeSetParams_v2(graph->runnable, *handle, &node));
  }
  for (size_t at = 0; at < call->place_count; ++at) graph->values[call->first_place + at] = values[at];
  return success;
}

static int submit_all(const struct job* job, bool ahead_of_time, enum use use) {
  int status = success;
  void* last = NULL;
  for (const struct call* call = calls; call < calls + call_count && !status; ++call) {
    if (call->ahead_of_time == ahead_of_time) status = submit(job, call, use, &last);
  }
  return status;
}

/// Once its context has gone, only its arrays are left to free.
static void free_graph(struct graph* graph, bool has_context) {
  if (has_context && graph->runnable) driver.cuGraphExecDestroy(graph->runnable);
  if (has_context && graph->definition) driver.cuGraphDestroy(graph->definition);
  free((void*)graph->nodes);
  free(graph->values);
  *graph = (struct graph){0};
}

static int make_graph(const struct job* job, struct graph* graph) {
  const struct call* last = &calls[call_count - 1];
  graph->nodes = (void**)calloc(call_count, sizeof(void*));
  graph->values = calloc(last->first_place + last->place_count, sizeof(address));
  if (!graph->nodes || !graph->values) return out_of_memory;
  TRY(cuGraphCreate(&graph->definition, 0));
  const int status = submit_all(job, false, add_node);
  return status ? status : status_of(driver.cuGraphInstantiateWithFlags(&graph->runnable, graph->definition, 0));
}

/// A change to a node does not touch the launches of the graph that are enqueued already.
static int launch_graph(const struct job* job) {
  struct graph* graph = &job->plan->graphs[job->image];
  int mode = capture_relaxed;
  pthread_mutex_lock(&lock);
  driver.cuThreadExchangeStreamCaptureMode(&mode);
  int status = graph->runnable ? submit_all(job, false, update_node) : make_graph(job, graph);
  if (!status) status = status_of(driver.cuGraphLaunch(graph->runnable, job->stream));
  if (status) free_graph(graph, true);
  driver.cuThreadExchangeStreamCaptureMode(&mode);
  pthread_mutex_unlock(&lock);
  return status;
}

/// Launches on a stream that is being captured go into the caller's own graph.
static bool gains_from_graph(const struct job* job) {
  size_t launches = 0;
  for (size_t at = 0; at < call_count; ++at) launches += !calls[at].ahead_of_time;
  int capture;
  return job->plan && launches >= fewest_graph_launches && !driver.cuStreamIsCapturing(job->stream, &capture) &&
         !capture;
}

static int launch(struct plan* plan, void* const* pointers, bool ahead_of_time, bool in_a_call, void* stream) {
  void* functions[call_count];
  struct job job = {.plan = plan, .pointers = pointers, .stream = stream, .functions = functions};
  int status = enter(&job);
  if (status) return status;
  const size_t bytes = (in_a_call ? workspace_bytes : 0) + (plan ? 0 : prepacked_bytes);
  if (bytes) TRY(cuMemAllocFromPoolAsync(&job.workspace, bytes, job.pool, stream));
  if (ahead_of_time) status = submit_all(&job, true, launch_now);
  if (in_a_call && !status)
    status = gains_from_graph(&job) ? launch_graph(&job) : submit_all(&job, false, launch_now);
  if (bytes) TRY(cuMemFreeAsync(job.workspace, stream));
  return status;
}

static int fill_plan(struct plan* plan, void* const* pointers, void* stream) {
  int status = make_context_current(pointers, &plan->context);
  if (!status) status = identify(plan->context, &plan->identity);
  if (status) return status;
  // The driver refuses to allocate nothing, as for a model with no weights.
  TRY(cuMemAlloc_v2(&plan->memory, plan_bytes ? plan_bytes : 1));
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
  return launch((struct plan*)plan, pointers, false, true, stream);
}

int run_once(void* const* pointers, void* stream) { return launch(NULL, pointers, true, true, stream); }

void runtime_free(void* plan) {
  struct plan* own = plan;
  if (!own) return;
  void *context, *identity;
  // After a reset, the plan's address may be that of someone else's memory.
  const bool has_context = own->memory && !identify(own->context, &identity) && identity == own->identity &&
                           !driver.cuCtxGetCurrent(&context) && !driver.cuCtxSetCurrent(own->context);
  for (int image = 0; image < 2; ++image) free_graph(&own->graphs[image], has_context);
  if (has_context) {
    driver.cuMemFree_v2(own->memory);
    driver.cuCtxSetCurrent(context);
  }
  free(plan);
}

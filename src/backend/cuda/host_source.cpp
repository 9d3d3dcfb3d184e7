#include "backend/cuda/host_source.h"

#include <fmt/format.h>

#include <span>

namespace hone::cuda {
namespace {

constexpr i64 allocation_alignment = 256;

// The kernel's name may be any word. So the exported functions get theirs as symbols only, and these get a `$`.
constexpr std::array private_names{"aligned",     "unaligned",  "images",  "calls",  "weights",   "driver",
                                   "driver_once", "has_driver", "lock",    "gpus",   "libraries", "status_of",
                                   "load_driver", "set_up",     "enter",   "launch", "has_null",  "fill_plan",
                                   "free_plan",   "make_plan",  "run_plan"};

constexpr std::string_view runtime = R"(
enum { SUCCESS, UNSUPPORTED, NO_MEMORY, NULL_POINTER, DRIVER_ERROR };
enum { DEVICES = 64, POINTER_DEVICE_ORDINAL = 9, MAX_DYNAMIC_SHARED = 8, POOL_RELEASE_THRESHOLD = 4, CAPTURE_RELAXED = 2 };
struct pool_properties { int allocation_type, handle_types, location_type, device; void* security; char reserved[64]; };

#define FUNCTIONS(F) \
  F(cuInit, unsigned) F(cuCtxGetCurrent, void**) F(cuCtxSetCurrent, void*) F(cuCtxGetDevice, int*) \
  F(cuDeviceGet, int*, int) F(cuDevicePrimaryCtxRetain, void**, int) F(cuPointerGetAttribute, void*, int, address) \
  F(cuLibraryLoadData, void**, const void*, void*, void*, unsigned, void*, void*, unsigned) \
  F(cuLibraryGetKernel, void**, void*, const char*) F(cuKernelGetFunction, void**, void*) \
  F(cuFuncSetAttribute, void*, int, int) F(cuThreadExchangeStreamCaptureMode, int*) \
  F(cuLaunchKernel, void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*, void**, void**) \
  F(cuMemPoolCreate, void**, const struct pool_properties*) F(cuMemPoolSetAttribute, void*, int, void*) \
  F(cuMemAllocFromPoolAsync, address*, size_t, void*, void*) F(cuMemFreeAsync, address, void*) \
  F(cuMemAlloc_v2, address*, size_t) F(cuMemFree_v2, address) F(cuMemcpyHtoDAsync_v2, address, const void*, size_t, void*) \
  F(cuMemcpyDtoDAsync_v2, address, address, size_t, void*) F(cuStreamSynchronize, void*)
#define DECLARE(name, ...) int (*name)(__VA_ARGS__);
#define FIND(name, ...) if (!(*(void**)&driver.name = dlsym(library, #name))) return;
#define TRY(call) do { const int error = driver.call; if (error) return status_of(error); } while (0)

static struct { FUNCTIONS(DECLARE) } driver;
static pthread_once_t driver_once = PTHREAD_ONCE_INIT;
static int has_driver;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct gpu { int ready[2]; void* functions[2][CALLS]; void* context; void* pool; } gpus[DEVICES];
static void* libraries[2];

static int status_of(int error) {
  const int out_of_memory = 2, invalid_image = 200, no_binary_for_gpu = 209;
  return error == out_of_memory ? NO_MEMORY : error == invalid_image || error == no_binary_for_gpu ? UNSUPPORTED : DRIVER_ERROR;
}

static void load_driver(void) {
  void* library = dlopen("libcuda.so.1", RTLD_NOW);
  if (!library) return;
  FUNCTIONS(FIND)
  has_driver = driver.cuInit(0) == 0;
}

/* The functions and the pool of the current device. Its pool keeps what it has, so a later workspace costs nothing. */
static int set_up(struct gpu* gpu, int device, void* context, int unaligned) {
  if (gpu->context != context) gpu->ready[0] = gpu->ready[1] = 0;
  gpu->context = context;
  if (gpu->ready[unaligned]) return SUCCESS;
  if (!libraries[unaligned]) TRY(cuLibraryLoadData(&libraries[unaligned], images[unaligned], 0, 0, 0, 0, 0, 0));
  for (int at = 0; at < CALLS; ++at) {
    void* kernel;
    TRY(cuLibraryGetKernel(&kernel, libraries[unaligned], calls[at].kernel));
    TRY(cuKernelGetFunction(&gpu->functions[unaligned][at], kernel));
    TRY(cuFuncSetAttribute(gpu->functions[unaligned][at], MAX_DYNAMIC_SHARED, (int)calls[at].shared_bytes));
  }
  if (!gpu->pool && PLAN_BYTES + WORKSPACE_BYTES > 0) {
    const struct pool_properties properties = {.allocation_type = 1, .location_type = 1, .device = device};
    unsigned long long everything = ~0ULL;
    TRY(cuMemPoolCreate(&gpu->pool, &properties));
    TRY(cuMemPoolSetAttribute(gpu->pool, POOL_RELEASE_THRESHOLD, &everything));
  }
  gpu->ready[unaligned] = 1;
  return SUCCESS;
}

/* A thread that has no context gets the primary one of the device that holds the argument. */
static int enter(address argument, int unaligned, struct gpu* copy) {
  void* context;
  int device, mode = CAPTURE_RELAXED;
  pthread_once(&driver_once, load_driver);
  if (!has_driver) return UNSUPPORTED;
  TRY(cuCtxGetCurrent(&context));
  if (!context) {
    TRY(cuPointerGetAttribute(&device, POINTER_DEVICE_ORDINAL, argument));
    TRY(cuDeviceGet(&device, device));
    TRY(cuDevicePrimaryCtxRetain(&context, device));
    TRY(cuCtxSetCurrent(context));
  }
  TRY(cuCtxGetDevice(&device));
  if (device >= DEVICES) return UNSUPPORTED;
  pthread_mutex_lock(&lock);
  driver.cuThreadExchangeStreamCaptureMode(&mode);
  const int status = set_up(&gpus[device], device, context, unaligned);
  driver.cuThreadExchangeStreamCaptureMode(&mode);
  *copy = gpus[device];
  pthread_mutex_unlock(&lock);
  return status;
}

/* `places` holds the arguments, and then room for the plan and the workspace. */
static int launch(address* places, int ahead_of_time, int in_a_call, void* stream) {
  struct gpu gpu;
  int unaligned = 0;
  for (int at = 0; at < ARGUMENTS; ++at) unaligned |= places[at] % 16 != 0;
  const int status = enter(places[ARGUMENTS - 1], unaligned, &gpu);
  if (status) return status;
  const size_t workspace_bytes = in_a_call ? WORKSPACE_BYTES : 0;
  const size_t bytes = workspace_bytes + (places[PLAN] ? 0 : PLAN_BYTES);
  if (bytes) TRY(cuMemAllocFromPoolAsync(&places[WORKSPACE], bytes, gpu.pool, stream));
  if (!places[PLAN]) places[PLAN] = places[WORKSPACE] + workspace_bytes;
  int error = 0;
  for (int at = 0; at < CALLS && !error; ++at) {
    const struct call* call = &calls[at];
    if (!(call->ahead_of_time ? ahead_of_time : in_a_call)) continue;
    address values[POINTERS];
    void* parameters[POINTERS];
    for (int each = 0; each < call->pointer_count; ++each) {
      values[each] = places[call->pointers[each].place] + call->pointers[each].offset;
      parameters[each] = &values[each];
    }
    error = driver.cuLaunchKernel(gpu.functions[unaligned][at], call->blocks, 1, 1, call->threads, 1, 1,
                                  call->shared_bytes, stream, parameters, 0);
  }
  if (bytes) TRY(cuMemFreeAsync(places[WORKSPACE], stream));
  return error ? status_of(error) : SUCCESS;
}

static int has_null(const address* places) {
  for (int at = 0; at < ARGUMENTS; ++at) if (!places[at]) return 1;
  return 0;
}
)";

constexpr std::string_view plan_runtime = R"(
struct plan { address memory; void* context; };

static int fill_plan(struct plan* plan, address* places, void* stream) {
  struct gpu gpu;
  const int status = enter(places[weights[0].argument], 0, &gpu);
  if (status) return status;
  plan->context = gpu.context;
  TRY(cuMemAlloc_v2(&plan->memory, PLAN_BYTES + WEIGHT_BYTES));
  for (int at = 0; at < WEIGHTS; ++at) {
    address* weight = &places[weights[at].argument];
    TRY(cuMemcpyDtoDAsync_v2(plan->memory + weights[at].offset, *weight, weights[at].bytes, stream));
    *weight = plan->memory + weights[at].offset;
  }
  places[PLAN] = plan->memory;
  const int launched = launch(places, 1, 0, stream);
  TRY(cuStreamSynchronize(stream));
  return launched;
}

static void free_plan(struct plan* plan) {
  void* context;
  if (plan && plan->memory && driver.cuCtxGetCurrent(&context) == 0 && driver.cuCtxSetCurrent(plan->context) == 0) {
    driver.cuMemFree_v2(plan->memory);
    driver.cuCtxSetCurrent(context);
  }
  free(plan);
}

static struct plan* make_plan(address* places, void* stream) {
  for (int at = 0; at < WEIGHTS; ++at) if (!places[weights[at].argument]) return 0;
  struct plan* plan = calloc(1, sizeof *plan);
  if (!plan || fill_plan(plan, places, stream) == SUCCESS) return plan;
  free_plan(plan);
  return 0;
}

static int run_plan(const struct plan* plan, address* places, void* stream) {
  if (!plan) return NULL_POINTER;
  for (int at = 0; at < WEIGHTS; ++at) places[weights[at].argument] = plan->memory + weights[at].offset;
  places[PLAN] = plan->memory;
  return has_null(places) ? NULL_POINTER : launch(places, 0, 1, stream);
}
)";

std::string image_array(const char* name, const std::string& image) {
  const std::span bytes(reinterpret_cast<const unsigned char*>(image.data()), image.size());
  return fmt::format("static _Alignas(64) const unsigned char {}[] = {{{}}};\n", name, fmt::join(bytes, ","));
}

std::string call_table(const Launches& launches) {
  std::string rows;
  size_t most_pointers = 1;
  for (const Call& call : launches.calls) {
    std::string pointers;
    for (const auto& [storage, place] : call.pointers) {
      pointers += storage == Storage::argument
                      ? fmt::format("{{{}, 0}}, ", place)
                      : fmt::format("{{{}, {}}}, ", storage == Storage::plan ? "PLAN" : "WORKSPACE", place);
    }
    rows += fmt::format("  {{\"{}\", {}, {}, {}, {:d}, {}, {{{}}}}},\n", call.kernel, call.blocks, call.threads,
                        call.shared_bytes, call.ahead_of_time, call.pointers.size(), pointers);
    most_pointers = std::max(most_pointers, call.pointers.size());
  }
  return fmt::format(R"(enum {{ ARGUMENTS = {}, PLAN = ARGUMENTS, WORKSPACE, PLACES, CALLS = {}, POINTERS = {} }};
#define PLAN_BYTES {}ULL
#define WORKSPACE_BYTES {}ULL
static const struct call {{
  const char* kernel;
  unsigned blocks, threads, shared_bytes;
  int ahead_of_time, pointer_count;
  struct {{ int place; size_t offset; }} pointers[POINTERS];
}} calls[] = {{
{}}};
)",
                     launches.arguments, launches.calls.size(), most_pointers, launches.plan_bytes,
                     launches.workspace_bytes, rows);
}

std::string weight_table(const Kernel& kernel, const LoopTree& tree) {
  std::vector<std::string> rows;
  i64 used = 0;
  for (const int id : kernel.arguments()) {
    const Tensor& tensor = kernel.tensors[id];
    if (tensor.role != Role::weight) continue;
    rows.push_back(
        fmt::format("{{{}, {}, {}}}", tree.buffers[id].argument, tree.plan_bytes + used, tensor.bytes()));
    used += round_up(tensor.bytes(), allocation_alignment);
  }
  return fmt::format(
      "enum {{ WEIGHTS = {} }};\n#define WEIGHT_BYTES {}ULL\nstatic const struct {{ int argument; size_t offset, "
      "bytes; }} weights[] = {{{}}};\n",
      rows.size(), used, fmt::join(rows, ", "));
}

/// A function that gathers its pointers in `places`, and returns `result`.
std::string exported_function(const Kernel& kernel, const std::string& suffix, std::string_view type,
                              std::string parameters, const std::function<bool(Role)>& takes,
                              std::string_view result) {
  std::string places;
  for (int at = 0; const int id : kernel.arguments()) {
    const bool taken = takes(kernel.tensors[id].role);
    if (taken) parameters += fmt::format("const void* p{}, ", at);
    places += taken ? fmt::format("(address)p{}, ", at) : "0, ";
    ++at;
  }
  return fmt::format(
      "{0} exported{1}({2}void* stream) __asm__(\"{3}{1}\");\n"
      "{0} exported{1}({2}void* stream) {{\n  address places[PLACES] = {{{4}}};\n  return {5};\n}}\n",
      type, suffix, parameters, kernel.name, places, result);
}

}  // namespace

std::string launcher_source(const Launches& launches, const std::string& aligned_image,
                            const std::string& unaligned_image) {
  std::string text =
      "#include <dlfcn.h>\n#include <pthread.h>\n#include <stdlib.h>\ntypedef unsigned long long address;\n";
  for (const char* name : private_names) text += fmt::format("#define {0} own${0}\n", name);
  text += image_array("aligned", aligned_image) + image_array("unaligned", unaligned_image);
  return text + "static const void* const images[] = {aligned, unaligned};\n" + call_table(launches) +
         std::string(runtime);
}

std::string host_source(const Kernel& kernel, const LoopTree& tree, const std::string& aligned_image,
                        const std::string& unaligned_image) {
  std::string text = launcher_source({calls_of(tree), tree.argument_count, tree.plan_bytes, tree.shared_bytes},
                                     aligned_image, unaligned_image);
  text += exported_function(
      kernel, "", "int", "", [](Role) { return true; },
      "has_null(places) ? NULL_POINTER : launch(places, 1, 1, stream)");
  if (!kernel.has_weights()) return text;
  text += weight_table(kernel, tree) + std::string(plan_runtime);
  text += exported_function(
      kernel, "_prepare", "void*", "", [](Role role) { return role == Role::weight; }, "make_plan(places, stream)");
  text += exported_function(
      kernel, "_run", "int", "const struct plan* plan, ", [](Role role) { return role != Role::weight; },
      "run_plan(plan, places, stream)");
  return text + fmt::format(
                    "void exported_free(struct plan* plan) __asm__(\"{}_free\");\nvoid exported_free(struct plan* "
                    "plan) {{ free_plan(plan); }}\n",
                    kernel.name);
}

}  // namespace hone::cuda

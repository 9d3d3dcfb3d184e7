// Stands in for the CUDA driver, over the emulator. It refuses what the real one is documented to, and a kernel's
// fault sticks to the process. Its clock counts accesses, and means nothing. STAND_IN_GPUS sets how many there are,
// and STAND_IN_ARCHITECTURE their kind.
#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "backend/cuda/driver_api.h"
#include "tests/emulator/grid.h"
#include "tests/emulator/totals.h"

namespace {

namespace api = hone::cuda::api;

enum Error : std::uint16_t {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  not_initialized = 3,
  no_device = 100,
  invalid_device = 101,
  invalid_image = 200,
  invalid_context = 201,
  no_binary_for_gpu = 209,
  invalid_handle = 400,
  not_found = 500,
  illegal_address = 700,
  context_is_destroyed = 709,
  capture_unsupported = 900,
};

constexpr size_t device_bytes = size_t{1} << 30;
constexpr int most_devices = 4;
constexpr int default_shared_bytes = 48 << 10;

/// A device's primary context. A reset keeps its address, and gives it a new identity.
struct Context {
  unsigned long long identity = 0;
};

struct Allocation {
  size_t bytes = 0;
  const Context* context = nullptr;
};

struct Kernel {
  void (*call)(void**) = nullptr;
  int most_threads = 0;
  const int* parameter_bytes = nullptr;  ///< It ends with 0.
  int shared_bytes = default_shared_bytes;
  double seconds = 0;  ///< Of its last launch.
  unsigned long long context_identity = 0;
};

struct Module {
  int file = -1;
  void* library = nullptr;
  std::deque<Kernel> kernels;
};

/// As `CUDA_KERNEL_NODE_PARAMS`.
struct KernelNode {
  Kernel* kernel;
  std::array<unsigned, 3> grid, block;
  unsigned shared_bytes;
  void** parameters;
};

/// A launch with copies of its parameters.
struct Launch {
  KernelNode node;
  std::vector<std::string> values;
};

struct Graph {
  std::vector<Launch> launches;
  bool was_captured = false;
};

struct State {
  /// After a fault, a context frees nothing until it goes.
  ~State() {
    for (const auto& [address, allocation] : allocations) std::free(std::bit_cast<void*>(address));
    allocations.clear();
  }

  std::mutex mutex;
  bool initialized = false;
  std::string fault;
  std::array<Context, most_devices> contexts;
  unsigned long long last_identity = 0;
  std::map<api::Address, Allocation, std::greater<>> allocations;
  std::unique_ptr<Graph> capture;
  double clock = 0;
  emulator::Totals totals;
};

State& state() {
  static State the_one;
  return the_one;
}

thread_local Context* current_context = nullptr;

int setting(const char* name, int otherwise) {
  return std::getenv(name) ? std::atoi(std::getenv(name)) : otherwise;
}
int gpu_count() { return setting("STAND_IN_GPUS", 1); }
int architecture() { return setting("STAND_IN_ARCHITECTURE", 90); }
void* pointer(api::Address address) { return std::bit_cast<void*>(address); }

const Allocation* allocation_of(api::Address address, size_t bytes) {
  const auto below = state().allocations.lower_bound(address);
  return below != state().allocations.end() && address + bytes <= below->first + below->second.bytes
             ? &below->second
             : nullptr;
}

/// No device reaches another's memory.
bool is_allocated(api::Address address, size_t bytes) {
  const Allocation* allocation = allocation_of(address, bytes);
  return allocation && allocation->context == current_context;
}

int device_of(const Context* context) { return static_cast<int>(context - state().contexts.data()); }

/// The most that a block can have.
int shared_bytes_limit() {
  return architecture() == 75   ? 64 << 10
         : architecture() == 86 ? 99 << 10
                                : static_cast<int>(emulator::most_shared_bytes);
}

template <class T>
Error answer(T* place, std::type_identity_t<T> value) {
  *place = value;
  return success;
}

int on_device(int device, const std::function<Error()>& body) {
  return !state().initialized ? not_initialized : device < 0 || device >= gpu_count() ? invalid_device : body();
}

int in_context(const std::function<Error()>& body) {
  const std::scoped_lock lock(state().mutex);
  if (!state().initialized) return not_initialized;
  return !current_context ? invalid_context : state().fault.empty() ? body() : illegal_address;
}

int copy(void* to, const void* from, api::Address on_device, size_t bytes) {
  return in_context([&] {
    if (bytes > 0 && !is_allocated(on_device, bytes)) return invalid_value;
    std::memcpy(to, from, bytes);
    return success;
  });
}

template <class T>
int destroy(T* handle) {
  delete handle;
  return success;
}

Error describe(const KernelNode& node, Launch& launch) {
  const Kernel& kernel = *node.kernel;
  if (kernel.context_identity != current_context->identity) return invalid_handle;
  if (node.grid[0] == 0 || node.block[0] == 0 || node.grid[1] * node.grid[2] * node.block[1] * node.block[2] != 1 ||
      static_cast<int>(node.block[0]) > kernel.most_threads ||
      static_cast<int>(node.shared_bytes) > kernel.shared_bytes)
    return invalid_value;
  launch = {node};
  for (int at = 0; kernel.parameter_bytes[at] > 0; ++at)
    launch.values.emplace_back(static_cast<const char*>(node.parameters[at]), kernel.parameter_bytes[at]);
  return success;
}

/// As on a device, a fault shows only in a later call.
void run(Launch& launch) {
  Kernel& kernel = *launch.node.kernel;
  std::vector<void*> parameters;
  parameters.reserve(launch.values.size());
  for (std::string& value : launch.values) parameters.push_back(value.data());
  const emulator::Ending ending = emulator::run(
      {launch.node.grid[0], launch.node.block[0], launch.node.shared_bytes, [&] { kernel.call(parameters.data()); },
       [](const void* place, size_t bytes) { return is_allocated(std::bit_cast<api::Address>(place), bytes); }},
      state().totals);
  if (state().fault.empty()) state().fault = ending.fault;
  state().clock += kernel.seconds = 2e-6 + 1e-11 * static_cast<double>(ending.accesses);
}

}  // namespace

extern "C" {

/// Tests read and clear it.
emulator::Totals* stand_in_totals() { return &state().totals; }

int cuInit(unsigned) { return gpu_count() == 0 ? no_device : answer(&state().initialized, true); }

int cuDriverGetVersion(int* version) { return answer(version, setting("STAND_IN_DRIVER_VERSION", 13000)); }

int cuGetErrorString(int error, const char** text) {
  return answer(text, error == no_device         ? "no CUDA-capable device is detected"
                      : error == illegal_address ? state().fault.c_str()
                                                 : "refused");
}

int cuDeviceGetCount(int* count) {
  return on_device(0, [&] { return answer(count, gpu_count()); });
}
int cuDeviceGet(int* device, int ordinal) {
  return on_device(ordinal, [&] { return answer(device, ordinal); });
}
int cuDeviceTotalMem_v2(size_t* bytes, int device) {
  return on_device(device, [&] { return answer(bytes, device_bytes); });
}

int cuDeviceGetName(char* name, int length, int device) {
  return on_device(device,
                   [&] { return std::snprintf(name, length, "stand-in") < length ? success : invalid_value; });
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  const std::map<int, int> known{{api::multiprocessor_count, 4},
                                 {api::l2_cache_size, 1 << 20},
                                 {api::max_threads_per_multiprocessor, 2048},
                                 {api::compute_capability_major, architecture() / 10},
                                 {api::compute_capability_minor, architecture() % 10},
                                 {api::max_shared_memory_per_block_optin, shared_bytes_limit()}};
  return on_device(device,
                   [&] { return known.contains(attribute) ? answer(value, known.at(attribute)) : invalid_value; });
}

int cuDevicePrimaryCtxRetain(Context** context, int device) {
  return on_device(device, [&] {
    Context& primary = state().contexts.at(device);
    if (primary.identity == 0) primary.identity = ++state().last_identity;
    return answer(context, &primary);
  });
}

int cuDevicePrimaryCtxReset_v2(int device) {
  return on_device(device, [&] {
    Context& primary = state().contexts.at(device);
    primary.identity = 0;
    std::erase_if(state().allocations, [&](const auto& entry) {
      if (entry.second.context == &primary) std::free(pointer(entry.first));
      return entry.second.context == &primary;
    });
    return success;
  });
}

int cuCtxSetCurrent(Context* context) {
  return on_device(0, [&] { return answer(&current_context, context); });
}
int cuCtxGetCurrent(Context** context) {
  return on_device(0, [&] { return answer(context, current_context); });
}
int cuCtxGetId(const Context* context, unsigned long long* identity) {
  return context->identity == 0 ? context_is_destroyed : answer(identity, context->identity);
}
int cuCtxGetDevice(int* device) {
  return in_context([&] { return answer(device, device_of(current_context)); });
}

int cuPointerGetAttribute(int* device, int, api::Address address) {
  const std::scoped_lock lock(state().mutex);
  const Allocation* allocation = allocation_of(address, 1);
  return allocation ? answer(device, device_of(allocation->context)) : invalid_value;
}

int cuMemAlloc_v2(api::Address* address, size_t bytes) {
  return in_context([&] {
    if (bytes == 0 || bytes > device_bytes) return bytes == 0 ? invalid_value : out_of_memory;
    // The gap keeps an overrun from landing in the next buffer.
    *address = std::bit_cast<api::Address>(std::aligned_alloc(256, bytes / 256 * 256 + 4096));
    std::memset(pointer(*address), 0xA5, bytes);
    return answer(&state().allocations[*address], {bytes, current_context});
  });
}

int cuMemFree_v2(api::Address address) {
  return in_context([&] {
    if (state().allocations.erase(address) == 0) return invalid_value;
    std::free(pointer(address));
    return success;
  });
}

int cuMemPoolCreate(void** pool, const void*) {
  return in_context([&] { return answer(pool, &state()); });
}
int cuMemPoolSetAttribute(void* pool, int, void*) { return pool ? success : invalid_value; }
int cuMemAllocFromPoolAsync(api::Address* address, size_t bytes, void* pool, void*) {
  return pool ? cuMemAlloc_v2(address, bytes) : invalid_value;
}
int cuMemFreeAsync(api::Address address, void*) { return cuMemFree_v2(address); }
int cuMemcpyHtoDAsync_v2(api::Address to, const void* from, size_t bytes, void*) {
  return copy(pointer(to), from, to, bytes);
}
int cuMemcpyDtoHAsync_v2(void* to, api::Address from, size_t bytes, void*) {
  return copy(to, pointer(from), from, bytes);
}
int cuMemcpyDtoDAsync_v2(api::Address to, api::Address from, size_t bytes, void*) {
  return copy(pointer(to), pointer(from), to, bytes);
}

int cuMemsetD8Async(api::Address to, unsigned char value, size_t bytes, void*) {
  return copy(pointer(to), std::string(bytes, static_cast<char>(value)).data(), to, bytes);
}

int cuModuleLoadData(Module** module, const Elf64_Ehdr* image) {
  return in_context([&] {
    if (std::memcmp(image, ELFMAG, SELFMAG) != 0) return invalid_image;
    Module loaded{memfd_create("module", MFD_CLOEXEC)};
    if (write(loaded.file, image, image->e_shoff + image->e_shnum * image->e_shentsize) < 0) return out_of_memory;
    loaded.library = dlopen(("/proc/self/fd/" + std::to_string(loaded.file)).c_str(), RTLD_NOW);
    if (!loaded.library) return invalid_image;
    // Code also runs on later devices of the same major version.
    const int built_for = *static_cast<const int*>(dlsym(loaded.library, "architecture"));
    if (built_for / 10 != architecture() / 10 || built_for > architecture()) return no_binary_for_gpu;
    return answer(module, new Module(std::move(loaded)));
  });
}

int cuModuleUnload(Module* module) {
  dlclose(module->library);
  close(module->file);
  return destroy(module);
}

int cuModuleGetFunction(Kernel** kernel, Module* module, const char* name) {
  return in_context([&] {
    const auto find = [&](const char* suffix) {
      return dlsym(module->library, (std::string(name) + suffix).c_str());
    };
    if (!find("_call")) return not_found;
    return answer(kernel, &module->kernels.emplace_back(
                              Kernel{.call = reinterpret_cast<void (*)(void**)>(find("_call")),
                                     .most_threads = *static_cast<const int*>(find("_threads")),
                                     .parameter_bytes = *static_cast<const int* const*>(find("_parameters")),
                                     .context_identity = current_context->identity}));
  });
}

int cuLibraryLoadData(Module** library, const Elf64_Ehdr* image, void*, void*, unsigned, void*, void*, unsigned) {
  return cuModuleLoadData(library, image);
}
int cuLibraryGetKernel(Kernel** kernel, Module* library, const char* name) {
  return cuModuleGetFunction(kernel, library, name);
}
int cuKernelGetFunction(Kernel** function, Kernel* kernel) {
  return in_context([&] { return answer(function, kernel); });
}

int cuFuncSetAttribute(Kernel* kernel, int attribute, int value) {
  const bool allowed = attribute == api::max_dynamic_shared_size_bytes && value <= shared_bytes_limit();
  return in_context([&] { return allowed ? answer(&kernel->shared_bytes, value) : invalid_value; });
}

int cuLaunchKernel(Kernel* kernel, unsigned blocks, unsigned grid_y, unsigned grid_z, unsigned threads,
                   unsigned block_y, unsigned block_z, unsigned shared_bytes, void*, void** parameters, void**) {
  return in_context([&] {
    Launch launch;
    const Error error =
        describe({kernel, {blocks, grid_y, grid_z}, {threads, block_y, block_z}, shared_bytes, parameters}, launch);
    if (error != success) return error;
    ++state().totals.launches;
    if (!state().capture) state().clock += emulator::host_launch_seconds;
    state().capture ? state().capture->launches.push_back(std::move(launch)) : run(launch);
    return success;
  });
}

int cuStreamCreate(void** stream, unsigned) {
  return in_context([&] { return answer(stream, &state()); });
}
int cuStreamSynchronize(void*) {
  return in_context([] { return state().capture ? capture_unsupported : success; });
}
int cuStreamIsCapturing(void*, int* status) {
  return in_context([&] { return answer(status, state().capture ? 1 : 0); });
}
int cuThreadExchangeStreamCaptureMode(int*) { return success; }

int cuStreamBeginCapture_v2(void* stream, int) {
  return in_context([&] {
    if (!stream || state().capture) return capture_unsupported;
    state().capture = std::make_unique<Graph>(Graph{.was_captured = true});
    return success;
  });
}

int cuStreamEndCapture(void*, Graph** graph) {
  return in_context([&] { return state().capture ? answer(graph, state().capture.release()) : invalid_value; });
}
int cuGraphInstantiateWithFlags(Graph** runnable, Graph* graph, unsigned long long) {
  return in_context([&] { return answer(runnable, new Graph(*graph)); });
}
int cuGraphDestroy(Graph* graph) { return destroy(graph); }
int cuGraphExecDestroy(Graph* graph) { return destroy(graph); }

int cuGraphCreate(Graph** graph, unsigned) { return answer(graph, new Graph); }

// A node is known by its place, from 1. Only chains are taken.
int cuGraphAddKernelNode_v2(size_t* node, Graph* graph, const size_t* after, size_t count,
                            const KernelNode* parameters) {
  return in_context([&] {
    if (count > 1 || (count == 0 ? 0 : *after) != graph->launches.size()) return invalid_value;
    *node = graph->launches.size() + 1;
    return describe(*parameters, graph->launches.emplace_back());
  });
}

int cuGraphExecKernelNodeSetParams_v2(Graph* graph, size_t node, const KernelNode* parameters) {
  return in_context([&] { return describe(*parameters, graph->launches.at(node - 1)); });
}

// A captured graph only repeats what has run, so only the clock moves.
int cuGraphLaunch(Graph* graph, void*) {
  return in_context([&] {
    ++state().totals.graph_launches;
    for (Launch& launch : graph->launches) {
      if (graph->was_captured) {
        state().clock += launch.node.kernel->seconds;
      } else {
        run(launch);
      }
    }
    return success;
  });
}

int cuEventCreate(double** event, unsigned) {
  static std::deque<double> events;
  return in_context([&] { return answer(event, &events.emplace_back(-1)); });
}

int cuEventRecord(double* event, void*) {
  return in_context([&] { return answer(event, state().clock); });
}

int cuEventElapsedTime(float* milliseconds, const double* start, const double* end) {
  return in_context([&] {
    return *start < 0 || *end < 0 ? invalid_handle
                                  : answer(milliseconds, static_cast<float>(1e3 * (*end - *start)));
  });
}
}

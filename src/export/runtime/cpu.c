// Makes a library's calls on the CPU.
#include "features.h"
#include "runtime.h"

/// One kernel's entry points, with what to call them on.
struct call {
  void (*prepare)(void** arguments, void* prepacked, void* workspace);  ///< Null if there is nothing to pack.
  void (*run)(void** arguments, const void* prepacked, void* workspace, int threads);
  size_t prepacked_offset;
  size_t first_place;
  size_t place_count;
};

extern const struct call calls[];
/// The workspace holds a model's intermediate tensors, and from this offset on the kernels' own buffers.
extern const size_t scratch_offset;
extern const size_t thread_count, needed_features;
/// OpenMP's limit. It is null if nothing runs in parallel, so that such a library needs no OpenMP.
extern int (*const max_threads)(void);

const char* weights_file;
static char* spare_workspace;

#ifdef __hexagon__
// The C library of Hexagon's SDK is older than aligned_alloc, and there are no pages to advise on.
void* memalign(size_t alignment, size_t bytes);
static char* allocate(size_t bytes) { return memalign(tensor_alignment, bytes + 1); }
#define madvise(...) (void)0
#else
void* aligned_alloc(size_t alignment, size_t bytes);
static char* allocate(size_t bytes) {
  const size_t unit = bytes >= least_bytes_for_huge_pages ? huge_page_bytes : tensor_alignment;
  bytes = bytes == 0 ? unit : (bytes + unit - 1) / unit * unit;
  char* memory = aligned_alloc(unit, bytes);
  if (memory && unit == huge_page_bytes) madvise(memory, bytes, madvise_hugepage);
  return memory;
}
#endif

/// One workspace is kept between calls, so that it stays in cache. A call that finds it taken allocates its own.
static char* swap_workspace(char* other) { return __atomic_exchange_n(&spare_workspace, other, __ATOMIC_ACQ_REL); }

__attribute__((destructor)) static void free_workspace(void) { free(swap_workspace(NULL)); }

/// With no threads, it packs the weights. Otherwise it runs the kernels.
static int make_calls(char* plan, void* const* pointers, int threads) {
  char* workspace = workspace_bytes ? swap_workspace(NULL) : NULL;
  if (workspace_bytes && !workspace && !(workspace = allocate(workspace_bytes))) return out_of_memory;
  for (const struct call* call = calls; call < calls + call_count; ++call) {
    void* arguments[call->place_count];
    for (size_t at = 0; at < call->place_count; ++at) {
      const struct place place = places[call->first_place + at];
      char* region = place.region == hone_workspace ? workspace : (char*)weights_file;
      arguments[at] = place.region != hone_port ? region + place.offset : pointers ? pointers[place.offset] : NULL;
    }
    if (threads > 0) {
      call->run(arguments, plan + call->prepacked_offset, workspace + scratch_offset, threads);
    } else if (call->prepare) {
      call->prepare(arguments, plan + call->prepacked_offset, workspace + scratch_offset);
      // The weights are packed now, so the file's pages need not stay in memory as well.
      if (weights_file) madvise((void*)weights_file, weights_file_bytes, madvise_dontneed);
    }
  }
  if (workspace) free(swap_workspace(workspace));
  return success;
}

int check_processor(void) {
  // Asking costs tens of microseconds in a virtual machine, so a yes is remembered.
  static _Atomic bool is_supported;
  if (!is_supported) is_supported = (needed_features & ~processor_features()) == 0;
  return is_supported ? success : unsupported_processor;
}

int find_context(void* const* pointers, void** context) {
  (void)pointers;
  *context = NULL;
  return success;
}

int make_plan(void* const* pointers, void* stream, void** plan) {
  (void)stream;
  char* memory = allocate(prepacked_bytes);
  const int status = memory ? make_calls(memory, pointers, 0) : out_of_memory;
  if (status) free(memory);
  *plan = status ? NULL : memory;
  return status;
}

int run_plan(const void* plan, void* const* pointers, void* stream) {
  (void)stream;
  const int allowed = max_threads ? max_threads() : 1;
  return make_calls((char*)plan, pointers, allowed < (int)thread_count ? allowed : (int)thread_count);
}

int run_once(void* const* pointers, void* stream) {
  void* plan = NULL;
  int status = prepacked_bytes ? make_plan(pointers, stream, &plan) : success;
  if (!status) status = run_plan(plan, pointers, stream);
  free(plan);
  return status;
}

void runtime_free(void* plan) { free(plan); }

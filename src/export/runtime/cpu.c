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

/// The code for one processor. A library for a fleet has several, with the most demanding one first.
struct variant {
  const char* name;
  size_t needed_features;
  size_t tuned_threads;
  size_t first_call;
  size_t call_count;
  size_t prepacked_bytes;
  /// The workspace holds a model's intermediate tensors, and from this offset on the kernels' own buffers.
  size_t scratch_offset;
  size_t workspace_bytes;   ///< With the tuned number of threads.
  size_t bytes_per_thread;  ///< For each further one.
};

extern const struct call calls[];
extern const struct variant variants[];
extern const size_t variant_count, is_parallel;

enum { most_threads = 1024 };

struct workspace {
  char* memory;
  size_t bytes;
};

const char* weights_file;
static const struct variant* _Atomic chosen;
static struct workspace* spare_workspace;
static _Atomic int wanted_threads;

#ifdef __hexagon__
// The C library of Hexagon's SDK is older than aligned_alloc, and there are no pages to advise on.
void* memalign(size_t alignment, size_t bytes);
char* allocate_tensors(size_t bytes) { return memalign(tensor_alignment, bytes + 1); }
#define madvise(...) (void)0
#else
char* allocate_tensors(size_t bytes) {
  const size_t unit = bytes >= least_bytes_for_huge_pages ? huge_page_bytes : tensor_alignment;
  bytes = bytes == 0 ? unit : (bytes + unit - 1) / unit * unit;
  char* memory = aligned_alloc(unit, bytes);
  if (memory && unit == huge_page_bytes) madvise(memory, bytes, madvise_hugepage);
  return memory;
}
#endif

static void free_workspace(struct workspace* workspace) {
  if (workspace) free(workspace->memory);
  free(workspace);
}

/// One workspace is kept between calls, so that it stays in cache. A call that finds it taken allocates its own.
static struct workspace* swap_workspace(struct workspace* other) {
  return __atomic_exchange_n(&spare_workspace, other, __ATOMIC_ACQ_REL);
}

static struct workspace* take_workspace(size_t bytes) {
  struct workspace* workspace = swap_workspace(NULL);
  if (workspace && workspace->bytes >= bytes) return workspace;
  free_workspace(workspace);
  workspace = calloc(1, sizeof *workspace);
  if (!workspace) return NULL;
  workspace->bytes = bytes;
  workspace->memory = allocate_tensors(bytes);
  if (workspace->memory) return workspace;
  free(workspace);
  return NULL;
}

__attribute__((destructor)) static void free_spare_workspace(void) { free_workspace(swap_workspace(NULL)); }

/// With no threads, it packs the weights. Otherwise it runs the kernels.
static int make_calls(char* plan, void* const* pointers, size_t threads) {
  const struct variant* variant = chosen;
  const size_t further_threads = threads > variant->tuned_threads ? threads - variant->tuned_threads : 0;
  const size_t bytes = variant->workspace_bytes + further_threads * variant->bytes_per_thread;
  struct workspace* workspace = bytes ? take_workspace(bytes) : NULL;
  if (bytes && !workspace) return out_of_memory;
  char* memory = workspace ? workspace->memory : NULL;
  const struct call* first = calls + variant->first_call;
  for (const struct call* call = first; call < first + variant->call_count; ++call) {
    void* arguments[call->place_count];
    for (size_t at = 0; at < call->place_count; ++at) {
      const struct place place = places[call->first_place + at];
      char* region = place.region == hone_workspace ? memory : (char*)weights_file;
      arguments[at] = place.region != hone_port ? region + place.offset : pointers ? pointers[place.offset] : NULL;
      if (arguments[at]) arguments[at] = (char*)arguments[at] + place.displacement;
      if (place.row_bytes && pointers)
        arguments[at] = (char*)arguments[at] + place.row_bytes * (sizes_in(pointers)[0] - 1);
    }
    if (threads > 0) {
      call->run(arguments, plan + call->prepacked_offset, memory + variant->scratch_offset, (int)threads);
    } else if (call->prepare) {
      call->prepare(arguments, plan + call->prepacked_offset, memory + variant->scratch_offset);
      // The weights are packed now, so the file's pages need not stay in memory as well.
      if (weights_file) madvise((void*)weights_file, weights_file_bytes, madvise_dontneed);
    }
  }
  // A model packs its weights only once, and may have touched far more of the workspace than a call will.
  if (workspace) free_workspace(threads > 0 || !weights_file ? swap_workspace(workspace) : workspace);
  return success;
}

/// Chooses the first variant that this processor can run.
int check_processor(void) {
  // Asking costs tens of microseconds in a virtual machine, so the answer is remembered.
  if (chosen) return success;
  const size_t features = processor_features();
  for (const struct variant* variant = variants; variant < variants + variant_count && !chosen; ++variant) {
    if ((variant->needed_features & ~features) == 0) chosen = variant;
  }
  return chosen ? success : unsupported_processor;
}

const char* runtime_target(void) { return check_processor() ? NULL : chosen->name; }

static int threads_of_a_call(void) {
  const int wanted = wanted_threads;
  if (wanted > 0 && is_parallel) return wanted;
  const int limit = thread_limit();
  return limit < (int)chosen->tuned_threads ? limit : (int)chosen->tuned_threads;
}

int runtime_set_threads(int threads) {
  if (threads >= 0) wanted_threads = threads < most_threads ? threads : most_threads;
  return check_processor() ? 0 : threads_of_a_call();
}

int find_context(void* const* pointers, void** identity) {
  (void)pointers;
  *identity = NULL;
  return success;
}

int make_plan(void* const* pointers, void* stream, void** plan) {
  (void)stream;
  char* memory = allocate_tensors(chosen->prepacked_bytes);
  const int status = memory ? make_calls(memory, pointers, 0) : out_of_memory;
  if (status) free(memory);
  *plan = status ? NULL : memory;
  return status;
}

struct run {
  char* plan;
  void* const* pointers;
  int threads;
  int status;
};

static void make_run(void* frame) {
  struct run* run = frame;
  run->status = make_calls(run->plan, run->pointers, run->threads);
}

int run_plan(const void* plan, void* const* pointers, void* stream) {
  (void)stream;
  struct run run = {(char*)plan, pointers, threads_of_a_call(), success};
  with_threads(make_run, &run, run.threads);
  return run.status;
}

int run_once(void* const* pointers, void* stream) {
  void* plan = NULL;
  int status = chosen->prepacked_bytes ? make_plan(pointers, stream, &plan) : success;
  if (!status) status = run_plan(plan, pointers, stream);
  free(plan);
  return status;
}

void runtime_free(void* plan) { free(plan); }

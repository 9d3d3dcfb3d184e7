// What the public functions of a model call. They find its weights file, and keep a plan for each context.
#include "runtime.h"

extern const uint64_t weights_file_checksum;
/// It is empty if the model has no weights.
extern const char* const weights_file_name;
/// The library's header defines this as its own path, in any program that includes it.
__attribute__((weak)) extern const char header_path[];
/// A GPU's plan has to wait for the first call, which says in which context it is wanted.
extern const size_t plans_when_loaded;

enum { most_contexts = 64 };

static mutex lock;
/// Where the weights file may be: beside this code, or beside the header. The compiler may have known the header by
/// a relative path, which is tried from the current folder and from this code's.
static char likely_paths[3][path_max];
static _Atomic int calls_in_progress;
static struct {
  void* context;
  void* plan;
} plans[most_contexts];

static int folder_length(const char* path) {
  const char* slash = strrchr(path, '/');
  return slash ? (int)(slash + 1 - path) : 0;
}

static void add_likely_path(int at, const char* base, const char* header) {
  snprintf(likely_paths[at], path_max, "%.*s%.*s%s", folder_length(base), base, folder_length(header), header,
           weights_file_name);
}

static void lock_all(void) { pthread_mutex_lock(&lock); }
static void unlock_all(void) { pthread_mutex_unlock(&lock); }

/// The paths are made absolute now, since the program may change its folder later.
__attribute__((constructor)) static void start(void) {
  // Otherwise the child of a fork could inherit the lock from a thread that it does not have.
  on_fork(lock_all, unlock_all, unlock_all, &lock);
  struct dl_info own;
  struct link_map* module = NULL;
  if (!dladdr1(likely_paths, &own, &module, rtld_dl_linkmap)) module = NULL;
  char path[path_max];
  if (realpath(module && module->name[0] ? module->name : "/proc/self/exe", path)) {
    add_likely_path(0, path, "");
    if (header_path) add_likely_path(2, path, header_path);
  }
  if (header_path && realpath(header_path, path)) add_likely_path(1, path, "");
}

/// It gives each block's pages back, so that tables which are seldom read do not stay in memory.
static bool is_whole(const uint64_t* words) {
  const size_t count = weights_file_bytes / sizeof *words;
  if (words[0] != weights_file_checksum) return false;
  uint64_t sum = 0;
  for (size_t start = 0; start < count; start += checksum_block_words) {
    const size_t end = start + checksum_block_words < count ? start + checksum_block_words : count;
    for (size_t at = start ? start : 1; at < end; ++at) sum = checksum_step(sum, words[at]);
    madvise((void*)(words + start), (end - start) * sizeof *words, madvise_dontneed);
  }
  return sum == weights_file_checksum;
}

static bool map_file(const char* path) {
  const int file = open(path, open_flags);
  if (file < 0) return false;
  const bool has_its_size = lseek(file, 0, seek_end) == (long)weights_file_bytes;
  void* mapped = has_its_size ? mmap(NULL, weights_file_bytes, prot_read, map_private, file, 0) : NULL;
  close(file);
  if (!mapped || (intptr_t)mapped == -1) return false;
  if (is_whole(mapped)) {
    weights_file = mapped;
  } else {
    munmap(mapped, weights_file_bytes);
  }
  return weights_file;
}

static int map_weights(const char* path) {
  if (weights_file || !weights_file_name[0]) return success;
  const bool is_mapped =
      path ? map_file(path) : map_file(likely_paths[0]) || map_file(likely_paths[1]) || map_file(likely_paths[2]);
  return is_mapped ? success : bad_weights_file;
}

static int add_plan(size_t at, void* context, void* const* pointers, void* stream) {
  void* plan;
  int status = map_weights(NULL);
  if (!status) status = make_plan(pointers, stream, &plan);
  if (status) return status;
  if (weights_file) madvise((void*)weights_file, weights_file_bytes, madvise_dontneed);
  plans[at].context = context;
  __atomic_store_n(&plans[at].plan, plan, __ATOMIC_RELEASE);
  return success;
}

/// Makes the context's plan if it has none. Only that takes the lock.
static int find_plan(void* const* pointers, void* stream, void** plan) {
  void* context;
  int status = find_context(pointers, &context);
  for (size_t at = 0; at < most_contexts && !status; ++at) {
    *plan = __atomic_load_n(&plans[at].plan, __ATOMIC_SEQ_CST);
    if (!*plan) {
      lock_all();
      if (!plans[at].plan) status = add_plan(at, context, pointers, stream);
      *plan = plans[at].plan;
      unlock_all();
    }
    if (!status && plans[at].context == context) return success;
  }
  return status ? status : unsupported_processor;
}

int runtime_load(const char* path) {
  int status = check_processor();
  if (status) return status;
  lock_all();
  status = map_weights(path);
  unlock_all();
  void* plan;
  return status || !plans_when_loaded ? status : find_plan(NULL, NULL, &plan);
}

int runtime_call(void* const* pointers, void* stream) {
  if (check_sizes(pointers)) return size_out_of_range;
  // An empty tensor is never read or written, so it may be null.
  for (size_t at = 0; at < port_count; ++at) {
    if (!pointers[at] && ports[at].bytes > 0) return null_pointer;
  }
  void* plan;
  int status = check_processor();
  ++calls_in_progress;
  if (!status) status = find_plan(pointers, stream, &plan);
  if (!status) status = run_plan(plan, pointers, stream);
  --calls_in_progress;
  return status;
}

__attribute__((destructor)) static void unload(void) {
  forget_fork_handlers(&lock);
  // A program may exit while its other threads still make calls. Nothing may then be freed under them.
  lock_all();
  void* made[most_contexts];
  for (size_t at = 0; at < most_contexts; ++at)
    made[at] = __atomic_exchange_n(&plans[at].plan, NULL, __ATOMIC_SEQ_CST);
  if (calls_in_progress == 0) {
    for (size_t at = 0; at < most_contexts; ++at) runtime_free(made[at]);
    if (weights_file) munmap((void*)weights_file, weights_file_bytes);
    weights_file = NULL;
  }
  unlock_all();
}

const char* runtime_signature(void) { return signature; }

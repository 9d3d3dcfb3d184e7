// What the public functions of a model call. They find its weights file, and keep a plan for each context.
#include "runtime.h"

extern const uint64_t weights_file_checksum;
/// The name is empty if the model has no weights. The path is where the file was exported to.
extern const char *const weights_file_name, *const weights_file_path;
/// A GPU's plan has to wait for the first call, which says in which context it is wanted.
extern const size_t plans_when_loaded;

// Linux's numbers, and the start of two of glibc's structs.
enum {
  open_flags = 02004000 /* O_RDONLY | O_NONBLOCK | O_CLOEXEC */,
  seek_end = 2,
  prot_read = 1,
  map_private = 2
};
enum { rtld_dl_linkmap = 2, path_max = 4096 };
struct link_map {
  size_t address;
  const char* name;
};
struct dl_info {
  void* fields[4];
};
int open(const char* path, int flags, ...);
long lseek(int file, long offset, int whence);
int close(int file);
void* mmap(void* start, size_t bytes, int protection, int flags, int file, long offset);
int munmap(void* start, size_t bytes);
int dladdr1(const void* address, struct dl_info* info, struct link_map** module, int flags);
char* realpath(const char* path, char* resolved);
char* strrchr(const char* text, int letter);
int snprintf(char* text, size_t bytes, const char* format, ...);

enum { most_contexts = 64 };

static mutex lock;
static char path_beside[path_max];
static struct {
  void* context;
  void* plan;
} plans[most_contexts];

/// The loader may know this code's file by a relative name, and the program may change its folder later.
__attribute__((constructor)) static void find_own_folder(void) {
  struct dl_info own;
  struct link_map* module = NULL;
  if (!dladdr1(path_beside, &own, &module, rtld_dl_linkmap)) module = NULL;
  char* path = realpath(module && module->name[0] ? module->name : "/proc/self/exe", NULL);
  if (path)
    snprintf(path_beside, sizeof path_beside, "%.*s/%s", (int)(strrchr(path, '/') - path), path, weights_file_name);
  free(path);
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
  return (path ? map_file(path) : map_file(path_beside) || map_file(weights_file_path)) ? success
                                                                                        : bad_weights_file;
}

static int add_plan(size_t at, void* context, void* const* pointers, void* stream) {
  void* plan;
  int status = map_weights(NULL);
  if (status || (status = make_plan(pointers, stream, &plan))) return status;
  // OpenMP's threads outlive this library, so their code must not be unloaded with it.
  dlopen("libgomp.so.1", rtld_now | rtld_noload | rtld_nodelete);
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
    if (!__atomic_load_n(&plans[at].plan, __ATOMIC_ACQUIRE)) {
      pthread_mutex_lock(&lock);
      if (!plans[at].plan) status = add_plan(at, context, pointers, stream);
      pthread_mutex_unlock(&lock);
    }
    if (status || plans[at].context != context) continue;
    *plan = plans[at].plan;
    return success;
  }
  return status ? status : unsupported_processor;
}

int runtime_load(const char* path) {
  int status = check_processor();
  if (status) return status;
  pthread_mutex_lock(&lock);
  status = map_weights(path);
  pthread_mutex_unlock(&lock);
  void* plan;
  return status || !plans_when_loaded ? status : find_plan(NULL, NULL, &plan);
}

int runtime_call(void* const* pointers, void* stream) {
  // An empty tensor is never read or written, so it may be null.
  for (size_t at = 0; at < port_count; ++at) {
    if (!pointers[at] && ports[at].bytes > 0) return null_pointer;
  }
  void* plan;
  int status = check_processor();
  if (!status) status = find_plan(pointers, stream, &plan);
  return status ? status : run_plan(plan, pointers, stream);
}

__attribute__((destructor)) static void unload(void) {
  for (size_t at = 0; at < most_contexts; ++at)
    runtime_free(__atomic_exchange_n(&plans[at].plan, NULL, __ATOMIC_ACQ_REL));
  if (weights_file) munmap((void*)weights_file, weights_file_bytes);
  weights_file = NULL;
}

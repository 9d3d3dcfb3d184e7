// Decides how many threads a library uses, and on which cores they may run.
#include "runtime.h"
#include "threads.h"

// A program that has OpenMP limits and binds its threads through that, and a library does not need it otherwise.
__attribute__((weak)) int omp_get_max_threads(void);
__attribute__((weak)) int omp_get_num_places(void);
__attribute__((weak)) int omp_get_place_num_procs(int place);
__attribute__((weak)) void omp_get_place_proc_ids(int place, int* cpus);
__attribute__((weak)) int omp_get_thread_num(void);
// GCC's entry point for a parallel region, which LLVM's and Intel's libraries have too.
__attribute__((weak)) void GOMP_parallel(void (*task)(void* data), void* data, unsigned threads, unsigned flags);

const bool hone_steals_shares = true;

enum { word_bits = 64, most_cpus = 8 * sizeof(cpu_set) };

static _Atomic int core_count, limit_in_environment;
static _Atomic bool uses_openmp;

/// Those of the main thread and of this one. OpenMP may have bound both to one of its places, so all those count.
static cpu_set allowed_cpus(void) {
  cpu_set all = {{0}}, own = {{0}};
  syscall(sys_get_affinity, (long)getpid(), sizeof all, &all);
  syscall(sys_get_affinity, 0L, sizeof own, &own);
  for (int at = 0; at < most_cpus / word_bits; ++at) all.words[at] |= own.words[at];
  for (int place = omp_get_num_places ? omp_get_num_places() : 0; place-- > 0;) {
    int cpus[most_cpus];
    const int count = omp_get_place_num_procs(place);
    if (count > most_cpus) continue;
    omp_get_place_proc_ids(place, cpus);
    for (int at = 0; at < count; ++at) {
      if (cpus[at] < most_cpus) all.words[cpus[at] / word_bits] |= (uint64_t)1 << cpus[at] % word_bits;
    }
  }
  return all;
}

void hone_place_worker(int index, int count) {
  (void)index, (void)count;
  const cpu_set cpus = allowed_cpus();
  syscall(sys_set_affinity, 0L, sizeof cpus, &cpus);
}

int hone_core_count(void) {
  if (core_count > 0) return core_count;
  const cpu_set cpus = allowed_cpus();
  int count = 0;
  for (int at = 0; at < most_cpus / word_bits; ++at) count += __builtin_popcountll(cpus.words[at]);
  const char* limit = getenv("OMP_NUM_THREADS");
  limit_in_environment = limit ? atoi(limit) : 0;
  // The system refuses to tell if it has more CPUs than the set can hold.
  return core_count = count > 0 ? count : most_cpus;
}

int thread_limit(void) {
  const int cores = hone_core_count();
  return omp_get_max_threads ? omp_get_max_threads() : limit_in_environment > 0 ? limit_in_environment : cores;
}

int runtime_use_openmp(int is_wanted) { return uses_openmp = is_wanted && GOMP_parallel && omp_get_thread_num; }

void with_threads(void (*call)(void* frame), void* frame, int threads) {
  if (!uses_openmp) return call(frame);
  hone_borrow_threads((struct hone_lender){GOMP_parallel, omp_get_thread_num}, call, frame, threads);
}

/// A server often gives each child of a fork cores of its own. GCC's OpenMP would wait there for its lost threads.
static void forget_cores(void) {
  core_count = 0;
  uses_openmp = false;
}

__attribute__((constructor)) static void recount_after_forks(void) {
  on_fork(NULL, NULL, forget_cores, (void*)&core_count);
}

__attribute__((destructor)) static void stop_recounting(void) { forget_fork_handlers((void*)&core_count); }

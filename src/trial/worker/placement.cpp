#include "trial/worker/placement.h"

#include <dlfcn.h>
#include <sched.h>

#include <stdexcept>

#include "target/target.h"

namespace hone {
namespace {

/// The hardware threads of each core. It is empty while threads are not bound.
std::vector<std::vector<int>> bound_cores;
/// It is never closed, since its threads outlive the code that started them.
void* openmp = nullptr;

void bind_to(size_t first_core, size_t end_core) {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  for (size_t core = first_core; core < std::min(end_core, bound_cores.size()); ++core) {
    for (const int cpu : bound_cores[core]) CPU_SET(cpu, &cpus);
  }
  if (CPU_COUNT(&cpus) > 0) sched_setaffinity(0, sizeof cpus, &cpus);
}

}  // namespace

void bind_threads_to_cores() {
  if (bound_cores.empty()) bound_cores = allowed_cores();
  bind_to(0, 1);
}

void load_openmp() {
  if (openmp) return;
  // It counts this thread's cores as it loads, and would not spin if it found fewer than it has threads.
  bind_to(0, SIZE_MAX);
  openmp = dlopen("libgomp.so.1", RTLD_NOW | RTLD_GLOBAL);
  bind_to(0, 1);
  if (!openmp) throw std::runtime_error(dlerror());
}

void bind_openmp_threads(int threads) {
  if (!openmp) return;
  const auto place = [](void* count) {
    const auto number = reinterpret_cast<int (*)()>(dlsym(openmp, "omp_get_thread_num"));
    hone_place_worker(number(), *static_cast<int*>(count));
  };
  reinterpret_cast<void (*)(void (*)(void*), void*, unsigned, unsigned)>(dlsym(openmp, "GOMP_parallel"))(
      place, &threads, threads, 0);
}

}  // namespace hone

void hone_place_worker(int index, int count) {
  const size_t core = index * hone::bound_cores.size() / count;
  hone::bind_to(core, core + 1);
}

int hone_core_count() { return 1; }

// A worker that has lost its core must hold the call up, so that the turn is seen to be disturbed.
const bool hone_steals_shares = false;

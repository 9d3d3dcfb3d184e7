#pragma once

#include "export/runtime/threads.h"

namespace hone {

/// From now on this thread has the first core, and each worker of the thread pool one of its own, spread evenly
/// over the rest. Timings are steadier so.
void bind_threads_to_cores();

/// Makes the system's OpenMP library available to loaded code. Throws std::runtime_error if there is none.
void load_openmp();
/// If that has been done, binds its threads as those of the pool are.
void bind_openmp_threads(int threads);

}  // namespace hone

// The thread pool that runs a kernel's parallel loops. It is both C and C++: an exported library holds a copy, and
// Hone's runner times candidates with the same code.
#pragma once

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/// Calls `share` once for each index below a count, and returns when all have. The count is `threads`, or less if
/// no more can be had.
void hone_parallel(void (*share)(void* frame, int index, int count), void* frame, int threads);

/// Another pool's way to run `task` on so many threads at once, with the caller as number 0. It is OpenMP's.
struct hone_lender {
  void (*run)(void (*task)(void* data), void* data, unsigned threads, unsigned flags);
  int (*thread_number)(void);
};

/// Runs `call`, whose parallel loops then use the lender's threads in place of this pool's own.
void hone_borrow_threads(struct hone_lender lender, void (*call)(void* frame), void* frame, int threads);

// The pool's user defines the rest.
/// A worker calls this before its first share, and whenever the count changes.
void hone_place_worker(int index, int count);
/// How many threads may be busy for callers at once. The first caller gets all that it asks for in any case.
int hone_core_count(void);
/// Whether a caller runs the shares that no worker has started by the time its own is done.
extern const bool hone_steals_shares;

#ifdef __cplusplus
}
#endif

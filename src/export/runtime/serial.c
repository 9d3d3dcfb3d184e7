// Takes the place of cores.c and threads.c in a library with no parallel loop, which then needs no threads.
#include "runtime.h"

int thread_limit(void) { return 1; }

int runtime_use_openmp(int is_wanted) { return (void)is_wanted, 0; }

void with_threads(void (*call)(void* frame), void* frame, int threads) { (void)threads, call(frame); }

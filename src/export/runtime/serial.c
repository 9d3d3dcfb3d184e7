// Takes the place of cores.c and threads.c in a library with no parallel loop, which then needs no threads.
#include "runtime.h"

int thread_limit(void) { return 1; }

/* Takes turns with any exported kernel that has one input, one output, and one or two weights:
 *   LIBRARY NAME, then the bytes of each argument */
#include <dlfcn.h>

#include "turns.h"

static int (*run)(void*, void*, void*);
static void *plan, *input, *output;

static void call(void) {
  if (run(plan, input, output) != 0) exit(1);
}

/* As a float of any width, a value is near 1. */
static void* filled(const char* size) {
  const size_t bytes = (atol(size) + 63) / 64 * 64;
  unsigned char* data = aligned_alloc(64, bytes);
  for (size_t at = 0; at < bytes; ++at) data[at] = at % 2 == 0 ? lrand48() : 0x3F;
  return data;
}

int main(int count, char** words) {
  void* library = count >= 6 ? dlopen(words[1], RTLD_NOW) : NULL;
  if (!library) return 2;
  char name[200];
  snprintf(name, sizeof name, "%s_prepare", words[2]);
  void* (*prepare)(void*, void*) = dlsym(library, name);
  snprintf(name, sizeof name, "%s_run", words[2]);
  run = dlsym(library, name);
  plan = prepare(filled(words[4]), filled(words[count - 2]));
  input = filled(words[3]);
  output = filled(words[count - 1]);
  return take_turns(call);
}

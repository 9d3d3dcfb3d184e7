/* Calls an exported model of up to eight tensors, which it reads from files: LIBRARY NAME INPUT_COUNT FILE...
 * It writes the outputs over theirs, and then takes turns. */
#include <dlfcn.h>

#include "turns.h"

enum { MOST_TENSORS = 8 };
static int (*run)(void*, void*, void*, void*, void*, void*, void*, void*);
static void* tensors[MOST_TENSORS];

static void call(void) {
  if (run(tensors[0], tensors[1], tensors[2], tensors[3], tensors[4], tensors[5], tensors[6], tensors[7]) != 0)
    exit(1);
}

int main(int count, char** words) {
  void* library = count > 4 && count <= 4 + MOST_TENSORS ? dlopen(words[1], RTLD_NOW) : NULL;
  if (!library) return 2;
  run = dlsym(library, words[2]);
  FILE* files[MOST_TENSORS];
  size_t sizes[MOST_TENSORS];
  for (int at = 0; at < count - 4; ++at) {
    if (!(files[at] = fopen(words[4 + at], "r+b")) || fseek(files[at], 0, SEEK_END) != 0) return 2;
    sizes[at] = ftell(files[at]);
    rewind(files[at]);
    tensors[at] = aligned_alloc(64, (sizes[at] + 63) / 64 * 64);
    if (fread(tensors[at], 1, sizes[at], files[at]) != sizes[at]) return 2;
  }
  call();
  for (int at = atoi(words[3]); at < count - 4; ++at) {
    rewind(files[at]);
    if (fwrite(tensors[at], 1, sizes[at], files[at]) != sizes[at] || fclose(files[at]) != 0) return 2;
  }
  return take_turns(call);
}

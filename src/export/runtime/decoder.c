// The sequences of a decoder. Its model takes some tokens, then a cache for each layer's keys and values, and then
// gives the logits. Its run-time sizes are the position of the first token, from 1, and the number of tokens.
#include "runtime.h"

int runtime_load(const char* path);
int runtime_call(void* const* pointers, void* stream);

struct sequence {
  int64_t length;
  char* caches;
  void* pointers[];  ///< For each port, and then for the sizes.
};

static size_t room_for(size_t port) {
  return (ports[port].bytes + tensor_alignment - 1) / tensor_alignment * tensor_alignment;
}

void runtime_close(struct sequence* sequence) {
  if (sequence) free(sequence->caches);
  free(sequence);
}

struct sequence* runtime_open(void) {
  if (runtime_load(NULL)) return NULL;
  struct sequence* sequence = calloc(1, sizeof *sequence + (port_count + 1) * sizeof(void*));
  if (!sequence) return NULL;
  size_t bytes = 0;
  for (size_t port = 1; port + 1 < port_count; ++port) bytes += room_for(port);
  sequence->caches = allocate_tensors(bytes);
  if (!sequence->caches) return runtime_close(sequence), NULL;
  char* next = sequence->caches;
  for (size_t port = 1; port + 1 < port_count; next += room_for(port++)) sequence->pointers[port] = next;
  return sequence;
}

int runtime_feed(struct sequence* sequence, int64_t count, const int64_t* tokens, float* logits) {
  if (!sequence) return null_pointer;
  if (count < 1 || count > ranges[0].high - sequence->length) return size_out_of_range;
  if (!tokens || !logits) return null_pointer;
  const int64_t chunk = size_count > 1 ? ranges[1].high : 1;
  for (int64_t done = 0; done < count; done += chunk) {
    int64_t sizes[] = {sequence->length + done + 1, count - done < chunk ? count - done : chunk};
    sequence->pointers[0] = (void*)(tokens + done);
    sequence->pointers[port_count - 1] = logits;
    sequence->pointers[port_count] = sizes;
    const int status = runtime_call(sequence->pointers, NULL);
    sequence->pointers[port_count] = NULL;
    if (status) return status;
  }
  sequence->length += count;
  return success;
}

int runtime_rewind(struct sequence* sequence, int64_t length) {
  if (!sequence) return null_pointer;
  if (length < 0 || length > sequence->length) return size_out_of_range;
  sequence->length = length;
  return success;
}

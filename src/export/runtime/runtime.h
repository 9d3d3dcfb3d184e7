// The runtime of an exported library. A library is a table of calls, and a kernel is a model with one call.
//
// cpu.c or cuda.c makes the calls. For a model, model.c adds the weights file. Hone's build compiles them to LLVM
// bitcode for each architecture. An export defines the constants that are declared `extern` here, and adds the
// public functions, which put their arguments in an array and call the `runtime_` ones. So it needs no C compiler.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "../library/constants.h"
#include "libc.h"

enum status {
  success,
  unsupported_processor,
  out_of_memory,
  null_pointer,
  driver_error,
  bad_weights_file,
  size_out_of_range
};

/// A port is an argument of the public function: an input, a weight or an output.
struct port {
  size_t is_weight;
  size_t bytes;
  size_t copy_offset;  ///< A GPU keeps a copy of each weight, so far into the prepacked ones.
};

struct place {
  size_t region;  ///< A `hone_region`.
  size_t offset;  ///< In bytes, or for a port its number.
  size_t displacement;
  size_t row_bytes;  ///< In a decoder's cache, the further displacement for each earlier token.
};

extern const char* const signature;  ///< As JSON.
extern const size_t port_count;
extern const struct port ports[];
extern const struct place places[];

/// After the ports' pointers comes one to the run-time sizes, if there are any.
struct range {
  int64_t low, high;
};
extern const size_t size_count;
extern const struct range ranges[];

static inline const int64_t* sizes_in(void* const* pointers) { return pointers[port_count]; }

static inline int check_sizes(void* const* pointers) {
  for (size_t at = 0; at < size_count; ++at) {
    if (sizes_in(pointers)[at] < ranges[at].low || sizes_in(pointers)[at] > ranges[at].high)
      return size_out_of_range;
  }
  return success;
}
/// A model's mapped weights file. It is null for a kernel.
extern const char* weights_file;
extern const size_t weights_file_bytes;

// A device defines these. `plan` stands for the prepacked weights, and only a GPU uses `stream`.
int check_processor(void);
/// Gives what a plan is tied to: the identity of a GPU's context, or null.
int find_context(void* const* pointers, void** identity);
int make_plan(void* const* pointers, void* stream, void** plan);
int run_plan(const void* plan, void* const* pointers, void* stream);
/// Packs the weights and runs, keeping nothing.
int run_once(void* const* pointers, void* stream);
void runtime_free(void* plan);
int runtime_set_threads(int threads);
const char* runtime_target(void);

/// On a CPU: aligned memory, in huge pages if it is large. It goes back with `free`.
char* allocate_tensors(size_t bytes);

// cores.c or serial.c defines these.
/// The most threads that a call uses unless it is told otherwise.
int thread_limit(void);
int runtime_use_openmp(int is_wanted);
/// Runs `call`, on OpenMP's threads if the program has asked for that.
void with_threads(void (*call)(void* frame), void* frame, int threads);

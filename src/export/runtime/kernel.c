// What the public functions of a kernel call.
#include "runtime.h"

/// Whether a port that is wanted is null. A kernel's functions take its weights, its other ports, or both.
static bool lacks_a_port(void* const* pointers, bool weights, bool others) {
  for (size_t at = 0; at < port_count; ++at) {
    if (!pointers[at] && (ports[at].is_weight ? weights : others)) return true;
  }
  return false;
}

static int check_call(void* const* pointers, bool weights, bool others) {
  if (others && check_sizes(pointers)) return size_out_of_range;
  const int status = check_processor();
  return status ? status : lacks_a_port(pointers, weights, others) ? null_pointer : success;
}

int runtime_call(void* const* pointers, void* stream) {
  const int status = check_call(pointers, true, true);
  return status ? status : run_once(pointers, stream);
}

void* runtime_prepare(void* const* pointers, void* stream) {
  void* plan = NULL;
  return check_call(pointers, true, false) || make_plan(pointers, stream, &plan) ? NULL : plan;
}

int runtime_run(const void* plan, void* const* pointers, void* stream) {
  const int status = check_call(pointers, false, true);
  return status ? status : plan ? run_plan(plan, pointers, stream) : null_pointer;
}

const char* runtime_signature(void) { return signature; }

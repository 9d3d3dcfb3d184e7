/* Takes turns at the machine's limits on all cores: `peak` does 10^8 FLOP, and `read BYTES` reads that many. */
#include <string.h>

#include "turns.h"

enum { CHAINS = 12 };
typedef float Vector __attribute__((vector_size(__BIGGEST_ALIGNMENT__)));
static Vector* data;
static long vectors;

static void keep(const Vector* sums) {
  Vector total = sums[0];
#pragma GCC unroll 12
  for (int chain = 1; chain < CHAINS; ++chain) total += sums[chain];
  const Vector stored = total;
  __asm__ volatile("" : : "m"(stored));
}

static void multiply_add(void) {
  static volatile float opaque = 0.5F;
#pragma omp parallel
  {
    const long steps = 100000000 / (2 * CHAINS * (long)(sizeof(Vector) / sizeof(float)) * omp_get_num_threads());
    const Vector factor = (Vector){0} + opaque;
    Vector sums[CHAINS];
#pragma GCC unroll 12
    for (int chain = 0; chain < CHAINS; ++chain) sums[chain] = (Vector){0} + opaque;
    for (long step = 0; step < steps; ++step) {
#pragma GCC unroll 12
      for (int chain = 0; chain < CHAINS; ++chain) sums[chain] = sums[chain] * factor + factor;
    }
    keep(sums);
  }
}

static void read_all(void) {
#pragma omp parallel
  {
    Vector sums[CHAINS] = {{0}};
#pragma omp for schedule(static) nowait
    for (long group = 0; group < vectors / CHAINS; ++group) {
#pragma GCC unroll 12
      for (int chain = 0; chain < CHAINS; ++chain) sums[chain] += data[group * CHAINS + chain];
    }
    keep(sums);
  }
}

int main(int count, char** words) {
  if (count < 3) return take_turns(multiply_add);
  vectors = atol(words[2]) / (long)sizeof(Vector);
  data = aligned_alloc(sizeof(Vector), vectors * sizeof(Vector));
  for (long at = 0; at < vectors; ++at) data[at] = (Vector){0} + 1;
  return take_turns(read_all);
}

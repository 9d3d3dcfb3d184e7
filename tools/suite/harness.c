/* Calls an exported library as a user's program would. It prints the worst error, the median seconds of a call, and
 * the FMA peak of all cores in FLOP/s, measured in turns with the calls. "kernel.inc" is made for each kernel. */
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

static long floor_mod(long a, long b) { return (a % b + b) % b; }
static long floor_div(long a, long b) { return (a - floor_mod(a, b)) / b; }
static double real_div(double a, double b) { return a / b; }
static double sigmoid(double x) { return 1 / (1 + exp(-x)); }
#define DIVIDE(a, b) _Generic((a) + (b), double: real_div, default: floor_div)(a, b)

static void* allocate(size_t bytes) { return aligned_alloc(64, (bytes + 63) / 64 * 64); }
static void require_success(int status) {
  if (status != 0) exit(10 + status);
}

#define FILL(given, plain, count) \
  for (long at = 0; at < (count); ++at) (plain)[at] = (given)[at] = (float)(2 * drand48() - 1)

/* Errors count against the size of a typical element, since a sum that cancels has no relative accuracy. */
#define COMPARE(given, plain, count)                                                        \
  {                                                                                         \
    double typical = 1e-30;                                                                 \
    for (long at = 0; at < (count); ++at) typical += fabs((plain)[at]) / (count);           \
    for (long at = 0; at < (count); ++at) {                                                 \
      const double error = fabs((given)[at] - (plain)[at]) / (typical + fabs((plain)[at])); \
      worst = isnan(error) ? INFINITY : fmax(worst, error);                                 \
      (given)[at] = NAN;                                                                    \
    }                                                                                       \
  }

#include "kernel.inc"

enum { CHAINS = 12, STEPS = 20000, ROUNDS = 31 };
typedef float Vector __attribute__((vector_size(__BIGGEST_ALIGNMENT__)));

static void multiply_add(void) {
  static volatile float opaque = 0.5F;
#pragma omp parallel
  {
    const Vector factor = (Vector){0} + opaque;
    Vector sums[CHAINS];
#pragma GCC unroll 12
    for (int chain = 0; chain < CHAINS; ++chain) sums[chain] = (Vector){0} + opaque;
    for (int step = 0; step < STEPS; ++step) {
#pragma GCC unroll 12
      for (int chain = 0; chain < CHAINS; ++chain) sums[chain] = sums[chain] * factor + factor;
    }
#pragma GCC unroll 12
    for (int chain = 1; chain < CHAINS; ++chain) sums[0] += sums[chain];
    const Vector total = sums[0];
    __asm__ volatile("" : : "m"(total));
  }
}

static double seconds_of(void (*call)(void)) {
  call();
  const double start = omp_get_wtime();
  long calls = 0;
  for (; omp_get_wtime() - start < 0.008; ++calls) call();
  return (omp_get_wtime() - start) / (double)calls;
}

static int ascending(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

static double median(double* values) {
  qsort(values, ROUNDS, sizeof *values, ascending);
  return values[ROUNDS / 2];
}

int main(void) {
  set_up();
  call_whole();
  double worst = compare();
  call_prepared();
  worst = fmax(worst, compare());

  double kernel[ROUNDS], peak[ROUNDS];
  for (int round = 0; round < ROUNDS; ++round) {
    kernel[round] = seconds_of(call_prepared);
    peak[round] = seconds_of(multiply_add);
  }
  const double flop = 2.0 * CHAINS * STEPS * (sizeof(Vector) / sizeof(float)) * omp_get_max_threads();
  printf("%g %g %g\n", worst, median(kernel), flop / median(peak));
  return 0;
}

/* Calls an exported library as a user's program would, and `time` takes turns. `check` prints the worst error, and
 * saves the operands and the right outputs in the working folder. "kernel.inc" is made for each kernel. */
#include <math.h>
#include <string.h>

#include "turns.h"

static long floor_mod(long a, long b) { return (a % b + b) % b; }
static long floor_div(long a, long b) { return (a - floor_mod(a, b)) / b; }
static double real_div(double a, double b) { return a / b; }
static double sigmoid(double x) { return 1 / (1 + exp(-x)); }
#define DIVIDE(a, b) _Generic((a) + (b), double: real_div, default: floor_div)(a, b)

static void* allocate(size_t bytes) { return aligned_alloc(64, (bytes + 63) / 64 * 64); }
static void require_success(int status) {
  if (status != 0) exit(10 + status);
}

static void save(const char* path, const double* plain, long count) {
  FILE* file = fopen(path, "wb");
  if (!file) exit(2);
  for (long at = 0; at < count; ++at) fwrite_unlocked(&(float){plain[at]}, sizeof(float), 1, file);
  if (ferror(file) || fclose(file) != 0) exit(2);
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

int main(int count, char** words) {
  set_up();
  if (count == 2 && strcmp(words[1], "time") == 0) return take_turns(call_prepared);
  compute_plainly();
  save_all();
  call_whole();
  const double worst = compare();
  call_prepared();
  printf("%g\n", fmax(worst, compare()));
  return 0;
}

/* Calls the library that `hone tune examples/dense.hone -o out` writes, checks it, and times it.
 *   cc -O2 examples/use_dense.c -Iout out/libdense.a -lm -pthread -o out/use_dense
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "dense.h"

enum { M = 100, N = 600, K = 400, CALLS = 1000 };

static _Alignas(64) float x[M][K], w[K][N], bias[N], y[M][N];

static double now(void) {
  struct timespec time;
  timespec_get(&time, TIME_UTC);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Small integers, so that the sums are exact in any order. */
static void fill(float* values, int count) {
  for (int i = 0; i < count; ++i) values[i] = (float)(rand() % 7 - 3);
}

static int count_wrong(void) {
  int wrong = 0;
  for (int i = 0; i < M; ++i) {
    for (int j = 0; j < N; ++j) {
      float sum = bias[j];
      for (int k = 0; k < K; ++k) sum += x[i][k] * w[k][j];
      wrong += y[i][j] != (sum > 0 ? sum : 0);
    }
  }
  return wrong;
}

int main(void) {
  fill((float*)x, M * K);
  fill((float*)w, K * N);
  fill(bias, N);

  dense_plan* plan = dense_prepare((float*)w, bias);
  if (!plan) {
    fputs("dense_prepare failed\n", stderr);
    return 1;
  }
  int status = 0;
  const double start = now();
  for (int call = 0; call < CALLS && status == 0; ++call) status = dense_run(plan, (float*)x, (float*)y);
  const double seconds = (now() - start) / CALLS;
  dense_free(plan);

  const int wrong = count_wrong();
  printf("status %d, %d wrong elements, %.1f us a call, %.1f GFLOP/s\n", status, wrong, 1e6 * seconds,
         2e-9 * M * N * K / seconds);
  return status != 0 || wrong != 0;
}

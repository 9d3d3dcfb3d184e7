/* The timing loop that every contestant of a benchmark shares. */
#pragma once

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

static int ascending(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

static double seconds_of(void (*call)(void), long calls) {
  const double start = omp_get_wtime();
  for (long done = 0; done < calls; ++done) call();
  return (omp_get_wtime() - start) / (double)calls;
}

/* For each line of input, warms up and prints the median seconds of a call over 20 ms. */
static int take_turns(void (*call)(void)) {
  enum { MOST_SAMPLES = 1000 };
  for (char line[8]; fgets(line, sizeof line, stdin);) {
    double samples[MOST_SAMPLES], warm = 0;
    for (const double end = omp_get_wtime() + 0.004; omp_get_wtime() < end;) warm = seconds_of(call, 1);
    const long calls = 1 + (long)(50e-6 / (warm + 1e-8));
    int count = 0;
    for (const double end = omp_get_wtime() + 0.02;
         count == 0 || (count < MOST_SAMPLES && omp_get_wtime() < end);) {
      samples[count++] = seconds_of(call, calls);
    }
    qsort(samples, count, sizeof *samples, ascending);
    printf("%g\n", samples[count / 2]);
    fflush(stdout);
  }
  return 0;
}

// Shared by the programs of bench/ways-in, in C and in C++: the least time of a loop's body, and giving up.
#pragma once
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

// Starts as zeros.
struct timer {
  int repeats;
  double first_start, last_start, least_seconds;
};

// The condition of a loop whose body is timed. The body runs at least five times, and for at least 50 ms.
static inline bool timer_repeats(struct timer* timer) {
  struct timespec clock;
  clock_gettime(CLOCK_MONOTONIC, &clock);
  const double now = clock.tv_sec + 1e-9 * clock.tv_nsec, took = now - timer->last_start;
  if (timer->repeats == 0) timer->first_start = now;
  if (timer->repeats == 1 || took < timer->least_seconds) timer->least_seconds = took;
  timer->last_start = now;
  timer->repeats++;
  return timer->repeats <= 5 || now - timer->first_start < 0.05;
}

static inline void fail(const char* why) {
  fprintf(stderr, "bench: %s\n", why);
  exit(1);
}

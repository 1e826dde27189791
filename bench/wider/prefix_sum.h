// The baseline of the programs that scan.
#pragma once
#include <omp.h>

#include <vector>

// Replaces each value by the sum of those before it. Each thread sums its share, and then scans it.
inline void prefix_sum_native(int n, unsigned* data) {
  std::vector<unsigned> totals(omp_get_max_threads());
#pragma omp parallel
  {
    unsigned total = 0;
#pragma omp for schedule(static) nowait
    for (int i = 0; i < n; i++) total += data[i];
    totals[omp_get_thread_num()] = total;
#pragma omp barrier
    unsigned sum = 0;
    for (int t = 0; t < omp_get_thread_num(); t++) sum += totals[t];
#pragma omp for schedule(static)
    for (int i = 0; i < n; i++) {
      unsigned value = data[i];
      data[i] = sum;
      sum += value;
    }
  }
}

// Thrust's sort and then its exclusive scan, against a radix sort and a scan on the host. Exact: integers.
#include <thrust/execution_policy.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include <algorithm>

#include "../wider/prefix_sum.h"
#include "../workloads/workload.h"

// One stable pass, by the byte at `shift`. Each thread counts the digits of its share, and then moves that share.
static void radix_pass(int n, const unsigned* in, unsigned* out, int shift) {
  std::vector<int> counts(omp_get_max_threads() * 256);
#pragma omp parallel
  {
    const int me = omp_get_thread_num(), threads = omp_get_num_threads();
    int next[256] = {};
#pragma omp for schedule(static) nowait
    for (int i = 0; i < n; i++) next[in[i] >> shift & 255]++;
    std::copy_n(next, 256, &counts[me * 256]);
#pragma omp barrier
    for (int digit = 0, before = 0; digit < 256; digit++)
      for (int t = 0; t < threads; t++) {
        if (t == me) next[digit] = before;
        before += counts[t * 256 + digit];
      }
#pragma omp for schedule(static)
    for (int i = 0; i < n; i++) out[next[in[i] >> shift & 255]++] = in[i];
  }
}

int main(int argc, char** argv) {
  Workload w("sort", argc, argv);
  const int n = w.pick(50001, 500001, 16000001);
  Rng rng{31};
  std::vector<unsigned> keys(n), spare(n);
  for (unsigned& key : keys) key = rng.next();
  unsigned* dkeys = w.upload(keys);

  w.time_device([&] {
    thrust::sort(thrust::device, dkeys, dkeys + n);
    thrust::exclusive_scan(thrust::device, dkeys, dkeys + n, dkeys);
  });
  w.time_native([&] {
    for (int shift = 0; shift < 32; shift += 8) {
      radix_pass(n, keys.data(), spare.data(), shift);
      keys.swap(spare);
    }
    prefix_sum_native(n, keys.data());
  });
  return w.finish(dkeys, keys);
}

// Blelloch's exclusive scan, in place: a tree of barriers up and down in each block, and then a scan of the blocks'
// totals. Exact: sums wrap modulo 2^32.
#include "../workloads/workload.h"
#include "prefix_sum.h"

constexpr int BLOCK = 256, ITEMS = 2 * BLOCK;

__global__ void scan_blocks(int n, unsigned* data, unsigned* totals) {
  __shared__ unsigned tree[ITEMS];
  int t = threadIdx.x, first = blockIdx.x * ITEMS + t, second = first + BLOCK;
  tree[t] = first < n ? data[first] : 0;
  tree[t + BLOCK] = second < n ? data[second] : 0;

  int stride = 1;
  for (int active = BLOCK; active > 0; active /= 2) {
    __syncthreads();
    if (t < active) tree[stride * (2 * t + 2) - 1] += tree[stride * (2 * t + 1) - 1];
    stride *= 2;
  }
  if (t == 0) {
    totals[blockIdx.x] = tree[ITEMS - 1];
    tree[ITEMS - 1] = 0;
  }
  for (int active = 1; active <= BLOCK; active *= 2) {
    stride /= 2;
    __syncthreads();
    if (t < active) {
      int left = stride * (2 * t + 1) - 1, right = left + stride;
      unsigned carried = tree[left];
      tree[left] = tree[right];
      tree[right] += carried;
    }
  }
  __syncthreads();

  if (first < n) data[first] = tree[t];
  if (second < n) data[second] = tree[t + BLOCK];
}

__global__ void add_offsets(int n, unsigned* data, const unsigned* offsets) {
  int first = blockIdx.x * ITEMS + threadIdx.x, second = first + BLOCK;
  if (first < n) data[first] += offsets[blockIdx.x];
  if (second < n) data[second] += offsets[blockIdx.x];
}

// `scratch` has room for the totals of every level.
static void scan(int n, unsigned* data, unsigned* scratch) {
  const int blocks = ceil_div(n, ITEMS);
  scan_blocks<<<blocks, BLOCK>>>(n, data, scratch);
  if (blocks == 1) return;
  scan(blocks, scratch, scratch + blocks);
  add_offsets<<<blocks, BLOCK>>>(n, data, scratch);
}

int main(int argc, char** argv) {
  Workload w("scan", argc, argv);
  const int n = w.pick(50001, 500001, 16000001), repeats = w.pick(2, 3, 16);
  Rng rng{22};
  std::vector<unsigned> data(n);
  for (unsigned& v : data) v = rng.next();
  unsigned *ddata = w.upload(data), *dscratch = w.alloc<unsigned>(2 * ceil_div(n, ITEMS));

  w.time_device([&] {
    for (int r = 0; r < repeats; r++) scan(n, ddata, dscratch);
  });
  w.time_native([&] {
    for (int r = 0; r < repeats; r++) prefix_sum_native(n, data.data());
  });
  return w.finish(ddata, data);
}

// The cheapest path down a grid of costs, by dynamic programming. A launch advances several rows in shared memory, so
// blocks overlap by as many columns on each side. Exact: integers.
#include <algorithm>

#include "../workloads/workload.h"

constexpr int BLOCK = 256, STEPS = 8, USEFUL = BLOCK - 2 * STEPS;

__global__ void pathfinder(int width, int steps, const int* costs, const int* from, int* to) {
  __shared__ int best[BLOCK];
  int t = threadIdx.x, x = blockIdx.x * USEFUL - STEPS + t;
  bool inside = x >= 0 && x < width;
  int mine = inside ? from[x] : 0;
  for (int s = 0; s < steps; s++) {
    best[t] = mine;
    __syncthreads();
    if (inside && t > s && t < BLOCK - 1 - s) {
      int left = x > 0 ? best[t - 1] : mine, right = x < width - 1 ? best[t + 1] : mine;
      mine = min(mine, min(left, right)) + costs[s * width + x];
    }
    __syncthreads();
  }
  if (inside && t >= STEPS && t < BLOCK - STEPS) to[x] = mine;
}

static void pathfinder_native(int width, const int* costs, const int* from, int* to) {
  to[0] = std::min(from[0], from[1]) + costs[0];
#pragma omp parallel for simd firstprivate(costs, from, to)
  for (int x = 1; x < width - 1; x++) to[x] = std::min(from[x], std::min(from[x - 1], from[x + 1])) + costs[x];
  to[width - 1] = std::min(from[width - 2], from[width - 1]) + costs[width - 1];
}

int main(int argc, char** argv) {
  Workload w("pathfinder", argc, argv);
  const int width = w.pick(10000, 50000, 200000), rows = w.pick(20, 100, 100), repeats = w.pick(1, 1, 16);
  Rng rng{33};
  std::vector<int> costs(rows * width), from(width), to(width);
  for (int& v : costs) v = rng.below(10);
  int *dcosts = w.upload(costs), *dfrom = w.upload(from), *dto = w.upload(to);

  w.time_device([&] {
    for (int r = 0; r < repeats; r++)
      for (int y = 0; y < rows; y += STEPS) {
        pathfinder<<<ceil_div(width, USEFUL), BLOCK>>>(width, std::min(STEPS, rows - y), dcosts + y * width, dfrom, dto);
        std::swap(dfrom, dto);
      }
  });
  w.time_native([&] {
    for (int r = 0; r < repeats; r++)
      for (int y = 0; y < rows; y++) {
        pathfinder_native(width, costs.data() + y * width, from.data(), to.data());
        std::swap(from, to);
      }
  });
  return w.finish(dfrom, from);
}

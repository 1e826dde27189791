// Monte Carlo integration in double precision. Each thread draws its own points from a 64-bit hash (SplitMix64), and
// sums the height of the unit hemisphere over them.
#include "../workloads/workload.h"

constexpr int BLOCK = 256;

// A number in [0, 1).
__host__ __device__ inline double uniform(uint64_t& state) {
  state += 0x9e3779b97f4a7c15ull;
  uint64_t z = state;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9ull;
  z = (z ^ z >> 27) * 0x94d049bb133111ebull;
  return double((z ^ z >> 31) >> 11) * 0x1p-53;
}

__host__ __device__ inline double mean_height(uint64_t state, int points) {
  double sum = 0;
  for (int p = 0; p < points; p++) {
    double x = uniform(state), y = uniform(state), square = x * x + y * y;
    if (square < 1) sum += sqrt(1 - square);
  }
  return sum / points;
}

__global__ void montecarlo(int n, int points, const uint64_t* seeds, double* means) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) means[i] = mean_height(seeds[i], points);
}

int main(int argc, char** argv) {
  Workload w("montecarlo", argc, argv);
  const int n = w.pick(4096, 16384, 131072), points = w.pick(32, 128, 512);
  Rng rng{34};
  std::vector<uint64_t> seeds(n);
  for (uint64_t& seed : seeds) seed = rng.next();
  std::vector<double> means(n);
  uint64_t* dseeds = w.upload(seeds);
  double* dmeans = w.upload(means);

  w.time_device([&] { montecarlo<<<ceil_div(n, BLOCK), BLOCK>>>(n, points, dseeds, dmeans); });
  w.time_native([&] {
#pragma omp parallel for
    for (int i = 0; i < n; i++) means[i] = mean_height(seeds[i], points);
  });
  return w.finish(dmeans, means, 1e-9);
}

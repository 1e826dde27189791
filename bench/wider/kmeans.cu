// The assignment step of k-means, in doubles: each point finds its nearest centre, for several sets of centres.
// Exact: both sides fuse and accumulate in order of dimension.
#include <algorithm>

#include "../workloads/workload.h"

constexpr int BLOCK = 256, DIMENSIONS = 8, CENTRES = 32;

// Points are stored a dimension at a time.
__global__ void assign(int n, int k, const double* points, const double* centres, int* nearest) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  double point[DIMENSIONS], least = INFINITY;
  for (int d = 0; d < DIMENSIONS; d++) point[d] = points[d * n + i];
  int best = 0;
  for (int c = 0; c < k; c++) {
    double distance = 0;
    for (int d = 0; d < DIMENSIONS; d++) {
      double gap = point[d] - centres[c * DIMENSIONS + d];
      distance = fma(gap, gap, distance);
    }
    if (distance < least) {
      least = distance;
      best = c;
    }
  }
  nearest[i] = best;
}

// A batch of points at a time, so that the loop over points is inside, and vectorises.
static void assign_native(int n, int k, const double* points, const double* centres, int* nearest) {
#pragma omp parallel for
  for (int first = 0; first < n; first += BLOCK) {
    const int count = std::min(BLOCK, n - first);
    double least[BLOCK];
    std::fill_n(least, count, INFINITY);
    for (int c = 0; c < k; c++)
#pragma omp simd
      for (int i = 0; i < count; i++) {
        double distance = 0;
        for (int d = 0; d < DIMENSIONS; d++) {
          double gap = points[d * n + first + i] - centres[c * DIMENSIONS + d];
          distance = fma(gap, gap, distance);
        }
        nearest[first + i] = distance < least[i] ? c : nearest[first + i];
        least[i] = distance < least[i] ? distance : least[i];
      }
  }
}

static std::vector<double> doubles(const std::vector<float>& v) { return {v.begin(), v.end()}; }

int main(int argc, char** argv) {
  Workload w("kmeans", argc, argv);
  const int n = w.pick(5000, 100000, 1000000), sets = w.pick(2, 3, 12), set_size = CENTRES * DIMENSIONS;
  Rng rng{25};
  std::vector<double> points = doubles(rng.floats(n * DIMENSIONS)), centres = doubles(rng.floats(sets * set_size));
  std::vector<int> nearest(sets * n);
  double *dpoints = w.upload(points), *dcentres = w.upload(centres);
  int* dnearest = w.upload(nearest);

  w.time_device([&] {
    for (int s = 0; s < sets; s++)
      assign<<<ceil_div(n, BLOCK), BLOCK>>>(n, CENTRES, dpoints, dcentres + s * set_size, dnearest + s * n);
  });
  w.time_native([&] {
    for (int s = 0; s < sets; s++) assign_native(n, CENTRES, points.data(), &centres[s * set_size], &nearest[s * n]);
  });
  return w.finish(dnearest, nearest);
}

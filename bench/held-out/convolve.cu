// A 7 x 7 convolution of an image of floats, with the filter in constant memory and a tile with its halo in shared memory.
// Pixels beyond the edge are zero.
#include <algorithm>

#include "../workloads/workload.h"

constexpr int RADIUS = 3, SIDE = 2 * RADIUS + 1, TILE = 16, HALO_TILE = TILE + 2 * RADIUS;

__constant__ float filter[SIDE][SIDE];

__global__ void convolve(int width, int height, const float* in, float* out) {
  __shared__ float tile[HALO_TILE][HALO_TILE];
  int left = blockIdx.x * TILE, top = blockIdx.y * TILE;
  for (int j = threadIdx.y; j < HALO_TILE; j += TILE)
    for (int i = threadIdx.x; i < HALO_TILE; i += TILE) {
      int x = left + i - RADIUS, y = top + j - RADIUS;
      tile[j][i] = x >= 0 && x < width && y >= 0 && y < height ? in[y * width + x] : 0;
    }
  __syncthreads();
  int x = left + threadIdx.x, y = top + threadIdx.y;
  if (x >= width || y >= height) return;
  float sum = 0;
  for (int j = 0; j < SIDE; j++)
    for (int i = 0; i < SIDE; i++) sum += filter[j][i] * tile[threadIdx.y + j][threadIdx.x + i];
  out[y * width + x] = sum;
}

// Each row of the filter is applied to a copy of the image's row with zeros at both ends, so the loop vectorises.
static void convolve_native(int width, int height, const float* weights, const float* in, float* out) {
#pragma omp parallel
  {
    std::vector<float> padded(width + 2 * RADIUS);
#pragma omp for
    for (int y = 0; y < height; y++) {
      float *result = out + y * width, *row = padded.data();
      std::fill_n(result, width, 0.0f);
      for (int j = std::max(0, RADIUS - y); j < std::min(SIDE, height + RADIUS - y); j++) {
        std::copy_n(in + (y + j - RADIUS) * width, width, row + RADIUS);
#pragma omp simd
        for (int x = 0; x < width; x++) {
          float sum = result[x];
          for (int i = 0; i < SIDE; i++) sum += weights[j * SIDE + i] * row[x + i];
          result[x] = sum;
        }
      }
    }
  }
}

int main(int argc, char** argv) {
  Workload w("convolve", argc, argv);
  const int width = w.pick(320, 1280, 1920), height = w.pick(180, 720, 1080), passes = w.pick(1, 2, 40);
  Rng rng{31};
  std::vector<float> weights = rng.floats(SIDE * SIDE), in = rng.floats(width * height), out(in.size());
  w.check(cudaMemcpyToSymbol(filter, weights.data(), sizeof filter));
  float *din = w.upload(in), *dout = w.upload(out);

  w.time_device([&] {
    for (int p = 0; p < passes; p++)
      convolve<<<dim3(ceil_div(width, TILE), ceil_div(height, TILE)), dim3(TILE, TILE)>>>(width, height, din, dout);
  });
  w.time_native([&] {
    for (int p = 0; p < passes; p++) convolve_native(width, height, weights.data(), in.data(), out.data());
  });
  return w.finish(dout, out, 1e-4);
}

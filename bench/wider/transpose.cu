// Transposes a matrix back and forth through padded tiles in shared memory. Exact: it only moves data.
#include <algorithm>

#include "../workloads/workload.h"

constexpr int TILE = 32, BLOCK_ROWS = 8;

__global__ void transpose(int width, int height, const float* in, float* out) {
  __shared__ float tile[TILE][TILE + 1];
  int x = blockIdx.x * TILE + threadIdx.x, y = blockIdx.y * TILE + threadIdx.y;
  for (int j = 0; j < TILE; j += BLOCK_ROWS)
    if (x < width && y + j < height) tile[threadIdx.y + j][threadIdx.x] = in[(y + j) * width + x];
  __syncthreads();
  x = blockIdx.y * TILE + threadIdx.x;
  y = blockIdx.x * TILE + threadIdx.y;
  for (int j = 0; j < TILE; j += BLOCK_ROWS)
    if (x < height && y + j < width) out[(y + j) * height + x] = tile[threadIdx.x][threadIdx.y + j];
}

static void transpose_native(int width, int height, const float* in, float* out) {
#pragma omp parallel for collapse(2)
  for (int top = 0; top < height; top += TILE)
    for (int left = 0; left < width; left += TILE)
      for (int x = left; x < std::min(left + TILE, width); x++)
        for (int y = top; y < std::min(top + TILE, height); y++) out[x * height + y] = in[y * width + x];
}

int main(int argc, char** argv) {
  Workload w("transpose", argc, argv);
  const int width = w.pick(400, 1600, 4000), height = w.pick(300, 1200, 3000), passes = w.pick(3, 5, 15);
  Rng rng{21};
  std::vector<float> in = rng.floats(width * height), out(in.size());
  float *din = w.upload(in), *dout = w.upload(out);

  w.time_device([&] {
    for (int p = 0, nx = width, ny = height; p < passes; p++) {
      transpose<<<dim3(ceil_div(nx, TILE), ceil_div(ny, TILE)), dim3(TILE, BLOCK_ROWS)>>>(nx, ny, din, dout);
      std::swap(din, dout);
      std::swap(nx, ny);
    }
  });
  w.time_native([&] {
    for (int p = 0, nx = width, ny = height; p < passes; p++) {
      transpose_native(nx, ny, in.data(), out.data());
      in.swap(out);
      std::swap(nx, ny);
    }
  });
  return w.finish(din, in);
}

// Sobel's edge filter on an image of bytes, with 16 x 16 blocks. Pixels beyond the edge repeat it. Exact: integers.
#include <algorithm>

#include "../workloads/workload.h"

__host__ __device__ inline uint8_t gradient(const uint8_t* above, const uint8_t* row, const uint8_t* below, int left,
                                            int x, int right) {
  int dx = above[right] + 2 * row[right] + below[right] - above[left] - 2 * row[left] - below[left];
  int dy = below[left] + 2 * below[x] + below[right] - above[left] - 2 * above[x] - above[right];
  int size = (abs(dx) + abs(dy)) / 4;
  return size < 255 ? size : 255;
}

__global__ void sobel(int width, int height, const uint8_t* in, uint8_t* out) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  const uint8_t *above = in + max(y - 1, 0) * width, *below = in + min(y + 1, height - 1) * width;
  out[y * width + x] = gradient(above, in + y * width, below, max(x - 1, 0), x, min(x + 1, width - 1));
}

// The first and last columns are done apart, so the loop between them vectorises.
static void sobel_native(int width, int height, const uint8_t* in, uint8_t* out) {
#pragma omp parallel for firstprivate(width, in, out)
  for (int y = 0; y < height; y++) {
    const uint8_t *above = in + std::max(y - 1, 0) * width, *below = in + std::min(y + 1, height - 1) * width;
    const uint8_t* row = in + y * width;
    uint8_t* result = out + y * width;
    result[0] = gradient(above, row, below, 0, 0, 1);
    for (int x = 1; x < width - 1; x++) result[x] = gradient(above, row, below, x - 1, x, x + 1);
    result[width - 1] = gradient(above, row, below, width - 2, width - 1, width - 1);
  }
}

int main(int argc, char** argv) {
  Workload w("sobel", argc, argv);
  const int width = w.pick(320, 1280, 3840), height = w.pick(180, 720, 2160), passes = w.pick(4, 5, 60);
  Rng rng{24};
  std::vector<uint8_t> in(width * height), out(in.size());
  for (uint8_t& v : in) v = rng.below(256);
  uint8_t *din = w.upload(in), *dout = w.upload(out);

  w.time_device([&] {
    for (int p = 0; p < passes; p++)
      sobel<<<dim3(ceil_div(width, 16), ceil_div(height, 16)), dim3(16, 16)>>>(width, height, din, dout);
  });
  w.time_native([&] {
    for (int p = 0; p < passes; p++) sobel_native(width, height, in.data(), out.data());
  });
  return w.finish(dout, out);
}

// Softmax of each row of a matrix, with a warp to a row. The two sides add in different orders.
#include <algorithm>

#include "../workloads/workload.h"

constexpr int BLOCK = 128;

__global__ void softmax(int rows, int width, const float* in, float* out) {
  int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
  if (row >= rows) return;
  in += size_t(row) * width;
  out += size_t(row) * width;
  float top = -INFINITY, sum = 0;
  for (int i = lane; i < width; i += 32) top = fmaxf(top, in[i]);
  for (int d = 16; d > 0; d /= 2) top = fmaxf(top, __shfl_xor_sync(0xffffffffu, top, d));
  for (int i = lane; i < width; i += 32) {
    float e = expf(in[i] - top);
    out[i] = e;
    sum += e;
  }
  for (int d = 16; d > 0; d /= 2) sum += __shfl_xor_sync(0xffffffffu, sum, d);
  for (int i = lane; i < width; i += 32) out[i] /= sum;
}

static void softmax_native(int rows, int width, const float* in, float* out) {
#pragma omp parallel for
  for (int r = 0; r < rows; r++) {
    const float* row = in + size_t(r) * width;
    float* result = out + size_t(r) * width;
    float top = *std::max_element(row, row + width), sum = 0;
    for (int i = 0; i < width; i++) {
      result[i] = expf(row[i] - top);
      sum += result[i];
    }
    for (int i = 0; i < width; i++) result[i] /= sum;
  }
}

int main(int argc, char** argv) {
  Workload w("softmax", argc, argv);
  const int rows = w.pick(128, 1024, 8192), width = 1000, repeats = w.pick(2, 4, 12);
  Rng rng{32};
  std::vector<float> in = rng.floats(rows * width), out(in.size());
  for (float& v : in) v *= 8;
  float *din = w.upload(in), *dout = w.upload(out);

  w.time_device([&] {
    for (int r = 0; r < repeats; r++) softmax<<<ceil_div(rows * 32, BLOCK), BLOCK>>>(rows, width, din, dout);
  });
  w.time_native([&] {
    for (int r = 0; r < repeats; r++) softmax_native(rows, width, in.data(), out.data());
  });
  return w.finish(dout, out, 1e-6);
}

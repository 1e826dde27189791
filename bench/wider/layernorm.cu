// Layer normalisation of rows of halves, with a block to a row and sums by warp shuffles.
// The two sides add in different orders, so a result may differ in a half's last place.
#include <cuda_fp16.h>
#include <immintrin.h>

#include <algorithm>

#include "../workloads/workload.h"

constexpr int BLOCK = 128, WIDTH = 768;
constexpr float EPSILON = 1e-5f;

__device__ float warp_sum(float v) {
  for (int d = 16; d > 0; d /= 2) v += __shfl_xor_sync(0xffffffffu, v, d);
  return v;
}

// Every thread gets the sum.
__device__ float block_sum(float v) {
  __shared__ float partial[BLOCK / 32];
  int lane = threadIdx.x % 32;
  v = warp_sum(v);
  __syncthreads();
  if (lane == 0) partial[threadIdx.x / 32] = v;
  __syncthreads();
  return warp_sum(lane < BLOCK / 32 ? partial[lane] : 0);
}

__global__ void layernorm(int width, const half* in, const half* gain, const half* bias, half* out) {
  in += size_t(blockIdx.x) * width;
  out += size_t(blockIdx.x) * width;
  float sum = 0, squares = 0;
  for (int i = threadIdx.x; i < width; i += BLOCK) sum += __half2float(in[i]);
  float mean = block_sum(sum) / width;
  for (int i = threadIdx.x; i < width; i += BLOCK) {
    float d = __half2float(in[i]) - mean;
    squares += d * d;
  }
  float scale = rsqrtf(block_sum(squares) / width + EPSILON);
  for (int i = threadIdx.x; i < width; i += BLOCK)
    out[i] = __hfma(__float2half((__half2float(in[i]) - mean) * scale), gain[i], bias[i]);
}

// The host converts with its own instructions, since cuda_fp16.h would emulate them.
static float widen(half h) { return _cvtsh_ss(__half_raw(h).x); }
static half narrow(float f) { return __half_raw{_cvtss_sh(f, _MM_FROUND_TO_NEAREST_INT)}; }

static void layernorm_native(int rows, const half* in, const float* gain, const float* bias, half* out) {
#pragma omp parallel for
  for (int r = 0; r < rows; r++) {
    float row[WIDTH], sum = 0, squares = 0;
    for (int i = 0; i < WIDTH; i++) row[i] = widen(in[r * WIDTH + i]);
#pragma omp simd reduction(+ : sum)
    for (int i = 0; i < WIDTH; i++) sum += row[i];
    float mean = sum / WIDTH;
#pragma omp simd reduction(+ : squares)
    for (int i = 0; i < WIDTH; i++) squares += (row[i] - mean) * (row[i] - mean);
    float scale = 1 / sqrtf(squares / WIDTH + EPSILON);
    for (int i = 0; i < WIDTH; i++) row[i] = (row[i] - mean) * scale * gain[i] + bias[i];
    for (int i = 0; i < WIDTH; i++) out[r * WIDTH + i] = narrow(row[i]);
  }
}

static std::vector<half> halves(const std::vector<float>& v) {
  std::vector<half> result(v.size());
  std::transform(v.begin(), v.end(), result.begin(), narrow);
  return result;
}

int main(int argc, char** argv) {
  Workload w("layernorm", argc, argv);
  const int rows = w.pick(256, 2048, 16384), repeats = w.pick(2, 4, 24);
  Rng rng{23};
  std::vector<float> gain = rng.floats(WIDTH), bias = rng.floats(WIDTH);
  std::vector<half> in = halves(rng.floats(rows * WIDTH)), out(in.size());
  half *din = w.upload(in), *dgain = w.upload(halves(gain)), *dbias = w.upload(halves(bias)), *dout = w.upload(out);

  w.time_device([&] {
    for (int r = 0; r < repeats; r++) layernorm<<<rows, BLOCK>>>(WIDTH, din, dgain, dbias, dout);
  });
  w.time_native([&] {
    for (int r = 0; r < repeats; r++) layernorm_native(rows, in.data(), gain.data(), bias.data(), out.data());
  });
  return w.finish(dout, out, 4e-3);
}

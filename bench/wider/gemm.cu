// C = A * B, with 128 x 128 tiles in a block, 8 x 8 sums in each thread's registers, and float4 accesses.
// Exact: both sides fuse and accumulate in order of k.
#include "../workloads/workload.h"
#include "product.h"

constexpr int TILE = 128, DEPTH = 8, OWN = 8;  // TILE divides n
constexpr int BLOCK = (TILE / OWN) * (TILE / OWN);

__device__ inline float4 load4(const float* p) { return *reinterpret_cast<const float4*>(p); }
__device__ inline void store4(float* p, float4 v) { *reinterpret_cast<float4*>(p) = v; }

__global__ void __launch_bounds__(BLOCK) gemm(int n, const float* a, const float* b, float* c) {
  __shared__ __align__(16) float as[DEPTH][TILE], bs[DEPTH][TILE];  // as is transposed
  const int t = threadIdx.x, top = t / (TILE / OWN) * OWN, left = t % (TILE / OWN) * OWN;
  const int a_row = t / (DEPTH / 4), a_column = t % (DEPTH / 4) * 4;
  const int b_row = t / (TILE / 4), b_column = t % (TILE / 4) * 4;
  a += blockIdx.y * TILE * n;
  b += blockIdx.x * TILE;
  c += blockIdx.y * TILE * n + blockIdx.x * TILE;

  float sums[OWN][OWN] = {};
  for (int depth = 0; depth < n; depth += DEPTH) {
    float4 four = load4(a + a_row * n + depth + a_column);
    as[a_column][a_row] = four.x;
    as[a_column + 1][a_row] = four.y;
    as[a_column + 2][a_row] = four.z;
    as[a_column + 3][a_row] = four.w;
    store4(&bs[b_row][b_column], load4(b + (depth + b_row) * n + b_column));
    __syncthreads();
#pragma unroll
    for (int k = 0; k < DEPTH; k++) {
      float column[OWN], row[OWN];
      for (int i = 0; i < OWN; i++) column[i] = as[k][top + i];
      for (int j = 0; j < OWN; j++) row[j] = bs[k][left + j];
      for (int i = 0; i < OWN; i++)
        for (int j = 0; j < OWN; j++) sums[i][j] = fmaf(column[i], row[j], sums[i][j]);
    }
    __syncthreads();
  }
  for (int i = 0; i < OWN; i++)
    for (int j = 0; j < OWN; j += 4)
      store4(c + (top + i) * n + left + j, make_float4(sums[i][j], sums[i][j + 1], sums[i][j + 2], sums[i][j + 3]));
}

int main(int argc, char** argv) {
  Workload w("gemm", argc, argv);
  const int n = w.pick(256, 640, 2304);
  Rng rng{28};
  std::vector<float> a = rng.floats(n * n), b = rng.floats(n * n), c(n * n);
  float *da = w.upload(a), *db = w.upload(b), *dc = w.upload(c);

  w.time_device([&] { gemm<<<dim3(n / TILE, n / TILE), BLOCK>>>(n, da, db, dc); });
  w.time_native([&] { product_native(n, a.data(), b.data(), c.data()); });
  return w.finish(dc, c);
}

// cuBLAS's GEMM makes C = A * B, and then its GEMV, norm and scaling do steps of the power method on C.
// The two sides add in different orders, so the unit vectors that they end with agree to 0.0001.
#include <cublas_v2.h>

#include "../wider/product.h"
#include "../workloads/workload.h"

static void check(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  printf("cublas FAIL %s\n", cublasGetStatusString(status));
  exit(1);
}

// y = c * x, scaled to length one.
static void power_step_native(int n, const float* c, const float* x, float* y) {
  float squares = 0;
#pragma omp parallel for reduction(+ : squares)
  for (int i = 0; i < n; i++) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int j = 0; j < n; j++) sum += c[i * n + j] * x[j];
    y[i] = sum;
    squares += sum * sum;
  }
  const float scale = 1 / sqrtf(squares);
  for (int i = 0; i < n; i++) y[i] *= scale;
}

int main(int argc, char** argv) {
  Workload w("cublas", argc, argv);
  const int n = w.pick(128, 512, 1792), steps = w.pick(4, 10, 100);
  Rng rng{32};
  std::vector<float> a = rng.floats(n * n), b = rng.floats(n * n), c(n * n), x = rng.floats(n), y(n);
  float *da = w.upload(a), *db = w.upload(b), *dc = w.upload(c), *dx = w.upload(x), *dy = w.upload(y);
  cublasHandle_t handle;
  check(cublasCreate(&handle));

  // cuBLAS stores by columns, so it sees each matrix transposed.
  w.time_device([&] {
    const float one = 1, zero = 0;
    check(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, db, n, da, n, &zero, dc, n));
    for (int s = 0; s < steps; s++) {
      float length;
      check(cublasSgemv(handle, CUBLAS_OP_T, n, n, &one, dc, n, dx, 1, &zero, dy, 1));
      check(cublasSnrm2(handle, n, dy, 1, &length));
      const float scale = 1 / length;
      check(cublasSscal(handle, n, &scale, dy, 1));
      std::swap(dx, dy);
    }
  });
  w.time_native([&] {
    product_native(n, a.data(), b.data(), c.data());
    for (int s = 0; s < steps; s++) {
      power_step_native(n, c.data(), x.data(), y.data());
      x.swap(y);
    }
  });
  check(cublasDestroy(handle));
  return w.finish(dx, x, 1e-4);
}

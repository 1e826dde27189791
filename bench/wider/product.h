// The baseline of the programs that multiply matrices.
#pragma once
#include <algorithm>
#include <cmath>

// c += a * b, for square matrices stored by rows, whose side is a multiple of 128. A panel of b is copied, so that it
// stays in the cache, and each pass over it updates eight rows of c. Sums are fused and in order of k.
inline void product_native(int n, const float* a, const float* b, float* c) {
  constexpr int PANEL = 128, ROWS = 8;
#pragma omp parallel for
  for (int left = 0; left < n; left += PANEL)
    for (int depth = 0; depth < n; depth += PANEL) {
      float panel[PANEL][PANEL];
      for (int k = 0; k < PANEL; k++) std::copy_n(b + (depth + k) * n + left, PANEL, panel[k]);
      for (int top = 0; top < n; top += ROWS)
#pragma omp simd
        for (int j = 0; j < PANEL; j++) {
          float sums[ROWS];
          for (int i = 0; i < ROWS; i++) sums[i] = c[(top + i) * n + left + j];
          for (int k = 0; k < PANEL; k++)
            for (int i = 0; i < ROWS; i++) sums[i] = fmaf(a[(top + i) * n + depth + k], panel[k][j], sums[i]);
          for (int i = 0; i < ROWS; i++) c[(top + i) * n + left + j] = sums[i];
        }
    }
}

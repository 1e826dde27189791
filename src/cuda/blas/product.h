/* Chooses the kernel and the grid for a product of matrices. */
#pragma once

#include "cuda/blas/blas.h"

/* Launches the GEMM kernel that suits a product's types, after filling in its tiling. */
enum blas_status launch_gemm(const struct handle *handle, struct blas_product *product, int64_t batch,
                             bool allows_tensor_cores);

/* Launches the GEMV kernel for a product with one column, after filling in its tiling. */
enum blas_status launch_gemv(const struct handle *handle, struct blas_product *product, int64_t batch);

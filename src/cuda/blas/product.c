#include "cuda/blas/product.h"

#include "cuda/blas/device.h"

#include <stdlib.h>

enum { WARP_THREADS = 32, FIRST_MAJOR_WITH_TF32 = 8 };

/* Launches a kernel with one CTA for each tile of each result of a batch. */
static enum blas_status launch_tiles(const struct handle *handle, enum kernel kernel, unsigned threads,
                                     unsigned tile_columns, struct blas_product *product, int64_t batch)
{
    uint64_t row_tiles = ceil_div(product->m, product->tile_rows), column_tiles = ceil_div(product->n, tile_columns);
    if (!row_tiles || !column_tiles || !batch)
        return BLAS_SUCCESS;
    if (row_tiles > INT32_MAX / column_tiles / batch)
        return BLAS_NOT_SUPPORTED;
    product->row_tiles = row_tiles;
    product->column_tiles = column_tiles;
    return launch(handle, kernel,
                  (struct launch_shape){
                      .grid_x = row_tiles * column_tiles * batch, .grid_y = 1, .block_x = threads, .block_y = 1},
                  product);
}

enum blas_status launch_gemm(const struct handle *handle, struct blas_product *product, int64_t batch,
                             bool allows_tensor_cores)
{
    struct blas_type result = product->c.type;
    product->tile_rows = GEMM_TILE_ROWS;
    if (result.imaginary_offset)
        return launch_tiles(handle, KERNEL_gemm_complex, GEMM_THREADS, GEMM_COMPLEX_TILE_COLUMNS, product, batch);
    /* A double holds any sum of int8 products exactly. */
    if (result.format == FORMAT_F64 || result.format == FORMAT_I32)
        return launch_tiles(handle, KERNEL_gemm_f64, GEMM_THREADS, GEMM_F64_TILE_COLUMNS, product, batch);
    bool uses_tensor_cores = allows_tensor_cores && handle->capability_major >= FIRST_MAJOR_WITH_TF32;
    return launch_tiles(handle, uses_tensor_cores ? KERNEL_gemm_tf32 : KERNEL_gemm_f32, GEMM_THREADS,
                        GEMM_F32_TILE_COLUMNS, product, batch);
}

enum blas_status launch_gemv(const struct handle *handle, struct blas_product *product, int64_t batch)
{
    bool rows_are_adjacent = llabs(product->a.row_step) <= llabs(product->a.column_step);
    product->tile_rows = rows_are_adjacent ? WARP_THREADS : GEMV_THREADS / WARP_THREADS;
    return launch_tiles(handle, product->c.type.imaginary_offset ? KERNEL_gemv_complex : KERNEL_gemv_real, GEMV_THREADS,
                        1, product, batch);
}

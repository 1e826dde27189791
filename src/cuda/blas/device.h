/* What libcublas needs of the device: a context, its kernels, and scratch memory. */
#pragma once

#include "cuda/blas/blas.h"

#define KERNEL_VALUE(name) KERNEL_##name,
enum kernel { BLAS_KERNELS(KERNEL_VALUE) KERNEL_COUNT };

/* The grid and the block of a launch. */
struct launch_shape {
    unsigned grid_x, grid_y, block_x, block_y;
};

/* Makes the primary context current, if the calling thread has none. Returns false if there is no GPU. */
bool enter_context(void);

/* Launches a kernel in the handle's stream. `arguments` is the one struct that it takes (kernels/blas.h). */
enum blas_status launch(const struct handle *handle, enum kernel kernel, struct launch_shape shape, void *arguments);

/* The shape of launch for a kernel that loops over the elements of a vector. */
struct launch_shape shape_for_vector(int64_t length);

/* The most CTAs in such a launch. */
enum { MAX_VECTOR_CTAS = 1024 };

/* Scratch memory: device memory for the work of one call. Each stream has its own, since streams overlap. */
struct scratch_contents {
    struct blas_partial partials[MAX_VECTOR_CTAS];
    uint64_t host_values[16];
};

/* Gives the address of the scratch memory for a handle's stream, which is allocated at its first use. */
enum blas_status find_scratch(struct handle *handle, uint64_t *address);

/* Frees all of a handle's scratch memory, when the handle is destroyed. */
void free_scratches(struct handle *handle);

/* Copies from the device to the host in the handle's stream, and waits for that. */
enum blas_status read_back(const struct handle *handle, void *to, uint64_t from, size_t bytes);

/* The device runtime's copies, fills and allocations. */
#pragma once

#include "device/services/runtime_caller.h"

/* Handles cudaMemcpyAsync(to, from, bytes, kind, stream). */
runtime_handler runtime_copy;

/* Handles cudaMemcpy2DAsync(to, toPitch, from, fromPitch, width, height, kind, stream). */
runtime_handler runtime_copy_2d;

/* Handles cudaMemcpy3DAsync(parameters, stream). */
runtime_handler runtime_copy_3d;

/* Handles cudaMemsetAsync(to, value, bytes, stream). */
runtime_handler runtime_fill;

/* Handles cudaMemset2DAsync(to, pitch, value, width, height, stream). */
runtime_handler runtime_fill_2d;

/* Handles cudaMemset3DAsync(pitchedPointer, value, extent, stream). */
runtime_handler runtime_fill_3d;

/* Handles cudaMalloc(pointer, bytes), which takes from the kernels' heap. */
runtime_handler runtime_allocate;

/* Handles cudaFree(pointer). */
runtime_handler runtime_free;

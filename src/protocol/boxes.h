/* The runtime's descriptions of three-dimensional memory, in CUDA's layouts. Kernels pass them too. */
#pragma once

#include <stdint.h>

/* cudaExtent and cudaPos. Along x they count an array's elements, and otherwise bytes. */
struct triple {
    uint64_t x, y, z;
};

/* cudaPitchedPtr */
struct pitched_memory {
    uint64_t address, pitch, row_bytes, rows;
};

/* The source or the destination of a copy: an array, or else pitched memory, and where in it the copy starts. */
struct box_side {
    void *array;
    struct triple corner;
    struct pitched_memory memory;
};

/* cudaMemcpy3DParms */
struct box_copy {
    struct box_side from, to;
    struct triple size;
    uint32_t direction;
};

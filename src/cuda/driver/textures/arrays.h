/* CUDA arrays and mipmaps. They are ordinary device memory, laid out as protocol/texture.h says. */
#pragma once

#include "base/list.h"
#include "cuda/driver_api.h"

/* The CUDA_ARRAY3D_ flags that Heddle has. */
enum array_flags { ARRAY_LAYERED = 1, ARRAY_SURFACE = 2, ARRAY_CUBE = 4, ARRAY_GATHER = 8 };

/* An OBJECT_ARRAY. */
struct array {
    struct array_shape shape; /* as the program gave it */
    char *start;
    size_t pitch, rows, slices; /* each at least 1 */
    bool is_level;              /* of a mipmap, which owns it */
};

/* An OBJECT_MIPMAP. */
struct mipmap {
    LIST(void *) levels; /* handles of arrays, the largest first */
};

/* Succeeds if arrays and textures can have elements of this type. */
enum status check_element(struct element element);

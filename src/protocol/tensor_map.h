/* What a CUtensorMap holds. The driver's functions write one, tensormap.replace changes it, and tensor copies read it.
 * A kernel may build one from zeros, field by field, so there is no signature, and each use checks all of it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    TENSOR_MAP_BYTES = 128,
    TENSOR_MAP_ALIGNMENT = 64,
    MAX_TENSOR_RANK = 5,
    MAX_BOX_EXTENT = 256,
    MAX_COLUMN_PIXELS = 1024,
    MAX_TENSOR_STEP = 8,
};

/* X(name, PTX's type, bytes, is a float, the driver's number), in the order of PTX's numbers. */
#define TENSOR_ELEMENT_TYPES(X)  \
    X(U8, u8, 1, false, 0)       \
    X(U16, u16, 2, false, 1)     \
    X(U32, u32, 4, false, 2)     \
    X(S32, s32, 4, false, 3)     \
    X(U64, u64, 8, false, 4)     \
    X(S64, s64, 8, false, 5)     \
    X(F16, f16, 2, true, 6)      \
    X(F32, f32, 4, true, 7)      \
    X(F32_FTZ, f32, 4, true, 10) \
    X(F64, f64, 8, true, 8)      \
    X(BF16, bf16, 2, true, 9)    \
    X(TF32, tf32, 4, true, 11)   \
    X(TF32_FTZ, tf32, 4, true, 12)

enum tensor_element {
#define X(name, ...) TENSOR_##name,
    TENSOR_ELEMENT_TYPES(X)
#undef X
        TENSOR_ELEMENTS
};

/* A tensor in global memory, and the box of it that one copy moves. Axis 0 varies fastest. */
struct tensor_map {
    uint64_t address;
    uint8_t last_axis; /* the rank, less one */
    uint8_t element;
    uint8_t unused;     /* CUTLASS and Triton clear a bit here, to work round a fault of NVIDIA's driver */
    uint8_t interleave; /* none, 16 or 32 bytes */
    uint8_t swizzle;    /* none, 32, 64 or 128 bytes */
    uint8_t fills_with_nan, is_im2col;
    uint64_t strides[MAX_TENSOR_RANK - 1]; /* in bytes, of each axis but the first */
    uint32_t last_index[MAX_TENSOR_RANK];
    uint16_t box[MAX_TENSOR_RANK]; /* for im2col, the channels and the pixels */
    uint8_t steps[MAX_TENSOR_RANK];
    int16_t lower_corner[MAX_TENSOR_RANK - 2], upper_corner[MAX_TENSOR_RANK - 2];
};

_Static_assert(sizeof(struct tensor_map) <= TENSOR_MAP_BYTES, "it must fit a CUtensorMap");

/* The size of one element of a tensor. */
static inline unsigned tensor_element_bytes(enum tensor_element element)
{
    static const uint8_t sizes[] = {
#define X(name, type, bytes, ...) bytes,
        TENSOR_ELEMENT_TYPES(X)
#undef X
    };
    return sizes[element];
}

/* The span within which a swizzle moves chunks of 16 bytes. */
static inline unsigned tensor_swizzle_bytes(const struct tensor_map *map)
{
    return 16U << map->swizzle;
}

/* Whether a map obeys the rules of the driver API's reference, as far as the map itself shows them. */
static inline bool tensor_map_is_sound(const struct tensor_map *map)
{
    if (map->last_axis >= MAX_TENSOR_RANK || map->element >= TENSOR_ELEMENTS || map->interleave > 2 ||
        map->swizzle > 3 || map->fills_with_nan > 1 || map->is_im2col > 1 ||
        ((map->interleave || map->is_im2col) && map->last_axis < 2))
        return false;
    unsigned alignment = map->interleave == 2 ? 32 : 16, row_bytes = map->box[0] * tensor_element_bytes(map->element);
    bool sound = map->address % alignment == 0 && (map->interleave != 2 || map->swizzle == 1);
    if (!map->interleave)
        sound &= row_bytes % 16 == 0 && (!map->swizzle || row_bytes <= tensor_swizzle_bytes(map));
    for (unsigned axis = 0; axis <= map->last_axis; axis++) {
        sound &= map->steps[axis] - 1U < MAX_TENSOR_STEP;
        sound &= !axis || (map->strides[axis - 1] % alignment == 0 && !(map->strides[axis - 1] >> 40));
        if (!map->is_im2col || axis < 2)
            sound &= map->box[axis] - 1U < (map->is_im2col && axis ? MAX_COLUMN_PIXELS : MAX_BOX_EXTENT);
    }
    return sound;
}

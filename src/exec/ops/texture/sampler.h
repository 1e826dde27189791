/* Sampling one level of a texture, for many lanes at once, as the CUDA programming guide's appendix on texture fetching
 * defines it. Each stage is a loop over all lanes, and only the reads are left out for inactive ones. */
#pragma once

#include "exec/ops/texture/object.h"

enum { CHANNELS = 4 };

/* Floats' bits, or integers. */
typedef u32 lane_texels[CHANNELS][WARP_SIZE];

struct sampling {
    const struct address_space *memory;
    struct texture_object object;
    unsigned axes;
    const u32 *coordinates[3], *offsets[3]; /* the offsets may be null */
    const u32 *layers;                      /* null for the first */
    bool has_whole_coordinates;             /* integers, which name texels */
    bool is_cube_face;
    int gathered_channel; /* of tld4; else negative */

    struct access *rounds; /* if not null, gets the addresses that are read */
    unsigned round_count;
};

/* Whether a texture's channels are read as floats, and so can be filtered. */
static inline bool reads_as_floats(const struct texture_object *object)
{
    return object->kind == TEXEL_FLOAT || (object->flags & TEXTURE_NORMALIZES_INTEGERS && object->channel_bytes < 4);
}

/* Samples one level for the lanes of `mask`. False if the level is unsound, or one of its texels is not in memory. */
bool sample_level(struct sampling *sampling, unsigned level, u32 mask, enum simd_level simd, lane_texels result);

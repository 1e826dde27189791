/* Texture and surface objects, as instructions find them from their handles. */
#pragma once

#include "exec/memory/places.h"
#include "exec/ops/lanes/lanes.h"
#include "ir/shape.h"
#include "protocol/texture.h"

/* A checked copy of a descriptor's head; its levels are copied and checked as they are needed. */
struct texture_object {
    const struct texture_descriptor *stored;
    unsigned flags, level_count, channels, channel_bytes, texel_bytes;
    enum texel_kind kind;
};

/* Copies and checks the head of the descriptor that a handle names. `magic` is TEXTURE_MAGIC or SURFACE_MAGIC. False
 * if no sound object of that kind is there. */
bool texture_object_open(const struct warp *warp, u64 handle, u32 magic, struct texture_object *object);

/* Copies and checks one level of an open object. False if the level is unsound. */
bool texture_object_level(const struct texture_object *object, unsigned index, struct texture_level *level);

/* Faults, because a lane's handle is not that of a sound object of the kind that `magic` names. */
void texture_object_refuse(struct warp *warp, const struct op *op, unsigned lane, u32 magic);

/* The lanes of `mask` that have the same handle, which is the first input, as its lowest. */
ALWAYS_INLINE u32 lanes_with_first_handle(const struct warp *warp, const struct op *op, u32 mask)
{
    const u32 *low = input(warp, op, 0), *high = low + (op->in[0].slots > 1 ? WARP_SIZE : 0);
    return mask & lanes_equal_to(low, low[lowest_bit(mask)]) & lanes_equal_to(high, high[lowest_bit(mask)]);
}

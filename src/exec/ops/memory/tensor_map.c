/* A kernel's own changes to a tensor map. A copy checks the map when it uses it, so any value may be written here. */
#include "protocol/tensor_map.h"
#include "exec/memory/places.h"
#include "exec/ops/lanes/lanes.h"

#include <inttypes.h>

/* Finds a tensor map that is to be changed. Null after a fault. */
static u8 *map_at(struct warp *warp, const struct op *op, unsigned lane, enum space space, u64 address)
{
    space = space == SPACE_GENERIC ? space_of(address) : space;
    bool aligned = address % TENSOR_MAP_ALIGNMENT == 0;
    u8 *place = space == SPACE_SHARED
                    ? translate(warp, space, lane, address, TENSOR_MAP_BYTES, true)
                    : address_reach(warp->cta->launch->memory, address, TENSOR_MAP_BYTES, INTENT_MAY_WRITE);
    if (place && aligned)
        return place;
    warp_fault(warp, op, lane, place ? FAULT_MISALIGNED : FAULT_ILLEGAL_ADDRESS,
               "the tensor map at 0x%" PRIx64 " is %s", address,
               place ? "misaligned" : "outside global and shared memory");
    return NULL;
}

/* The statement has the `map`, the new `value`, and its `axis`, which is less than `axes`. */
#define FIELD_MEANING(name, axes, statement)                                                                  \
    static void name##_lanes(struct warp *warp, const struct op *op, u32 mask)                                \
    {                                                                                                         \
        FOR_EACH_BIT(lane, mask) {                                                                            \
            struct tensor_map *map = (void *)map_at(warp, op, lane, op->space, lane_address(warp, op, lane)); \
            u64 value = input_bits(warp, op, op->in_count - 1, lane);                                         \
            u32 axis = op->in_count > 2 ? input(warp, op, 1)[lane] : 0;                                       \
            if (map && axis < (axes))                                                                         \
                statement;                                                                                    \
        }                                                                                                     \
        warp_note_store(warp, SPACE_GLOBAL);                                                                  \
    }                                                                                                         \
    PLAIN_MEANING(name)

FIELD_MEANING(set_address, 1, map->address = value)
FIELD_MEANING(set_rank, 1, map->last_axis = (u8)value)
FIELD_MEANING(set_element, 1, map->element = (u8)value)
FIELD_MEANING(set_interleave, 1, map->interleave = (u8)value)
FIELD_MEANING(set_swizzle, 1, map->swizzle = (u8)value)
FIELD_MEANING(set_fill, 1, map->fills_with_nan = (u8)value)
FIELD_MEANING(set_box, MAX_TENSOR_RANK, map->box[axis] = (u16)MIN(value, UINT16_MAX))
FIELD_MEANING(set_extent, MAX_TENSOR_RANK, map->last_index[axis] = (u32)value - 1)
FIELD_MEANING(set_step, MAX_TENSOR_RANK, map->steps[axis] = (u8)MIN(value, UINT8_MAX))
FIELD_MEANING(set_stride, MAX_TENSOR_RANK - 1, map->strides[axis] = value)

/* The whole warp makes one copy, from the shared address of the second input. */
static void publish_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    unsigned lane = lowest_bit(mask);
    u8 *to = map_at(warp, op, lane, SPACE_GLOBAL, lane_address(warp, op, lane));
    const u8 *from = map_at(warp, op, lane, SPACE_SHARED, input(warp, op, 1)[lane]);
    if (to && from)
        memcpy(to, from, TENSOR_MAP_BYTES);
    __atomic_thread_fence(__ATOMIC_RELEASE);
    warp_note_store(warp, SPACE_GLOBAL);
}
PLAIN_MEANING(publish)

const struct meaning_row tensor_map_meanings[] = {
    {OP_tensor_map_replace, set_address, .with = MOD_global_address},
    {OP_tensor_map_replace, set_rank, .with = MOD_rank},
    {OP_tensor_map_replace, set_element, .with = MOD_elemtype},
    {OP_tensor_map_replace, set_interleave, .with = MOD_interleave_layout},
    {OP_tensor_map_replace, set_swizzle, .with = MOD_swizzle_mode},
    {OP_tensor_map_replace, set_fill, .with = MOD_fill_mode},
    {OP_tensor_map_replace, set_box, .with = MOD_box_dim},
    {OP_tensor_map_replace, set_extent, .with = MOD_global_dim},
    {OP_tensor_map_replace, set_step, .with = MOD_element_stride},
    {OP_tensor_map_replace, set_stride, .with = MOD_global_stride},
    {OP_tensor_map_publish, publish},
    {0},
};

/* Overruns that land in other valid memory: the next shared or local array, or another allocation. An access must stay
 * within the object that its address was computed from, which its anchor tells (ir/notes.h). */
#include "exec/cluster.h"
#include "exec/explain.h"
#include "tools/check/state.h"

#include <inttypes.h>

void remember_pointers(const struct visit *visit, uint32_t frame)
{
    const struct op *op = visit->op;
    for (unsigned i = 0; i < MIN(op->out_count, MOST_LOADED_POINTERS); i++) {
        const struct anchor *anchor = op->notes->loaded[i];
        if (!anchor || !anchor->number)
            continue;
        struct loaded_pointer *pointer = &visit->own->pointers[anchor->number - 1];
        const uint32_t *words = visit->warp->registers + (size_t)(frame + op->out[i].index) * WARP_SIZE;
        pointer->lanes = visit->lanes | (pointer->frame == frame ? pointer->lanes : 0);
        pointer->frame = frame;
        FOR_EACH_BIT(lane, visit->lanes)
            pointer->values[lane] = words[lane] | (uint64_t)words[WARP_SIZE + lane] << 32;
    }
}

/* The generic address that a variable or a loaded value gives, or 0 if a recursive call has overwritten it. */
static uint64_t pointer_of(const struct visit *visit, const struct touch *touch)
{
    const struct anchor *anchor = touch->anchor;
    if (anchor->kind == ANCHOR_VARIABLE)
        return anchor->start;
    const struct loaded_pointer *pointer = &visit->own->pointers[anchor->number - 1];
    bool is_kept = pointer->frame == visit->warp->frame && pointer->lanes >> touch->lane & 1;
    return is_kept ? pointer->values[touch->lane] : 0;
}

/* A pointer may be just past its object's end. */
static bool points_into(uint64_t pointer, const struct object *object)
{
    return pointer - object->start <= object->bytes;
}

/* A program may offset a pointer to before its array, so that it lies in some other object by chance. So a pointer is
 * only taken to belong to an object if it is its start, or has been used to reach it. */
static bool belongs_to(const struct visit *visit, const struct touch *touch, uint64_t pointer,
                       const struct object *object)
{
    return pointer == object->start || visit->grid->pointed_to[touch->anchor->number - 1] == object->start;
}

static void note_pointed_to(const struct visit *visit, const struct touch *touch, const struct object *object)
{
    visit->grid->pointed_to[touch->anchor->number - 1] = object->start;
}

bool stays_in_allocation(const struct visit *visit, const struct touch *touch, const struct object *reached)
{
    uint64_t pointer = touch->anchor && touch->anchor->number ? pointer_of(visit, touch) : 0;
    if (!pointer || space_of(pointer) != SPACE_GLOBAL)
        return true;
    if (points_into(pointer, reached)) {
        note_pointed_to(visit, touch, reached);
        return true;
    }
    struct object home;
    if (!find_object_at(visit->grid->context, pointer, &home) || home.is_part_of_more ||
        !belongs_to(visit, touch, pointer, &home))
        return true;
    note_overrun(visit, touch, &home);
    return false;
}

static enum space space_of_array(const struct anchor *array)
{
    return array->kind == ANCHOR_LOCAL_ARRAY ? SPACE_LOCAL : SPACE_SHARED;
}

/* Its start is a generic address. `frame_base` counts only for a local array. */
static struct object object_of_array(const struct launch *launch, const struct anchor *array, uint32_t frame_base)
{
    struct object object = {.start = space_window(space_of_array(array)) + array->start, .bytes = array->bytes};
    if (array->kind == ANCHOR_LOCAL_ARRAY) {
        object.start += frame_base;
    } else if (array->kind == ANCHOR_DYNAMIC_SHARED) {
        object.start += launch->kernel->dynamic_shared_start;
        object.bytes = launch->dynamic_shared_bytes;
    } else {
        object.name = array->name;
    }
    return object;
}

/* Finds the shared array, or the local array of the kernel's own frame, that holds a generic address. */
static bool find_array_at(const struct launch *launch, uint64_t address, struct object *object)
{
    FOR_EACH_ITEM(array, &launch->kernel->notes->arrays) {
        *object = object_of_array(launch, *array, 0);
        if (address - object->start < object->bytes)
            return true;
    }
    return false;
}

/* For an access through a loaded pointer, such as a function's parameter. */
static bool find_array_of_pointer(const struct visit *visit, const struct touch *touch, uint64_t address,
                                  struct object *array)
{
    const struct launch *launch = visit->grid->launch;
    uint64_t pointer = pointer_of(visit, touch);
    if (space_of(pointer) != touch->space)
        return false;
    if (find_array_at(launch, address, array) && points_into(pointer, array)) {
        note_pointed_to(visit, touch, array);
        return true;
    }
    return find_array_at(launch, pointer, array) && belongs_to(visit, touch, pointer, array);
}

/* Finds the array that an access is meant for, if that can be told. */
static bool find_meant_array(const struct visit *visit, const struct touch *touch, uint64_t address,
                             struct object *array)
{
    const struct anchor *anchor = touch->anchor;
    if (!anchor || anchor->kind == ANCHOR_VARIABLE)
        return false;
    if (anchor->kind == ANCHOR_LOADED)
        return find_array_of_pointer(visit, touch, address, array);
    uint32_t frame_base = visit->warp->frame ? frame_slot(visit->warp, SLOT_FRAME_BASE)[touch->lane] : 0;
    *array = object_of_array(visit->grid->launch, anchor, frame_base);
    return space_of_array(anchor) == touch->space;
}

bool stays_in_array(const struct visit *visit, const struct touch *touch, uint32_t offset, struct object *array)
{
    uint64_t address = space_window(touch->space) + offset;
    if (!find_meant_array(visit, touch, address, array)) {
        *array = (struct object){0};
        return true;
    }
    if (object_holds(array, address, touch->bytes))
        return true;
    struct touch in_window = *touch;
    in_window.address = address;
    note_overrun(visit, &in_window, array);
    return false;
}

#include "tools/check/accesses/overruns.h"

#include "exec/memory/access.h"
#include "tools/check/accesses/bounds.h"

void remember_pointers(const struct checked_step *step, uint32_t frame)
{
    const struct op *op = step->op;
    for (unsigned i = 0; i < MIN(op->out_count, MOST_LOADED_POINTERS); i++) {
        const struct anchor *anchor = op->notes->loaded[i];
        if (!anchor || !anchor->number)
            continue;
        struct loaded_pointer *pointer = &step->state->pointers[anchor->number - 1];
        const uint32_t *words = step->warp->registers + (size_t)(frame + op->out[i].index) * WARP_SIZE;
        if (pointer->frame != frame)
            pointer->lanes = 0;
        pointer->lanes |= step->lanes;
        pointer->frame = frame;
        FOR_EACH_BIT(lane, step->lanes)
            pointer->values[lane] = words[lane] | (uint64_t)words[WARP_SIZE + lane] << 32;
    }
}

/* The generic address that a variable or a loaded value gives, or 0 if a recursive call has overwritten it. */
static uint64_t pointer_of(const struct checked_step *step, const struct lane_access *access)
{
    const struct anchor *anchor = access->anchor;
    if (anchor->kind == ANCHOR_VARIABLE)
        return anchor->start;
    const struct loaded_pointer *pointer = &step->state->pointers[anchor->number - 1];
    bool is_kept = pointer->frame == step->warp->frame && pointer->lanes >> access->lane & 1;
    return is_kept ? pointer->values[access->lane] : 0;
}

/* A pointer may be just past its object's end. */
static bool points_into(uint64_t pointer, const struct object *object)
{
    return pointer - object->start <= object->bytes;
}

/* A program may offset a pointer to before its array, so that it lies in some other object by chance. So a pointer is
 * only taken to belong to an object if it is its start, or has been used to reach it. */
static bool belongs_to(const struct checked_step *step, const struct lane_access *access, uint64_t pointer,
                       const struct object *object)
{
    return pointer == object->start || step->grid->pointed_to[access->anchor->number - 1] == object->start;
}

/* Notes that the access's pointer has been used to reach an object. */
static void note_pointed_to(const struct checked_step *step, const struct lane_access *access,
                            const struct object *object)
{
    step->grid->pointed_to[access->anchor->number - 1] = object->start;
}

bool stays_in_allocation(const struct checked_step *step, const struct lane_access *access,
                         const struct object *reached)
{
    if (!access->anchor || !access->anchor->number)
        return true;
    uint64_t pointer = pointer_of(step, access);
    if (!pointer || space_of(pointer) != SPACE_GLOBAL)
        return true;
    if (points_into(pointer, reached)) {
        note_pointed_to(step, access, reached);
        return true;
    }
    struct object meant;
    if (!find_object_at(step->grid->process, pointer, &meant))
        return true;
    if (meant.may_adjoin_another || !belongs_to(step, access, pointer, &meant))
        return true;
    note_overrun(step, access, &meant);
    return false;
}

static enum space space_of_array(const struct anchor *array)
{
    return array->kind == ANCHOR_LOCAL_ARRAY ? SPACE_LOCAL : SPACE_SHARED;
}

/* An array as an object, whose start is a generic address. `frame_base` counts only for a local array. */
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

/* Finds the array of an access through a loaded pointer, such as a function's parameter. */
static bool find_array_of_pointer(const struct checked_step *step, const struct lane_access *access, uint64_t address,
                                  struct object *array)
{
    const struct launch *launch = step->grid->launch;
    uint64_t pointer = pointer_of(step, access);
    if (space_of(pointer) != access->space)
        return false;
    if (find_array_at(launch, address, array) && points_into(pointer, array)) {
        note_pointed_to(step, access, array);
        return true;
    }
    return find_array_at(launch, pointer, array) && belongs_to(step, access, pointer, array);
}

/* Finds the array that an access is meant for, if that can be told. */
static bool find_meant_array(const struct checked_step *step, const struct lane_access *access, uint64_t address,
                             struct object *array)
{
    const struct anchor *anchor = access->anchor;
    if (!anchor || anchor->kind == ANCHOR_VARIABLE)
        return false;
    if (anchor->kind == ANCHOR_LOADED)
        return find_array_of_pointer(step, access, address, array);
    uint32_t frame_base = step->warp->frame ? frame_slot(step->warp, SLOT_FRAME_BASE)[access->lane] : 0;
    *array = object_of_array(step->grid->launch, anchor, frame_base);
    return space_of_array(anchor) == access->space;
}

bool stays_in_array(const struct checked_step *step, const struct lane_access *access, uint32_t offset,
                    struct object *array)
{
    uint64_t address = space_window(access->space) + offset;
    if (!find_meant_array(step, access, address, array)) {
        *array = (struct object){0};
        return true;
    }
    if (object_holds(array, address, access->bytes))
        return true;
    struct lane_access in_window = *access;
    in_window.address = address;
    note_overrun(step, &in_window, array);
    return false;
}

/* One lane's access to memory, and where its shadow is. The files of this folder pass these between them. */
#pragma once

#include "exec/memory/access.h"
#include "ir/notes/notes.h"
#include "tools/check/state/step.h"

/* One lane's access, or the part of it that lies in one page. */
struct lane_access {
    unsigned lane;
    enum space space; /* global, shared or local */
    uint64_t address, bytes;
    bool reads, writes;
    bool is_atomic;              /* though its operation's other accesses are not */
    const struct anchor *anchor; /* what its address was computed from, or null */
    pending_list *pending;       /* where it waits to be completed, if it is asynchronous; else null */
    uint32_t group;              /* as in struct pending_access */
};

/* Where an access lies in the shadow of its memory. */
struct shadow_place {
    struct shadow_words words;
    uint32_t offset;     /* of the access's first byte, from the start of `words` */
    const uint8_t *data; /* that byte itself; null in local memory */
    bool starts_uninitialised;
    /* Other lanes that keep between these offsets are in bounds too, and need only be compared with the words there. */
    uint32_t safe_start, safe_end;
};

/* What the address in an operation's first input was computed from, or null. */
static inline const struct anchor *anchor_of_address(const struct op *op)
{
    return op->notes ? op->notes->address : NULL;
}

/* One lane's part of the access that the step's warp is about to make. */
static inline struct lane_access access_of_lane(const struct checked_step *step, const struct access *warp_access,
                                                unsigned lane)
{
    enum space space = SPACE_LOCAL;
    if (warp_access->global_lanes >> lane & 1)
        space = SPACE_GLOBAL;
    else if (warp_access->shared_lanes >> lane & 1)
        space = SPACE_SHARED;
    return (struct lane_access){.lane = lane,
                                .space = space,
                                .address = warp_access->addresses[lane],
                                .bytes = warp_access->bytes,
                                .reads = step->info->reads,
                                .writes = step->info->writes,
                                .anchor = anchor_of_address(step->op)};
}

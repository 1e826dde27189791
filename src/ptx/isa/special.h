/* The special registers: %tid.x, %clock and the rest. */
#pragma once

#include "exec/warp.h"

struct special_register {
    const char *name, *suffix;
    /* One of the two. */
    uint64_t (*uniform)(struct warp *warp, unsigned axis);
    const uint32_t *(*per_lane)(const struct warp *warp, unsigned axis, uint32_t *scratch);
    unsigned axis;
    bool reads_time;
    uint8_t least_target;
    bool uses_reserved_shared;
};

const struct special_register *special_register_named(struct text name, struct text suffix);

/* The form of an operation that reads the one in its `detail`. */
extern const struct form special_register_form;

/* A warp's next operation, as plug-ins and the text traces see it. */
#pragma once

#include "device/engine/engine.h"
#include "exec/memory/places.h"

#include <heddle/plugin.h>

/* Enough for a plain bulk copy in every lane, or for a tensor copy of 2,016 rows. Any more overwrite the last. */
enum { MOST_STEP_ACCESSES = 2 * WARP_SIZE };

struct shown_step {
    struct heddle_step step;
    char opcode[256];
    struct heddle_access accesses[MOST_STEP_ACCESSES];
    const struct heddle_access *pointers[MOST_STEP_ACCESSES];
};

void show_step(const struct warp *warp, uint64_t cycle, struct shown_step *shown);

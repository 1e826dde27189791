/* Where the operations on textures and surfaces go. Nothing here performs one, or faults. */
#pragma once

#include "exec/memory/access.h"

/* Gives the reads that an OP_texture_fetch is about to make for the lanes of `mask`, one for each corner of its
 * footprint, and returns how many. */
unsigned texture_accesses(const struct warp *warp, const struct op *op, uint32_t mask, struct access *rounds);

/* Gives the one access that an operation on a surface is about to make for the lanes of `mask`, and returns 1. */
unsigned surface_accesses(const struct warp *warp, const struct op *op, uint32_t mask, struct access *rounds);

/* Finds places in the memory that a program has registered. The quick translations know only the context's own pages,
 * so `locate_each` tries these when they fail. */
#pragma once

#include "exec/memory/places.h"

/* Locates a whole warp's access to one address of registered memory, or to consecutive ones. False for any other. */
bool locate_registered_regular(const struct warp *warp, const struct op *op, unsigned bytes, bool writes,
                               struct places *places);

/* Fills `places->lane` for the lanes that go to registered memory. Returns those lanes. */
uint32_t locate_registered_lanes(const struct warp *warp, const struct op *op, uint32_t mask, unsigned bytes,
                                 bool writes, struct places *places);

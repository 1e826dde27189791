/* The accesses to memory that an operation is about to make, for models of the memory system and for tools. */
#pragma once

#include "exec/memory/places.h"

/* Gives the accesses of a running warp's next operation, whatever its opcode, and returns how many there are. Most
 * operations make one, with an address for each lane; a texture fetch or a load of a fragment makes several. There are
 * none for an operation that does not touch memory. A bulk copy's rows come from exec/ops/memory/bulk.h instead. */
unsigned warp_next_accesses(const struct warp *warp, struct access rounds[MAX_ACCESS_ROUNDS]);

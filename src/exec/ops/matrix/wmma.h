/* Where wmma's loads and stores of fragments go. */
#pragma once

#include "exec/memory/access.h"

/* Gives the accesses that an OP_load_fragment or an OP_store_fragment is about to make, and returns how many. Each
 * "lane" of one is a piece of up to 16 bytes of the matrix. */
unsigned fragment_accesses(const struct warp *warp, const struct op *op, struct access *rounds);

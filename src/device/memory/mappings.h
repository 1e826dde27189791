/* Pages that a program maps by itself, with CUDA's virtual memory management (cuMemMap and its relatives). They move
 * between backing memory and reserved addresses, may be seen at several addresses at once, and may be read-only. Every
 * range of addresses here must be whole pages, within one allocation of those two kinds. */
#pragma once

#include "device/memory/pages.h"

/* Moves pages, with their contents. All of `from` must be mapped, and none of `to`. */
enum status mappings_move(struct memory *memory, uint64_t to, struct stretch from);

/* Makes the pages of `from` appear at `to` as well. All of `from` must be mapped, and none of `to`. */
enum status mappings_alias(struct memory *memory, uint64_t to, struct stretch from);

/* Unmaps pages that all have aliases. */
enum status mappings_drop_alias(struct memory *memory, struct stretch pages);

/* Sets whether kernels and copies may write mapped pages. */
enum status mappings_protect(struct memory *memory, struct stretch pages, bool is_read_only);

/* Makes a page that is not mapped an alias of one that is. False if the host refuses. */
bool mappings_alias_page(struct memory *memory, uint64_t to, uint64_t from);

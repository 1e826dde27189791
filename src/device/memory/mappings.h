/* Pages that a program maps by itself. They move between backing memory and reserved addresses, may be seen at several
 * addresses at once, and may be read-only. Every stretch here is whole pages, within one range of those two kinds. */
#pragma once

#include "device/memory/memory.h"

/* Moves pages, with their contents. All of `from` must have pages, and none of `to`. */
enum status mappings_move(struct memory *memory, uint64_t to, struct stretch from);

/* The same, but they stay at `from` too. */
enum status mappings_alias(struct memory *memory, uint64_t to, struct stretch from);

/* Unmaps pages that all have aliases. */
enum status mappings_drop_alias(struct memory *memory, struct stretch stretch);

/* Sets whether kernels and copies may write mapped pages. */
enum status mappings_protect(struct memory *memory, struct stretch stretch, bool is_read_only);

/* Makes a page that is not mapped an alias of one that is. False if the host refuses. */
bool mappings_alias_page(struct memory *memory, uint64_t to, uint64_t from);

/* The lowest of a page's aliases, which may be itself. */
uint64_t mappings_first_alias(const struct memory *memory, uint64_t page);

/* Whether a page has had aliases, so that the host's memory behind it is not private. */
static inline bool mappings_page_is_shared(const struct memory *memory, uint64_t page)
{
    return memory->next_alias && memory->next_alias[page];
}

/* For a page that is about to be unmapped. Returns whether an alias still uses its frame. */
bool mappings_forget_page(struct memory *memory, uint64_t page);

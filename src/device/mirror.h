/* Device memory whose data lies in a platform's memory. The executor needs a context's pages side by side in the host's
 * memory, so it goes on working on those, as a copy. They are merged with the platform's before they are used and after
 * they are written: a byte that the GPU has changed since the last merge goes out, and every other comes in. */
#pragma once

#include "exec/launch.h"

struct mirror;

/* It takes no simulated time. A failure is for the platform to report. */
typedef bool mirror_access(void *platform, bool writes, uint64_t address, void *data, size_t bytes);

/* Physical address 0 is the platform's `base`. Null when out of memory. */
struct mirror *mirror_create(uint64_t base, uint64_t bytes, mirror_access *access, void *platform);
void mirror_destroy(struct mirror *mirror);

/* A physical page has been given out, has moved, or with null has been returned. The mirror may be null. */
void mirror_place_page(struct mirror *mirror, uint32_t page, uint8_t *copy);

/* Merges bytes that are about to be used; if they may be written, so does every flush until one forgets them. The first
 * takes physical addresses within one page, the second a context's. */
void mirror_touch(struct mirror *mirror, uint64_t physical, uint64_t bytes, bool may_write);
void mirror_touch_addresses(struct mirror *mirror, const struct address_space *space, uint64_t address, uint64_t bytes);
void mirror_flush(struct mirror *mirror, bool forgets);
void mirror_merge_all(struct mirror *mirror);

/* A paused mirror ignores touches, since they may then come from threads that must not call the platform. */
void mirror_pause(struct mirror *mirror, bool is_paused);

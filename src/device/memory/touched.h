/* Memory that nothing has touched reads as zeros and costs the host nothing. These functions keep it so, which lets a
 * program allocate far more than the host has. */
#pragma once

#include "device/memory/memory.h"

/* Is shown a piece of memory that lies within one page, and the host's view of it. */
typedef void touched_visitor(void *closure, struct stretch piece, uint8_t *host);

/* Visits, in order, every mapped piece of these bytes that may hold anything but zeros. */
void memory_visit_touched(const struct memory *memory, struct stretch bytes, touched_visitor *visit, void *closure);

/* Zeroes mapped bytes, writing only where they are not zero yet. */
void memory_clear(const struct memory *memory, struct stretch bytes);

/* Tells the host that all of these bytes are about to be written, so that huge pages would waste nothing. */
void memory_expect_dense(const struct memory *memory, struct stretch bytes);

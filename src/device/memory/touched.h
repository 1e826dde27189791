/* Memory that nothing has touched reads as zeros and costs the host nothing. These functions keep it so. */
#pragma once

#include "device/memory/memory.h"

/* Is shown a piece of memory that lies within one page. */
typedef void touched_visitor(void *listener, struct stretch stretch, uint8_t *host);

/* Visits, in order, every mapped piece of a stretch that may hold anything but zeros. */
void memory_visit_touched(const struct memory *memory, struct stretch stretch, touched_visitor *visit, void *listener);

/* Zeroes mapped bytes, writing only where they are not zero yet. */
void memory_clear(const struct memory *memory, struct stretch stretch);

/* Says that all of these bytes are about to be written, so that huge pages would waste nothing. */
void memory_expect_dense(const struct memory *memory, struct stretch stretch);

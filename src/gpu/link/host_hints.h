/* Hints to the host's cache (base/clocked/hints.h) that the L2 and the DRAM both give. They change no result. */
#pragma once

#include "base/clocked/delay_line.h"
#include "gpu/link/request.h"

/* Hints a whole request, which may be null. */
static inline void hint_request(const void *request)
{
    if (request)
        host_prefetch_bytes(request, sizeof(struct memory_request));
}

/* Hints the entries of a delay line that are ready, if any is. */
static inline void hint_ready_entries(const struct delay_line *line, uint64_t cycle)
{
    if (delay_line_next_cycle(line) > cycle)
        return;
    host_prefetch(delay_line_at(line, 0));
    host_prefetch(delay_line_at(line, 2));
}

/* Hints the requests in those entries. A reader that is held up leaves many, and takes only the first few. */
static inline void hint_ready_requests(const struct delay_line *line, uint64_t cycle)
{
    enum { MOST = 3 };
    if (delay_line_next_cycle(line) > cycle)
        return;
    for (uint32_t i = 0; i < MIN(line->tail - line->head, MOST) && delay_line_at(line, i)->ready_cycle <= cycle; i++)
        host_prefetch_bytes(delay_line_at(line, i)->item, sizeof(struct memory_request));
}

/* Hints to the host's cache (base/host/cache_hints.h) that the L2 and the DRAM both give. They change no result. */
#pragma once

#include "base/clocked/delay_line.h"
#include "gpu/link/request.h"

/* Hints the first bytes of each model that ticks in this cycle, and starts a batch of those models. */
static inline void hint_due_models(const struct clock_domain *domain, size_t bytes, struct hint_batch *models)
{
    models->count = 0;
    FOR_EACH_MEMBER(index, domain->due, domain->words) {
        hint_batch_add(models, domain->models.items[index]);
        host_prefetch_bytes(domain->models.items[index], bytes);
    }
}

/* Hints the requests that are ready in a delay line. A reader that is held up leaves many, and takes only the first
 * few. */
static inline void hint_ready_requests(const struct delay_line *line, uint64_t cycle)
{
    enum { MOST = 3 };
    if (delay_line_next_cycle(line) > cycle)
        return;
    for (uint32_t i = 0; i < MIN(line->tail - line->head, MOST) && delay_line_at(line, i)->ready_cycle <= cycle; i++)
        host_prefetch_bytes(delay_line_at(line, i)->item, sizeof(struct memory_request));
    host_prefetch(delay_line_at(line, MOST));
}

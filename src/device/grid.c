#include "device/engine.h"
#include "ptx/exec/explain.h"

struct cta *grid_take_cta(struct grid *grid, uint64_t *index)
{
    struct cta *cta = grid->spare_ctas;
    if (cta) {
        grid->spare_ctas = cta->next;
    } else if ((cta = cta_create(&grid->launch))) {
        cta->sibling = grid->all_ctas;
        grid->all_ctas = cta;
    } else {
        grid->stopped = true;
        grid->fault = FAULT_HOST_MEMORY;
        error_write(&grid->message, "the host has no memory for another CTA");
        return NULL;
    }
    *index = grid->ctas_started++;
    grid->ctas_resident++;
    return cta;
}

void grid_check_cta(struct cta *cta)
{
    struct grid *grid = grid_of(cta);
    if (grid->stopped || (!cta->fault && (cta->running_warps || !cta->live_warps)))
        return;
    grid->stopped = true;
    grid->fault = cta->fault ? cta->fault : FAULT_DEADLOCK;
    (cta->fault ? cta_explain_fault : cta_explain_deadlock)(cta, &grid->message);
}

void cta_count_into(const struct cta *cta, struct counters *counters)
{
    for (uint32_t i = 0; i < cta->launch->warps_per_cta; i++) {
        counters->warp_instructions += cta->warps[i].warp_instructions;
        counters->thread_instructions += cta->warps[i].thread_instructions;
    }
    counters->ctas++;
}

void grid_retire_cta(struct cta *cta)
{
    struct grid *grid = grid_of(cta);
    grid_check_cta(cta);
    cta_count_into(cta, &grid->record->counters);
    grid->ctas_resident--;
    grid->retired_a_cta = true;
    cta->live_warps = 0;
    cta->next = grid->spare_ctas;
    grid->spare_ctas = cta;
}

void grid_free_ctas(struct grid *grid)
{
    while (grid->all_ctas) {
        struct cta *cta = grid->all_ctas;
        grid->all_ctas = cta->sibling;
        cta_destroy(cta);
    }
}

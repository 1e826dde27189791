/* The life of a CTA and its warps. */
#include "exec/warp.h"

#include "exec/call.h"
#include "exec/cluster.h"

#include <stdio.h>
#include <stdlib.h>

bool launch_prepare(struct launch *launch)
{
    struct extent block = launch->block, at = {0, 0, 0};
    launch->warps_per_cta = (uint32_t)ceil_div(extent_volume(block), WARP_SIZE);
    uint64_t cluster_ctas = extent_volume(launch_cluster_extent(launch));
    if (cluster_ctas - 1 >= MAX_CLUSTER_CTAS)
        return false;
    launch->cluster_ctas = (uint32_t)cluster_ctas;
    launch->shared_bytes = launch->kernel->dynamic_shared_start + launch->dynamic_shared_bytes;
    launch->thread_positions = malloc(launch->warps_per_cta * sizeof *launch->thread_positions);
    if (!launch->thread_positions)
        return false;
    for (uint32_t thread = 0; thread < launch->warps_per_cta * WARP_SIZE; thread++) {
        uint32_t(*position)[WARP_SIZE] = launch->thread_positions[thread / WARP_SIZE];
        position[0][thread % WARP_SIZE] = at.x;
        position[1][thread % WARP_SIZE] = at.y;
        position[2][thread % WARP_SIZE] = at.z;
        if (++at.x < block.x)
            continue;
        at.x = 0;
        at.y = at.y + 1 < block.y ? at.y + 1 : 0;
        at.z += at.y == 0;
    }
    return true;
}

void launch_release(struct launch *launch)
{
    free(launch->thread_positions);
    launch->thread_positions = NULL;
}

struct cta *cta_create(const struct launch *launch)
{
    size_t scalar_bytes = launch->kernel->most_frame_slots * sizeof(uint64_t);
    size_t shared_start = sizeof(struct cta) + launch->warps_per_cta * (sizeof(struct warp) + scalar_bytes);
    uint32_t shared_limit = (uint32_t)round_up(launch->shared_bytes, launch->hardware->sm.shared.granule_bytes);
    if (launch->kernel->uses_reserved_shared)
        shared_limit = (uint32_t)round_up(shared_limit, 16) + RESERVED_SHARED_BYTES;
    struct cta *cta = calloc(1, shared_start + HOST_LINE_BYTES + shared_limit);
    if (!cta)
        return NULL;
    cta->launch = launch;
    cta->cluster[0] = cta;
    cta->shared = (uint8_t *)cta + shared_start + -((uintptr_t)cta + shared_start) % HOST_LINE_BYTES;
    cta->shared_limit = shared_limit;
    const struct routine *routine = launch->kernel->routines.items[0];
    for (uint32_t i = 0; i < launch->warps_per_cta; i++) {
        struct warp *warp = &cta->warps[i];
        warp->cta = cta;
        warp->index = (uint8_t)i;
        warp->hardware_slot = i;
        warp->code = launch->kernel->ops.items;
        warp->scalars = (uint64_t *)((uint8_t *)&cta->warps[launch->warps_per_cta] + i * scalar_bytes);
        warp->files[FILE_CONSTANTS] = launch->kernel->constants;
        if (!warp_reserve(warp, MAX(routine->frame_slots, 1), routine->frame_bytes)) {
            cta_destroy(cta);
            return NULL;
        }
    }
    return cta;
}

void cta_destroy(struct cta *cta)
{
    for (uint32_t i = 0; i < cta->launch->warps_per_cta; i++) {
        free(cta->warps[i].registers);
        free(cta->warps[i].local);
    }
    free(cta);
}

void cta_start(struct cta *cta, uint64_t index_in_grid, uint64_t cycle)
{
    const struct launch *launch = cta->launch;
    cta->index_in_grid = index_in_grid;
    cta->position = extent_position(launch->grid, index_in_grid);
    cta->live_warps = cta->running_warps = (uint32_t)low_bits(launch->warps_per_cta);
    memset(cta->barriers, 0, sizeof cta->barriers);
    for (uint32_t i = 0; i < launch->warps_per_cta; i++) {
        struct warp *warp = &cta->warps[i];
        warp->next = warp->code;
        warp->stop_at = NULL;
        warp->holds_scalars = false;
        warp->frame = 0;
        warp->files[FILE_FRAME] = warp->registers;
        warp->active = warp->live = (uint32_t)low_bits(extent_volume(launch->block) - (uint64_t)i * WARP_SIZE);
        warp->path_count = warp->join_count = 0;
        warp->warp_instructions = warp->thread_instructions = 0;
        warp->clock_base = cycle;
        warp->cluster_arrivals = warp->products.issued = warp->products.groups = 0;
        warp->progress = (struct progress){.changed_something = true};
        if (launch->kernel->has_stack)
            FOR_EACH_LANE(lane) {
                frame_slot(warp, SLOT_FRAME_BASE)[lane] = 0;
                frame_slot(warp, SLOT_STACK_TOP)[lane] = launch->kernel->routines.items[0]->frame_bytes;
            }
    }
}

void warp_fault(struct warp *warp, const struct op *op, unsigned lane, enum fault_kind kind, const char *format, ...)
{
    struct cta *cta = warp->cta;
    warp->interrupted = true;
    if (cta->fault)
        return;
    cta->fault = kind;
    cta->fault_detail.op = op;
    cta->fault_detail.thread = warp->index * WARP_SIZE + lane;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cta->fault_detail.text, sizeof cta->fault_detail.text, format, arguments);
    va_end(arguments);
}

#define DEFINE_RUN(name, attributes)               \
    attributes static void name(struct warp *warp) \
    {                                              \
        while (!warp->interrupted)                 \
            warp_step(warp);                       \
    }
DEFINE_RUN(run_portable, )
DEFINE_RUN(run_avx2, TARGET_AVX2)
DEFINE_RUN(run_avx512, TARGET_AVX512)

void warp_run(struct warp *warp)
{
    static void (*const runs[SIMD_LEVELS])(struct warp *) = {run_portable, run_avx2, run_avx512};
    warp->interrupted = false;
    warp->progress.spinning = false;
    runs[warp->cta->launch->kernel->simd](warp);
}

void warp_run_observed(struct warp *warp, void (*observe)(void *observer, const struct warp *warp), void *observer)
{
    warp->interrupted = false;
    warp->progress.spinning = false;
    while (!warp->interrupted) {
        observe(observer, warp);
        warp_step(warp);
    }
}

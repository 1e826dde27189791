#include "gpu/sm/sm.h"

/* Memory first, so that a reply can let its warp be scheduled in the cycle of its arrival. */
static void tick(struct clocked *clocked, uint64_t cycle)
{
    struct sm *sm = (struct sm *)clocked;
    if (lsu_has_work(&sm->lsu))
        lsu_step(sm, cycle);
    issue_step(sm, cycle);
}

/* Stores and atomics take effect here, in the order of the SMs, so that no SM sees another's in the same cycle. */
static void commit(struct clocked *clocked, uint64_t cycle)
{
    struct sm *sm = (struct sm *)clocked;
    for (unsigned i = 0; i < sm->deferred_count; i++)
        issue_perform(sm, sm->deferred[i], cycle);
    sm->deferred_count = 0;
    if (sm->lsu.travelling_jobs.first)
        bulk_commit(sm, cycle);
    if (sm->has_cta_to_review)
        sm_review_ctas(sm);
}

void sm_environment_init(struct sm_environment *environment, struct arena *arena)
{
    const struct sm_config *config = &environment->hardware->sm;
    uint16_t *interval = environment->pipe_interval;
    for (int unit = 0; unit < ARITHMETIC_UNITS; unit++)
        interval[unit] = (uint16_t)ceil_div(WARP_SIZE, config->units[unit].lanes);
    interval[UNIT_FP64] *= config->fp64_sharers;
    interval[PIPE_MULTIPLY] = MAX(interval[UNIT_INT], interval[UNIT_FP32]);
    interval[PIPE_LSU] = (uint16_t)ceil_div(WARP_SIZE, config->lsu.lanes);
    interval[PIPE_CONTROL] = 1;
    environment->sub_core_bits = 1;
    while (environment->sub_core_bits * config->sub_cores < config->max_warps)
        environment->sub_core_bits *= 2;
    environment->warp_set_words = (uint32_t)bitset_words(environment->sub_core_bits * config->sub_cores);
    environment->wheel_spoke_words = config->count * environment->warp_set_words;
    environment->wheel = ARENA_NEW(arena, uint64_t, ISSUE_WHEEL_CYCLES * environment->wheel_spoke_words);
    environment->sub_cores = ARENA_NEW(arena, struct sub_core, config->count * config->sub_cores);
    environment->wanting = ARENA_NEW(arena, uint64_t, environment->wheel_spoke_words);
    environment->warps = ARENA_NEW(arena, struct resident_warp,
                                   config->count * config->sub_cores * ceil_div(config->max_warps, config->sub_cores));
    lsu_environment_init(environment, arena);
}

static void init_sub_cores(struct sm *sm, struct arena *arena)
{
    const struct sm_config *config = sm->config;
    for (uint32_t index = 0; index < config->sub_cores; index++) {
        struct sub_core *sub_core = &sm->sub_cores[index];
        uint64_t slots = config->max_warps / config->sub_cores + (index < config->max_warps % config->sub_cores);
        sub_core->index = index;
        sub_core->scheduler_state = arena_array(arena, 1, sm->environment->policies.warp_scheduler->state_size);
        sub_core->all_slots = sub_core->free_slots = low_bits(slots);
        sub_core->free_registers = config->registers / config->sub_cores;
        sub_core->warps = &sm->environment->warps[sub_core - sm->environment->sub_cores];
        sub_core->slot_stride = config->count * config->sub_cores;
    }
}

void sm_init(struct sm *sm, struct arena *arena, struct sm_environment *environment, uint32_t index, uint32_t endpoint,
             struct port *to_network)
{
    const struct sm_config *config = &environment->hardware->sm;
    *sm = (struct sm){.clocked = {.kind = "sm", .tick = tick, .commit = commit},
                      .environment = environment,
                      .config = config,
                      .index = index,
                      .endpoint = endpoint,
                      .partition = partition_of_sm(environment->hardware, index),
                      .sub_cores = &environment->sub_cores[index * config->sub_cores],
                      .wheel = &environment->wheel[(size_t)index * environment->warp_set_words],
                      .wanting = &environment->wanting[(size_t)index * environment->warp_set_words],
                      .deferred = ARENA_NEW(arena, struct resident_warp *, config->sub_cores),
                      .ctas = ARENA_NEW(arena, struct resident_cta, config->max_ctas)};
    init_sub_cores(sm, arena);
    lsu_init(sm, arena, to_network);
    fetch_init(sm, arena);
}

/* Builds the models and wires them together. */
#include "gpu/gpu.h"

#include "gpu/dispatcher.h"
#include "gpu/memory/external.h"
#include "gpu/memory/l2.h"
#include "gpu/warming.h"

#include <stdlib.h>

struct gpu {
    struct arena arena;
    struct network_plan network;
    struct network *requests, *replies;
    struct clock_domain domains[DOMAIN_COUNT];
    struct dispatcher dispatcher;
    struct l2_slice *slices;
};

static bool plan(const struct hardware *hardware, struct policies *policies, struct network_plan *network,
                 struct error *error)
{
    return network_plan(hardware, true, network, error) && policies_find(hardware, policies, error);
}

bool gpu_check(const struct hardware *hardware, struct error *error)
{
    struct policies policies;
    struct network_plan network;
    bool is_possible = plan(hardware, &policies, &network, error);
    network_plan_free(&network);
    return is_possible;
}

static struct dram_controller *build_dram(struct gpu *gpu, const struct sm_environment *environment)
{
    const struct dram_config *config = &environment->hardware->dram;
    struct dram_controller *controllers = ARENA_NEW(&gpu->arena, struct dram_controller, config->channels);
    for (uint64_t i = 0; i < config->channels; i++) {
        dram_init(&controllers[i], &gpu->arena, config, &environment->policies);
        clock_add(&gpu->domains[DOMAIN_DRAM], &gpu->arena, &controllers[i].clocked);
    }
    return controllers;
}

static bool is_slice(const struct hardware *hardware, uint32_t endpoint)
{
    return slices_before(hardware, endpoint + 1) > slices_before(hardware, endpoint);
}

static struct sm *build_endpoints(struct gpu *gpu, const struct network_plan *network)
{
    struct arena *arena = &gpu->arena;
    struct sm_environment *environment = &gpu->dispatcher.environment;
    const struct hardware *hardware = environment->hardware;
    struct network *requests = network_create(network, arena, &gpu->domains[DOMAIN_NOC]);
    struct network *replies = network_create(network, arena, &gpu->domains[DOMAIN_NOC]);
    gpu->requests = requests;
    gpu->replies = replies;
    struct dram_controller *controllers = build_dram(gpu, environment);
    struct sm *sms = ARENA_NEW(arena, struct sm, hardware->sm.count);
    uint32_t *slice_endpoints = ARENA_NEW(arena, uint32_t, hardware->l2.slices);
    environment->slice_endpoints = slice_endpoints;
    gpu->slices = ARENA_NEW(arena, struct l2_slice, hardware->l2.slices);
    for (uint32_t endpoint = 0; endpoint < network->graph.endpoints; endpoint++) {
        uint32_t index = slices_before(hardware, endpoint);
        if (!is_slice(hardware, endpoint))
            continue;
        l2_init(gpu->slices, index, arena, hardware, &environment->policies, controllers,
                network_connect_sender(replies, endpoint, &gpu->slices[index].clocked));
        network_connect_receiver(requests, endpoint, &gpu->slices[index].requests);
        clock_add(&gpu->domains[DOMAIN_L2], arena, &gpu->slices[index].clocked);
        slice_endpoints[index] = endpoint;
    }
    /* The SMs come last, and together, so that those that get no work take none of the host's pages. */
    sm_environment_init(environment, arena);
    for (uint32_t endpoint = 0; endpoint < network->graph.endpoints; endpoint++) {
        uint32_t index = endpoint - slices_before(hardware, endpoint);
        if (is_slice(hardware, endpoint))
            continue;
        sm_init(&sms[index], arena, environment, index, endpoint,
                network_connect_sender(requests, endpoint, &sms[index].clocked));
        network_connect_receiver(replies, endpoint, &sms[index].lsu.replies);
    }
    for (uint64_t index = 0; index < hardware->sm.count; index++)
        clock_add(&gpu->domains[DOMAIN_SM], arena, &sms[index].clocked);
    return sms;
}

/* Whether the networks, the L2 and the DRAM had all gone to sleep before the SMs' present edge. */
static bool memory_system_is_idle(const struct gpu *gpu)
{
    for (int i = DOMAIN_NOC; i < DOMAIN_COUNT; i++)
        if (gpu->domains[i].next_cycle != NEVER || gpu->domains[i].now_ps >= gpu->domains[DOMAIN_SM].now_ps)
            return false;
    return true;
}

/* A kernel that finds the GPU idle must take the same cycles whenever it was launched. So all the clocks have an edge
 * just before its first CTA starts, refresh is in a fixed phase, and the networks' arbiters are as they were at first.
 *
 * The memory system's clocks also skip ahead, past any timing that still holds in a bank or a channel. They land on a
 * multiple of RATIO_ONE, where a router with a fractional speedup is in its first phase. */
static void restart_if_idle(struct dispatcher *dispatcher, uint64_t cycle)
{
    enum { SKIPPED_CYCLES = 1000000 };
    struct gpu *gpu = CONTAINER_OF(dispatcher, struct gpu, dispatcher);
    if (!memory_system_is_idle(gpu))
        return;
    uint64_t start_cycle = cycle - 1;
    uint64_t start_ps = cycle_to_ps(start_cycle, gpu->domains[DOMAIN_SM].hertz);
    clock_restart(&gpu->domains[DOMAIN_SM], start_cycle, start_ps);
    for (int i = DOMAIN_NOC; i < DOMAIN_COUNT; i++)
        clock_restart(&gpu->domains[i], round_up(gpu->domains[i].cycle + SKIPPED_CYCLES, RATIO_ONE), start_ps);
    FOR_EACH_ITEM(model, &gpu->domains[DOMAIN_DRAM].models)
        dram_restart((struct dram_controller *)*model, gpu->domains[DOMAIN_DRAM].origin_cycle);
    gpu->network.router_kind->restart(gpu->requests);
    gpu->network.router_kind->restart(gpu->replies);
}

static bool build(struct gpu *gpu, const struct hardware *hardware, struct grid *const *grids, bool *grid_is_done,
                  struct error *error)
{
    if (!plan(hardware, &gpu->dispatcher.environment.policies, &gpu->network, error))
        return false;
    struct escape escape = {.error = error};
    if (setjmp(escape.target))
        return false;
    gpu->arena = (struct arena){&escape, .wants_huge_pages = true};
    gpu->dispatcher.environment.hardware = hardware;
    clock_init(&gpu->domains[DOMAIN_SM], "sm", hardware->sm.hertz);
    clock_init(&gpu->domains[DOMAIN_NOC], "noc", hardware->noc.hertz);
    clock_init(&gpu->domains[DOMAIN_L2], "l2", hardware->l2.hertz);
    clock_init(&gpu->domains[DOMAIN_DRAM], "dram", hardware->dram.hertz);
    gpu->domains[DOMAIN_SM].hint_host_cache = sms_prefetch;
    gpu->domains[DOMAIN_L2].hint_host_cache = l2_prefetch;
    gpu->domains[DOMAIN_DRAM].hint_host_cache = dram_prefetch;
    dispatcher_init(&gpu->dispatcher, &gpu->arena, build_endpoints(gpu, &gpu->network), grids, grid_is_done);
    gpu->dispatcher.on_lone_start = restart_if_idle;
    clock_add(&gpu->domains[DOMAIN_SM], &gpu->arena, &gpu->dispatcher.clocked);
    for (int i = 0; i < DOMAIN_COUNT; i++)
        clock_seal(&gpu->domains[i], &gpu->arena);
    gpu->arena.escape = NULL;
    return true;
}

struct gpu *gpu_create(const struct hardware *hardware, struct grid *const *grids, bool *grid_is_done,
                       struct error *error)
{
    error_write(error, "out of memory");
    struct gpu *gpu = calloc(1, sizeof *gpu);
    if (gpu && build(gpu, hardware, grids, grid_is_done, error))
        return gpu;
    gpu_destroy(gpu);
    return NULL;
}

void gpu_destroy(struct gpu *gpu)
{
    if (!gpu)
        return;
    decoded_grids_free(&gpu->dispatcher.environment.decoded_grids);
    network_plan_free(&gpu->network);
    arena_free(&gpu->arena);
    free(gpu);
}

void gpu_use_external_memory(struct gpu *gpu, struct external_memory *external, struct mirror *mirror)
{
    gpu->dispatcher.environment.mirror = mirror;
    FOR_EACH_ITEM(model, &gpu->domains[DOMAIN_DRAM].models)
        external_attach(external, (struct dram_controller *)*model);
}

static void after_edge(void *listener, const struct clock_domain *domain)
{
    struct gpu *gpu = listener;
    TELL_OBSERVERS(gpu->dispatcher.environment.observers, on_edge, gpu->domains, (size_t)(domain - gpu->domains));
}

void gpu_observe(struct gpu *gpu, struct observer *observers)
{
    gpu->dispatcher.environment.observers = observers;
    for (int i = 0; i < DOMAIN_COUNT && observers; i++) {
        gpu->domains[i].after_edge = after_edge;
        gpu->domains[i].listener = gpu;
    }
}

struct network_loads gpu_network_loads(const struct gpu *gpu)
{
    return (struct network_loads){gpu->dispatcher.environment.hardware, &gpu->network.graph, gpu->requests,
                                  gpu->replies};
}

struct clock_domain *gpu_domains(struct gpu *gpu)
{
    return gpu->domains;
}

void gpu_notice_grids(struct gpu *gpu, uint64_t now_ps)
{
    gpu->dispatcher.grids_changed = true;
    clocked_wake_after(&gpu->dispatcher.clocked, now_ps);
}

bool gpu_has_room_for(const struct gpu *gpu, const struct grid *grid)
{
    return grid_has_waiting_ctas(grid) && dispatcher_has_room_for(&gpu->dispatcher, grid);
}

void gpu_warm(struct gpu *gpu, const struct warp *warp)
{
    warm_slices(gpu->slices, warp);
}

void gpu_take_copy(struct gpu *gpu, const struct address_space *memory, uint64_t address, uint64_t bytes)
{
    warm_with_copy(gpu->slices, memory, address, bytes);
}

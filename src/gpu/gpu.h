/* The timing model of a whole GPU: its SMs, networks, L2 slices and memory controllers, in their clock domains, and the
 * dispatcher that gives CTAs to the SMs. Something above must drive the clocks. */
#pragma once

#include "base/clocked/clock.h"
#include "device/engine/engine.h"

enum { DOMAIN_SM, DOMAIN_NOC, DOMAIN_L2, DOMAIN_DRAM, DOMAIN_COUNT };

struct external_memory;
struct gpu;
struct mirror;

/* Checks what `hardware_check` cannot: the names of policies, and that the network holds its endpoints. */
bool gpu_check(const struct hardware *hardware, struct error *error);

/* The GPU runs the grids of the list at `grids`, and sets `*grid_is_done` at the end of a cycle in which one is. */
struct gpu *gpu_create(const struct hardware *hardware, struct grid *const *grids, bool *grid_is_done,
                       struct error *error);
void gpu_destroy(struct gpu *gpu);

/* Before its first cycle: the time of its memory is then that of the one, and the data that of the other. */
void gpu_use_external_memory(struct gpu *gpu, struct external_memory *external, struct mirror *mirror);

/* Before its first cycle too. */
void gpu_observe(struct gpu *gpu, struct observer *observers);

struct clock_domain *gpu_domains(struct gpu *gpu);

struct network_loads {
    const struct hardware *hardware;
    const struct graph *graph;
    const struct network *requests, *replies;
};

struct network_loads gpu_network_loads(const struct gpu *gpu);

/* A grid has joined the list, or has been stopped. */
void gpu_notice_grids(struct gpu *gpu, uint64_t now_ps);
bool gpu_has_room_for(const struct gpu *gpu, const struct grid *grid);

/* For an idle GPU, and a warp that runs elsewhere: see warming.h. */
void gpu_warm(struct gpu *gpu, const struct warp *warp);
void gpu_take_copy(struct gpu *gpu, const struct address_space *memory, uint64_t address, uint64_t bytes);

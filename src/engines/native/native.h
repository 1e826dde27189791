/* Kernels on the host's own GPU. An offload is the hook client that decides which launches go there, and it owns the
 * card. The system owns the offload. docs/guides/native.md has the behaviour. */
#pragma once

#include "device/queues/work.h"
#include "engines/native/card.h"

struct offload_options {
    bool is_for_trials;       /* another client picks the launches, and the CPU's results are the ones that count */
    bool counts_instructions; /* kernels are rewritten to count theirs */
    bool steps_are_observed;  /* so no launch can leave the CPU, except for a trial */
};

struct offload {
    struct hooks hooks;
    struct offload_options options;
    struct system *system;
    struct card *card;
    struct engine *engine; /* the system's GPU owns it */
};

/* Opens the host's GPU, and adds an offload to a system, before the clients that choose other engines. Null on failure.
 */
struct offload *offload_attach(struct system *system, struct offload_options options, struct error *error);

/* The native engine, if a launch is to run on the card; else null, and its record says why if the user would ask. If
 * the simulated GPU has drained, the launch has then been started on the card, so the caller must choose that engine.
 */
struct engine *offload_choose_engine(struct offload *offload, struct kernel_launch *launch);

/* Makes an offload's engine. Null when out of memory. */
struct engine *native_engine_create(const struct offload *offload);

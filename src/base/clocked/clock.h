/* Clock domains, and the clocked models that sleep in them.
 *
 * A domain counts whole cycles and knows which of its models want a tick in which cycle. It does not run them: a
 * driver does (src/sc), through `clock_begin_cycle` and `clock_end_cycle`. A tick with nothing to do must be harmless,
 * and each tick asks for the next one that its state needs. */
#pragma once

#include "base/arena.h"

struct clocked {
    const char *kind; /* "sm", "router", ... */
    /* Runs at the clock's edge, in any order with other ticks. It changes nothing that they can see in this cycle. */
    void (*tick)(struct clocked *model, uint64_t cycle);
    /* Runs after all ticks of the cycle, in the models' order, if the tick called `clocked_request_commit`. */
    void (*commit)(struct clocked *model, uint64_t cycle);
    struct clock_domain *domain;
    uint32_t index;
};

enum { CLOCK_WHEEL_CYCLES = 256, CLOCK_LONGEST_SLEEP_CYCLES = CLOCK_WHEEL_CYCLES - 2 };

struct clock_domain {
    const char *name;
    uint64_t hertz;
    uint64_t origin_cycle, origin_ps; /* an edge, from which the later ones are counted */
    uint64_t cycle, now_ps;           /* of the latest edge that ticked */
    uint64_t next_cycle;              /* the earliest that a model has asked for, or NEVER */
    bool in_cycle;
    LIST(struct clocked *) models;

    /* Tells the driver that `next_cycle` has moved, outside a cycle. */
    void (*reschedule)(void *driver);
    void *driver;
    /* Optional: hears of the end of each cycle. */
    void (*after_edge)(void *listener, const struct clock_domain *domain);
    void *listener;
    /* Optional: gives the host's cache hints for the ticks of the models that are `due` (base/host/cache_hints.h). */
    void (*prefetch)(const struct clock_domain *domain);

    size_t words;
    uint64_t *wheel, *due, *committing; /* sets of models; the wheel has one for each coming cycle */
    uint64_t wheel_used[CLOCK_WHEEL_CYCLES / 64];
    uint64_t asked_ps, cycle_after_asked;
};

void clock_init(struct clock_domain *domain, const char *name, uint64_t hertz);
void clock_add(struct clock_domain *domain, struct arena *arena, struct clocked *model);
/* Call once, when all models have been added. */
void clock_seal(struct clock_domain *domain, struct arena *arena);

uint64_t cycle_to_ps(uint64_t cycle, uint64_t hertz);
/* The latest edge at or before a time. */
uint64_t ps_to_cycle(uint64_t ps, uint64_t hertz);

/* When one of the domain's edges comes, from its origin on. */
uint64_t clock_edge_ps(const struct clock_domain *domain, uint64_t cycle);

/* Moves the domain's origin, and so the phase of all later edges. No edge that it has asked for may move into the past.
 */
void clock_restart(struct clock_domain *domain, uint64_t origin_cycle, uint64_t origin_ps);

/* Moves to `next_cycle`, and returns the set of models to tick, of `words` words. */
const uint64_t *clock_begin_cycle(struct clock_domain *domain, uint64_t now_ps);
void clock_end_cycle(struct clock_domain *domain);

static inline void clocked_mark(struct clocked *model, uint64_t cycle)
{
    struct clock_domain *domain = model->domain;
    size_t spoke = cycle % CLOCK_WHEEL_CYCLES;
    bitset_add(&domain->wheel[spoke * domain->words], model->index);
    bitset_add(domain->wheel_used, spoke);
}

/* Asks for a tick, from inside a cycle of the model's own domain. NEVER asks for none. A far cycle gives an earlier
 * tick, which asks again. */
static inline void clocked_wake_at(struct clocked *model, uint64_t cycle)
{
    uint64_t now = model->domain->cycle;
    if (cycle != NEVER)
        clocked_mark(model, MIN(MAX(cycle, now + 1), now + CLOCK_LONGEST_SLEEP_CYCLES));
}

/* Asks for a tick at the model's first edge after the present time, from anywhere. */
void clocked_wake_after(struct clocked *model, uint64_t now_ps);

static inline void clocked_request_commit(struct clocked *model)
{
    bitset_add(model->domain->committing, model->index);
}

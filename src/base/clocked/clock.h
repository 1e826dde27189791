/* Clock domains, and the clocked models that sleep in them.
 *
 * A domain counts whole cycles and knows which of its models want a tick in which cycle. It does not run them: a
 * driver does (driver.h), through `clock_begin_cycle` and `clock_end_cycle`. A tick with nothing to do must be
 * harmless, and each tick asks for the next one that its state needs.
 *
 * A cycle has three phases: the ticks, in any order; the commits, in the models' order; and the relays' commits. */
#pragma once

#include "base/clocked/hints.h"

/* The first member of a timing component's struct. */
struct clocked {
    const char *kind; /* "sm", "router", ... */
    /* Runs at the clock's edge, in any order with other ticks. It changes nothing that they can see in this cycle.
     * A relay has none: it takes no time, and only passes on in its commit what the cycle's ticks have sent it. */
    void (*tick)(struct clocked *model, uint64_t cycle);
    /* Runs after all ticks of the cycle, if the tick called `clocked_request_commit`. A relay's runs in every cycle. */
    void (*commit)(struct clocked *model, uint64_t cycle);
    struct clock_domain *domain;
    uint32_t index; /* among its domain's models */
};

/* A deputy may take a domain's ticks over from its driver, and have other host threads run them while the driver goes
 * on to the other domains' edges. No result may show that. */
struct clock_deputy {
    /* Called before each edge. False if the run must end first, for something that the previous cycle has done. */
    bool (*before_edge)(struct clock_deputy *deputy);
    /* Called as a cycle begins. True if the deputy runs all its ticks and commits, so that the driver runs none. */
    bool (*take_cycle)(struct clock_deputy *deputy);
    /* Called after a cycle that it has taken. Gives the time at which it needs `catch_up`, or NEVER. */
    uint64_t (*after_cycle)(struct clock_deputy *deputy);
    /* Does what cannot wait for the next edge. Gives the time at which it needs another call, or NEVER. */
    uint64_t (*catch_up)(struct clock_deputy *deputy);
};

enum { CLOCK_WHEEL_CYCLES = 256, CLOCK_LONGEST_SLEEP_CYCLES = CLOCK_WHEEL_CYCLES - 2 };

struct clock_domain {
    const char *name;
    uint64_t hertz;
    uint64_t origin_cycle, origin_ps; /* an edge, from which the later ones are counted */
    uint64_t cycle, now_ps;           /* of the latest edge that ticked */
    uint64_t next_cycle;              /* the earliest that a model has asked for, or NEVER */
    bool in_cycle;                    /* from `clock_begin_cycle` until `clock_end_cycle` */
    LIST(struct clocked *) models;    /* those that tick */
    LIST(struct clocked *) relays;
    bool is_one_process;         /* its models are parts of one component, which a driver may tick as a whole */
    uint64_t ticks;              /* of all its cycles so far */
    struct clock_deputy *deputy; /* or null */

    /* Tells the driver that `next_cycle` has moved, outside a cycle. */
    void (*reschedule)(void *driver);
    void *driver;
    /* Optional: hears of the end of each cycle. */
    void (*after_edge)(void *listener, const struct clock_domain *domain);
    void *listener;
    /* Optional: gives the host's cache hints for the ticks of the models that are `due` (hints.h). */
    hint_function *hint_host_cache;
    struct hint_pipeline hints;

    size_t words;                                 /* in a set of models */
    uint64_t *wheel;                              /* for each coming cycle, the set of models that have asked for it */
    uint64_t *due;                                /* the set that ticks in this cycle */
    uint64_t *committing;                         /* the set that has asked for a commit in this cycle */
    uint64_t wheel_used[CLOCK_WHEEL_CYCLES / 64]; /* the spokes of the wheel whose sets are not empty */
    uint64_t asked_ps, cycle_after_asked;         /* the latest conversion of a time, kept as it takes a division */
};

/* Makes a domain with no models. */
void clock_init(struct clock_domain *domain, const char *name, uint64_t hertz);

/* Adds a model or a relay, whose functions are set, to a domain that is not yet sealed. */
void clock_add(struct clock_domain *domain, struct arena *arena, struct clocked *model);

/* Makes a domain ready to run, with an empty wheel. Call it once, when all models have been added. */
void clock_seal(struct clock_domain *domain, struct arena *arena);

/* The time of a cycle's edge, rounded up, on a clock whose cycle 0 is at time 0. */
uint64_t cycle_to_ps(uint64_t cycle, uint64_t hertz);

/* The latest edge of such a clock at or before a time. */
uint64_t ps_to_cycle(uint64_t ps, uint64_t hertz);

/* When one of the domain's edges comes, from its origin on. */
uint64_t clock_edge_ps(const struct clock_domain *domain, uint64_t cycle);

/* Moves the domain's origin, and so the phase of all later edges. No edge that a model has asked for may move into the
 * past. */
void clock_restart(struct clock_domain *domain, uint64_t origin_cycle, uint64_t origin_ps);

/* For the driver: moves the domain to `next_cycle`, and returns the set of models to tick. Null if the
 * domain's deputy has taken the cycle. */
const uint64_t *clock_begin_cycle(struct clock_domain *domain, uint64_t now_ps);

/* The set of models that have asked for a coming cycle. */
static inline uint64_t *clock_spoke(const struct clock_domain *domain, uint64_t cycle)
{
    return &domain->wheel[cycle % CLOCK_WHEEL_CYCLES * domain->words];
}

/* Makes sure that the driver visits a coming cycle, even if no model asks for it. */
static inline void clock_keep_cycle(struct clock_domain *domain, uint64_t cycle)
{
    bitset_add(domain->wheel_used, cycle % CLOCK_WHEEL_CYCLES);
}

/* Moves all that a set of models have asked for from one domain's wheel to that of another with the same models. */
void clock_move_wakes(struct clock_domain *from, struct clock_domain *to, const uint64_t *models);

/* The first edge after a time. */
uint64_t clock_cycle_after(struct clock_domain *domain, uint64_t now_ps);

/* For the driver, after those ticks: runs the commits and the relays, and finds `next_cycle`. */
void clock_end_cycle(struct clock_domain *domain);

/* Starts to hint, with a function, for a set of models. clock_begin_cycle does so for those that are due. */
static inline void clock_start_hints(struct clock_domain *domain, hint_function *function, const uint64_t *models)
{
    hint_pipeline_start(&domain->hints, function, domain->models.items, models, domain->words);
}

/* For the driver: ticks a model that is due. */
static inline void clocked_tick(struct clocked *model)
{
    hint_pipeline_step(&model->domain->hints, model);
    model->tick(model, model->domain->cycle);
}

/* Whether a model is a relay, and so has a commit but no tick. */
static inline bool clocked_is_relay(const struct clocked *model)
{
    return !model->tick;
}

/* Puts a model on its domain's wheel, for a cycle that the caller knows to be within the wheel's reach. */
static inline void clocked_mark(struct clocked *model, uint64_t cycle)
{
    bitset_add(clock_spoke(model->domain, cycle), model->index);
    clock_keep_cycle(model->domain, cycle);
}

/* Asks for a tick, from inside a cycle of the model's own domain. NEVER asks for none, and a cycle that has come asks
 * for the next. A far cycle gives an earlier tick, which asks again. */
static inline void clocked_wake_at(struct clocked *model, uint64_t cycle)
{
    uint64_t now = model->domain->cycle;
    if (cycle != NEVER)
        clocked_mark(model, MIN(MAX(cycle, now + 1), now + CLOCK_LONGEST_SLEEP_CYCLES));
}

/* Asks for a tick in the next cycle, from inside a cycle of the model's own domain. */
static inline void clocked_wake_next_cycle(struct clocked *model)
{
    clocked_mark(model, model->domain->cycle + 1);
}

/* Asks, from anywhere, for a tick at the model's `edges`-th edge after the present time, and returns that cycle.
 * `edges` is from 1 to CLOCK_LONGEST_SLEEP_CYCLES. */
uint64_t clocked_wake_at_edge(struct clocked *model, uint64_t now_ps, uint32_t edges);

/* Asks, from anywhere, for a tick at the model's first edge after the present time. */
static inline void clocked_wake_after(struct clocked *model, uint64_t now_ps)
{
    clocked_wake_at_edge(model, now_ps, 1);
}

/* Asks, from a tick, for the model's commit at the end of this cycle. */
static inline void clocked_request_commit(struct clocked *model)
{
    bitset_add(model->domain->committing, model->index);
}

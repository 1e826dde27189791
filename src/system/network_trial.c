#include "system/network_trial.h"

/* A network with its traffic, in one clock domain. The arena holds them. */
struct trial {
    struct arena arena;
    struct clock_domain domain;
    struct traffic *traffic;
};

static bool build(struct trial *trial, const struct network_plan *plan, const struct traffic_options *options,
                  struct error *error)
{
    enum { ANY_HERTZ = 1000000000 }; /* the figures are in cycles */
    struct escape escape = {.error = error};
    if (setjmp(escape.target))
        return false;
    trial->arena.escape = &escape;
    clock_init(&trial->domain, "noc", ANY_HERTZ);
    trial->traffic = traffic_create(network_create(plan, &trial->arena, &trial->domain), options);
    clock_seal(&trial->domain, &trial->arena);
    trial->arena.escape = NULL;
    return true;
}

static bool run(struct trial *trial, const struct clock_driver *driver, struct traffic_figures *figures,
                struct error *error)
{
    void *simulation = driver->create(&trial->domain, 1, error);
    if (!simulation)
        return false;
    traffic_start(trial->traffic);
    uint64_t end_ps = driver->run(simulation, NEVER, traffic_is_over(trial->traffic), UINT64_MAX / 2);
    *figures = traffic_figures(trial->traffic);
    driver->destroy(simulation);
    return end_ps != NEVER || error_set(error, "the SystemC kernel has failed");
}

bool network_trial(const struct network_plan *plan, const struct traffic_options *options,
                   const struct clock_driver *driver, struct traffic_figures *figures, struct error *error)
{
    struct trial trial = {0};
    bool has_run = build(&trial, plan, options, error) && run(&trial, driver, figures, error);
    arena_free(&trial.arena);
    return has_run;
}

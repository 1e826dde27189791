#include "system/network_trial.h"

#include "sc/platform.h"

struct trial {
    struct arena arena;
    struct clock_domain domain;
    struct traffic *traffic;
};

static bool build(struct trial *trial, const struct network_plan *plan, const struct traffic_options *options,
                  struct error *error)
{
    enum { ANY_HERTZ = 1000000000 };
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

bool network_trial(const struct network_plan *plan, const struct traffic_options *options,
                   struct traffic_figures *figures, struct error *error)
{
    struct trial trial = {0};
    struct platform *platform =
        build(&trial, plan, options, error) ? platform_create(&trial.domain, 1, false, error) : NULL;
    bool has_run = platform;
    if (platform) {
        traffic_start(trial.traffic);
        has_run = platform_run(platform, NEVER, traffic_is_over(trial.traffic), UINT64_MAX / 2) != NEVER ||
                  error_set(error, "the SystemC kernel has failed");
        *figures = traffic_figures(trial.traffic);
    }
    platform_destroy(platform);
    arena_free(&trial.arena);
    return has_run;
}

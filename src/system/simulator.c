#include "system/simulator.h"

#include "config/plugin.h"
#include "device/lifecycle.h"
#include "engines/functional/functional.h"
#include "engines/native/native.h"
#include "engines/timed/timed_engine.h"
#include "gpu/gpu.h"
#include "gpu/rules.h"
#include "ptx/isa/form.h"
#include "sc/platform.h"
#include "system/paths.h"
#include "tools/capture/capture.h"
#include "tools/check/check.h"
#include "tools/sample/sampling.h"
#include "tools/trace/observing.h"
#include "tools/verify/verify.h"
#include "tools/warm/warming.h"

#include <stdlib.h>
#include <strings.h>

bool simulator_check_hardware(struct hardware *hardware, struct error *error)
{
    return hardware_check_rules(hardware, gpu_rules, error) && plugins_load(hardware, error) &&
           custom_forms_check(hardware, error) && gpu_check(hardware, error);
}

bool simulator_parse_mode(const char *name, bool *is_timed, bool *is_native, struct error *error)
{
    bool names_native = is_native && strcasecmp(name, "native") == 0;
    if (!names_native && strcasecmp(name, "timing") != 0 && strcasecmp(name, "functional") != 0)
        return error_set(error, "mode takes timing%s, not \"%s\"",
                         is_native ? ", functional or native" : " or functional", name);
    *is_timed = strcasecmp(name, "timing") == 0;
    if (is_native)
        *is_native = names_native;
    return true;
}

/* Makes a timed engine with a SystemC platform of its own. */
static struct engine *make_timed(void *self, struct gpu **models, struct error *error)
{
    const struct simulator *simulator = self;
    struct engine *engine =
        timed_engine_create(simulator->system->gpu->hardware, simulator->options.observers,
                            simulator->options.reverses_modules ? &reversed_systemc_driver : &systemc_driver, error);
    if (engine)
        *models = timed_engine_models(engine);
    return engine;
}

static struct engine *make_functional(const struct hardware *hardware, unsigned threads, enum jit_mode jit,
                                      struct error *error)
{
    char module[PATH_MAX];
    find_jit_module(module);
    return functional_engine_create(hardware, threads, jit, module, error);
}

/* Makes the system, whose default engine is the functional one. */
static bool create_system(struct simulator *simulator, const struct hardware *hardware, struct error *error)
{
    const struct simulator_options *options = &simulator->options;
    struct system_options parts = {.hardware = hardware,
                                   .keeps_images = options->keeps_images,
                                   .keeps_accesses = options->checks,
                                   .report = options->report,
                                   .listener = options->listener};
    if (!simd_level_choose(&parts.simd, error))
        return false;
    bool needs_one_thread = options->warms_caches || options->checks || observers_see_steps(options->observers, false);
    struct engine *functional = make_functional(hardware, needs_one_thread ? 1 : options->threads,
                                                options->checks ? JIT_OFF : options->jit, error);
    if (!functional)
        return false;
    simulator->system = system_create(&parts, functional);
    return simulator->system || error_set(error, "out of memory");
}

/* Adds the clients that use the host's GPU, if the run does. */
static bool attach_card(struct simulator *simulator, struct error *error)
{
    const struct simulator_options *options = &simulator->options;
    if (!options->uses_card && !options->verifies)
        return true;
    struct offload_options offload = {.is_for_trials = options->verifies,
                                      .counts_instructions = options->selection.samples,
                                      .steps_are_observed = observers_see_steps(options->observers, false)};
    simulator->offload = offload_attach(simulator->system, offload, error);
    if (!simulator->offload)
        return false;
    return !options->verifies || verifier_attach(simulator->system, simulator->offload) ||
           error_set(error, "out of memory");
}

/* Adds the clients that decide which launches are timed, and that time them. */
static bool attach_timing(struct simulator *simulator, struct error *error)
{
    const struct simulator_options *options = &simulator->options;
    struct system *system = simulator->system;
    struct timed_engine_maker own = {.make = make_timed, .self = simulator};
    simulator->timing = timing_attach(system, options->host.make ? options->host : own,
                                      options->checks ? "--check runs functionally" : NULL);
    if (!simulator->timing || !selection_attach(system, &options->selection, options->is_timed))
        return error_set(error, "out of memory");
    if (!options->is_timed)
        return true;
    if (!timing_make_engine(simulator->timing, error))
        return false;
    /* If the first launch is sure to be timed, so are the copies before it. */
    if (!options->selection.fast_forward && !options->selection.count)
        device_switch_engine(system->gpu, timing_engine(simulator->timing));
    return true;
}

/* Adds cache warming, and the sampler that may ask for it, if the run has them. */
static bool attach_sampling(struct simulator *simulator, struct error *error)
{
    const struct simulator_options *options = &simulator->options;
    struct system *system = simulator->system;
    bool samples = options->selection.samples;
    if (!samples && !options->warms_caches)
        return true;
    struct engine *warming = NULL;
    if (samples) {
        warming = make_functional(system->gpu->hardware, 1, JIT_OFF, error);
        if (!warming)
            return false;
        device_adopt_engine(system->gpu, warming);
    }
    error_write(error, "out of memory");
    return warming_attach(system, simulator->timing, warming, options->warms_caches) &&
           (!samples || sampler_attach(system, options->warms_caches));
}

/* Adds the hook clients, in the order in which they are called. */
static bool attach_clients(struct simulator *simulator, struct error *error)
{
    const struct simulator_options *options = &simulator->options;
    struct system *system = simulator->system;
    if (options->observers && !observing_attach(system, options->observers))
        return error_set(error, "out of memory");
    if (!attach_card(simulator, error) || !attach_timing(simulator, error) || !attach_sampling(simulator, error))
        return false;
    if (options->checks) {
        simulator->checker = checker_attach(system);
        if (!simulator->checker)
            return error_set(error, "out of memory");
    }
    if (!options->captured)
        return true;
    simulator->capture = capture_attach(system, options->captured, options->capture_folder, error);
    return simulator->capture != NULL;
}

struct simulator *simulator_create(const struct hardware *hardware, const struct simulator_options *options,
                                   struct error *error)
{
    if (hardware_has_external_memory(hardware) && !options->host.make) {
        hardware_blame(hardware, "dram.location", error,
                       "dram.location=\"external\" puts the GPU's memory on the bus of a SystemC platform, and only "
                       "<heddle/systemc.hpp> has one; set dram.location=internal");
        return NULL;
    }
    struct simulator *simulator = calloc(1, sizeof *simulator);
    if (!simulator) {
        error_write(error, "out of memory");
        return NULL;
    }
    simulator->options = *options;
    if (create_system(simulator, hardware, error) && attach_clients(simulator, error))
        return simulator;
    simulator_destroy(simulator);
    return NULL;
}

void simulator_destroy(struct simulator *simulator)
{
    if (simulator && simulator->system)
        system_destroy(simulator->system);
    free(simulator);
}

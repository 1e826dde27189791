#include "system/simulator.h"

#include "config/plugin.h"
#include "engines/native/card.h"
#include "gpu/gpu.h"
#include "gpu/rules.h"
#include "ptx/isa/form.h"
#include "system/paths.h"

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

static struct engine *create_timed(const struct device_options *options, struct error *error)
{
    return timed_engine_create(options, error);
}

struct engine *simulator_create_functional(const struct hardware *hardware, unsigned threads, enum jit_mode jit,
                                           struct error *error)
{
    char module[PATH_MAX];
    find_jit_module(module);
    return functional_engine_create(hardware, threads, jit, module, error);
}

struct device *simulator_create(const struct hardware *hardware, const struct simulator_options *options,
                                struct error *error)
{
    struct device_options parts = {.hardware = hardware,
                                   .create_timed = create_timed,
                                   .reverses_modules = options->reverses_modules,
                                   .selection = options->selection,
                                   .observers = options->observers,
                                   .checks = options->checks,
                                   .verifies = options->verifies,
                                   .keeps_images = options->keeps_images,
                                   .warms_caches = options->warms_caches,
                                   .report = options->report,
                                   .listener = options->listener};
    if (hardware_has_external_memory(hardware)) {
        hardware_blame(hardware, "dram.location", error,
                       "dram.location=\"external\" puts the GPU's memory on the bus of a SystemC platform, and only "
                       "<heddle/systemc.hpp> has one; set dram.location=internal");
        return NULL;
    }
    if (!simd_level_choose(&parts.simd, error) || (options->is_timed && !(parts.timed = create_timed(&parts, error))))
        return NULL;
    bool needs_one_thread = options->warms_caches || options->checks || observers_see_steps(options->observers, false);
    parts.functional = simulator_create_functional(hardware, needs_one_thread ? 1 : options->threads,
                                                   options->checks ? JIT_OFF : options->jit, error);
    bool has_engines = parts.functional && (!options->selection.samples ||
                                            (parts.warming = simulator_create_functional(hardware, 1, JIT_OFF, error)));
    has_engines = has_engines && (!(options->uses_card || options->verifies) || (parts.card = card_open(error)));
    struct device *device = has_engines ? device_create(&parts) : NULL;
    if (device)
        return device;
    if (has_engines)
        error_write(error, "out of memory");
    card_close(parts.card);
    struct engine *engines[] = {parts.functional, parts.warming, parts.timed};
    for (size_t i = 0; i < COUNT_OF(engines); i++)
        if (engines[i])
            engines[i]->destroy(engines[i]);
    return NULL;
}

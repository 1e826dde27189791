#include "api/simulator.h"

#include "gpu/gpu.h"

bool simulator_check_hardware(const struct hardware *hardware, struct error *error)
{
    return hardware_check(hardware, error) && gpu_check(hardware, error);
}

struct device *simulator_create(const struct hardware *hardware, const struct simulator_options *options,
                                struct error *error)
{
    struct device_options parts = {.hardware = hardware,
                                   .fast_forward = options->fast_forward,
                                   .report = options->report,
                                   .listener = options->listener};
    if (!simd_level_choose(&parts.simd, error) ||
        (options->is_timed && !(parts.timed = timed_engine_create(hardware, options->reverses_modules, error))))
        return NULL;
    parts.functional = functional_engine_create(hardware, options->threads);
    struct device *device = parts.functional ? device_create(&parts) : NULL;
    if (device)
        return device;
    if (parts.functional)
        parts.functional->destroy(parts.functional);
    if (parts.timed)
        parts.timed->destroy(parts.timed);
    error_write(error, "out of memory");
    return NULL;
}

/* A target for the tests that call the compiler themselves. */
#pragma once

#include "ptx/compile/compile.h"
#include "support/test.h"

/* An A100 with another compute capability. It holds until the next call. */
static inline struct compile_target test_target(unsigned capability)
{
    static struct hardware hardware;
    if (hardware.compute_capability != capability) {
        struct error error;
        const char *setting = test_format("compute-capability=%u.%u", capability / 10, capability % 10);
        bool is_loaded =
            hardware_load(&hardware, "a100", SOURCE_FOLDER "/xml", &error) && hardware_set(&hardware, setting, &error);
        CHECK_THAT(is_loaded, "%s", error.message);
    }
    return compile_target_for(&hardware, SIMD_PORTABLE);
}

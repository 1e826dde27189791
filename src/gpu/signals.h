/* What a waveform shows of each clocked model. */
#pragma once

#include "base/clocked/clock.h"

struct signal {
    const char *name;
    uint64_t (*read)(const struct clocked *model);
};

enum { MOST_SIGNALS = 4 };

/* That many, of which the last may have no names. */
const struct signal *signals_of(const struct clocked *model);

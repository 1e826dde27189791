/* What a waveform shows of each clocked model. */
#pragma once

#include "base/clocked/clock.h"

/* One number that a model has in every cycle. */
struct signal {
    const char *name;
    uint64_t (*read)(const struct clocked *model);
};

enum { MOST_SIGNALS = 4 };

/* Gives a model's MOST_SIGNALS signals. Those that it does not use come last, and have no name. */
const struct signal *signals_of(const struct clocked *model);

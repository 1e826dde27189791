/* The host's own time, which must never reach a simulated result. */
#pragma once

#include <time.h>

/* The seconds since some fixed moment, for measuring how long the simulator itself takes. */
static inline double host_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

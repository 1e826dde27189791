/* How a run went: the "status" of stats.json. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* X(constant, name). A run to which several apply has the last of them. */
#define RUN_STATUSES(X)                         \
    X(RUN_COMPLETE, "complete")                 \
    X(RUN_GPU_UNUSED, "gpu_unused")             \
    X(RUN_NOTHING_VERIFIED, "nothing_verified") \
    X(RUN_NOTHING_CHECKED, "nothing_checked")   \
    X(RUN_NOTHING_TIMED, "nothing_timed")       \
    X(RUN_ABANDONED, "abandoned")               \
    X(RUN_REFUSED, "refused")                   \
    X(RUN_FAILED, "failed")                     \
    X(RUN_CHECK_FAILED, "check_failed")         \
    X(RUN_DEADLOCKED, "deadlocked")             \
    X(RUN_FAULTED, "faulted")                   \
    X(RUN_INTERRUPTED, "interrupted")           \
    X(RUN_UNFINISHED, "unfinished")             \
    X(RUN_DISK_FULL, "disk_full")

enum run_status {
#define X(constant, name) constant,
    RUN_STATUSES(X)
#undef X
};

/* A status with its explanation. A zeroed struct is that of a complete run. */
struct run_state {
    enum run_status status;
    struct error detail;
};

/* The word that stands for a status in the results. */
const char *run_status_name(enum run_status status);

/* Notes something that went wrong. The state keeps the gravest, and of equally grave ones the first. */
void run_state_note(struct run_state *state, enum run_status status, const char *format, ...) PRINTF_LIKE(3);

/* The start of the explanation: its first line, or as much of that as a table's cell can hold. */
struct text run_state_summary(const struct run_state *state);

/* CUDA's device runtime: the calls with which a kernel launches kernels (dynamic parallelism). They arrive while an
 * engine runs, one at a time, and only queue work, which the scheduler takes up when the engine returns. */
#pragma once

#include "exec/services.h"

/* One context's state. A zeroed struct is ready for use. */
struct device_runtime {
    bool has_reported_pending_limit; /* the user has been told that too many launches were pending */
};

/* Performs one thread's call, and gives what that returns. The caller holds the system's `services_lock`. */
uint64_t device_runtime_call(struct device_runtime *runtime, const struct runtime_call *call);

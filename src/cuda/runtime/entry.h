/* What every entry point of Heddle's libcudart does first and last. The library stands on the driver API. It is built
 * once for each major release of CUDA, whose number is in CUDA_MAJOR. */
#pragma once

#include "cuda/entry.h"

/* Initialises the driver, for an entry point that needs no context. */
enum status start_driver(void);

/* Initialises the driver, and makes the primary context current if the thread has none. */
enum status enter_context(void);

/* Ends a call: makes a failure the thread's last error, and returns the status. Every entry point returns through
 * it. */
enum status end_call(enum status status);

/* What ENTRY puts round the body of an entry point. */
#define ENTERED(body) end_call(enter_context() ?: (body))

/* Ends the call of one of the few entry points that cannot fail, by forgetting which static runtime it came through. */
void forget_caller(void);

/* Clears the calling thread's last error. */
void clear_last_error(void);

/* What static/redirect.c needs of a runtime, beside its entry points. A process can hold several copies of NVIDIA's
 * static runtime, each with a last error of its own, and one of Heddle's stands for them all. */
struct runtime_link {
    /* Gives the number by which a newly loaded copy is known. */
    uint32_t (*add_copy)(void);
    /* Gives the variable in which a copy leaves its number before each call. In every thread it lies at the same
     * distance from the thread pointer. */
    uint32_t *(*calling_copy)(void);
    /* Fails by name, for a function that Heddle has never heard of. */
    enum status (*refuse)(const char *name);
};

/* Each runtime exports its link by this name. */
#define RUNTIME_LINK_NAME "heddle_runtime_link"

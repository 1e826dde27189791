/* Heddle's libcudart, which stands on the driver. It is built once for each major release of CUDA, whose number is in
 * CUDA_MAJOR. */
#pragma once

#include "cuda/entry.h"

/* Starts the driver, and for `enter` also makes the primary context current if no other is. */
enum status start_driver(void);
enum status enter(void);

/* Makes a failure the thread's last error. Every entry point returns through this. */
enum status conclude(enum status status);

#define ENTERED(body) conclude(enter() ?: (body))

/* For the few entry points that cannot fail, and so do not conclude. Each must end its call with this. */
void forget_caller(void);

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

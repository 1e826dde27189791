/* How the entry points of the driver and of the runtime are written. Their types have the layouts of CUDA's, so that
 * no NVIDIA header is needed.
 *
 * Nearly every function here returns an enum status, in which success is 0. So `check() ?: work()` does the work only
 * if the check has succeeded, and is the first failure. Longer sequences use RETURN_IF_ERROR. */
#pragma once

#include "protocol/attributes.h"

/* Marks a function that the library exports. */
#define EXPORT __attribute__((visibility("default")))

/* Takes one step, and returns its status from the calling function if it fails. */
#define RETURN_IF_ERROR(...)                     \
    do {                                         \
        enum status step_status = (__VA_ARGS__); \
        if (step_status != STATUS_OK)            \
            return step_status;                  \
    } while (0)

/* Defines an entry point whose work is one expression. The file that uses it defines ENTERED(body), which does what
 * its entry points need first, such as finding the current context, and then evaluates the body. */
#define ENTRY(name, parameters, body)  \
    EXPORT enum status name parameters \
    {                                  \
        return ENTERED(body);          \
    }

/* Defines an entry point that uses a stream, and its variant for programs built with --default-stream per-thread,
 * whose name ends with `suffix`. */
#define ENTRY_WITH_PER_THREAD(name, suffix, parameters, body) \
    EXPORT enum status name parameters                        \
    {                                                         \
        const bool per_thread = false;                        \
        return ENTERED(body);                                 \
    }                                                         \
    EXPORT enum status name##suffix parameters                \
    {                                                         \
        const bool per_thread = true;                         \
        return ENTERED(body);                                 \
    }

/* A stream argument, within such a body. In the per-thread variant, null means the thread's own default stream. */
#define STREAM(stream) (per_thread && !(stream) ? PER_THREAD_STREAM : (stream))

/* CUDA's handles for the two kinds of default stream. */
#define LEGACY_STREAM ((void *)1)
#define PER_THREAD_STREAM ((void *)2)

/* Takes the parentheses off a list that was passed as one argument of a macro. */
#define UNPACK(...) __VA_ARGS__

/* Exports an entry point under an older or a newer name too. */
#define ALIAS(name, original) EXPORT __typeof__(original) name __attribute__((alias(#original)));

/* Stores a result through a pointer that the program gave, and is a status: a null pointer is an invalid value. */
#define SET_OUTPUT(place, value) ((place) ? (*(place) = (value), STATUS_OK) : STATUS_INVALID_VALUE)

/* Stores a result through a pointer that may be null, and is STATUS_OK. */
#define SET_OPTIONAL(place, value) ((place) ? (*(place) = (value), STATUS_OK) : STATUS_OK)

/* Checks the program's arguments: returns STATUS_INVALID_VALUE unless the condition is true. */
static inline enum status require(bool condition)
{
    return condition ? STATUS_OK : STATUS_INVALID_VALUE;
}

/* Checks an allocation: returns STATUS_OUT_OF_MEMORY unless it has succeeded. */
static inline enum status require_memory(bool was_allocated)
{
    return was_allocated ? STATUS_OK : STATUS_OUT_OF_MEMORY;
}

/* Tells the user which call, or which use of one, Heddle does not have, and returns STATUS_NOT_SUPPORTED. */
static inline enum status unsupported(const char *what)
{
    complain("%s is not supported", what);
    return STATUS_NOT_SUPPORTED;
}

/* Defines an entry point that only says that it is not supported. */
#define UNSUPPORTED(name) ENTRY(name, (void), unsupported(#name))

/* Defines such an entry point and its per-thread variant. */
#define UNSUPPORTED_WITH_VARIANT(name, suffix) UNSUPPORTED(name) UNSUPPORTED(name##suffix)

/* Each thread's last error. As with NVIDIA's runtime, a library that has its own static copy has its own last error. */
#include "cuda/driver_api.h"
#include "cuda/runtime/entry.h"

#include <stdatomic.h>

/* Callers of the shared runtime are copy 0. A process with more static copies than these uses the numbers again. */
enum { SHARED_COPY = 0, MAX_STATIC_COPIES = 63 };

/* Which copy the call under way came through. A static copy's stubs set it (static/redirect.c), and the call's end
 * resets it. */
static _Thread_local uint32_t calling_copy __attribute__((tls_model("initial-exec")));
static _Thread_local uint16_t last_errors[1 + MAX_STATIC_COPIES];

void forget_caller(void)
{
    calling_copy = SHARED_COPY;
}

enum status end_call(enum status status)
{
    if (status != STATUS_OK && status != STATUS_NOT_READY)
        last_errors[calling_copy] = (uint16_t)status;
    forget_caller();
    return status;
}

void clear_last_error(void)
{
    last_errors[calling_copy] = STATUS_OK;
}

/* Returns the caller's last error, or else that of a kernel that has failed, which cannot be cleared. */
static enum status report_last_error(bool clears)
{
    enum status status = last_errors[calling_copy] ?: heddle_context_status();
    if (clears)
        clear_last_error();
    forget_caller();
    return status;
}

EXPORT enum status cudaPeekAtLastError(void)
{
    return report_last_error(false);
}

EXPORT enum status cudaGetLastError(void)
{
    return report_last_error(true);
}

EXPORT const char *cudaGetErrorName(enum status status)
{
    forget_caller();
    return status_words(status).runtime_name;
}

EXPORT const char *cudaGetErrorString(enum status status)
{
    forget_caller();
    return status_words(status).message;
}

static uint32_t add_copy(void)
{
    static _Atomic uint32_t copies_added;
    return 1 + atomic_fetch_add(&copies_added, 1) % MAX_STATIC_COPIES;
}

static uint32_t *locate_calling_copy(void)
{
    return &calling_copy;
}

static enum status refuse(const char *name)
{
    return end_call(unsupported(name));
}

EXPORT const struct runtime_link heddle_runtime_link = {
    .add_copy = add_copy, .calling_copy = locate_calling_copy, .refuse = refuse};

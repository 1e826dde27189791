#include "cuda/runtime/runtime.h"

static _Thread_local enum status last_error;

enum status conclude(enum status status)
{
    if (status != STATUS_OK && status != STATUS_NOT_READY)
        last_error = status;
    return status;
}

void forget_last_error(void)
{
    last_error = STATUS_OK;
}

enum status unsupported(const char *what)
{
    complain("%s is not supported", what);
    return STATUS_NOT_SUPPORTED;
}

EXPORT enum status cudaPeekAtLastError(void)
{
    return last_error != STATUS_OK ? last_error : connection_status();
}

/* A kernel's failure cannot be cleared. */
EXPORT enum status cudaGetLastError(void)
{
    enum status status = cudaPeekAtLastError();
    forget_last_error();
    return status;
}

static const char *describe(enum status status, bool as_name)
{
    switch (status) {
#define X(name, number, cuda_name, message) \
    case STATUS_##name: return as_name ? "cuda" #cuda_name : (message);
        STATUSES(X)
#undef X
    default: return "unrecognized error code";
    }
}

EXPORT const char *cudaGetErrorName(enum status status)
{
    return describe(status, true);
}

EXPORT const char *cudaGetErrorString(enum status status)
{
    return describe(status, false);
}

#include "protocol/status.h"

#include <stddef.h>

struct status_words status_words(enum status status)
{
    switch (status) {
#define X(name, number, in_runtime, in_driver, text)                                                  \
    case STATUS_##name:                                                                               \
        return (struct status_words){.runtime_name = "cuda" #in_runtime,                              \
                                     .driver_name = sizeof(in_driver) > 1 ? "CUDA_" in_driver : NULL, \
                                     .message = (text)};
        STATUSES(X)
#undef X
    default:
        return (struct status_words){
            .runtime_name = "unrecognized error code", .driver_name = NULL, .message = "unrecognized error code"};
    }
}

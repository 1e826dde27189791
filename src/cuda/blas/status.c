/* Statuses in words. */
#include "cuda/blas/blas.h"

#define STATUS_ROW(name, value, meaning) [value] = {"CUBLAS_STATUS_" #name, meaning},
static const struct status_words {
    const char *name, *meaning;
} statuses[] = {BLAS_STATUSES(STATUS_ROW)};

static struct status_words words_for(unsigned status)
{
    bool is_known = status < COUNT_OF(statuses) && statuses[status].name;
    return is_known ? statuses[status]
                    : (struct status_words){.name = "unrecognized status", .meaning = "unrecognized status"};
}

EXPORT const char *cublasGetStatusName(enum blas_status status)
{
    return words_for(status).name;
}

EXPORT const char *cublasGetStatusString(enum blas_status status)
{
    return words_for(status).meaning;
}

EXPORT void cublasXerbla(const char *function, int position)
{
    complain("%s: argument %d has an illegal value", function, position);
}

enum blas_status end_call(const char *function, enum blas_status status)
{
    if (status == BLAS_INVALID_VALUE)
        complain("%s: %s", function, words_for(status).meaning);
    else if (status == BLAS_NOT_SUPPORTED)
        complain("%s is not supported with these types or sizes", function);
    return status;
}

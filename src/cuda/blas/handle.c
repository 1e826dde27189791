/* Handles and their settings. */
#include "cuda/blas/device.h"
#include "cuda/blas/driver.h"

#include <stdlib.h>

/* The release of each major version whose functions are exported. */
static const int version[] = {CUDA_MAJOR, CUDA_MAJOR == 12 ? 9 : 1, 0};

enum { WORKSPACE_ALIGNMENT = 256 };

EXPORT enum blas_status cublasCreate_v2(struct handle **created)
{
    int major = 0;
    if (!created)
        return end_call(__func__, BLAS_INVALID_VALUE);
    if (!enter_context() || cuDeviceGetAttribute(&major, ATTRIBUTE_CAPABILITY_MAJOR, 0))
        return BLAS_NOT_INITIALIZED;
    *created = calloc(1, sizeof **created);
    if (!*created)
        return BLAS_ALLOC_FAILED;
    (*created)->capability_major = major;
    return BLAS_SUCCESS;
}

EXPORT enum blas_status cublasDestroy_v2(struct handle *handle)
{
    if (!handle)
        return BLAS_NOT_INITIALIZED;
    /* Programs rely on the wait, which cuBLAS documents. */
    if (enter_context())
        cuCtxSynchronize();
    free_scratches(handle);
    free(handle);
    return BLAS_SUCCESS;
}

/* Stores a setting, for a getter or a setter, if it has a place and is valid. */
static enum blas_status copy_setting(int *to, int value, bool is_valid)
{
    if (!to || !is_valid)
        return BLAS_INVALID_VALUE;
    *to = value;
    return BLAS_SUCCESS;
}

/* Defines the getter and the setter of one of a handle's fields. */
#define SETTING(name, field, is_valid)                                             \
    ENTRY(cublasGet##name, (int *value), copy_setting(value, handle->field, true)) \
    ENTRY(cublasSet##name, (int value), copy_setting(&handle->field, value, is_valid))

SETTING(PointerMode_v2, has_device_pointers, value == 0 || value == 1)
SETTING(AtomicsMode, atomics_mode, value == 0 || value == 1)
SETTING(MathMode, math_mode, !(value & ~MATH_ALL_FLAGS))
SETTING(SmCountTarget, sm_count_target, value >= 0)

static enum blas_status copy_stream(void **to, void *stream)
{
    if (!to)
        return BLAS_INVALID_VALUE;
    *to = stream;
    return BLAS_SUCCESS;
}

ENTRY(cublasGetStream_v2, (void **stream), copy_stream(stream, handle->stream))
ENTRY(cublasSetStream_v2, (void *stream), copy_stream(&handle->stream, stream))

/* No kernel here has a use for a workspace. */
ENTRY(cublasSetWorkspace_v2, (void *workspace, size_t bytes),
      bytes && (uintptr_t)workspace % WORKSPACE_ALIGNMENT ? BLAS_INVALID_VALUE : BLAS_SUCCESS)

/* The handle may be null. */
EXPORT enum blas_status cublasGetVersion_v2(struct handle *handle, int *value)
{
    (void)handle;
    return end_call(__func__, copy_setting(value, version[0] * 10000 + version[1] * 100 + version[2], true));
}

EXPORT enum blas_status cublasGetProperty(unsigned part, int *value)
{
    return end_call(__func__, part < COUNT_OF(version) ? copy_setting(value, version[part], true) : BLAS_INVALID_VALUE);
}

EXPORT size_t cublasGetCudartVersion(void)
{
    return CUDA_MAJOR * 1000;
}

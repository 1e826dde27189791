/* Heddle's libcudart: a thin client of the device. It is built once for each major release of CUDA, whose number is in
 * CUDA_MAJOR. The types here have the layouts of CUDA's, so that no NVIDIA header is needed. */
#pragma once

#include "cuda/connection.h"

#define EXPORT __attribute__((visibility("default")))

/* An entry point that takes a stream has a twin for programs built with --default-stream per-thread. The body is a
 * call, in which STREAM(s) is the stream as that twin means it. */
#define EXPORT_WITH_TWIN(name, suffix, parameters, body) \
    EXPORT enum status name parameters                   \
    {                                                    \
        const bool per_thread = false;                   \
        return conclude(body);                           \
    }                                                    \
    EXPORT enum status name##suffix parameters           \
    {                                                    \
        const bool per_thread = true;                    \
        return conclude(body);                           \
    }
#define STREAM(stream) (per_thread && !(stream) ? PER_THREAD_STREAM : (stream))

#define LEGACY_STREAM ((void *)1)
#define PER_THREAD_STREAM ((void *)2)

/* Makes a failure the thread's last error. Every entry point returns through this. */
enum status conclude(enum status status);

void forget_last_error(void);

/* Says which call, or which use of one, Heddle does not have. */
enum status unsupported(const char *what);

/* streams.c: the device's handle for a cudaStream_t. */
enum status stream_handle(void *stream, uint32_t *handle);
/* callbacks.c: waits until no host function is pending. */
void callbacks_finish(void);

/* host_register.c */
bool is_registered(const void *pointer);

/* device.c */
enum status check_device(int device);
/* The share of the L1, in percent or -1, that each cudaFuncCache value asks for, and that the device's setting does. */
enum { CACHE_PREFERENCES = 4 };
extern const int carve_out_of_preference[CACHE_PREFERENCES];
int default_carve_out(void);

/* memory.c */
enum status allocate(void **pointer, size_t bytes, enum memory_kind kind, unsigned flags);
/* Succeeds if the bytes lie within one allocation, of one of the kinds. */
enum status check_range(const void *pointer, size_t bytes, unsigned kinds);

/* registry.c: the kernels and variables that the program's modules registered, loaded on first use. */
struct registered_kernel {
    const struct kernel_description *description;
    const char *name;
    uint32_t dynamic_shared_limit;
    int32_t carve_out_percent;
};

enum status find_kernel(const void *host_function, struct registered_kernel **kernel);
enum status find_variable(const void *host_variable, char **address, size_t *bytes);

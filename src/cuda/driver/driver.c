/* Heddle's libcuda. It does not offer the driver API. It is there to be found in place of NVIDIA's by code that Heddle
 * cannot run, above all the static runtime, and to tell the user what to do. */
#include "protocol/fat_binary.h"
#include "protocol/status.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))

static enum status refuse(void)
{
    fprintf(stderr, "heddle: the CUDA driver API is not supported; use the runtime API\n");
    return STATUS_NOT_SUPPORTED;
}

/* The static runtime must get past these two to give itself away. */
EXPORT enum status cuInit(unsigned flags)
{
    return flags ? STATUS_INVALID_VALUE : STATUS_OK;
}

EXPORT enum status cuDriverGetVersion(int *version)
{
    if (version)
        *version = DRIVER_VERSION;
    return version ? STATUS_OK : STATUS_INVALID_VALUE;
}

/* NVIDIA's own libraries reach the driver through private tables, and only they ask for this one. */
EXPORT enum status cuGetExportTable(const void **table, const unsigned char *identifier)
{
    static const unsigned char runtime_table[] = {0x6b, 0xd5, 0xfb, 0x6c};
    Dl_info caller = {0};
    if (table)
        *table = NULL;
    if (identifier && memcmp(identifier, runtime_table, sizeof runtime_table) == 0)
        fprintf(stderr, "heddle: %s " ADVICE_STATIC_RUNTIME "\n",
                dladdr(__builtin_return_address(0), &caller) ? caller.dli_fname : "the program");
    return STATUS_NOT_SUPPORTED;
}

EXPORT enum status cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *outcome);

EXPORT enum status cuGetProcAddress(const char *name, void **function, int version, uint64_t flags)
{
    (void)flags;
    if (!name || !function)
        return STATUS_INVALID_VALUE;
    *function = strcmp(name, "cuInit") == 0               ? (void *)cuInit
                : strcmp(name, "cuDriverGetVersion") == 0 ? (void *)cuDriverGetVersion
                : strcmp(name, "cuGetExportTable") == 0   ? (void *)cuGetExportTable
                : strcmp(name, "cuGetProcAddress") != 0   ? (void *)refuse
                : version >= 12000                        ? (void *)cuGetProcAddress_v2
                                                          : (void *)cuGetProcAddress;
    return STATUS_OK;
}

EXPORT enum status cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *outcome)
{
    if (outcome)
        *outcome = 0;
    return cuGetProcAddress(name, function, version, flags);
}

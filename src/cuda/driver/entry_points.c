/* How a program finds the driver's functions by name, and what it may ask before cuInit. */
#include "cuda/driver/link/connection.h"
#include "cuda/entry.h"
#include "protocol/fat_binary.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

/* CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, and CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND. */
enum { PER_THREAD_FLAG = 2, NO_SUCH_SYMBOL = 1 };

/* CUDA 3.2, which made sizes 64 bits wide, and so gave most functions their _v2. */
enum { FIRST_WIDE_VERSION = 3020 };

/* The releases that brought _v2, _v3 and _v4, where those changed the parameters after CUDA 3.2. */
static const struct {
    const char *name;
    int versions[3];
} revisions[] = {
    {"cuCtxCreate", {FIRST_WIDE_VERSION, 11040, 12050}},
    {"cuCtxGetDevice", {13000}},
    {"cuCtxSynchronize", {13000}},
    {"cuGetProcAddress", {12000}},
    {"cuGraphAddDependencies", {12030}},
    {"cuGraphAddKernelNode", {12000}},
    {"cuGraphAddNode", {12030}},
    {"cuGraphExecKernelNodeSetParams", {12000}},
    {"cuGraphExecUpdate", {12000}},
    {"cuGraphGetEdges", {12030}},
    {"cuGraphKernelNodeGetParams", {12000}},
    {"cuGraphKernelNodeSetParams", {12000}},
    {"cuGraphNodeGetDependencies", {12030}},
    {"cuGraphNodeGetDependentNodes", {12030}},
    {"cuGraphRemoveDependencies", {12030}},
    {"cuMemAdvise", {12020}},
    {"cuMemPrefetchAsync", {12020}},
    {"cuMemcpy3DBatchAsync", {13000}},
    {"cuMemcpyBatchAsync", {13000}},
    {"cuStreamBeginCapture", {10010}},
    {"cuStreamGetCaptureInfo", {11030, 12030}},
    {"cuStreamGetCtx", {12050}},
    {"cuStreamUpdateCaptureDependencies", {12030}},
};

/* The highest _vN suffix that a function may have for a program built with this version of CUDA; 1 means none. */
static int revision_of(const char *name, int version)
{
    for (size_t i = 0; i < COUNT_OF(revisions); i++)
        if (strcmp(revisions[i].name, name) == 0) {
            int revision = 1;
            for (size_t later = 0; later < COUNT_OF(revisions[i].versions); later++)
                revision += revisions[i].versions[later] && revisions[i].versions[later] <= version;
            return revision;
        }
    return version < FIRST_WIDE_VERSION ? 1 : 2;
}

/* Finds this library's function of a name, with the highest suffix up to `revision` that it has, and in its per-thread
 * variant if that is wanted and exists. */
static void *find_exported(const char *name, int revision, bool per_thread)
{
    static const char *const suffixes[] = {"", "_v2", "_v3", "_v4"}, *const variants[] = {"_ptsz", "_ptds", ""};
    Dl_info file;
    void *self = dladdr(revisions, &file) ? dlopen(file.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL, *found = NULL;
    for (; self && revision > 0 && !found; revision--)
        for (size_t variant = per_thread ? 0 : COUNT_OF(variants) - 1; variant < COUNT_OF(variants) && !found;
             variant++) {
            char symbol[128];
            snprintf(symbol, sizeof symbol, "%s%s%s", name, suffixes[revision - 1], variants[variant]);
            found = dlsym(self, symbol);
        }
    if (self)
        dlclose(self);
    return found;
}

EXPORT enum status cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *outcome)
{
    if (!name || !function || flags > PER_THREAD_FLAG)
        return STATUS_INVALID_VALUE;
    *function =
        strncmp(name, "cu", 2) == 0 ? find_exported(name, revision_of(name, version), flags == PER_THREAD_FLAG) : NULL;
    return SET_OPTIONAL(outcome, *function ? 0 : NO_SUCH_SYMBOL);
}

EXPORT enum status cuGetProcAddress(const char *name, void **function, int version, uint64_t flags)
{
    RETURN_IF_ERROR(cuGetProcAddress_v2(name, function, version, flags, NULL));
    return *function ? STATUS_OK : STATUS_NOT_FOUND;
}

/* Tells the user that a file's static runtime cannot be replaced. The device hears too, so that the run's status shows
 * it, since the program may well ignore its errors. */
static void refuse_static_runtime(const char *file)
{
    complain("%s " ADVICE_STATIC_RUNTIME, file);
    device_call((struct command){.kind = COMMAND_CONTROL, .control = {.action = CONTROL_FILE_REFUSED}}, NULL, NULL);
}

/* NVIDIA's own libraries ask here for private tables, which Heddle does not have. The call always fails, and says why
 * if the caller is a closed library or the static runtime. NVRTC asks too, and does without. */
EXPORT enum status cuGetExportTable(const void **table, const unsigned char *identifier)
{
    static const unsigned char runtime_table[] = {0x6b, 0xd5, 0xfb, 0x6c};
    Dl_info caller;
    const char *file = dladdr(__builtin_return_address(0), &caller) ? caller.dli_fname : "the program";
    static const char *_Atomic last_refused;
    bool is_closed = is_closed_library(file);
    bool is_runtime = identifier && memcmp(identifier, runtime_table, sizeof runtime_table) == 0;
    bool is_first_refusal = (is_closed || is_runtime) && atomic_exchange(&last_refused, file) != file;
    if (is_first_refusal && is_closed)
        complain("%s " ADVICE_CLOSED_LIBRARY, file);
    else if (is_first_refusal)
        refuse_static_runtime(file);
    return SET_OPTIONAL(table, NULL) ?: STATUS_NOT_SUPPORTED;
}

EXPORT enum status cuDriverGetVersion(int *version)
{
    return SET_OUTPUT(version, DRIVER_VERSION);
}

EXPORT enum status cuGetErrorName(enum status status, const char **name)
{
    return SET_OUTPUT(name, status_words(status).driver_name) ?: require(*name);
}

EXPORT enum status cuGetErrorString(enum status status, const char **message)
{
    RETURN_IF_ERROR(SET_OUTPUT(message, status_words(status).driver_name ? status_words(status).message : NULL));
    return require(*message);
}

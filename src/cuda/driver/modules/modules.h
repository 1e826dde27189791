/* Modules, libraries and their kernels. A module belongs to the context that loaded it. A library is loaded into each
 * context at its first use there, so the device may have several copies of it. A kernel of either is compiled when
 * something first needs its description. */
#pragma once

#include "base/list.h"
#include "cuda/driver_api.h"

/* A module or a kernel as one context has it on the device. */
struct context_copy {
    uint64_t context;   /* its id */
    uint32_t on_device; /* the device's handle */
    enum status status; /* of loading it, which is not tried again */
};

typedef LIST(struct context_copy) context_copy_list;

/* A kernel: both a CUfunction and a CUkernel. Its module owns it. */
struct function {
    void *handle;
    struct module *module;
    char *name;
    context_copy_list copies;
    /* The rest is valid once it has been compiled. */
    struct kernel_description *description;
    struct kernel_attributes attributes; /* as the program has set them */
};

/* Finds the kernel that a handle names, and compiles it if need be. */
enum status function_find(const void *handle, struct function **function);

/* Like function_find, but also gives the device's handle for the copy that the current context runs. */
enum status function_find_on_device(const void *handle, struct function **function, uint32_t *on_device);

/* Fails for a kernel of a module that another context loaded. */
enum status function_check_context(const void *handle);

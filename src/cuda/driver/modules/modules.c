/* Modules and libraries. A module belongs to the context that loaded it. A library is loaded into each context on its
 * first use there. A kernel of either is compiled when something needs its description. */
#include "cuda/driver/contexts/context.h"
#include "cuda/driver/contexts/ownership.h"
#include "cuda/driver/modules/jit.h"

#include <dlfcn.h>
#include <search.h>
#include <stdio.h>
#include <string.h>

enum { LAZY_LOADING = 2, IMAGE_IS_PRESERVED = 1 };

struct module {
    void *handle;
    char name[128];
    const void *preserved; /* the program's own image, if that will stay */
    struct image image;    /* otherwise a library's copy */
    struct jit jit;        /* with a log only while it is being created */
    void *functions;       /* a search tree, by name */
    uint64_t context;      /* the id of a module's; 0 for a library */
    context_copy_list copies;
    /* A library's managed variables outlast its contexts, so the copy that first had them stays with the connection. */
    struct {
        uint32_t on_device, generation;
    } keeper;
};

/* One handle serves as both, since a library has one module. */
static struct module *module_of(const void *handle)
{
    return object_find(handle, OBJECT_LIBRARY) ?: object_find(handle, OBJECT_MODULE);
}

static uint64_t context_for(const struct module *module)
{
    return module->context ?: context_current_id();
}

/* The copy of a library whose managed variables a new copy shares, or 0. */
static uint32_t keeper_of(const struct module *module)
{
    return module->keeper.generation == connection_generation() ? module->keeper.on_device : 0;
}

/* PTX text is checked by the call that gives it: as a module loads, or in a library's trial. */
static enum status send_image(const struct module *module, bool is_trial, struct reply *reply)
{
    struct image image = module->image;
    struct command command = {.handle = keeper_of(module), .memory.flags = is_trial ? LOAD_IS_TRIAL : 0};
    enum status status = module->preserved ? image_copy(module->preserved, module->name, &image) : STATUS_OK;
    if (image_is_text(image) && (is_trial || module->context))
        command.memory.flags |= LOAD_CHECKS;
    status = status ?: jit_send(&module->jit, command, module->name, image, reply);
    if (module->preserved)
        free(image.bytes);
    return status;
}

static enum status find_owner(struct module *library, uint32_t copy, bool has_managed_variables)
{
    if (!has_managed_variables || keeper_of(library))
        return own(OWNS_LIBRARY_COPY, copy);
    library->keeper.on_device = copy;
    library->keeper.generation = connection_generation();
    return STATUS_OK;
}

/* Gives the device's handle for the copy that the caller's context uses. */
static enum status load(struct module *module, uint32_t *on_device)
{
    enum status status = connection_open();
    if (status != STATUS_OK)
        return status;
    const struct context_copy *known = context_copy_find(&module->copies, context_for(module));
    if (known)
        return known->status ?: GIVE(on_device, known->on_device);
    struct context_copy copy = {.context = context_for(module)};
    struct reply reply = {0};
    copy.status = send_image(module, false, &reply);
    copy.on_device = (uint32_t)reply.values[0];
    if (copy.status == STATUS_OK && !module->context)
        copy.status = find_owner(module, copy.on_device, reply.values[1]);
    *on_device = copy.on_device;
    return LIST_APPEND(&module->copies, copy) ? copy.status : STATUS_OUT_OF_MEMORY;
}

static enum status find_loaded(const void *handle, uint32_t *on_device)
{
    struct module *module = module_of(handle);
    return module ? load(module, on_device) : STATUS_INVALID_HANDLE;
}

static void destroy_function(void *object)
{
    struct function *function = object;
    free(function->name);
    free(function->description);
    free(function->copies.items);
    object_destroy(function->handle);
}

static enum status unload(const void *handle, enum object_kind kind)
{
    struct module *module = object_find(handle, kind);
    if (!module)
        return STATUS_INVALID_HANDLE;
    FOR_EACH_ITEM(copy, &module->copies) {
        bool has_gone = !module->context && !context_with_id(copy->context);
        if (copy->status != STATUS_OK || has_gone || copy->on_device == keeper_of(module))
            continue;
        disown(OWNS_LIBRARY_COPY, copy->on_device);
        device_post((struct command){COMMAND_UNLOAD_MODULE, .handle = copy->on_device}, NULL);
    }
    if (keeper_of(module))
        device_post((struct command){COMMAND_UNLOAD_MODULE, .handle = keeper_of(module)}, NULL);
    free(module->copies.items);
    tdestroy(module->functions, destroy_function);
    free(module->image.bytes);
    object_destroy(handle);
    return STATUS_OK;
}

/* Finds a library's errors. A fat binary that stays in the program, as the runtime's do, is not read until it is used.
 */
static enum status try_library(const struct module *library)
{
    if (library->preserved && image_is_fat_binary(library->preserved))
        return STATUS_OK;
    return connection_open() ?: send_image(library, true, &(struct reply){0});
}

/* The CUjit_option values of a call. */
struct jit_options {
    unsigned count;
    const int *options;
    void **values;
};

/* From a file, or else from memory. A module is loaded at once, so it needs no copy of what is in memory. */
static enum status create(void **handle, enum object_kind kind, const char *path, const void *start, bool is_preserved,
                          struct jit_options jit)
{
    struct module wanted = {.preserved = is_preserved || kind == OBJECT_MODULE ? start : NULL}, *module = NULL;
    Dl_info file;
    const char *origin = path ?: start && dladdr(start, &file) && file.dli_fname ? file.dli_fname : "module";
    snprintf(wanted.name, sizeof wanted.name, "%s", basename(origin));
    enum status status =
        require(handle && (path || start)) ?: jit_take_options(&wanted.jit, jit.count, jit.options, jit.values);
    status = status
                 ?: path           ? image_read(path, &wanted.image)
                : wanted.preserved ? STATUS_OK
                                   : image_copy(start, wanted.name, &wanted.image);
    if (status != STATUS_OK || !(module = object_create(&wanted.handle, kind, &wanted, sizeof wanted))) {
        free(wanted.image.bytes);
        return status ?: STATUS_OUT_OF_MEMORY;
    }
    module->handle = wanted.handle;
    module->context = kind == OBJECT_MODULE ? context_current_id() : 0;
    status = kind == OBJECT_MODULE ? LOCKED(load(module, &(uint32_t){0})) : try_library(module);
    module->jit.log = (struct jit_log){0};
    if (status != STATUS_OK)
        unload(wanted.handle, kind);
    return status ?: GIVE(handle, wanted.handle);
}

static enum status ask_for_name(enum command_kind kind, uint16_t flags, uint32_t module, const char *name,
                                struct reply *reply, void **payload)
{
    struct command command = {kind, flags, .payload_bytes = (uint32_t)strnlen(name, MAX_PAYLOAD_BYTES),
                              .handle = module};
    return device_fetch(command, name, reply, payload);
}

static int by_name(const void *left, const void *right)
{
    return strcmp(((const struct function *)left)->name, ((const struct function *)right)->name);
}

static enum status add_function(struct module *module, const char *name, void **handle)
{
    struct function *function =
        object_create(handle, OBJECT_KERNEL, &(struct function){.module = module}, sizeof *function);
    if (!function)
        return STATUS_OUT_OF_MEMORY;
    function->handle = *handle;
    if ((function->name = strdup(name)) && tsearch(function, &module->functions, by_name))
        return STATUS_OK;
    destroy_function(function);
    return STATUS_OUT_OF_MEMORY;
}

static enum status get_function(void **handle, const void *module_handle, const char *name)
{
    uint32_t on_device = 0;
    enum status status = require(handle && name) ?: find_loaded(module_handle, &on_device);
    if (status != STATUS_OK)
        return status;
    struct module *module = module_of(module_handle);
    struct function **known = tfind(&(struct function){.name = (char *)name}, &module->functions, by_name);
    if (known)
        return GIVE(handle, (*known)->handle);
    return ask_for_name(COMMAND_FIND_KERNEL, COMMAND_POLLS, on_device, name, NULL, NULL)
               ?: add_function(module, name, handle);
}

/* Gives the first `most` if `handles` is not null, and counts them all. */
static enum status list_functions(const void *module_handle, void **handles, unsigned most, unsigned *count)
{
    uint32_t module = 0;
    struct reply reply = {0};
    enum status status = find_loaded(module_handle, &module);
    for (*count = 0; status == STATUS_OK; ++*count) {
        char *name = NULL;
        struct command command = {COMMAND_NEXT_KERNEL, .handle = module, .index = reply.values[0]};
        if ((status = device_fetch(command, NULL, &reply, (void **)&name)) != STATUS_OK)
            return status == STATUS_NOT_FOUND ? STATUS_OK : status;
        name[reply.payload_bytes] = '\0';
        status = *count < most ? get_function(&handles[*count], module_handle, name) : STATUS_OK;
        free(name);
    }
    return status;
}

static enum status get_variable(void **address, size_t *bytes, const void *module_handle, const char *name)
{
    uint32_t module = 0;
    struct reply reply;
    return require(name) ?: find_loaded(module_handle, &module) ?: ask_for_name(COMMAND_FIND_VARIABLE, 0, module, name, &reply, NULL)
           ?: OFFER(address, (void *)(uintptr_t)reply.values[0]) ?: OFFER(bytes, reply.values[1]);
}

/* Every context's copy has the same description. The settings last until no context has the kernel. */
static enum status fetch_description(struct function *function, uint32_t *on_device)
{
    uint32_t module = 0;
    struct kernel_description *description = NULL;
    enum status status = load(function->module, &module);
    status = status ?: ask_for_name(COMMAND_FIND_KERNEL, 0, module, function->name, NULL, (void **)&description);
    if (status != STATUS_OK)
        return status;
    *on_device = description->handle;
    if (function->description && function->copies.count) {
        free(description);
        return STATUS_OK;
    }
    free(function->description);
    function->description = description;
    function->attributes = kernel_attributes(connection_device(), description);
    return STATUS_OK;
}

static const struct context_copy *compiled_copy(struct function *function)
{
    return context_copy_find(&function->copies, context_for(function->module));
}

static enum status compile(struct function *function, uint32_t *on_device)
{
    const struct context_copy *known = compiled_copy(function);
    if (known)
        return known->status ?: GIVE(on_device, known->on_device);
    struct context_copy copy = {.context = context_for(function->module)};
    copy.status = fetch_description(function, &copy.on_device);
    *on_device = copy.on_device;
    return LIST_APPEND(&function->copies, copy) ? copy.status : STATUS_OUT_OF_MEMORY;
}

/* Null too if its module has gone with a reset. */
static struct function *function_of(const void *handle)
{
    struct function *function = object_find(handle, OBJECT_KERNEL);
    return function && module_of(function->module->handle) ? function : NULL;
}

enum status function_find_on_device(const void *handle, struct function **function, uint32_t *on_device)
{
    *function = function_of(handle);
    return *function ? connection_open() ?: LOCKED(compile(*function, on_device)) : STATUS_INVALID_HANDLE;
}

enum status function_find(const void *handle, struct function **function)
{
    return function_find_on_device(handle, function, &(uint32_t){0});
}

enum status function_check_context(const void *handle)
{
    const struct function *function = function_of(handle);
    return function && context_for(function->module) == context_current_id() ? STATUS_OK : STATUS_INVALID_HANDLE;
}

static enum status check_function(const void *handle)
{
    return function_of(handle) ? STATUS_OK : STATUS_INVALID_HANDLE;
}

static bool is_preserved(const int *options, void *const *values, unsigned count)
{
    for (unsigned i = 0; i < count && options && values; i++)
        if (options[i] == IMAGE_IS_PRESERVED && values[i])
            return true;
    return false;
}

ENTRY(cuModuleLoad, (void **module, const char *path),
      create(module, OBJECT_MODULE, path, NULL, false, (struct jit_options){0}))
ENTRY(cuModuleLoadData, (void **module, const void *image),
      create(module, OBJECT_MODULE, NULL, image, false, (struct jit_options){0}))
ENTRY(cuModuleLoadDataEx, (void **module, const void *image, unsigned count, const int *options, void **values),
      create(module, OBJECT_MODULE, NULL, image, false, (struct jit_options){count, options, values}))
ALIAS(cuModuleLoadFatBinary, cuModuleLoadData)

/* The rest need no context. */
#undef ENTERED
#define ENTERED(body) (need_driver() ?: LOCKED(body))

#define LIBRARY_OPTIONS \
    const int *jit_options, void **jit_values, unsigned jit_count, const int *options, void **values, unsigned count

ENTRY(cuLibraryLoadData, (void **library, const void *image, LIBRARY_OPTIONS),
      create(library, OBJECT_LIBRARY, NULL, image, is_preserved(options, values, count),
             (struct jit_options){jit_count, jit_options, jit_values}))
ENTRY(cuLibraryLoadFromFile, (void **library, const char *path, LIBRARY_OPTIONS),
      create(library, OBJECT_LIBRARY, path, NULL, is_preserved(options, values, count),
             (struct jit_options){jit_count, jit_options, jit_values}))
ENTRY(cuModuleUnload, (void *module), unload(module, OBJECT_MODULE))
ENTRY(cuLibraryUnload, (void *library), unload(library, OBJECT_LIBRARY))
ENTRY(cuModuleGetLoadingMode, (int *mode), GIVE(mode, LAZY_LOADING))
ENTRY(cuLibraryGetModule, (void **module, void *library), find_loaded(library, &(uint32_t){0}) ?: GIVE(module, library))
ENTRY(cuLibraryGetKernel, (void **kernel, void *library, const char *name), get_function(kernel, library, name))
ENTRY(cuLibraryGetGlobal, (void **address, size_t *bytes, void *library, const char *name),
      get_variable(address, bytes, library, name))
ENTRY(cuLibraryGetKernelCount, (unsigned *count, void *library),
      require(count) ?: list_functions(library, NULL, 0, count))
ENTRY(cuLibraryEnumerateKernels, (void **kernels, unsigned most, void *library),
      require(kernels) ?: list_functions(library, kernels, most, &(unsigned){0}))
ENTRY(cuKernelGetFunction, (void **function, void *kernel), check_function(kernel) ?: GIVE(function, kernel))
ENTRY(cuKernelGetName, (const char **name, void *kernel),
      check_function(kernel) ?: GIVE(name, function_of(kernel)->name))
ENTRY(cuKernelGetLibrary, (void **library, void *kernel),
      check_function(kernel) ?: GIVE(library, function_of(kernel)->module->handle))
ENTRY(cuFuncIsLoaded, (int *is_loaded, void *function),
      check_function(function) ?: GIVE(is_loaded, compiled_copy(function_of(function)) != NULL))
ENTRY(cuFuncLoad, (void *function), function_find(function, &(struct function *){NULL}))

ALIAS(cuModuleGetFunction, cuLibraryGetKernel)
ALIAS(cuModuleGetGlobal_v2, cuLibraryGetGlobal)
ALIAS(cuLibraryGetManaged, cuLibraryGetGlobal)
ALIAS(cuModuleGetFunctionCount, cuLibraryGetKernelCount)
ALIAS(cuModuleEnumerateFunctions, cuLibraryEnumerateKernels)
ALIAS(cuFuncGetName, cuKernelGetName)
ALIAS(cuFuncGetModule, cuKernelGetLibrary)

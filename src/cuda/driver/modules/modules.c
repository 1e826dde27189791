#include "cuda/driver/modules/modules.h"

#include "cuda/driver/contexts/context.h"
#include "cuda/driver/contexts/objects.h"
#include "cuda/driver/contexts/ownership.h"
#include "cuda/driver/link/connection.h"
#include "cuda/driver/modules/images.h"
#include "cuda/driver/modules/jit.h"

#include <dlfcn.h>
#include <search.h>
#include <stdio.h>
#include <string.h>

/* CU_MODULE_LAZY_LOADING, and CU_LIBRARY_BINARY_IS_PRESERVED. */
enum { LAZY_LOADING = 2, IMAGE_IS_PRESERVED = 1 };

/* A CUmodule or a CUlibrary. */
struct module {
    void *handle;
    char name[128];
    const void *preserved; /* the program's own image, if that will stay */
    struct image image;    /* otherwise a library's copy */
    struct jit jit;        /* with a log only while it is being created */
    void *functions;       /* a search tree, by name */
    uint64_t context;      /* the id of a module's context; 0 for a library */
    context_copy_list copies;
    /* A library's managed variables outlast its contexts, so the copy that first had them stays with the connection. */
    struct {
        uint32_t on_device, generation;
    } managed_copy;
};

/* The module or the library that a handle names, or null. A library has one module, so its handle serves for both. */
static struct module *module_of(const void *handle)
{
    return object_find(handle, OBJECT_LIBRARY) ?: object_find(handle, OBJECT_MODULE);
}

/* Returns a context's copy, or null if it has none; the copies of contexts that have ended are then dropped from the
 * list. Needs the driver's lock. */
static struct context_copy *context_copy_find(context_copy_list *copies, uint64_t context)
{
    FOR_EACH_ITEM(copy, copies)
        if (copy->context == context)
            return copy;
    for (size_t i = copies->count; i-- > 0;)
        if (!context_with_id(copies->items[i].context))
            LIST_REMOVE(copies, &copies->items[i]);
    return NULL;
}

/* The id of the context whose copy a call uses: a module's own, or the current one for a library. */
static uint64_t context_for(const struct module *module)
{
    return module->context ?: context_current_id();
}

/* The device's handle for the copy of a library that holds its managed variables, which later copies share; or 0. */
static uint32_t managed_copy_of(const struct module *module)
{
    return module->managed_copy.generation == connection_generation() ? module->managed_copy.on_device : 0;
}

/* Loads a module's image on the device, or only has it checked. PTX text is checked in full by the call that gives it:
 * when a module is loaded, or when a library is created. */
static enum status send_image(const struct module *module, bool only_checks, struct reply *reply)
{
    struct image image = module->image;
    struct command command = {.handle = managed_copy_of(module), .memory.flags = only_checks ? LOAD_IS_TRIAL : 0};
    enum status status = module->preserved ? image_copy(module->preserved, module->name, &image) : STATUS_OK;
    if (image_is_text(image) && (only_checks || module->context))
        command.memory.flags |= LOAD_CHECKS;
    status = status ?: jit_send(&module->jit, command, module->name, image, reply);
    if (module->preserved)
        free(image.bytes);
    return status;
}

/* Gives a library's new copy to the current context, unless it is the first with managed variables, which the library
 * keeps. */
static enum status assign_owner(struct module *library, uint32_t copy, bool has_managed_variables)
{
    if (!has_managed_variables || managed_copy_of(library))
        return ownership_add(OWNS_LIBRARY_COPY, copy);
    library->managed_copy.on_device = copy;
    library->managed_copy.generation = connection_generation();
    return STATUS_OK;
}

/* Loads a module for the caller's context, unless that has been done, and gives the device's handle for that copy. */
static enum status load(struct module *module, uint32_t *on_device)
{
    RETURN_IF_ERROR(connection_open());
    const struct context_copy *known = context_copy_find(&module->copies, context_for(module));
    if (known)
        return known->status ?: SET_OUTPUT(on_device, known->on_device);
    struct context_copy copy = {.context = context_for(module)};
    struct reply reply = {0};
    copy.status = send_image(module, false, &reply);
    copy.on_device = (uint32_t)reply.values[0];
    if (copy.status == STATUS_OK && !module->context)
        copy.status = assign_owner(module, copy.on_device, reply.values[1]);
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

/* Unloads every copy of a module or a library, and frees it with its kernels. */
static enum status unload(const void *handle, enum object_kind kind)
{
    struct module *module = object_find(handle, kind);
    if (!module)
        return STATUS_INVALID_HANDLE;
    FOR_EACH_ITEM(copy, &module->copies) {
        bool has_gone = !module->context && !context_with_id(copy->context);
        if (copy->status != STATUS_OK || has_gone || copy->on_device == managed_copy_of(module))
            continue;
        ownership_remove(OWNS_LIBRARY_COPY, copy->on_device);
        device_post((struct command){.kind = COMMAND_UNLOAD_MODULE, .handle = copy->on_device}, NULL);
    }
    if (managed_copy_of(module))
        device_post((struct command){.kind = COMMAND_UNLOAD_MODULE, .handle = managed_copy_of(module)}, NULL);
    free(module->copies.items);
    tdestroy(module->functions, destroy_function);
    free(module->image.bytes);
    object_destroy(handle);
    return STATUS_OK;
}

/* Checks a new library's image for errors. A fat binary that stays in the program, as the runtime's do, is not read
 * until it is used. */
static enum status check_library(const struct module *library)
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

/* The name under which messages speak of a module: that of its file, or of the file that holds its image. */
static const char *origin_of(const char *path, const void *start)
{
    Dl_info file;
    if (path)
        return basename(path);
    return start && dladdr(start, &file) && file.dli_fname ? basename(file.dli_fname) : "module";
}

/* Creates a module or a library, from a file or else from memory. A module is loaded at once, so it needs no copy of
 * what is in memory. */
static enum status create(void **handle, enum object_kind kind, const char *path, const void *start, bool is_preserved,
                          struct jit_options jit)
{
    struct module wanted = {.preserved = is_preserved || kind == OBJECT_MODULE ? start : NULL};
    snprintf(wanted.name, sizeof wanted.name, "%s", origin_of(path, start));
    if (!handle || (!path && !start))
        return STATUS_INVALID_VALUE;
    RETURN_IF_ERROR(jit_take_options(&wanted.jit, jit.count, jit.options, jit.values));
    enum status status = STATUS_OK;
    if (path)
        status = image_read(path, &wanted.image);
    else if (!wanted.preserved)
        status = image_copy(start, wanted.name, &wanted.image);
    struct module *module = status == STATUS_OK ? object_create(&wanted.handle, kind, &wanted, sizeof wanted) : NULL;
    if (!module) {
        free(wanted.image.bytes);
        return status ?: STATUS_OUT_OF_MEMORY;
    }
    module->handle = wanted.handle;
    module->context = kind == OBJECT_MODULE ? context_current_id() : 0;
    status = kind == OBJECT_MODULE ? LOCKED(load(module, &(uint32_t){0})) : check_library(module);
    module->jit.log = (struct jit_log){0};
    if (status != STATUS_OK) {
        unload(wanted.handle, kind);
        return status;
    }
    *handle = wanted.handle;
    return STATUS_OK;
}

/* Asks the device for the kernel or the variable of a module that has this name. */
static enum status look_up_name(enum command_kind kind, uint16_t flags, uint32_t module, const char *name,
                                struct reply *reply, void **payload)
{
    struct command command = {
        .kind = kind, .flags = flags, .payload_bytes = (uint32_t)strnlen(name, MAX_PAYLOAD_BYTES), .handle = module};
    return device_fetch(command, name, reply, payload);
}

static int by_name(const void *left, const void *right)
{
    return strcmp(((const struct function *)left)->name, ((const struct function *)right)->name);
}

/* Makes the object for a kernel that the program names for the first time. */
static enum status add_function(struct module *module, const char *name, void **handle)
{
    struct function *function =
        object_create(handle, OBJECT_KERNEL, &(struct function){.module = module}, sizeof *function);
    if (!function)
        return STATUS_OUT_OF_MEMORY;
    function->handle = *handle;
    function->name = strdup(name);
    if (function->name && tsearch(function, &module->functions, by_name))
        return STATUS_OK;
    destroy_function(function);
    return STATUS_OUT_OF_MEMORY;
}

/* Gives the handle of a module's kernel, without compiling it. */
static enum status get_function(void **handle, const void *module_handle, const char *name)
{
    uint32_t on_device = 0;
    RETURN_IF_ERROR(require(handle && name));
    RETURN_IF_ERROR(find_loaded(module_handle, &on_device));
    struct module *module = module_of(module_handle);
    struct function **known = tfind(&(struct function){.name = (char *)name}, &module->functions, by_name);
    if (known)
        return SET_OUTPUT(handle, (*known)->handle);
    RETURN_IF_ERROR(look_up_name(COMMAND_FIND_KERNEL, COMMAND_POLLS, on_device, name, NULL, NULL));
    return add_function(module, name, handle);
}

/* Counts a module's kernels, and gives the handles of the first `most`. */
static enum status list_functions(const void *module_handle, void **handles, unsigned most, unsigned *count)
{
    uint32_t module = 0;
    struct reply reply = {0};
    enum status status = find_loaded(module_handle, &module);
    for (*count = 0; status == STATUS_OK; ++*count) {
        char *name = NULL;
        struct command command = {.kind = COMMAND_NEXT_KERNEL, .handle = module, .index = reply.values[0]};
        status = device_fetch(command, NULL, &reply, (void **)&name);
        if (status != STATUS_OK)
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
    RETURN_IF_ERROR(require(name));
    RETURN_IF_ERROR(find_loaded(module_handle, &module));
    RETURN_IF_ERROR(look_up_name(COMMAND_FIND_VARIABLE, 0, module, name, &reply, NULL));
    if (address)
        *address = (void *)(uintptr_t)reply.values[0];
    return SET_OPTIONAL(bytes, reply.values[1]);
}

/* Has the device compile a kernel for the caller's context. Every context's copy has the same description, so the
 * attributes that the program has set are kept for as long as any context has the kernel. */
static enum status fetch_description(struct function *function, uint32_t *on_device)
{
    uint32_t module = 0;
    struct kernel_description *description = NULL;
    RETURN_IF_ERROR(load(function->module, &module));
    RETURN_IF_ERROR(look_up_name(COMMAND_FIND_KERNEL, 0, module, function->name, NULL, (void **)&description));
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

/* Compiles a kernel for the caller's context, unless that has been done, and gives the device's handle for it. */
static enum status compile(struct function *function, uint32_t *on_device)
{
    const struct context_copy *known = compiled_copy(function);
    if (known)
        return known->status ?: SET_OUTPUT(on_device, known->on_device);
    struct context_copy copy = {.context = context_for(function->module)};
    copy.status = fetch_description(function, &copy.on_device);
    *on_device = copy.on_device;
    return LIST_APPEND(&function->copies, copy) ? copy.status : STATUS_OUT_OF_MEMORY;
}

/* The kernel that a handle names. Null if there is none, or if its module has gone with a reset. */
static struct function *function_of(const void *handle)
{
    struct function *function = object_find(handle, OBJECT_KERNEL);
    return function && module_of(function->module->handle) ? function : NULL;
}

enum status function_find_on_device(const void *handle, struct function **function, uint32_t *on_device)
{
    *function = function_of(handle);
    if (!*function)
        return STATUS_INVALID_HANDLE;
    return connection_open() ?: LOCKED(compile(*function, on_device));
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

/* Whether a library's options promise that its image stays in the program's memory. */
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
      create(module, OBJECT_MODULE, NULL, image, false,
             (struct jit_options){.count = count, .options = options, .values = values}))
ALIAS(cuModuleLoadFatBinary, cuModuleLoadData)

/* The rest need no context. */
#undef ENTERED
#define ENTERED(body) (need_driver() ?: LOCKED(body))

#define LIBRARY_OPTIONS \
    const int *jit_options, void **jit_values, unsigned jit_count, const int *options, void **values, unsigned count

ENTRY(cuLibraryLoadData, (void **library, const void *image, LIBRARY_OPTIONS),
      create(library, OBJECT_LIBRARY, NULL, image, is_preserved(options, values, count),
             (struct jit_options){.count = jit_count, .options = jit_options, .values = jit_values}))
ENTRY(cuLibraryLoadFromFile, (void **library, const char *path, LIBRARY_OPTIONS),
      create(library, OBJECT_LIBRARY, path, NULL, is_preserved(options, values, count),
             (struct jit_options){.count = jit_count, .options = jit_options, .values = jit_values}))
ENTRY(cuModuleUnload, (void *module), unload(module, OBJECT_MODULE))
ENTRY(cuLibraryUnload, (void *library), unload(library, OBJECT_LIBRARY))
ENTRY(cuModuleGetLoadingMode, (int *mode), SET_OUTPUT(mode, LAZY_LOADING))
ENTRY(cuLibraryGetModule, (void **module, void *library),
      find_loaded(library, &(uint32_t){0}) ?: SET_OUTPUT(module, library))
ENTRY(cuLibraryGetKernel, (void **kernel, void *library, const char *name), get_function(kernel, library, name))
ENTRY(cuLibraryGetGlobal, (void **address, size_t *bytes, void *library, const char *name),
      get_variable(address, bytes, library, name))
ENTRY(cuLibraryGetKernelCount, (unsigned *count, void *library),
      require(count) ?: list_functions(library, NULL, 0, count))
ENTRY(cuLibraryEnumerateKernels, (void **kernels, unsigned most, void *library),
      require(kernels) ?: list_functions(library, kernels, most, &(unsigned){0}))
ENTRY(cuKernelGetFunction, (void **function, void *kernel), check_function(kernel) ?: SET_OUTPUT(function, kernel))
ENTRY(cuKernelGetName, (const char **name, void *kernel),
      check_function(kernel) ?: SET_OUTPUT(name, function_of(kernel)->name))
ENTRY(cuKernelGetLibrary, (void **library, void *kernel),
      check_function(kernel) ?: SET_OUTPUT(library, function_of(kernel)->module->handle))
ENTRY(cuFuncIsLoaded, (int *is_loaded, void *function),
      check_function(function) ?: SET_OUTPUT(is_loaded, compiled_copy(function_of(function)) != NULL))
ENTRY(cuFuncLoad, (void *function), function_find(function, &(struct function *){NULL}))

ALIAS(cuModuleGetFunction, cuLibraryGetKernel)
ALIAS(cuModuleGetGlobal_v2, cuLibraryGetGlobal)
ALIAS(cuLibraryGetManaged, cuLibraryGetGlobal)
ALIAS(cuModuleGetFunctionCount, cuLibraryGetKernelCount)
ALIAS(cuModuleEnumerateFunctions, cuLibraryEnumerateKernels)
ALIAS(cuFuncGetName, cuKernelGetName)
ALIAS(cuFuncGetModule, cuKernelGetLibrary)

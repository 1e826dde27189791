/* Before main, a program registers its fat binaries and the kernels and variables in them. Nothing reaches the device
 * until one of those is used. */
#include "cuda/runtime/runtime.h"
#include "protocol/fat_binary.h"

#include <dlfcn.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

enum { WRAPPER_MAGIC = 0x466243b1, WRAPPER_LINKED = 2 };

struct fat_binary_wrapper {
    int magic, version;
    const struct fat_binary_header *fat_binary;
    const struct fat_binary_header *const *objects; /* of a linked image; null-terminated */
};

/* What the device said, for as long as the context lasts. */
struct cached {
    uint32_t generation;
    enum status status;
};

struct registered_module {
    const struct fat_binary_wrapper *wrapper; /* null once unregistered */
    struct cached loaded;
    uint32_t handle;
    struct registration *managed_variables;
};

struct registration {
    const void *host_address;
    struct registered_module *module;
    bool is_kernel;
    struct cached found;
    struct registered_kernel kernel;
    void **managed_pointer;
    struct registration *next_managed;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *entries;

static int by_host_address(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t)((const struct registration *)left)->host_address;
    uintptr_t b = (uintptr_t)((const struct registration *)right)->host_address;
    return (a > b) - (a < b);
}

static struct registration *find_entry(const void *host_address)
{
    struct registration **found = tfind(&(struct registration){host_address}, &entries, by_host_address);
    return found && (*found)->module->wrapper ? *found : NULL;
}

/* Several modules may hold one template's kernel, and the first serves. A library may take an unloaded one's place. */
static struct registration *add_entry(struct registration wanted)
{
    struct registration *entry = find_entry(wanted.host_address);
    if (entry || !wanted.module || !(entry = malloc(sizeof *entry)))
        return NULL;
    *entry = wanted;
    struct registration **place = tsearch(entry, &entries, by_host_address);
    if (place)
        return *place = entry;
    free(entry);
    return NULL;
}

static size_t fat_binary_bytes(const struct fat_binary_header *header)
{
    return header->magic == FAT_BINARY_MAGIC ? header->header_bytes + header->entries_bytes : sizeof *header;
}

static enum status ask_for_name(enum command_kind kind, const struct registration *entry, struct reply *reply,
                                void **payload)
{
    size_t length = strnlen(entry->kernel.name, MAX_PAYLOAD_BYTES);
    return device_fetch((struct command){kind, .payload_bytes = (uint32_t)length, .handle = entry->module->handle},
                        entry->kernel.name, reply, payload);
}

static enum status send_image(struct registered_module *module)
{
    const struct fat_binary_wrapper *wrapper = module->wrapper;
    if (wrapper->magic != WRAPPER_MAGIC) {
        complain("the program registered something that is not a fat binary");
        return STATUS_INVALID_IMAGE;
    }
    const struct fat_binary_header *const alone[] = {wrapper->fat_binary, NULL};
    const struct fat_binary_header *const *parts = wrapper->version == WRAPPER_LINKED ? wrapper->objects : alone;
    Dl_info file = {0};
    const char *name = dladdr(wrapper, &file) && file.dli_fname ? basename(file.dli_fname) : "program";
    size_t bytes = 0;
    for (size_t i = 0; parts[i]; i++) {
        Dl_info end = {0};
        if (!dladdr((const char *)parts[i] + fat_binary_bytes(parts[i]) - 1, &end) && file.dli_fname) {
            complain("%s: malformed fat binary: it is longer than the file that holds it", name);
            return STATUS_INVALID_IMAGE;
        }
        bytes += fat_binary_bytes(parts[i]);
    }

    void *image = NULL;
    enum status status = allocate(&image, bytes, MEMORY_STAGING, 0);
    if (status != STATUS_OK)
        return status;
    for (char *at = image; *parts; parts++)
        at = mempcpy(at, *parts, fat_binary_bytes(*parts));
    struct command command = {COMMAND_LOAD_MODULE, .payload_bytes = (uint32_t)strlen(name),
                              .memory = {(uintptr_t)image, bytes, MEMORY_STAGING}};
    struct reply reply;
    status = device_call(command, name, &reply);
    module->handle = (uint32_t)reply.values[0];
    device_call((struct command){COMMAND_FREE, .memory = command.memory}, NULL, NULL);
    return status;
}

static enum status load(struct registered_module *module)
{
    if (module->loaded.generation == connection_generation())
        return module->loaded.status;
    enum status status = send_image(module);
    for (struct registration *entry = module->managed_variables; entry && status == STATUS_OK;
         entry = entry->next_managed) {
        struct reply reply;
        status = ask_for_name(COMMAND_FIND_VARIABLE, entry, &reply, NULL);
        /* The program names a managed variable by where it lives. */
        *entry->managed_pointer = (void *)(uintptr_t)reply.values[0];
        add_entry((struct registration){*entry->managed_pointer, module, .kernel.name = entry->kernel.name});
    }
    module->loaded = (struct cached){connection_generation(), status};
    return status;
}

static enum status resolve_kernel(struct registration *entry)
{
    if (entry->found.generation == connection_generation())
        return entry->found.status;
    void *description = NULL;
    enum status status = load(entry->module);
    if (status == STATUS_OK)
        status = ask_for_name(COMMAND_FIND_KERNEL, entry, NULL, &description);
    free((void *)entry->kernel.description);
    entry->kernel.description = description;
    entry->kernel.dynamic_shared_limit = description ? default_dynamic_shared_limit(description) : 0;
    entry->kernel.carve_out_percent = -1;
    entry->found =
        (struct cached){connection_generation(), status == STATUS_NOT_FOUND ? STATUS_INVALID_FUNCTION : status};
    return entry->found.status;
}

enum status find_kernel(const void *host_function, struct registered_kernel **kernel)
{
    enum status status = connection_open();
    pthread_mutex_lock(&lock);
    struct registration *entry = find_entry(host_function);
    if (status == STATUS_OK)
        status = entry && entry->is_kernel ? resolve_kernel(entry) : STATUS_INVALID_FUNCTION;
    pthread_mutex_unlock(&lock);
    *kernel = entry ? &entry->kernel : NULL;
    return status;
}

enum status find_variable(const void *host_variable, char **address, size_t *bytes)
{
    struct reply reply = {0};
    enum status status = connection_open();
    pthread_mutex_lock(&lock);
    const struct registration *entry = find_entry(host_variable);
    if (status == STATUS_OK)
        status = entry && !entry->is_kernel ? load(entry->module) : STATUS_INVALID_SYMBOL;
    if (status == STATUS_OK)
        status = ask_for_name(COMMAND_FIND_VARIABLE, entry, &reply, NULL);
    pthread_mutex_unlock(&lock);
    *address = (char *)(uintptr_t)reply.values[0];
    *bytes = reply.values[1];
    return status == STATUS_NOT_FOUND ? STATUS_INVALID_SYMBOL : status;
}

static void register_entry(struct registration wanted)
{
    pthread_mutex_lock(&lock);
    struct registration *entry = add_entry(wanted);
    if (entry && entry->managed_pointer) {
        entry->next_managed = entry->module->managed_variables;
        entry->module->managed_variables = entry;
    }
    pthread_mutex_unlock(&lock);
}

/* The arguments that these leave out come last, and say nothing that the PTX does not. */

EXPORT struct registered_module *__cudaRegisterFatBinary(const struct fat_binary_wrapper *wrapper)
{
    struct registered_module *module = calloc(1, sizeof *module);
    if (module)
        module->wrapper = wrapper;
    return module;
}

EXPORT void __cudaRegisterFatBinaryEnd(struct registered_module *module)
{
    (void)module; /* loading waits for first use */
}

EXPORT void __cudaUnregisterFatBinary(struct registered_module *module)
{
    pthread_mutex_lock(&lock);
    if (module)
        module->wrapper = NULL;
    pthread_mutex_unlock(&lock);
}

EXPORT void __cudaRegisterFunction(struct registered_module *module, const void *host_function,
                                   const char *device_function, const char *name)
{
    (void)device_function;
    register_entry((struct registration){host_function, module, .is_kernel = true, .kernel.name = name});
}

EXPORT void __cudaRegisterVar(struct registered_module *module, const void *host_variable, const char *device_variable,
                              const char *name)
{
    (void)device_variable;
    register_entry((struct registration){host_variable, module, .kernel.name = name});
}

EXPORT void __cudaRegisterManagedVar(struct registered_module *module, void **pointer, const char *device_variable,
                                     const char *name)
{
    (void)device_variable;
    register_entry((struct registration){pointer, module, .kernel.name = name, .managed_pointer = pointer});
}

/* Called before the host first touches one of the module's managed variables. */
EXPORT char __cudaInitModule(struct registered_module *module)
{
    pthread_mutex_lock(&lock);
    bool loaded = module && conclude(connection_open()) == STATUS_OK && conclude(load(module)) == STATUS_OK;
    pthread_mutex_unlock(&lock);
    return (char)loaded;
}

/* Launches, and questions about kernels. A cudaKernel_t here is the address of the kernel's host stub. */
#include "cuda/runtime/runtime.h"

#include <string.h>

enum { MAX_NESTED_CONFIGURATIONS = 16, MAX_PARAMETER_BYTES = 32 * 1024 };
enum { ATTRIBUTE_MAX_DYNAMIC_SHARED = 8, ATTRIBUTE_CARVE_OUT = 9 };

struct configuration {
    struct extent grid, block;
    size_t shared_bytes;
    void *stream;
};

/* A launch's arguments may themselves launch kernels. */
static _Thread_local struct configuration configurations[MAX_NESTED_CONFIGURATIONS];
static _Thread_local unsigned configuration_count;

EXPORT unsigned __cudaPushCallConfiguration(struct extent grid, struct extent block, size_t shared_bytes, void *stream)
{
    if (configuration_count == MAX_NESTED_CONFIGURATIONS)
        return conclude(unsupported("nesting launches this deep in each other's arguments"));
    configurations[configuration_count++] = (struct configuration){grid, block, shared_bytes, stream};
    return STATUS_OK;
}

EXPORT enum status __cudaPopCallConfiguration(struct extent *grid, struct extent *block, size_t *shared_bytes,
                                              void **stream)
{
    if (!configuration_count)
        return conclude(STATUS_MISSING_CONFIGURATION);
    const struct configuration *top = &configurations[--configuration_count];
    *grid = top->grid;
    *block = top->block;
    *shared_bytes = top->shared_bytes;
    *stream = top->stream;
    return STATUS_OK;
}

static struct command shaped_command(enum command_kind kind, const struct registered_kernel *kernel,
                                     struct configuration shape)
{
    return (struct command){
        kind, .handle = kernel->description->handle,
        .launch = {shape.grid, shape.block, shape.shared_bytes, kernel->dynamic_shared_limit,
                   kernel->carve_out_percent < 0 ? default_carve_out() : kernel->carve_out_percent}};
}

static enum status launch(const void *function, struct configuration shape, void *const *arguments, bool is_cooperative)
{
    struct registered_kernel *kernel = NULL;
    enum status status = find_kernel(function, &kernel);
    if (status != STATUS_OK)
        return status;
    const struct kernel_description *description = kernel->description;
    struct command command = shaped_command(COMMAND_LAUNCH, kernel, shape);
    command.launch.is_cooperative = is_cooperative;
    if ((status = stream_handle(shape.stream, &command.stream)) != STATUS_OK)
        return status;
    if (description->parameter_count && !arguments)
        return STATUS_INVALID_VALUE;
    uint8_t parameters[MAX_PARAMETER_BYTES];
    command.payload_bytes = description->parameter_bytes;
    memset(parameters, 0, command.payload_bytes);
    for (uint32_t i = 0; i < description->parameter_count; i++)
        memcpy(parameters + description->parameters[i].offset, arguments[i], description->parameters[i].bytes);
    /* A launch that will be refused is still sent, so that the device tells the user why. */
    struct error ignored;
    if (!is_cooperative && launch_check(description, &command.launch, &ignored) == STATUS_OK)
        return device_post(command, parameters);
    return device_call(command, parameters, NULL);
}

#define LAUNCH_PARAMETERS \
    (const void *function, struct extent grid, struct extent block, void **arguments, size_t shared_bytes, void *stream)
#define LAUNCH(is_cooperative) \
    launch(function, (struct configuration){grid, block, shared_bytes, STREAM(stream)}, arguments, is_cooperative)

EXPORT_WITH_TWIN(cudaLaunchKernel, _ptsz, LAUNCH_PARAMETERS, LAUNCH(false))
EXPORT_WITH_TWIN(__cudaLaunchKernel, _ptsz, LAUNCH_PARAMETERS, LAUNCH(false))
EXPORT_WITH_TWIN(cudaLaunchCooperativeKernel, _ptsz, LAUNCH_PARAMETERS, LAUNCH(true))

struct launch_attribute {
    enum { LAUNCH_IGNORED = 0, LAUNCH_COOPERATIVE = 2, LAUNCH_MAY_START_EARLY = 6 } id;
    _Alignas(8) int value[16];
};

struct extended_configuration {
    struct configuration shape;
    const struct launch_attribute *attributes;
    unsigned attribute_count;
};

static enum status launch_extended(const struct extended_configuration *given, bool per_thread, const void *function,
                                   void *const *arguments)
{
    if (!given)
        return STATUS_INVALID_VALUE;
    /* Leave to start before the previous kernel ends need not be taken. */
    bool is_cooperative = false;
    for (unsigned i = 0; i < given->attribute_count; i++) {
        const struct launch_attribute *attribute = &given->attributes[i];
        if (attribute->id == LAUNCH_COOPERATIVE)
            is_cooperative = attribute->value[0];
        else if (attribute->id != LAUNCH_IGNORED && attribute->id != LAUNCH_MAY_START_EARLY)
            return unsupported("a launch attribute for clusters, priorities, events or memory policy");
    }
    struct configuration shape = given->shape;
    shape.stream = STREAM(shape.stream);
    return launch(function, shape, arguments, is_cooperative);
}

EXPORT_WITH_TWIN(cudaLaunchKernelExC, _ptsz,
                 (const struct extended_configuration *given, const void *function, void **arguments),
                 launch_extended(given, per_thread, function, arguments))

EXPORT enum status __cudaGetKernel(const void **kernel, const void *function)
{
    *kernel = function;
    return STATUS_OK;
}

EXPORT enum status cudaGetKernel(const void **handle, const void *function)
{
    struct registered_kernel *kernel = NULL;
    enum status status = handle ? find_kernel(function, &kernel) : STATUS_INVALID_VALUE;
    return conclude(status == STATUS_OK ? __cudaGetKernel(handle, function) : status);
}

EXPORT enum status cudaFuncGetName(const char **name, const void *function)
{
    struct registered_kernel *kernel = NULL;
    enum status status = name ? find_kernel(function, &kernel) : STATUS_INVALID_VALUE;
    if (status == STATUS_OK)
        *name = kernel->name;
    return conclude(status);
}

struct function_attributes {
    size_t shared_bytes, constant_bytes, local_bytes;
    int max_threads, registers, ptx_version, binary_version, caches_in_l1, max_dynamic_shared_bytes, carve_out_percent;
    int cluster_settings[6];
};

EXPORT enum status cudaFuncGetAttributes(struct function_attributes *attributes, const void *function)
{
    struct registered_kernel *kernel = NULL;
    enum status status = attributes ? find_kernel(function, &kernel) : STATUS_INVALID_VALUE;
    if (status != STATUS_OK)
        return conclude(status);
    const struct kernel_description *description = kernel->description;
    *attributes = (struct function_attributes){.shared_bytes = description->static_shared_bytes,
                                               .constant_bytes = description->constant_bytes,
                                               .local_bytes = description->local_bytes,
                                               .max_threads = (int)description->max_threads,
                                               .registers = (int)description->registers,
                                               .ptx_version = (int)description->ptx_target,
                                               .binary_version =
                                                   (int)(10 * connection_device()->major + connection_device()->minor),
                                               .max_dynamic_shared_bytes = (int)kernel->dynamic_shared_limit,
                                               .carve_out_percent = kernel->carve_out_percent};
    return STATUS_OK;
}

static enum status set_attribute(struct registered_kernel *kernel, int attribute, int value)
{
    const struct kernel_description *description = kernel->description;
    if (attribute == ATTRIBUTE_MAX_DYNAMIC_SHARED) {
        if (value < 0 || (uint64_t)value + description->static_shared_bytes > description->max_shared_bytes)
            return STATUS_INVALID_VALUE;
        kernel->dynamic_shared_limit = (uint32_t)value;
    } else if (attribute == ATTRIBUTE_CARVE_OUT) {
        if (value < -1 || value > 100)
            return STATUS_INVALID_VALUE;
        kernel->carve_out_percent = value;
    } else {
        return attribute > ATTRIBUTE_CARVE_OUT ? unsupported("cudaFuncSetAttribute for clusters")
                                               : STATUS_INVALID_VALUE;
    }
    return STATUS_OK;
}

EXPORT enum status cudaFuncSetAttribute(const void *function, int attribute, int value)
{
    struct registered_kernel *kernel = NULL;
    enum status status = find_kernel(function, &kernel);
    return conclude(status == STATUS_OK ? set_attribute(kernel, attribute, value) : status);
}

EXPORT enum status cudaFuncSetCacheConfig(const void *function, unsigned preference)
{
    return preference < CACHE_PREFERENCES
               ? cudaFuncSetAttribute(function, ATTRIBUTE_CARVE_OUT, carve_out_of_preference[preference])
               : conclude(STATUS_INVALID_VALUE);
}

EXPORT enum status cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *ctas, const void *function, int threads,
                                                                 size_t shared_bytes)
{
    struct registered_kernel *kernel = NULL;
    struct reply reply;
    struct configuration shape = {{1, 1, 1}, {(uint32_t)threads, 1, 1}, shared_bytes};
    enum status status = ctas && threads > 0 ? find_kernel(function, &kernel) : STATUS_INVALID_VALUE;
    if (status == STATUS_OK &&
        (status = device_call(shaped_command(COMMAND_OCCUPANCY, kernel, shape), NULL, &reply)) == STATUS_OK)
        *ctas = (int)reply.values[0];
    return conclude(status);
}

/* The one flag concerns GPUs older than Volta. */
EXPORT enum status cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *ctas, const void *function, int threads,
                                                                          size_t shared_bytes, unsigned flags)
{
    return flags > 1 ? conclude(STATUS_INVALID_VALUE)
                     : cudaOccupancyMaxActiveBlocksPerMultiprocessor(ctas, function, threads, shared_bytes);
}

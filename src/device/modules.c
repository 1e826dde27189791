/* Loads modules into a context, and compiles their kernels when they are first asked for. */
#include "device/internal.h"
#include "device/native/program.h"
#include "protocol/fat_binary.h"
#include "ptx/exec/explain.h"
#include "ptx/image/image.h"

#include <stdlib.h>

void loaded_module_destroy(void *object)
{
    struct loaded_module *loaded = object;
    module_free(&loaded->module);
    free(loaded->kernel_handles);
    free(loaded->image);
    free(loaded);
}

void loaded_kernel_destroy(void *object)
{
    struct loaded_kernel *loaded = object;
    card_program_destroy(loaded->on_card);
    kernel_free(loaded->kernel);
    free(loaded->description);
    free(loaded);
}

/* Variables of one kind share an allocation. */
enum section { SECTION_GLOBAL, SECTION_CONSTANT, SECTION_MANAGED, SECTIONS };
_Static_assert(SECTIONS == COUNT_OF(((struct loaded_module *)0)->sections), "each has its address");

static enum section section_of(const struct variable *variable)
{
    return variable->is_managed ? SECTION_MANAGED : variable->space == SPACE_CONST ? SECTION_CONSTANT : SECTION_GLOBAL;
}

static uint64_t allocate_section(struct context *context, enum section section, uint64_t bytes, uint64_t align)
{
    uint32_t kind = MEMORY_MODULE | (section == SECTION_MANAGED ? MEMORY_MANAGED : MEMORY_DEVICE);
    const struct range *range = memory_allocate(&context->memory, bytes, align, kind);
    if (!range)
        return 0;
    /* Whole pages come zeroed, and stay untouched; only those at the ends can have been used before. */
    uint8_t *host = memory_view(&context->memory, range->start, bytes);
    uint64_t edge = MIN(bytes, PAGE_BYTES);
    memset(host, 0, edge);
    memset(host + bytes - edge, 0, edge);
    return range->start;
}

static bool place_section(struct context *context, struct loaded_module *loaded, enum section section)
{
    bool is_guarded = context->shadow && !context->is_replayed && section != SECTION_CONSTANT;
    uint64_t bytes = 0, align = 1;
    FOR_EACH_ITEM(item, &loaded->module.variables)
        if (section_of(*item) == section) {
            /* Programs rely on the generous alignment that the driver gives to global arrays. */
            uint64_t own_align = MAX((*item)->align, section == SECTION_CONSTANT ? 1
                                                     : (*item)->bytes >= 256     ? 256
                                                                                 : 16);
            (*item)->address = round_up(bytes, own_align);
            bytes = MIN((*item)->address + MAX((*item)->bytes, 1) + (is_guarded ? GUARD_BYTES : 0), UINT64_MAX / 2);
            align = MAX(align, own_align);
        }
    if (!bytes)
        return !loaded->sections[section];
    uint64_t start = loaded->sections[section] =
        loaded->sections[section] ?: allocate_section(context, section, bytes, align);
    if (!memory_view(&context->memory, start, bytes))
        return false;
    FOR_EACH_ITEM(item, &loaded->module.variables)
        (*item)->address += section_of(*item) == section ? start : 0;
    if (section == SECTION_CONSTANT) {
        loaded->constant_start = start;
        loaded->constant_bytes = bytes;
    }
    return true;
}

enum status module_build(struct context *context, struct loaded_module *loaded, bool is_restored, struct error *error)
{
    struct module *module = &loaded->module;
    const char *name = loaded->name;
    struct text image = {loaded->image, loaded->image_bytes};
    if (!image_load(module, name, image, context->image_capability, error))
        return module->units.count ? STATUS_INVALID_PTX : STATUS_INVALID_IMAGE;
    if (!module->units.count) {
        error_write(error, "%s " ADVICE_NO_PTX, name);
        return STATUS_NO_IMAGE;
    }
    error_write(error, "%s: there is no memory for its variables", name);
    for (enum section section = 0; section < SECTIONS; section++)
        if (!place_section(context, loaded, section))
            return STATUS_OUT_OF_MEMORY;
    FOR_EACH_ITEM(item, &module->variables)
        if (!is_restored && !module_initial_value(
                                module, *item, memory_view(&context->memory, (*item)->address, (*item)->bytes), error))
            return STATUS_INVALID_PTX;
    loaded->kernel_handles = calloc(module->functions.count + 1, sizeof *loaded->kernel_handles);
    return loaded->kernel_handles ? STATUS_OK : STATUS_OUT_OF_MEMORY;
}

void module_discard(struct context *context, struct loaded_module *loaded)
{
    for (enum section section = 0; section < SECTIONS; section++)
        if (loaded->sections[section])
            memory_free(&context->memory, memory_find(&context->memory, loaded->sections[section]));
    for (size_t i = 0; loaded->kernel_handles && i < loaded->module.functions.count; i++)
        if (loaded->kernel_handles[i]) {
            loaded_kernel_destroy(handles_find(&context->kernels, loaded->kernel_handles[i]));
            handles_remove(&context->kernels, loaded->kernel_handles[i]);
        }
    loaded_module_destroy(loaded);
}

enum status load_module(struct request *request)
{
    struct context *context = request->context;
    size_t bytes = request->command->memory.bytes;
    const uint8_t *shared = memory_view(&context->memory, request->command->memory.address, bytes);
    if (!shared)
        return STATUS_INVALID_VALUE;
    struct loaded_module *loaded = calloc(1, sizeof *loaded);
    struct error error = {"out of memory"};
    enum status status = STATUS_OUT_OF_MEMORY;
    /* The client could change the image while it is being read. */
    if (loaded && (loaded->image = malloc(bytes + 1))) {
        snprintf(loaded->name, sizeof loaded->name, "%.*s", TEXT_ARGUMENTS(request->payload));
        memcpy(loaded->image, shared, loaded->image_bytes = bytes);
        status = module_build(context, loaded, false, &error);
    }
    if (loaded && !context->device->options.keeps_images) {
        free(loaded->image);
        loaded->image = NULL;
    }
    if (status == STATUS_OK && (request->reply.values[0] = loaded->handle = handles_add(&context->modules, loaded)))
        return STATUS_OK;
    if (loaded)
        module_discard(context, loaded);
    device_report(context->device, "%s", error.message);
    return status == STATUS_OK ? STATUS_OUT_OF_MEMORY : status;
}

static size_t description_bytes(size_t parameter_count)
{
    return sizeof(struct kernel_description) + parameter_count * sizeof(struct parameter_place);
}

static struct kernel_description *describe_kernel(const struct hardware *hardware, const struct loaded_kernel *loaded)
{
    const struct sm_config *sm = &hardware->sm;
    const struct kernel *kernel = loaded->kernel;
    const struct function *function = kernel->function;
    const variable_list *parameters = &function->signature.parameters;
    struct kernel_description *description = malloc(description_bytes(parameters->count));
    if (!description)
        return NULL;
    *description = (struct kernel_description){
        .max_threads = max_kernel_threads(sm, kernel),
        .required_block = function->required_block,
        .required_cluster = function->required_cluster,
        .needs_cluster = function->needs_cluster,
        .grid_counts_clusters = function->grid_counts_clusters,
        .max_cluster_ctas = hardware->compute_capability < FIRST_CLUSTER_CAPABILITY ? 0
                            : function->max_cluster_ctas ? MIN(function->max_cluster_ctas, MAX_CLUSTER_CTAS)
                                                         : MAX_CLUSTER_CTAS,
        .static_shared_bytes = kernel->dynamic_shared_start,
        .max_shared_bytes = max_cta_shared_bytes(sm),
        .registers = kernel->registers,
        .local_bytes = kernel->routines.items[0]->frame_bytes,
        .constant_bytes = (uint32_t)loaded->module->constant_bytes,
        .ptx_target = function->unit->target,
        .parameter_bytes = (uint32_t)function->signature.bytes,
        .parameter_count = (uint32_t)parameters->count,
    };
    for (size_t i = 0; i < parameters->count; i++)
        description->parameters[i] =
            (struct parameter_place){(uint32_t)parameters->items[i]->offset, (uint32_t)parameters->items[i]->bytes};
    return description;
}

static enum status compile(struct context *context, struct loaded_module *module, const struct function *function)
{
    const struct device_options *options = &context->device->options;
    struct compile_target target = compile_target_for(options->hardware, options->simd);
    target.keeps_accesses = options->checks;
    struct error error = {"it has too many parameters"};
    bool describable = description_bytes(function->signature.parameters.count) <= MAX_PAYLOAD_BYTES;
    struct kernel *kernel = describable ? kernel_compile(&module->module, function, target, &error) : NULL;
    if (!kernel) {
        char name[256];
        kernel_display_name(function->name, name, sizeof name);
        device_report(context->device, "kernel %s cannot run: %s", name, error.message);
        return STATUS_INVALID_PTX;
    }
    struct loaded_kernel *loaded = malloc(sizeof *loaded);
    if (!loaded) {
        kernel_free(kernel);
        return STATUS_OUT_OF_MEMORY;
    }
    *loaded = (struct loaded_kernel){module, kernel};
    loaded->description = describe_kernel(options->hardware, loaded);
    if (!loaded->description || !(loaded->description->handle = handles_add(&context->kernels, loaded))) {
        loaded_kernel_destroy(loaded);
        return STATUS_OUT_OF_MEMORY;
    }
    module->kernel_handles[function->index] = loaded->description->handle;
    return STATUS_OK;
}

enum status module_kernel(struct context *context, struct loaded_module *module, const struct function *function,
                          const struct loaded_kernel **kernel)
{
    const uint32_t *handle = &module->kernel_handles[function->index];
    enum status status = *handle ? STATUS_OK : compile(context, module, function);
    *kernel = handles_find(&context->kernels, *handle);
    return status;
}

enum status next_kernel(struct request *request)
{
    const struct loaded_module *loaded = handles_find(&request->context->modules, request->command->handle);
    if (!loaded)
        return STATUS_INVALID_HANDLE;
    for (uint64_t index = request->command->index; index < loaded->module.functions.count; index++) {
        const struct function *function = loaded->module.functions.items[index];
        if (!function->is_kernel)
            continue;
        request->reply.values[0] = index + 1;
        request->reply.payload_bytes = (uint32_t)MIN(function->name.length, MAX_PAYLOAD_BYTES);
        request->reply_payload = function->name.start;
        return STATUS_OK;
    }
    return STATUS_NOT_FOUND;
}

enum status find_kernel(struct request *request)
{
    struct context *context = request->context;
    struct loaded_module *module = handles_find(&context->modules, request->command->handle);
    if (!module)
        return STATUS_INVALID_HANDLE;
    const struct symbol *symbol = module_find(&module->module, request->payload);
    if (!symbol || !symbol->function || !symbol->function->is_kernel) {
        device_report(context->device, "%s has no kernel \"%.*s\"", module->module.units.items[0]->name,
                      TEXT_ARGUMENTS(request->payload));
        return STATUS_NOT_FOUND;
    }
    const struct loaded_kernel *kernel = NULL;
    enum status status =
        request->command->flags & COMMAND_POLLS ? STATUS_OK : module_kernel(context, module, symbol->function, &kernel);
    if (!kernel)
        return status;
    request->reply_payload = kernel->description;
    request->reply.payload_bytes = (uint32_t)description_bytes(kernel->description->parameter_count);
    return STATUS_OK;
}

enum status find_variable(struct request *request)
{
    const struct loaded_module *module = handles_find(&request->context->modules, request->command->handle);
    if (!module)
        return STATUS_INVALID_HANDLE;
    const struct symbol *symbol = module_find(&module->module, request->payload);
    if (!symbol || !symbol->variable || symbol->variable->space == SPACE_SHARED)
        return STATUS_NOT_FOUND;
    request->reply.values[0] = symbol->variable->address;
    request->reply.values[1] = symbol->variable->bytes;
    return STATUS_OK;
}

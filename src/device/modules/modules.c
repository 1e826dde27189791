/* Loads modules into a context, and compiles their kernels when they are first asked for. */
#include "device/internal.h"
#include "engines/native/program.h"
#include "exec/explain.h"
#include "protocol/fat_binary.h"
#include "ptx/compile/compile.h"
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

static struct compile_target target_of(const struct device *device)
{
    return compile_target_for(device->options.hardware, device->options.simd);
}

/* Parses a module's image. Text that does not even start as PTX is no image at all. */
static enum status read_image(const struct context *context, struct loaded_module *loaded, struct error *error)
{
    struct module *module = &loaded->module;
    struct text image = {loaded->image, loaded->image_bytes};
    if (!image_load(module, loaded->name, image, context->image_capability, error)) {
        bool is_ptx = module->units.count && module->units.items[module->units.count - 1]->version;
        return is_ptx ? STATUS_INVALID_PTX : STATUS_INVALID_IMAGE;
    }
    if (module->units.count)
        return STATUS_OK;
    error_write(error, "%s " ADVICE_NO_PTX, loaded->name);
    return STATUS_NO_IMAGE;
}

/* A section that the module already has keeps its contents. */
static enum status place_variables(struct context *context, struct loaded_module *loaded, struct error *error)
{
    struct module *module = &loaded->module;
    bool is_new[SECTIONS];
    error_write(error, "%s: there is no memory for its variables", loaded->name);
    for (enum section section = 0; section < SECTIONS; section++) {
        is_new[section] = !loaded->sections[section];
        if (!place_section(context, loaded, section))
            return STATUS_OUT_OF_MEMORY;
    }
    FOR_EACH_ITEM(item, &module->variables) {
        uint8_t *memory = memory_view(&context->memory, (*item)->address, (*item)->bytes);
        if (is_new[section_of(*item)] && !module_initial_value(module, *item, memory, error))
            return STATUS_INVALID_PTX;
    }
    loaded->kernel_handles = calloc(module->functions.count + 1, sizeof *loaded->kernel_handles);
    context->functions_loaded = MAX(context->functions_loaded, module->functions_before + module->functions.count);
    return loaded->kernel_handles ? STATUS_OK : STATUS_OUT_OF_MEMORY;
}

enum status module_build(struct context *context, struct loaded_module *loaded, bool is_restored, struct error *error)
{
    if (!is_restored)
        loaded->module.functions_before = context->functions_loaded;
    return read_image(context, loaded, error) ?: place_variables(context, loaded, error);
}

/* The copies of a library in a process's CUDA contexts have one section of managed variables between them. */
static bool shares_managed_section(const struct context *context, const struct loaded_module *loaded)
{
    uint64_t start = loaded->sections[SECTION_MANAGED];
    for (uint32_t handle = 1; handle <= context->modules.count; handle++) {
        const struct loaded_module *other = handles_find(&context->modules, handle);
        if (other && other != loaded && other->sections[SECTION_MANAGED] == start)
            return true;
    }
    for (const struct retirement *waiting = context->first_retirement; waiting; waiting = waiting->next)
        if (waiting->module && waiting->module != loaded && waiting->module->sections[SECTION_MANAGED] == start)
            return true;
    return false;
}

void module_discard(struct context *context, struct loaded_module *loaded)
{
    if (loaded->sections[SECTION_MANAGED] && shares_managed_section(context, loaded))
        loaded->sections[SECTION_MANAGED] = 0;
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

/* A program may have hundreds of such modules, so the first speaks for all. */
static void tell_of_substitution(struct device *device, const struct loaded_module *loaded)
{
    if (!loaded->module.substitution.unit || device->was_told_of_other_code)
        return;
    struct error text;
    image_explain_substitution(&loaded->module, loaded->name, &text);
    device_report(device, "%s", text.message);
    device->was_told_of_other_code = true;
}

/* Takes a module with its image as far as the command's flags ask. */
static enum status build_as_asked(struct request *request, struct loaded_module *loaded, struct error *error)
{
    struct context *context = request->context;
    uint32_t flags = request->command->memory.flags;
    const struct loaded_module *sibling = handles_find(&context->modules, request->command->handle);
    if (sibling)
        loaded->sections[SECTION_MANAGED] = sibling->sections[SECTION_MANAGED];
    enum status status =
        flags & LOAD_IS_TRIAL ? read_image(context, loaded, error) : module_build(context, loaded, false, error);
    if (status != STATUS_OK || !(flags & LOAD_CHECKS))
        return status;
    bool is_valid = module_validate(&loaded->module, target_of(context->device), flags & LOAD_IS_PARTIAL, error);
    return is_valid ? STATUS_OK : STATUS_INVALID_PTX;
}

/* Gives the reason to the user, and to the client for the JIT's log. */
static enum status refuse_module(struct request *request, enum status status, const struct error *reason)
{
    struct context *context = request->context;
    /* One input of a link may lack PTX, as the device runtime does. */
    if (status == STATUS_NO_IMAGE && request->command->memory.flags & LOAD_IS_PARTIAL)
        return status;
    device_report(context->device, "%s", reason->message);
    error_write(&context->load_error, "error   : %s", reason->message);
    request->reply_payload = context->load_error.message;
    request->reply.payload_bytes = (uint32_t)strlen(context->load_error.message);
    return status;
}

/* The client could change its image while that is being read, so the module has a copy. Null when out of memory. */
static struct loaded_module *new_module(struct text name, struct text image)
{
    struct loaded_module *loaded = calloc(1, sizeof *loaded);
    if (!loaded || !(loaded->image = malloc(image.length + 1))) {
        free(loaded);
        return NULL;
    }
    snprintf(loaded->name, sizeof loaded->name, "%.*s", TEXT_ARGUMENTS(name));
    memcpy(loaded->image, image.start, image.length);
    loaded->image_bytes = image.length;
    return loaded;
}

enum status load_module(struct request *request)
{
    struct context *context = request->context;
    const struct command *command = request->command;
    const uint8_t *shared = memory_view(&context->memory, command->memory.address, command->memory.bytes);
    if (!shared)
        return STATUS_INVALID_VALUE;
    struct error error = {"out of memory"};
    struct loaded_module *loaded =
        new_module(request->payload, (struct text){(const char *)shared, command->memory.bytes});
    if (!loaded)
        return refuse_module(request, STATUS_OUT_OF_MEMORY, &error);
    enum status status = build_as_asked(request, loaded, &error);
    if (status != STATUS_OK || command->memory.flags & LOAD_IS_TRIAL) {
        module_discard(context, loaded);
        return status == STATUS_OK ? status : refuse_module(request, status, &error);
    }
    if (!context->device->options.keeps_images) {
        free(loaded->image);
        loaded->image = NULL;
    }
    loaded->handle = handles_add(&context->modules, loaded);
    if (!loaded->handle) {
        module_discard(context, loaded);
        return STATUS_OUT_OF_MEMORY;
    }
    tell_of_substitution(context->device, loaded);
    request->reply.values[0] = loaded->handle;
    request->reply.values[1] = loaded->sections[SECTION_MANAGED] != 0;
    return STATUS_OK;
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
    struct compile_target target = target_of(context->device);
    target.keeps_accesses = options->checks;
    struct error error = {"it has too many parameters"};
    bool describable = description_bytes(function->signature.parameters.count) <= MAX_PAYLOAD_BYTES;
    struct kernel *kernel = describable ? kernel_compile(&module->module, function, target, &error) : NULL;
    if (!kernel || !kernel_validate(kernel, &error)) {
        enum status status = kernel ? STATUS_NO_IMAGE : STATUS_INVALID_PTX;
        char name[256];
        kernel_display_name(function->name, name, sizeof name);
        device_report(context->device, "kernel %s cannot run: %s", name, error.message);
        kernel_free(kernel);
        return status;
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

/* The public C library. */
#include "heddle/heddle.h"

#include "attach/library/direct.h"
#include "base/host/host_clock.h"
#include "config/plugin.h"
#include "results/files/result_files.h"
#include "system/paths.h"
#include "system/simulator.h"
#include "tools/trace/trace.h"

#include <stdlib.h>

#define PIECE_BYTES (16 * MIB)

struct heddle {
    struct hardware hardware;
    struct plugin_observer plugin_observers[MAX_PLUGINS];
    bool has_hardware, is_timed, is_native, samples;
    struct simulator *simulator; /* from the first call after those that set up */
    struct direct direct;
    struct error error, report; /* the device's last, which explains the failure that follows it */
    double start_seconds;
};

struct heddle *heddle_create(void)
{
    struct heddle *gpu = calloc(1, sizeof *gpu);
    if (gpu) {
        gpu->is_timed = true;
        gpu->start_seconds = host_seconds();
    }
    return gpu;
}

void heddle_destroy(struct heddle *gpu)
{
    if (gpu && gpu->simulator)
        simulator_destroy(gpu->simulator);
    free(gpu);
}

const char *heddle_message(const struct heddle *gpu)
{
    return gpu->error.message;
}

static bool may_set_up(struct heddle *gpu)
{
    return !gpu->simulator || error_set(&gpu->error, "the GPU has been used, so its hardware and mode cannot change");
}

bool heddle_load_hardware(struct heddle *gpu, const char *name_or_path)
{
    char folder[PATH_MAX];
    struct hardware *loaded = malloc(sizeof *loaded); /* too large for a small stack */
    find_hardware_folder(folder);
    bool is_loaded = may_set_up(gpu) && (loaded || error_set(&gpu->error, "out of memory")) &&
                     hardware_load(loaded, name_or_path, folder, &gpu->error);
    if (is_loaded)
        gpu->hardware = *loaded;
    free(loaded);
    gpu->has_hardware |= is_loaded;
    return is_loaded;
}

static bool need_hardware(struct heddle *gpu)
{
    return gpu->has_hardware || heddle_load_hardware(gpu, DEFAULT_GPU);
}

bool heddle_set(struct heddle *gpu, const char *assignment)
{
    return may_set_up(gpu) && need_hardware(gpu) && hardware_set(&gpu->hardware, assignment, &gpu->error);
}

bool heddle_set_mode(struct heddle *gpu, const char *mode)
{
    return may_set_up(gpu) && simulator_parse_mode(mode, &gpu->is_timed, &gpu->is_native, &gpu->error);
}

bool heddle_set_sampling(struct heddle *gpu, bool samples)
{
    if (!may_set_up(gpu))
        return false;
    gpu->samples = samples;
    return true;
}

static void keep_report(void *gpu, const char *message)
{
    error_write(&((struct heddle *)gpu)->report, "%s", message);
}

static bool start(struct heddle *gpu)
{
    struct simulator_options options = {.is_timed = gpu->is_timed,
                                        .uses_card = gpu->is_native,
                                        .selection.samples = gpu->samples,
                                        .report = keep_report,
                                        .listener = gpu};
    if (gpu->simulator)
        return true;
    if (gpu->samples && !gpu->is_timed)
        return error_set(&gpu->error, "sampling times some launches, so it needs mode timing");
    if (!need_hardware(gpu) || !simulator_check_hardware(&gpu->hardware, &gpu->error))
        return false;
    options.observers = observe_for_plugins(&gpu->hardware, gpu->plugin_observers, NULL);
    if (!(gpu->simulator = simulator_create(&gpu->hardware, &options, &gpu->error)))
        return false;
    if (direct_open(&gpu->direct, gpu->simulator->system, &gpu->error))
        return true;
    simulator_destroy(gpu->simulator);
    gpu->simulator = NULL;
    return false;
}

/* A fault's report goes on explaining every later failure. */
static bool succeeded(struct heddle *gpu, enum status status, const char *what)
{
    if (status != STATUS_OK)
        error_write(&gpu->error, "%s: %s", what,
                    gpu->report.message[0] ? gpu->report.message : status_words(status).message);
    if (gpu->direct.reply.context_status == STATUS_OK)
        gpu->report.message[0] = '\0';
    return status == STATUS_OK && plugins_behaved(&gpu->hardware, &gpu->error);
}

static bool call(struct heddle *gpu, const char *what, struct command command, const void *payload)
{
    return start(gpu) && succeeded(gpu, direct_call(&gpu->direct, command, payload), what);
}

bool heddle_load_module(struct heddle *gpu, const char *name, const void *image, size_t bytes, uint32_t *module)
{
    return start(gpu) && succeeded(gpu, direct_load_module(&gpu->direct, name, (struct text){image, bytes}, module),
                                   "cannot load a module");
}

bool heddle_find_variable(struct heddle *gpu, uint32_t module, const char *name, uint64_t *address, size_t *bytes)
{
    struct command command = {COMMAND_FIND_VARIABLE, .payload_bytes = (uint32_t)strnlen(name, MAX_PAYLOAD_BYTES),
                              .handle = module};
    if (!call(gpu, name, command, name))
        return false;
    *address = gpu->direct.reply.values[0];
    *bytes = gpu->direct.reply.values[1];
    return true;
}

static bool allocate(struct heddle *gpu, size_t bytes, enum memory_kind kind, uint64_t *address)
{
    bool allocated = call(
        gpu, "cannot allocate",
        (struct command){COMMAND_ALLOCATE, kind == MEMORY_STAGING ? COMMAND_CONTINUES : 0, .memory = {0, bytes, kind}},
        NULL);
    *address = allocated ? gpu->direct.reply.values[0] : 0;
    return allocated;
}

bool heddle_allocate(struct heddle *gpu, size_t bytes, uint64_t *address)
{
    return allocate(gpu, bytes, MEMORY_DEVICE, address);
}

bool heddle_free(struct heddle *gpu, uint64_t address)
{
    return heddle_wait(gpu) &&
           call(gpu, "cannot free",
                (struct command){COMMAND_FREE, COMMAND_CONTINUES, .memory = {address, 0, MEMORY_DEVICE}}, NULL);
}

/* A copy that is refused must change nothing, so one of several pieces is checked whole first. */
static bool check_range(struct heddle *gpu, uint64_t address, size_t bytes)
{
    const uint64_t *found = gpu->direct.reply.values;
    return call(gpu, "cannot copy", (struct command){COMMAND_FIND_MEMORY, .memory.address = address}, NULL) &&
           ((bytes <= found[2] && address - found[1] <= found[2] - bytes) ||
            error_set(&gpu->error, "cannot copy: the %zu bytes are not within one allocation", bytes));
}

static bool copy(struct heddle *gpu, uint64_t address, char *host, size_t bytes, bool to_device)
{
    uint64_t staged = 0;
    if (!bytes || !check_range(gpu, address, bytes) || !allocate(gpu, MIN(bytes, PIECE_BYTES), MEMORY_STAGING, &staged))
        return !bytes;
    bool copied = true;
    for (size_t done = 0; done < bytes && copied; done += PIECE_BYTES) {
        struct copy_command piece = {to_device ? address + done : staged, to_device ? staged : address + done,
                                     MIN(bytes - done, PIECE_BYTES), 1};
        if (to_device)
            memcpy(direct_view(&gpu->direct, staged), host + done, piece.row_bytes);
        copied = call(gpu, "cannot copy", (struct command){COMMAND_COPY, COMMAND_WAITS, .copy = piece}, NULL);
        if (!to_device && copied)
            memcpy(host + done, direct_view(&gpu->direct, staged), piece.row_bytes);
    }
    direct_call(&gpu->direct, (struct command){COMMAND_FREE, COMMAND_CONTINUES, .memory = {staged, 0, MEMORY_STAGING}},
                NULL);
    direct_print_output(&gpu->direct);
    return copied;
}

bool heddle_write(struct heddle *gpu, uint64_t to, const void *from, size_t bytes)
{
    return copy(gpu, to, (char *)from, bytes, true);
}

bool heddle_read(struct heddle *gpu, void *to, uint64_t from, size_t bytes)
{
    return copy(gpu, from, to, bytes, false);
}

static struct extent extent_of(const uint32_t sizes[3])
{
    return (struct extent){sizes[0], MAX(sizes[1], 1), MAX(sizes[2], 1)};
}

bool heddle_launch(struct heddle *gpu, uint32_t module, const char *kernel, const struct heddle_shape *shape,
                   const void *const *arguments, size_t argument_count)
{
    const struct kernel_description *description = NULL;
    uint8_t parameters[MAX_KERNEL_PARAM_BYTES] = {0};
    if (!start(gpu) ||
        !succeeded(gpu, direct_find_kernel(&gpu->direct, module, text_of(kernel), &description), "cannot launch"))
        return false;
    if (argument_count != description->parameter_count)
        return error_set(&gpu->error, "cannot launch: %s has %u parameters, not %zu", kernel,
                         description->parameter_count, argument_count);
    for (size_t i = 0; i < argument_count; i++)
        memcpy(parameters + description->parameters[i].offset, arguments[i], description->parameters[i].bytes);
    struct command command = {
        COMMAND_LAUNCH, .payload_bytes = description->parameter_bytes, .handle = description->handle,
        .launch = {extent_of(shape->grid), extent_of(shape->block), shape->shared_bytes, UINT32_MAX, -1}};
    return call(gpu, "cannot launch", command, parameters);
}

static bool wait_for_work(struct heddle *gpu, uint16_t flags, bool *is_idle)
{
    enum status status = direct_call(&gpu->direct, (struct command){COMMAND_WAIT_CONTEXT, flags}, NULL);
    if (is_idle)
        *is_idle = status != STATUS_NOT_READY;
    direct_print_output(&gpu->direct);
    return succeeded(gpu, status == STATUS_NOT_READY ? STATUS_OK : status, "the GPU has failed");
}

bool heddle_advance(struct heddle *gpu, uint64_t picoseconds, bool *is_idle)
{
    if (!start(gpu))
        return false;
    if (picoseconds > INT64_MAX - heddle_now(gpu))
        return error_set(&gpu->error, "simulated time ends after about 100 days");
    context_set_clock(gpu->direct.context, heddle_now(gpu) + picoseconds);
    return wait_for_work(gpu, COMMAND_POLLS | COMMAND_CONTINUES, is_idle);
}

bool heddle_wait(struct heddle *gpu)
{
    return start(gpu) && wait_for_work(gpu, 0, NULL);
}

uint64_t heddle_now(const struct heddle *gpu)
{
    return gpu->simulator ? gpu->direct.context->clock_ps : 0;
}

static struct outcome outcome_now(struct heddle *gpu)
{
    return outcome_of(gpu->simulator, &gpu->hardware, gpu->is_timed, host_seconds() - gpu->start_seconds);
}

bool heddle_statistic(struct heddle *gpu, size_t kernel, const char *name, double *value)
{
    if (!start(gpu))
        return false;
    struct outcome outcome = kernel == HEDDLE_TOTAL
                                 ? outcome_now(gpu)
                                 : (struct outcome){&gpu->hardware, system_results(gpu->simulator->system)};
    const struct kernel_record *record = kernel == HEDDLE_TOTAL ? NULL : results_find(outcome.results, kernel);
    if (kernel != HEDDLE_TOTAL && !record)
        return error_set(&gpu->error, "kernel %zu has not ended; they count from 0", kernel);
    return outcome_number(&outcome, record, name, value) ||
           error_set(&gpu->error, "there is no statistic \"%s\" here", name);
}

bool heddle_write_results(struct heddle *gpu, const char *folder)
{
    if (!start(gpu))
        return false;
    struct outcome outcome = outcome_now(gpu);
    return write_results(&outcome, folder, &gpu->error);
}

/* A GPU in another's simulation. The host ticks the models, so the timed engine here only passes news to them. */
#include "sc/tlm/hosted.h"

#include "attach/platform/mirror.h"
#include "attach/port/port_state.h"
#include "base/host/float_mode.h"
#include "base/host/host_clock.h"
#include "device/run.h"
#include "gpu/dram/external.h"
#include "gpu/gpu.h"
#include "results/files/result_files.h"
#include "system/paths.h"
#include "system/simulator.h"
#include "tools/trace/trace.h"

/* A step now and then lets the device see that a kernel is stuck. A stuck one may count no time of its own. */
enum { MOST_CYCLES_WITHOUT_STEP = 50000, STUCK_SLICE_PS = 1000000 };

struct hosted {
    struct engine timed;
    struct system_bus bus;
    struct host host;
    struct hardware hardware;
    struct plugin_observer plugin_observers[MAX_PLUGINS];
    bool is_timed;
    double start_seconds;

    struct gpu *models;
    struct external_memory *external;
    struct mirror *mirror;
    struct simulator *simulator;
    struct port *port;
    struct heddle_registers registers;

    bool needs_step, grids_changed;
    uint64_t cycles_without_step;
    uint64_t slice_end_ps; /* the functional engine has run ahead to here */
};

static void submit(struct engine *engine, struct grid *grid, uint64_t now_ps)
{
    (void)grid, (void)now_ps;
    CONTAINER_OF(engine, struct hosted, timed)->grids_changed = true;
}

static void interrupt(struct engine *engine)
{
    CONTAINER_OF(engine, struct hosted, timed)->needs_step = true;
}

/* The host ticks the models, so the engine has nothing to do for time to pass. */
static uint64_t advance(struct engine *engine, uint64_t now_ps, uint64_t limit_ps)
{
    (void)engine, (void)now_ps;
    return limit_ps;
}

static bool has_room_for(const struct engine *engine, const struct grid *grid)
{
    return gpu_has_room_for(CONTAINER_OF(engine, struct hosted, timed)->models, grid);
}

static void keep(struct engine *engine)
{
    (void)engine;
}

/* Modules cannot be added to a running simulation, so even a functional GPU has its models ready. */
static struct engine *give_timed(void *self, struct gpu **models, struct error *error)
{
    (void)error;
    struct hosted *gpu = self;
    *models = gpu->models;
    return &gpu->timed;
}

static void report(void *listener, const char *message)
{
    const struct host *host = &((struct hosted *)listener)->host;
    host->report(host->self, message);
}

static const struct host *host_of(struct system_bus *bus)
{
    return &CONTAINER_OF(bus, struct hosted, bus)->host;
}

static bool read_bus(struct system_bus *bus, uint64_t address, void *data, size_t bytes)
{
    return host_of(bus)->transfer(host_of(bus)->self, false, address, data, bytes);
}

static bool write_bus(struct system_bus *bus, uint64_t address, const void *data, size_t bytes)
{
    return host_of(bus)->transfer(host_of(bus)->self, true, address, (void *)data, bytes);
}

static uint64_t wait_until(struct system_bus *bus, uint64_t ps)
{
    return host_of(bus)->wait_until(host_of(bus)->self, ps);
}

/* The host works the level out from the registers, so that it falls at once even while the rings are busy. */
static void ignore_interrupt(struct system_bus *bus, bool is_raised)
{
    (void)bus, (void)is_raised;
}

static struct reply locate(const struct hosted *gpu, uint32_t number, uint64_t address)
{
    const struct context *context = number - 1 < MAX_PORT_CONTEXTS ? gpu->port->clients[number - 1].context : NULL;
    if (!context)
        return (struct reply){STATUS_INVALID_CONTEXT};
    const struct address_space *space = &context->memory.space;
    const struct range *range = memory_find(&context->memory, address);
    if (!range || address - range->start >= range->requested_bytes || !address_translate(space, address))
        return (struct reply){STATUS_INVALID_VALUE};
    uint64_t physical = address_physical(space, address), left = range->start + range->requested_bytes - address;
    uint64_t bytes = PAGE_BYTES - address % PAGE_BYTES;
    while (bytes < left && address_translate(space, address + bytes) &&
           address_physical(space, address + bytes) == physical + bytes)
        bytes += PAGE_BYTES;
    return (struct reply){.values = {gpu->hardware.dram.base + physical, MIN(bytes, left)}};
}

static void serve_platform(struct system_bus *bus, const struct heddle_command *command, const void *payload)
{
    (void)payload;
    const struct hosted *gpu = CONTAINER_OF(bus, struct hosted, bus);
    struct reply reply = gpu->mirror && command->with.words[0] == HOSTED_LOCATE
                             ? locate(gpu, command->context, command->with.words[1])
                             : (struct reply){STATUS_NOT_SUPPORTED};
    if (command->tag || reply.status != STATUS_OK)
        port_complete(gpu->port, command->tag, reply, NULL);
}

static bool configure(struct hosted *gpu, const struct hosted_options *options, struct error *error)
{
    char folder[PATH_MAX];
    find_hardware_folder(folder);
    if (!hardware_load(&gpu->hardware, options->gpu ? options->gpu : DEFAULT_GPU, folder, error))
        return false;
    for (size_t i = 0; i < options->setting_count; i++)
        if (!hardware_set(&gpu->hardware, options->settings[i], error))
            return false;
    gpu->hardware.may_have_bus = true;
    return simulator_check_hardware(&gpu->hardware, error) &&
           simulator_parse_mode(options->mode ? options->mode : "timing", &gpu->is_timed, NULL, error);
}

static bool build(struct hosted *gpu, unsigned threads, struct error *error)
{
    const struct hardware *hardware = &gpu->hardware;
    struct observer *observers = observe_for_plugins(hardware, gpu->plugin_observers, NULL);
    struct simulator_options options = {.is_timed = gpu->is_timed,
                                        .threads = observers ? 1 : threads,
                                        .jit = JIT_UNSET,
                                        .observers = observers,
                                        .host = {.make = give_timed, .self = gpu},
                                        .report = report,
                                        .listener = gpu};
    gpu->models = gpu_create(hardware, &gpu->timed.grids, &gpu->needs_step, error);
    if (!gpu->models)
        return false;
    gpu_observe(gpu->models, observers);
    error_write(error, "out of memory");
    if (hardware_has_external_memory(hardware)) {
        gpu->mirror = mirror_create(hardware->dram.base, hardware->dram.size_bytes, gpu->host.access, gpu->host.self);
        if (!gpu->mirror)
            return false;
        gpu->external = gpu_use_external_memory(gpu->models, mirror_listener(gpu->mirror));
    }
    gpu->simulator = simulator_create(hardware, &options, error);
    if (!gpu->simulator)
        return false;
    if (gpu->mirror)
        mirror_attach(gpu->mirror, &gpu->simulator->system->gpu->physical);
    return (gpu->port = port_create(gpu->simulator->system, &gpu->bus, &gpu->registers));
}

struct hosted *hosted_create(const struct hosted_options *options, struct host host, struct error *error)
{
    struct hosted *gpu = calloc(1, sizeof *gpu);
    if (!gpu) {
        error_write(error, "out of memory");
        return NULL;
    }
    gpu->timed = (struct engine){.submit = submit,
                                 .advance = advance,
                                 .has_room_for = has_room_for,
                                 .destroy = keep,
                                 .interrupt = interrupt,
                                 .grid_state_bytes = gpu_grid_state_bytes(),
                                 .counts_cycles = true};
    gpu->bus = (struct system_bus){.read = read_bus,
                                   .write = write_bus,
                                   .interrupt = ignore_interrupt,
                                   .serve_platform = serve_platform,
                                   .wait_until = wait_until};
    gpu->host = host;
    gpu->start_seconds = host_seconds();
    if (configure(gpu, options, error) && build(gpu, options->threads, error))
        return gpu;
    hosted_destroy(gpu);
    return NULL;
}

void hosted_destroy(struct hosted *gpu)
{
    port_destroy(gpu->port);
    simulator_destroy(gpu->simulator);
    gpu_destroy(gpu->models);
    mirror_destroy(gpu->mirror);
    free(gpu);
}

const struct hardware *hosted_hardware(const struct hosted *gpu)
{
    return &gpu->hardware;
}

struct clock_domain *hosted_domains(struct hosted *gpu, size_t *count)
{
    *count = DOMAIN_COUNT;
    return gpu_domains(gpu->models);
}

static void flush(struct hosted *gpu, bool forgets)
{
    if (gpu->mirror)
        mirror_flush(gpu->mirror, forgets);
}

static void merge_all(struct hosted *gpu)
{
    if (gpu->mirror)
        mirror_merge_all(gpu->mirror);
}

/* Stores and atomics are performed in the commits. Merging on both sides of those, with no other process between, makes
 * them atomic to the whole platform. */
bool hosted_end_cycles(struct hosted *gpu)
{
    struct clock_domain *domains = gpu_domains(gpu->models);
    gpu->cycles_without_step += domains[DOMAIN_SM].in_cycle;
    flush(gpu, false);
    struct float_mode mode;
    float_mode_enter(&mode);
    for (int i = 0; i < DOMAIN_COUNT; i++)
        if (domains[i].in_cycle)
            clock_end_cycle(&domains[i]);
    float_mode_leave(&mode);
    flush(gpu, true);
    return gpu->needs_step || gpu->cycles_without_step >= MOST_CYCLES_WITHOUT_STEP;
}

/* A slice runs at once, and the device hears of it when its nominal time has passed. */
static uint64_t run_slice(struct hosted *gpu, struct system *system)
{
    uint64_t start_ps = system->now_ps;
    merge_all(gpu);
    if (gpu->mirror)
        mirror_pause(gpu->mirror, true);
    system_run_slice(system);
    if (gpu->mirror)
        mirror_pause(gpu->mirror, false);
    merge_all(gpu);
    return gpu->slice_end_ps = system->now_ps > start_ps ? system->now_ps : start_ps + STUCK_SLICE_PS;
}

uint64_t hosted_step(struct hosted *gpu, uint64_t now_ps)
{
    if (now_ps < gpu->slice_end_ps)
        return gpu->slice_end_ps;
    struct system *system = gpu->simulator->system;
    uint64_t next_ps = system_settle_at(system, now_ps);
    flush(gpu, true);
    /* Constants, strings and bulk stores do not touch the mirror as they are used, so they cross at a kernel's ends. */
    if (gpu->grids_changed || gpu->needs_step)
        merge_all(gpu);
    if (gpu->grids_changed)
        gpu_notice_grids(gpu->models, now_ps);
    gpu->needs_step = gpu->grids_changed = false;
    gpu->cycles_without_step = 0;
    const struct engine *engine = system->gpu->engine;
    return engine->counts_cycles || engine_is_drained(engine) ? next_ps : run_slice(gpu, system);
}

bool hosted_take_burst(struct hosted *gpu, struct hosted_burst *burst)
{
    struct external_burst taken;
    if (!gpu->external || !external_take_burst(gpu->external, &taken))
        return false;
    *burst = (struct hosted_burst){taken.token, taken.address, taken.bytes, taken.is_write};
    return true;
}

void hosted_answer(void *token, uint64_t now_ps)
{
    external_answer(token, now_ps);
}

static void show_driver(struct hosted *gpu, const struct heddle_registers *driver)
{
    size_t start = offsetof(struct heddle_registers, command_ring);
    memcpy((char *)&gpu->registers + start, (const char *)driver + start, sizeof *driver - start);
}

bool hosted_take_commands(struct hosted *gpu, const struct heddle_registers *driver)
{
    show_driver(gpu, driver);
    return port_take_commands(gpu->port, 0);
}

/* A driver that hears of a command's end must find its effects in memory. A cycle may be half done, so the mirror
 * forgets nothing. */
struct heddle_registers hosted_deliver(struct hosted *gpu, const struct heddle_registers *driver)
{
    show_driver(gpu, driver);
    flush(gpu, false);
    port_deliver(gpu->port);
    return gpu->registers;
}

void hosted_stop_kernels(struct hosted *gpu)
{
    for (struct context *context = gpu->simulator->system->contexts; context; context = context->next)
        context_fail(context, STATUS_UNLOADING);
    gpu->slice_end_ps = 0;
}

bool hosted_reset(struct hosted *gpu)
{
    port_reset(gpu->port);
    return !gpu->simulator->system->contexts;
}

static struct outcome outcome_now(struct hosted *gpu)
{
    return outcome_of(gpu->simulator, &gpu->hardware, gpu->is_timed, host_seconds() - gpu->start_seconds);
}

bool hosted_statistic(struct hosted *gpu, size_t kernel, const char *name, double *value, struct error *error)
{
    struct outcome outcome = kernel == SIZE_MAX
                                 ? outcome_now(gpu)
                                 : (struct outcome){&gpu->hardware, system_results(gpu->simulator->system)};
    const struct kernel_record *record = kernel == SIZE_MAX ? NULL : results_find(outcome.results, kernel);
    if (kernel != SIZE_MAX && !record)
        return error_set(error, "kernel %zu has not ended; they count from 0", kernel);
    return outcome_number(&outcome, record, name, value) || error_set(error, "there is no statistic \"%s\" here", name);
}

bool hosted_write_results(struct hosted *gpu, const char *folder, struct error *error)
{
    struct outcome outcome = outcome_now(gpu);
    return write_results(&outcome, folder, error);
}

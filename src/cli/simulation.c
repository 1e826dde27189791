#include "attach/process/signals.h"
#include "base/host/host_clock.h"
#include "cli/cli.h"
#include "exec/explain.h"

#include <inttypes.h>
#include <malloc.h>
#include <math.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define PROGRESS_DELAY_SECONDS 1.0
#define PROGRESS_INTERVAL_SECONDS 0.25

void simulation_clear_progress(struct simulation *simulation)
{
    if (simulation->progress_is_showing)
        fputs("\033[K", stderr);
    simulation->progress_is_showing = false;
}

void simulation_report(void *simulation, const char *message)
{
    simulation_clear_progress(simulation);
    complain("%s", message);
}

/* The cursor stays at the start of the line, and the line goes when the GPU is idle, so the program's output is clean.
 */
static void show_progress_line(struct simulation *simulation)
{
    if (!simulation->on_terminal)
        return;
    const struct system *system = simulation->simulator->system;
    const struct grid *grid = system->gpu->engine->grids;
    double now = host_seconds();
    if (!grid)
        simulation_clear_progress(simulation);
    if (!grid || now < simulation->progress_seconds)
        return;
    simulation->progress_seconds = now + PROGRESS_INTERVAL_SECONDS;
    char name[40], cycle[40] = "", line[200];
    kernel_display_name(grid->launch.kernel->function->name, name, sizeof name);
    if (grid->record->is_timed)
        snprintf(cycle, sizeof cycle, ", cycle %" PRIu64, device_cycle_at(system->gpu, system->now_ps));
    snprintf(line, sizeof line, "heddle: %.0f s, kernel %" PRIu64 " (%s), %" PRIu64 " of %" PRIu64 " CTAs%s",
             now - simulation->start_seconds, (uint64_t)system->results.finished.count + 1, name,
             grid->record->counters.ctas, grid->cta_count, cycle);
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    fprintf(stderr, "%.*s\033[K\r", window.ws_col ? window.ws_col - 1 : 79, line);
    simulation->progress_is_showing = true;
}

/* The run goes on after a save that has failed, since a later one may succeed. */
static void report_failed_save(struct simulation *simulation, struct error *error)
{
    if (simulation->has_failed_to_save)
        return;
    simulation->has_failed_to_save = true;
    error_prepend(error, "cannot save the results so far, and will try again: ");
    simulation_report(simulation, error->message);
}

/* Saves the kernels that have finished, if that is due. Returns how long until it next may be. */
static double save_if_due(struct simulation *simulation, bool is_idle)
{
    size_t finished = simulation->simulator->system->results.finished.count;
    traces_drop_failed(simulation->traces);
    double seconds = saver_seconds_until_due(&simulation->saver, finished, is_idle);
    if (seconds > 0)
        return seconds;
    struct error error;
    if (!saver_save(&simulation->saver, simulation->simulator, simulation->options->simulator.is_timed, &error))
        report_failed_save(simulation, &error);
    return saver_seconds_until_due(&simulation->saver, finished, is_idle);
}

static void save_dumps(void *listener)
{
    struct simulation *simulation = listener;
    struct error error;
    traces_drop_failed(simulation->traces);
    if (!saver_save_dumps(&simulation->saver, simulation->simulator, simulation->options->simulator.is_timed, &error))
        report_failed_save(simulation, &error);
}

void simulation_show_progress(void *simulation)
{
    save_if_due(simulation, false);
    show_progress_line(simulation);
}

int simulation_rest(void *simulation)
{
    double seconds = save_if_due(simulation, true);
    return isinf(seconds) ? -1 : (int)(1000 * MIN(seconds, 1)) + 1;
}

/* Creates the traces, the device and the capture. */
static bool build_device(struct simulation *simulation, struct error *error)
{
    const struct run_options *options = simulation->options;
    if (!(simulation->traces = traces_open(&options->trace, &simulation->hardware, options->out, error))) {
        error_prepend(error, "--trace: ");
        return false;
    }
    struct simulator_options simulator = options->simulator;
    simulator.report = simulation_report;
    simulator.listener = simulation;
    simulator.observers =
        observe_for_plugins(&simulation->hardware, simulation->plugin_observers, traces_observers(simulation->traces));
    simulator.captured = options->captured.count ? &options->captured : NULL;
    simulator.capture_folder = options->out;
    simulation->simulator = simulator_create(&simulation->hardware, &simulator, error);
    if (!simulation->simulator)
        return false;
    struct results *results = &simulation->simulator->system->results;
    results->on_dump = save_dumps;
    results->dump_listener = simulation;
    return true;
}

int simulation_begin(struct simulation *simulation, const struct run_options *options)
{
    struct error error;
    simulation->stop_signals = block_stop_signals();
    simulation->simulator = NULL;
    simulation->has_failed_to_save = false;
    simulation->interruption = 0;
    simulation->options = options;
    simulation->start_seconds = host_seconds();
    simulation->progress_seconds = simulation->start_seconds + PROGRESS_DELAY_SECONDS;
    simulation->on_terminal = isatty(STDERR_FILENO);
    simulation->progress_is_showing = false;
    if (!load_hardware(&options->hardware, &simulation->hardware, &error))
        return fail(EXIT_USAGE, "%s", error.message);
    result_file_set outputs = run_options_extra_outputs(options);
    if (options->simulator.is_timed)
        outputs |= result_file_named("network.json");
    if (!saver_open(&simulation->saver, options->out, &simulation->hardware, options->inputs, outputs, &error))
        return fail(EXIT_USAGE, "--out %s", error.message);
    /* A timed launch frees a whole GPU's CTAs, and the next would fault their pages in again. */
    if (options->simulator.is_timed)
        mallopt(M_TRIM_THRESHOLD, 256 * MIB);
    if (build_device(simulation, &error))
        return 0;
    simulation_abandon(simulation);
    return fail(EXIT_FAILURE, "%s", error.message);
}

void simulation_abandon(struct simulation *simulation)
{
    struct error ignored;
    simulator_destroy(simulation->simulator);
    traces_close(simulation->traces, false, &ignored);
    saver_close(&simulation->saver);
}

static bool keep_waiting(void *listener)
{
    struct simulation *simulation = listener;
    simulation_show_progress(simulation);
    int signal = sigtimedwait(&simulation->stop_signals, NULL, &(struct timespec){0});
    if (signal > 0)
        simulation->interruption = signal;
    return !simulation->interruption;
}

int simulation_await(struct simulation *simulation, struct direct *direct)
{
    enum { SIGNALLED = 128 };
    direct->keep_waiting = keep_waiting;
    direct->listener = simulation;
    enum status status = direct_call(direct, (struct command){COMMAND_WAIT_CONTEXT}, NULL);
    direct_print_output(direct);
    return simulation->interruption ? SIGNALLED + simulation->interruption
           : status == STATUS_OK    ? EXIT_SUCCESS
                                    : EXIT_FAILURE;
}

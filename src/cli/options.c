#include "cli/cli.h"
#include "config/parameter.h"
#include "tools/capture/capture.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    OPTION_GPU = 0x100,
    OPTION_SET,
    OPTION_MODE,
    OPTION_THREADS,
    OPTION_FAST_FORWARD,
    OPTION_SAMPLE,
    OPTION_TIME,
    OPTION_WARM_CACHES,
    OPTION_CHECK,
    OPTION_ACCELERATE,
    OPTION_VERIFY,
    OPTION_CAPTURE,
    OPTION_TRACE,
    OPTION_TRACE_WINDOW,
    OPTION_OUT
};
enum { MAX_THREADS = 1024 };

uint64_t parse_number_option(const struct argp_state *state, const char *option, const char *text, uint64_t least,
                             uint64_t most)
{
    struct error ignored;
    uint64_t value = 0;
    if (!quantity_parse(KIND_COUNT, text_of(text), &value, &ignored) || value < least || value > most)
        argp_error(state, "%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not \"%s\"", option, least, most,
                   text);
    return value;
}

static error_t parse_hardware_option(int key, char *value, struct argp_state *state)
{
    struct hardware_options *options = state->input;
    if (key == OPTION_GPU)
        options->gpu = value;
    else if (key != OPTION_SET)
        return ARGP_ERR_UNKNOWN;
    else if (options->setting_count < MAX_SETTINGS)
        options->settings[options->setting_count++] = value;
    else
        argp_error(state, "more than %d of --set; write a hardware file", MAX_SETTINGS);
    return 0;
}

const struct argp hardware_parser = {
    (const struct argp_option[]){
        {"gpu", OPTION_GPU, "NAME|FILE.xml", 0,
         "a GPU of `heddle config list`, or a hardware file (default " DEFAULT_GPU ")"},
        {"set", OPTION_SET, "PATH=VALUE", 0, "override one attribute, such as sm.count=40; repeatable"},
        {0}},
    parse_hardware_option};

struct use {
    bool is_given;
    const char *purpose;
};

/* The first of those that is given, or null. */
static const char *first_use(const struct use *uses, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (uses[i].is_given)
            return uses[i].purpose;
    return NULL;
}

static void reconcile_timing(const struct argp_state *state, struct run_options *options)
{
    struct simulator_options *simulator = &options->simulator;
    struct error traced;
    const struct use uses[] = {
        {options->has_mode && simulator->is_timed, "--mode timing times every launch"},
        {simulator->selection.fast_forward, "--fast-forward leads into timing"},
        {simulator->selection.count, "--time chooses what is timed"},
        {simulator->selection.samples, "--sample times some launches"},
        {simulator->warms_caches, "--warm-caches prepares for timing"},
        {!trace_check_untimed(&options->trace, &traced), traced.message},
    };
    const char *use = first_use(uses, COUNT_OF(uses));
    simulator->is_timed &= !simulator->checks && (use || !simulator->verifies);
    if (use && !simulator->is_timed)
        argp_error(state, "%s, so it cannot go with %s", use,
                   simulator->checks    ? "--check, which runs functionally"
                   : options->is_native ? "--mode native"
                                        : "--mode functional");
}

static void reconcile_card(const struct argp_state *state, struct run_options *options)
{
    struct simulator_options *simulator = &options->simulator;
    const char *option = simulator->verifies ? "--verify" : options->is_native ? "--mode native" : "--accelerate";
    const struct use uses[] = {
        {simulator->checks, "--check watches each access on the CPU"},
        {simulator->warms_caches && !simulator->verifies, "--warm-caches needs each access on the CPU"},
        {simulator->verifies && simulator->uses_card, "--accelerate skips the CPU"},
        {simulator->verifies && simulator->selection.samples, "--sample takes a launch to run once"},
    };
    const char *use = first_use(uses, COUNT_OF(uses));
    simulator->uses_card |= options->is_native;
    if (use && (simulator->uses_card || simulator->verifies))
        argp_error(state, "%s, so it cannot go with %s", use, option);
}

static void reconcile(const struct argp_state *state, struct run_options *options)
{
    reconcile_timing(state, options);
    reconcile_card(state, options);
    if (options->trace.has_window && !options->trace.kinds)
        argp_error(state, "--trace-window needs --trace");
    if (options->simulator.checks && options->captured.count)
        argp_error(state, "--check lays memory out its own way, so it cannot go with --capture");
}

static error_t parse_run_option(int key, char *value, struct argp_state *state)
{
    struct run_options *options = state->input;
    struct simulator_options *simulator = &options->simulator;
    struct error error;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->hardware;
        options->out = DEFAULT_OUT;
        simulator->is_timed = true;
        simulator->reverses_modules = getenv("HEDDLE_REVERSE_MODULES");
        break;
    case OPTION_MODE:
        if (!simulator_parse_mode(value, &simulator->is_timed, &options->is_native, &error))
            argp_error(state, "--%s", error.message);
        options->has_mode = true;
        break;
    case OPTION_TIME:
        if (!selection_add(&simulator->selection, value, &error))
            argp_error(state, "--time: %s", error.message);
        break;
    case OPTION_THREADS:
        simulator->threads = (unsigned)parse_number_option(state, "--threads", value, 1, MAX_THREADS);
        break;
    case OPTION_FAST_FORWARD:
        simulator->selection.fast_forward = parse_number_option(state, "--fast-forward", value, 0, INT64_MAX);
        break;
    case OPTION_CAPTURE:
        if (!selection_add(&options->captured, value, &error))
            argp_error(state, "--capture: %s", error.message);
        simulator->keeps_images = true;
        break;
    case OPTION_TRACE:
        if (!trace_parse_kinds(value, &options->trace, &error))
            argp_error(state, "--trace: %s", error.message);
        break;
    case OPTION_TRACE_WINDOW:
        if (!trace_parse_window(value, &options->trace, &error))
            argp_error(state, "--trace-window: %s", error.message);
        break;
    case OPTION_CHECK: simulator->checks = true; break;
    case OPTION_ACCELERATE: simulator->uses_card = true; break;
    case OPTION_VERIFY: simulator->verifies = true; break;
    case OPTION_SAMPLE: simulator->selection.samples = true; break;
    case OPTION_WARM_CACHES: simulator->warms_caches = true; break;
    case OPTION_OUT:
        if (!value[0])
            argp_error(state, "--out needs a folder");
        options->out = value;
        break;
    case ARGP_KEY_END:
        reconcile(state, options);
        run_options_add_input(options, options->hardware.gpu);
        break;
    default: return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

/* The first rows are those that a guest cannot have. */
enum { ROWS_NOT_FOR_GUESTS = 3 };

static const struct argp_option run_option_rows[] = {
    {"sample", OPTION_SAMPLE, NULL, 0, "time a few of each kind of launch, and project the rest with an error"},
    {"check", OPTION_CHECK, NULL, 0, "run functionally, report memory errors and races, and fail if there are any"},
    {"capture", OPTION_CAPTURE, "WHAT", 0,
     "save launches for `heddle replay`: all, or as --time chooses them; repeatable"},
    {"mode", OPTION_MODE, "timing|functional|native", 0,
     "cycle by cycle (the default); or for results only, on the CPU or on the host's GPU"},
    {"threads", OPTION_THREADS, "N", 0, "host threads of the functional engine (default: OpenMP's)"},
    {"fast-forward", OPTION_FAST_FORWARD, "N", 0, "run the first N launches functionally, then switch to timing"},
    {"time", OPTION_TIME, "WHAT", 0, "time only kernel:NAME, launch:N-M, range:NAME (NVTX) or profiler; repeatable"},
    {"warm-caches", OPTION_WARM_CACHES, NULL, 0, "let launches that are not timed warm the L2, on one thread"},
    {"accelerate", OPTION_ACCELERATE, NULL, 0, "run the launches that are not timed on the host's GPU"},
    {"verify", OPTION_VERIFY, NULL, 0, "run each launch on the host's GPU too, and fail if the results differ"},
    {"trace", OPTION_TRACE, "KIND,...", 0, "write traces: perfetto, vcd, instructions or memory"},
    {"trace-window", OPTION_TRACE_WINDOW, "FIRST-LAST", 0, "trace only these cycles of the SM clock"},
    {"out", OPTION_OUT, "DIR", 0, "where the results go (default " DEFAULT_OUT ")"},
    {0}};

static const struct argp_child run_children[] = {{&hardware_parser}, {0}};

const struct argp run_parser = {run_option_rows, parse_run_option, .children = run_children};
const struct argp guest_run_parser = {run_option_rows + ROWS_NOT_FOR_GUESTS, parse_run_option,
                                      .children = run_children};

void run_options_add_input(struct run_options *options, const char *path)
{
    if (path)
        options->inputs |= result_files_at(options->out, path);
}

result_file_set run_options_extra_outputs(const struct run_options *options)
{
    result_file_set outputs = options->captured.count ? result_file_named(CAPTURE_FILE) : 0;
    FOR_EACH_BIT(kind, options->trace.kinds)
        outputs |= result_file_named(trace_file_name((unsigned)kind));
    return outputs;
}

bool read_hardware(const struct hardware_options *options, struct hardware *hardware, struct error *error)
{
    char folder[PATH_MAX];
    find_hardware_folder(folder);
    if (!hardware_load(hardware, options->gpu ? options->gpu : DEFAULT_GPU, folder, error))
        return false;
    for (size_t i = 0; i < options->setting_count; i++)
        if (!hardware_set(hardware, options->settings[i], error))
            return false;
    return true;
}

bool load_hardware(const struct hardware_options *options, struct hardware *hardware, struct error *error)
{
    return read_hardware(options, hardware, error) && simulator_check_hardware(hardware, error);
}

/* `heddle calibrate`: fits a hardware description to the host's GPU, and prints how well it fits. */
#include "study/calibrate/calibrate.h"
#include "base/host/file.h"
#include "cli/commands.h"
#include "cli/common/failure.h"
#include "cli/common/options.h"
#include "config/parameter.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#define FILE_NAME "calibrated.xml"

enum { OPTION_OUT = FIRST_OWN_OPTION };

struct arguments {
    struct hardware_options hardware;
    const char *out;
};

static error_t parse(int key, char *value, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &arguments->hardware;
    else if (key == OPTION_OUT)
        arguments->out = value;
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

/* Gives the description to start from: a bundled GPU, then what the driver says of the real one, then --set. */
static bool start_from_base(struct calibration *calibration, struct hardware_options *options, struct error *error)
{
    const struct real_gpu *real_gpu = calibration->real_gpu;
    if (!options->gpu)
        options->gpu = hardware_nearest_bundled(real_gpu->capability);
    if (!options->gpu)
        return error_set(error, "the %s is older than Volta, the first that Heddle models", real_gpu->name);
    bool is_good = read_hardware(&(struct hardware_options){.gpu = options->gpu}, calibration->hardware, error) &&
                   take_properties(calibration->real_gpu, calibration->hardware, error);
    for (size_t i = 0; is_good && i < options->setting_count; i++)
        is_good = hardware_set(calibration->hardware, options->settings[i], error);
    return is_good && simulator_check_hardware(calibration->hardware, error);
}

static bool fit_and_print(struct calibration *calibration, struct error *error)
{
    double unfitted_errors = 0, worst = 0;
    unsigned unfitted = 0;
    printf("%-26s %-6s %9s %9s %8s   %s\n", "probe", "unit", "card", "model", "error", "fitted");
    for (size_t i = 0; i < PROBE_COUNT; i++) {
        const struct probe *probe = &probes[i];
        if (!fit_probe(calibration, i, error))
            return false;
        double on_real_gpu = calibration->on_real_gpu[i], on_model = calibration->on_model[i];
        double percent = on_model == on_real_gpu ? 0 : 100 * (on_model / on_real_gpu - 1);
        printf("%-26s %-6s %9.1f %9.1f %+7.1f%%", probe->name, probe->unit, on_real_gpu, on_model, percent);
        if (probe->fitted) {
            char value[VALUE_BYTES];
            parameter_format(calibration->hardware, parameter_find(text_of(probe->fitted)), value);
            printf("   %s=%s", probe->fitted, value);
        }
        putchar('\n');
        fflush(stdout);
        unfitted += !probe->fitted;
        unfitted_errors += probe->fitted ? 0 : fabs(percent);
        worst = fmax(worst, fabs(percent));
    }
    printf("remaining error: %.1f%% on average where nothing was fitted, and %.1f%% at worst\n",
           unfitted_errors / unfitted, worst);
    return true;
}

/* An earlier file may have been edited, or be the one that --gpu named, so it is kept under a numbered name. */
static bool keep_earlier_file(const char *path, struct error *error)
{
    char kept[PATH_MAX + 16];
    if (access(path, F_OK) != 0)
        return true;
    unsigned number = 0;
    do
        snprintf(kept, sizeof kept, "%s.%u", path, ++number);
    while (access(kept, F_OK) == 0);
    if (rename(path, kept) != 0)
        return error_set(error, "%s: %s", kept, strerror(errno));
    complain("kept the earlier " FILE_NAME " as %s", kept);
    return true;
}

static int calibrate(struct real_gpu *real_gpu, struct arguments *arguments)
{
    struct hardware hardware;
    struct calibration calibration = {real_gpu, &hardware};
    struct error error;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" FILE_NAME, arguments->out);
    if (!start_from_base(&calibration, &arguments->hardware, &error))
        return fail(EXIT_USAGE, "%s", error.message);
    if (!folder_create(arguments->out, &error))
        return fail(EXIT_USAGE, "--out %s", error.message);
    complain("probing the host's %s; what the probes cannot find is taken from %s", real_gpu->name,
             arguments->hardware.gpu);
    if (!measure_real_gpu(&calibration, &error))
        return fail(EXIT_FAILURE, "%s", error.message);
    infer_partitions(&calibration);
    if (!fit_and_print(&calibration, &error) || !keep_earlier_file(path, &error) ||
        !file_write_atomically(path, hardware_write, &hardware, &error))
        return fail(EXIT_FAILURE, "%s", error.message);
    complain("wrote %s, which --gpu takes", path);
    return EXIT_SUCCESS;
}

int calibrate_command(int argc, char **argv)
{
    const struct argp parser = {
        .options =
            (const struct argp_option[]){
                {"out", OPTION_OUT, "DIR", 0, "where " FILE_NAME " goes (default " DEFAULT_OUT ")"}, {0}},
        .parser = parse,
        .doc = "Probes the host's GPU, writes a hardware file for it, and prints the model's remaining error.\v"
               "Here --gpu names the hardware to start from; its default is the bundled GPU that is nearest to the "
               "host's.",
        .children = (const struct argp_child[]){{&hardware_parser}, {0}}};
    struct arguments arguments = {.out = DEFAULT_OUT};
    argp_parse(&parser, argc, argv, 0, NULL, &arguments);
    struct error error;
    struct real_gpu *real_gpu = real_gpu_open(&error);
    int status = real_gpu ? calibrate(real_gpu, &arguments) : fail(EXIT_FAILURE, "%s", error.message);
    real_gpu_close(real_gpu);
    return status;
}

/* `heddle noc`: measures a network alone under synthetic traffic, at each of some loads. */
#include "base/host/paths.h"
#include "cli/commands.h"
#include "cli/common/failure.h"
#include "cli/common/options.h"
#include "config/plugin.h"
#include "gpu/rules.h"
#include "sc/platform.h"
#include "system/network_trial.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

enum {
    OPTION_TRAFFIC = FIRST_OWN_OPTION,
    OPTION_FLITS,
    OPTION_LOAD,
    OPTION_WARM_UP,
    OPTION_CYCLES,
    OPTION_SEED,
    OPTION_HOT_ENDPOINT,
    OPTION_HOT_SHARE
};
enum { MAX_LOADS = 1000, MAX_FLITS = 1024, MAX_CYCLES = 1000000000 };

struct arguments {
    struct hardware_options hardware;
    struct traffic_options traffic;
    double loads[MAX_LOADS];
    size_t load_count;
    const char *hotspot_option; /* one that was given, or null */
};

static double parse_fraction(const struct argp_state *state, const char *option, const char *text)
{
    char *end = NULL;
    double value = strtod(text, &end);
    if (end[strspn(end, " ")] || !(value > 0 && value <= 1))
        argp_error(state, "%s takes numbers above 0 and up to 1, with \".\" as the point, not \"%s\"", option, text);
    return value;
}

static error_t parse(int key, char *value, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    struct traffic_options *traffic = &arguments->traffic;
    switch (key) {
    case ARGP_KEY_INIT: state->child_inputs[0] = &arguments->hardware; break;
    case OPTION_TRAFFIC: traffic->pattern = value; break;
    case OPTION_FLITS:
        traffic->packet_flits = (uint32_t)parse_number_option(state, "--packet-flits", value, 1, MAX_FLITS);
        break;
    case OPTION_WARM_UP: traffic->warm_up_cycles = parse_number_option(state, "--warm-up", value, 0, MAX_CYCLES); break;
    case OPTION_CYCLES: traffic->measured_cycles = parse_number_option(state, "--cycles", value, 1, MAX_CYCLES); break;
    case OPTION_SEED: traffic->seed = parse_number_option(state, "--seed", value, 0, UINT64_MAX); break;
    case OPTION_HOT_ENDPOINT:
        traffic->hot_endpoint = (uint32_t)parse_number_option(state, "--hot-endpoint", value, 0, MAX_ENDPOINTS);
        arguments->hotspot_option = "--hot-endpoint";
        break;
    case OPTION_HOT_SHARE:
        traffic->hot_share = parse_fraction(state, "--hot-share", value);
        arguments->hotspot_option = "--hot-share";
        break;
    case OPTION_LOAD:
        for (const char *load = NULL; (load = strsep(&value, ","));) {
            if (arguments->load_count == MAX_LOADS)
                argp_error(state, "--load takes at most %d loads", MAX_LOADS);
            arguments->loads[arguments->load_count++] = parse_fraction(state, "--load", load);
        }
        break;
    case ARGP_KEY_END:
        if (!arguments->load_count)
            argp_error(state, "at what loads? Give --load, as in --load 0.1,0.2,1");
        if (arguments->hotspot_option && strcasecmp(traffic->pattern, "hotspot") != 0)
            argp_error(state, "%s cannot take effect without --traffic hotspot", arguments->hotspot_option);
        break;
    default: return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

/* Refuses a --set that could change no figure. A GPU's SMs and L2 may need more than their counts set to be valid. */
static bool check_settings_matter(const struct hardware *hardware, struct error *error)
{
    const char *used = hardware->is_network_alone ? "noc." : "noc. sm. l2.";
    for (const struct parameter *parameter = parameter_table; parameter < parameter_table + PARAMETER_COUNT;
         parameter++) {
        if (!hardware_is_overridden(hardware, parameter))
            continue;
        if (parameter_is_among(parameter, "noc.flit noc.clock noc.energy"))
            return error_set(error, "--set: %s cannot take effect: the figures are in flits and cycles",
                             parameter->path);
        if (!parameter_is_among(parameter, used))
            return error_set(error, "--set: %s cannot take effect: only the network is simulated%s", parameter->path,
                             hardware->is_network_alone ? ", and without --gpu it has no SMs or slices" : "");
    }
    return true;
}

static bool plan_network(const struct hardware_options *options, bool has_gpu, struct hardware *hardware,
                         struct network_plan *plan, struct error *error)
{
    if (!read_hardware(options, hardware, error))
        return false;
    hardware->is_network_alone = !has_gpu;
    return check_settings_matter(hardware, error) && hardware_check_rules(hardware, gpu_rules, error) &&
           plugins_load(hardware, error) && network_plan(hardware, has_gpu, plan, error);
}

static int measure(const struct network_plan *plan, struct arguments *arguments)
{
    struct error error;
    struct traffic_figures figures;
    puts("offered,accepted,latency,hops");
    for (size_t i = 0; i < arguments->load_count; i++) {
        arguments->traffic.load = arguments->loads[i];
        if (!network_trial(plan, &arguments->traffic, &systemc_driver, &figures, &error))
            return fail(EXIT_FAILURE, "%s", error.message);
        printf("%g,%.4f,", arguments->loads[i], figures.accepted);
        if (figures.is_saturated || isnan(figures.latency))
            puts(",");
        else
            printf("%.2f,%.3f\n", figures.latency, figures.hops);
        fflush(stdout);
    }
    return EXIT_SUCCESS;
}

int noc_command(int argc, char **argv)
{
    const struct argp parser = {
        .options =
            (const struct argp_option[]){
                {"traffic", OPTION_TRAFFIC, "NAME", 0,
                 "uniform (the default), transpose, bitcomp, tornado, neighbor or hotspot"},
                {"packet-flits", OPTION_FLITS, "N", 0, "the length of each packet (default 1)"},
                {"load", OPTION_LOAD, "L1,L2,...", 0,
                 "flits that each endpoint offers in a cycle; 1 measures saturation"},
                {"warm-up", OPTION_WARM_UP, "CYCLES", 0, "before measuring begins (default 5000)"},
                {"cycles", OPTION_CYCLES, "CYCLES", 0, "to measure for (default 20000)"},
                {"seed", OPTION_SEED, "N", 0, "of the traffic (default 0)"},
                {"hot-endpoint", OPTION_HOT_ENDPOINT, "N", 0, "where hotspot traffic goes (default 0)"},
                {"hot-share", OPTION_HOT_SHARE, "FRACTION", 0, "how much of it does; the rest is uniform (default 1)"},
                {0}},
        .parser = parse,
        .doc = "Measures a network under synthetic traffic, and prints a row of CSV for each load.\v"
               "With --gpu the endpoints are that GPU's SMs and L2 slices. Without it the network is alone: an 8 by 8 "
               "mesh, unless --set changes that.",
        .children = (const struct argp_child[]){{&hardware_parser}, {0}}};
    struct arguments arguments = {
        .traffic = {
            .pattern = "uniform", .packet_flits = 1, .hot_share = 1, .warm_up_cycles = 5000, .measured_cycles = 20000}};
    argp_parse(&parser, argc, argv, 0, NULL, &arguments);

    char folder[PATH_MAX], alone[PATH_MAX + 32];
    find_hardware_folder(folder);
    snprintf(alone, sizeof alone, "%s/network/alone.xml", folder);
    bool has_gpu = arguments.hardware.gpu;
    if (!has_gpu)
        arguments.hardware.gpu = alone;
    struct hardware hardware;
    struct network_plan plan = {0};
    struct error error;
    bool is_valid = plan_network(&arguments.hardware, has_gpu, &hardware, &plan, &error) &&
                    traffic_check(&plan, &arguments.traffic, &error);
    int status = is_valid ? measure(&plan, &arguments) : fail(EXIT_USAGE, "%s", error.message);
    network_plan_free(&plan);
    if (status == EXIT_SUCCESS && !plugins_behaved(&hardware, &error))
        return fail(EXIT_FAILURE, "%s", error.message);
    return status;
}

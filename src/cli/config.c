/* `heddle config`: lists, shows, checks or imports hardware descriptions. Each action returns an exit status. */
#include "base/host/file.h"
#include "base/host/paths.h"
#include "cli/commands.h"
#include "cli/common/failure.h"
#include "cli/common/options.h"
#include "config/import/import.h"
#include "gpu/rules.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdlib.h>

struct arguments {
    struct hardware_options hardware;
    char **words;
    int word_count;
};

static error_t parse(int key, char *value, struct argp_state *state)
{
    (void)value;
    struct arguments *arguments = state->input;
    switch (key) {
    case ARGP_KEY_INIT: state->child_inputs[0] = &arguments->hardware; return 0;
    case ARGP_KEY_ARGS:
        arguments->words = state->argv + state->next;
        arguments->word_count = state->argc - state->next;
        return 0;
    default: return ARGP_ERR_UNKNOWN;
    }
}

static int is_hardware_file(const struct dirent *entry)
{
    const char *extension = strrchr(entry->d_name, '.');
    return extension && strcmp(extension, ".xml") == 0;
}

static int list(void)
{
    char folder[PATH_MAX];
    struct dirent **entries = NULL;
    find_hardware_folder(folder);
    int count = scandir(folder, &entries, is_hardware_file, alphasort);
    int status = EXIT_SUCCESS;
    if (count < 0)
        return fail(EXIT_FAILURE, "cannot read %s", folder);
    for (int i = 0; i < count; free(entries[i++])) {
        struct hardware gpu;
        struct error error;
        *strrchr(entries[i]->d_name, '.') = '\0';
        if (!load_hardware(&(struct hardware_options){.gpu = entries[i]->d_name}, &gpu, &error)) {
            status = fail(EXIT_FAILURE, "%s", error.message);
            continue;
        }
        printf("%-8s compute capability %" PRIu64 ".%" PRIu64 ", %3" PRIu64 " SMs at %" PRIu64 " MHz, %2" PRIu64
               " MiB of L2, %" PRIu64 " GiB at %4" PRIu64 " GB/s\n",
               entries[i]->d_name, gpu.compute_capability / 10, gpu.compute_capability % 10, gpu.sm.count,
               gpu.sm.hertz / 1000000, gpu.l2.size_bytes / MIB, gpu.dram.size_bytes / GIB,
               gpu.dram.channels * gpu.dram.width_bytes * gpu.dram.hertz / 1000000000);
    }
    free(entries);
    return status;
}

/* Checks hardware that nothing here will run, and that may be for any kind of system. */
static bool check_for_any_use(struct hardware *hardware, struct error *error)
{
    hardware->may_have_bus = true;
    return simulator_check_hardware(hardware, error);
}

static int show(const struct hardware_options *options)
{
    struct hardware hardware;
    struct error error;
    if (!read_hardware(options, &hardware, &error) || !check_for_any_use(&hardware, &error))
        return fail(EXIT_USAGE, "%s", error.message);
    hardware_write(stdout, &hardware);
    return EXIT_SUCCESS;
}

static int check(struct hardware_options *options, char **files, int count)
{
    int status = EXIT_SUCCESS;
    for (int i = 0; i < count; i++) {
        struct hardware hardware;
        struct error error;
        options->gpu = files[i];
        if (read_hardware(options, &hardware, &error) && check_for_any_use(&hardware, &error))
            printf("%s: ok\n", files[i]);
        else
            status = fail(EXIT_USAGE, "%s", error.message);
    }
    return status;
}

static void list_loss(const char *line)
{
    fprintf(stderr, "%s\n", line);
}

static int import(const struct hardware_options *options, const char *path)
{
    char folder[PATH_MAX];
    find_hardware_folder(folder);
    struct import request = {
        .path = path, .base = options->gpu, .bundled_folder = folder, .rules = gpu_rules, .list = list_loss};
    struct hardware hardware;
    struct error error;
    bool is_good = hardware_import(&hardware, &request, &error);
    for (size_t i = 0; is_good && i < options->setting_count; i++)
        is_good = hardware_set(&hardware, options->settings[i], &error);
    if (!is_good)
        return fail(EXIT_USAGE, "%s", error.message);
    if (!check_for_any_use(&hardware, &error))
        return fail(EXIT_USAGE, "%s; --set can change that", error.message);
    hardware_write(stdout, &hardware);
    complain("imported %s, but for what is listed above; parameters that GPGPU-Sim lacks are those of %s",
             hardware.name, request.base);
    return EXIT_SUCCESS;
}

int config_command(int argc, char **argv)
{
    const struct argp parser = {.parser = parse,
                                .args_doc = "list\nshow\ncheck FILE.xml...\nimport gpgpusim.config",
                                .doc = "Lists the bundled GPUs, shows one with every parameter resolved, checks "
                                       "hardware files, or turns a configuration of GPGPU-Sim into one.",
                                .children = (const struct argp_child[]){{&hardware_parser}, {0}}};
    struct arguments arguments = {0};
    argp_parse(&parser, argc, argv, 0, NULL, &arguments);
    const char *action = arguments.word_count ? arguments.words[0] : "";
    bool has_files = arguments.word_count > 1, has_gpu = arguments.hardware.gpu;
    if (strcmp(action, "list") == 0 && !has_files && !has_gpu && !arguments.hardware.setting_count)
        return list();
    if (strcmp(action, "show") == 0 && !has_files)
        return show(&arguments.hardware);
    if (strcmp(action, "check") == 0 && has_files && !has_gpu)
        return check(&arguments.hardware, arguments.words + 1, arguments.word_count - 1);
    if (strcmp(action, "import") == 0 && arguments.word_count == 2)
        return import(&arguments.hardware, arguments.words[1]);
    return fail(EXIT_USAGE,
                "expected \"config list\", \"config show [--gpu GPU] [--set ...]\", \"config check FILE.xml\" "
                "or \"config import gpgpusim.config\"");
}

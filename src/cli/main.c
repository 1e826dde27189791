#include "base/text.h"
#include "cli/commands.h"
#include "cli/common/failure.h"
#include "config.h"

#include <argp.h>
#include <stdio.h>
#include <stdlib.h>

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *purpose;
} commands[] = {
    {"run", run_command, "run a CUDA program, or a script that starts several"},
    {"launch", launch_command, "run one kernel of a PTX file, with no host code"},
    {"sweep", sweep_command, "run programs on each combination of some hardware settings"},
    {"fs", fs_command, "boot Linux with the GPU as a PCI device, as \"fs run\""},
    {"report", report_command, "explain and compare results, in one HTML page"},
    {"noc", noc_command, "measure the network alone, under synthetic traffic"},
    {"replay", replay_command, "run captured launches, with no host code"},
    {"inspect", inspect_command, "list a file's kernels, and what keeps Heddle from running them"},
    {"calibrate", calibrate_command, "write a hardware file for the host's GPU, and measure its error"},
    {"config", config_command, "list, show or check hardware descriptions"},
};

static int print_help(FILE *stream, int status)
{
    fputs("Usage: heddle COMMAND [OPTION...]\nRuns CUDA programs on a simulated GPU.\n\n", stream);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(stream, "  %-9s %s\n", commands[i].name, commands[i].purpose);
    fputs("\n\"heddle COMMAND --help\" describes a command; \"heddle --version\" gives the version.\n", stream);
    return status;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return print_help(stderr, EXIT_USAGE);
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 || strcmp(argv[1], "help") == 0)
        return print_help(stdout, EXIT_SUCCESS);
    if (strcmp(argv[1], "--version") == 0)
        return puts("heddle " PACKAGE_VERSION) < 0;

    argp_err_exit_status = EXIT_USAGE;
    struct nearest_name nearest = {.typed = text_of(argv[1])};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        nearest_name_offer(&nearest, text_of(commands[i].name));
        if (strcmp(argv[1], commands[i].name) != 0)
            continue;
        static char name[32];
        snprintf(name, sizeof name, "heddle %s", commands[i].name);
        argv[1] = name;
        int status = commands[i].run(argc - 1, argv + 1);
        return fflush(stdout) == 0 ? status : fail(EXIT_FAILURE, "cannot write to standard output");
    }
    struct error error;
    error_write(&error, "there is no command \"%s\"", argv[1]);
    if (!nearest_name_suggest(&nearest, &error))
        error_append(&error, "; \"heddle --help\" lists them");
    return fail(EXIT_USAGE, "%s", error.message);
}

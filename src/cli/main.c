/* The heddle command: finds the subcommand that its first argument names, and runs it. */
#include "base/text.h"
#include "cli/commands.h"
#include "cli/common/failure.h"
#include "config.h"

#include <argp.h>
#include <stdio.h>
#include <stdlib.h>

static const struct subcommand {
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

static int run_subcommand(const struct subcommand *command, int argc, char **argv)
{
    /* argp starts its messages with the first argument. */
    static char name[32];
    snprintf(name, sizeof name, "heddle %s", command->name);
    argv[0] = name;
    argp_err_exit_status = EXIT_USAGE;
    int status = command->run(argc, argv);
    if (fflush(stdout) != 0)
        return fail(EXIT_FAILURE, "cannot write to standard output");
    return status;
}

static int refuse_unknown_subcommand(const char *typed)
{
    struct nearest_name nearest = {.typed = text_of(typed)};
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        nearest_name_offer(&nearest, text_of(commands[i].name));
    struct error error;
    error_write(&error, "there is no command \"%s\"", typed);
    if (!nearest_name_suggest(&nearest, &error))
        error_append(&error, "; \"heddle --help\" lists them");
    return fail(EXIT_USAGE, "%s", error.message);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return print_help(stderr, EXIT_USAGE);
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 || strcmp(argv[1], "help") == 0)
        return print_help(stdout, EXIT_SUCCESS);
    if (strcmp(argv[1], "--version") == 0)
        return puts("heddle " PACKAGE_VERSION) < 0;

    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(argv[1], commands[i].name) == 0)
            return run_subcommand(&commands[i], argc - 1, argv + 1);
    return refuse_unknown_subcommand(argv[1]);
}

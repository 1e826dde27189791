/* The heddle command. Each subcommand is a function from its own arguments to an exit status. */
#pragma once

#include "attach/library/direct.h"
#include "config/plugin.h"
#include "system/paths.h"
#include "system/saver.h"
#include "system/simulator.h"
#include "tools/trace/trace.h"

#include <argp.h>
#include <limits.h>
#include <signal.h>

/* For options or files that Heddle cannot use. Other failures of its own are EXIT_FAILURE. */
enum { EXIT_USAGE = 2 };

int run_command(int argc, char **argv);
int launch_command(int argc, char **argv);
int replay_command(int argc, char **argv);
int fs_command(int argc, char **argv);
int sweep_command(int argc, char **argv);
int noc_command(int argc, char **argv);
int inspect_command(int argc, char **argv);
int report_command(int argc, char **argv);
int calibrate_command(int argc, char **argv);
int config_command(int argc, char **argv);

/* Complains, and is the status. */
#define fail(status, ...) (complain(__VA_ARGS__), status)

/* options.c: the options that subcommands share. Give a zeroed struct to the parser as its input. */
enum { MAX_SETTINGS = 256, FIRST_OWN_OPTION = 0x200 };

#define DEFAULT_OUT "heddle-out"

struct hardware_options {
    const char *gpu;
    const char *settings[MAX_SETTINGS];
    size_t setting_count;
};

struct run_options {
    struct hardware_options hardware;
    struct simulator_options simulator;
    struct selection captured;
    struct trace_options trace;
    bool has_mode, is_native;
    const char *out;
    result_file_set inputs; /* the files in `out` that the run reads */
};

extern const struct argp hardware_parser, run_parser;

/* The options of run_parser that a guest can have. */
extern const struct argp guest_run_parser;

/* Notes a file that the run reads, once the options are parsed, so that its results cannot replace it. The path may be
 * null, or name no file. */
void run_options_add_input(struct run_options *options, const char *path);

/* The traces and the capture that the options ask for. */
result_file_set run_options_extra_outputs(const struct run_options *options);

/* The second also checks it. */
bool read_hardware(const struct hardware_options *options, struct hardware *hardware, struct error *error);
bool load_hardware(const struct hardware_options *options, struct hardware *hardware, struct error *error);

/* Ends the program with a usage error unless the text is a whole number in the range. */
uint64_t parse_number_option(const struct argp_state *state, const char *option, const char *text, uint64_t least,
                             uint64_t most);

/* simulation.c: a device, with what surrounds it in `run` and `launch`. */
struct simulation {
    const struct run_options *options;
    struct hardware hardware;
    struct simulator *simulator;
    struct traces *traces;
    struct saver saver;
    bool has_failed_to_save; /* and has said so */
    sigset_t stop_signals;
    struct plugin_observer plugin_observers[MAX_PLUGINS];
    double start_seconds, progress_seconds;
    int interruption; /* a signal */
    bool on_terminal, progress_is_showing;
};

/* Returns 0, or an exit status after saying why. */
int simulation_begin(struct simulation *simulation, const struct run_options *options);
/* For a run that never began: writes nothing. */
void simulation_abandon(struct simulation *simulation);
/* Waits for a context's work, and prints what its kernels have. Returns an exit status. */
int simulation_await(struct simulation *simulation, struct direct *direct);
/* Shows the progress line, and saves results when that is due. Call it often. */
void simulation_show_progress(void *simulation);
/* Saves results while the GPU is idle. Returns the milliseconds after which to call it again, or -1 for never. */
int simulation_rest(void *simulation);
/* Takes the progress line off the terminal. */
void simulation_clear_progress(struct simulation *simulation);
/* Prints one of the device's messages. */
void simulation_report(void *simulation, const char *message);

/* ending.c: how the program, the guest or the launches of a run have ended. A zeroed struct is a success. */
struct ending {
    int exit_status;    /* as a shell would give it */
    int interruption;   /* the signal with which Heddle was asked to stop, or 0 */
    int program_signal; /* that killed the program, or 0 */
    bool has_broken_down, left_gpu_unused, refused_process;
};

/* Writes the results and the summary, and destroys the device. Returns the run's exit status, which is a failure too if
 * a file could not be written, or if an option found errors or had nothing to work on. */
int simulation_finish(struct simulation *simulation, struct ending ending);

/* summary.c */
void print_summary(const struct outcome *outcome, const char *folder);

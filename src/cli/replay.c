/* `heddle replay`: runs the launches of a capture, with no program. */
#include "tools/capture/replay.h"
#include "cli/commands.h"
#include "cli/common/ending.h"
#include "cli/common/failure.h"
#include "device/lifecycle.h"

#include <inttypes.h>
#include <stdlib.h>

struct job {
    struct run_options run;
    const char *file;
    struct simulation simulation;
    struct replay *replay;
    struct direct direct;
    uint64_t launches;
};

static error_t parse(int key, char *value, struct argp_state *state)
{
    struct job *job = state->input;
    switch (key) {
    case ARGP_KEY_INIT: state->child_inputs[0] = &job->run; return 0;
    case ARGP_KEY_NO_ARGS: argp_error(state, "which capture?"); return 0;
    case ARGP_KEY_ARG:
        if (state->arg_num > 0)
            return ARGP_ERR_UNKNOWN;
        job->file = value;
        return 0;
    default: return ARGP_ERR_UNKNOWN;
    }
}

/* Runs each launch in a context of its own. Returns an exit status; the system has told the user of any refusal. */
static int replay_launches(struct job *job)
{
    struct error error;
    for (;; job->launches++) {
        struct replayed_launch launch;
        if (!direct_open(&job->direct, job->simulation.simulator->system, &error) ||
            !replay_next(job->replay, job->direct.context, &launch, &error))
            return fail(EXIT_USAGE, "cannot replay %s: %s", job->file, error.message);
        if (!launch.number)
            return EXIT_SUCCESS;
        int status = direct_call(&job->direct, launch.command, launch.parameters) == STATUS_OK
                         ? simulation_await(&job->simulation, &job->direct)
                         : EXIT_FAILURE;
        if (status)
            return status;
        replay_conclude(job->replay, job->direct.context);
        context_close(job->direct.context);
    }
}

int replay_command(int argc, char **argv)
{
    const struct argp parser = {.parser = parse,
                                .args_doc = "FILE.capture",
                                .doc =
                                    "Runs the launches that --capture has saved, on any hardware, with no host code.",
                                .children = (const struct argp_child[]){{.argp = &run_parser}, {0}}};
    struct job job = {.run.simulator.replays = true};
    struct error error;
    argp_parse(&parser, argc, argv, 0, NULL, &job);
    job.replay = replay_open(job.file, &error);
    if (!job.replay)
        return fail(EXIT_USAGE, "cannot replay %s: %s", job.file, error.message);
    run_options_add_input(&job.run, job.file);
    int status = simulation_begin(&job.simulation, &job.run);
    if (!status) {
        status = replay_launches(&job);
        fflush(stdout);
        status = simulation_finish(&job.simulation,
                                   (struct ending){.exit_status = status, .interruption = job.simulation.interruption});
    }
    if (job.launches)
        fprintf(stderr,
                "  %" PRIu64 " of %" PRIu64
                " launches left the memory and had the instruction counts of their originals\n",
                replay_matches(job.replay), job.launches);
    replay_close(job.replay);
    return status;
}

/* A sweep: programs, each run on every combination of some hardware settings. Its folder holds all of its state, so any
 * process that sees the folder can run a point, and a killed sweep loses only the points that were running. Plans,
 * axes and programs are JSON values, which the caller owns; docs/sweep.md describes a plan, as sweep.json. */
#pragma once

#include "config/hardware.h"

#include <jansson.h>
#include <limits.h>

enum { SWEEP_FORMAT = 1, MAX_POINTS = 10000 };

/* The axis whose values are whole GPUs. */
#define GPU_AXIS "gpu"

/* programs.c: `programs` is an array of arrays of words. */
bool programs_add(json_t *programs, char *const *words, struct error *error);
bool programs_read(json_t *programs, const char *path, struct error *error);

/* plan.c: `axes` maps each varied path to the array of its values. */
bool axes_add(json_t *axes, const char *list, struct error *error);

struct sweep_request {
    json_t *programs, *axes;
    json_t *options; /* the words that every point's `heddle run` gets */
    /* Gives checked hardware for a point's `settings`. */
    bool (*load_hardware)(const void *context, json_t *settings, struct hardware *hardware, struct error *error);
    const void *context;
    bool retries, ignores_changes, uses_slurm;
};

/* Appends a point's settings to a message, as " PATH=VALUE" each. */
void describe_settings(json_t *settings, struct error *message);

enum point_status {
    POINT_PENDING,
    POINT_OK,
    POINT_GPU_UNUSED, /* it has not failed, but has no totals */
    POINT_FAILED,
    POINT_UNREADABLE, /* it has ended, but its results cannot be read now; it is kept as it is */
    POINT_STATUSES
};

/* Zero it, and set the last member. */
struct sweep {
    char folder[PATH_MAX], heddle[PATH_MAX];
    json_t *plan, *points;
    json_t *totals;       /* of each point that is ok, by its folder */
    json_t *hashed_files; /* [size and date, fingerprint] of each file that points have used, by its path */
    size_t counts[POINT_STATUSES];
    int lock;
    bool owns_folder, has_news;
    double next_save_seconds;
    int interruption; /* the signal that stopped it */
    void (*report)(const char *message);
};

/* folder.c. Checks every point, and then starts the sweep in `folder` or takes up the same sweep there. */
bool sweep_open(struct sweep *sweep, const char *folder, const struct sweep_request *request, struct error *error);
/* Reads a sweep that another process has opened. */
bool sweep_join(struct sweep *sweep, const char *folder, struct error *error);
/* Writes sweep.json and results.csv. */
bool sweep_save(struct sweep *sweep, struct error *error);
void sweep_close(struct sweep *sweep);

/* fingerprint.c: false, with its name, if a file or a variable differs from what the sweep's points had. */
bool sweep_files_are_unchanged(struct sweep *sweep, struct error *error);

/* These run the pending points, and return when they have ended or a signal has come. A point's failure is not theirs.
 */
bool sweep_run_locally(struct sweep *sweep, size_t first, size_t count, unsigned jobs, struct error *error);

struct slurm_options {
    unsigned jobs; /* 0 for no limit */
    unsigned cpus;
    json_t *sbatch_options;
};

bool sweep_run_on_slurm(struct sweep *sweep, const struct slurm_options *options, struct error *error);
/* False, with what to do about it, while Slurm has a job of this sweep. */
bool sweep_is_off_slurm(const struct sweep *sweep, struct error *error);

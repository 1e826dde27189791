/* Captures: launches, each with all that its kernel can see, in a file from which they run again with no program. */
#pragma once

#include "device/core/context.h"
#include "tools/selection.h"

#define CAPTURE_FILE "launches.capture"

struct capture;

/* Adds to a system, which must have `keeps_images`, a hook client that captures the selected launches. The system owns
 * it, and the selection must outlive it. The file appears when the capture finishes. Null on failure. */
struct capture *capture_attach(struct system *system, const struct selection *selection, const char *folder,
                               struct error *error);

/* The launches that have been captured so far; 0 if the capture is null. */
uint64_t capture_launch_count(const struct capture *capture);

struct capture_outcome {
    uint64_t launches, matched_selectors;
};

bool capture_finish(struct capture *capture, struct capture_outcome *outcome, struct error *error);

void capture_destroy(struct capture *capture);

/* A capture that is being read. Null on failure. The whole file is tested for damage first. */
struct capture *replay_open(const char *path, struct error *error);

struct replayed_launch {
    uint64_t number; /* among its program's; 0 at the capture's end */
    struct command command;
    const void *parameters;
};

/* Fills a new context for the next launch, which the caller runs and then concludes. */
bool replay_next(struct capture *capture, struct context *context, struct replayed_launch *launch, struct error *error);
void replay_conclude(struct capture *capture, struct context *context);

/* Once all has been read: the launches that did just what their originals had. The device reports the others. */
uint64_t replay_matches(const struct capture *capture);

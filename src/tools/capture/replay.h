/* Reads a capture file (capture.h), for `heddle replay`. Each launch is loaded into a context of its own, which the
 * caller opens, runs and closes. What the launch does there is compared with what its original did. The caller owns the
 * replay.
 */
#pragma once

#include "device/core/context.h"

/* Opens a capture file, having first tested all of it for damage. Null on failure. */
struct replay *replay_open(const char *path, struct error *error);

/* Frees a replay, which may be null. */
void replay_close(struct replay *replay);

struct replayed_launch {
    uint64_t number;        /* among its program's; 0 at the file's end */
    struct command command; /* which launches it */
    const void *parameters; /* the command's payload, which lasts until the next launch is loaded */
};

/* Loads the next launch into a new context. */
bool replay_next(struct replay *replay, struct context *context, struct replayed_launch *launch, struct error *error);

/* Notes the effects of the latest launch, once the caller has run it. */
void replay_conclude(struct replay *replay, struct context *context);

/* How many launches did just what their originals did, once all have been read. The user has been told of the others.
 */
uint64_t replay_matches(const struct replay *replay);

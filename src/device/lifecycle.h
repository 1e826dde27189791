/* Makes and ends a system and its contexts. src/system/ is the one caller that makes a system; each way in opens a
 * context for each process that it serves, gives that its commands (device/commands/commands.h), and moves time along
 * (device/run.h). */
#pragma once

#include "device/core/context.h"

/* Makes a system with one GPU, no hook clients and no contexts. The GPU adopts `default_engine`, which is destroyed
 * even if this returns null for lack of memory. */
struct system *system_create(const struct system_options *options, struct engine *default_engine);

/* Destroys a system, with its engines, its contexts and its hook clients, in that order. Work that is left is lost. */
void system_destroy(struct system *system);

/* Makes the context of a new process, whose replies go to `client`. Null on failure. */
struct context *context_open(struct system *system, struct client *client, struct error *error);

/* Abandons a context's work. It answers nothing more, and is freed once its kernels have left the engine. */
void context_close(struct context *context);

/* Says that a context's process has ended. It answers nothing more, but its queued work runs on unless that seems
 * endless, and it is freed afterwards. */
void context_leave(struct context *context);

/* Frees the contexts that have neither a program nor work. device/run.c calls it whenever work has moved. */
void system_free_ended_contexts(struct system *system);

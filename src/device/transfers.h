/* What transfers.c offers beside its commands. */
#pragma once

struct context;

/* Sends what kernels have written in registered memory to the program. It must come between an engine's work and
 * anything that tells the program of that work. */
void settle_registered_memory(struct context *context);

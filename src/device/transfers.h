/* What transfers.c offers beside its commands. */
#pragma once

struct context;
struct memory_listener;
struct physical_memory;

/* TEMPORARY: until the timed engine listens for itself. */
void copy_warming_attach(struct memory_listener *listener, struct physical_memory *physical);

/* Sends what kernels have written in registered memory to the program. It must come between an engine's work and
 * anything that tells the program of that work. */
void settle_registered_memory(struct context *context);

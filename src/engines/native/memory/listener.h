/* The memory listener that gives each process a replica (replica.h), and keeps that in step with the process's memory.
 * It owns the replicas. */
#pragma once

#include "engines/native/memory/replica.h"

struct replica_listener {
    struct memory_listener listener;
    struct real_gpu *gpu;
};

/* Joins a listener to a simulated GPU's memory, before any process has opened that. The listener and the real GPU must
 * outlive those processes. */
void replica_listener_attach(struct replica_listener *self, struct real_gpu *gpu, struct physical_memory *physical);

/* A process's replica. Null if the real GPU could not give the process's addresses. */
struct replica *replica_of(const struct replica_listener *self, struct memory *memory);

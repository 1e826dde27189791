/* The verifier, a hook client. It runs each launch on the host's GPU as a trial, and then on the CPU, and compares the
 * memory that they leave. Nothing else touches memory meanwhile. */
#pragma once

#include "engines/native/native.h"

/* Adds a verifier to a system, before any other client that chooses engines. `offload` must be for trials. Returns
 * false when out of memory. */
bool verifier_attach(struct system *system, struct offload *offload);

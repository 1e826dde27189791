/* Makes a sweep's plan: one point for each program and each combination of the --vary lists. */
#pragma once

#include "study/sweep/sweep.h"

/* The axis whose values are whole GPUs. */
#define GPU_AXIS "gpu"

/* Adds the axis of one --vary option, "PATH=V1,V2,...", to an object that maps paths to arrays of values. */
bool axes_add(json_t *axes, const char *list, struct error *error);

/* Appends a point's settings to a message, as " PATH=VALUE" each. */
void describe_settings(json_t *settings, struct error *message);

/* Returns a new plan, with every point pending. Null, with an error, if any point's hardware is invalid. */
json_t *sweep_plan(const struct sweep_request *request, struct error *error);

/* Loads a point's hardware. An error names the point's settings. */
bool point_load_hardware(const struct sweep_request *request, const json_t *point, struct hardware *hardware,
                         struct error *error);

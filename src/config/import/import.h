/* Makes hardware from the configuration of GPGPU-Sim, for `heddle config import`. docs/guides/import.md says what
 * becomes of each option. */
#pragma once

#include "config/rules.h"

struct import {
    const char *path; /* of gpgpusim.config */
    /* The GPU that gives what the file does not. If it is null, the import sets it to the nearest bundled one. */
    const char *base;
    const char *bundled_folder; /* as for hardware_load */
    hardware_rules *rules;      /* these find the options that cannot take effect */
    /* Is given "FILE:LINE: OPTION VALUE: why" for each option that was not carried over, or only in part. */
    void (*list)(const char *line);
};

/* Fills in the hardware, but does not check it. A parameter's origin is its option, so a later check blames that. */
bool hardware_import(struct hardware *hardware, struct import *import, struct error *error);

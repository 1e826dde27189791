/* Hardware from the configuration of GPGPU-Sim. docs/guides/import.md says what becomes of each option. */
#pragma once

#include "config/rules.h"

struct import {
    const char *path;           /* of gpgpusim.config */
    const char *base;           /* the GPU that gives what the file does not; null for the nearest bundled one */
    const char *bundled_folder; /* as for hardware_load */
    hardware_rules *rules;      /* they find the options that cannot take effect */
    /* Gets "FILE:LINE: OPTION VALUE: why" for each option that was not carried over, or only in part. */
    void (*list)(const char *line);
};

/* The hardware is not checked. A parameter's origin is its option, so hardware_check blames that. */
bool hardware_import(struct hardware *hardware, struct import *import, struct error *error);

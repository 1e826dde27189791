/* Places in the text that a front end reads, and in the CUDA source that the text was compiled from. Messages, traces
 * and profiles name them. */
#pragma once

#include <stdint.h>

/* A place in a unit's text (ir/module.h). Both numbers count from 1. */
struct position {
    uint32_t line, column;
};

/* A line of the program's own source, such as a .cu file. */
struct source_line {
    const char *file; /* null without line information */
    uint32_t line;
};

/* Where in the program's source an operation comes from. */
struct source_place {
    struct source_line own;
    struct source_line inlined_at; /* the call that was inlined, if the operation is from an inlined function */
};

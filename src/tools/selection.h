/* A selection picks launches by name, number or NVTX range, as the arguments of --time and --capture do. It is no tool
 * itself, but plain data that any tool may use. docs/guides/regions.md has the syntax. */
#pragma once

#include "device/core/system.h"

enum selector_kind {
    SELECT_KERNEL,     /* kernel:NAME */
    SELECT_LAUNCHES,   /* launch:N-M, and all */
    SELECT_NVTX_RANGE, /* range:NAME */
    SELECT_PROFILED,   /* profiler: between cudaProfilerStart and cudaProfilerStop */
};

/* One argument of such an option. */
struct selector {
    enum selector_kind kind;
    const char *text;     /* as it was typed */
    const char *pattern;  /* the name after its colon, which may have the shell's wildcards */
    uint64_t first, last; /* the numbers of the launches, from 1 */
};

/* A zeroed struct has no selectors. */
struct selection {
    size_t count;
    struct selector selectors[64];

    /* Only for the selection of what is timed (tools/region/region.h). */
    uint64_t fast_forward; /* launches that are not timed, whatever the selectors say */
    bool samples;          /* of the launches that are picked, some are timed and the rest projected */
};

/* Parses one argument, and adds it to a selection. The text must outlive the selection. */
bool selection_add(struct selection *selection, const char *text, struct error *error);

/* A bit for each of a selection's selectors that matches a launch, which a program or a graph must have made. */
uint64_t selection_matches(const struct selection *selection, const struct kernel_launch *launch);

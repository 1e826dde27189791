/* The checker, which watches each step of the functional engine, on one thread, for a program's own errors. */
#pragma once

#include "device/core/context.h"
#include "device/memory/allocator/allocator.h"

struct checker;
struct shadow;
struct checked_grid;

struct check_totals {
    uint64_t errors, warnings;
};

/* Adds a checker to a system, which owns it. Null when out of memory. */
struct checker *checker_attach(struct system *system);

/* These three give null when out of memory. A context has a shadow, and a launch a checked grid. */
struct checker *checker_create(const struct device *device);
struct shadow *shadow_create(struct context *context);
struct checked_grid *checked_grid_create(struct context *context, const struct launch *launch);

void checker_destroy(struct checker *checker);
void shadow_destroy(struct shadow *shadow);
void checked_grid_destroy(struct checked_grid *grid);

struct physical_memory;
void shadows_attach(struct checker *checker, struct physical_memory *physical);

/* As `warp_run`. */
void warp_run_checked(struct warp *warp, struct checked_grid *grid);

/* Says that something other than a kernel has written these bytes: from `source`, unless that is 0. */
void shadow_note_write(struct shadow *shadow, uint64_t address, uint64_t bytes, uint64_t source);
void shadow_note_allocation(struct shadow *shadow, const struct range *range);

/* For a fault or a deadlock, which the device reports itself. */
void checker_count_error(struct checker *checker);
/* For a context whose program has ended. */
void checker_report_leaks(struct checker *checker, const struct context *context);
struct check_totals checker_totals(const struct checker *checker);

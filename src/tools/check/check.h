/* The checker (--check), which finds a program's own errors: accesses out of bounds, races, uninitialised values,
 * misused barriers and more. It is a client of the device's hooks, a listener on its memory, and an observer of each
 * grid; the device knows nothing else of it. docs/internals/checker.md explains its parts. */
#pragma once

#include "device/core/system.h"
#include "tools/check/common/findings.h"

struct checker;

/* Adds a checker to a system, which then owns it, before any context opens. That system's engines must run on one host
 * thread. Null when out of memory. */
struct checker *checker_attach(struct system *system);

/* How many errors and warnings a checker has reported so far. */
struct check_totals checker_totals(const struct checker *checker);

/* How a subcommand fails: with a message on standard error, and an exit status. */
#pragma once

#include "base/error.h"

#include <stdlib.h>

/* The exit status for options or files that Heddle cannot use. Its other failures give EXIT_FAILURE. */
enum { EXIT_USAGE = 2 };

/* Prints a message and evaluates to `status`, so that a function fails with `return fail(EXIT_USAGE, ...)`. */
#define fail(status, ...) (complain(__VA_ARGS__), status)

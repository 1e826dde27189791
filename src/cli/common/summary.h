/* The few lines on standard error that end a run. */
#pragma once

#include "results/files/outcome.h"

/* Prints the summary. `folder` is where the results have been written, or null if they have not. */
void print_summary(const struct outcome *outcome, const char *folder);

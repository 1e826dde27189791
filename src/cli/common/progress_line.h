/* The line on a terminal that shows which kernel is running, and how far it has got. The cursor stays at its start, and
 * it goes when the GPU is idle, so the program's own output is not disturbed. */
#pragma once

#include "system/simulator.h"

struct progress_line {
    bool is_wanted; /* standard error is a terminal, and nothing else has taken that over */
    bool is_showing;
    double next_seconds; /* the host's time before which it is not drawn again */
};

/* The progress line of a run that starts now. A run that is over within a second never shows it. */
struct progress_line progress_line_start(void);

/* Draws the line if that is due, or clears it if the GPU is idle. */
void progress_line_update(struct progress_line *line, const struct simulator *simulator);

/* Takes the line off the terminal, before something else is printed. */
void progress_line_clear(struct progress_line *line);

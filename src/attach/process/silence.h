/* When a timed GPU runs work that nobody has waited for. A program may be watching memory for that work's effects, and
 * then only its silence shows it. Running too soon would let the host's speed into the results, so the wait is long at
 * first, and shrinks each time that the program turns out to have been watching. All times are the host's. */
#pragma once

/* A zeroed struct is ready. */
struct silence {
    double command_seconds;    /* when the last command came */
    double unprompted_seconds; /* when work last ran unasked since then, or 0 */
    unsigned times_watched;    /* how often in a row a command has followed such work at once */
};

/* Says that a command has come from the program. */
void silence_note_command(struct silence *silence, double now);

/* Says that work has just run unasked, as far as it can without the program. */
void silence_note_unprompted(struct silence *silence, double now);

/* How much longer the program must be silent before its work runs; 0 or less when it has been. */
double silence_seconds_left(const struct silence *silence, double now);

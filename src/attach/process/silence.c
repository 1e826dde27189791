#include "attach/process/silence.h"

#include "base/util.h"

/* The silence that is needed, by `times_watched`. One prompt command may be chance, so it changes nothing. */
static const double needed_seconds[] = {0.1, 0.1, 0.01, 0.001, 20e-6};

/* A program that was watching answers within this, even on a busy host. */
#define PROMPT_SECONDS 0.03

void silence_note_command(struct silence *silence, double now)
{
    if (silence->unprompted_seconds != 0) {
        bool was_watching = now - silence->unprompted_seconds < PROMPT_SECONDS;
        silence->times_watched = was_watching ? MIN(silence->times_watched + 1, COUNT_OF(needed_seconds) - 1) : 0;
    }
    silence->unprompted_seconds = 0;
    silence->command_seconds = now;
}

void silence_note_unprompted(struct silence *silence, double now)
{
    silence->unprompted_seconds = now;
}

double silence_seconds_left(const struct silence *silence, double now)
{
    return needed_seconds[silence->times_watched] - (now - silence->command_seconds);
}

#include "cli/common/progress_line.h"

#include "base/host/host_clock.h"
#include "exec/explain.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define DELAY_SECONDS 1.0
#define INTERVAL_SECONDS 0.25
#define ERASE_TO_END_OF_LINE "\033[K"

enum { USUAL_COLUMNS = 80 };

struct progress_line progress_line_start(void)
{
    return (struct progress_line){.is_wanted = isatty(STDERR_FILENO), .next_seconds = host_seconds() + DELAY_SECONDS};
}

void progress_line_clear(struct progress_line *line)
{
    if (line->is_showing)
        fputs(ERASE_TO_END_OF_LINE, stderr);
    line->is_showing = false;
}

static void draw(const struct simulator *simulator, const struct grid *grid, double now)
{
    const struct system *system = simulator->system;
    char name[40];
    kernel_display_name(grid->launch.kernel->function->name, name, sizeof name);
    char cycle[40] = "";
    if (grid->record->is_timed)
        snprintf(cycle, sizeof cycle, ", cycle %" PRIu64, device_cycle_at(system->gpu, system->now_ps));
    char text[200];
    snprintf(text, sizeof text, "heddle: %.0f s, kernel %zu (%s), %" PRIu64 " of %" PRIu64 " CTAs%s",
             now - simulator->start_seconds, system->results.finished.count + 1, name, grid->record->counters.ctas,
             extent_volume(grid->launch.grid), cycle);
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    int columns = window.ws_col ? window.ws_col : USUAL_COLUMNS;
    fprintf(stderr, "%.*s" ERASE_TO_END_OF_LINE "\r", columns - 1, text);
}

void progress_line_update(struct progress_line *line, const struct simulator *simulator)
{
    if (!line->is_wanted)
        return;
    const struct grid *grid = simulator->system->gpu->engine->grids;
    if (!grid) {
        progress_line_clear(line);
        return;
    }
    double now = host_seconds();
    if (now < line->next_seconds)
        return;
    draw(simulator, grid, now);
    line->is_showing = true;
    line->next_seconds = now + INTERVAL_SECONDS;
}

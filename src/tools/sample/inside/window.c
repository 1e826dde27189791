#include "tools/sample/inside/window.h"

#include <math.h>

/* A span that is less than this share of its window may be only a lull. */
#define LEAST_SPAN_SHARE 0.25
/* A span leaves out at least this share of its window, in which the SMs fill and the caches are cold. */
#define RAMP_SHARE 0.12

/* A random walk's end has the root of 6 times the deviation that the walk has about the line to there. */
#define ERROR_PER_STRAYING 2.45

enum { BLOCKS = 4 };

void curve_restart(struct progress_curve *curve)
{
    curve->readings[0] = (struct reading){0};
    curve->count = 1;
    curve->spacing_cycles = 0;
}

void curve_add(struct progress_curve *curve, const struct reading *reading)
{
    /* The last reading is kept only until the next, unless it is far enough from the one before. */
    const struct reading *last = &curve->readings[curve->count - 1];
    if (curve->count > 1 && last->cycles - last[-1].cycles < curve->spacing_cycles)
        curve->count--;
    if (curve->count == MOST_READINGS) {
        curve->count /= 2;
        for (size_t i = 1; i < curve->count; i++)
            curve->readings[i] = curve->readings[2 * i];
        curve->spacing_cycles = curve->readings[2].cycles - curve->readings[1].cycles;
    }
    curve->readings[curve->count] = *reading;
    curve->count++;
}

static struct reading reading_between(const struct reading *earlier, const struct reading *later)
{
    return (struct reading){.cycles = later->cycles - earlier->cycles,
                            .instructions = later->instructions - earlier->instructions,
                            .demands = demands_combine(later->demands, &earlier->demands, -1),
                            .counters = counters_between(&earlier->counters, &later->counters)};
}

/* The mean of some readings' cycles and instructions. */
struct point {
    double cycles, instructions;
};

static struct point mean_of(const struct reading *first, const struct reading *end)
{
    struct point mean = {0};
    for (const struct reading *reading = first; reading < end; reading++) {
        mean.cycles += reading->cycles / (double)(end - first);
        mean.instructions += reading->instructions / (double)(end - first);
    }
    return mean;
}

static double rate_between(struct point earlier, struct point later)
{
    return (later.instructions - earlier.instructions) / (later.cycles - earlier.cycles);
}

struct rate_fit {
    double rate;
    double unsteadiness;
};

/* Cuts a span's readings into blocks, and compares the rates from each block's mean to the next's. The means smooth out
 * the swings of a kernel's loop, and leave any drift. */
static struct rate_fit fit_rate(const struct reading *first, const struct reading *last)
{
    size_t count = (size_t)(last - first) + 1;
    struct point means[BLOCKS] = {0};
    for (size_t i = 0; i < BLOCKS; i++)
        means[i] = mean_of(first + i * count / BLOCKS, first + (i + 1) * count / BLOCKS);
    struct rate_fit fit = {.rate = rate_between(means[0], means[BLOCKS - 1])};
    if (fit.rate <= 0)
        return (struct rate_fit){.unsteadiness = INFINITY};
    for (size_t i = 1; i < BLOCKS; i++)
        fit.unsteadiness = fmax(fit.unsteadiness, fabs(rate_between(means[i - 1], means[i]) / fit.rate - 1));
    return fit;
}

/* How far off the rate may be if its swings are random, and not a loop's. The progress is then a random walk, and how
 * far that strays from the line between its ends tells how far those stray themselves. */
static double random_error(const struct reading *first, const struct reading *last)
{
    double instructions = last->instructions - first->instructions;
    double rate = instructions / (last->cycles - first->cycles);
    double squares = 0;
    for (const struct reading *reading = first; reading < last; reading++)
        squares += pow(reading->instructions - first->instructions - rate * (reading->cycles - first->cycles), 2);
    return ERROR_PER_STRAYING * sqrt(squares / (double)(last - first)) / instructions;
}

static bool is_long_enough(const struct reading *first, const struct reading *last, struct steadiness wanted)
{
    double least_cycles = fmax(wanted.least_cycles, LEAST_SPAN_SHARE * last->cycles);
    bool has_ctas = last->counters.ctas - first->counters.ctas >= wanted.least_ctas;
    bool has_instructions = last->instructions - first->instructions > wanted.least_instructions;
    return last - first >= BLOCKS && has_ctas && has_instructions && last->cycles - first->cycles >= least_cycles;
}

struct steady_span curve_find_steady_span(const struct progress_curve *curve, struct steadiness wanted)
{
    const struct reading *last = &curve->readings[curve->count - 1];
    for (const struct reading *first = curve->readings; is_long_enough(first, last, wanted); first++) {
        if (first->cycles < RAMP_SHARE * last->cycles)
            continue;
        struct rate_fit fit = fit_rate(first, last);
        if (wanted.least_ctas)
            fit.unsteadiness = fmax(fit.unsteadiness, random_error(first, last));
        if (fit.unsteadiness < wanted.tolerance)
            return (struct steady_span){.is_found = true,
                                        .start = *first,
                                        .span = reading_between(first, last),
                                        .instruction_cycles = 1 / fit.rate,
                                        .unsteadiness = fit.unsteadiness};
    }
    return (struct steady_span){.is_found = false};
}

#include "tools/sample/projection.h"

#include <math.h>

/* What no sample shows, as a share of all the projected cycles; and what warming gets wrong, as one of those that wait
 * for memory. */
#define UNSEEN_ERROR 0.01
#define WARMING_ERROR 0.1
/* The scatter that is assumed of a group's launches, with the weight of one sample. Waits for memory have their own, as
 * they depend on the SMs that a grid happens to get; it is doubled if the arguments vary. */
#define REGULAR_SCATTER 0.03
#define MEMORY_SCATTER 0.25
#define IRREGULAR_SCATTER 0.6
/* The part of a wait for instructions that delays a kernel, the rest being hidden by other waits; and its doubt. */
#define FETCH_EXPOSURE 0.6
#define FETCH_DOUBT 0.3
/* Counts that differ by less are the same, and times likewise. */
#define COUNT_TOLERANCE 0.01
#define TIME_TOLERANCE 0.1
/* What a sample loses, as a share of doubt, for each other that is nearer in the run. */
#define AGEING 0.002

/* Signatures come from a few warps, so demands that differ by less than this share are the same. */
#define DEMAND_TOLERANCE 0.03

/* What a cycle more of each demand adds to a launch's time: as a rule, and at most. */
static const struct {
    double likely, most;
} demand_costs[DEMANDS] = {
    [DEMAND_UNITS] = {0.7, 1.5},  [DEMAND_CHAINS] = {0.5, 1.5}, [DEMAND_PASSES] = {1, 2},
    [DEMAND_L2_SECTORS] = {1, 3}, [DEMAND_L2_WAITS] = {0.7, 3}, [DEMAND_DRAM] = {1, 3},
    [DEMAND_HOT_SPOT] = {1, 3},
};

/* A rough model, which only scales a sample: the latencies that any kernel has, and a lone warp's pace. */
enum { FIXED_CYCLES = 200, CYCLES_PER_DEPENDENT_INSTRUCTION = 4 };
enum { SAMPLES_EACH_SIDE = 128 };

static double measured_cycles(const struct sampled_launch *launch)
{
    return (double)(launch->record->end_cycle - launch->record->start_cycle);
}

/* Without the set-up, which does not grow with the work. */
static double working_cycles(const struct sampled_launch *launch)
{
    return fmax(measured_cycles(launch) - (double)launch->set_up_cycles, 1);
}

/* A grid waits for its longest warp, or for the schedulers to issue all. */
static double least_cycles(const struct sampled_launch *launch)
{
    return fmax(CYCLES_PER_DEPENDENT_INSTRUCTION * (double)launch->longest_warp_instructions,
                (double)launch->record->counters.warp_instructions / launch->gpu_schedulers);
}

static double ratio(double a, double b)
{
    return fmax(a, 1) / fmax(b, 1);
}

/* The part of a timed launch that other contents of the caches could have changed. */
static double cache_bound_cycles(const struct sampled_launch *launch)
{
    const uint64_t *slots = launch->record->counters.slots;
    uint64_t busy = 0;
    for (int use = 0; use < SLOT_idle; use++)
        busy += slots[use];
    return working_cycles(launch) * (double)(slots[SLOT_memory] + slots[SLOT_lsu] + slots[SLOT_drain]) /
           (double)MAX(busy, 1);
}

static double cache_bound_share(const struct sampled_launch *launch)
{
    return cache_bound_cycles(launch) / fmax(measured_cycles(launch), 1);
}

/* A change of a launch's time, in cycles, as it probably is and as it is at most. Both are positive. */
struct change {
    double likely, most;
};

/* Demands that overlap in time hide each other, and others add up. Nor can time change by more than `limit`. */
static void add_change(struct change *change, enum demand demand, double cycles, double limit)
{
    change->likely = fmax(change->likely, fmin(demand_costs[demand].likely * cycles, limit));
    change->most += fmin(demand_costs[demand].most * cycles, limit);
}

/* Corrects a projection for what the launch's signature has more or less than its sample's. The difference in their
 * work already accounts for demands between `least` and `most` times the sample's. */
static void correct_for_signature(struct projection *projection, const struct sampled_launch *launch, double least,
                                  double most)
{
    const struct launch_signature *own = &launch->signature, *its = &projection->sample->signature;
    if (!own->is_known || !its->is_known)
        return;
    double working = projection->cycles - (double)launch->set_up_cycles;
    struct change rise = {0}, fall = {0};
    for (enum demand demand = 0; demand < DEMANDS; demand++) {
        double low = (1 - DEMAND_TOLERANCE) * least * its->cycles[demand];
        double high = (1 + DEMAND_TOLERANCE) * most * its->cycles[demand];
        double asked = own->cycles[demand];
        /* Time changes by no larger a factor than the demand does. */
        if (asked > high)
            add_change(&rise, demand, asked - high, working * (asked - high) / fmax(high, 1));
        else if (asked < low)
            add_change(&fall, demand, low - asked, working * (low - asked) / low);
    }
    double greatest_fall = fmax(working - least_cycles(launch) / CYCLES_PER_DEPENDENT_INSTRUCTION, 0);
    double shift = rise.likely - fmin(fall.likely, greatest_fall);
    double doubt = fmax(rise.most - shift, fmin(fall.most, greatest_fall) + shift);
    projection->cycles += shift;
    projection->signature_doubt_cycles = doubt;
    projection->doubt_cycles += doubt;
    projection->unlikeness += (doubt + fabs(shift)) / fmin(working, working + shift + 1);
}

/* Time may follow any measure of the work, or none of them, and the doubt covers all that. */
static struct projection project_from(struct sampled_launch *sample, const struct sampled_launch *launch)
{
    const struct counters *own = &launch->record->counters, *its = &sample->record->counters;
    double warps = ratio((double)own->warp_instructions, (double)its->warp_instructions);
    double threads = ratio((double)own->thread_instructions, (double)its->thread_instructions);
    double pace = ratio(least_cycles(launch), least_cycles(sample));
    double least = fmin(fmin(warps, threads), fmin(pace, 1)), most = fmax(fmax(warps, threads), fmax(pace, 1));
    double scale = (FIXED_CYCLES + least_cycles(launch)) / (FIXED_CYCLES + least_cycles(sample));
    /* Few launches are timed, so a sample finds SMs that have yet to fetch its code. */
    double fetching = (double)its->slots[SLOT_fetch] / sample->own_schedulers;
    double working = fmax(working_cycles(sample) - FETCH_EXPOSURE * launch->code_residence * fetching, 1);
    double unlike_work = fmax(most - scale, scale - least);
    double doubt = working * unlike_work + fetching * (launch->code_fits ? FETCH_DOUBT : 1) +
                   (sample->is_typical ? 0 : most * cache_bound_cycles(sample));
    double unlikeness = (unlike_work + (sample->is_typical ? 0 : most * cache_bound_share(sample))) / scale;
    struct projection projection = {.sample = sample,
                                    .cycles = (double)launch->set_up_cycles + working * scale,
                                    .doubt_cycles = doubt,
                                    .unlikeness = unlikeness};
    correct_for_signature(&projection, launch, least, most);
    return projection;
}

static size_t samples_before(const struct launch_group *group, uint64_t number)
{
    size_t low = 0, high = group->samples.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (group->samples.items[middle]->number < number)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* From the sample that is most like it; of several such, from the nearest in the run, as programs have phases. */
static struct projection project(const struct launch_group *group, const struct sampled_launch *launch)
{
    struct sampled_launch *const *samples = group->samples.items;
    size_t count = group->samples.count, middle = samples_before(group, launch->number);
    double mean_gap = (double)(samples[count - 1]->number - samples[0]->number + 1) / (double)count;
    struct projection best = {samples[0]};
    double best_score = INFINITY;
    /* Outwards, on each side in turn, so that most samples are too far off to need a projection. */
    for (size_t turn = 0; turn < 2 * MIN(count, SAMPLES_EACH_SIDE); turn++) {
        size_t i = turn % 2 ? middle + turn / 2 : middle - 1 - turn / 2;
        if (i >= count)
            continue;
        double distance = fabs((double)samples[i]->number - (double)launch->number) / mean_gap;
        double age = AGEING * MIN(distance, SAMPLES_EACH_SIDE);
        if (age >= best_score)
            continue;
        struct projection projection = project_from(samples[i], launch);
        double score = projection.unlikeness + age;
        if (score < best_score) {
            best = projection;
            best_score = score;
        }
    }
    return best;
}

static bool is_near(double a, double b, double tolerance)
{
    return fabs(a - b) <= tolerance * fmax(a, b);
}

static bool did_same_work(const struct sampled_launch *a, const struct sampled_launch *b)
{
    const struct counters *left = &a->record->counters, *right = &b->record->counters;
    return is_near((double)left->warp_instructions, (double)right->warp_instructions, COUNT_TOLERANCE) &&
           is_near((double)left->thread_instructions, (double)right->thread_instructions, COUNT_TOLERANCE);
}

/* It follows from the addresses, whatever the caches hold. */
static double traffic(const struct sampled_launch *sample)
{
    const struct counters *counters = &sample->record->counters;
    return (double)(counters->l1_read_hits + counters->l1_read_misses + counters->l1_writes + counters->l2_atomics +
                    counters->shared_bank_conflicts);
}

bool samples_agree(const struct sampled_launch *a, const struct sampled_launch *b)
{
    return did_same_work(a, b) && is_near(traffic(a), traffic(b), COUNT_TOLERANCE) &&
           is_near(working_cycles(a), working_cycles(b), TIME_TOLERANCE);
}

/* Each sample is a trial of the method: by how much, beyond its doubt, would it have been projected wrongly? */
static void try_projection(struct launch_group *group, struct sampled_launch *sample)
{
    struct projection foretold = project(group, sample);
    double actual = project_from(sample, sample).cycles;
    double surprise = fmax(fabs(actual - foretold.cycles) - foretold.doubt_cycles, 0) / fmin(actual, foretold.cycles);
    if (sample->is_typical)
        group->squared_surprises += surprise * surprise;
    bool looked_alike = did_same_work(sample, foretold.sample) && foretold.signature_doubt_cycles == 0;
    group->is_irregular |= looked_alike && !is_near(traffic(sample), traffic(foretold.sample), TIME_TOLERANCE);
}

void group_add_sample(struct launch_group *group, struct arena *arena, struct sampled_launch *sample)
{
    if (group->samples.count)
        try_projection(group, sample);
    *LIST_PUSH(arena, &group->samples) = sample;
    group->typical_samples += sample->is_typical;
    sample->group = group;
}

/* Of one launch about its like, as a share, at 95%. A surprise has the variance of two launches. */
static double launch_scatter(const struct launch_group *group)
{
    double count = (double)MAX(group->typical_samples, 1);
    double memory = group->samples.count ? cache_bound_share(group->samples.items[group->samples.count - 1]) : 0;
    double assumed = group->is_irregular ? IRREGULAR_SCATTER
                                         : REGULAR_SCATTER + MEMORY_SCATTER * memory * (1 + group->has_mixed_arguments);
    double students_t = 2 + 2 / count;
    return sqrt((assumed * assumed + students_t * students_t * group->squared_surprises / 2) / count);
}

double group_scatter(const struct launch_group *group)
{
    return launch_scatter(group) / sqrt((double)MAX(group->typical_samples, 1));
}

static bool is_projected(const struct kernel_record *record)
{
    const struct sampled_launch *launch = record->sampled;
    return !record->is_timed && launch && launch->group && launch->group->samples.count;
}

struct projection record_projection(const struct kernel_record *record)
{
    struct sampled_launch *launch = record->sampled;
    if (launch->projection_samples != launch->group->samples.count) {
        launch->projection = project(launch->group, launch);
        launch->projection_samples = launch->group->samples.count;
    }
    return launch->projection;
}

static uint64_t projected_cycles(const struct kernel_record *record)
{
    return (uint64_t)llround(record_projection(record).cycles);
}

static const struct kernel_record *sample_of(const struct kernel_record *record)
{
    return record_projection(record).sample->record;
}

/* Events are scaled with the instructions, and slots with the cycles, so that they still add up. */
static struct counters projected_counters(const struct kernel_record *record)
{
    struct counters counters = record->counters;
    const struct sampled_launch *sample = record_projection(record).sample;
    const struct counters *its = &sample->record->counters;
    uint64_t cycles = record_cycles(record);
    double work = ratio((double)counters.warp_instructions, (double)its->warp_instructions);
    double time = (double)cycles / measured_cycles(sample);
    counters_scale_from(&counters, its, work);
    for (int use = 0; use < SLOT_idle; use++)
        counters.slots[use] = (uint64_t)(fmin(time, work) * (double)its->slots[use]);
    double fetches = 1 - record->sampled->code_residence;
    counters.instruction_misses = (uint64_t)(fetches * (double)counters.instruction_misses);
    counters.slots[SLOT_fetch] = (uint64_t)(fetches * (double)counters.slots[SLOT_fetch]);
    counters_fill_slots(&counters, cycles * record->slots_per_cycle);
    return counters;
}

/* What a timed launch, and so any that it stands for, may owe to the launches before it that were not. */
static double cache_doubt(const struct sampled_launch *launch, bool is_stale)
{
    return UNSEEN_ERROR + (is_stale ? 1 : WARMING_ERROR) * cache_bound_share(launch);
}

/* Doubts may all err one way, so they add. Scatter is independent, but for launches that share a sample. */
static void add_to_totals(struct totals *totals, const record_list *records)
{
    double doubt = 0, variance = 0;
    FOR_EACH_ITEM(record, records)
        if ((*record)->completed && record_is_projected(*record))
            record_projection(*record).sample->stands_for_cycles = 0;
    FOR_EACH_ITEM(item, records) {
        const struct kernel_record *record = *item;
        const struct sampled_launch *launch = record->sampled;
        if (!record->completed || !launch)
            continue;
        if (!record_is_projected(record)) {
            if (record->is_timed && launch->caches != CACHES_TRUE)
                doubt += measured_cycles(launch) * cache_doubt(launch, launch->caches == CACHES_STALE);
            continue;
        }
        struct projection projection = record_projection(record);
        double cycles = projection.cycles, scatter = launch_scatter(launch->group);
        doubt +=
            projection.doubt_cycles + cycles * (launch->was_overlapped ? 1 : cache_doubt(projection.sample, false));
        variance += scatter * scatter * 2 * cycles * (projection.sample->stands_for_cycles + cycles);
        projection.sample->stands_for_cycles += cycles;
        totals->projected_kernels++;
        totals->cycles += record_cycles(record);
        totals->revised_cycles += (int64_t)(record_cycles(record) - (record->end_cycle - record->start_cycle));
    }
    totals->error_cycles = (uint64_t)ceil(doubt + sqrt(variance));
}

const struct projector sampling_projector = {.is_projected = is_projected,
                                             .sample = sample_of,
                                             .cycles = projected_cycles,
                                             .counters = projected_counters,
                                             .add_to_totals = add_to_totals};

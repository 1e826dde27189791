#include "tools/sample/schedule.h"

#include <math.h>

/* The shares of a group's launches that are timed. It is young for its first samples, if the run can afford them: while
 * less than AFFORDABLE_SHARE of all instructions have been timed. */
#define STEADY_RATE (1.0 / 200)
#define YOUNG_RATE (1.0 / 40)
#define HIGHEST_RATE 0.5
#define AFFORDABLE_SHARE 0.015

/* A group's error counts with the root of its share of the cycles. Beyond this, each 1% has 2% more of it timed. */
#define TOLERATED_ERROR 0.05
#define RATE_PER_ERROR 2

/* How much a group's earlier projections still count after each new sample. */
#define DECAY 0.9

/* A group starts the warming only some time after its sample is due, so that several share one spell of it. One that
 * is sampled often keeps it going. */
#define OVERDUE_CREDIT 1.5
#define FREQUENT_RATE (1.0 / 16)

/* Warming is several times as slow as compiled code. Past this share of the instructions, routine samples wait. */
#define WARMED_SHARE 0.03

/* A launch is an outlier if its demands leave this share of its cycles uncertain. */
#define OUTLIER_UNCERTAINTY 0.15

/* Once outliers leave this share of the run's cycles uncertain, their group searches for one: at the place where the
 * next is expected, and at a rate of its own, which grows with that share. */
#define TOLERATED_OUTLIER_UNCERTAINTY 0.03
#define SEARCH_RATE (1.0 / 20)
#define SEARCH_RATE_PER_ERROR 0.2
#define HIGHEST_SEARCH_RATE 0.25

enum {
    YOUNG_SAMPLES = 16,
    FREE_GUESSES = 4,      /* at an outlier; further ones must keep to the search's rate */
    GUESS_WARMING = 8,     /* launches of a group before such a guess, which warm the L2 for it */
    WARMING_PATIENCE = 64, /* warmed launches, after which a group is taken to use new buffers every time */
    LEAST_ABSENCE = 128,   /* launches of others, after which a group is taken to be over */
};

/* How often to sample */

static bool searches_for_outlier(const struct sample_schedule *schedule, const struct scheduled_group *group)
{
    return group->outliers.uncertainty_cycles > TOLERATED_OUTLIER_UNCERTAINTY * schedule->cycles;
}

/* Whether an outlier that is worth a guess is expected within so many more of a group's launches. */
static bool expects_outlier(const struct sample_schedule *schedule, const struct scheduled_group *group,
                            uint64_t within)
{
    const struct outliers *outliers = &group->outliers;
    bool may_guess = (double)outliers->guesses < FREE_GUESSES + SEARCH_RATE * (double)group->launches;
    bool is_near = outliers->next_place >= group->launches && outliers->next_place <= group->launches + within;
    return may_guess && is_near && searches_for_outlier(schedule, group);
}

/* The share of a group's launches that is timed even if its projections are good. */
static double routine_rate(const struct sample_schedule *schedule, const struct scheduled_group *group)
{
    if (searches_for_outlier(schedule, group)) {
        double outlier_error = group->outliers.uncertainty_cycles / schedule->cycles;
        return fmin(SEARCH_RATE + SEARCH_RATE_PER_ERROR * outlier_error, HIGHEST_SEARCH_RATE);
    }
    bool is_affordable = (double)schedule->timed_instructions < AFFORDABLE_SHARE * (double)schedule->instructions;
    return group->group.warm_samples < YOUNG_SAMPLES && is_affordable ? YOUNG_RATE : STEADY_RATE;
}

/* The share of a group's launches that should be timed, as things stand. */
static double sampling_rate(const struct sample_schedule *schedule, const struct scheduled_group *group)
{
    double weight = sqrt(group->all_cycles / fmax(schedule->cycles, 1));
    double error = weight * (group->recent_uncertainty / fmax(group->recent_cycles, 1) + group_scatter(&group->group));
    return fmin(fmax(routine_rate(schedule, group), RATE_PER_ERROR * (error - TOLERATED_ERROR)), HIGHEST_RATE);
}

/* When to warm */

/* Whether a group needs the L2 warm whatever that costs. */
static bool is_urgent(const struct sample_schedule *schedule, const struct scheduled_group *group)
{
    return !group->group.warm_samples || sampling_rate(schedule, group) >= FREQUENT_RATE ||
           expects_outlier(schedule, group, GUESS_WARMING);
}

static bool wants_warming(const struct sample_schedule *schedule, const struct scheduled_group *group)
{
    bool is_over = schedule->launches - group->latest > MAX(2 * group->longest_gap, LEAST_ABSENCE);
    return !is_over && !group->group.is_long && (group->credit >= OVERDUE_CREDIT || is_urgent(schedule, group));
}

/* Lists a group among those for which launches warm the L2, if it wants that and the run can afford it. */
static void ask_for_warming(struct sample_schedule *schedule, struct arena *arena, struct scheduled_group *group)
{
    if (group->awaits_warming || !wants_warming(schedule, group))
        return;
    bool is_under_way = schedule->awaiting_warming.count;
    bool is_affordable = (double)schedule->warmed_instructions < WARMED_SHARE * (double)schedule->instructions;
    if (!is_under_way && !is_affordable && !is_urgent(schedule, group))
        return;
    *LIST_PUSH(arena, &schedule->awaiting_warming) = group;
    group->awaits_warming = true;
}

/* Takes groups off the end of the list, until it comes to one that still wants warming. */
static void drop_satisfied_groups(struct sample_schedule *schedule)
{
    while (schedule->awaiting_warming.count) {
        struct scheduled_group *last = schedule->awaiting_warming.items[schedule->awaiting_warming.count - 1];
        if (wants_warming(schedule, last))
            return;
        last->awaits_warming = false;
        schedule->awaiting_warming.count--;
    }
}

bool schedule_decide_warming(struct sample_schedule *schedule, bool is_forced)
{
    if (is_forced)
        return true;
    drop_satisfied_groups(schedule);
    if (schedule->awaiting_warming.count || schedule->launches < schedule->warm_until)
        return true;
    schedule->last_unseen = schedule->launches;
    return false;
}

/* When to time */

/* Makes a launch a group's latest. */
static void join_group(const struct sample_schedule *schedule, struct scheduled_group *group,
                       struct sampled_launch *launch)
{
    group->warmed_launches = group->latest > schedule->last_unseen ? group->warmed_launches + 1 : 0;
    if (group->latest)
        group->longest_gap = MAX(group->longest_gap, launch->number - group->latest);
    group->latest = launch->number;
    group->launches++;
    group->credit += sampling_rate(schedule, group);
    launch->group = &group->group;
    launch->is_warm |= group->warmed_launches >= WARMING_PATIENCE || group->group.is_long;
}

/* Decides whether a group's latest launch is to be a sample. */
static bool decide_sample(const struct sample_schedule *schedule, struct scheduled_group *group,
                          const struct sampled_launch *launch)
{
    if (!group->group.samples.count)
        return true;
    if (!launch->is_warm)
        return false;
    if (group->credit >= 1 || !group->group.warm_samples)
        return true;
    if (!expects_outlier(schedule, group, 0))
        return false;
    group->outliers.guesses++;
    return true;
}

static enum cache_state cache_state_for(const struct sample_schedule *schedule, const struct sampled_launch *launch)
{
    bool has_missed_launch = schedule->last_unseen && launch->number - schedule->last_unseen < WARMING_PATIENCE;
    if (has_missed_launch && !launch->is_warm)
        return CACHES_STALE;
    return schedule->has_projected ? CACHES_WARMED : CACHES_EXACT;
}

bool schedule_decide_timing(struct sample_schedule *schedule, struct arena *arena, struct scheduled_group *group,
                            struct sampled_launch *launch)
{
    if (!group) {
        /* More launches that have to be timed are likely to follow. */
        schedule->warm_until = launch->number + LEAST_ABSENCE;
        launch->caches = cache_state_for(schedule, launch);
        return true;
    }
    join_group(schedule, group, launch);
    launch->caches = cache_state_for(schedule, launch);
    if (decide_sample(schedule, group, launch))
        return true;
    ask_for_warming(schedule, arena, group);
    schedule->has_projected = true;
    return false;
}

/* Learning from launches that are over */

void schedule_count_launch(struct sample_schedule *schedule, const struct kernel_record *record, bool has_warmed)
{
    uint64_t instructions = record->counters.warp_instructions;
    schedule->instructions += instructions;
    if (record->measured_warp_instructions) {
        schedule->timed_instructions += record->measured_warp_instructions;
        schedule->last_unseen = MAX(schedule->last_unseen, record->sampled->number);
        schedule->has_projected = true;
    } else if (record->is_timed) {
        schedule->timed_instructions += instructions;
    }
    if (has_warmed)
        schedule->warmed_instructions += instructions;
    schedule->cycles += (double)record_cycles(record);
}

static bool is_outlier(const struct kernel_record *record)
{
    struct projection projection = record_projection(record);
    return projection.demand_uncertainty_cycles > OUTLIER_UNCERTAINTY * projection.cycles;
}

/* The next outlier is expected as long after this one as this was after the last: in a loop's next round, or at once if
 * a new phase has begun. */
static void note_outlier(struct scheduled_group *group, const struct kernel_record *record)
{
    struct outliers *outliers = &group->outliers;
    uint64_t gap = outliers->latest_place ? group->launches - outliers->latest_place : 1;
    outliers->latest = record;
    outliers->latest_place = group->launches;
    outliers->next_place = group->launches + gap;
    outliers->uncertainty_cycles += record_projection(record).demand_uncertainty_cycles;
}

void schedule_note_sample(struct sample_schedule *schedule, struct arena *arena, struct scheduled_group *group,
                          const struct sampled_launch *sample)
{
    /* The gaps between samples vary, so that they do not keep step with a loop of the program's; but alike in every
     * run.
     */
    group->credit = (double)scramble(sample->number) / (double)UINT64_MAX - 0.5;
    group->latest = sample->number;
    group->recent_cycles *= DECAY;
    group->recent_uncertainty *= DECAY;
    if (group->outliers.latest && !is_outlier(group->outliers.latest)) {
        group->outliers.latest = NULL;
        group->outliers.uncertainty_cycles = 0;
    }
    ask_for_warming(schedule, arena, group);
}

void schedule_note_result(const struct kernel_record *record)
{
    struct scheduled_group *group = CONTAINER_OF(record->sampled->group, struct scheduled_group, group);
    group->all_cycles += (double)record_cycles(record);
    /* Uncertainty that comes of having no warm sample yet says nothing of how many more are needed. */
    if (record->is_timed || !record_is_projected(record) || !group->group.warm_samples)
        return;
    struct projection projection = record_projection(record);
    group->recent_cycles += projection.cycles;
    group->recent_uncertainty += projection.uncertainty_cycles - projection.demand_uncertainty_cycles;
    if (is_outlier(record))
        note_outlier(group, record);
}

/* Joins the parts of the sampler to the device's hooks. */
#include "tools/sample/sampling.h"

#include "base/clocked/clock.h"
#include "device/queues/children.h"
#include "device/work/launch.h"
#include "tools/sample/inside/long_launch.h"
#include "tools/sample/kernel_history.h"

#include <math.h>
#include <stdlib.h>

/* After so many measurements, a repeated launch's demands are known. The first may have found its buffers cold. */
enum { REPETITIONS_METERED = 2 };

/* The latest launch that the sampler has decided on. */
struct latest_launch {
    struct sampled_launch *launch; /* null until there is one */
    struct kernel_history *kernel;
    uint32_t context;
    uint32_t root_stream;     /* the program's stream that it belongs to */
    uint64_t launches_queued; /* in the system, when it started */
};

/* The hook data of a kernel is its `struct kernel_history`, and that of a launch its `struct long_launch`, if any. */
struct sampler {
    struct hooks hooks;
    bool warms_all;
    struct engine *serial_engine;
    struct arena arena;
    struct demand_meter *meter;
    struct sample_schedule schedule;
    struct latest_launch latest;
};

static struct sampler *sampler_of(struct hooks *hooks)
{
    return CONTAINER_OF(hooks, struct sampler, hooks);
}

/* A part of a hook that allocates in the sampler's arena. */
typedef void sampler_step(struct sampler *sampler, struct kernel_launch *launch);

/* Takes a step for a launch, and fails its context if the arena runs out. */
static void take_step(sampler_step *step, struct sampler *sampler, struct kernel_launch *launch)
{
    struct error ignored;
    struct escape escape = {.error = &ignored};
    sampler->arena.escape = &escape;
    if (setjmp(escape.target))
        context_fail(launch->context, STATUS_OUT_OF_MEMORY);
    else
        step(sampler, launch);
    sampler->arena.escape = NULL;
}

static struct kernel_history *need_history(struct sampler *sampler, struct loaded_kernel *kernel)
{
    void **history = &kernel->hook_data[sampler->hooks.index];
    if (!*history)
        *history = kernel_history_create(&sampler->arena, kernel->kernel);
    return *history;
}

/* Before a launch: time it, or not? */

static struct launch_arguments arguments_of(const struct kernel_launch *launch)
{
    return (struct launch_arguments){.bytes = launch_parameters(launch), .memory = &launch->context->memory.space};
}

/* Notes how a launch spreads over the SMs, and how many of them would have its code in a full run. */
static void describe_placement(struct sampled_launch *sampled, struct kernel_history *history,
                               const struct kernel_launch *launch)
{
    const struct sm_config *sm = &launch->context->device->hardware->sm;
    uint64_t ctas = extent_volume(launch->shape.grid);
    uint64_t warps_per_cta = ceil_div(extent_volume(launch->shape.block), WARP_SIZE);
    uint64_t schedulers = sm->count * sm->sub_cores;
    sampled->gpu_schedulers = (uint32_t)schedulers;
    sampled->used_schedulers =
        (uint32_t)MIN(MIN(ctas, schedulers) * warps_per_cta, MIN(ctas, sm->count) * sm->sub_cores);
    sampled->code_fits = launch->context->system->results.code_lines * LINE_BYTES <= sm->instruction_cache.size_bytes;
    if (sampled->code_fits)
        sampled->code_residence = fmin((double)history->ctas_launched / (double)sm->count, 1);
    history->ctas_launched += ctas;
}

/* Gives a launch's record what sampling adds to it. */
static struct sampled_launch *describe_launch(struct sampler *sampler, struct kernel_history *history,
                                              const struct kernel_launch *launch)
{
    struct arena *arena = &sampler->arena;
    struct sampled_launch *sampled = ARENA_NEW(arena, struct sampled_launch, 1);
    sampler->schedule.launches++;
    sampled->number = sampler->schedule.launches;
    sampled->record = launch->record;
    sampled->repetitions = kernel_history_find_repetitions(history, arena, &launch->shape, launch_parameters(launch));
    uint64_t last_use = kernel_history_note_buffers(history, arena, arguments_of(launch), sampled->number);
    sampled->is_warm = last_use > sampler->schedule.last_unseen;
    describe_placement(sampled, history, launch);
    launch->record->sampled = sampled;
    launch->record->projector = &sampling_projector;
    return sampled;
}

/* Finds out whether a launch would have overlapped the one before in a full run, and if so has that one's kernel timed
 * from here on. `stream_may_overlap_others` cannot foresee a launch that the program makes while the other runs. */
static void check_for_overlap(const struct latest_launch *latest, const struct kernel_launch *next)
{
    struct sampled_launch *earlier = latest->launch;
    if (!earlier || !earlier->group)
        return;
    bool is_in_same_stream =
        next->context->number == latest->context && stream_root(next->stream)->handle == latest->root_stream;
    bool was_unforeseen = !is_in_same_stream && next->number > latest->launches_queued;
    uint64_t end_cycle = earlier->record->end_cycle;
    bool is_still_running = end_cycle == 0;
    earlier->was_overlapped = is_still_running || (was_unforeseen && next->record->launch_cycle < end_cycle);
    latest->kernel->is_always_timed |= earlier->was_overlapped;
}

/* Lowers the fidelity of a launch that need not be timed. */
static void choose_fidelity(struct sampler *sampler, struct kernel_launch *launch)
{
    struct kernel_history *history = need_history(sampler, launch->kernel);
    struct sampled_launch *sampled = describe_launch(sampler, history, launch);
    check_for_overlap(&sampler->latest, launch);
    sampler->latest = (struct latest_launch){.launch = sampled,
                                             .kernel = history,
                                             .context = launch->context->number,
                                             .root_stream = stream_root(launch->stream)->handle,
                                             .launches_queued = launch->context->system->launches};

    struct scheduled_group *group = NULL;
    if (!history->is_always_timed && !stream_may_overlap_others(launch->context, launch->stream))
        group = grouping_find(&history->grouping, &sampler->arena, &launch->shape, arguments_of(launch));
    bool is_timed = schedule_decide_timing(&sampler->schedule, &sampler->arena, group, sampled);
    if (is_timed)
        return;
    bool warms = schedule_decide_warming(&sampler->schedule, sampler->warms_all);
    launch->fidelity = warms ? FIDELITY_CACHES : FIDELITY_VALUES;
}

/* Children run as their parents do. */
static void launch_ready(struct hooks *hooks, struct kernel_launch *launch)
{
    if (launch->fidelity == FIDELITY_CYCLES && !launch->record->parent)
        take_step(choose_fidelity, sampler_of(hooks), launch);
}

/* While it runs: its demands */

/* Has the meter watch a launch's grid, unless its demands are known. The real GPU shows none of its warps. */
static void start_metering(struct sampler *sampler, struct sampled_launch *sampled, struct grid *grid)
{
    const struct repeated_launch *repetitions = sampled->repetitions;
    if (repetitions && repetitions->times_metered >= REPETITIONS_METERED) {
        sampled->demands = repetitions->demands;
        demand_meter_note_launch(sampler->meter, &sampled->demands);
    } else if (!grid->record->is_native) {
        demand_meter_attach(sampler->meter, grid);
        demand_meter_watch(sampler->meter, grid, repetitions == NULL);
        sampled->is_metered = true;
    }
}

/* Has a timed launch sampled inside, if it may be. Returns false when out of memory. */
static bool start_sampling_inside(const struct sampler *sampler, struct kernel_launch *launch)
{
    const struct kernel_history *history = launch->kernel->hook_data[sampler->hooks.index];
    /* Warming the L2 with every untimed step would take most of the time anyway. */
    if (sampler->warms_all || history->waits_by_spinning || !grid_has_several_waves(launch->grid))
        return true;
    struct engine *functional = launch->context->device->default_engine;
    struct long_launch *inside = long_launch_create(
        launch, history->reads_atomics ? sampler->serial_engine : functional, history->depends_on_data);
    launch->hook_data[sampler->hooks.index] = inside;
    return inside != NULL;
}

static bool grid_created(struct hooks *hooks, struct kernel_launch *launch)
{
    struct sampled_launch *sampled = launch->record->sampled;
    if (!sampled || launch->is_trial)
        return true;
    launch->record->slots_per_cycle = sampled->gpu_schedulers;
    sampled->set_up_cycles = launch->grid->opening_cycle - launch->record->start_cycle;
    /* A launch that had to be timed stands for no other, so its demands do not matter. */
    if (!sampled->group)
        return true;
    start_metering(sampler_of(hooks), sampled, launch->grid);
    return !launch->record->is_timed || start_sampling_inside(sampler_of(hooks), launch);
}

static void grid_review(struct hooks *hooks, struct kernel_launch *launch)
{
    struct long_launch *inside = launch->hook_data[hooks->index];
    if (inside)
        long_launch_review(inside);
}

static void finish_metering(struct sampler *sampler, struct sampled_launch *sampled, const struct grid *grid)
{
    sampled->demands = demand_meter_finish(sampler->meter, grid);
    if (!sampled->repetitions || !sampled->demands.are_known)
        return;
    sampled->repetitions->demands = sampled->demands;
    sampled->repetitions->times_metered++;
}

/* The timed engine keeps no such count, but a warp that is long enough to matter is still in one of a grid's last CTAs.
 */
static uint64_t longest_warp_instructions(const struct grid *grid)
{
    uint64_t longest = grid->longest_warp_cycles;
    for (const struct cta *cta = grid->all_ctas; cta; cta = cta->sibling)
        for (uint32_t i = 0; i < grid->launch.warps_per_cta; i++)
            longest = MAX(longest, cta->warps[i].warp_instructions);
    return longest;
}

/* Gives a launch that has been timed in part its projection. */
static void finish_sampling_inside(struct sampler *sampler, struct kernel_launch *launch)
{
    struct sampled_launch *sampled = launch->record->sampled;
    struct launch_estimate estimate = long_launch_finish(launch->hook_data[sampler->hooks.index]);
    sampled->untimed_counters = arena_copy(&sampler->arena, &estimate.untimed_counters, sizeof(struct counters));
    launch->record->measured_warp_instructions = estimate.measured_warp_instructions;
    sampled->own_cycles = (double)sampled->set_up_cycles + estimate.cycles;
    sampled->own_error_cycles = estimate.error_cycles;
    sampled->longest_warp_instructions = MAX(sampled->longest_warp_instructions, estimate.longest_warp_instructions);
}

/* Takes a launch's measures, and makes it last as long as it is projected to. */
static void grid_ended(struct hooks *hooks, struct kernel_launch *launch)
{
    const struct kernel_record *record = launch->record;
    struct sampled_launch *sampled = record->sampled;
    if (!sampled || launch->is_trial)
        return;
    const struct grid *grid = launch->grid;
    if (sampled->is_metered)
        finish_metering(sampler_of(hooks), sampled, grid);
    sampled->longest_warp_instructions = longest_warp_instructions(grid);
    if (grid->has_moved && launch->has_ended)
        take_step(finish_sampling_inside, sampler_of(hooks), launch);
    if (!record_is_projected(record))
        return;
    uint64_t end_cycle = record->start_cycle + record_cycles(record);
    launch_delay_end(launch, cycle_to_ps(end_cycle, grid->launch.hardware->sm.hertz));
}

static void grid_destroyed(struct hooks *hooks, struct kernel_launch *launch)
{
    long_launch_destroy(launch->hook_data[hooks->index]);
    launch->hook_data[hooks->index] = NULL;
}

/* After it: what it teaches */

/* Completes the counters of a launch that was timed in part, now that the device has added those of the units. */
static void finish_counters(struct kernel_record *record)
{
    struct counters *counters = &record->counters;
    profile_scale_operations(counters,
                             (double)counters->warp_instructions / (double)record->measured_warp_instructions);
    counters_add(counters, record->sampled->untimed_counters);
    counters_balance(counters);
    uint64_t slots = record_cycles(record) * record->slots_per_cycle;
    counters_fit_slots(counters, slots);
    counters_fill_slots(counters, slots);
}

/* Makes a timed launch one of its group's samples. */
static void add_sample(struct sampler *sampler, const struct kernel_launch *launch)
{
    struct sampled_launch *sample = launch->record->sampled;
    /* New arguments may lead to parts of the same buffers that nothing has read yet. */
    if (!sample->group->samples.count && launch->record->counters.dram_reads)
        sample->is_warm = false;
    sample->is_warm |= launch->record->measured_warp_instructions != 0;
    struct grouping *grouping = &need_history(sampler, launch->kernel)->grouping;
    struct scheduled_group *group = grouping_add_sample(grouping, &sampler->arena, &launch->shape, sample);
    schedule_note_sample(&sampler->schedule, &sampler->arena, group, sample);
}

static void learn_from(struct sampler *sampler, struct kernel_launch *launch)
{
    const struct kernel_record *record = launch->record;
    schedule_count_launch(&sampler->schedule, record, launch->fidelity == FIDELITY_CACHES);
    if (!record->sampled->group)
        return;
    bool ran_alone = record->sampled == sampler->latest.launch;
    if (record->is_timed && ran_alone)
        add_sample(sampler, launch);
    schedule_note_result(record);
}

static void launch_concluded(struct hooks *hooks, struct kernel_launch *launch)
{
    struct kernel_record *record = launch->record;
    if (record->measured_warp_instructions)
        finish_counters(record);
    if (record->sampled && record->completed)
        take_step(learn_from, sampler_of(hooks), launch);
}

static void destroy(struct hooks *hooks)
{
    struct sampler *sampler = sampler_of(hooks);
    demand_meter_destroy(sampler->meter);
    arena_free(&sampler->arena);
    free(sampler);
}

bool sampler_attach(struct system *system, bool warms_all, struct engine *serial_engine)
{
    struct sampler *sampler = calloc(1, sizeof *sampler);
    if (!sampler)
        return false;
    sampler->hooks = (struct hooks){.launch_ready = launch_ready,
                                    .grid_created = grid_created,
                                    .grid_review = grid_review,
                                    .grid_ended = grid_ended,
                                    .grid_destroyed = grid_destroyed,
                                    .launch_concluded = launch_concluded,
                                    .destroy = destroy};
    sampler->warms_all = warms_all;
    sampler->serial_engine = serial_engine;
    sampler->meter = demand_meter_create();
    system_add_hooks(system, &sampler->hooks);
    system->results.is_sampled = true;
    return sampler->meter != NULL;
}

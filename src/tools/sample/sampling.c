/* Decides, as each launch of a sampled run is about to start, whether it is timed, or projected from those that were.
 *
 * A group's first launch is timed, in case it is the only one. Later samples should meet the L2 as a full run would.
 * So while a group waits for one, the launches that are not timed warm the L2, until one comes round to buffers that
 * it has seen in use. */
#include "tools/sample/sampling.h"

#include "base/clocked/clock.h"
#include "device/queues/children.h"
#include "device/work/launch.h"
#include "exec/call.h"
#include "tools/sample/data_dependence.h"
#include "tools/sample/grouping.h"

#include <math.h>
#include <stdlib.h>

/* The shares of a group's launches that are timed. It is young for its first samples, if the run can afford them. */
#define STEADY_RATE (1.0 / 200)
#define YOUNG_RATE (1.0 / 40)
#define HIGHEST_RATE 0.5
#define AFFORDABLE_SHARE 0.015
/* A group's error counts with the root of its share of the cycles. Beyond this, each 1% has 2% more of it timed. */
#define TOLERATED_ERROR 0.05
#define RATE_PER_ERROR 2
/* How much of a group's past doubt counts after each new sample. */
#define FADING 0.9
/* A group starts the warming only some time after its sample is due, so that several share one spell of it. One that
 * is sampled often keeps it going. */
#define OVERDUE_CREDIT 1.5
#define FREQUENT_RATE (1.0 / 16)
/* Warming is several times as slow as compiled code. Past this share of the instructions, routine samples wait. */
#define WARMED_SHARE 0.03

/* A launch is unmatched if its signature leaves this share of its cycles in doubt. */
#define UNMATCHED_DOUBT 0.15
/* Once unmatched launches leave this share of the run's cycles in doubt, their group looks for one: at the place where
 * the next is expected, and at a rate of its own, which grows with that share. */
#define TOLERATED_UNMATCHED_DOUBT 0.03
#define SEARCH_RATE (1.0 / 20)
#define SEARCH_RATE_PER_ERROR 0.2
#define HIGHEST_SEARCH_RATE 0.25

enum {
    FREE_GUESSES = 4,    /* at an unmatched launch; further ones must keep to the search's rate */
    GUESS_WARMING = 8,   /* launches of a group before such a guess, which warm the L2 for it */
    REGULAR_WATCHES = 2, /* after which a regular launch's signature is known */
    YOUNG_SAMPLES = 16,
    WARMING_PATIENCE = 64, /* launches of a group, after which new buffers are taken to be its habit */
    LEAST_ABSENCE = 128,   /* launches of others, after which a group is taken to be over */
};

struct sampled_kernel {
    struct grouping grouping;
    struct text_map pointer_uses, regular_launches;
    uint64_t ctas_launched;
    bool is_always_timed, depends_on_data;
};

/* The launches of one shape and one set of arguments, of a kernel that does not depend on its data. They have one
 * signature, but for the first, which may find its buffers cold. */
struct regular_launch {
    uint64_t hash;
    uint32_t times_watched;
    struct launch_signature signature;
};

struct pointer_use {
    uint64_t hash, latest;
};

struct sampler {
    struct hooks hooks;
    bool warms_all;
    struct arena arena;
    struct probe *probe;
    uint64_t launches;
    uint64_t last_unseen; /* the latest launch that the L2 did not see, or 0 */
    uint64_t warm_until;  /* for launches that have to be timed, as more are likely to come */
    uint64_t instructions, timed_instructions, warmed_instructions;
    double cycles;
    bool has_projected;
    LIST(struct scheduled_group *) waiting; /* some may no longer be */
    struct {
        struct sampled_launch *launch;
        struct sampled_kernel *kernel;
        uint32_t context, stream;
        uint64_t launches_queued; /* when it started */
    } previous;
};

/* The functional engine's clock is nominal, and a parent's time is mostly its children's. */
static bool defies_projection(const struct kernel *kernel)
{
    FOR_EACH_ITEM(op, &kernel->ops) {
        const struct call_site *site = op->flow == FLOW_CALL ? op->detail : NULL;
        if (op->timing == TIMING_CLOCK || op->timing == TIMING_SLEEP ||
            (site && site->system && runtime_function_named(text_of(site->system->name))))
            return true;
    }
    return false;
}

static struct sampled_kernel *need_kernel(struct sampler *sampler, struct loaded_kernel *loaded)
{
    struct sampled_kernel *kernel = loaded->hook_data[sampler->hooks.index];
    if (kernel)
        return kernel;
    kernel = ARENA_NEW(&sampler->arena, struct sampled_kernel, 1);
    kernel->is_always_timed = defies_projection(loaded->kernel);
    kernel->depends_on_data = kernel_depends_on_data(loaded->kernel);
    loaded->hook_data[sampler->hooks.index] = kernel;
    return kernel;
}

/* Returns the number of the kernel's last launch with these pointers, or 0. */
static uint64_t note_pointers(struct sampler *sampler, struct sampled_kernel *kernel, uint64_t hash)
{
    struct pointer_use *use = text_map_find(&kernel->pointer_uses, (struct text){(const char *)&hash, sizeof hash});
    if (!use) {
        use = arena_copy(&sampler->arena, &(struct pointer_use){hash}, sizeof *use);
        text_map_put(&kernel->pointer_uses, &sampler->arena, (struct text){(const char *)&use->hash, sizeof hash}, use);
    }
    uint64_t latest = use->latest;
    use->latest = sampler->launches;
    return latest;
}

static uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size; done += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + done, MIN(size - done, sizeof word));
        hash = scramble(hash + word + 1);
    }
    return hash;
}

static struct regular_launch *need_regular_launch(struct sampler *sampler, struct sampled_kernel *kernel,
                                                  const struct work *work)
{
    const struct launch_command *shape = &work->launch.shape;
    struct text arguments = work_payload(work);
    uint64_t hash = hash_bytes(0, arguments.start, arguments.length);
    hash = hash_bytes(hash, &shape->grid, sizeof shape->grid);
    hash = hash_bytes(hash, &shape->block, sizeof shape->block);
    hash = hash_bytes(hash, &shape->dynamic_shared_bytes, sizeof shape->dynamic_shared_bytes);
    struct regular_launch *regular =
        text_map_find(&kernel->regular_launches, (struct text){(const char *)&hash, sizeof hash});
    if (regular)
        return regular;
    regular = ARENA_NEW(&sampler->arena, struct regular_launch, 1);
    regular->hash = hash;
    text_map_put(&kernel->regular_launches, &sampler->arena, (struct text){(const char *)&regular->hash, sizeof hash},
                 regular);
    return regular;
}

/* A launch that the program makes while another runs comes too late for `stream_may_overlap_others` to foresee it. */
static void note_overlap(struct sampler *sampler, const struct context *context, struct stream *stream)
{
    const struct work *work = stream->first;
    struct sampled_launch *earlier = sampler->previous.launch;
    uint32_t root = stream_root(stream)->handle;
    if (earlier && earlier->group) {
        bool may_pass = (context->number != sampler->previous.context || root != sampler->previous.stream) &&
                        work->launch.number > sampler->previous.launches_queued;
        uint64_t end_cycle = earlier->record->end_cycle;
        earlier->was_overlapped = !end_cycle || (may_pass && work->launch.record->launch_cycle < end_cycle);
        sampler->previous.kernel->is_always_timed |= earlier->was_overlapped;
    }
    sampler->previous.launch = work->launch.record->sampled;
    sampler->previous.kernel = need_kernel(sampler, work->launch.kernel);
    sampler->previous.context = context->number;
    sampler->previous.stream = root;
    sampler->previous.launches_queued = context->system->launches;
}

static bool seeks_match(const struct sampler *sampler, const struct scheduled_group *group)
{
    return group->unmatched.doubt_cycles > TOLERATED_UNMATCHED_DOUBT * sampler->cycles;
}

/* Whether a launch that is worth timing as a guess is expected within so many more of the group's. */
static bool expects_unmatched(const struct sampler *sampler, const struct scheduled_group *group, uint64_t within)
{
    bool may_guess = (double)group->unmatched.guesses < FREE_GUESSES + SEARCH_RATE * (double)group->launches;
    bool is_near =
        group->unmatched.next_place >= group->launches && group->unmatched.next_place <= group->launches + within;
    return may_guess && is_near && seeks_match(sampler, group);
}

static double sampling_rate(const struct sampler *sampler, const struct scheduled_group *group)
{
    bool is_young = group->group.typical_samples < YOUNG_SAMPLES &&
                    (double)sampler->timed_instructions < AFFORDABLE_SHARE * (double)sampler->instructions;
    double weight = sqrt(group->all_cycles / fmax(sampler->cycles, 1));
    double error = weight * (group->doubt / fmax(group->cycles, 1) + group_scatter(&group->group));
    double routine = is_young ? YOUNG_RATE : STEADY_RATE;
    if (seeks_match(sampler, group)) {
        double unmatched_error = group->unmatched.doubt_cycles / sampler->cycles;
        routine = fmin(SEARCH_RATE + SEARCH_RATE_PER_ERROR * unmatched_error, HIGHEST_SEARCH_RATE);
    }
    return fmin(fmax(routine, RATE_PER_ERROR * (error - TOLERATED_ERROR)), HIGHEST_RATE);
}

static bool is_urgent(const struct sampler *sampler, const struct scheduled_group *group)
{
    return !group->group.typical_samples || sampling_rate(sampler, group) >= FREQUENT_RATE ||
           expects_unmatched(sampler, group, GUESS_WARMING);
}

static bool wants_warming(const struct sampler *sampler, const struct scheduled_group *group)
{
    return sampler->launches - group->latest <= MAX(2 * group->longest_gap, LEAST_ABSENCE) &&
           (group->credit >= OVERDUE_CREDIT || is_urgent(sampler, group));
}

static void ask_for_warming(struct sampler *sampler, struct scheduled_group *group)
{
    bool is_affordable =
        sampler->waiting.count || (double)sampler->warmed_instructions < WARMED_SHARE * (double)sampler->instructions;
    if (!group->is_waiting && wants_warming(sampler, group) && (is_affordable || is_urgent(sampler, group))) {
        *LIST_PUSH(&sampler->arena, &sampler->waiting) = group;
        group->is_waiting = true;
    }
}

static bool any_wants_warming(struct sampler *sampler)
{
    while (sampler->waiting.count && !wants_warming(sampler, sampler->waiting.items[sampler->waiting.count - 1]))
        sampler->waiting.items[--sampler->waiting.count]->is_waiting = false;
    return sampler->waiting.count || sampler->launches < sampler->warm_until;
}

/* Counts a launch of the group, and returns whether to time it. */
static bool take_turn(struct sampler *sampler, struct scheduled_group *group, struct sampled_launch *launch)
{
    group->warmed_launches = group->latest > sampler->last_unseen ? group->warmed_launches + 1 : 0;
    group->longest_gap = MAX(group->longest_gap, group->latest ? launch->number - group->latest : 0);
    group->latest = launch->number;
    group->launches++;
    group->credit += sampling_rate(sampler, group);
    launch->group = &group->group;
    launch->is_typical |= group->warmed_launches >= WARMING_PATIENCE;
    if (!group->group.samples.count || (launch->is_typical && (group->credit >= 1 || !group->group.typical_samples)))
        return true;
    if (launch->is_typical && expects_unmatched(sampler, group, 0)) {
        group->unmatched.guesses++;
        return true;
    }
    ask_for_warming(sampler, group);
    return false;
}

static struct sampled_launch *describe_launch(struct sampler *sampler, const struct context *context,
                                              const struct work *work)
{
    const struct sm_config *sm = &context->device->hardware->sm;
    struct sampled_kernel *kernel = need_kernel(sampler, work->launch.kernel);
    uint64_t ctas = extent_volume(work->launch.shape.grid);
    uint64_t warps_per_cta = ceil_div(extent_volume(work->launch.shape.block), WARP_SIZE);
    struct sampled_launch *launch = ARENA_NEW(&sampler->arena, struct sampled_launch, 1);
    launch->record = work->launch.record;
    launch->probe = sampler->probe;
    launch->regular = kernel->depends_on_data ? NULL : need_regular_launch(sampler, kernel, work);
    launch->number = ++sampler->launches;
    launch->gpu_schedulers = (uint32_t)(sm->count * sm->sub_cores);
    launch->own_schedulers =
        (uint32_t)MIN(MIN(ctas, launch->gpu_schedulers) * warps_per_cta, MIN(ctas, sm->count) * sm->sub_cores);
    launch->code_fits = context->system->results.code_lines * LINE_BYTES <= sm->instruction_cache.size_bytes;
    launch->code_residence = launch->code_fits ? fmin((double)kernel->ctas_launched / (double)sm->count, 1) : 0;
    launch->is_typical = note_pointers(sampler, kernel, hash_of_pointers(work_payload(work), &context->memory.space)) >
                         sampler->last_unseen;
    kernel->ctas_launched += ctas;
    return launch;
}

static void choose(struct sampler *sampler, struct context *context, struct stream *stream)
{
    struct work *work = stream->first;
    struct sampled_launch *launch = work->launch.record->sampled = describe_launch(sampler, context, work);
    work->launch.record->projector = &sampling_projector;
    struct sampled_kernel *kernel = need_kernel(sampler, work->launch.kernel);
    note_overlap(sampler, context, stream);
    bool is_timed = true;
    if (!kernel->is_always_timed && !stream_may_overlap_others(context, stream))
        is_timed = take_turn(sampler,
                             grouping_find(&kernel->grouping, &sampler->arena, &work->launch.shape, work_payload(work),
                                           &context->memory.space),
                             launch);
    else
        sampler->warm_until = launch->number + LEAST_ABSENCE;
    bool is_stale =
        sampler->last_unseen && !launch->is_typical && launch->number - sampler->last_unseen < WARMING_PATIENCE;
    launch->caches = is_stale ? CACHES_STALE : sampler->has_projected ? CACHES_WARMED : CACHES_TRUE;
    sampler->has_projected |= !is_timed;
    if (is_timed)
        return;
    bool warms = sampler->warms_all || any_wants_warming(sampler);
    work->launch.fidelity = warms ? FIDELITY_CACHES : FIDELITY_VALUES;
    if (!warms)
        sampler->last_unseen = launch->number;
}

static bool is_unmatched(struct projection projection)
{
    return projection.signature_doubt_cycles > UNMATCHED_DOUBT * projection.cycles;
}

/* The next is expected as long after this one as this was after the last: in a loop's next round, or at once if a new
 * phase has begun. */
static void note_unmatched(struct scheduled_group *group, const struct kernel_record *record)
{
    uint64_t gap = group->unmatched.latest_place ? group->launches - group->unmatched.latest_place : 1;
    group->unmatched.latest = record;
    group->unmatched.latest_place = group->launches;
    group->unmatched.next_place = group->launches + gap;
    group->unmatched.doubt_cycles += record_projection(record).signature_doubt_cycles;
}

static void add_sample(struct sampler *sampler, const struct work *work, struct sampled_launch *launch)
{
    /* New arguments may lead to parts of the same buffers that nothing has read yet. */
    launch->is_typical &= launch->group->samples.count || !launch->record->counters.dram_reads;
    struct scheduled_group *group = grouping_add_sample(&need_kernel(sampler, work->launch.kernel)->grouping,
                                                        &sampler->arena, &work->launch.shape, launch);
    /* The gaps vary, lest they keep step with a loop of the program's; but alike in every run. */
    group->credit = (double)scramble(launch->number) / (double)UINT64_MAX - 0.5;
    group->latest = launch->number;
    group->cycles *= FADING;
    group->doubt *= FADING;
    if (group->unmatched.latest && !is_unmatched(record_projection(group->unmatched.latest))) {
        group->unmatched.latest = NULL;
        group->unmatched.doubt_cycles = 0;
    }
    ask_for_warming(sampler, group);
}

static void learn(struct sampler *sampler, struct context *context, struct stream *stream)
{
    (void)context;
    const struct kernel_record *record = stream->first->launch.record;
    struct sampled_launch *launch = record->sampled;
    sampler->instructions += record->counters.warp_instructions;
    sampler->timed_instructions += record->is_timed ? record->counters.warp_instructions : 0;
    sampler->warmed_instructions +=
        stream->first->launch.fidelity == FIDELITY_CACHES ? record->counters.warp_instructions : 0;
    sampler->cycles += (double)record_cycles(record);
    if (!launch->group)
        return;
    if (record->is_timed && launch == sampler->previous.launch)
        add_sample(sampler, stream->first, launch);
    struct scheduled_group *group = CONTAINER_OF(launch->group, struct scheduled_group, group);
    group->all_cycles += (double)record_cycles(record);
    /* Doubt that comes of having no typical sample yet says nothing of how many more are needed. */
    if (!record_is_projected(record) || !launch->group->typical_samples)
        return;
    struct projection projection = record_projection(record);
    group->cycles += projection.cycles;
    group->doubt += projection.doubt_cycles - projection.signature_doubt_cycles;
    if (is_unmatched(projection))
        note_unmatched(group, record);
}

/* Takes a step for a launch, and fails its context if the arena runs out. */
static void guarded(void (*step)(struct sampler *, struct context *, struct stream *), struct hooks *hooks,
                    struct kernel_launch *launch)
{
    struct sampler *sampler = CONTAINER_OF(hooks, struct sampler, hooks);
    struct error error;
    struct escape escape = {.error = &error};
    if (setjmp(escape.target)) {
        context_fail(launch->context, STATUS_OUT_OF_MEMORY);
        return;
    }
    sampler->arena.escape = &escape;
    step(sampler, launch->context, launch->stream);
    sampler->arena.escape = NULL;
}

/* The timed engine keeps no count, but a warp that is long enough to matter is still in one of the grid's last CTAs. */
static uint64_t longest_warp_instructions(const struct grid *grid)
{
    uint64_t longest = grid->longest_warp_cycles;
    for (const struct cta *cta = grid->all_ctas; cta; cta = cta->sibling)
        for (uint32_t i = 0; i < grid->launch.warps_per_cta; i++)
            longest = MAX(longest, cta->warps[i].warp_instructions);
    return longest;
}

/* A launch that had to be timed stands for no other, and the host's GPU shows none of its warps. */
static void watch(struct grid *grid)
{
    struct sampled_launch *launch = grid->record->sampled;
    if (!launch->group)
        return;
    if (launch->regular && launch->regular->times_watched >= REGULAR_WATCHES) {
        launch->signature = launch->regular->signature;
        probe_pass_over(launch->probe, &launch->signature);
    } else if (!grid->record->is_native) {
        probe_watch(launch->probe, grid, launch->regular);
        launch->is_watched = true;
    }
}

static void take_signature(struct sampled_launch *launch, const struct grid *grid)
{
    launch->signature = probe_finish(launch->probe, grid);
    if (!launch->regular || !launch->signature.is_known)
        return;
    launch->regular->signature = launch->signature;
    launch->regular->times_watched++;
}

/* Returns when a grid that is done is projected to end, or 0 if it was timed. */
static uint64_t measure(const struct grid *grid)
{
    const struct kernel_record *record = grid->record;
    if (record->sampled->is_watched)
        take_signature(record->sampled, grid);
    record->sampled->longest_warp_instructions = longest_warp_instructions(grid);
    record->sampled->set_up_cycles = grid->opening_cycle - record->start_cycle;
    return record_is_projected(record)
               ? cycle_to_ps(record->start_cycle + record_cycles(record), grid->launch.hardware->sm.hertz)
               : 0;
}

/* The hooks */

static void launch_ready(struct hooks *hooks, struct kernel_launch *launch)
{
    if (launch->fidelity == FIDELITY_CYCLES && !launch->record->parent)
        guarded(choose, hooks, launch);
}

static bool grid_created(struct hooks *hooks, struct kernel_launch *launch)
{
    (void)hooks;
    if (!launch->record->sampled)
        return true;
    launch->record->slots_per_cycle = launch->record->sampled->gpu_schedulers;
    watch(launch->grid);
    return true;
}

static void grid_ended(struct hooks *hooks, struct kernel_launch *launch)
{
    (void)hooks;
    if (launch->record->sampled && !launch->is_trial)
        launch_delay_end(launch, measure(launch->grid));
}

static void launch_concluded(struct hooks *hooks, struct kernel_launch *launch)
{
    if (launch->record->sampled && launch->record->completed)
        guarded(learn, hooks, launch);
}

static void destroy(struct hooks *hooks)
{
    struct sampler *sampler = CONTAINER_OF(hooks, struct sampler, hooks);
    probe_destroy(sampler->probe);
    arena_free(&sampler->arena);
    free(sampler);
}

bool sampler_attach(struct system *system, bool warms_all)
{
    struct sampler *sampler = calloc(1, sizeof *sampler);
    if (!sampler)
        return false;
    sampler->hooks = (struct hooks){.launch_ready = launch_ready,
                                    .grid_created = grid_created,
                                    .grid_ended = grid_ended,
                                    .launch_concluded = launch_concluded,
                                    .destroy = destroy};
    sampler->warms_all = warms_all;
    sampler->probe = probe_create();
    system_add_hooks(system, &sampler->hooks);
    system->results.is_sampled = true;
    return sampler->probe != NULL;
}

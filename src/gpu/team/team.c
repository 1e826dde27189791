/* Gathering a team, and taking it through its cycles. */
#include "gpu/team/team.h"

#include "base/host/host_clock.h"
#include "exec/calls/call.h"
#include "gpu/team/border.h"
#include "gpu/team/pace.h"
#include "gpu/team/tallies.h"
#include "ir/details.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

enum {
    LEAST_DUE_SMS = 8,   /* in an average cycle; with fewer, handing them over costs more than their ticks */
    WINDOW_CYCLES = 128, /* over which that average is taken */
};

/* Waking a thread that sleeps takes about this long. A forced team may have more threads than the host has cores. */
#define SPIN_SECONDS 200e-6
#define FORCED_SPIN_SECONDS 2e-6

/* The host's time, and the GPU's work so far, at some moment. */
struct reading {
    double seconds;
    uint64_t ticks; /* of all clocks */
};

struct team {
    struct clock_deputy deputy;
    struct team_plan plan;
    struct arena arena;
    struct partition_roll *roll;
    struct border border;
    struct partition *partitions; /* the workers', and then the leader's; null until it first gathers */
    pthread_t *threads;
    unsigned workers;        /* whose threads run */
    uint64_t *with_arrivals; /* for the SMs' array */
    bool *ignored_flag;      /* takes the place of the GPU's `grid_is_done` for the dispatcher */
    bool *grid_is_done;      /* the GPU's own */

    /* The driver's present run. */
    uint64_t limit_ps;
    uint64_t stop_ps; /* of the cycle in which a grid was done, if the driver has gone past it; else NEVER */
    bool is_refused;  /* the team cannot run these grids */

    /* While it is gathered. */
    bool is_gathered;
    bool overlaps; /* the memory system runs on during the SMs' cycle; if not, the leader waits for the cycle */
    enum { CYCLE_FINISHED, CYCLE_STARTED, CYCLE_SENT } stage;
    uint32_t round;
    uint64_t cycle, now_ps; /* the latest that it has started */
    uint64_t *arrivals;     /* the set of SMs that were given a CTA in the latest cycle, and have yet to start it */
    struct team_load load;
    double gathered_seconds, waited_seconds;

    struct pace pace;
    struct reading noted; /* up to which the pace has been told */
    uint64_t window_cycles, window_start_ticks;
    uint64_t gatherings;
};

static struct team *team_of(struct clock_deputy *deputy)
{
    return CONTAINER_OF(deputy, struct team, deputy);
}

static struct sm_array *sms_of(const struct team *team)
{
    return team->plan.dispatcher->sms;
}

static size_t words_of(const struct team *team)
{
    return team->plan.sm_domain->words;
}

/* Threads */

static struct partition *leaders_partition(const struct team *team)
{
    return &team->partitions[team->plan.threads - 1];
}

static void give_order(struct partition *partition)
{
    beacon_raise(&partition->order->given, partition->order->given.count + 1);
}

/* False when out of memory. */
static bool build(struct team *team)
{
    struct escape escape = {.error = &(struct error){""}};
    if (setjmp(escape.target))
        return false;
    struct arena *arena = &team->arena;
    arena->escape = &escape;
    const struct team_plan *plan = &team->plan;
    team->roll = arena_lines(arena, sizeof *team->roll);
    *team->roll = (struct partition_roll){.dispatcher = plan->dispatcher,
                                          .partitions = arena_lines(arena, plan->threads * sizeof(struct partition *)),
                                          .spin_seconds = plan->is_forced ? FORCED_SPIN_SECONDS : SPIN_SECONDS};
    team->border = (struct border){.sms = sms_of(team), .replies = plan->replies, .domain = plan->sm_domain};
    border_init(&team->border, arena);
    team->threads = ARENA_NEW(arena, pthread_t, plan->threads);
    team->with_arrivals = arena_lines(arena, words_of(team) * sizeof(uint64_t));
    team->arrivals = arena_lines(arena, words_of(team) * sizeof(uint64_t));
    team->ignored_flag = arena_lines(arena, sizeof(bool));
    struct partition *partitions = ARENA_NEW(arena, struct partition, plan->threads);
    for (unsigned i = 0; i < plan->threads; i++)
        partition_init(&partitions[i], arena, team->roll, plan->sm_domain);
    team->partitions = partitions;
    leaders_partition(team)->is_leaders = true;
    arena->escape = NULL;
    return true;
}

/* Starts as many workers as the host allows. Signals are left to the threads that expect them. */
static void start_workers(struct team *team)
{
    sigset_t all, callers;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers);
    for (; team->workers + 1 < team->plan.threads; team->workers++) {
        int failure =
            pthread_create(&team->threads[team->workers], NULL, partition_work, &team->partitions[team->workers]);
        if (failure)
            break;
    }
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
}

/* Makes the partitions and their threads, the first time. Returns whether the team has a worker. */
static bool find_workers(struct team *team)
{
    if (team->partitions)
        return team->workers > 0;
    if (!build(team)) {
        arena_free(&team->arena);
        return false;
    }
    start_workers(team);
    return team->workers > 0;
}

/* What the grids allow */

/* Observers see steps in one order. Registered memory keeps track of each thread's writes. */
static bool needs_one_thread(const struct grid *grid)
{
    return grid->observers || grid->launch.memory->registered;
}

static bool calls_device_runtime(const struct kernel *kernel)
{
    FOR_EACH_ITEM(op, &kernel->ops) {
        const struct call_site *site = op->opcode == OP_call ? op->detail : NULL;
        if (site && site->system && runtime_function_named(text_of(site->system->name)))
            return true;
    }
    return false;
}

/* A grid's first CTA may restart the memory system's clocks, and the device runtime may end the driver's run. */
static bool needs_memory_system_in_step(const struct grid *grid)
{
    return !grid->ctas_started || calls_device_runtime(grid->launch.kernel);
}

/* The dispatcher must see at once what each CTA of a cluster takes from its SM. */
static bool has_clusters(const struct grid *grid)
{
    return grid->launch.cluster_ctas > 1;
}

static bool some_grid(const struct team *team, bool (*test)(const struct grid *grid))
{
    for (const struct grid *grid = *team->plan.dispatcher->grids; grid; grid = grid->next)
        if (test(grid))
            return true;
    return false;
}

/* Gathering and parting */

static uint64_t ctas_in_group(const struct sm_array *sms, uint64_t first)
{
    uint64_t ctas = 0;
    for (uint64_t sm = first; sm < MIN(first + SM_GROUP, sms->config->count); sm++)
        ctas += sms->all[sm].cta_count;
    return ctas;
}

static void enrol(struct team *team, struct partition *partition)
{
    struct partition_roll *roll = team->roll;
    partition->place = roll->count;
    partition->branch.tally = roll->count + 1;
    partition->busy_seconds = 0;
    memset(partition->members, 0, words_of(team) * sizeof *partition->members);
    roll->partitions[roll->count++] = partition;
}

static struct partition *last_partition(const struct team *team)
{
    return team->roll->partitions[team->roll->count - 1];
}

/* Draws up the roll, and each partition's set of SMs. The workers get equal numbers of resident CTAs, and the leader
 * gets its share. A thread that would get no SM is left out. */
static void share_out(struct team *team)
{
    const struct sm_array *sms = sms_of(team);
    double share = team->plan.is_forced ? (double)(scramble(team->gatherings) % 3) / 4 : team->pace.leader_share;
    uint64_t all_ctas = 1;
    for (uint64_t first = 0; first < sms->config->count; first += SM_GROUP)
        all_ctas += ctas_in_group(sms, first);
    double ctas_per_worker = (double)all_ctas * (1 - share) / team->workers;

    team->roll->count = 0;
    team->load = (struct team_load){0};
    uint64_t earlier_ctas = 0;
    for (uint64_t first = 0; first < sms->config->count; first += SM_GROUP) {
        uint64_t ctas = ctas_in_group(sms, first);
        unsigned worker = (unsigned)(((double)earlier_ctas + (double)ctas / 2) / ctas_per_worker);
        struct partition *partition = worker < team->workers ? &team->partitions[worker] : leaders_partition(team);
        if (!first)
            enrol(team, &team->partitions[0]);
        else if (ctas && partition != last_partition(team))
            enrol(team, partition);
        for (uint64_t sm = first; sm < MIN(first + SM_GROUP, sms->config->count); sm++)
            bitset_add(last_partition(team)->members, sm);
        if (last_partition(team)->is_leaders)
            team->load.leader_share += (double)ctas / (double)all_ctas;
        earlier_ctas += ctas;
    }
    /* The dispatcher may then touch the memory system, so it must be the leader's. */
    if (!team->overlaps && !last_partition(team)->is_leaders)
        enrol(team, leaders_partition(team));
    team->load.workers = team->roll->count - last_partition(team)->is_leaders;
}

static void lend_models(struct team *team, struct partition *partition)
{
    FOR_EACH_MEMBER(index, partition->members, words_of(team)) {
        struct sm *sm = &sms_of(team)->all[index];
        partition_adopt(partition, &sm->clocked);
        sm_join_branch(sm, &partition->branch);
        border_detach(&team->border, sm, &partition->outlet);
    }
    if (partition == last_partition(team))
        partition_adopt(partition, &team->plan.dispatcher->clocked);
    clock_move_wakes(team->plan.sm_domain, &partition->clock, partition->members);
    partition->report->progress.count = progress_at(team->round, STAGE_COMMITTED);
}

/* Gathers the team, as a cycle begins. False if it cannot run now. */
static bool gather(struct team *team)
{
    struct dispatcher *dispatcher = team->plan.dispatcher;
    if (some_grid(team, needs_one_thread) || !find_workers(team))
        return false;
    team->overlaps = team->plan.l2_may_run_ahead && !some_grid(team, needs_memory_system_in_step);
    share_out(team);
    if (!tallies_open(team->roll))
        return false;
    for (unsigned place = 0; place < team->roll->count; place++)
        lend_models(team, team->roll->partitions[place]);
    dispatcher->grid_is_done = team->ignored_flag;
    sms_of(team)->with_arrivals = some_grid(team, has_clusters) ? NULL : team->with_arrivals;
    team->is_gathered = true;
    team->gatherings++;
    team->gathered_seconds = host_seconds();
    team->waited_seconds = 0;
    return true;
}

/* Parts the team, between cycles, and leaves the models as one thread would have. */
static void part(struct team *team)
{
    struct sm_array *sms = sms_of(team);
    team->load.leader_seconds = host_seconds() - team->gathered_seconds - team->waited_seconds;
    FOR_EACH_MEMBER(index, team->arrivals, words_of(team)) {
        bitset_remove(team->arrivals, index);
        sm_start_arrival(&sms->all[index], team->cycle);
    }
    for (unsigned place = 0; place < team->roll->count; place++) {
        struct partition *partition = team->roll->partitions[place];
        clock_move_wakes(&partition->clock, team->plan.sm_domain, partition->members);
        team->load.workers_seconds += partition->busy_seconds;
    }
    for (struct sm *sm = sms->all; sm < sms->all + sms->config->count; sm++) {
        sm->clocked.domain = team->plan.sm_domain;
        sm_leave_branch(sm);
        border_attach(&team->border, sm);
    }
    team->plan.dispatcher->clocked.domain = team->plan.sm_domain;
    team->plan.dispatcher->grid_is_done = team->grid_is_done;
    sms->with_arrivals = NULL;
    tallies_close(team->roll);
    pace_balance(&team->pace, team->load);
    team->is_gathered = false;
}

/* Keeping pace */

static struct reading take_reading(const struct team *team)
{
    struct reading reading = {.seconds = host_seconds()};
    for (size_t i = 0; i < team->plan.domain_count; i++)
        reading.ticks += team->plan.domains[i].ticks;
    return reading;
}

/* Tells the pace, with one of its `note` functions, what has happened since it was last told. */
static void tell_pace(struct team *team, void (*note)(struct pace *pace, uint64_t ticks, double seconds))
{
    struct reading now = take_reading(team);
    if (note)
        note(&team->pace, now.ticks - team->noted.ticks, now.seconds - team->noted.seconds);
    team->noted = now;
}

static void begin_window(struct team *team)
{
    team->window_cycles = 0;
    team->window_start_ticks = team->plan.sm_domain->ticks;
}

static bool window_was_busy(const struct team *team)
{
    return team->plan.sm_domain->ticks - team->window_start_ticks >= LEAST_DUE_SMS * team->window_cycles;
}

/* Counts a cycle that the leader begins alone. Returns whether the team should take it. */
static bool should_gather(struct team *team)
{
    if (team->is_refused)
        return false;
    if (team->plan.is_forced)
        return scramble(team->plan.sm_domain->cycle) % 4 == 0;
    /* A team that had to part only because the driver returned gathers again as soon as there is work. */
    bool is_eager = pace_wants_team(&team->pace) && team->window_cycles >= LEAST_DUE_SMS;
    team->window_cycles++;
    if (team->window_cycles < WINDOW_CYCLES && !is_eager)
        return false;
    bool was_busy = window_was_busy(team);
    tell_pace(team, was_busy && !is_eager ? pace_note_alone : NULL);
    begin_window(team);
    return was_busy && pace_wants_team(&team->pace);
}

/* Counts a cycle that the team has finished. Returns whether the team should part. */
static bool should_part(struct team *team)
{
    if (team->plan.is_forced)
        return scramble(team->cycle) % WINDOW_CYCLES == 0;
    tell_pace(team, pace_note_team);
    team->window_cycles++;
    if (team->window_cycles < WINDOW_CYCLES && pace_wants_team(&team->pace))
        return false;
    bool was_busy = window_was_busy(team);
    begin_window(team);
    return !was_busy || !pace_wants_team(&team->pace);
}

/* A cycle */

/* Gives each partition its order for a cycle, and runs the ticks of the leader's. */
static void start_cycle(struct team *team, uint64_t cycle, uint64_t now_ps, const uint64_t *due)
{
    team->stage = CYCLE_STARTED;
    team->round++;
    team->cycle = cycle;
    team->now_ps = now_ps;
    for (unsigned place = 0; place < team->roll->count; place++) {
        struct partition *partition = team->roll->partitions[place];
        struct order *order = partition->order;
        order->round = team->round;
        order->cycle = cycle;
        order->now_ps = now_ps;
        for (size_t word = 0; word < words_of(team); word++) {
            order->words[word].due = due[word] & partition->members[word];
            order->words[word].arrivals = team->arrivals[word] & partition->members[word];
        }
        border_fill_order(&team->border, partition);
        if (partition->is_leaders)
            partition_tick(partition);
        else
            give_order(partition);
    }
}

/* Hands the network the requests of the cycle that has been started. */
static void send_requests(struct team *team)
{
    if (team->stage != CYCLE_STARTED)
        return;
    team->stage = CYCLE_SENT;
    for (unsigned place = 0; place < team->roll->count; place++) {
        const struct partition *partition = team->roll->partitions[place];
        team->waited_seconds += partition_await(partition, team->round, STAGE_SENT);
        border_send(&team->border, partition);
    }
}

/* Finishes the cycle that has been started, and puts the ticks that the next one needs on the wheel of the SMs' own
 * domain. The team may then part. */
static void finish_cycle(struct team *team)
{
    if (team->stage == CYCLE_FINISHED)
        return;
    send_requests(team);
    team->stage = CYCLE_FINISHED;
    struct partition *last = last_partition(team);
    team->waited_seconds +=
        last->is_leaders ? partition_commit(last) : partition_await(last, team->round, STAGE_COMMITTED);
    uint64_t *next_due = clock_spoke(team->plan.sm_domain, team->cycle + 1);
    for (size_t word = 0; word < words_of(team); word++) {
        for (unsigned place = 0; place < team->roll->count; place++)
            next_due[word] |= team->roll->partitions[place]->report->words[word].next_due;
        team->arrivals[word] = sms_of(team)->with_arrivals ? last->report->words[word].arrivals : 0;
    }
    if (last->report->grid_is_done && team->overlaps)
        team->stop_ps = team->now_ps;
    else if (last->report->grid_is_done)
        *team->grid_is_done = true;
    if (should_part(team))
        part(team);
}

/* The deputy's functions */

static bool before_edge(struct clock_deputy *deputy)
{
    struct team *team = team_of(deputy);
    if (team->cycle < team->plan.sm_domain->next_cycle)
        finish_cycle(team);
    return team->stop_ps == NEVER;
}

static bool take_cycle(struct clock_deputy *deputy)
{
    struct team *team = team_of(deputy);
    struct clock_domain *domain = team->plan.sm_domain;
    if (!team->is_gathered && should_gather(team))
        team->is_refused = !gather(team);
    if (!team->is_gathered)
        return false;
    /* Which cycles the partitions want is not known yet, so the driver comes to each. */
    clock_keep_cycle(domain, domain->cycle + 1);
    if (team->overlaps && team->cycle < domain->cycle)
        start_cycle(team, domain->cycle, domain->now_ps, domain->due);
    return true;
}

static uint64_t next_edge_ps(const struct team *team)
{
    return clock_edge_ps(team->plan.sm_domain, team->cycle + 1);
}

/* The time of the network's first edge after the cycle that the team has started. */
static uint64_t next_network_edge_ps(const struct team *team)
{
    struct clock_domain *network = team->plan.network_domain;
    return clock_edge_ps(network, clock_cycle_after(network, team->now_ps));
}

/* When the team may start its next cycle: just after the network's last edge before that cycle's own. Nothing can reach
 * the SMs from then on. NEVER if there is no such edge, or if the run may end before the cycle. */
static uint64_t early_start_ps(const struct team *team)
{
    struct clock_domain *network = team->plan.network_domain;
    uint64_t edge_ps = next_edge_ps(team);
    if (next_network_edge_ps(team) >= edge_ps || edge_ps >= team->limit_ps)
        return NEVER;
    uint64_t start_ps = clock_edge_ps(network, clock_cycle_after(network, edge_ps - 1) - 1) + 1;
    return start_ps < edge_ps ? start_ps : NEVER;
}

/* The requests are needed only just before the network's next edge. */
static uint64_t after_cycle(struct clock_deputy *deputy)
{
    struct team *team = team_of(deputy);
    const struct clock_domain *domain = team->plan.sm_domain;
    if (!team->overlaps) {
        start_cycle(team, domain->cycle, domain->now_ps, domain->due);
        finish_cycle(team);
        return NEVER;
    }
    uint64_t network_ps = next_network_edge_ps(team);
    return network_ps <= next_edge_ps(team) ? network_ps - 1 : NEVER;
}

/* The first call sends the requests. The second starts the next cycle early, so that the L2 and the DRAM have their
 * edges while the load-store units work. */
static uint64_t catch_up(struct clock_deputy *deputy)
{
    struct team *team = team_of(deputy);
    if (!team->is_gathered)
        return NEVER;
    if (team->stage == CYCLE_STARTED) {
        send_requests(team);
        return early_start_ps(team);
    }
    finish_cycle(team);
    uint64_t cycle = team->cycle + 1;
    if (team->is_gathered && team->stop_ps == NEVER)
        start_cycle(team, cycle, next_edge_ps(team), clock_spoke(team->plan.sm_domain, cycle));
    return NEVER;
}

struct team *team_create(const struct team_plan *plan)
{
    struct team *team = malloc(sizeof *team);
    if (!team)
        return NULL;
    *team = (struct team){.deputy = {.before_edge = before_edge,
                                     .take_cycle = take_cycle,
                                     .after_cycle = after_cycle,
                                     .catch_up = catch_up},
                          .plan = *plan,
                          .grid_is_done = plan->dispatcher->grid_is_done,
                          .stop_ps = NEVER};
    uint64_t groups = ceil_div(sms_of(team)->config->count, SM_GROUP);
    team->plan.threads = (unsigned)MIN(plan->threads, groups + 1);
    pace_init(&team->pace);
    plan->sm_domain->deputy = &team->deputy;
    return team;
}

void team_destroy(struct team *team)
{
    if (!team)
        return;
    for (unsigned worker = 0; worker < team->workers; worker++) {
        team->partitions[worker].order->cycle = NEVER;
        give_order(&team->partitions[worker]);
        pthread_join(team->threads[worker], NULL);
    }
    arena_free(&team->arena);
    free(team);
}

void team_begin_run(struct team *team, uint64_t limit_ps)
{
    team->limit_ps = limit_ps;
    team->is_refused = false;
    tell_pace(team, NULL);
    begin_window(team);
}

uint64_t team_end_run(struct team *team, uint64_t reached_ps)
{
    finish_cycle(team);
    if (team->is_gathered) {
        part(team);
        tell_pace(team, pace_note_team);
    }
    uint64_t stop_ps = team->stop_ps;
    team->stop_ps = NEVER;
    return reached_ps == NEVER ? NEVER : MIN(stop_ps, reached_ps);
}

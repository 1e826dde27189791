#include "gpu/team/partition.h"

#include "base/host/float_mode.h"
#include "base/host/host_clock.h"

void partition_init(struct partition *partition, struct arena *arena, const struct partition_roll *roll,
                    const struct clock_domain *domain)
{
    const struct sm_config *config = roll->dispatcher->sms->config;
    size_t order_bytes = sizeof(struct order) + domain->words * sizeof(uint64_t);
    size_t report_bytes = sizeof(struct report) + domain->words * sizeof(struct report_word);
    *partition = (struct partition){
        .roll = roll,
        .order = arena_lines(arena, order_bytes),
        .order_words = arena_lines(arena, domain->words * sizeof(struct order_word)),
        .report = arena_lines(arena, report_bytes),
        .replies = arena_lines(arena, config->count * config->l1.miss_queue * sizeof(struct memory_request *)),
        .requests = arena_lines(arena, config->count * sizeof(struct memory_request *)),
        .senders = arena_lines(arena, domain->words * sizeof(uint64_t)),
        .awaiting_room = arena_lines(arena, domain->words * sizeof(uint64_t)),
        .members = arena_lines(arena, domain->words * sizeof(uint64_t))};
    clock_init(&partition->clock, domain->name, domain->hertz);
    partition->clock.models = domain->models;
    clock_seal(&partition->clock, arena);
    port_init(&partition->outlet, &partition->receiver, 1, PORT_SAME_CYCLE);
}

void partition_adopt(struct partition *partition, struct clocked *model)
{
    bitset_add(partition->members, model->index);
    model->domain = &partition->clock;
}

double partition_await(const struct partition *partition, uint32_t round, enum partition_stage stage)
{
    return beacon_await(&partition->report->progress, progress_at(round, stage), partition->roll->spin_seconds);
}

static void reach_stage(struct partition *partition, enum partition_stage stage)
{
    beacon_raise(&partition->report->progress, progress_at(partition->round, stage));
}

static struct sm_array *sms_of(const struct partition *partition)
{
    return partition->roll->dispatcher->sms;
}

static bool is_last(const struct partition *partition)
{
    return partition->place + 1 == partition->roll->count;
}

/* Ticks */

/* The replies were last written by the leader's core, so all are asked for before any is read. */
static void hint_replies(const struct partition *partition)
{
    host_prefetch(partition->order_words);
    for (uint32_t i = 0; i < partition->order->reply_count; i++)
        request_host_prefetch(partition->replies[i]);
}

static void deliver_replies(const struct partition *partition)
{
    struct sm *sms = sms_of(partition)->all;
    for (uint32_t i = 0; i < partition->order->reply_count; i++) {
        struct memory_request *reply = partition->replies[i];
        port_append(&sms[reply->access.origin.sm].l1.replies, &reply->item);
    }
}

static void begin_cycle(struct partition *partition)
{
    const struct order *order = partition->order;
    struct clock_domain *clock = &partition->clock;
    for (size_t word = 0; word < clock->words; word++) {
        FOR_EACH_BIT(bit, partition->order_words[word].arrivals)
            sm_start_arrival(&sms_of(partition)->all[64 * word + bit], order->cycle - 1);
        clock_spoke(clock, order->cycle)[word] |= order->due[word];
    }
    clock->next_cycle = order->cycle;
    clock_begin_cycle(clock, order->now_ps);
}

/* The SM that is one of the clock's models, or null for the dispatcher. */
static struct sm *sm_at(const struct partition *partition, size_t index)
{
    const struct sm_array *sms = sms_of(partition);
    return index < sms->config->count ? &sms->all[index] : NULL;
}

static bool is_blocked(const struct partition *partition, size_t sm)
{
    return partition->order_words[sm / 64].blocked >> sm % 64 & 1;
}

/* Ticks an SM's load-store unit, which leaves at most one request in the outlet. */
static void tick_lsu(struct partition *partition, struct sm *sm)
{
    struct port *outlet = &partition->outlet;
    outlet->writer = &sm->clocked;
    outlet->capacity = is_blocked(partition, sm->index) ? 0 : 1;
    outlet->writer_awaits_room = false;
    sm_tick_lsu(sm, partition->clock.cycle);
    if (outlet->writer_awaits_room)
        bitset_add(partition->awaiting_room, sm->index);
}

static void find_senders(struct partition *partition)
{
    const struct clock_domain *clock = &partition->clock;
    memset(partition->senders, 0, clock->words * sizeof *partition->senders);
    FOR_EACH_MEMBER(index, clock->due, clock->words) {
        const struct sm *sm = sm_at(partition, index);
        bool is_sender = sm && sm_may_send(sm) && !is_blocked(partition, index);
        partition->senders[index / 64] |= (uint64_t)is_sender << index % 64;
    }
}

/* The leader waits for the requests, so the load-store units that may send one tick before all else. */
static void tick_senders(struct partition *partition)
{
    struct clock_domain *clock = &partition->clock;
    uint32_t request_count = 0;
    clock_start_hints(clock, sm_hint_lsu, partition->senders);
    FOR_EACH_MEMBER(index, partition->senders, clock->words) {
        struct sm *sm = sm_at(partition, index);
        hint_pipeline_step(&clock->hints, &sm->clocked);
        tick_lsu(partition, sm);
        if (partition->outlet.count)
            partition->requests[request_count++] = (struct memory_request *)port_remove_first(&partition->outlet);
    }
    partition->report->request_count = request_count;
}

static void finish_ticks(struct partition *partition)
{
    struct clock_domain *clock = &partition->clock;
    clock_start_hints(clock, sm_hint_tick, clock->due);
    FOR_EACH_MEMBER(index, clock->due, clock->words) {
        struct sm *sm = sm_at(partition, index);
        if (!sm) {
            clocked_tick(clock->models.items[index]);
            continue;
        }
        hint_pipeline_step(&clock->hints, &sm->clocked);
        if (!bitset_has(partition->senders, index))
            tick_lsu(partition, sm);
        INVARIANT(!partition->outlet.count);
        sm_tick_issue(sm, clock->cycle);
    }
}

/* The commits must see how many stores each grid has in flight. */
static void publish_holds(const struct partition *partition)
{
    const struct partition_roll *roll = partition->roll;
    for (size_t i = 0; i < roll->account_count; i++) {
        struct tally *tally = &roll->accounts[i]->tallies[partition->branch.tally];
        if (tally->holds)
            __atomic_fetch_add(&roll->accounts[i]->grid->stores_in_flight, (uint64_t)tally->holds, __ATOMIC_RELAXED);
        tally->holds = 0;
    }
}

void partition_tick(struct partition *partition)
{
    partition->round = partition->order->round;
    hint_replies(partition);
    begin_cycle(partition);
    find_senders(partition);
    deliver_replies(partition);
    tick_senders(partition);
    reach_stage(partition, STAGE_SENT);

    finish_ticks(partition);
    publish_holds(partition);
    reach_stage(partition, STAGE_TICKED);
}

/* Commits */

static bool has_commits(const struct partition *partition)
{
    for (size_t word = 0; word < partition->clock.words; word++)
        if (partition->clock.committing[word])
            return true;
    return false;
}

/* Waits until the partition may commit, and returns the seconds that this took. */
static double await_turn(const struct partition *partition)
{
    const struct partition_roll *roll = partition->roll;
    double seconds = 0;
    for (unsigned place = 0; place < roll->count; place++) {
        enum partition_stage stage = place < partition->place ? STAGE_COMMITTED : STAGE_TICKED;
        seconds += partition_await(roll->partitions[place], partition->round, stage);
    }
    return seconds;
}

static bool some_grid_is_done(const struct partition_roll *roll)
{
    for (size_t i = 0; i < roll->account_count; i++)
        if (grid_is_done(roll->accounts[i]->grid))
            return true;
    return false;
}

/* Reports the SMs that the dispatcher has given CTAs. A worker starts its own at once, as it would otherwise be idle.
 * The leader leaves its own until the workers have their next orders. */
static void report_arrivals(struct partition *partition)
{
    struct sm_array *sms = sms_of(partition);
    for (size_t word = 0; word < partition->clock.words; word++) {
        uint64_t started = partition->is_leaders ? 0 : sms->with_arrivals[word] & partition->members[word];
        FOR_EACH_BIT(bit, started)
            sm_start_arrival(&sms->all[64 * word + bit], partition->clock.cycle);
        partition->report->words[word].arrivals = sms->with_arrivals[word] & ~started;
        sms->with_arrivals[word] = 0;
    }
}

/* The stage `committed`, but for raising the beacon. */
static double commit(struct partition *partition)
{
    struct clock_domain *clock = &partition->clock;
    struct report *report = partition->report;
    double waited_seconds = has_commits(partition) || is_last(partition) ? await_turn(partition) : 0;
    clock_end_cycle(clock);
    if (is_last(partition) && sms_of(partition)->with_arrivals)
        report_arrivals(partition);
    report->grid_is_done = is_last(partition) && some_grid_is_done(partition->roll);
    for (size_t word = 0; word < clock->words; word++) {
        report->words[word].next_due = clock_spoke(clock, clock->cycle + 1)[word];
        report->words[word].awaiting_room = partition->awaiting_room[word];
        partition->awaiting_room[word] = 0;
    }
    return waited_seconds;
}

double partition_commit(struct partition *partition)
{
    double waited_seconds = commit(partition);
    reach_stage(partition, STAGE_COMMITTED);
    return waited_seconds;
}

/* Workers */

void *partition_work(void *argument)
{
    struct partition *partition = argument;
    struct float_mode mode;
    float_mode_enter(&mode);
    for (uint32_t orders = 1;; orders++) {
        beacon_await(&partition->order->given, orders, partition->roll->spin_seconds);
        if (partition->order->cycle == NEVER)
            return NULL;
        double start_seconds = host_seconds();
        partition_tick(partition);
        double waited_seconds = commit(partition);
        partition->busy_seconds += host_seconds() - start_seconds - waited_seconds;
        reach_stage(partition, STAGE_COMMITTED);
    }
}

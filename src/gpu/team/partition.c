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

/* Ticks an SM's load-store unit, which sends at most one request. Returns whether the SM has had to wait for room. */
static bool tick_lsu(struct partition *partition, struct sm *sm, bool is_blocked, uint32_t *request_count)
{
    struct port *outlet = &partition->outlet;
    outlet->writer = &sm->clocked;
    outlet->capacity = is_blocked ? 0 : 1;
    outlet->writer_awaits_room = false;
    sm_tick_lsu(sm, partition->clock.cycle);
    if (outlet->count) {
        partition->requests[*request_count] = (struct memory_request *)port_remove_first(outlet);
        ++*request_count;
    }
    return outlet->writer_awaits_room;
}

static void tick_lsus(struct partition *partition)
{
    struct clock_domain *clock = &partition->clock;
    const struct sm_array *sms = sms_of(partition);
    uint32_t request_count = 0;
    sms_prepare_lsu_ticks(clock);
    for (size_t word = 0; word < clock->words; word++) {
        uint64_t blocked = partition->order_words[word].blocked;
        uint64_t awaiting_room = 0;
        FOR_EACH_BIT(bit, clock->due[word]) {
            size_t index = 64 * word + bit;
            if (index >= sms->config->count)
                break;
            bool awaits_room = tick_lsu(partition, &sms->all[index], blocked >> bit & 1, &request_count);
            awaiting_room |= (uint64_t)awaits_room << bit;
        }
        partition->report->words[word].awaiting_room = awaiting_room;
    }
    partition->report->request_count = request_count;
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
    deliver_replies(partition);
    tick_lsus(partition);
    reach_stage(partition, STAGE_SENT);

    sms_tick_issue(&partition->clock);
    struct clocked *dispatcher = &partition->roll->dispatcher->clocked;
    if (is_last(partition) && bitset_has(partition->clock.due, dispatcher->index))
        dispatcher->tick(dispatcher, partition->clock.cycle);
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
    for (size_t word = 0; word < clock->words; word++)
        report->words[word].next_due = clock_spoke(clock, clock->cycle + 1)[word];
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

#include "gpu/memory/dram.h"

void dram_queue_add(struct dram_queue *queue, struct dram_request *request)
{
    request->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = request;
    queue->last = request;
}

struct dram_request *dram_queue_take(struct dram_queue *queue)
{
    struct dram_request *request = queue->first;
    if (request)
        queue->first = request->next;
    return request;
}

static void dram_queue_remove(struct dram_queue *queue, const struct dram_request *request)
{
    struct dram_request **link = &queue->first, *before = NULL;
    for (; *link != request; link = &before->next)
        before = *link;
    *link = request->next;
    if (queue->last == request)
        queue->last = before;
}

void dram_post(struct dram_inbox *inbox, struct dram_request *request, uint64_t now_ps)
{
    request->sent_ps = now_ps;
    dram_queue_add(&inbox->queue, request);
    clocked_wake_after(inbox->reader, now_ps);
}

struct dram_request *dram_collect(struct dram_inbox *inbox)
{
    bool visible = inbox->queue.first && inbox->queue.first->sent_ps < inbox->reader->domain->now_ps;
    return visible ? dram_queue_take(&inbox->queue) : NULL;
}

/* A write is often performed after its kernel has ended, when that kernel's counters are final. So each write counts
 * the row hit or miss of an earlier one in place of its own. */
static void count_earlier_write(struct dram_controller *controller, struct counters *counters)
{
    if (controller->uncounted_row_misses > controller->uncounted_row_hits) {
        controller->uncounted_row_misses--;
        counters->dram_row_misses++;
    } else if (controller->uncounted_row_hits) {
        controller->uncounted_row_hits--;
        counters->dram_row_hits++;
    }
}

void dram_submit(struct dram_controller *controller, struct dram_request *request, uint64_t now_ps)
{
    if (request->is_write) {
        count_earlier_write(controller, request->counters);
        request->counters = NULL;
    }
    dram_post(&controller->inbox, request, now_ps);
}

void dram_count_wait(const struct dram_controller *controller, const struct dram_request *read)
{
    int64_t waited_ps = (int64_t)(controller->clocked.domain->now_ps - read->sent_ps);
    read->counters->dram_wait_cycles += (uint64_t)(int64_t)((double)waited_ps * controller->cycles_per_ps);
}

/* Each channel starts at a place of its own, so that a stream does not open rows, or meet a refresh, in all at once. */
uint32_t dram_locate(const struct dram_config *config, const struct mapping *mapping, struct dram_request *request)
{
    uint64_t address = request->line * LINE_BYTES, block = address / config->interleave_bytes;
    uint32_t channel = mapping->bin(block, (uint32_t)config->channels);
    uint64_t start = mapping == &linear_mapping ? 0 : scramble(channel) >> 48;
    uint64_t in_channel =
        (start + block / config->channels) * config->interleave_bytes + address % config->interleave_bytes;
    uint64_t row_number = in_channel / config->row_bytes;
    request->bank = (uint8_t)mapping->bin(row_number, (uint32_t)config->banks);
    request->row = row_number / config->banks;
    return channel;
}

static struct dram_choice describe(const struct dram_bank *bank, const struct dram_request *request)
{
    return (struct dram_choice){request->arrival, request->bank, bank->is_open && bank->open_row == request->row,
                                request->is_write};
}

static bool goes_before(const struct dram_controller *controller, struct dram_choice a, struct dram_choice b)
{
    const struct dram_scheduler *scheduler = controller->policies->dram_scheduler;
    return scheduler->goes_before(scheduler, a, b);
}

static void consider(const struct dram_controller *controller, struct dram_bank *bank, struct dram_request *request)
{
    if (!bank->choice || goes_before(controller, describe(bank, request), describe(bank, bank->choice)))
        bank->choice = request;
}

/* By a later request, at its best. */
static bool could_be_overtaken(const struct dram_controller *controller, const struct dram_bank *bank)
{
    struct dram_choice later = {bank->choice->arrival + 1, .row_is_open = bank->is_open};
    return controller->policies->dram_scheduler->plugin || goes_before(controller, later, describe(bank, bank->choice));
}

static void choose_again(struct dram_controller *controller, struct dram_bank *bank)
{
    bank->choice = NULL;
    for (struct dram_request *request = bank->waiting.first; request; request = request->next) {
        consider(controller, bank, request);
        if (!could_be_overtaken(controller, bank))
            break;
    }
    if (!bank->choice)
        controller->busy_banks &= ~bit_at((uint64_t)(bank - controller->banks));
}

static void enqueue(struct dram_controller *controller, struct dram_request *request)
{
    struct dram_bank *bank = &controller->banks[request->bank];
    request->arrival = controller->arrivals++;
    request->opened_row = false;
    request->unsent_sectors = request->sectors;
    dram_queue_add(&bank->waiting, request);
    consider(controller, bank, request);
    controller->busy_banks |= bit_at(request->bank);
}

/* Turning the bus round is slow, so writes are acknowledged at once, and wait until there is a batch of them. */
static void buffer_write(struct dram_controller *controller, struct dram_request *write)
{
    struct dram_request *copy = pool_take(&controller->write_buffer);
    *copy = *write;
    dram_queue_add(&controller->batch, copy);
    dram_queue_add(&controller->done, write);
    clocked_request_commit(&controller->clocked);
    if (++controller->batched < controller->config->write_batch)
        return;
    while ((copy = dram_queue_take(&controller->batch)))
        enqueue(controller, copy);
    controller->draining += controller->batched;
    controller->batched = 0;
}

static bool goes_to_buffer(const struct dram_controller *controller, const struct dram_request *request)
{
    return request->is_write && controller->config->write_batch;
}

static bool can_admit(const struct dram_controller *controller)
{
    const struct dram_request *next = controller->inbox.queue.first;
    return next && (goes_to_buffer(controller, next) ? controller->write_buffer.left
                                                     : controller->draining <= controller->config->write_tail &&
                                                           controller->queued < controller->config->queue);
}

static void admit(struct dram_controller *controller)
{
    for (struct dram_request *request; can_admit(controller) && (request = dram_collect(&controller->inbox));) {
        controller->queued += !goes_to_buffer(controller, request);
        (goes_to_buffer(controller, request) ? buffer_write : enqueue)(controller, request);
    }
}

static bool needs_column_command(const struct dram_bank *bank)
{
    return bank->is_open && bank->open_row == bank->choice->row;
}

/* When the command that the bank's choice needs next may issue. */
static uint64_t earliest_command(const struct dram_controller *controller, const struct dram_bank *bank)
{
    const struct dram_limits *channel = &controller->limits, *group = bank->group;
    if (!bank->is_open)
        return MAX(bank->next_activate, MAX(channel->next_activate, group->next_activate));
    if (bank->open_row != bank->choice->row)
        return bank->next_precharge;
    return MAX(bank->next_access, bank->choice->is_write ? MAX(channel->next_write, group->next_write)
                                                         : MAX(channel->next_read, group->next_read));
}

uint64_t dram_burst_cycles(const struct dram_config *config, unsigned sectors)
{
    return ceil_div((uint64_t)count_bits(sectors) * SECTOR_BYTES, config->width_bytes);
}

static void note(struct dram_controller *controller, const struct dram_bank *bank, struct dram_command command)
{
    command.bank = (uint32_t)(bank - controller->banks);
    if (controller->observe)
        controller->observe(controller, command);
}

static void finish_request(struct dram_controller *controller, struct dram_bank *bank, uint64_t cycle)
{
    struct dram_request *request = bank->choice;
    if (request->is_write) {
        ++*(request->opened_row ? &controller->uncounted_row_misses : &controller->uncounted_row_hits);
    } else {
        ++*(request->opened_row ? &request->counters->dram_row_misses : &request->counters->dram_row_hits);
        dram_count_wait(controller, request);
    }
    dram_queue_remove(&bank->waiting, request);
    if (goes_to_buffer(controller, request)) {
        controller->draining--;
        pool_return(&controller->write_buffer, request);
    } else {
        controller->queued--;
        delay_line_write(&controller->returning, cycle, 0, request, 0);
    }
    choose_again(controller, bank);
}

/* One command moves the sectors of one burst. */
static void read_or_write(struct dram_controller *controller, struct dram_bank *bank, uint64_t cycle)
{
    const struct dram_config *config = controller->config;
    struct dram_request *request = bank->choice;
    unsigned per_burst = (unsigned)(config->burst_bytes / SECTOR_BYTES);
    uint8_t sectors =
        request->unsent_sectors & (uint8_t)low_bits((lowest_bit(request->unsent_sectors) | (per_burst - 1)) + 1);
    uint64_t burst = dram_burst_cycles(config, sectors);
    uint64_t data_end = cycle + burst + (request->is_write ? config->timing.cwl : config->timing.cl);
    uint64_t bus_free = data_end + (request->is_write ? 0 : config->timing.rtw);
    controller->limits.next_write = MAX(cycle + burst, bus_free - MIN(bus_free, config->timing.cwl));
    controller->limits.next_read = request->is_write ? data_end + config->timing.wtr : cycle + burst;
    bank->group->next_write = cycle + config->timing.ccd_l;
    bank->group->next_read = MAX(cycle + config->timing.ccd_l, request->is_write ? data_end + config->timing.wtr_l : 0);
    uint64_t recovered = request->is_write ? data_end + config->timing.wr : cycle + burst - 1 + config->timing.rtp;
    bank->next_precharge = MAX(bank->next_precharge, recovered);
    note(controller, bank,
         (struct dram_command){request->is_write ? DRAM_WRITE : DRAM_READ, cycle, .request = request, sectors});
    if (!(request->unsent_sectors &= (uint8_t)~sectors))
        finish_request(controller, bank, cycle + burst);
}

static void activate(struct dram_controller *controller, struct dram_bank *bank, uint64_t cycle)
{
    const struct dram_config *config = controller->config;
    bank->is_open = bank->choice->opened_row = true;
    bank->open_row = bank->choice->row;
    bank->next_access = cycle + config->timing.rcd;
    bank->next_precharge = cycle + config->timing.ras;
    bank->group->next_activate = cycle + config->timing.rrd_l;
    controller->window_ends[controller->activates++ % COUNT_OF(controller->window_ends)] = cycle + config->timing.faw;
    controller->limits.next_activate = MAX(
        cycle + config->timing.rrd, controller->window_ends[controller->activates % COUNT_OF(controller->window_ends)]);
    note(controller, bank, (struct dram_command){DRAM_ACTIVATE, cycle, .request = bank->choice});
}

static void precharge(struct dram_controller *controller, struct dram_bank *bank, uint64_t cycle,
                      const struct dram_request *cause)
{
    bank->is_open = false;
    bank->next_activate = cycle + controller->config->timing.rp;
    note(controller, bank, (struct dram_command){DRAM_PRECHARGE, cycle, .request = cause});
}

static void issue_command(struct dram_controller *controller, struct dram_bank *bank, uint64_t cycle)
{
    if (!bank->is_open)
        activate(controller, bank, cycle);
    else if (bank->open_row != bank->choice->row)
        precharge(controller, bank, cycle, bank->choice);
    else
        read_or_write(controller, bank, cycle);
}

/* Issues at most one command on each bus. Returns the next cycle in which there may be another. */
static uint64_t schedule(struct dram_controller *controller, uint64_t cycle)
{
    struct dram_bank *best[2] = {NULL, NULL};
    uint64_t next = NEVER;
    FOR_EACH_BIT(index, controller->busy_banks) {
        struct dram_bank *bank = &controller->banks[index];
        uint64_t earliest = earliest_command(controller, bank);
        next = MIN(next, earliest);
        if (earliest > cycle)
            continue;
        struct dram_bank **rival = &best[controller->config->has_row_bus && !needs_column_command(bank)];
        if (!*rival || goes_before(controller, describe(bank, bank->choice), describe(*rival, (*rival)->choice)))
            *rival = bank;
    }
    for (size_t bus = 0; bus < COUNT_OF(best); bus++)
        if (best[bus])
            issue_command(controller, best[bus], cycle);
    return next;
}

/* Nothing has been issued since it fell due, so all its times are known: the banks close as soon as they may. */
static void refresh(struct dram_controller *controller, struct dram_bank *first, struct dram_bank *end, uint64_t due)
{
    uint64_t start = due;
    for (struct dram_bank *bank = first; bank < end; bank++) {
        if (bank->is_open)
            precharge(controller, bank, MAX(due, bank->next_precharge), NULL);
        start = MAX(start, bank->next_activate);
    }
    for (struct dram_bank *bank = first; bank < end; bank++) {
        bank->next_activate = start + controller->config->timing.rfc;
        note(controller, bank, (struct dram_command){DRAM_REFRESH, start});
    }
}

/* A channel sleeps through refreshes, and works out the last two rounds of them when it wakes. */
static void catch_up_on_refresh(struct dram_controller *controller, uint64_t cycle)
{
    const struct dram_config *config = controller->config;
    uint64_t turns = config->refreshes_by_bank ? config->banks : 1, each = config->banks / turns;
    uint64_t start = controller->refresh_start_cycle, rounds = (cycle - start) / config->timing.refi;
    controller->refreshes = MAX(controller->refreshes, (rounds - MIN(rounds, 2)) * turns);
    for (; (controller->next_refresh = start + (controller->refreshes + 1) * config->timing.refi / turns) <= cycle;
         controller->refreshes++) {
        struct dram_bank *first = &controller->banks[controller->refreshes % turns];
        refresh(controller, first, first + each, controller->next_refresh);
    }
}

void dram_restart(struct dram_controller *controller, uint64_t cycle)
{
    const struct dram_config *config = controller->config;
    /* A card's refresh may be in any phase. Part of the way into a round, the banks that a kernel meets first, which
     * are also the first of a round, have just been done. */
    controller->refresh_start_cycle = cycle - MIN(cycle, config->timing.refi * 3 / 8);
    controller->refreshes = 0;
    controller->next_refresh = config->timing.refi ? 0 : NEVER;
    for (struct dram_bank *bank = controller->banks; bank < controller->banks + config->banks; bank++)
        bank->is_open = false;
}

static void tick(struct clocked *clocked, uint64_t cycle)
{
    struct dram_controller *controller = (struct dram_controller *)clocked;
    for (struct delayed returned; delay_line_read(&controller->returning, cycle, &returned);) {
        dram_queue_add(&controller->done, returned.item);
        clocked_request_commit(clocked);
    }
    if (cycle >= controller->next_refresh)
        catch_up_on_refresh(controller, cycle);
    admit(controller);
    uint64_t next = schedule(controller, cycle);
    clocked_wake_at(clocked, MIN(next, delay_line_next_cycle(&controller->returning)));
}

static void commit(struct clocked *clocked, uint64_t cycle)
{
    (void)cycle;
    struct dram_controller *controller = (struct dram_controller *)clocked;
    for (struct dram_request *request; (request = dram_queue_take(&controller->done));)
        dram_post(request->reply_to, request, clocked->domain->now_ps);
}

void dram_init(struct dram_controller *controller, struct arena *arena, const struct dram_config *config,
               const struct policies *policies)
{
    *controller = (struct dram_controller){.clocked = {.kind = "memory_controller", .tick = tick, .commit = commit},
                                           .config = config,
                                           .policies = policies,
                                           .inbox.reader = &controller->clocked,
                                           .cycles_per_ps = (double)config->hertz / PS_PER_SECOND,
                                           .banks = ARENA_NEW(arena, struct dram_bank, config->banks)};
    struct dram_limits *groups = ARENA_NEW(arena, struct dram_limits, config->bank_groups);
    for (uint64_t bank = 0; bank < config->banks; bank++)
        controller->banks[bank].group = &groups[bank % config->bank_groups];
    pool_init(&controller->write_buffer, arena, 2 * config->write_batch, sizeof(struct dram_request));
    controller->next_refresh = config->timing.refi ? 0 : NEVER;
    uint64_t delay = config->timing.cl + config->latency_cycles;
    delay_line_init(&controller->returning, arena, 1, delay, delay + 2);
}

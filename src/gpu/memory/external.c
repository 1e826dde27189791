#include "gpu/memory/external.h"

static bool has_room(const struct dram_controller *controller)
{
    return controller->queued < controller->config->queue;
}

/* Reads and writes share the channel, so `next_read` stands for both. */
static void tick(struct clocked *clocked, uint64_t cycle)
{
    struct dram_controller *controller = (struct dram_controller *)clocked;
    struct dram_request *request =
        has_room(controller) && cycle >= controller->limits.next_read ? dram_collect(&controller->inbox) : NULL;
    if (request) {
        if (!request->is_write)
            dram_count_wait(controller, request);
        request->controller = controller;
        request->unsent_sectors = request->sectors;
        controller->queued++;
        controller->limits.next_read = cycle + dram_burst_cycles(controller->config, request->sectors);
        dram_queue_add(&controller->done, request);
        clocked_request_commit(clocked);
    }
    if (has_room(controller) && controller->inbox.queue.first)
        clocked_wake_at(clocked, controller->limits.next_read);
}

static void commit(struct clocked *clocked, uint64_t cycle)
{
    (void)cycle;
    struct dram_controller *controller = (struct dram_controller *)clocked;
    dram_queue_add(&controller->external->leaving, dram_queue_take(&controller->done));
}

void external_attach(struct external_memory *external, struct dram_controller *controller)
{
    controller->external = external;
    controller->clocked.tick = tick;
    controller->clocked.commit = commit;
}

bool external_take_burst(struct external_memory *external, struct external_burst *burst)
{
    struct dram_request *request = external->leaving.first;
    if (!request)
        return false;
    const struct dram_config *config = request->controller->config;
    unsigned first = lowest_bit(request->unsent_sectors);
    unsigned count = lowest_bit(~((uint64_t)request->unsent_sectors >> first));
    /* Threads' local memory has addresses beyond the end, and no data there, so it borrows others' for their time. */
    uint64_t line = request->line % (config->size_bytes / LINE_BYTES);
    *burst =
        (struct external_burst){request, config->base + line * LINE_BYTES + first * SECTOR_BYTES, count * SECTOR_BYTES};
    request->bursts_left++;
    if (!(request->unsent_sectors &= (uint8_t)~low_bits(first + count)))
        dram_queue_take(&external->leaving);
    return true;
}

void external_answer(struct dram_request *request, uint64_t now_ps)
{
    struct dram_controller *controller = request->controller;
    if (--request->bursts_left || request->unsent_sectors)
        return;
    controller->queued--;
    if (controller->inbox.queue.first)
        clocked_wake_after(&controller->clocked, now_ps);
    dram_post(request->reply_to, request, now_ps);
}

/* Listeners on memory, and the homes and rights of pages. The memory layer stands alone here, with no device. */
#include "device/memory/mappings.h"
#include "device/memory/transfer/transfer.h"
#include "support/test.h"

#include <string.h>

enum { DRAM_PAGES = 16, BUFFER_BYTES = 4096 };

/* A listener that keeps what it is told. */
struct recorder {
    struct memory_listener listener;
    int processes, allocations, frames;
    struct stretch last_access;
    struct memory_write last_write;
    bool takes_transfers;

    /* A second copy of one buffer, which it keeps up to date from `on_write` alone. */
    uint64_t buffer;
    uint8_t copy[BUFFER_BYTES];
};

struct bench {
    struct physical_memory physical;
    struct memory memory;
    struct recorder first, second;
};

static struct recorder *recorder_of(struct memory_listener *listener)
{
    return CONTAINER_OF(listener, struct recorder, listener);
}

static void on_create(struct memory_listener *listener, struct memory *memory, struct memory_layout *layout)
{
    (void)layout;
    recorder_of(listener)->processes++;
    *memory_listener_state(memory, listener) = listener;
}

static void on_destroy(struct memory_listener *listener, struct memory *memory)
{
    recorder_of(listener)->processes--;
    CHECK(*memory_listener_state(memory, listener) == listener);
}

static void on_allocate(struct memory_listener *listener, struct memory *memory, const struct range *allocation)
{
    recorder_of(listener)->allocations++;
    CHECK(memory_find(memory, allocation->start) == allocation);
}

static void on_free(struct memory_listener *listener, struct memory *memory, const struct range *allocation)
{
    recorder_of(listener)->allocations--;
    CHECK(memory_find(memory, allocation->start) == allocation);
}

static void on_frame_change(struct memory_listener *listener, uint32_t frame, uint8_t *host)
{
    (void)frame;
    recorder_of(listener)->frames += host ? 1 : -1;
}

static void before_host_access(struct memory_listener *listener, struct memory *memory, struct stretch bytes)
{
    (void)memory;
    recorder_of(listener)->last_access = bytes;
}

static bool perform_transfer(struct memory_listener *listener, struct memory *memory,
                             const struct memory_transfer *transfer)
{
    (void)memory, (void)transfer;
    return recorder_of(listener)->takes_transfers;
}

static void on_write(struct memory_listener *listener, struct memory *memory, const struct memory_write *write)
{
    struct recorder *recorder = recorder_of(listener);
    recorder->last_write = *write;
    uint64_t offset = write->target.start - recorder->buffer;
    if (offset < BUFFER_BYTES)
        memcpy(recorder->copy + offset, memory_locate(memory, write->target.start, write->target.bytes),
               write->target.bytes);
}

static struct bench *bench_open(void)
{
    struct bench *bench = test_alloc(sizeof *bench);
    struct memory_listener listener = {.on_create = on_create,
                                       .on_destroy = on_destroy,
                                       .on_allocate = on_allocate,
                                       .on_free = on_free,
                                       .on_frame_change = on_frame_change,
                                       .before_host_access = before_host_access,
                                       .perform_transfer = perform_transfer,
                                       .on_write = on_write};
    bench->first = (struct recorder){.listener = listener};
    bench->second = (struct recorder){.listener = listener};
    physical_memory_init(&bench->physical, DRAM_PAGES * PAGE_BYTES);
    physical_memory_add_listener(&bench->physical, &bench->first.listener);
    physical_memory_add_listener(&bench->physical, &bench->second.listener);
    struct error error;
    CHECK_THAT(memory_init(&bench->memory, &bench->physical, usual_layout(DRAM_PAGES * PAGE_BYTES), &error), "%s",
               error.message);
    return bench;
}

static void bench_close(struct bench *bench)
{
    memory_destroy(&bench->memory);
    CHECK_EQ(bench->physical.device_pages_left, DRAM_PAGES);
    CHECK(bench->first.processes == 0 && bench->second.processes == 0);
    physical_memory_destroy(&bench->physical);
}

static void perform(struct bench *bench, struct copy_command shape, bool is_fill)
{
    struct memory_transfer transfer;
    CHECK(transfer_prepare(&transfer, &bench->memory, &shape, is_fill, (struct text){0}));
    CHECK(transfer_perform(&transfer, &bench->memory));
}

TEST(memory_listeners, all_hear_of_allocations_frames_and_frees_but_not_of_a_refusal)
{
    struct bench *bench = bench_open();
    CHECK_EQ(bench->second.processes, 1);
    struct range *allocation = memory_allocate(&bench->memory, 3 * PAGE_BYTES, 1, MEMORY_DEVICE);
    CHECK(!memory_allocate(&bench->memory, DRAM_PAGES * PAGE_BYTES, 1, MEMORY_DEVICE));
    CHECK(bench->first.allocations == 1 && bench->second.allocations == 1);
    CHECK(bench->first.frames == 3 && bench->second.frames == 3);
    memory_free(&bench->memory, allocation);
    CHECK(bench->second.allocations == 0 && bench->second.frames == 0);
    bench_close(bench);
}

TEST(memory_listeners, hear_of_the_hosts_accesses)
{
    struct bench *bench = bench_open();
    uint64_t start = memory_allocate(&bench->memory, BUFFER_BYTES, 1, MEMORY_DEVICE)->start;
    CHECK(memory_locate(&bench->memory, start, 8));
    CHECK_EQ(bench->second.last_access.bytes, 0);
    CHECK(memory_view(&bench->memory, start + 16, 8));
    CHECK(bench->second.last_access.start == start + 16 && bench->second.last_access.bytes == 8);
    memory_note_host_write(&bench->memory, start + 16, 8);
    CHECK(bench->second.last_write.target.start == start + 16 && !bench->second.last_write.is_transfer);
    bench_close(bench);
}

TEST(memory_listeners, hear_of_every_byte_that_random_copies_and_fills_write)
{
    struct bench *bench = bench_open();
    uint64_t source = memory_allocate(&bench->memory, BUFFER_BYTES, 1, MEMORY_PINNED)->start;
    uint64_t target = memory_allocate(&bench->memory, BUFFER_BYTES, 1, MEMORY_DEVICE)->start;
    uint8_t *source_bytes = memory_view(&bench->memory, source, BUFFER_BYTES);
    for (size_t i = 0; i < BUFFER_BYTES; i++)
        source_bytes[i] = (uint8_t)test_random();
    bench->second.buffer = target;
    for (int round = 0; round < 500; round++) {
        bool is_fill = test_random() % 2;
        struct copy_command shape = {.to = target + test_random() % 1024,
                                     .from = is_fill ? test_random() % 4 : source + test_random() % 1024,
                                     .row_bytes = 1 + test_random() % 64,
                                     .rows = 1 + test_random() % 8,
                                     .further_slices = test_random() % 3,
                                     .to_slice_pitch = 1000,
                                     .from_slice_pitch = 900};
        shape.to_pitch = shape.row_bytes + test_random() % 3;
        shape.from_pitch = shape.row_bytes + test_random() % 3;
        perform(bench, shape, is_fill);
        CHECK(bench->second.last_write.is_transfer && is_fill == !bench->second.last_write.source);
        CHECK(memcmp(bench->second.copy, memory_locate(&bench->memory, target, BUFFER_BYTES), BUFFER_BYTES) == 0);
    }
    bench_close(bench);
}

TEST(memory_listeners, may_perform_a_transfer_in_the_memorys_place)
{
    struct bench *bench = bench_open();
    uint64_t target = memory_allocate(&bench->memory, BUFFER_BYTES, 1, MEMORY_DEVICE)->start;
    bench->second.takes_transfers = true;
    perform(bench, (struct copy_command){.to = target, .from = 7, .row_bytes = 4, .rows = 1}, true);
    CHECK_EQ(*memory_locate(&bench->memory, target, 1), 0);
    CHECK_EQ(bench->first.last_write.target.bytes, 0);
    bench_close(bench);
}

TEST(pages, have_a_home_that_decides_whether_they_use_the_gpus_dram)
{
    struct bench *bench = bench_open();
    struct memory *memory = &bench->memory;
    uint64_t pinned = memory_allocate(memory, PAGE_BYTES, 1, MEMORY_PINNED)->start;
    CHECK_EQ(page_home(memory, page_of_address(memory, pinned)), PAGE_HOME_HOST);
    CHECK_EQ(bench->physical.device_pages_left, DRAM_PAGES);
    uint64_t device = memory_allocate(memory, PAGE_BYTES, 1, MEMORY_DEVICE)->start;
    CHECK_EQ(page_home(memory, page_of_address(memory, device)), PAGE_HOME_GPU);
    CHECK_EQ(bench->physical.device_pages_left, DRAM_PAGES - 1);
    bench_close(bench);
}

TEST(pages, have_rights_that_transfers_obey)
{
    struct bench *bench = bench_open();
    struct memory *memory = &bench->memory;
    struct stretch backing = {.start = memory_allocate(memory, PAGE_BYTES, 1, MEMORY_BACKING)->start,
                              .bytes = PAGE_BYTES};
    struct stretch reserved = {.start = memory_allocate(memory, PAGE_BYTES, 1, MEMORY_RESERVED)->start,
                               .bytes = PAGE_BYTES};
    uint64_t page = page_of_address(memory, reserved.start);
    struct copy_command fill = {.to = reserved.start, .row_bytes = 4, .rows = 1};
    struct memory_transfer transfer;
    CHECK_EQ(page_rights(memory, page), PAGE_RIGHTS_NONE);
    CHECK_EQ(mappings_move(memory, reserved.start, backing), STATUS_OK);
    CHECK_EQ(page_rights(memory, page), PAGE_RIGHTS_READ_WRITE);
    CHECK(transfer_prepare(&transfer, memory, &fill, true, (struct text){0}));
    CHECK_EQ(mappings_protect(memory, reserved, true), STATUS_OK);
    CHECK_EQ(page_rights(memory, page), PAGE_RIGHTS_READ);
    CHECK(!transfer_prepare(&transfer, memory, &fill, true, (struct text){0}));
    bench_close(bench);
}

#include "device/memory/allocator/allocator.h"
#include "support/rig.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

TEST(ranges, random_use_never_overlaps_and_gives_everything_back)
{
    enum { UNITS = 4096, GRANULE = 16, START = 1 << 20 };
    static bool taken[UNITS];
    struct range *held[64] = {0};
    struct ranges ranges;
    CHECK(ranges_init(&ranges, START, UNITS * GRANULE, GRANULE));
    for (int step = 0; step < 20000 + 64; step++) {
        struct range **place = &held[step < 20000 ? test_random() % 64 : (uint64_t)step % 64], *range = *place;
        uint64_t align = bit_at(test_random() % 10), bytes = 1 + test_random() % 1500;
        bool frees = range;
        if (!frees && (step >= 20000 || !(range = *place = ranges_take(&ranges, bytes, align, false))))
            continue;
        CHECK(frees || (range->start % align == 0 && range->bytes >= bytes));
        CHECK(ranges_find(&ranges, range->start + range->bytes - 1) == range);
        for (uint64_t unit = (range->start - START) / GRANULE; unit < (range->start + range->bytes - START) / GRANULE;
             unit++) {
            CHECK(taken[unit] == frees);
            taken[unit] = !frees;
        }
        if (frees) {
            ranges_give_back(&ranges, range);
            *place = NULL;
        }
    }
    CHECK(ranges_take(&ranges, UNITS * GRANULE, 1, false));
    ranges_destroy(&ranges);
}

TEST(memory, runs_out_at_the_gpus_size_and_comes_back_when_freed)
{
    struct rig *rig = rig_open(SMALL_GPU, FUNCTIONAL);
    uint64_t most = rig_buffer(rig, 1000 * MIB).address;
    CHECK_EQ(rig_call(rig, (struct command){COMMAND_MEMORY_INFO}), 24 * MIB);
    CHECK(!direct_allocate(&rig->direct, MEMORY_DEVICE, NULL, 25 * MIB));
    CHECK_EQ(rig->direct.reply.status, STATUS_OUT_OF_MEMORY);
    rig_call(rig, (struct command){COMMAND_FREE, .memory = {most, 0, MEMORY_DEVICE}});
    CHECK(!direct_view(&rig->direct, most));
    CHECK(rig_buffer(rig, GIB).address);
}

TEST(memory, without_pages_keeps_its_addresses_and_takes_none_of_the_gpus)
{
    struct rig *rig = rig_open(SMALL_GPU, FUNCTIONAL);
    struct command allocate = {COMMAND_ALLOCATE, COMMAND_UNBACKED, .memory = {0, 600 * MIB, MEMORY_DEVICE}};
    uint64_t first = rig_call(rig, allocate), second = rig_call(rig, allocate);
    struct command back_second = {COMMAND_SET_BACKED, .memory = {.address = second, .flags = true}};
    CHECK_EQ(rig_call(rig, (struct command){COMMAND_MEMORY_INFO}), GIB);
    rig_call(rig, (struct command){COMMAND_SET_BACKED, .memory = {.address = first, .flags = true}});
    CHECK_EQ(direct_call(&rig->direct, back_second, NULL), STATUS_OUT_OF_MEMORY);
    rig_call(rig, (struct command){COMMAND_SET_BACKED, .memory.address = first});
    rig_call(rig, back_second);
    CHECK(!direct_view(&rig->direct, first) && direct_view(&rig->direct, second));
}

/* The host's pages, among these, that have memory. */
static size_t resident_pages(void *start, size_t bytes)
{
    size_t count = bytes / (size_t)getpagesize(), resident = 0;
    unsigned char *flags = test_alloc(count);
    CHECK(mincore(start, bytes, flags) == 0);
    for (size_t i = 0; i < count; i++)
        resident += flags[i] & 1;
    return resident;
}

TEST(memory, is_cleared_only_where_it_was_touched)
{
    static const enum memory_kind kinds[] = {MEMORY_DEVICE, MEMORY_MANAGED};
    enum { BYTES = 512 << 20, MARKS = 8 };
    struct rig *rig = rig_open(SMALL_GPU, FUNCTIONAL);
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
        uint64_t address = direct_allocate(&rig->direct, kinds[kind], NULL, BYTES), marks[MARKS] = {1, BYTES - 2};
        uint8_t *bytes = direct_view(&rig->direct, address);
        for (size_t i = 2; i < MARKS; i++)
            marks[i] = 1 + test_random() % (BYTES - 2);
        for (size_t i = 0; i < MARKS; i++)
            bytes[marks[i]] = 1;
        bytes[0] = bytes[BYTES - 1] = 9;
        rig_call(rig, (struct command){COMMAND_FILL, COMMAND_WAITS,
                                       .copy = {.to = address + 1, .row_bytes = BYTES - 2, .rows = 1}});
        CHECK_BETWEEN(resident_pages(bytes, BYTES) * (size_t)getpagesize(), 1, MARKS * PAGE_BYTES);
        for (size_t i = 0; i < MARKS; i++)
            CHECK_EQ(bytes[marks[i]], 0);
        CHECK(bytes[0] == 9 && bytes[BYTES - 1] == 9);
    }
}

/* Maps a page that holds sevens, for reading only. */
static uint64_t map_read_only(struct rig *rig)
{
    uint64_t address = rig_call(rig, (struct command){COMMAND_ALLOCATE, .memory = {0, PAGE_BYTES, MEMORY_RESERVED}});
    uint64_t backing = rig_call(rig, (struct command){COMMAND_ALLOCATE, .memory = {0, PAGE_BYTES, MEMORY_BACKING}});
    rig_call(rig, (struct command){COMMAND_MOVE_PAGES, .copy = {address, backing, PAGE_BYTES}});
    memset(direct_view(&rig->direct, address), 7, 4096);
    rig_call(rig,
             (struct command){COMMAND_PROTECT, .memory = {.address = address, .bytes = PAGE_BYTES, .flags = true}});
    return address;
}

static void check_read_only(struct simulator_options options)
{
    static const char *const writes[] = {
        "st.global.u32 [%mine], 1;",
        "st.u32 [%out], 1;",
        "ld.global.u32 %r1, [%mine]; add.u32 %r1, %r1, 1; st.global.u32 [%mine], %r1;",
        "st.global.u32 [%in], 1; ld.global.u32 %r1, [%mine]; add.u32 %r1, %r1, 1; st.global.u32 [%mine], %r1;",
        "mul.wide.u32 %d1, %i, 16; add.u64 %d1, %d1, %out; st.global.v4.u32 [%d1], {%i, %i, %i, %i};",
        "xor.b32 %r1, %i, 5; mul.wide.u32 %d1, %r1, 12; add.u64 %d1, %d1, %out; st.global.u32 [%d1], 1;",
        "red.global.add.u32 [%mine], 1;",
        "atom.global.exch.b32 %r1, [%out], 1;",
    };
    for (size_t i = 0; i < COUNT_OF(writes); i++) {
        test_case("%s", writes[i]);
        struct rig *rig = rig_open(SMALL_GPU, options);
        struct buffer buffer = rig_buffer(rig, 4096);
        uint64_t address = map_read_only(rig);
        const char *read = kernel_text("", "ld.global.u32 %r1, [%in]; st.global.u32 [%mine], %r1;");
        CHECK_OK(rig, rig_run(rig, read, SHAPE(1, 32), buffer.address, address));
        CHECK_EQ(buffer.words[31], 0x07070707);
        CHECK_EQ(rig_run(rig, kernel_text("", writes[i]), SHAPE(1, 32), address, buffer.address),
                 STATUS_ILLEGAL_ADDRESS);
        CHECK_CONTAINS(rig->messages.message, "is in read-only memory");
        CHECK_EQ(*(uint32_t *)direct_view(&rig->direct, address), 0x07070707);
    }
}

TEST(read_only_pages, refuse_every_shape_of_write)
{
    check_read_only(ONE_THREAD);
    check_read_only(TIMED);
}

TEST(read_only_pages, refuse_compiled_code_too)
{
    need_jit();
    check_read_only((struct simulator_options){.threads = 1, .jit = JIT_ALWAYS});
}

/* The figures are those of NVIDIA's occupancy rules for each compute capability. */
TEST(occupancy, follows_the_tightest_of_its_limits)
{
    static const struct {
        const char *gpu;
        uint32_t threads, registers, shared_bytes, ctas;
    } cases[] = {{"v100", 256, 32, 0, 8},     {"v100", 32, 32, 0, 32},     {"v100", 256, 33, 0, 6},
                 {"v100", 96, 128, 0, 5},     {"v100", 128, 32, 32768, 3}, {"a100", 128, 32, 41984, 3},
                 {"a100", 128, 32, 40960, 4}, {"h100", 64, 16, 232448, 1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct hardware gpu;
        struct kernel kernel = {.function = &(struct function){.is_kernel = true}, .registers = cases[i].registers};
        test_case("case %zu", i);
        load_test_hardware(&gpu, cases[i].gpu);
        CHECK_EQ(footprint_of(&gpu.sm, &kernel, cases[i].threads, cases[i].shared_bytes, -1).ctas_per_sm,
                 cases[i].ctas);
    }
}

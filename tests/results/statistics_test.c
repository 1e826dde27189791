/* The rows by which components declare their statistics, and the seam through which sampling projects them. */
#include "results/results.h"
#include "support/rig.h"

TEST(statistics, have_a_name_and_a_field_of_their_own)
{
    for (size_t i = 0; i < COUNTER_COUNT; i++) {
        test_case("%s", counter_table[i].name);
        CHECK_EQ(counter_table[i].offset, i * sizeof(uint64_t));
        for (size_t earlier = 0; earlier < i; earlier++)
            CHECK(strcmp(counter_table[earlier].name, counter_table[i].name) != 0);
    }
    CHECK_SAME_TEXT(counter_of_slot_use(SLOT_issued)->name, "slots.issued");
    CHECK_EQ(SLOT_idle, SLOT_USES - 1);
}

TEST(statistics, of_a_policy_are_reported_only_when_one_is_chosen)
{
    struct hardware *hardware = test_alloc(sizeof *hardware);
    struct counter_info info = {.policy_offset = offsetof(struct hardware, l2.replacement)};
    snprintf(hardware->l2.replacement, NAME_BYTES, "lru");
    CHECK(counter_is_reported(&info, hardware, true));
    CHECK(!counter_is_reported(&info, hardware, false));
    snprintf(hardware->l2.replacement, NAME_BYTES, "none");
    CHECK(!counter_is_reported(&info, hardware, true));
}

TEST(statistics, are_scaled_from_a_sample_unless_a_functional_launch_has_counted_them)
{
    struct counters sample = {.warp_instructions = 10, .l2_writes = 7, .dram_row_misses = 2, .slots[SLOT_issued] = 10};
    sample.slots[SLOT_memory] = 20;
    struct counters launch = {.warp_instructions = 31};
    counters_add_scaled(&launch, &sample, 3, 2);
    CHECK_EQ(launch.warp_instructions, 31);
    CHECK_EQ(launch.l2_writes, 21);
    CHECK_EQ(launch.dram_row_misses, 6);
    CHECK_EQ(launch.slots[SLOT_issued], 30);
    CHECK_EQ(launch.slots[SLOT_memory], 40);
    counters_fit_slots(&launch, 50);
    CHECK_EQ(launch.slots[SLOT_issued], 30);
    CHECK_EQ(launch.slots[SLOT_memory], 20);
}

/* A projector that gives every launch that was not timed the same figures. */

enum { PROJECTED_CYCLES = 500, PROJECTED_WRITES = 8, ERROR_CYCLES = 25 };

static bool is_not_timed(const struct kernel_record *record)
{
    return !record->is_timed;
}

static uint64_t fixed_cycles(const struct kernel_record *record)
{
    (void)record;
    return PROJECTED_CYCLES;
}

static struct counters fixed_counters(const struct kernel_record *record)
{
    struct counters counters = record->counters;
    counters.l2_writes = PROJECTED_WRITES;
    return counters;
}

static void add_fixed(struct totals *totals, const record_list *records)
{
    totals->error_cycles = 0;
    FOR_EACH_ITEM(record, records)
        if (record_is_projected(*record)) {
            totals->cycles += record_cycles(*record);
            totals->error_cycles += ERROR_CYCLES;
        }
}

TEST(totals, count_overlapping_cycles_once_and_ask_the_projector_for_the_rest)
{
    const struct projector projector = {
        .is_projected = is_not_timed, .cycles = fixed_cycles, .counters = fixed_counters, .add_to_totals = add_fixed};
    const struct kernel_record launches[] = {
        {.name = "a", .is_timed = true, .start_cycle = 0, .end_cycle = 100, .counters.l2_writes = 1},
        {.name = "b", .is_timed = true, .start_cycle = 60, .end_cycle = 130, .counters.l2_writes = 2},
        {.name = "projected", .projector = &projector, .counters.ctas = 4},
        {.name = "functional", .counters.ctas = 9},
    };
    const struct kernel_record *pointers[] = {&launches[0], &launches[1], &launches[2], &launches[3]};
    struct totals totals = records_total(&(record_list){.items = pointers, .count = COUNT_OF(pointers)});
    CHECK_EQ(totals.cycles, 130 + PROJECTED_CYCLES);
    CHECK_EQ(totals.error_cycles, ERROR_CYCLES);
    CHECK_EQ(totals.counters.l2_writes, 1 + 2 + PROJECTED_WRITES);
    CHECK_EQ(totals.counters.ctas, 4 + 9);
    CHECK_EQ(totals.timed_ctas, 4);
    CHECK_EQ(record_cycles(&launches[3]), 0);
}

/* A kernel that finds the GPU idle takes the same cycles whenever it is launched. */
#include "support/rig.h"

#include <inttypes.h>

/* Reads, writes and atomics that collide in the network, in the L2 and in DRAM's banks. */
static const char scatter[] = "mul.lo.u32 %r3, %i, 2654435761; shr.u32 %r3, %r3, 16; mad.wide.u32 %d0, %r3, 4, %in;"
                              "ld.global.u32 %r4, [%d0]; red.global.add.u32 [%in], 1; st.global.u32 [%d0], %r4;";

enum { LAUNCHES = 4, SCATTERED_BYTES = 256 << 10 };

static const char *const gpus[] = {
    "a100 sm.count=6 l2.slices=4 l2.size=64KiB dram.channels=2",
    "v100 sm.count=5 l2.slices=3 l2.size=96KiB dram.channels=3 noc.topology=torus noc.routing=valiant "
    "noc.router.internal-speedup=1.37 sm.scheduler=lrr kernel-set-up=0",
    "h100 sm.count=4 l2.slices=4 l2.size=64KiB dram.channels=4 noc.topology=mesh noc.routing=adaptive "
    "noc.router.kind=ideal l2.writes=write-through",
};

static struct rig *run_program(const char *gpu, uint64_t call_ps)
{
    struct rig *rig = rig_open(test_format("%s dram.size=64MiB host.call-time=%" PRIu64 "ps", gpu, call_ps), TIMED);
    uint64_t address = rig_buffer(rig, SCATTERED_BYTES).address;
    uint32_t kernel = 0;
    CHECK_OK(rig, rig_compile(rig, kernel_text("", scatter), &kernel));
    for (uint32_t i = 0; i < LAUNCHES; i++) {
        CHECK_OK(rig, rig_queue(rig, kernel, SHAPE(3 + 2 * i, 96), 0, address));
        if (i != 1)
            CHECK_OK(rig, rig_wait(rig));
    }
    return rig;
}

static uint64_t cycles_of(const struct kernel_record *record)
{
    return record->end_cycle - record->start_cycle;
}

TEST(launch_time, changes_no_kernels_cycles_or_counters_in_a_program_of_many_launches)
{
    for (size_t i = 0; i < COUNT_OF(gpus); i++) {
        struct rig *expected = run_program(gpus[i], 2000000);
        for (int round = 0; round < 5; round++) {
            uint64_t call_ps = 2000000 + test_random() % (round % 2 ? 2000 : 50000000);
            test_case("%s, with calls of %" PRIu64 " ps", gpus[i], call_ps);
            struct rig *rig = run_program(gpus[i], call_ps);
            for (size_t age = 0; age < LAUNCHES; age++) {
                const struct kernel_record *record = rig_record(rig, age), *other = rig_record(expected, age);
                CHECK_EQ(cycles_of(record), cycles_of(other));
                CHECK(memcmp(&record->counters, &other->counters, sizeof record->counters) == 0);
            }
        }
    }
}

TEST(launch_time, of_a_longer_set_up_adds_only_its_own_cycles)
{
    for (size_t i = 0; i < COUNT_OF(gpus); i++) {
        struct rig *expected = run_program(test_format("%s sm.clock=1GHz kernel-set-up=5us", gpus[i]), 2000000);
        for (unsigned more = 1; more < 2000; more *= 7) {
            test_case("%s, with %u ns more", gpus[i], more);
            struct rig *rig =
                run_program(test_format("%s sm.clock=1GHz kernel-set-up=%uns", gpus[i], 5000 + more), 2000000);
            for (size_t age = 0; age < LAUNCHES; age++)
                CHECK_EQ(cycles_of(rig_record(rig, age)), cycles_of(rig_record(expected, age)) + more);
        }
    }
}

/* The L2 holds all the data from the first launch on, so nothing but arbiters and schedulers could tell them apart. */
TEST(launch_time, leaves_a_warm_kernel_the_same_cycles_at_every_repeat)
{
    for (size_t i = 0; i < 2; i++) {
        test_case("%s", gpus[i]);
        struct rig *rig = rig_open(test_format("%s l2.size=3MiB dram.size=64MiB", gpus[i]), TIMED);
        uint64_t address = rig_buffer(rig, SCATTERED_BYTES).address;
        uint32_t kernel = 0;
        CHECK_OK(rig, rig_compile(rig,
                                  kernel_text("", "mul.lo.u32 %r3, %i, 97; mad.wide.u32 %d0, %r3, 4, %in;"
                                                  "ld.volatile.global.u32 %r4, [%d0];"),
                                  &kernel));
        for (int repeat = 0; repeat < 6; repeat++) {
            CHECK_OK(rig, rig_queue(rig, kernel, SHAPE(7, 96), 0, address));
            CHECK_OK(rig, rig_wait(rig));
            CHECK(repeat < 2 || cycles_of(rig_record(rig, 0)) == cycles_of(rig_record(rig, 1)));
        }
    }
}

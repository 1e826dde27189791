/* Every slot of every scheduler is accounted for, under the reason that it had. */
#include "support/rig.h"

static const char gpu[] = "a100 sm.count=2 l2.slices=2 l2.size=256KiB dram.channels=2 dram.size=1GiB kernel-set-up=0 "
                          "sm.cta-launch-latency=10 sm.instruction-cache.size=0";

static const char *looped(const char *text)
{
    return test_format(".shared .u32 s[1024]; mad.lo.u32 %%r6, %%laneid, 128, s; mov.u32 %%r5, %%i; mov.u32 %%r3, 0;"
                       "mov.u32 %%r4, 0; L: .pragma \"nounroll\"; %s %s %s %s %s %s %s %s add.u32 %%r3, %%r3, 1;"
                       "setp.ne.u32 %%p0, %%r3, 20; @%%p0 bra L; st.v2.u32 [%%out], {%%r4, %%r5};",
                       text, text, text, text, text, text, text, text);
}

TEST(slots, go_mostly_to_what_holds_a_kernel_up)
{
    static const struct {
        enum slot_use use;
        uint32_t threads;
        const char *text, *settings;
    } cases[] = {
        {SLOT_issued, 1024, "add.f32 %r4, %r4, 1.0; xor.b32 %r5, %r5, %r4;", ""},
        {SLOT_dependency, 32, "add.f32 %r4, %r4, 1.0;", " sm.fp32.latency=40"},
        {SLOT_shared, 32, "ld.shared.u32 %r7, [%r4]; and.b32 %r4, %r7, 0;", ""},
        {SLOT_memory, 32, "ld.global.cg.u32 %r4, [%in]; add.u32 %r5, %r5, %r4; bar.warp.sync -1; st.u32 [%out], %r5;",
         ""},
        {SLOT_unit, 1024, "add.f32 %r4, %r4, 1.0;", " sm.fp32.lanes=1"},
        {SLOT_lsu, 1024, "st.shared.u32 [%r6], 1;", ""},
        {SLOT_barrier, 128, "bar.sync 0;", ""},
        {SLOT_branch, 32, "", " sm.branch-latency=100"},
        {SLOT_fetch, 32, "add.f32 %r4, %r4, 1.0;", " sm.instruction-cache.size=128 sm.instruction-cache.prefetch=0"},
        {SLOT_fence, 32, "st.u32 [%mine], 1; membar.gl;", ""},
        {SLOT_sleep, 32, "nanosleep.u32 100;", ""},
        {SLOT_launch, 32, "", " sm.cta-launch-latency=5000"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        test_case("%s%s", cases[i].text, cases[i].settings);
        struct rig *rig = rig_open(test_format("%s%s", gpu, cases[i].settings), TIMED);
        rig_result(rig, "", looped(cases[i].text), SHAPE(1, cases[i].threads));
        const uint64_t *slots = rig_record(rig, 0)->counters.slots;
        uint64_t busy = 0, sub_cores = MIN(cases[i].threads / WARP_SIZE, 4);
        for (int use = 0; use < SLOT_idle; use++)
            busy += slots[use];
        CHECK_BETWEEN(slots[cases[i].use], 0.5 * (double)busy, busy);
        /* The CTA is there throughout, but for its last store. */
        CHECK_BETWEEN(busy, sub_cores * (rig_cycles(rig) - 250), sub_cores * rig_cycles(rig));
        CHECK_EQ(busy + slots[SLOT_idle], 8 * rig_cycles(rig));
    }
}

TEST(slots, of_the_instructions_add_up_to_those_of_their_kernel)
{
    struct rig *rig = rig_open(gpu, TIMED);
    rig_result(rig, "", "ld.global.u32 %r3, [%mine];\nadd.u32 %r3, %r3, 1;\nbar.sync 0; st.global.u32 [%mine], %r3;",
               SHAPE(100, 200));
    const struct kernel_profile *profile = system_results(rig->system)->profiles.items[0];
    for (int use = 0; use < SLOT_idle; use++) {
        uint64_t all = 0, of_the_sum = 0;
        for (const struct op_profile *op = profile->ops; op < profile->ops + profile->count; op++) {
            all += op->slots[use];
            of_the_sum += op->ptx_line == 3 ? op->slots[use] : 0;
        }
        CHECK_EQ(all, rig_record(rig, 0)->counters.slots[use]);
        CHECK(use != SLOT_memory || (all && of_the_sum == all));
        CHECK(use != SLOT_issued || of_the_sum == 700);
    }
}

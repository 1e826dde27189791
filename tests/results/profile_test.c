/* The work of each unit, which follows from the profile. */
#include "support/rig.h"

static const char arithmetic[] = "ld.f32 %f0, [%in]; ld.f64 %d0, [%in + 8]; ld.b32 %r1, [%in + 16];"
                                 "fma.rn.f32 %f1, %f0, %f0, %f0; mul.f32 %f2, %f1, %f1; add.f32 %f3, %f2, %f0;"
                                 "ex2.approx.ftz.f32 %f4, %f3; add.f64 %d1, %d0, %d0; add.f16x2 %r2, %r1, %r1;"
                                 "st.f32 [%out], %f4; st.f64 [%out + 8], %d1; st.b32 [%out + 16], %r2;";
enum { ARITHMETIC_FLOPS = 2 + 1 + 1 + 1 + 2 };

TEST(profile, tells_apart_the_operations_of_launches_that_overlap)
{
    struct rig *rig = rig_open(SMALL_GPU, TIMED);
    uint32_t kernel = 0;
    CHECK_OK(rig, rig_compile(rig, kernel_text("", arithmetic), &kernel));
    uint64_t out = rig_buffer(rig, 64).address, in = rig_buffer(rig, 64).address;
    static const uint32_t warps[] = {2000, 30, 7};
    for (size_t i = 0; i < COUNT_OF(warps); i++) {
        struct shape shape = SHAPE(warps[i], 32);
        shape.stream = (uint32_t)rig_call(rig, (struct command){.kind = COMMAND_CREATE_STREAM});
        CHECK_OK(rig, rig_queue(rig, kernel, shape, out, in));
    }
    CHECK_OK(rig, rig_wait(rig));
    CHECK(rig_record(rig, 1)->start_cycle < rig_record(rig, 2)->end_cycle);
    for (size_t i = 0; i < COUNT_OF(warps); i++) {
        const struct counters *counters = &rig_record(rig, COUNT_OF(warps) - 1 - i)->counters;
        CHECK_EQ(counters->warp_flops, warps[i] * ARITHMETIC_FLOPS);
        CHECK_EQ(counters->fp64_operations, warps[i]);
        CHECK_EQ(counters->sfu_operations, warps[i]);
    }
}

TEST(profile, counts_flops_whichever_unit_does_them)
{
    struct rig *rig = rig_open(SMALL_GPU " ptxas.float.unit=tensor", TIMED);
    rig_result(rig, "", arithmetic, SHAPE(1, 32));
    CHECK_EQ(rig_record(rig, 0)->counters.warp_flops, ARITHMETIC_FLOPS);
}

TEST(profile, counts_a_matrix_product_by_its_shape)
{
    struct rig *rig = rig_open(SMALL_GPU, TIMED);
    rig_result(rig, "",
               "ld.b32 %r1, [%mine]; ld.f32 %f0, [%mine]; mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
               "{%f1, %f2, %f3, %f4}, {%r1, %r1, %r1, %r1}, {%r1, %r1}, {%f0, %f0, %f0, %f0}; st.f32 [%mine], %f1;",
               SHAPE(1, 32));
    CHECK_EQ(rig_record(rig, 0)->counters.tensor_steps, 2);
    CHECK_EQ(rig_record(rig, 0)->counters.warp_flops * 32, 2 * 16 * 8 * 16);
}

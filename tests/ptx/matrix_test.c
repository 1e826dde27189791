#include "support/rig.h"

/* Small whole numbers, whose products and sums are exact in every format. */
static uint16_t half_of(int value)
{
    static const uint16_t magnitudes[] = {0, 0x3c00, 0x4000, 0x4200, 0x4400};
    return (uint16_t)(magnitudes[value < 0 ? -value : value] | (value < 0 ? 0x8000 : 0));
}

/* A is 16 × 16 and B is 16 × 8, both stored by rows; ldmatrix transposes B into its fragment. */
TEST(matrix, ldmatrix_and_mma_multiply_two_matrices_even_after_a_lock_has_parted_the_lanes)
{
    const char *body =
        ".shared .align 16 .b8 s[768]; mad.lo.u32 %r3, %i, 24, s; mad.wide.u32 %d0, %i, 24, %in;"
        "ld.b64 %d1, [%d0]; ld.b64 %d2, [%d0+8]; ld.b64 %d3, [%d0+16];"
        "st.shared.b64 [%r3], %d1; st.shared.b64 [%r3+8], %d2; st.shared.b64 [%r3+16], %d3; bar.sync 0;"
        "TRY: atom.cas.b32 %r3, [%in+768], 0, 1; setp.ne.u32 %p0, %r3, 0; @%p0 bra TRY; st.volatile.u32 [%in+768], 0;"
        "and.b32 %r3, %i, 15; and.b32 %r4, %i, 16; mad.lo.u32 %r5, %r3, 32, s; add.u32 %r5, %r5, %r4;"
        "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%r6, %r7, %r8, %r9}, [%r5]; mad.lo.u32 %r5, %i, 16, s;"
        "ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%r10, %r11}, [%r5+512]; mov.f32 %f0, 0.5;"
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%f1, %f2, %f3, %f4}, {%r6, %r7, %r8, %r9}, {%r10, %r11},"
        "{%f0, %f0, %f0, %f0}; mad.wide.u32 %d0, %i, 8, %out; st.v2.f32 [%d0], {%f1, %f2}; st.v2.f32 [%d0+256], {%f3, "
        "%f4};";
    FOR_EACH_ENGINE(rig) {
        struct buffer in = rig_buffer(rig, 1024), out = rig_buffer(rig, 512);
        int values[384];
        for (size_t i = 0; i < COUNT_OF(values); i++)
            ((uint16_t *)in.words)[i] = half_of(values[i] = (int)(test_random() % 9) - 4);
        CHECK_OK(rig, rig_run(rig, kernel_text("", body), SHAPE(1, 32), out.address, in.address));
        for (int i = 0; i < 16 * 8; i++) {
            int expected = 0;
            for (int k = 0; k < 16; k++)
                expected += values[i / 8 * 16 + k] * values[256 + k * 8 + i % 8];
            CHECK_BETWEEN(((float *)out.words)[i], expected + 0.5, expected + 0.5);
        }
    }
}

TEST(matrix, eight_bit_products_take_each_operands_own_sign)
{
    FOR_EACH_ENGINE(rig) {
        const uint32_t *out = rig_result(
            rig, "",
            "mov.b32 %r3, -1; mma.sync.aligned.m8n8k16.row.col.s32.s8.u8.s32 {%r4, %r5}, {%r3}, {%r3}, {%i, %i};"
            "st.u32 [%mine], %r5;",
            SHAPE(1, 32));
        for (uint32_t i = 0; i < 32; i++)
            CHECK_EQ(out[i], i - 16 * 255);
    }
}

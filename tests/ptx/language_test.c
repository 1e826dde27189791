/* The rarer corners of the ISA. Expected values are worked by hand from its definitions. */
#include "ptx/compile/compile.h"
#include "support/evaluate.h"

TEST(language, rare_forms_give_the_values_that_the_isa_defines)
{
    static const struct {
        const char *text;
        uint64_t a, b, c, expected;
    } cases[] = {
        {"vadd.s32.u32.s32.sat d32, a32, b32.h1", 0xffffffff, 0xfffe0000, 0, 0x7fffffff},
        {"vsub.u32.u32.u32.sat d32.b1, a32.b2, b32.b0, c32", 0x00100000, 0x30, 0xaabbccdd, 0xaabb00dd},
        {"vabsdiff.s32.s32.s32.max d32, a32.b0, b32.b0, c32", 0x80, 0x7f, 0xffffffff, 255},
        {"vmin.s32.s32.u32.add d32, a32.h0, b32, c32", 0xfffb, 0xffffffff, 10, 5},
        {"vshl.u32.u32.u32.sat.clamp d32, a32, b32", 1, 40, 0, 0xffffffff},
        {"vshr.s32.s32.u32.wrap d32.h1, a32, b32.b1, c32", 0xfffff000, 0x2400, 0x12345678, 0xff005678},
        {"vmad.s32.s32.u32.sat d32, a32, b32, -c32", 0xfffffffe, 3, 4, 0xfffffff6},
        {"vmad.s32.u32.u32 d32, -a32.b0, b32.h1, c32", 0x105, 0x30000, 20, 5},
        {"vmad.u32.u32.u32.po.shr15 d32, a32, b32, c32", 0x80000000, 4, 0x7fff, 0x40001},
        {"vset.s32.u32.lt d32, a32, b32", 0xffffffff, 0, 0, 1},
        {"vset.u32.u32.ge.add d32, a32.b3, b32.b3, c32", 0x80000000, 0x7f000000, 41, 42},
        {"vadd2.u32.u32.s32.sat d32.h1, a32.h01, b32.h22, c32", 0x00070005, 0xfffe, 0xaaaabbbb, 0x0003bbbb},
        {"vmax4.u32.u32.u32.add d32.b20, a32.b0123, b32.b4444, c32", 0x09010102, 5, 100, 114},
        {"vset4.s32.s32.lt d32, a32, b32, c32", 0x80017f00, 0x00020000, 0, 0x01010000},
        {"vset2.u32.u32.ne.add d32, a32, b32, c32", 0x00010002, 0x00010003, 7, 8},
        {"cvt.pack.sat.s4.s32.b32 d32, a32, b32, c32", 100, 0xfffffffd, 0x12345678, 0x3456787d},
        {"cvt.pack.sat.u2.s32.b32 d32, a32, b32, c32", 0xffffffff, 9, 0x12345678, 0x23456783},
        {"cvt.rna.tf32.f32 d32, a32", 0x3f801000, 0, 0, 0x3f802000},
        {"cvt.rn.f16x2.f32 d32, a32, b32", 0x477ff000, 0x33000001, 0, 0x7c000001},
        {"cvt.rn.bf16x2.f32 d32, a32, b32", 0x3f818000, 0xffc00000, 0, 0x3f827fff},
        {"fma.rn.f16x2 d32, a32, b32, c32", 0x40003c00, 0x42004400, 0x3c00bc00, 0x47004200},
        {"fma.rn.oob.f16x2 d32, a32, b32, c32", 0x40007ff7, 0x42004400, 0x3c003c00, 0x47000000},
        {"setp.eq.u32 %p1, 0, 0; lop3.and.b32 _|dp, a32, b32, c32, 0x80, %p1", 6, 3, 2, 1},
        {"setp.eq.u32 %p1, 0, 1; lop3.or.b32 %r3|dp, a32, b32, c32, 0x80, %p1", 6, 3, 1, 0},
        {"shfl.bfly.b32 d32, a32, 1, 31", 5, 0, 0, 0},
        {"mov.u32 d32, (.s64)-8U / 2 < 0 ? 3 : 4", 0, 0, 0, 3},
        {"mov.u64 d64, -8 >> 1U", 0, 0, 0, (uint64_t)-4},
        {"mov.f32 d32, .5 * (1.0 + 2.0)", 0, 0, 0, 0x3fc00000},
        {"pmevent 3; add.u32 %r3, %pm7, %envreg31; add.u32 d32, %r3, %tid.w", 0, 0, 0, 0},
        {"mov.v4.u32 {%r3, %r4, %r5, %r6}, %ntid; add.u32 %r3, %r3, %r5; add.u32 d32, %r3, %r6", 0, 0, 0, 49},
        {".const .u16 t[] = {5, 6, 7, 8}; ld.const.u16 d16, t[a32+2]", 0xffffffff, 0, 0, 6},
        {".local .u32 t[4]; st.local.u32 t[3], 9; ld.local.u32 d32, t[a64]", 3, 0, 0, 9},
        {"sub.u32 d32, %aggr_smem_size, %total_smem_size", 0, 0, 0, 1024},
    };
    struct evaluator evaluator = evaluator_open();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sample sample = {cases[i].a, cases[i].b, cases[i].c};
        test_case("%s", cases[i].text);
        evaluate(&evaluator, cases[i].text, &sample, 1);
        CHECK_EQ(sample.d, cases[i].expected);
    }
}

TEST(language, atomics_of_128_bits_and_of_vectors_lose_no_update)
{
    const char *body = ".reg .b128 old, new, seen; mov.b128 seen, {0, 0}; TRY: mov.b128 old, seen; mov.b128 {%d0, "
                       "%d1}, old; add.u64 %d2, %d0, 1;"
                       "add.u64 %d3, %d1, 3; mov.b128 new, {%d2, %d3}; atom.cas.b128 seen, [%out], old, new; mov.b128 "
                       "{%d2, %d3}, seen;"
                       "setp.ne.u64 %p0, %d2, %d0; @%p0 bra TRY; mov.b128 new, {5, 6}; atom.exch.b128 old, [%out+16], "
                       "new; mov.b128 {%d0, %d1}, old;"
                       "red.add.u64 [%out+32], %d1; red.add.v2.f32 [%out+40], {1.0, 2.0};";
    FOR_EACH_ENGINE(rig) {
        const uint64_t *out = (const uint64_t *)rig_result(rig, "", body, SHAPE(4, 16));
        CHECK(memcmp(out, (uint64_t[]){64, 192, 5, 6, 63 * UINT64_C(6), UINT64_C(0x4300000042800000)}, 48) == 0);
    }
}

TEST(language, a_function_may_declare_global_and_constant_variables)
{
    const char *declarations =
        ".global .u32 outer = 5; .func .attribute(.unified(1, 2)) (.reg .u32 r) next() .abi_preserve 8 {"
        ".global .u32 n = 100; atom.global.add.u32 r, [n], 1; } .func (.reg .u32 r) again(); .alias again, next;";
    const char *body = ".const .u8 n[] = {0xff(0x1234), 0xff00(0x1234)}; .extern .global .u32 outer; call (%r3), next; "
                       "call (%r4), again;"
                       "ld.const.u16 %r5, [n]; ld.global.u32 %r6, [outer]; st.v4.u32 [%out], {%r3, %r4, %r5, %r6};";
    FOR_EACH_ENGINE(rig)
        CHECK(memcmp(rig_result(rig, declarations, body, SHAPE(1, 1)), (uint32_t[]){100, 101, 0x1234, 5}, 16) == 0);
}

TEST(language, a_variadic_function_gets_as_many_bytes_as_it_is_given)
{
    const char *declarations =
        ".func (.reg .u32 r) pick(.reg .u32 n, .param .align 4 .b8 rest[]) { .reg .pred p; .reg .b64 at;"
        "mov.u32 r, 77; setp.eq.u32 p, n, 0; @p ret; mov.u64 at, rest; mad.wide.u32 at, n, 4, at; ld.local.u32 r, "
        "[at]; }";
    const char *body =
        ".param .align 4 .b8 list[12]; st.param.u32 [list+8], 42; call (%r3), pick, (2, list); call (%r4), pick, (0);"
        "st.v2.u32 [%out], {%r3, %r4};";
    FOR_EACH_ENGINE(rig)
        CHECK(memcmp(rig_result(rig, declarations, body, SHAPE(1, 1)), (uint32_t[]){42, 77}, 8) == 0);
}

TEST(language, the_largest_common_variable_and_a_strong_definition_win)
{
    static const char *const units[] = {".common .global .b8 c[4]; .weak .global .b8 w[1];",
                                        ".common .global .b8 c[16]; .visible .global .b8 w[2];",
                                        ".common .global .b8 c[8]; .weak .global .b8 w[3];"};
    struct module module = {0};
    struct error error;
    bool loaded = true;
    for (size_t i = 0; i < COUNT_OF(units); i++)
        loaded &= module_add_text(&module, "test.ptx", text_of(test_format(".version 8.0 .target sm_80 %s", units[i])),
                                  &error);
    uint64_t sizes = loaded ? module_find(&module, text_of("c"))->variable->bytes * 10 +
                                  module_find(&module, text_of("w"))->variable->bytes
                            : 0;
    module_free(&module);
    CHECK_EQ(sizes, 162);
}

TEST(language, alloca_gives_each_thread_aligned_room_that_a_restore_takes_back)
{
    const char *body = "mov.u32 %r3, 0; AGAIN: stacksave.u64 %d0; mul.wide.u32 %d1, %i, 12; add.u64 %d1, %d1, 4; "
                       "alloca.u64 %d2, %d1, 64;"
                       "alloca.u64 %d3, 4; add.u64 %d4, %d2, %d1; st.local.u32 [%d4-4], %i; st.local.u32 [%d3], 1000;"
                       "ld.local.u32 %r4, [%d4-4]; ld.local.u32 %r5, [%d3]; stackrestore.u64 %d0; add.u32 %r3, %r3, 1;"
                       "setp.lt.u32 %p0, %r3, 200; @%p0 bra AGAIN; cvt.u32.u64 %r6, %d2; and.b32 %r6, %r6, 63;"
                       "add.u32 %r4, %r4, %r5; add.u32 %r4, %r4, %r6; st.u32 [%mine], %r4;";
    FOR_EACH_ENGINE(rig) {
        const uint32_t *out = rig_result(rig, "", body, SHAPE(1, 40));
        for (uint32_t i = 0; i < 40; i++)
            CHECK_EQ(out[i], 1000 + i);
    }
}

TEST(language, elect_picks_one_of_the_members_and_tells_all_of_them)
{
    const char *body = "setp.lt.u32 %p0, %i, 8; selp.b32 %r3, 0xff, 0xffffff00, %p0; elect.sync %r4|%p1, %r3; @%p1 "
                       "add.u32 %r4, %r4, 100;"
                       "st.u32 [%mine], %r4;";
    FOR_EACH_ENGINE(rig) {
        const uint32_t *out = rig_result(rig, "", body, SHAPE(1, 32));
        for (uint32_t i = 0; i < 32; i++) {
            uint32_t leader = out[i < 8 ? 0 : 8] % 100;
            CHECK((leader < 8) == (i < 8));
            CHECK_EQ(out[i], leader + (i == leader ? 100 : 0));
        }
    }
}

TEST(language, what_cannot_be_simulated_is_refused_with_its_reason)
{
    static const char *const cases[][3] = {
        {"", "multimem.st.relaxed.gpu.b32 [%out], %i;", "several GPUs"},
        {"", "tex.2dms.v4.s32.s32 {%r3, %r4, %r5, %r6}, [%in, {0, 0, 0, 0}];", "multi-sample"},
        {"", "tex.1d.v4.f32.f32 {%f0, %f1, %f2, %f3}, [%in, {%f0}], %f1;", "depth comparison"},
        {"", "tcgen05.fence::before_thread_sync;", "after sm_90a"},
        {".global .texref t;", "txq.width.b32 %r3, [t];", "replaced references with objects"},
        {"", "vadd2.u32.u32.u32 %r3, %r3.b0, %r3, %r3;", "vadd2 takes no selector .b0"},
        {"", "add.s32 %r3, -%r3, 1;", "only vmad"},
        {"", "ld.u32 %r3, [%in, %d0];", "outside the brackets"},
        {"", "mma.sync.aligned.m8n8k4.col.row.f64.f64.f64.f64 {%d0, %d1}, {%d0}, {%d0}, {%d0, %d1};",
         "unsupported instruction"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct rig *rig = rig_open(SMALL_GPU, ONE_THREAD);
        uint32_t kernel = 0;
        CHECK(rig_compile(rig, kernel_text(cases[i][0], cases[i][1]), &kernel) != STATUS_OK);
        CHECK_CONTAINS(rig->messages.message, cases[i][2]);
    }
}

/* The listing of a kernel, and through it the uniformity analysis and the parameters of lowering. */
#include "exec/ops/evaluate.h"
#include "ir/listing/listing.h"
#include "ptx/compile/compile.h"
#include "support/rig.h"

#include <stdlib.h>

/* The listing of a kernel with that body (see kernel_text), for a bundled GPU with any settings. */
static const char *listing_of(const char *settings, const char *declarations, const char *body)
{
    struct hardware *hardware = test_alloc(sizeof *hardware);
    load_test_hardware(hardware, settings);
    struct module module = {0};
    struct error error;
    CHECK_THAT(module_add_text(&module, "test.ptx", text_of(kernel_text(declarations, body)), &error), "%s",
               error.message);
    const struct function *function = module_find(&module, text_of("k"))->function;
    struct kernel *kernel = kernel_compile(&module, function, compile_target_for(hardware, SIMD_PORTABLE), &error);
    CHECK_THAT(kernel, "%s", error.message);

    char *text = NULL;
    size_t bytes = 0;
    FILE *file = open_memstream(&text, &bytes);
    struct op_evaluator evaluator = {.can_evaluate = op_can_evaluate, .evaluate = op_evaluate};
    CHECK(kernel_print(file, kernel, evaluator, &error));
    fclose(file);
    const char *kept = test_format("%s", text);
    free(text);
    kernel_free(kernel);
    module_free(&module);
    return kept;
}

/* The first line of a listing that has some text. */
static const char *line_with(const char *listing, const char *part)
{
    CHECK_CONTAINS(listing, part);
    const char *start = strstr(listing, part);
    while (start > listing && start[-1] != '\n')
        start--;
    return test_format("%.*s", (int)strcspn(start, "\n"), start);
}

TEST(uniformity, follows_uniform_values_and_strides_through_arithmetic_and_loads)
{
    const char *listing = listing_of("a100", "",
                                     "ld.global.u32 %r0, [%in]; mov.u32 %r1, %laneid; mul.lo.s32 %r2, %r1, 12;"
                                     "sub.u32 %r3, %r0, %r2; ld.global.s32 %r4, [%mine]; xor.b32 %r5, %r3, %r4;"
                                     "shfl.sync.idx.b32 %r6, %r5, 3, 31, -1; st.global.u32 [%mine], %r6;");
    CHECK_CONTAINS(line_with(listing, "load.global.u32"), "; uniform");
    CHECK_CONTAINS(line_with(listing, "%laneid"), "; stride 1");
    CHECK_CONTAINS(line_with(listing, "subtract.u32"), "; stride -12");
    CHECK(!strchr(line_with(listing, "load.global.s32"), ';'));
    CHECK(!strchr(line_with(listing, "xor.b32"), ';'));
    CHECK_CONTAINS(line_with(listing, "shuffle"), "; uniform");
}

TEST(uniformity, a_value_that_is_written_under_a_branch_stays_uniform_only_if_the_branch_does)
{
    static const char format[] = "ld.global.u32 %%r0, [%%in]; mov.u32 %%r1, %s; setp.lt.u32 %%p0, %%r1, %%r0;"
                                 "@%%p0 bra JOIN; ld.global.u32 %%r0, [%%in+4];"
                                 "JOIN: not.b32 %%r2, %%r0; st.global.u32 [%%mine], %%r2;";
    const char *together = listing_of("a100", "", test_format(format, "%ctaid.x"));
    CHECK(!strstr(together, "may diverge"));
    CHECK_CONTAINS(line_with(together, "not.b32"), "; uniform");
    const char *apart = listing_of("a100", "", test_format(format, "%laneid"));
    CHECK_CONTAINS(line_with(apart, " branch"), "; may diverge until");
    CHECK(!strchr(line_with(apart, "not.b32"), ';'));
}

TEST(uniformity, a_tile_of_sums_that_start_at_zero_leaves_room_for_an_address)
{
    enum { SUMS = 256 };
    const char *zeros = "", *additions = "", *stores = "";
    for (int i = 0; i < SUMS; i++) {
        zeros = test_format("%s mov.f32 %%sum%d, 0f00000000;", zeros, i);
        additions = test_format("%s add.f32 %%sum%d, %%sum%d, %%f0;", additions, i, i);
        stores = test_format("%s st.global.f32 [%%mine+%d], %%sum%d;", stores, 4096 * i, i);
    }
    const char *body = test_format(".reg .f32 %%sum<%d>; %s ld.global.u32 %%r0, [%%in]; mad.lo.u32 %%r1, %%i, 4, %%r0;"
                                   "AGAIN: sub.u32 %%r2, %%r1, %%r0; ld.shared.f32 %%f0, [%%r2]; %s"
                                   "add.u32 %%r0, %%r0, 4; setp.ne.u32 %%p0, %%r0, 0; @%%p0 bra AGAIN; %s",
                                   SUMS, zeros, additions, stores);
    CHECK_CONTAINS(line_with(listing_of("a100", "", body), "subtract.u32"), "; stride 4");
}

TEST(listing, shows_loops_callees_and_every_type)
{
    const char *listing = listing_of("a100", ".func helper() { ret; }",
                                     "AGAIN: call helper; ld.volatile.u32 %r0, [%in+8]; setp.eq.u32 %p0, %r0, 0;"
                                     "@%p0 bra AGAIN; cvt.rn.f32.s32 %f0, %r0; st.f32 [%mine], %f0;");
    CHECK_CONTAINS(listing, "at loop depth 1");
    CHECK_CONTAINS(listing, "call helper");
    CHECK_CONTAINS(listing, "function helper, from test.ptx");
    CHECK_CONTAINS(line_with(listing, "load.volatile.u32"), ".64+8]");
    CHECK_CONTAINS(listing, "convert.rn.f32.s32");
}

TEST(lowering, takes_its_costs_from_the_hardware)
{
    static const char body[] = "ld.u32 %r0, [%in]; div.u32 %r1, %i, %r0; st.u32 [%mine], %r1;";
    CHECK_CONTAINS(line_with(listing_of("a100", "", body), "divide"), "int          20    10    28");
    const char *changed = listing_of("a100 ptxas.divide.unit=sfu ptxas.divide.instructions=3", "", body);
    CHECK_CONTAINS(line_with(changed, "divide"), "sfu           3    10    28");
}

TEST(lowering, takes_ptxass_habits_from_the_compute_capability_unless_they_are_set)
{
    static const char body[] =
        "ld.u32 %r0, [%mine]; shl.b32 %r8, %r0, 2; ld.shared.u32 %r2, [%r8]; st.u32 [%mine], %r2;";
    static const struct {
        const char *settings;
        bool is_folded;
    } cases[] = {{"v100", false},
                 {"v100 compute-capability=7.5", true},
                 {"a100", true},
                 {"h100", false},
                 {"h100 ptxas.scales-shared-addresses=true", true}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        test_case("%s", cases[i].settings);
        const char *shift = line_with(listing_of(cases[i].settings, "", body), "shift_left.b32");
        CHECK_EQ(strstr(shift, "folded") != NULL, cases[i].is_folded);
    }
}

TEST(lowering, unrolls_no_more_than_the_hardware_says)
{
    static const char body[] = "mov.u32 %r0, 0; AGAIN: st.u32 [%mine], %r0; add.u32 %r0, %r0, 1;"
                               "setp.lt.u32 %p0, %r0, 5; @%p0 bra AGAIN;";
    CHECK(!strstr(listing_of("a100", "", body), "loop depth"));
    CHECK_CONTAINS(listing_of("a100 ptxas.unroll.whole=4 ptxas.unroll.body=0", "", body), "loop depth");
}

TEST(lowering, keeps_a_loop_of_unknown_length_within_the_limit_on_partial_unrolling)
{
    /* The body has two operations beside its counter and test, so four copies make eight. */
    static const char body[] = "ld.u32 %r1, [%in]; mov.u32 %r0, 0; AGAIN: st.u32 [%mine], %r0; add.u32 %r0, %r0, 1;"
                               "setp.lt.u32 %p0, %r0, %r1; @%p0 bra AGAIN;";
    const char *rolled = listing_of("a100 ptxas.unroll.body=0", "", body);
    CHECK_SAME_TEXT(listing_of("a100 ptxas.unroll.partial=7", "", body), rolled);
    CHECK(strlen(listing_of("a100 ptxas.unroll.partial=8", "", body)) > strlen(rolled));
}

/* Memory, control flow and cooperation, in each engine. */
#include "support/rig.h"

#define EXPECT(declarations, body, shape, expected)                                                                  \
    FOR_EACH_ENGINE(rig) {                                                                                           \
        const uint32_t *out = rig_result(rig, declarations, body, shape);                                            \
        for (uint32_t i = 0; i < (shape).grid.x * (shape).block.x; i++)                                              \
            CHECK_THAT(out[i] == (uint32_t)(expected), "thread %u has %u, not %u", i, out[i], (uint32_t)(expected)); \
    }

TEST(executor, walks_grid_and_block_along_x_then_y_then_z)
{
    const char *body =
        "mad.lo.u32 %r3, %ctaid.z, %nctaid.y, %ctaid.y; mad.lo.u32 %r3, %r3, %nctaid.x, %ctaid.x;"
        "mad.lo.u32 %r4, %tid.z, %ntid.y, %tid.y; mad.lo.u32 %r4, %r4, %ntid.x, %tid.x;"
        "mad.lo.u32 %r5, %r3, 210, %r4; mad.wide.u32 %d0, %r5, 4, %out;"
        "setp.eq.u32 %p0, %r4, 0; mov.u32 %r6, %laneid; @%p0 atom.add.u32 %r6, [%in], 1; st.u32 [%d0], %r6;";
    FOR_EACH_ENGINE(rig) {
        const uint32_t *out = rig_result(rig, "", body, (struct shape){{2, 3, 4}, {5, 6, 7}});
        for (uint32_t i = 0; i < 24 * 210; i++)
            if (i % 210)
                CHECK_EQ(out[i], i % 210 % 32);
            else if (rig->engine == ENGINE_ONE_THREAD)
                CHECK_EQ(out[i], i / 210);
    }
}

TEST(executor, counts_a_lane_on_the_path_whatever_its_guard)
{
    enum { PROLOGUE = 7 };
    FOR_EACH_ENGINE(rig) {
        rig_result(rig, "",
                   "setp.lt.u32 %p0, %i, 10; @%p0 bra SHORT; add.u32 %r3, %i, 1; @%p0 add.u32 %r3, %i, 2; bra END;"
                   "SHORT: mov.u32 %r3, 0; END: st.u32 [%mine], %r3;",
                   SHAPE(1, 40));
        CHECK_EQ(rig_record(rig, 0)->counters.thread_instructions, 40 * (PROLOGUE + 4) + 30 * 3 + 10 * 1);
        CHECK_EQ(rig_record(rig, 0)->counters.warp_instructions, 2 * (PROLOGUE + 4) + 2 * 3 + 1);
    }
}

TEST(executor, a_kernel_parameters_address_is_a_value){
    EXPECT("",
           "mov.b64 %d0, out; and.b32 %r3, %i, 1; mad.wide.u32 %d0, %r3, 8, %d0; ld.param.u64 %d1, [%d0];"
           "cvta.param.u64 %d2, %d0; ld.u64 %d2, [%d2]; setp.eq.u64 %p0, %d1, %in; setp.eq.and.u64 %p0, %d1, %d2, %p0;"
           "selp.u32 %r3, 1, 0, %p0; st.u32 [%mine], %r3;",
           SHAPE(1, 64), i & 1)}

TEST(executor, one_generic_access_reaches_a_different_space_in_each_lane){EXPECT(
    ".const .u32 c = 400; .global .u32 g[2] = {0, 300}; .global .u64 to_g = generic(g) + 4;",
    ".shared .u32 s; .local .u32 l; st.shared.u32 [s], 100; st.local.u32 [l], %i; bar.sync 0;"
    "and.b32 %r3, %i, 3; cvta.shared.u64 %d0, s;"
    "setp.eq.u32 %p0, %r3, 1; @%p0 cvta.local.u64 %d0, l; setp.eq.u32 %p0, %r3, 2; @%p0 ld.global.u64 %d0, [to_g];"
    "setp.eq.u32 %p0, %r3, 3; @%p0 cvta.const.u64 %d0, c; ld.u32 %r4, [%d0]; st.u32 [%mine], %r4;",
    SHAPE(2, 40), ((uint32_t[]){100, i, 300, 400})[i % 4])}

TEST(executor, vectors_and_narrow_types_are_packed_and_extended){
    EXPECT(".extern .shared .align 16 .b8 pool[];",
           "mad.lo.u32 %r3, %i, 16, pool; neg.s32 %r4, %i; st.shared.v4.b32 [%r3], {1, 2, 3, 4};"
           "st.shared.v2.u8 [%r3+6], {%i, %r4}; ld.shared.v2.s16 {%r5, %r6}, [%r3+4]; ld.shared.s8 %d0, [%r3+7];"
           "ld.shared.v2.b64 {%d1, %d2}, [%r3]; mov.b64 {_, %r7}, %d0; mov.b64 {_, %r8}, %d2;"
           "add.u32 %r5, %r5, %r6; add.u32 %r5, %r5, %r7; add.u32 %r5, %r5, %r8; st.u32 [%mine], %r5;",
           ((struct shape){{1, 1, 1}, {50, 1, 1}, 800}), 2 + (int16_t)(i | -i << 8) - (i > 0) + 4)}

TEST(executor, a_gather_may_span_pages_and_allocations)
{
    FOR_EACH_ENGINE(rig) {
        struct buffer table = rig_buffer(rig, 64 << 20), out = rig_buffer(rig, 256);
        for (uint32_t i = 0; i < 64; i++)
            table.words[(size_t)i * i * 4096] = i + 1;
        CHECK_OK(rig, rig_run(rig,
                              kernel_text("", "mul.lo.u32 %r3, %i, %i; mad.wide.u32 %d0, %r3, 16384, %in;"
                                              "ld.global.u32 %r4, [%d0]; st.u32 [%mine], %r4;"),
                              SHAPE(1, 64), out.address, table.address));
        for (uint32_t i = 0; i < 64; i++)
            CHECK_EQ(out.words[i], i + 1);
    }
}

TEST(executor, atomics_lose_no_update)
{
    FOR_EACH_ENGINE(rig) {
        const uint32_t *out =
            rig_result(rig, "",
                       "red.add.u32 [%out], %i; atom.max.s32 %r3, [%out+4], %i; red.add.f32 [%out+8], 0.5;"
                       "atom.inc.u32 %r3, [%out+12], 999; red.add.u64 [%out+16], 0x80000000;"
                       "red.xor.b32 [%out+24], %i; atom.dec.u32 %r3, [%out+28], 9;",
                       SHAPE(40, 101));
        const uint32_t expected[] = {4040 * 4039 / 2, 4039, 0x44fc8000, 40, 0, 2020, 0, 0};
        for (size_t i = 0; i < COUNT_OF(expected); i++)
            CHECK_EQ(out[i], expected[i]);
    }
}

TEST(executor, shuffles_follow_their_segments){EXPECT(
    "",
    "shfl.sync.down.b32 %r3|%p0, %i, 3, 0x181f, -1; shfl.sync.up.b32 %r4, %i, 2, 0x1000, -1;"
    "shfl.sync.bfly.b32 %r5, %i, 5, 31, -1; shfl.sync.idx.b32 %r6, %i, 6, 0x1c1f, -1; @%p0 add.u32 %r3, %r3, 128;"
    "prmt.b32 %r3, %r3, %r4, 0x40; prmt.b32 %r5, %r5, %r6, 0x40; prmt.b32 %r3, %r3, %r5, 0x5410; st.u32 [%mine], %r3;",
    SHAPE(1, 64),
    (i % 8 < 5 ? i + 3 + 128 : i) | (i % 16 >= 2 ? i - 2 : i) << 8 | (i ^ 5) << 16 | (i / 4 * 4 + 2) << 24)}

TEST(executor, votes_matches_and_reductions_see_only_living_members){
    EXPECT("",
           "setp.ge.u32 %p0, %i, 20; @%p0 exit; rem.u32 %r3, %i, 3; setp.eq.u32 %p1, %r3, 0;"
           "vote.sync.ballot.b32 %r4, !%p1, -1; match.any.sync.b32 %r5, %r3, -1; redux.sync.add.u32 %r6, %i, -1;"
           "vote.sync.all.pred %p2, !%p0, -1; add.u32 %r4, %r4, %r5; @%p2 add.u32 %r4, %r4, %r6; st.u32 [%mine], %r4;",
           SHAPE(1, 32), i < 20 ? (0xfffff & ~0x49249U) + (0xfffff & 0x49249U << i % 3) + 190 : 0)}

TEST(executor, a_shuffle_meets_its_members_at_another_instruction){
    EXPECT("",
           "and.b32 %r3, %i, 1; setp.eq.u32 %p0, %r3, 0; @%p0 bra EVEN;"
           "add.u32 %r4, %i, 100; shfl.sync.bfly.b32 %r5, %r4, 1, 31, -1; bra END;"
           "EVEN: add.u32 %r6, %i, 200; shfl.sync.bfly.b32 %r5, %r6, 1, 31, -1; END: st.u32 [%mine], %r5;",
           SHAPE(1, 32), (i ^ 1) + (i & 1 ? 200 : 100))}

TEST(executor, paths_meet_again_at_the_post_dominator){
    EXPECT("",
           "mov.u32 %r3, %i; LOOP: setp.eq.u32 %p0, %r3, 0; @%p0 bra END; sub.u32 %r3, %r3, 1; bra LOOP;"
           "END: activemask.b32 %r4; st.u32 [%mine], %r4;",
           SHAPE(1, 32), UINT32_MAX)}

TEST(executor, a_barrier_counts_only_threads_that_have_not_exited){
    EXPECT("",
           "setp.ge.u32 %p0, %i, 70; @%p0 bra END; setp.lt.u32 %p1, %i, 45; bar.red.popc.u32 %r3, 0, %p1;"
           "bar.red.and.pred %p2, 0, %p1; bar.red.or.pred %p3, 0, %p1; @%p2 add.u32 %r3, %r3, 100; @%p3 add.u32 %r3, "
           "%r3, 1000;"
           "st.u32 [%mine], %r3; END:",
           SHAPE(1, 128), i < 70 ? 1045 : 0)}

TEST(executor, a_producer_arrives_at_a_named_barrier_without_waiting){
    EXPECT("",
           ".shared .u32 s; setp.ge.u32 %p0, %i, 32; @%p0 bra MAKE; bar.sync 3, 64; ld.shared.u32 %r3, [s];"
           "st.u32 [%mine], %r3; ret; MAKE: st.shared.u32 [s], 77; bar.arrive 3, 64;",
           SHAPE(1, 64), i < 32 ? 77 : 0)}

TEST(executor, a_lock_that_a_warps_own_lanes_contend_makes_progress)
{
    FOR_EACH_ENGINE(rig)
        CHECK_EQ(rig_result(rig, "",
                            "TRY: atom.acquire.gpu.cas.b32 %r3, [%in], 0, 1; setp.ne.u32 %p0, %r3, 0; @%p0 bra TRY;"
                            "ld.volatile.u32 %r4, [%out]; add.u32 %r4, %r4, 1; st.volatile.u32 [%out], %r4;"
                            "atom.release.gpu.exch.b32 %r3, [%in], 0;",
                            SHAPE(3, 40))[0],
                 120);
}

TEST(executor, a_cta_that_waits_for_a_later_one_does_not_starve_it)
{
    EXPECT("",
           "mov.u32 %r3, 0; setp.eq.u32 %p0, %i, 19; @%p0 bra GO; WAIT: ld.volatile.u32 %r3, [%mine+4];"
           "setp.eq.u32 %p0, %r3, 0; @%p0 bra WAIT; GO: add.u32 %r3, %r3, 1; st.volatile.u32 [%mine], %r3;",
           SHAPE(20, 1), 20 - i)
    /* Nothing in this one's text shows that it waits. */
    EXPECT("",
           "mov.u32 %r3, 0; setp.eq.u32 %p0, %i, 39; @%p0 bra GO; WAIT: ld.global.u32 %r3, [%mine+4];"
           "setp.eq.u32 %p0, %r3, 0; @%p0 bra WAIT; GO: add.u32 %r3, %r3, 1; st.global.u32 [%mine], %r3;",
           SHAPE(40, 1), 40 - i)
}

static uint32_t fibonacci(uint32_t n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

TEST(executor, functions_recurse_with_their_own_registers_and_local_memory){
    EXPECT(".func (.param .b32 result) fib(.param .b32 n) { .reg .b32 a, b; .reg .pred small; .local .b32 kept;"
           "ld.param.b32 a, [n]; setp.lt.u32 small, a, 2; @small bra DONE; sub.u32 b, a, 1; call (b), fib, (b);"
           "st.local.b32 [kept], b; sub.u32 a, a, 2; { .param .b32 x; .param .b32 y; st.param.b32 [x], a;"
           "call (y), fib, (x); ld.param.b32 a, [y]; } ld.local.b32 b, [kept]; add.u32 a, a, b;"
           "DONE: st.param.b32 [result], a; ret; }",
           "rem.u32 %r3, %i, 11; call (%r4), fib, (%r3); st.u32 [%mine], %r4;", SHAPE(1, 40), fibonacci(i % 11))}

TEST(executor, lanes_call_through_different_pointers_and_jump_through_a_table)
{
    EXPECT(".func (.reg .b32 y) twice(.reg .b32 x) { add.u32 y, x, x; ret; }"
           ".func (.reg .b32 y) square(.reg .b32 x) { mul.lo.u32 y, x, x; } .global .u64 table[] = {twice, square};",
           "and.b32 %r3, %i, 1; mad.wide.u32 %d0, %r3, 8, table; ld.global.u64 %d1, [%d0];"
           "P: .callprototype (.reg .b32 _) _ (.reg .b32 _); call (%r4), %d1, (%i), P;"
           "T: .branchtargets A, B, C; rem.u32 %r3, %i, 3; brx.idx %r3, T;"
           "A: add.u32 %r4, %r4, 1000; B: add.u32 %r4, %r4, 1000; C: st.u32 [%mine], %r4;",
           SHAPE(1, 32), (i & 1 ? i * i : 2 * i) + 1000 * (2 - i % 3))
}

/* A random structured program over eight values, which can be written as PTX or run here for one thread. */

struct statement {
    enum { MIX, GUARDED_MIX, WIDE_MIX, BRANCH, LOOP, KINDS } kind;
    unsigned to, from, label;
    uint32_t constant;
    struct statement *inner[2], *next;
};

static struct statement *random_statements(unsigned depth, unsigned *labels)
{
    struct statement *first = NULL;
    for (uint64_t count = 1 + test_random() % 4; count--;) {
        struct statement *statement = test_alloc(sizeof *statement);
        *statement = (struct statement){test_random() % (depth ? KINDS : BRANCH),
                                        test_random() % 8,
                                        test_random() % 8,
                                        ++*labels,
                                        (uint32_t)test_random(),
                                        .next = first};
        for (int i = 0; i < (statement->kind == BRANCH ? 2 : statement->kind == LOOP); i++)
            statement->inner[i] = random_statements(depth - 1, labels);
        first = statement;
    }
    return first;
}

static void interpret(const struct statement *s, uint32_t *v)
{
    for (; s; s = s->next)
        if (s->kind == MIX || (s->kind == GUARDED_MIX && v[s->from] >> 9 & 1))
            v[s->to] = v[s->from] * s->constant + 1;
        else if (s->kind == WIDE_MIX)
            v[s->to] = (uint32_t)((uint64_t)v[s->from] * s->constant >> 16) + v[s->to];
        else if (s->kind == BRANCH)
            interpret(s->inner[v[s->from] >> 9 & 1], v);
        else if (s->kind == LOOP)
            for (uint32_t trips = v[s->from] >> 7 & 3; trips--;)
                interpret(s->inner[0], v);
}

static const char *as_ptx(const struct statement *s)
{
    if (!s)
        return "";
    const char *test = test_format("and.b32 %%r0, v%u, 512; setp.ne.u32 %%p0, %%r0, 0;", s->from), *own = NULL;
    if (s->kind == WIDE_MIX)
        own = test_format(
            "{ .reg .b64 w; mul.wide.u32 w, v%u, %u; shr.u64 w, w, 16; cvt.u32.u64 %%r0, w; add.u32 v%u, v%u, %%r0; }",
            s->from, s->constant, s->to, s->to);
    else if (s->kind == BRANCH)
        own = test_format("%s @%%p0 bra T%u; %s bra E%u; T%u: %s E%u:", test, s->label, as_ptx(s->inner[0]), s->label,
                          s->label, as_ptx(s->inner[1]), s->label);
    else if (s->kind == LOOP)
        own = test_format(
            "{ .reg .b32 n; bfe.u32 n, v%u, 7, 2; TOP: setp.eq.u32 %%p0, n, 0; @%%p0 bra OUT; %s sub.u32 n, n, 1;"
            "bra TOP; OUT: }",
            s->from, as_ptx(s->inner[0]));
    else
        own = test_format("%s %s mad.lo.u32 v%u, v%u, %u, 1;", test, s->kind == MIX ? "" : "@%p0", s->to, s->from,
                          s->constant);
    return test_format("%s\n%s", own, as_ptx(s->next));
}

TEST(executor, random_divergent_programs_compute_what_each_thread_would_alone)
{
    FOR_EACH_ENGINE(rig)
        for (int round = 0; round < 40; round++) {
            unsigned labels = 0;
            const struct statement *program = random_statements(4, &labels);
            const char *body = ".reg .b32 v<8>;", *sum = "mov.u32 %r3, 0;";
            for (unsigned i = 0; i < 8; i++) {
                body = test_format("%s mul.lo.u32 v%u, %%i, %u;", body, i, 977 * (i + 1));
                sum = test_format("%s mad.lo.u32 %%r3, %%r3, 31, v%u;", sum, i);
            }
            const uint32_t *out = rig_result(
                rig, "", test_format("%s %s %s st.u32 [%%mine], %%r3;", body, as_ptx(program), sum), SHAPE(1, 48));
            for (uint32_t thread = 0; thread < 48; thread++) {
                uint32_t values[8], expected = 0;
                for (uint32_t i = 0; i < 8; i++)
                    values[i] = thread * 977 * (i + 1);
                interpret(program, values);
                for (size_t i = 0; i < 8; i++)
                    expected = expected * 31 + values[i];
                CHECK_EQ(out[thread], expected);
            }
        }
}

#define WAIT_FOR_CLOCK(cycles, inside)                                                     \
    "mov.u64 %d0, %clock64; WAIT: " inside "mov.u64 %d1, %clock64; sub.u64 %d1, %d1, %d0;" \
    "setp.lt.u64 %p0, %d1, " #cycles "; @%p0 bra WAIT; st.u32 [%mine], %d1;"

TEST(executor, an_idle_wait_for_the_clock_takes_its_time_but_few_instructions_unless_it_polls)
{
    struct rig *rig = rig_open(SMALL_GPU, ONE_THREAD);
    uint32_t waited = rig_result(rig, "", WAIT_FOR_CLOCK(2000000000, ""), SHAPE(1, 1))[0];
    CHECK(waited >= 2000000000 && waited < 2002000000);
    CHECK(rig_record(rig, 0)->end_cycle - rig_record(rig, 0)->start_cycle >= 2000000000);
    CHECK(rig_record(rig, 0)->counters.warp_instructions < 1000000);
    rig_result(rig, "", WAIT_FOR_CLOCK(1000000, "ld.volatile.u32 %r3, [%mine];"), SHAPE(1, 1));
    CHECK(rig_record(rig, 0)->counters.warp_instructions > 500000);
}

/* What the atomics return depends on the order of warps, and so on the engine. */
TEST(executor, counts_alike_in_every_engine_when_no_branch_depends_on_an_atomic)
{
    const char *body =
        "rem.u32 %r3, %i, 3; setp.eq.u32 %p0, %r3, 0; @%p0 bra JOIN; rem.u32 %r4, %i, 16; mov.u32 %r7, 0;"
        "add.u32 %r4, %r4, 20; L: mad.lo.u32 %r5, %r4, 40503, %i; mul.lo.u32 %r5, %r5, 2654435761;"
        "atom.global.max.u32 %r6, [%out], %r5; add.u32 %r7, %r7, %r6; sub.u32 %r4, %r4, 1;"
        "setp.ne.u32 %p1, %r4, 0; @%p1 bra L; JOIN: st.global.u32 [%mine+4], %r7;";
    uint64_t expected = 0;
    FOR_EACH_ENGINE(rig) {
        rig_result(rig, "", body, SHAPE(16, 128));
        expected = expected ?: rig_record(rig, 0)->counters.warp_instructions;
        CHECK_EQ(rig_record(rig, 0)->counters.warp_instructions, expected);
    }
}

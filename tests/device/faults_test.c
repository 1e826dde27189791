#include "support/rig.h"

static void check_failure(const char *declarations, const char *body, struct shape shape, enum status status,
                          const char *message)
{
    FOR_EACH_ENGINE(rig) {
        uint64_t buffer = rig_buffer(rig, 4096).address;
        CHECK_EQ(rig_run(rig, kernel_text(declarations, body), shape, buffer, buffer + 2048), status);
        CHECK_CONTAINS(rig->messages.message, message);
        CHECK_EQ(direct_call(&rig->direct, (struct command){COMMAND_MEMORY_INFO}, NULL), status);
        CHECK(!rig_record(rig, 0)->completed);
    }
}

TEST(faults, a_stray_access_names_kernel_cta_thread_and_line)
{
    check_failure(
        ".file 1 \"/src/blur.cu\"", "setp.eq.u32 %p0, %i, 223; .loc 1 18 5\n @%p0 ld.global.u32 %r3, [%out+0x200000];",
        SHAPE(5, 64), STATUS_ILLEGAL_ADDRESS,
        "kernel k, CTA (3,0,0), thread (31,0,0): 4-byte load at 0x200000200000 is outside device memory (blur.cu:18)");
}

TEST(faults, each_kind_gives_the_error_that_hardware_does)
{
    struct shape shape = SHAPE(8, 64);
    check_failure("", "st.u64 [%mine], 0;", shape, STATUS_MISALIGNED, "thread (1,0,0): 8-byte store at");
    check_failure("", "st.u32 [0], 0;", shape, STATUS_ILLEGAL_ADDRESS, "(test.ptx:2)");
    check_failure("", ".shared .b8 s[64]; mul.lo.u32 %r3, %i, 16; st.shared.u32 [%r3], 0; st.shared.u8 [s], 0;", shape,
                  STATUS_ILLEGAL_ADDRESS, "outside the CTA's shared memory");
    check_failure("", ".local .b8 l[16]; ld.local.u32 %r3, [l+4096];", shape, STATUS_ILLEGAL_ADDRESS, "local memory");
    check_failure("", ".local .u32 l; cvta.local.u64 %d0, l; red.add.u32 [%d0], 1;", shape, STATUS_ADDRESS_SPACE,
                  "atomic");
    check_failure("", "trap;", shape, STATUS_LAUNCH_FAILURE, "trap");
    check_failure("", "bar.sync %ntid.x;", shape, STATUS_ILLEGAL_INSTRUCTION, "barrier 64");
    check_failure("", "P: .callprototype _ (); call %out, P;", shape, STATUS_INVALID_PC, "no function");
    check_failure(".func f() { call f; ret; }", "call f;", SHAPE(1, 32), STATUS_ILLEGAL_ADDRESS, "stack overflows");
}

TEST(faults, reading_a_little_past_an_allocation_is_not_one)
{
    FOR_EACH_ENGINE(rig)
        CHECK_OK(rig,
                 rig_run(rig, kernel_text("", "ld.u32 %r3, [%mine];"), SHAPE(1, 256), rig_buffer(rig, 16).address, 0));
}

TEST(faults, a_context_cannot_reach_anothers_memory_or_share_its_failure)
{
    FOR_EACH_ENGINE(rig) {
        struct buffer secret = rig_buffer(rig, 16);
        struct rig *other = test_alloc(sizeof *other);
        CHECK(direct_open(&other->direct, other->system = rig->system, &other->messages));
        CHECK_EQ(rig_run(other, kernel_text("", "st.u32 [%out], 1;"), SHAPE(1, 1), secret.address, 0),
                 STATUS_ILLEGAL_ADDRESS);
        CHECK_EQ(secret.words[0], 0);
        CHECK_EQ(rig_result(rig, "", "st.u32 [%out], 2;", SHAPE(1, 1))[0], 2);
    }
}

TEST(deadlock, at_barriers_is_explained)
{
    check_failure("", "shr.u32 %r3, %i, 5; bar.sync %r3;", SHAPE(1, 64), STATUS_TIMEOUT,
                  "warp 0, lanes 0xffffffff: waits at barrier 0, which 1 of 2 warps have reached (test.ptx:2)");
    check_failure("", "setp.lt.u32 %p0, %i, 16; @%p0 bra A; bar.sync 0; ret; A: bar.warp.sync -1;", SHAPE(1, 32),
                  STATUS_TIMEOUT, "lanes 0x0000ffff: waits for the other lanes of its member mask");
}

TEST(deadlock, of_a_spin_on_a_flag_that_nobody_sets_is_explained)
{
    check_failure("", "L: ld.volatile.u32 %r3, [%in]; setp.eq.u32 %p0, %r3, 0; @%p0 bra L;", SHAPE(2, 64),
                  STATUS_TIMEOUT, "loops, and nothing that it reads changes");
    check_failure("", "setp.eq.u32 %p0, %i, 0; L: @%p0 bra L; bar.sync 0;", SHAPE(1, 64), STATUS_TIMEOUT, "deadlock");
}

TEST(deadlock, is_found_though_the_loop_stores_what_was_there_already)
{
    check_failure(
        "",
        ".shared .u32 seen; L: bar.sync 0; setp.eq.u32 %p0, %i, 0; @%p0 ld.volatile.u32 %r3, [%in];"
        "@%p0 st.shared.u32 [seen], %r3; bar.sync 0; ld.shared.u32 %r4, [seen]; setp.eq.u32 %p0, %r4, 0; @%p0 bra L;",
        SHAPE(1, 64), STATUS_TIMEOUT, "deadlock");
}

TEST(deadlock, of_a_grid_wide_barrier_that_does_not_fit_the_gpu_is_explained)
{
    check_failure("",
                  "setp.ne.u32 %p0, %tid.x, 0; @%p0 bra END; red.add.u32 [%in], 1; L: ld.volatile.u32 %r3, [%in];"
                  "setp.lt.u32 %p0, %r3, 10; @%p0 bra L; END: bar.sync 0;",
                  SHAPE(10, 1024), STATUS_TIMEOUT, "4 of its 10 CTAs have not started");
}

TEST(deadlock, is_not_declared_for_a_wait_that_gives_up_by_itself)
{
    FOR_EACH_ENGINE(rig) {
        const char *body = test_format(
            "mov.u32 %%r4, 0; L: ld.volatile.u32 %%r3, [%%in]; add.u32 %%r4, %%r4, 1; setp.eq.u32 %%p0, %%r3, 0;"
            "setp.lt.and.u32 %%p0, %%r4, %d, %%p0; @%%p0 bra L; st.u32 [%%out], 1;",
            rig->engine == ENGINE_TIMED ? 30000 : 300000);
        CHECK_EQ(rig_result(rig, "", body, SHAPE(1, 1))[0], 1);
    }
}

TEST(launches, that_are_impossible_are_refused_with_the_reason_and_do_not_stick)
{
    static const struct {
        struct shape shape;
        enum status status;
        const char *message;
    } cases[] = {
        {{{0, 1, 1}, {1, 1, 1}}, STATUS_INVALID_CONFIGURATION, "a grid of (0,1,1)"},
        {{{1, 65536, 1}, {1, 1, 1}}, STATUS_INVALID_CONFIGURATION, "a grid of (1,65536,1)"},
        {{{1, 1, 1}, {33, 32, 1}}, STATUS_INVALID_CONFIGURATION, "a block of (33,32,1)"},
        {{{1, 1, 1}, {1, 1, 65}}, STATUS_INVALID_CONFIGURATION, "a block of (1,1,65)"},
        {{{1, 1, 1}, {1, 1, 1}, 1 << 20}, STATUS_INVALID_VALUE, "shared memory are more than this GPU's 232448"},
    };
    struct rig *rig = rig_open(SMALL_GPU, TIMED);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CHECK_EQ(rig_run(rig, kernel_text("", ""), cases[i].shape, 0, 0), cases[i].status);
        CHECK_CONTAINS(rig->messages.message, cases[i].message);
    }
    CHECK_OK(rig, rig_run(rig, kernel_text("", ""), (struct shape){{1, 1, 1}, {1024, 1, 1}, 232448}, 0, 0));
}

static uint64_t plausible_word(uint64_t address)
{
    const uint64_t choices[] = {
        0, 1, 1, test_random() % 40, test_random() % 5000, address, address + test_random() % 5000, test_random()};
    return choices[test_random() % COUNT_OF(choices)];
}

TEST(commands, random_ones_are_answered_and_harm_no_other_context)
{
    FOR_EACH_ENGINE(rig) {
        struct rig *wild = test_alloc(sizeof *wild);
        for (int round = 0; round < 20; round++) {
            uint32_t kernel = 0;
            CHECK(direct_open(&wild->direct, wild->system = rig->system, &wild->messages));
            CHECK_OK(rig, rig_compile(wild, kernel_text("", "st.u32 [%out], 1;"), &kernel));
            uint64_t address = rig_buffer(wild, 4096).address, payload[] = {address, address};
            for (int i = 0; i < 200; i++) {
                struct command command = {
                    (uint16_t)(test_random() % (COMMAND_KINDS + 1)), (uint16_t)(test_random() % 4),
                    .payload_bytes = test_random() % 2 ? sizeof payload : 0, .stream = (uint32_t)(test_random() % 3),
                    .handle = (uint32_t)(test_random() % 3)};
                command.copy =
                    (struct copy_command){plausible_word(address), plausible_word(address), plausible_word(address),
                                          plausible_word(address), plausible_word(address), plausible_word(address)};
                if (command.kind == COMMAND_LAUNCH && i % 2)
                    command.launch = (struct launch_command){{2, 1, 1}, {(uint32_t)test_random() % 1100, 1, 1}};
                /* These wait for a second thread of the client's, which this one does not have. */
                if (command.kind == COMMAND_HOLD || command.kind == COMMAND_AWAIT_HOLD)
                    continue;
                direct_call(&wild->direct, command, payload);
                CHECK(wild->direct.answered);
            }
            context_close(wild->direct.context);
        }
        CHECK_EQ(rig_result(rig, "", "st.u32 [%out], 2;", SHAPE(1, 1))[0], 2);
    }
}

#include "support/rig.h"

static uint32_t new_stream(struct rig *rig, bool is_independent, int priority)
{
    return (uint32_t)rig_call(rig, (struct command){COMMAND_CREATE_STREAM, .new_stream = {priority, is_independent}});
}

static uint32_t record_event(struct rig *rig, uint32_t stream)
{
    uint32_t event = (uint32_t)rig_call(rig, (struct command){COMMAND_CREATE_EVENT});
    rig_call(rig, (struct command){COMMAND_RECORD_EVENT, .stream = stream, .handle = event});
    return event;
}

/* Each of its CTAs takes at least 50,000 cycles, which is far longer than the calls between launches. */
static void queue_slow_kernel(struct rig *rig, uint32_t stream, struct shape shape)
{
    uint32_t kernel = 0;
    CHECK_OK(rig, rig_compile(rig, kernel_text("", "nanosleep.u32 26000;"), &kernel));
    shape.stream = stream;
    CHECK_OK(rig, rig_queue(rig, kernel, shape, 0, 0));
}

static bool last_two_overlap(struct rig *rig)
{
    CHECK_OK(rig, rig_wait(rig));
    return rig_record(rig, 0)->start_cycle < rig_record(rig, 1)->end_cycle;
}

TEST(streams, overlap_unless_cuda_orders_them)
{
    struct rig *rig = rig_open(SMALL_GPU, TIMED);
    uint32_t a = new_stream(rig, false, 0), b = new_stream(rig, false, 0), loose = new_stream(rig, true, 0);
    const uint32_t cases[][3] = {{a, a, false},
                                 {a, b, true},
                                 {a, DEFAULT_STREAM, false},
                                 {DEFAULT_STREAM, a, false},
                                 {DEFAULT_STREAM, loose, true},
                                 {loose, DEFAULT_STREAM, true}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        test_case("case %zu", i);
        queue_slow_kernel(rig, cases[i][0], SHAPE(1, 32));
        queue_slow_kernel(rig, cases[i][1], SHAPE(1, 32));
        CHECK_EQ(last_two_overlap(rig), cases[i][2]);
    }
    queue_slow_kernel(rig, a, SHAPE(1, 32));
    rig_call(rig, (struct command){COMMAND_AWAIT_EVENT, .stream = b, .handle = record_event(rig, a)});
    queue_slow_kernel(rig, b, SHAPE(1, 32));
    CHECK(!last_two_overlap(rig));
}

TEST(streams, total_cycles_count_overlapping_kernels_once)
{
    struct rig *rig = rig_open(SMALL_GPU, TIMED);
    queue_slow_kernel(rig, new_stream(rig, false, 0), SHAPE(1, 32));
    queue_slow_kernel(rig, new_stream(rig, false, 0), SHAPE(1, 32));
    CHECK(last_two_overlap(rig));
    CHECK_EQ(results_total(system_results(rig->system)).cycles,
             rig_record(rig, 0)->end_cycle - rig_record(rig, 1)->start_cycle);
}

TEST(streams, an_urgent_kernel_overtakes_the_waiting_ctas_of_an_earlier_one)
{
    struct rig *rig = rig_open(SMALL_GPU, TIMED);
    queue_slow_kernel(rig, new_stream(rig, false, 0), SHAPE(24, 1024));
    queue_slow_kernel(rig, new_stream(rig, false, -1), SHAPE(6, 1024));
    CHECK_OK(rig, rig_wait(rig));
    CHECK(rig_record(rig, 0)->end_cycle < rig_record(rig, 1)->end_cycle);
}

TEST(streams, a_kernel_that_waits_for_one_in_another_stream_gets_it_even_across_a_fast_forward)
{
    for (int engine = 0; engine <= ENGINES; engine++) {
        struct rig *rig =
            engine < ENGINES
                ? rig_for_engine(engine)
                : rig_open(SMALL_GPU, (struct simulator_options){.is_timed = true, .selection.fast_forward = 1});
        uint32_t waits = 0, sets = 0;
        struct buffer flag = rig_buffer(rig, 8);
        CHECK_OK(
            rig,
            rig_compile(
                rig,
                kernel_text("",
                            "L: ld.volatile.u32 %r3, [%in]; setp.eq.u32 %p0, %r3, 0; @%p0 bra L; st.u32 [%in+4], %r3;"),
                &waits));
        CHECK_OK(rig, rig_compile(rig, kernel_text("", "st.volatile.u32 [%in], 9;"), &sets));
        rig_queue(rig, waits, (struct shape){{1, 1, 1}, {1, 1, 1}, 0, new_stream(rig, false, 0)}, 0, flag.address);
        rig_queue(rig, sets, (struct shape){{1, 1, 1}, {1, 1, 1}, 0, new_stream(rig, false, 0)}, 0, flag.address);
        CHECK_OK(rig, rig_wait(rig));
        CHECK_EQ(flag.words[1], 9);
    }
}

TEST(time, a_poll_advances_the_device_by_one_calls_time)
{
    struct rig *rig = rig_open(SMALL_GPU " host.call-time=1us launch-latency=0 kernel-set-up=0", TIMED);
    queue_slow_kernel(rig, DEFAULT_STREAM, SHAPE(1, 32));
    int polls = 1;
    while (direct_call(&rig->direct, (struct command){COMMAND_WAIT_STREAM, COMMAND_POLLS}, NULL) == STATUS_NOT_READY)
        polls++;
    CHECK_EQ(polls, 27);
}

TEST(time, a_copy_takes_the_links_time_between_two_events)
{
    struct rig *rig = rig_open(SMALL_GPU " host.link-bandwidth=10GB/s host.copy-latency=3us host.call-time=1us", TIMED);
    uint64_t host = direct_allocate(&rig->direct, MEMORY_PINNED, NULL, 1000000),
             device = rig_buffer(rig, 1000000).address;
    uint32_t before = record_event(rig, DEFAULT_STREAM);
    rig_call(rig, (struct command){COMMAND_COPY, .copy = {device, host, 1000000, 1}});
    uint32_t after = record_event(rig, DEFAULT_STREAM);
    CHECK_EQ(direct_call(&rig->direct, (struct command){COMMAND_EVENT_TIME, .handle = after}, NULL), STATUS_NOT_READY);
    CHECK_OK(rig, rig_wait(rig));
    uint64_t start_ps = rig_call(rig, (struct command){COMMAND_EVENT_TIME, .handle = before});
    CHECK_EQ(rig_call(rig, (struct command){COMMAND_EVENT_TIME, .handle = after}) - start_ps, (1 + 100 + 3) * 1000000);
}

TEST(time, fast_forward_changes_engine_after_that_many_launches)
{
    struct rig *rig = rig_open(SMALL_GPU, (struct simulator_options){.is_timed = true, .selection.fast_forward = 2});
    for (int i = 0; i < 4; i++)
        queue_slow_kernel(rig, DEFAULT_STREAM, SHAPE(2, 32));
    CHECK_OK(rig, rig_wait(rig));
    for (size_t age = 0; age < 4; age++)
        CHECK(rig_record(rig, age)->completed && rig_record(rig, age)->is_timed == (age < 2));
    CHECK(rig_record(rig, 1)->start_cycle >= rig_record(rig, 2)->end_cycle);
}

/* Far more streams than the device keeps busy at once. */
enum { MANY_STREAMS = 1500 };

TEST(streams, keep_their_order_however_many_have_work)
{
    /* Launch number `in` notes how many had run before it. */
    const char *note_turn =
        kernel_text("", "atom.add.u32 %r3, [%out], 1; mad.lo.u64 %d0, %in, 4, %out; st.u32 [%d0], %r3;");
    FOR_EACH_ENGINE(rig) {
        enum { LAUNCHES = 3 * MANY_STREAMS };
        uint32_t kernel = 0, streams[MANY_STREAMS] = {DEFAULT_STREAM}, last_in[MANY_STREAMS] = {0};
        uint32_t(*earlier)[3] = test_alloc((LAUNCHES + 1) * sizeof *earlier);
        struct buffer turns = rig_buffer(rig, (LAUNCHES + 1) * sizeof(uint32_t));
        CHECK_OK(rig, rig_compile(rig, note_turn, &kernel));
        for (size_t i = 1; i < MANY_STREAMS; i++)
            streams[i] = new_stream(rig, false, 0);
        for (uint32_t launch = 1; launch <= LAUNCHES; launch++) {
            size_t own = test_random() % MANY_STREAMS, other = test_random() % MANY_STREAMS;
            bool awaits = test_random() % 2;
            if (awaits)
                rig_call(rig, (struct command){COMMAND_AWAIT_EVENT, .stream = streams[own],
                                               .handle = record_event(rig, streams[other])});
            earlier[launch][0] = own ? last_in[own] : launch - 1;
            earlier[launch][1] = awaits ? last_in[other] : 0;
            earlier[launch][2] = last_in[0];
            last_in[own] = launch;
            struct shape shape = {{1, 1, 1}, {1, 1, 1}, .stream = streams[own]};
            CHECK_OK(rig, rig_queue(rig, kernel, shape, turns.address, launch));
        }
        CHECK_OK(rig, rig_wait(rig));
        CHECK_EQ(turns.words[0], LAUNCHES);
        for (uint32_t launch = 1; launch <= LAUNCHES; launch++)
            for (size_t i = 0; i < COUNT_OF(*earlier); i++)
                CHECK(!earlier[launch][i] || turns.words[earlier[launch][i]] < turns.words[launch]);
    }
}

TEST(streams, that_all_wait_for_a_spinning_kernel_do_not_keep_out_the_one_that_releases_it)
{
    FOR_EACH_ENGINE(rig) {
        uint32_t spin = 0;
        struct buffer flag = rig_buffer(rig, sizeof(uint32_t));
        CHECK_OK(rig, rig_compile(
                          rig, kernel_text("", "L: ld.volatile.u32 %r3, [%in]; setp.eq.u32 %p0, %r3, 0; @%p0 bra L;"),
                          &spin));
        struct shape shape = {{1, 1, 1}, {1, 1, 1}, .stream = new_stream(rig, true, 0)};
        CHECK_OK(rig, rig_queue(rig, spin, shape, 0, flag.address));
        uint32_t ended = record_event(rig, shape.stream);
        for (int i = 0; i < MANY_STREAMS; i++)
            rig_call(rig, (struct command){COMMAND_AWAIT_EVENT, .stream = new_stream(rig, true, 0), .handle = ended});
        rig_call(rig,
                 (struct command){COMMAND_FILL, .stream = new_stream(rig, true, 0), .copy = {flag.address, 1, 4, 1}});
        CHECK_OK(rig, rig_wait(rig));
    }
}

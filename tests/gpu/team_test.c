/* A timed run on several host threads gives just what it gives on one. */
#include "gpu/races.h"
#include "support/rig.h"

#include <dirent.h>

#define TEAM_GPU "h100 sm.count=36 l2.slices=4 l2.size=256KiB dram.channels=2 dram.size=1GiB"

enum { BUFFER_BYTES = 64 * KIB, MOST_LAUNCHES = 3 };

/* Some launches of one kernel, each in a stream of its own, which share their two buffers. */
struct job {
    const char *settings, *declarations, *body;
    struct shape shape;
    unsigned launches;
};

struct outcome {
    struct rig *rig;
    enum status status;
    struct buffer out, in;
};

static size_t count_host_threads(void)
{
    DIR *tasks = opendir("/proc/self/task");
    CHECK(tasks);
    size_t count = 0;
    while (readdir(tasks))
        count++;
    closedir(tasks);
    return count;
}

static struct outcome run_job(const struct job *job, unsigned threads)
{
    struct rig *rig = rig_open(
        job->settings, (struct simulator_options){.is_timed = true, .threads = threads, .forces_threads = true});
    struct outcome outcome = {.rig = rig, .out = rig_buffer(rig, BUFFER_BYTES), .in = rig_buffer(rig, BUFFER_BYTES)};
    uint32_t kernel = 0;
    CHECK_OK(rig, rig_compile(rig, kernel_text(job->declarations ?: "", job->body), &kernel));
    size_t earlier_threads = count_host_threads();
    for (unsigned launch = 0; launch < job->launches; launch++) {
        struct shape shape = job->shape;
        shape.stream =
            launch ? (uint32_t)rig_call(rig, (struct command){COMMAND_CREATE_STREAM, .new_stream = {0, true}}) : 0;
        CHECK_OK(rig, rig_queue(rig, kernel, shape, outcome.out.address, outcome.in.address));
    }
    outcome.status = rig_wait(rig);
    CHECK_EQ(count_host_threads() > earlier_threads, threads > 1);
    return outcome;
}

static void check_same_profiles(const struct kernel_profile *one, const struct kernel_profile *many)
{
    for (; one; one = one->next_copy, many = many->next_copy) {
        CHECK(many);
        for (size_t op = 0; op < one->count; op++)
            CHECK(memcmp(one->ops[op].slots, many->ops[op].slots, sizeof one->ops[op].slots) == 0);
    }
}

/* ThreadSanitizer leaves room for only a few contexts' addresses at a time. */
static void close_early(struct rig *rig)
{
    simulator_destroy(rig->simulator);
    rig->simulator = NULL;
}

/* Returns the outcome on one thread. */
static struct outcome check_same_on_threads(const struct job *job, unsigned threads)
{
    test_case("%u threads, %u launches, %s", threads, job->launches, job->settings);
    struct outcome one = run_job(job, 1);
    struct outcome many = run_job(job, threads);
    CHECK_EQ(many.status, one.status);
    CHECK_SAME_TEXT(many.rig->messages.message, one.rig->messages.message);
    CHECK(memcmp(many.out.words, one.out.words, BUFFER_BYTES) == 0);
    CHECK(memcmp(many.in.words, one.in.words, BUFFER_BYTES) == 0);
    CHECK_EQ(many.rig->system->now_ps, one.rig->system->now_ps);
    for (unsigned age = 0; age < job->launches; age++) {
        const struct kernel_record *expected = rig_record(one.rig, age), *actual = rig_record(many.rig, age);
        CHECK_EQ(actual->start_cycle, expected->start_cycle);
        CHECK_EQ(actual->end_cycle, expected->end_cycle);
        CHECK(memcmp(&actual->counters, &expected->counters, sizeof(struct counters)) == 0);
    }
    check_same_profiles(one.rig->system->results.profiles.items[0], many.rig->system->results.profiles.items[0]);
    close_early(many.rig);
    return one;
}

/* Each thread reads and writes lines that others do, so it soon fills its way into the network. */
static const char scattering_kernel[] =
    "mul.lo.u32 %r3, %i, 2654435761; shr.u32 %r3, %r3, 18; mad.wide.u32 %d0, %r3, 4, %out; ld.u32 %r4, [%d0];"
    "mov.u32 %r5, %clock; add.u32 %r4, %r4, %r5; st.u32 [%mine], %r4;";

TEST(team, on_random_hardware_racy_kernels_end_alike_on_any_number_of_threads)
{
    static const char *const extras[] = {"sm.max-ctas=1",
                                         "sm.max-ctas=2",
                                         "sm.max-ctas=32",
                                         "sm.l1.prefetcher=stride",
                                         "l2.prefetcher=stride",
                                         "l2.keeps-copies=on",
                                         "launch-latency=0ns kernel-set-up=0ns",
                                         "sm.cta-launch-latency=2 sm.warp-launch-interval=0"};
    for (unsigned round = 0; round < COUNT_OF(extras); round++) {
        unsigned sms = 9 + (unsigned)(test_random() % 24);
        bool scatters = test_random() % 2;
        struct job job = {.settings = test_format("%s sm.count=%u %s", random_hardware(), sms, extras[round]),
                          .body = scatters ? scattering_kernel : racing_kernel,
                          .shape = SHAPE(sms + (uint32_t)(test_random() % 8), scatters ? 16 : 2),
                          .launches = 1 + (unsigned)(test_random() % MOST_LAUNCHES)};
        struct outcome outcome = check_same_on_threads(&job, 2 + round % 3);
        CHECK_OK(outcome.rig, outcome.status);
        close_early(outcome.rig);
    }
}

TEST(team, a_grid_of_many_waves_ends_alike_on_two_three_and_sixteen_threads)
{
    struct job job = {.settings = TEAM_GPU " sm.max-ctas=2 l2.slices=16 dram.channels=8",
                      .body = scattering_kernel,
                      .shape = SHAPE(200, 32),
                      .launches = 2};
    static const unsigned counts[] = {2, 3, 16};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        CHECK_EQ(check_same_on_threads(&job, counts[i]).status, STATUS_OK);
}

TEST(team, ctas_take_a_spinning_lock_in_the_same_order)
{
    enum { CTAS = 18 };
    struct job job = {.settings = TEAM_GPU,
                      .body = "L: atom.cas.b32 %r3, [%in], 0, 1; setp.ne.u32 %p0, %r3, 0; @%p0 bra L;"
                              "ld.volatile.u32 %r4, [%in+4]; st.u32 [%mine], %r4; add.u32 %r4, %r4, 1;"
                              "st.volatile.u32 [%in+4], %r4; atom.exch.b32 %r3, [%in], 0;",
                      .shape = SHAPE(CTAS, 1),
                      .launches = 1};
    CHECK_EQ(check_same_on_threads(&job, 3).in.words[1], CTAS);
}

TEST(team, clusters_that_span_partitions_race_alike)
{
    struct job job = {.settings = TEAM_GPU,
                      .body = ".shared .align 4 .b32 count; st.shared.u32 [count], 0; cvta.shared.u64 %d0, count;"
                              "mapa.u64 %d1, %d0, 0; barrier.cluster.arrive; barrier.cluster.wait;"
                              "atom.add.u32 %r3, [%d1], 1; st.u32 [%mine], %r3;"
                              "barrier.cluster.arrive; barrier.cluster.wait;",
                      .shape = {.grid = {120, 1, 1}, .block = {64, 1, 1}, .cluster = {5, 1, 1}},
                      .launches = 1};
    CHECK_EQ(check_same_on_threads(&job, 4).status, STATUS_OK);
}

TEST(team, of_many_faults_the_same_one_is_reported)
{
    struct job job = {.settings = TEAM_GPU,
                      .body = "atom.add.u32 %r3, [%in], 1; setp.gt.u32 %p0, %r3, 700; @%p0 st.u32 [%mine+1], 1;",
                      .shape = SHAPE(100, 32),
                      .launches = 1};
    for (unsigned threads = 2; threads <= 4; threads++)
        CHECK_CONTAINS(check_same_on_threads(&job, threads).rig->messages.message, "misaligned");
}

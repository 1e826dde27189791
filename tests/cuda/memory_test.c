/* Registered and mapped memory as programs meet them, and the limits that hosts put on memory. */
#include "support/shell.h"

static void check_passes(struct finished run)
{
    CHECK_STATUS(run, 0);
    CHECK_CONTAINS(run.out, "PASS");
}

static void check_passes_in_each_mode(const char *program)
{
    static const char *const modes[] = {"functional --threads 3", "timing"};
    need_nvcc();
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        test_case("%s, %s", program, modes[i]);
        check_passes(shell("heddle run --mode %s -- %s", modes[i], program));
    }
}

TEST(registered_memory, stays_the_programs_own_and_is_copied_in_order)
{
    check_passes_in_each_mode("registered");
}

TEST(registered_memory, faults_where_it_is_read_only_and_beyond_its_pages)
{
    static const char *const cases[][2] = {{"store", "is in read-only memory"},
                                           {"atomic", "is in read-only memory"},
                                           {"beyond", "is outside device memory"}};
    need_nvcc();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        test_case("%s", cases[i][0]);
        struct finished run = shell("heddle run -- registered %s", cases[i][0]);
        check_passes(run);
        CHECK_CONTAINS(run.err, cases[i][1]);
    }
}

TEST(mapped_memory, aliases_and_answers_as_documented)
{
    check_passes_in_each_mode("mappings");
}

TEST(replay, keeps_registered_memory_and_aliases)
{
    static const char *const programs[] = {"registered list", "registered hardware", "mappings few"};
    need_nvcc();
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        test_case("%s", programs[i]);
        check_passes(shell("heddle run --capture all --out first -- %s", programs[i]));
        struct finished run = shell("heddle replay --out again first/launches.capture");
        int launches = (int)total_of(read_stats("first"), "kernels");
        CHECK_STATUS(run, 0);
        CHECK_CONTAINS(run.err, test_format(" %1$d of %1$d launches left the memory", launches));
    }
}

TEST(replay, compares_pinned_and_registered_memory)
{
    need_nvcc();
    check_passes(shell("heddle run --capture all --out first -- registered hardware"));
    struct finished run = shell("heddle replay --set sm.count=2 --out again first/launches.capture");
    CHECK_CONTAINS(run.err, "launch 1 differs from its original in the memory that it left");
    CHECK_CONTAINS(run.err, "launch 2 differs from its original in the memory that it left");
}

TEST(host_limits, leave_room_for_small_programs)
{
    need_nvcc();
    check_passes(
        shell("ulimit -v 1500000; heddle run --threads 2 -- sh -c 'allocate 64 8 & allocate 64 8 && wait $!'"));
    check_passes(shell("ulimit -f 100000; heddle run -- allocate 1000 8"));
}

TEST(host_limits, are_named_when_they_refuse)
{
    static const char *const cases[][3] = {{"-v 1500000", "2000 1", "\"ulimit -v\""},
                                           {"-f 100000", "1 200", "\"ulimit -f\""},
                                           {"-f 1000", "1 1", "\"ulimit -f\""}};
    need_nvcc();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        test_case("%s", cases[i][0]);
        struct finished run = shell("ulimit %s; heddle run --threads 2 -- allocate %s", cases[i][0], cases[i][1]);
        CHECK_STATUS(run, 1);
        CHECK_CONTAINS(run.err, cases[i][2]);
    }
}

TEST(debuggers, thread_sanitizer_leaves_room_for_pinned_memory)
{
    need_nvcc();
    if (shell("echo 'int main() {}' | cc -x c -fsanitize=thread -o empty - && ./empty").status != 0)
        test_skip("ThreadSanitizer does not work here");
    check_passes(shell("heddle run -- sh -c 'LD_PRELOAD=$(cc -print-file-name=libtsan.so):$LD_PRELOAD allocate 1 1'"));
}

TEST(debuggers, valgrind_finds_little_to_search_for_leaks)
{
    need_nvcc();
    if (shell("command -v valgrind").status != 0)
        test_skip("it needs valgrind");
    check_passes(shell("heddle run -- timeout 100 valgrind -q --leak-check=full allocate 20000 1"));
}

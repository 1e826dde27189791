/* The variables by which a job script binds OpenMP's threads. */
#include "support/shell.h"

#include <sched.h>

#define SAY_CORES "grep -h Cpus_allowed_list"

TEST(thread_binding, is_left_to_the_program_and_binds_nothing_of_heddle)
{
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) != 0 || CPU_COUNT(&cores) < 2)
        test_skip("it needs two cores");
    const char *const settings[] = {"OMP_PROC_BIND=true", "OMP_PLACES=threads",
                                    test_format("GOMP_CPU_AFFINITY=%d", sched_getcpu())};
    const char *all_cores = shell(SAY_CORES " /proc/self/status").out;
    test_file("script", SAY_CORES " /proc/self/status /proc/$PPID/task/*/status | sort -u; env | grep -Fx \"$1\"");
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        CHECK_SAME_TEXT(shell("%s heddle run -- sh script %s", settings[i], settings[i]).out,
                        test_format("%s%s\n", all_cores, settings[i]));
}

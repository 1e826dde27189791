/* Which code of a program runs, with which of ptxas's options, and what loading it refuses. */
#include "support/shell.h"

#include <string.h>

#define NOTICE "Heddle takes its PTX for"

/* Runs one of the builds of tests/programs/targets.cu that tests/ptx/sources.am makes. */
static struct finished run_targets(const char *environment, const char *gpu, const char *build)
{
    need_nvcc();
    test_case("%s %s on %s", environment, build, gpu);
    struct finished run = shell("%s heddle run --mode functional --gpu %s -- targets-%s", environment, gpu, build);
    CHECK_CONTAINS(run.out, "heavy: ");
    return run;
}

TEST(modules, a_gpu_runs_the_ptx_inside_its_own_cubin_unless_the_jit_is_forced)
{
    struct finished run = run_targets("", "a100", "inside");
    CHECK_CONTAINS(run.out, "target 800, marked 1, half 30000");
    CHECK(!strstr(run.err, NOTICE));
    CHECK_CONTAINS(run_targets("CUDA_FORCE_PTX_JIT=1", "a100", "inside").out, "target 750, marked 0");
    run = run_targets("", "h100", "inside");
    CHECK_CONTAINS(run.out, "target 750, marked 0");
    CHECK(!strstr(run.err, NOTICE));
}

TEST(modules, newer_ptx_runs_with_one_notice_but_not_a_kernel_that_it_leaves_empty)
{
    static const char *const gpus[] = {"a100", "v100"};
    for (size_t i = 0; i < COUNT_OF(gpus); i++) {
        struct finished run = run_targets("", gpus[i], "newer");
        CHECK_CONTAINS(run.out, "describe: cudaSuccess\nonly_for_sm_80: cudaErrorNoKernelImageForDevice\n"
                                "always_empty: cudaSuccess\ntarget 900");
        CHECK_CONTAINS(run.out, "prepares_for_sm_80: cudaErrorNoKernelImageForDevice\nonly_prepares: cudaSuccess\n");
        CHECK_CONTAINS(run.err, NOTICE " sm_90, which is for a newer GPU");
        CHECK(!strstr(strstr(run.err, NOTICE) + 1, NOTICE));
        CHECK_CONTAINS(run.err, "it has no effect in the PTX for sm_90, but has in the machine code for sm_80");
    }
}

TEST(modules, recorded_options_apply_to_a_cubin_and_to_ptx)
{
    CHECK_CONTAINS(run_targets("", "a100", "newer").out, "half inf");
    CHECK_CONTAINS(run_targets("", "h100", "newer").out, "half inf");
}

/* ptxas gives the kernel between 97 and 128 registers, so each of four files of 16,384 holds four warps. */
TEST(modules, a_cubins_registers_limit_launches_and_an_estimate_does_not)
{
    CHECK_CONTAINS(run_targets("", "a100", "inside").out,
                   "at most 512 threads, 0 CTAs of 1024, cudaErrorLaunchOutOfResources");
    CHECK_CONTAINS(run_targets("", "h100", "inside").out, "at most 1024 threads, 1 CTAs of 1024, cudaSuccess");
}

TEST(modules, errors_come_when_a_module_loads_and_go_to_the_jits_log)
{
    need_nvcc();
    CHECK_CONTAINS(shell("heddle run --mode functional --gpu a100 -- modules").out, "PASS");
    CHECK_CONTAINS(shell("heddle run --mode functional --gpu h100 -- modules").out, "PASS");
}

TEST(modules, loads_skip_the_l1_where_ptxas_was_told_so)
{
    need_nvcc();
    /* The second three loads wait for the first, whose results are zeros, and read the same words. */
    const char *loads = "ld.global.u32 r0, [a]; ld.global.ca.u32 r1, [a+128]; ld.global.nc.u32 r2, [a+256];"
                        "add.u32 r0, r0, r1; add.u32 r0, r0, r2; mad.wide.u32 a, r0, 4, a;";
    test_file("k.ptx", test_format(".version 8.0\n.target sm_80\n.address_size 64\n"
                                   ".entry k(.param .u64 data) { .reg .b64 a; .reg .b32 r<3>; ld.param.u64 a, [data];\n"
                                   "%s\n%s\nst.global.u32 [a], r0; }\n",
                                   loads, loads));
    static const struct {
        const char *option;
        uint64_t l1_hits;
    } cases[] = {{"-dlcm=ca", 3}, {"-dlcm=cg", 2}, {"-flcm=cg", 1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        test_case("%s", cases[i].option);
        CHECK_STATUS(shell(NVCC " -cubin -arch=sm_80 -lineinfo -Xptxas %s k.ptx && heddle launch k.cubin k --gpu a100 "
                                "--grid 1 --block 1 --arg buffer:u32:128 --out results",
                           cases[i].option),
                     0);
        CHECK_EQ(total_of(read_stats("results"), "l1.read_hits"), cases[i].l1_hits);
    }
}

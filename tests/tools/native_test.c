/* Kernels on the host's GPU, through the driver API. An outer Heddle is that GPU. */
#include "engines/native/code/properties.h"
#include "engines/native/code/rewrite.h"
#include "ptx/compile/compile.h"
#include "ptx/image/image.h"
#include "ptx/test_target.h"
#include "support/shell.h"

#include <libgen.h>
#include <math.h>

#define WORKLOADS "bitonic histogram mandelbrot nbody reduce saxpy sgemm spmv stencil hgemm attention"
#define ON_CARD "heddle run --mode functional --out card %s -- heddle "

static struct finished run_on(const char *card, const char *command)
{
    need_nvcc();
    return shell(ON_CARD "run --out results %s", card, command);
}

static struct finished pass_on(const char *card, const char *command)
{
    test_case("%s", command);
    struct finished run = run_on(card, command);
    CHECK_STATUS(run, 0);
    CHECK_CONTAINS(run.out, "PASS");
    return run;
}

static const char *text_in(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

TEST(native, gives_the_card_all_the_instructions_of_the_workloads)
{
    char *names = test_format(WORKLOADS);
    for (const char *name = NULL; (name = strsep(&names, " "));) {
        pass_on("", test_format("--mode native -- %s small", name));
        CHECK_STATUS(shell("heddle run --mode functional --out plain -- %s small", name), 0);
        const json_t *results = read_stats("results"), *card = read_stats("card"), *plain = read_stats("plain");
        CHECK_SAME_TEXT(text_in(results, "mode"), "native");
        CHECK_SAME_TEXT(text_in(kernel_of(results, 0), "mode"), "native");
        CHECK_EQ(total_of(results, "native_kernels"), total_of(plain, "kernels"));
        CHECK_EQ(total_of(card, "thread_instructions"), total_of(plain, "thread_instructions"));
    }
    pass_on("", "--mode native -- bfs small");
    pass_on("--mode timing", "--mode native -- reduce small");
}

TEST(native, runs_the_programs_that_test_the_apis)
{
    static const char *const programs[] = {"runtime", "memory", "graphs", "children",
                                           "sh -c 'native linked & native traffic; wait $!'"};
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        pass_on("", test_format("--mode native -- %s", programs[i]));
        CHECK(total_of(read_stats("results"), "native_kernels") > 0);
    }
    pass_on("--gpu h100", "--mode native --gpu h100 -- isa_features");
    pass_on("--gpu h100", "--mode native --gpu h100 -- driver");
    CHECK_STATUS(run_on("", "--mode native -- thrust"), 0);
    CHECK_EQ(total_of(read_stats("results"), "native_kernels"), total_of(read_stats("results"), "kernels"));
}

TEST(native, keeps_a_linked_structure_whole_when_the_engine_changes_at_every_launch)
{
    for (int timed = 0; timed < 2; timed++) {
        pass_on("", test_format("--accelerate --time kernel:%s -- native linked", timed ? "walk" : "push"));
        const json_t *results = read_stats("results");
        for (int i = 0; i < 24; i++)
            CHECK_SAME_TEXT(text_in(kernel_of(results, (size_t)i), "mode"), i % 2 == timed ? "timing" : "native");
    }
}

TEST(native, keeps_memory_the_same_under_copies_fills_and_the_hosts_writes)
{
    pass_on("", "--mode native -- native traffic");
    CHECK_EQ(total_of(read_stats("card"), "kernels"), total_of(read_stats("results"), "kernels"));
    pass_on("", "--accelerate --time kernel:second_change -- native traffic");
    pass_on("", "--mode native -- native constants");
    pass_on("", "--accelerate --time kernel:read_constants -- native constants");
    pass_on("", "--mode native -- native pinned");
    CHECK_EQ(total_of(read_stats("results"), "native_kernels"), 200);
}

TEST(native, leaves_the_timed_launches_as_they_are_without_it)
{
    pass_on("", "--accelerate --fast-forward 4 -- stencil small");
    CHECK_STATUS(shell("heddle run --fast-forward 4 --out plain -- stencil small"), 0);
    const json_t *results = read_stats("results"), *plain = read_stats("plain");
    CHECK_EQ(total_of(results, "native_kernels"), 4);
    CHECK_EQ(number_in(kernel_of(results, 5), "warp_instructions"),
             number_in(kernel_of(plain, 5), "warp_instructions"));
    CHECK(fabs((double)total_of(results, "cycles") / (double)total_of(plain, "cycles") - 1) < 0.01);
}

TEST(native, counts_instructions_for_sampling)
{
    static const char *const commands[] = {"sampling data 200", "sampling search 10"};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        test_case("%s", commands[i]);
        CHECK_STATUS(run_on("", test_format("--accelerate --sample -- %s", commands[i])), 0);
        CHECK_STATUS(shell("heddle run --out full -- %s", commands[i]), 0);
        const json_t *sampled = read_stats("results"), *full = read_stats("full");
        CHECK(total_of(sampled, "native_kernels") > 0);
        CHECK(fabs((double)total_of(sampled, "cycles") - (double)total_of(full, "cycles")) <=
              (double)total_of(sampled, "cycles_error"));
        if (i > 0)
            continue;
        CHECK_EQ(total_of(sampled, "thread_instructions"), total_of(full, "thread_instructions"));
        CHECK_EQ(total_of(sampled, "warp_instructions"), total_of(full, "warp_instructions"));
    }
}

TEST(native, says_which_kernels_ran_on_the_cpu_and_why)
{
    struct finished run = pass_on("", "--mode native -- native obstacles");
    const json_t *results = read_stats("results");
    CHECK_SAME_TEXT(run.out, "6\nPASS\n");
    CHECK_CONTAINS(run.err, "on_cpu_print ran on the CPU (1 launch), as it calls printf");
    for (size_t i = 0; i < total_of(results, "kernels"); i++) {
        const json_t *kernel = kernel_of(results, i);
        bool has_reason = strstr(text_in(kernel, "name"), "on_cpu");
        CHECK_SAME_TEXT(text_in(kernel, "mode"), has_reason ? "functional" : "native");
        CHECK_EQ(text_in(kernel, "why_not_native")[0] != 0, has_reason);
    }
    CHECK_CONTAINS(pass_on("--set sm.count=2", "--mode native -- native resident").err, "do not all fit");
    CHECK_CONTAINS(pass_on("--gpu v100", "--mode native -- saxpy small").err,
                   "its target, sm_75, is newer than the GPU's sm_70");
    CHECK_CONTAINS(pass_on("--set dram.size=128MiB", "--mode native -- native large").err,
                   "as the GPU has too little memory");
    CHECK_CONTAINS(
        shell("heddle run --mode functional --out card -- native hog 'heddle run --mode native -- native large'").err,
        "second_change ran on the CPU (1 launch), as the GPU has too little memory: out of memory");
    CHECK_CONTAINS(pass_on("--set sm.shared.carve-outs=32KiB", "--mode native -- native obstacles").err,
                   "together ran on the CPU (1 launch), as the GPU cannot launch it");
}

TEST(native, passes_a_fault_on_and_goes_on_without_the_card)
{
    struct finished run = pass_on("--set sm.count=3", "--mode native --set sm.count=3 -- native fault");
    CHECK_CONTAINS(run.out, "cudaErrorIllegalAddress");
    CHECK_CONTAINS(run.err, "kernel stray failed on the host's GPU");
    CHECK_CONTAINS(run.err, "first_change ran on the CPU (1 launch), as the GPU has stopped");
}

TEST(native, serves_launch_and_replay)
{
    need_nvcc();
    struct finished launch =
        shell(ON_CARD "launch --mode native --out results $SOURCE/examples/saxpy.ptx saxpy --grid 4 "
                      "--block 64 --arg 200 --arg 2.0 --arg buffer:f32:200:iota "
                      "--arg buffer:f32:200:1 --print 3:4",
              "");
    CHECK_CONTAINS(launch.out, "1\n3\n5\n7\n");
    CHECK_EQ(total_of(read_stats("results"), "native_kernels"), 1);
    pass_on("", "--mode native --capture launch:20 -- native linked");
    CHECK_CONTAINS(shell("heddle replay results/launches.capture").err, "1 of 1");
    struct finished replay = shell(ON_CARD "replay --verify results/launches.capture", "");
    CHECK_STATUS(replay, 0);
    CHECK_CONTAINS(replay.err, "verified: 1 of 1");
}

TEST(native, gives_one_message_for_a_missing_driver_or_device)
{
    if (shell("heddle run --mode native -- true").status == 0)
        test_skip("this host has a GPU");
    struct finished run = shell("heddle run --mode native -- echo ran");
    CHECK_STATUS(run, 1);
    CHECK(!run.out[0] && strchr(run.err, '\n') == run.err + strlen(run.err) - 1);
    CHECK_CONTAINS(run.err, "cannot use the host's GPU");
    CHECK_CONTAINS(shell("LD_LIBRARY_PATH=$2/.libs heddle run --verify -- true").err, "no CUDA-capable device");
    CHECK_CONTAINS(shell("heddle run --accelerate --warm-caches -- true").err, "cannot go with --accelerate");
}

TEST(verify, passes_what_is_the_same_on_both_sides)
{
    char *names = test_format(WORKLOADS);
    for (const char *name = NULL; (name = strsep(&names, " "));) {
        pass_on("", test_format("--verify -- %s small", name));
        const json_t *results = read_stats("results");
        CHECK_EQ(total_of(results, "verified_kernels"), total_of(results, "kernels"));
    }
    pass_on("", "--verify -- native linked");
    pass_on("", "--verify --mode timing -- native traffic");
    pass_on("--set sm.count=3", "--verify -- native near");
}

TEST(verify, finds_a_difference_that_is_planted_in_one_side)
{
    static const char *const cases[][2] = {
        {"whole", "kernel whole_numbers, launch 1, differs at 0x"},
        {"whole", "byte 164 of the 256 at 0x"},
        {"whole", "the GPU has 0x00000003 (3) and the CPU has 0x0000006c (108)"},
        {"far", "kernel approximate, launch 1, differs"},
        {"exact", "kernel exact, launch 1, differs"},
        {"halves", "kernel low_halves, launch 1, differs"},
        {"floats", "kernel low_floats, launch 1, differs"},
        {"negative", "kernel negative, launch 1, differs"},
        {"fault", "kernel stray, launch 1, fails on the GPU alone"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct finished run = run_on("--set sm.count=3", test_format("--verify -- native %s", cases[i][0]));
        CHECK_STATUS(run, 1);
        CHECK_CONTAINS(run.out, "PASS");
        CHECK_CONTAINS(run.err, cases[i][1]);
        CHECK_EQ(total_of(read_stats("results"), "differing_kernels"), 1);
    }
}

/* Heddle's own parser is no judge of what NVIDIA's accepts. */

static void write_kernels(struct text image, size_t *count)
{
    enum { CAPABILITY = 90, OLDER_VERSION = 88, SOME_ADDRESS = 0x7f0000 };
    struct module module = {0};
    struct error error;
    CHECK(image_load(&module, "program", image, CAPABILITY, &error));
    FOR_EACH_ITEM(variable, &module.variables)
        (*variable)->address = (uint64_t)SOME_ADDRESS << 24;
    FOR_EACH_ITEM(function, &module.functions) {
        struct compile_target target = test_target(CAPABILITY);
        struct kernel *kernel = (*function)->is_kernel ? kernel_compile(&module, *function, target, &error) : NULL;
        struct rewriting rewriting = {.module = &module,
                                      .kernel = kernel,
                                      .newest_version = OLDER_VERSION,
                                      .counters = *count % 2 * ((uint64_t)SOME_ADDRESS << 24)};
        if (kernel && !kernel_why_not_native(kernel) && rewrite_kernel(&rewriting, &error))
            test_file(test_format("%zu.ptx", (*count)++), rewriting.ptx);
        arena_free(&rewriting.arena);
        kernel_free(kernel);
    }
    module_free(&module);
}

TEST(native, writes_ptx_that_ptxas_accepts)
{
    static const char *const programs[] = {"native", "language", "language-debug", "language-linked",
                                           "bugs",   "thrust",   "attention",      "isa_features"};
    size_t count = 0;
    need_nvcc();
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        struct text file = {0};
        file.start = test_read(test_format(BUILD_FOLDER "/programs/%s", programs[i]), &file.length);
        struct text linked = elf_section(file, "__nv_relfatbin"), separate = elf_section(file, ".nv_fatbin");
        if (linked.length)
            write_kernels(linked, &count);
        for (struct text image; !linked.length && image_next_fat_binary(&separate, &image);)
            write_kernels(image, &count);
    }
    CHECK(count > 50);
    CHECK_STATUS(shell("for file in *.ptx; do '%s/ptxas' -O0 -arch=sm_90a $file -o /dev/null || exit 1; done",
                       dirname(test_format(NVCC))),
                 0);
}

/* What needs no CUDA toolkit. */
#include "support/shell.h"

#include <string.h>

#define SAXPY "heddle launch \"$SOURCE/examples/saxpy.ptx\" saxpy --grid 4 --block 256 "
#define SAXPY_ARGUMENTS "--arg 1000 --arg 2.5 --arg buffer:f32:1000:iota --arg buffer:f32:1000:1,-1 "

TEST(launch, computes_prints_and_saves)
{
    struct finished run = shell(SAXPY SAXPY_ARGUMENTS "--print 3:3 --save 3=y.bin");
    CHECK_STATUS(run, 0);
    CHECK_SAME_TEXT(run.out, "1\n1.5\n6\n");
    CHECK_CONTAINS(run.err, "a100, timing mode: 1 kernel");
    run = shell(SAXPY "--mode functional --arg 2 --arg f32:-1 --arg file:y.bin --arg file:f32:y.bin --print 3:3");
    CHECK_SAME_TEXT(run.out, "0\n0\n6\n");
}

TEST(launch, saves_through_a_link_and_leaves_it_a_link)
{
    CHECK_STATUS(
        shell("touch real && ln -s real link && " SAXPY SAXPY_ARGUMENTS "--save 3=link && test -L link -a -s real"), 0);
}

TEST(launch, writes_results_that_agree_with_each_other)
{
    CHECK_STATUS(shell(SAXPY SAXPY_ARGUMENTS "--out a/b"), 0);
    json_t *stats = read_stats("a/b"), *kernel = kernel_of(stats, 0);
    CHECK_EQ(number_in(stats, "format"), 1);
    CHECK_EQ(total_of(stats, "thread_instructions"), 1000 * 18 + 24 * 8);
    CHECK_EQ(total_of(stats, "warp_instructions"), 32 * 18);
    CHECK_EQ(total_of(stats, "cycles"), number_in(kernel, "end_cycle") - number_in(kernel, "start_cycle"));
    CHECK(number_in(kernel, "launch_cycle") < number_in(kernel, "start_cycle"));
    struct finished gem5 = shell("sed -n '/Begin Simulation Statistics/,/End Simulation Statistics/p' a/b/stats.txt |"
                                 "awk '$1 == \"system.gpu.cycles\" && $3 == \"#\" { printf $2 }'");
    CHECK_SAME_TEXT(gem5.out, test_format("%llu", (unsigned long long)total_of(stats, "cycles")));
}

static void check_has_keys_of(const json_t *fresh, json_t *sample)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(sample, key, value)
        CHECK_THAT(json_object_get(fresh, key) && json_typeof(json_object_get(fresh, key)) == json_typeof(value),
                   "%s has changed", key);
}

TEST(launch, results_keep_every_key_of_format_1)
{
    CHECK_STATUS(
        shell("mkdir old && cp \"$SOURCE/tests/samples/stats-1.json\" old/stats.json && " SAXPY SAXPY_ARGUMENTS), 0);
    json_t *fresh = read_stats("heddle-out"), *sample = read_stats("old");
    check_has_keys_of(fresh, sample);
    check_has_keys_of(json_object_get(fresh, "total"), json_object_get(sample, "total"));
    check_has_keys_of(kernel_of(fresh, 0), kernel_of(sample, 0));
}

TEST(launch, instructions_json_has_the_slots_of_the_run_and_the_keys_of_format_1)
{
    CHECK_STATUS(
        shell(
            "mkdir old new && cp \"$SOURCE/tests/samples/instructions-1.json\" old/stats.json && " SAXPY SAXPY_ARGUMENTS
            "&& cp heddle-out/instructions.json new/stats.json"),
        0);
    json_t *fresh = kernel_of(read_stats("new"), 0), *sample = kernel_of(read_stats("old"), 0);
    CHECK_EQ(number_in(read_stats("new"), "format"), 1);
    json_t *instructions = json_object_get(fresh, "instructions");
    check_has_keys_of(fresh, sample);
    check_has_keys_of(json_array_get(instructions, 0), json_array_get(json_object_get(sample, "instructions"), 0));
    uint64_t issued = 0;
    for (size_t i = 0; i < json_array_size(instructions); i++)
        issued += (uint64_t)json_integer_value(json_object_get(json_array_get(instructions, i), "slots.issued"));
    CHECK_EQ(issued, total_of(read_stats("heddle-out"), "slots.issued"));
}

TEST(launch, its_config_xml_reproduces_the_run)
{
    CHECK_STATUS(
        shell(SAXPY SAXPY_ARGUMENTS
              "--gpu \"$SOURCE/examples/small-mesh.xml\" --set sm.count=7 --set dram.channels=5 --out a && " SAXPY
                  SAXPY_ARGUMENTS
              "--gpu a/config.xml --out b && cmp a/stats.json b/stats.json && cmp a/config.xml b/config.xml"),
        0);
}

TEST(commands, refuse_what_is_wrong_and_say_why)
{
    static const struct {
        const char *command;
        int status;
        const char *message;
    } cases[] = {
        {"heddle lanch", 2, "did you mean \"launch\"?"},
        {"heddle run", 2, "which program?"},
        {"heddle run --mode native --sample -- true", 2, "cannot go with --mode native"},
        {"heddle run --threads 0 -- true", 2, "--threads takes a whole number"},
        {"heddle run --gpu b100 -- true", 2, "neither a file nor a bundled GPU"},
        {"heddle run --set sm.cuont=4 -- true", 2, "did you mean \"sm.count\"?"},
        {"touch f; heddle run --out f -- true", 2, "Not a directory"},
        {"heddle run -- ./absent", 127, "cannot start ./absent"},
        {"HEDDLE_SIMD=sse heddle run -- true", 1, "expected portable, avx2 or avx512"},
        {SAXPY, 2, "has 4 parameters, and --arg gave 0"},
        {SAXPY "--arg 1.5 --arg 1 --arg 0 --arg 0", 2, "\"1.5\" is not a value of type u32"},
        {SAXPY "--arg buffer:u8:4 --arg 1 --arg 0 --arg 0", 2, "not a pointer"},
        {SAXPY SAXPY_ARGUMENTS "--print 0", 2, "not a buffer"},
        {SAXPY SAXPY_ARGUMENTS "--block 2048", 2, "a block of (2048,1,1)"},
        {SAXPY "--arg 1 --arg 1 --arg 0 --arg 0", 1, "4-byte load at 0x0 is outside device memory"},
        {"heddle launch \"$SOURCE/examples/saxpy.ptx\" daxpy --grid 1 --block 1", 2, "it has:\n  saxpy"},
        {"echo '<gpu extends=\"a100\"><sm cout=\"1\"/></gpu>' >x.xml; heddle config check x.xml", 2,
         "x.xml:1: <sm> has no"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        test_case("%s", cases[i].command);
        struct finished run = shell("%s", cases[i].command);
        CHECK_STATUS(run, cases[i].status);
        CHECK_CONTAINS(run.err, cases[i].message);
    }
}

TEST(commands, each_has_help)
{
    struct finished run =
        shell("heddle --help && for c in run launch inspect config; do heddle $c --help || exit; done");
    CHECK_STATUS(run, 0);
    CHECK_CONTAINS(run.out, "Usage: heddle inspect");
}

TEST(config, lists_and_shows_the_bundled_gpus)
{
    CHECK_CONTAINS(shell("heddle config list").out, "h100     compute capability 9.0, 132 SMs");
    CHECK_CONTAINS(shell("heddle config show --gpu v100 --set 'sm.l1.size = 64kb'").out, "<l1 size=\"64 KiB\"");
}

TEST(inspect, lists_kernels_and_names_what_cannot_run)
{
    CHECK_CONTAINS(shell("heddle inspect \"$SOURCE/examples/saxpy.ptx\"").out, "parameters: u32 f32 u64 u64");
    struct finished run = shell("sed s/fma.rn/fmx.rn/ \"$SOURCE/examples/saxpy.ptx\" >x.ptx; heddle inspect x.ptx");
    CHECK_STATUS(run, 1);
    CHECK_CONTAINS(run.out, "x.ptx:33:5: unsupported instruction \"fmx.rn.f32\"");
}

TEST(run, passes_output_and_status_through_untouched)
{
    struct finished run = shell("heddle run -- sh -c 'printf \"a  b\"; exit 7'");
    CHECK_STATUS(run, 7);
    CHECK_SAME_TEXT(run.out, "a  b");
    CHECK_EQ(total_of(read_stats("heddle-out"), "kernels"), 0);
}

TEST(libraries, export_only_cudas_names)
{
    struct finished run =
        shell("nm -D --defined-only \"$2\"/.libs/libcuda*.so \"$2\"/cuda12/.libs/libcudart.so | grep ' [^A] '");
    CHECK_CONTAINS(run.out, "cudaMalloc@@libcudart.so.12");
    CHECK_CONTAINS(run.out, "cudaMalloc@@libcudart.so.13");
    test_file("names", run.out);
    /* Beside CUDA's: what the libraries ask of each other, NVTX's entry, and the hook that finds static runtimes. */
    const char *allowed = "(__)?(cu(da)?[A-Z]|nv(rtc|JitLink))|heddle_(context_status|m5|note_launch|runtime_link)\\b|"
                          "InitializeInjectionNvtx2$|__gmon_start__@";
    CHECK_SAME_TEXT(shell("grep -Ev ' (%s)' names", allowed).out, "");
}

TEST(libraries, export_every_function_of_the_toolkits_runtime)
{
    need_nvcc();
    struct finished run =
        shell("names() { nm -D --defined-only \"$1\" | awk '$2 == \"T\" { print $3 }' | sort; }\n"
              "for real in \"$(dirname '" NVCC "')\"/../lib*/libcudart.so.1[23]; do\n"
              "  test -e \"$real\" || exit 77\n"
              "  names \"$real\" >wanted; names \"$(find -L \"$2/.libs\" -name \"${real##*/}\")\" >offered\n"
              "  test -s wanted && comm -23 wanted offered\n"
              "done");
    if (run.status == 77)
        test_skip("the toolkit's libcudart is not beside nvcc");
    CHECK_STATUS(run, 0);
    CHECK_SAME_TEXT(run.out, "");
}

TEST(libraries, export_every_function_of_the_toolkits_driver)
{
    need_nvcc();
    struct finished run = shell("names() { nm -D --defined-only \"$1\" | awk '$2 == \"T\" { print $3 }' | sort; }\n"
                                "for real in \"$(dirname '" NVCC "')\"/../lib*/stubs/libcuda.so; do\n"
                                "  test -e \"$real\" || exit 77\n"
                                "  names \"$real\" >wanted; names \"$2/.libs/libcuda.so\" >offered\n"
                                "  test -s wanted && comm -23 wanted offered\n"
                                "done");
    if (run.status == 77)
        test_skip("the toolkit's stub of libcuda is not beside nvcc");
    CHECK_STATUS(run, 0);
    CHECK_SAME_TEXT(run.out, "");
}

TEST(manual, has_the_tables_that_the_code_declares)
{
    CHECK_STATUS(shell("\"$2\"/docs/generate --check \"$SOURCE\""), 0);
}

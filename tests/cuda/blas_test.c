/* libcublas, through tests/programs/blas/blas.cu, which checks itself against host code. */
#include "support/shell.h"

#include <unistd.h>

static struct finished check_passes(const char *options, const char *part)
{
    if (access(BUILD_FOLDER "/programs/blas", X_OK) != 0)
        test_skip("it needs nvcc and NVIDIA's cuBLAS");
    test_case("%s, %s", part, options);
    struct finished run = shell("heddle run %s -- blas %s", options, part);
    CHECK_STATUS(run, 0);
    CHECK_CONTAINS(run.out, "PASS");
    return run;
}

static void check_passes_everywhere(const char *part)
{
    check_passes("--mode functional --gpu v100", part);
    check_passes("--mode functional --gpu h100", part);
    check_passes("--mode timing --gpu a100", part);
}

TEST(cublas, functions_of_vectors_match_their_definitions)
{
    check_passes_everywhere("level1");
}

TEST(cublas, functions_of_matrices_match_their_definitions)
{
    check_passes_everywhere("matrices");
}

TEST(cublas, calls_can_be_captured_in_a_graph)
{
    check_passes_everywhere("capture");
}

TEST(cublas, keeps_settings_copies_data_and_names_what_it_refuses)
{
    struct finished run = check_passes("", "interface");
    CHECK_CONTAINS(run.err, "cublasSgemm_v2: an argument has an illegal value");
    CHECK_CONTAINS(run.err, "cublasGemmEx is not supported with these types");
    CHECK_CONTAINS(run.err, "cublasStrsv_v2 is not supported");
    CHECK_CONTAINS(json_string_value(json_object_get(kernel_of(read_stats("heddle-out"), 0), "name")),
                   "__heddle_cublas_");
}

TEST(cublas, exports_only_its_own_names_with_their_versions)
{
    struct finished run = shell(
        "nm -D --defined-only \"$2\"/.libs/libcublas.so \"$2\"/cuda12/.libs/libcublas.so | grep ' [^A] ' | tee names");
    CHECK_CONTAINS(run.out, "cublasSgemm_v2@@libcublas.so.12");
    CHECK_CONTAINS(run.out, "cublasSgemm_v2@@libcublas.so.13");
    CHECK_SAME_TEXT(shell("grep -v ' cublas[A-Z]' names").out, "");
}

TEST(cublas, exports_every_function_of_the_toolkits_library)
{
    need_nvcc();
    struct finished run =
        shell("names() { nm -D --defined-only \"$1\" | awk '$2 == \"T\" { print $3 }' | sort; }\n"
              "for real in \"$(dirname '" NVCC "')\"/../lib*/libcublas.so.1[23]; do\n"
              "  test -e \"$real\" || exit 77\n"
              "  names \"$real\" >wanted; names \"$(find -L \"$2/.libs\" -name \"${real##*/}\")\" >offered\n"
              "  test -s wanted && comm -23 wanted offered\n"
              "done");
    if (run.status == 77)
        test_skip("the toolkit's libcublas is not beside nvcc");
    CHECK_STATUS(run, 0);
    CHECK_SAME_TEXT(run.out, "");
}

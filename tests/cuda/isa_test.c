#include "support/shell.h"

#include <string.h>

TEST(isa, tensor_cores_textures_clusters_and_tensor_copies_run_as_nvcc_emits_them)
{
    static const char *const modes[] = {"functional --threads 1", "timing"};
    need_nvcc();
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        test_case("%s", modes[i]);
        struct finished run = shell("heddle run --gpu h100 --mode %s -- isa_features", modes[i]);
        CHECK_STATUS(run, 0);
        CHECK_CONTAINS(run.out, "PASS");
    }
}

/* ptxas says how many registers it gave; a GPU of another generation cannot use that cubin. */
TEST(isa, a_cubin_for_the_gpu_gives_its_kernels_their_registers)
{
    need_nvcc();
    struct finished built = shell(
        NVCC
        " -arch=sm_80 -fatbin -maxrregcount=200 -Xptxas -v,-O0 \"$SOURCE/bench/workloads/sgemm.cu\" -o k.fatbin 2>&1 |"
        "grep -o '[0-9]* registers' | tr -d '\\n'");
    CHECK_CONTAINS(built.out, " registers");
    CHECK_CONTAINS(shell("heddle inspect --gpu a6000 k.fatbin").out, test_format("about %s", built.out));
    CHECK(!strstr(shell("heddle inspect --gpu h100 k.fatbin").out, test_format("about %s", built.out)));
}

/* What the compiler finds out about a kernel's branches, and about kernels too large for its exact methods. */
#include "ptx/compile/compile.h"
#include "ptx/test_target.h"
#include "support/rig.h"

#include <stdio.h>

/* Thousands of values stay live through thousands of blocks in a loop, which takes liveness past its allowance. */
TEST(large_kernel, keeps_every_value_through_a_loop_of_many_blocks)
{
    enum { VALUES = 1500, TURNS = 3 };
    char *body = NULL;
    size_t bytes = 0;
    FILE *text = open_memstream(&body, &bytes);
    fprintf(text, ".reg .u32 v<%d>; mov.u32 v0, %%i; mov.u32 %%r3, 0; mov.u32 %%r4, 0;", VALUES);
    for (int i = 1; i < VALUES; i++)
        fprintf(text, "mad.lo.u32 v%d, v%d, v%d, %d;", i, i - 1, i - 1, i);
    fprintf(text, "AGAIN:");
    for (int i = 0; i < VALUES; i++)
        fprintf(text,
                "{ .reg .u32 t; mul.hi.u32 t, %%r3, 77; setp.lt.u32 %%p0, t, 30; @%%p0 bra L%d; xor.b32 %%r3, %%r3, t;"
                "L%d: add.u32 %%r3, %%r3, v%d; }",
                i, i, i);
    fprintf(text, "add.u32 %%r4, %%r4, 1; setp.lt.u32 %%p0, %%r4, %d; @%%p0 bra AGAIN; st.u32 [%%mine], %%r3;", TURNS);
    fclose(text);
    const char *kept = test_format("%s", body);
    free(body);
    const uint32_t *results = rig_result(rig_open(SMALL_GPU, ONE_THREAD), "", kept, SHAPE(1, 32));
    for (uint32_t thread = 0; thread < 32; thread++) {
        uint32_t sum = 0;
        for (int turn = 0; turn < TURNS; turn++)
            for (uint32_t i = 0, value = thread; i < VALUES; i++, value = value * value + i) {
                uint32_t high = (uint32_t)((uint64_t)sum * 77 >> 32);
                sum = (high < 30 ? sum : sum ^ high) + value;
            }
        CHECK_EQ(results[thread], sum);
    }
}

enum { BLOCKS = 12 };

/* Whether the end can be reached from a block without passing another. Block i goes to i + 1 or to targets[i]. */
static bool reaches_end(const unsigned *targets, unsigned from, unsigned avoided, bool *is_seen)
{
    if (from == avoided || is_seen[from])
        return false;
    is_seen[from] = true;
    return from == BLOCKS || reaches_end(targets, from + 1, avoided, is_seen) ||
           reaches_end(targets, targets[from], avoided, is_seen);
}

TEST(large_kernel, paths_join_at_the_nearest_block_that_all_of_them_pass)
{
    for (int round = 0; round < 200; round++) {
        unsigned targets[BLOCKS];
        const char *ptx = ".version 8.0 .target sm_80, debug .entry k() { .reg .pred p;";
        for (unsigned i = 0; i < BLOCKS; i++) {
            targets[i] = (unsigned)(test_random() % (BLOCKS + 1));
            ptx = test_format("%s L%u: @p bra L%u;", ptx, i, targets[i]);
        }
        ptx = test_format("%s L%u: }", ptx, BLOCKS);
        test_case("%s", ptx);
        struct module module = {0};
        struct error error;
        CHECK(module_add_text(&module, "test.ptx", text_of(ptx), &error));
        struct kernel *kernel = kernel_compile(&module, module.functions.items[0], test_target(80), &error);
        CHECK_THAT(kernel, "%s", error.message);
        /* Every block can fall through to the end, so the blocks that all paths pass are later ones, in order. */
        for (unsigned i = 0; i < BLOCKS; i++) {
            unsigned join = i + 1;
            while (reaches_end(targets, i, join, (bool[BLOCKS + 1]){false}))
                join++;
            CHECK_EQ(kernel->ops.items[i].join, join);
        }
        kernel_free(kernel);
        module_free(&module);
    }
}

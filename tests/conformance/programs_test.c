/* Holds Heddle to what the programs of programs/ printed on real GPUs. docs/guides/native.md has the use. */
#include "base/error.h"
#include "support/shell.h"

#include <glob.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A filter's weights have 8 bits on each axis, and a tensor core's sums reach 16 in f16. */
static const struct recorder {
    const char *name;
    double tolerance;
} recorders[] = {{"misuse"}, {"properties"}, {"tensor_copies"}, {"tensor_sums", 0x1p-6}, {"textures", 0x1p-6}};

static bool agree(const char *recorded, const char *own, double tolerance)
{
    while (*recorded || *own) {
        size_t first_length = strcspn(recorded, " "), second_length = strcspn(own, " ");
        char *first_end = NULL, *second_end = NULL;
        double distance = fabs(strtod(recorded, &first_end) - strtod(own, &second_end));
        bool is_near = first_length && second_length && first_end == recorded + first_length &&
                       second_end == own + second_length && distance <= tolerance;
        if (!is_near && (first_length != second_length || strncmp(recorded, own, first_length) != 0))
            return false;
        recorded += first_length + (recorded[first_length] != '\0');
        own += second_length + (own[second_length] != '\0');
    }
    return true;
}

/* A line of the recording that starts with # is not compared. */
static unsigned count_differences(const char *recording, const char *output, double tolerance, struct error *complaints)
{
    char *recorded_rest = test_format("%s", recording), *own_rest = test_format("%s", output);
    unsigned count = 0;
    while (recorded_rest || own_rest) {
        const char *recorded = strsep(&recorded_rest, "\n") ?: "", *own = strsep(&own_rest, "\n") ?: "";
        if (recorded[0] == '#' || agree(recorded, own, tolerance))
            continue;
        count++;
        error_append(complaints, "\n  card: %.200s\nHeddle: %.200s", recorded, own);
    }
    return count;
}

static const char *output_of(const struct recorder *recorder, const char *gpu)
{
    need_nvcc();
    test_case("%s on %s", recorder->name, gpu);
    struct finished run = shell("heddle run --mode functional --gpu %s -- %s", gpu, recorder->name);
    CHECK_STATUS(run, 0);
    return run.out;
}

TEST(conformance, compares_words_exactly_and_numbers_within_a_tolerance)
{
    static const struct {
        const char *own;
        unsigned differences;
    } cases[] = {{"a: 1.25 nan\nother\nc: x1\n", 0},
                 {"a: 1.5 nan\n\nc: x1\n", 1},
                 {"a: 1 0\n\nc: x2\n", 2},
                 {"a: 1\n\nc: x1 0\n", 2},
                 {"a: 1 nan\n", 1},
                 {"a: 1 nan\n\nc: x1\nd: 0\n", 1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        CHECK_EQ(count_differences("a: 1 nan\n#b: 2\nc: x1\n", cases[i].own, 0.25, &(struct error){""}),
                 cases[i].differences);
}

TEST(conformance, no_misuse_crashes_and_no_seeded_texture_or_tensor_map_fails)
{
    for (const struct recorder *recorder = recorders; recorder < recorders + COUNT_OF(recorders); recorder++) {
        const char *output = output_of(recorder, "h100");
        CHECK(output[0] && !strstr(output, "a crash") && !strstr(output, "cudaError") && !strstr(output, "complete=0"));
    }
}

static void free_glob(void *found)
{
    globfree(found);
}

/* A recording is named GPU.PROGRAM.txt. */
TEST(conformance, programs_print_what_they_did_on_real_gpus)
{
    size_t count = 0;
    for (const struct recorder *recorder = recorders; recorder < recorders + COUNT_OF(recorders); recorder++) {
        glob_t *found = test_alloc(sizeof *found);
        if (glob(test_format(SOURCE_FOLDER "/tests/conformance/*.%s.txt", recorder->name), 0, NULL, found) != 0)
            continue;
        test_defer(free_glob, found);
        for (size_t i = 0; i < found->gl_pathc; i++, count++) {
            char *name = test_format("%s", strrchr(found->gl_pathv[i], '/') + 1);
            struct error complaints = {""};
            unsigned differences =
                count_differences(test_read(found->gl_pathv[i], NULL), output_of(recorder, strsep(&name, ".")),
                                  recorder->tolerance, &complaints);
            CHECK_THAT(!differences, "%u lines differ:%s", differences, complaints.message);
        }
    }
    if (!count)
        test_skip("no GPU has been recorded");
}

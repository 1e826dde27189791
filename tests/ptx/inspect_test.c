/* heddle inspect --listing. */
#include "support/shell.h"

#include <string.h>

TEST(inspect, lists_a_kernels_operations_with_their_costs_on_the_chosen_gpu)
{
    struct finished run = shell("heddle inspect --listing saxpy \"$SOURCE/examples/saxpy.ptx\"");
    CHECK_STATUS(run, 0);
    CHECK_CONTAINS(run.out, "op  line  unit     issues beats chain  operation");
    CHECK_CONTAINS(run.out, "33  fp32          1     1     1  ");
    CHECK_CONTAINS(run.out, "fma.rn.f32");
    run = shell("heddle inspect --gpu v100 --set ptxas.float.chain=3 --listing saxpy \"$SOURCE/examples/saxpy.ptx\"");
    CHECK_CONTAINS(run.out, "33  fp32          1     1     3  ");
}

TEST(inspect, lists_only_the_kernels_of_the_name_that_is_given)
{
    test_file("three.ptx", ".version 8.0 .target sm_70 .entry _Z3onei(.param .u32 a) { trap; }"
                           ".entry _Z3onef(.param .f32 a) { exit; } .entry other() { nonsense; }");
    struct finished run = shell("heddle inspect --listing one three.ptx");
    CHECK_STATUS(run, 0);
    CHECK_CONTAINS(run.out, "  trap\n");
    CHECK_CONTAINS(run.out, "  exit\n");
    CHECK(!strstr(shell("heddle inspect --listing _Z3onef three.ptx").out, "trap"));

    run = shell("heddle inspect --listing other three.ptx");
    CHECK_STATUS(run, 1);
    CHECK_CONTAINS(run.out, "unsupported instruction \"nonsense\"");
    run = shell("heddle inspect --listing two three.ptx");
    CHECK_STATUS(run, 2);
    CHECK_CONTAINS(run.err, "three.ptx has no kernel named \"two\"");
}

TEST(inspect, completion_offers_the_option_and_the_kernels_of_a_file)
{
    test_file("try", ". $SOURCE/build-tools/completion/heddle; COMP_WORDS=(heddle \"$@\"); COMP_CWORD=$#\n"
                     "_heddle heddle \"${COMP_WORDS[-1]}\" \"${COMP_WORDS[-2]}\"; echo \"${COMPREPLY[@]}\"");
    CHECK_SAME_TEXT(shell("SOURCE=$SOURCE bash try inspect --lis").out, "--listing\n");
    CHECK_SAME_TEXT(shell("SOURCE=$SOURCE bash try inspect \"$SOURCE/examples/saxpy.ptx\" --listing sa").out,
                    "saxpy\n");
}

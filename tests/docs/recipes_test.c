/* The recipes of the pages on internals still fit the code. */
#include "support/shell.h"

TEST(manual, the_recipes_for_a_statistic_and_a_parameter_apply_to_the_source)
{
    CHECK_STATUS(shell("cp -R \"$SOURCE/src\" . && chmod -R u+w src &&\n"
                       "sed -n '/^```diff$/,/^```$/p' \"$SOURCE/docs/internals/parameters-and-statistics.md\" |\n"
                       "patch --strip=1 --force --fuzz=0 &&\n"
                       "grep -q 'l2_requests++' src/gpu/l2/slice.c && grep -q request_gap_cycles src/gpu/l2/l2.def"),
                 0);
}

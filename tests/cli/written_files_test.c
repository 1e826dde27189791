/* `m5 writefile` beside other files. guest_test.c has it in a guest. */
#include "support/shell.h"

#include <string.h>

#define WRITE(text, name) "heddle run --out out -- sh -c 'echo " text " >data; m5 writefile data " name "'"

TEST(written_files, replace_only_their_own_kind_and_are_named_by_a_later_run)
{
    struct finished run = shell("mkdir out; echo mine >out/notes; " WRITE("theirs", "notes"));
    CHECK_STATUS(run, 1);
    CHECK_CONTAINS(run.err, "notes is not as Heddle wrote it");
    CHECK_STATUS(shell(WRITE("one", "result")), 0);
    run = shell(WRITE("two", "result"));
    CHECK_STATUS(run, 0);
    CHECK(!strstr(run.err, "not of this run"));
    CHECK_SAME_TEXT(shell("cat out/notes out/result").out, "mine\ntwo\n");
    CHECK_CONTAINS(shell("sleep 0.02; heddle run --out out -- true").err, "not of this run: result\n");
    CHECK_STATUS(shell("echo edited >>out/result; " WRITE("three", "result")), 1);
}

/* Programs and libraries that hold NVIDIA's static runtime, as nvcc builds them by default. */
#include "support/shell.h"

#include <string.h>

#define PART "\"$2\"/programs/static_part.o"
#define LINK "'" NVCC "' -L\"$(dirname '" NVCC "')\"/../lib "
#define RUN "heddle run --mode functional -- "

static void write_main(void)
{
    test_file("main.c", "#include <stdio.h>\n"
                        "int launch(int);\n"
                        "int main(void) { printf(\"%d\\n\", launch(10)); }\n");
    CHECK_STATUS(shell("cc -fPIC -c main.c"), 0);
}

TEST(static_runtime, is_replaced_in_a_program_however_that_is_linked)
{
    static const char *const options[] = {"", "-Xcompiler -no-pie", "-Xcompiler -static-libstdc++", "-Xcompiler -pg",
                                          "-Xlinker --gc-sections,-z,now"};
    need_nvcc();
    write_main();
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        test_case("%s", options[i]);
        CHECK_SAME_TEXT(shell(LINK "--no-device-link main.o " PART " %s && " RUN "./a.out", options[i]).out, "27\n");
        CHECK_EQ(total_of(read_stats("heddle-out"), "kernels"), 2);
    }
    CHECK_SAME_TEXT(shell(RUN "/lib64/ld-linux-x86-64.so.2 ./a.out").out, "27\n");
}

TEST(static_runtime, is_replaced_in_a_library_before_its_constructors_run)
{
    need_nvcc();
    write_main();
    CHECK_STATUS(shell(LINK "--no-device-link -shared " PART " -o libpart.so && cc main.o ./libpart.so"), 0);
    CHECK_SAME_TEXT(shell(RUN "./a.out").out, "27\n");
    struct finished run = shell("strip libpart.so; heddle run --out refused -- sh -c './a.out; true'");
    CHECK_CONTAINS(run.err, "libpart.so links NVIDIA's CUDA runtime statically");
    CHECK(!strstr(run.err, "LD_PRELOAD"));
    CHECK_SAME_TEXT(json_string_value(json_object_get(read_stats("refused"), "status")), "refused");
}

TEST(static_runtime, is_unloading_for_a_launch_that_comes_after_exit_has_begun)
{
    need_nvcc();
    test_file("last.c", "#include <stdio.h>\n"
                        "int launch(int);\n"
                        "const char *take_error(void);\n"
                        "__attribute__((destructor)) static void last(void) { launch(1); puts(take_error()); }\n"
                        "int main(void) { return 0; }\n");
    CHECK_SAME_TEXT(shell("cc -c last.c && " LINK "--no-device-link last.o " PART " && " RUN "./a.out").out,
                    "cudaErrorCudartUnloading\n");
    CHECK_SAME_TEXT(json_string_value(json_object_get(read_stats("heddle-out"), "status")), "complete");
}

TEST(static_runtime, copies_that_are_loaded_later_keep_their_own_kernels_and_errors)
{
    need_nvcc();
    test_file("late.c", "#include <dlfcn.h>\n"
                        "#include <stdio.h>\n"
                        "#define CALL(type, library, name) ((type (*)())dlsym(library, name))\n"
                        "int main(void) {\n"
                        "    void *a = dlopen(\"a.so\", RTLD_NOW), *b = dlopen(\"b.so\", RTLD_LAZY | RTLD_DEEPBIND);\n"
                        "    CALL(int, a, \"launch\")(1);\n"
                        "    CALL(void, a, \"make_mistake\")();\n"
                        "    for (int i = 0; i < 8; i++)\n"
                        "        dlopen(\"broken.so\", RTLD_NOW);\n"
                        "    dlopen(\"empty.so\", RTLD_NOW);\n"
                        "    printf(\"%d\\n\", CALL(int, a, \"launch\")(10));\n"
                        "    printf(\"%d\\n\", CALL(int, b, \"launch\")(10));\n"
                        "    puts(CALL(char *, b, \"take_error\")());\n"
                        "    puts(CALL(char *, a, \"take_error\")());\n"
                        "    dlclose(a);\n"
                        "    printf(\"%d\\n\", CALL(int, dlopen(\"a.so\", RTLD_NOW), \"launch\")(100));\n"
                        "}\n");
    CHECK_STATUS(shell("mkdir lib && " LINK "--no-device-link -shared " PART " -o lib/a.so && cp lib/a.so lib/b.so && "
                       "cc late.c -Wl,-rpath,'$ORIGIN/lib'"),
                 0);
    CHECK_STATUS(shell("echo 'extern int missing; int *p = &missing;' | cc -shared -x c - -o lib/broken.so && "
                       "cc -shared -x c /dev/null -o lib/empty.so"),
                 0);
    CHECK_SAME_TEXT(shell(RUN "./a.out").out, "37\n27\ncudaSuccess\ncudaErrorInvalidDevice\n207\n");
}

/* Stands for a runtime of any release: each of its functions gives -1 until it is replaced. */
static const char imitation[] =
    "#include <dlfcn.h>\n"
    "#include <stdio.h>\n"
    "#define FUNCTION(name, bytes) static int name() { __asm__(\".skip \" #bytes \", 0x90\"); return -1; }\n"
    "#if RELEASE >= 13\n"
    "FUNCTION(cudaThreadExit, 64)\n" /* the program's own, in place of the one that was dropped */
    "#endif\n"
    "FUNCTION(cudaOfTheProgram, 64)\n"
    "FUNCTION(__cudaRegisterFatBinary, 1024)\n"
    "FUNCTION(cudaOfTheFuture, 64)\n"
    "#if RELEASE >= 12\n"
    "FUNCTION(cudaInitDevice, 64)\n"
    "#endif\n"
    "#if RELEASE <= 12\n"
    "FUNCTION(cudaThreadExit, 64)\n"
    "#endif\n"
    "FUNCTION(cudaRuntimeGetVersion, 0)\n"
    "int main(void) {\n"
    "    int version = 0;\n"
    "    dlvsym(RTLD_DEFAULT, \"puts\", \"none\");\n"
    "    cudaRuntimeGetVersion(&version);\n"
    "    printf(\"%d %d %d\\n\", version / 1000, cudaOfTheFuture(), cudaOfTheProgram());\n"
    "}\n";

TEST(static_runtime, gets_the_functions_of_its_own_release_and_names_those_that_heddle_lacks)
{
    const char *build_and_run = "cc -w -std=gnu11 -O0 -D_GNU_SOURCE -DRELEASE=%d imitation.c && " RUN "./a.out";
    test_file("imitation.c", imitation);
    CHECK_SAME_TEXT(shell(build_and_run, 11).out, "0 -1 -1\n");
    CHECK_SAME_TEXT(shell(build_and_run, 12).out, "12 801 -1\n");
    struct finished run = shell(build_and_run, 13);
    CHECK_SAME_TEXT(run.out, "13 801 -1\n");
    CHECK_CONTAINS(run.err, "cudaOfTheFuture is not supported");
}

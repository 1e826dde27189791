/* The C library as its users get it: installed, and found by pkg-config and autoconf. */
#include "support/shell.h"

TEST(library, serves_the_example_once_installed)
{
    struct finished run =
        shell("make -C \"$2\" install-libLTLIBRARIES install-pkgincludeHEADERS install-pkgconfigDATA "
              "install-dist_pkgdataDATA install-dist_defaultsDATA install-dist_aclocalDATA prefix=\"$1/usr\" DESTDIR= "
              ">/dev/null\n"
              "export PKG_CONFIG_PATH=\"$1/usr/lib/pkgconfig\" PKG_CONFIG='pkg-config --define-prefix'\n"
              "printf '%%s\\n' 'AC_INIT([host], [1])' 'HEDDLE_CHECK([0.1])' 'AC_OUTPUT([flags])' >configure.ac\n"
              "echo '@HEDDLE_CFLAGS@ @HEDDLE_LIBS@' >flags.in\n"
              "aclocal -I usr/share/aclocal && autoconf && ./configure >/dev/null &&\n"
              "cc -std=c99 -Wall -Wpedantic -Werror \"$SOURCE\"/examples/host.c $(cat flags) -o host &&\n"
              "./host \"$SOURCE\"/examples/saxpy.ptx");
    CHECK_STATUS(run, 0);
    CHECK_CONTAINS(run.out, "y[65535] = 131071,");
}

TEST(library, exports_only_its_own_names)
{
    struct finished run =
        shell("nm -D --defined-only \"$2\"/.libs/libheddle.so | grep -Ev ' (heddle_[a-z_]*|sc_main)$'");
    CHECK_SAME_TEXT(run.out, "");
    CHECK_SAME_TEXT(run.err, "");
}

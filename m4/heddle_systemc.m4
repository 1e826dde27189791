dnl HEDDLE_SYSTEMC
dnl Sets SYSTEMC_CFLAGS and SYSTEMC_LIBS, from --with-systemc=DIR or from pkg-config, and checks that they link.
AC_DEFUN([HEDDLE_SYSTEMC], [
AC_ARG_WITH([systemc], [AS_HELP_STRING([--with-systemc=DIR], [SystemC's prefix (default: ask pkg-config)])])
AS_CASE([$with_systemc], [""|yes], [], [no], [AC_MSG_ERROR([Heddle cannot be built without SystemC])], [
  SYSTEMC_LIBS=
  for heddle_dir in "$with_systemc"/lib*/* "$with_systemc"/lib*; do
    AS_IF([test -e "$heddle_dir/libsystemc.so" || test -e "$heddle_dir/libsystemc.a"],
          [SYSTEMC_LIBS="-L$heddle_dir -Wl,-rpath,$heddle_dir -lsystemc"])
  done
  AS_IF([test -z "$SYSTEMC_LIBS"], [AC_MSG_ERROR([there is no libsystemc under $with_systemc])])
  SYSTEMC_CFLAGS="-I$with_systemc/include"])
HEDDLE_PACKAGE([SYSTEMC], [systemc], [libsystemc-dev, or give --with-systemc=DIR])

AC_LANG_PUSH([C++])
heddle_saved_flags=$CXXFLAGS heddle_saved_libs=$LIBS
CXXFLAGS="-std=gnu++17 $CXXFLAGS $SYSTEMC_CFLAGS" LIBS="$SYSTEMC_LIBS $LIBS"
AC_MSG_CHECKING([whether SystemC links])
AC_LINK_IFELSE([AC_LANG_SOURCE([[#include <systemc>
int sc_main(int, char **) { sc_core::sc_start(); return 0; }]])], [AC_MSG_RESULT([yes])],
  [AC_MSG_FAILURE([SystemC does not link; it must be 2.3.3 or later, and built for C++17])])
CXXFLAGS=$heddle_saved_flags LIBS=$heddle_saved_libs
AC_LANG_POP([C++])
])

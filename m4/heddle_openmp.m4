dnl HEDDLE_OPENMP
dnl Sets OPENMP_CFLAGS, and insists on a compiler that has OpenMP.
AC_DEFUN([HEDDLE_OPENMP], [
AC_OPENMP
AS_IF([test "$enable_openmp" = no || test "$ac_cv_prog_c_openmp" = unsupported],
      [AC_MSG_ERROR([the functional engine needs a C compiler with OpenMP])])
])

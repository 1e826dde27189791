dnl HEDDLE_PACKAGE(PREFIX, MODULES, DEBIAN-PACKAGES)
dnl Sets PREFIX_CFLAGS and PREFIX_LIBS from pkg-config, or says what to install.
AC_DEFUN([HEDDLE_PACKAGE], [PKG_CHECK_MODULES([$1], [$2], [], [AC_MSG_ERROR([$2 is needed; on Debian, install $3])])])

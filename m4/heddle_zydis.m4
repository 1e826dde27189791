dnl HEDDLE_ZYDIS
dnl Sets ZYDIS_LIBS. Zydis encodes the JIT's instructions, and has no file for pkg-config.
AC_DEFUN([HEDDLE_ZYDIS], [
AC_CHECK_HEADER([Zydis/Encoder.h], [AC_CHECK_LIB([Zydis], [ZydisEncoderEncodeInstruction], [AC_SUBST([ZYDIS_LIBS], [-lZydis])])])
AS_IF([test -z "$ZYDIS_LIBS"], [AC_MSG_ERROR([Zydis 4 or later is needed; on Debian, install libzydis-dev])])
])

/* A failure, in words for the user. The caller owns the struct, and the function that fails fills it. */
#pragma once

#include "base/util.h"

#include <setjmp.h>
#include <stdarg.h>

struct error {
    char message[2048];
};

/* Replaces the error's message. */
void error_write(struct error *error, const char *format, ...) PRINTF_LIKE(2);

/* Adds text to the end of the message. */
void error_append(struct error *error, const char *format, ...) PRINTF_LIKE(2);

/* Adds text to the end of the message, for a caller that has a va_list. */
void error_append_list(struct error *error, const char *format, va_list arguments);

/* Puts text before the message, as a caller does to say where a failure happened. */
void error_prepend(struct error *error, const char *format, ...) PRINTF_LIKE(2);

/* Replaces the message and evaluates to false, so that a function fails with `return error_set(error, ...)`. */
#define error_set(error, ...) (error_write(error, __VA_ARGS__), false)

/* Prints "heddle: " and a message on standard error. Only the command and the CUDA libraries use it, since they face
 * the user; other code returns errors. */
void complain(const char *format, ...) PRINTF_LIKE(1);

/* A way to fail from deep inside code that holds nothing but arena memory: the PTX front end, and the builders of
 * models. The function that calls setjmp on `target` turns the jump back into a returned error, so a jump never leaves
 * its layer. */
struct escape {
    jmp_buf target;
    struct error *error;
};

/* Writes the escape's error, and jumps to its target. */
void escape_with(struct escape *escape, const char *format, ...) PRINTF_LIKE(2) __attribute__((noreturn));

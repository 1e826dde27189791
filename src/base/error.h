/* A failure, in words for the user. The caller owns the struct, and the function that fails fills it. */
#pragma once

#include "base/util.h"

#include <setjmp.h>
#include <stdarg.h>

struct error {
    char message[2048];
};

void error_write(struct error *error, const char *format, ...) PRINTF_LIKE(2);
void error_append(struct error *error, const char *format, ...) PRINTF_LIKE(2);
void error_append_list(struct error *error, const char *format, va_list arguments);
void error_prepend(struct error *error, const char *format, ...) PRINTF_LIKE(2);

/* Is false, so that a function fails with `return error_set(error, ...)`. */
#define error_set(error, ...) (error_write(error, __VA_ARGS__), false)

/* Prints "heddle: " and the message on standard error. For the command and the CUDA libraries, which face the user. */
void complain(const char *format, ...) PRINTF_LIKE(1);

/* The way out of deep code that holds nothing but arena memory: the PTX front end and the builders of models. Whoever
 * calls setjmp on `target` turns the jump back into a returned error, so it never leaves a layer. */
struct escape {
    jmp_buf target;
    struct error *error;
};

void escape_with(struct escape *escape, const char *format, ...) PRINTF_LIKE(2) __attribute__((noreturn));

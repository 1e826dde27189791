#include "base/error.h"

#include <stdio.h>
#include <string.h>

void error_append_list(struct error *error, const char *format, va_list arguments)
{
    size_t used = strlen(error->message);
    vsnprintf(error->message + used, sizeof error->message - used, format, arguments);
}

void error_write(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}

void error_append(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error_append_list(error, format, arguments);
    va_end(arguments);
}

void error_prepend(struct error *error, const char *format, ...)
{
    struct error cause = *error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error_append(error, "%s", cause.message);
}

void escape_with(struct escape *escape, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(escape->error->message, sizeof escape->error->message, format, arguments);
    va_end(arguments);
    longjmp(escape->target, 1);
}

void complain(const char *format, ...)
{
    struct error text = {""};
    va_list arguments;
    va_start(arguments, format);
    error_append_list(&text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "heddle: %s\n", text.message);
}

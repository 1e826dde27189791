/* The values of `heddle launch --arg`. */
#pragma once

#include "ir/module.h"

struct kernel_argument {
    bool is_buffer;
    enum ptx_type type; /* of a buffer's elements */
    uint64_t bytes;
    uint8_t *data; /* null for a buffer of zeros; the caller frees it */
};

/* Parses the text of one --arg as a value for a kernel's parameter. */
bool kernel_argument_parse(const char *text, const struct variable *parameter, struct kernel_argument *argument,
                           struct error *error);

/* Prints some elements of a buffer on standard output, one to a line. */
void print_elements(enum ptx_type type, const uint8_t *data, uint64_t count);

/* The file that an argument's text names, or null if it names none. */
const char *kernel_argument_file(const char *text);

/* Literals and constant expressions. */
#pragma once

#include "ptx/parse/lexer.h"

struct constant {
    enum { CONSTANT_SIGNED, CONSTANT_UNSIGNED, CONSTANT_SINGLE, CONSTANT_DOUBLE } kind;
    uint64_t bits;
};

struct constant parse_constant(struct lexer *lexer);
uint64_t parse_integer(struct lexer *lexer);

/* One literal of at most `most`, with no operator, as in `%r<8>` and `.align 4`. */
uint64_t parse_count(struct lexer *lexer, uint64_t most);

/* The constant as a value of a type. False if it cannot be one. */
bool constant_as(struct constant constant, enum ptx_type type, uint64_t *bits);

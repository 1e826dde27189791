/* Literals and constant expressions, with the operators and the rules for their types that the PTX ISA gives. */
#pragma once

#include "ptx/parse/lexer.h"

enum constant_kind { CONSTANT_SIGNED, CONSTANT_UNSIGNED, CONSTANT_SINGLE, CONSTANT_DOUBLE };

/* An integer of 64 bits, or the bits of a float. */
struct constant {
    enum constant_kind kind;
    uint64_t bits;
};

/* Parses a constant expression, and works it out. */
struct constant parse_constant(struct lexer *lexer);

/* Parses a constant expression that must give an integer. */
uint64_t parse_integer(struct lexer *lexer);

/* Parses one literal of at most `most`, with no operator, as in `%r<8>` and `.align 4`. */
uint64_t parse_count(struct lexer *lexer, uint64_t most);

/* Gives the bits of a constant as a value of a type. False if it cannot be one. */
bool constant_as(struct constant constant, enum ptx_type type, uint64_t *bits);

/* Parses the operands of instructions (struct term, in body.h). */
#pragma once

#include "ptx/parse/body.h"

/* Parses one operand. Only in a call does "(" start a list, and not a constant expression. */
struct term parse_term(struct lexer *lexer, bool in_call);

/* Parses operands that are separated by commas into a term's items, and takes the token `closing` that ends them. */
void parse_items(struct lexer *lexer, struct term *term, const char *closing);

/* The spellings that a row of the instruction table stands for. */
#pragma once

#include "ptx/isa/form.h"

/* `op` is what the spelling decodes to, without operands. Both last only for the call. */
typedef void spelling_visitor(void *subject, const struct form *form, const char *spelling, const struct op *op);

/* Leaves out hints and orderings, which change no result, and takes one width of wgmma. Some that it gives belong to an
 * earlier row, or are not PTX. */
void for_each_spelling(const struct form *form, spelling_visitor *visit, void *subject);

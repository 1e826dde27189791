/* Declarations of variables and of parameter lists, which modules and function bodies share. What is parsed lies in the
 * lexer's arena. */
#pragma once

#include "ptx/parse/lexer.h"

/* Whether a state space such as .shared comes next, and so a declaration of variables. */
bool at_state_space(const struct lexer *lexer);

/* Parses from the state space to the ";", and adds the one or more variables to the list. */
void parse_variables(struct lexer *lexer, bool is_extern, variable_list *variables);

/* Parses `(results) name (parameters)`, where either list may be absent. Returns the name. */
struct token parse_signature(struct lexer *lexer, struct signature *signature);

/* Parses what follows `.attribute`. Returns whether it says .managed. */
bool parse_attributes(struct lexer *lexer);

/* Takes .noreturn or one of the directives about saved registers, and says whether one came next. */
bool skip_abi_directive(struct lexer *lexer);

/* Parses what follows `.pragma`. Returns whether it says "nounroll". */
bool parse_pragma(struct lexer *lexer);

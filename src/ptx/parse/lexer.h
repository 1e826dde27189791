/* Cuts PTX into tokens, with one token of look-ahead. A lexer is plain data, so a copy of it can look further ahead.
 * Every failure takes the arena's escape, with file, line and column. */
#pragma once

#include "ptx/parse/unit.h"

enum token_kind {
    TOKEN_END,
    TOKEN_NAME,   /* %r1, saxpy, $L__BB0_2, ld */
    TOKEN_DOTTED, /* .global, .L2::128B; the text leaves the dot out */
    TOKEN_NUMBER,
    TOKEN_STRING, /* the text leaves the quotes out */
    TOKEN_PUNCTUATION,
};

struct token {
    enum token_kind kind;
    struct text text;
    struct position position;
};

/* Where a token starts in the source, with its dot or its opening quote. */
static inline const char *token_start(struct token token)
{
    return token.text.start - (token.kind == TOKEN_DOTTED || token.kind == TOKEN_STRING);
}

struct lexer {
    struct arena *arena;
    const struct unit *unit;
    struct token token; /* the next that the parser will take */
    const char *next;   /* just past that token */
    const char *line_start;
    uint32_t line;
    unsigned depth; /* of nested constructs, which is bounded so that the host's stack is */
};

/* Starts a lexer at a place in a unit's source. */
void lexer_start(struct lexer *lexer, struct arena *arena, const struct unit *unit, const char *at,
                 struct position position);

/* Gives the next token, whatever it is, and moves past it. */
struct token lexer_take(struct lexer *lexer);

/* Takes the next token, which must be of that kind. `what` describes it in the message otherwise. */
struct token lexer_expect_kind(struct lexer *lexer, enum token_kind kind, const char *what);

/* Whether the next token is `spelling`: punctuation, a name, or a directive with its dot. */
bool lexer_at(const struct lexer *lexer, const char *spelling);

/* Whether the next token names something. WARP_SZ does not, since it is a constant. */
bool lexer_at_name(const struct lexer *lexer);

/* Takes the next token if it is `spelling`, and says whether it was. */
bool lexer_accept(struct lexer *lexer, const char *spelling);

/* Takes the next token, which must be `spelling`. */
void lexer_expect(struct lexer *lexer, const char *spelling);

/* Skips from a "{" to just past its "}". */
void lexer_skip_block(struct lexer *lexer);

/* A parser calls this before it recurses. It fails if the text is nested too deeply. */
void lexer_descend(struct lexer *lexer);

/* A parser calls this when it is done with what it descended into. */
static inline void lexer_ascend(struct lexer *lexer)
{
    lexer->depth--;
}

/* Fails with a message that says what was wanted in place of the next token. */
_Noreturn void lexer_unexpected(const struct lexer *lexer, const char *wanted);

/* Takes the arena's escape, with a message about a place in a unit. */
_Noreturn void source_fail(struct arena *arena, const struct unit *unit, struct position position, const char *format,
                           ...) PRINTF_LIKE(4);

/* Fails with a message about a place in the lexer's unit. */
#define lexer_fail(lexer, position, ...) source_fail((lexer)->arena, (lexer)->unit, position, __VA_ARGS__)

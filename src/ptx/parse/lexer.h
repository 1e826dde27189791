/* Tokens of PTX, with one token of look-ahead. Every failure takes the arena's escape, with file, line and column. */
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

/* In the source. */
static inline const char *token_start(struct token token)
{
    return token.text.start - (token.kind == TOKEN_DOTTED || token.kind == TOKEN_STRING);
}

struct lexer {
    struct arena *arena;
    const struct unit *unit;
    const char *next, *line_start;
    uint32_t line;
    unsigned depth; /* of nested constructs, which is bounded so that the host's stack is */
    struct token token;
};

/* The unit's source must end in a NUL. */
void lexer_start(struct lexer *lexer, struct arena *arena, const struct unit *unit, const char *at,
                 struct position position);

struct token lexer_take(struct lexer *lexer);
struct token lexer_expect_kind(struct lexer *lexer, enum token_kind kind, const char *what);

/* `spelling` is punctuation, a name, or a directive with its dot. */
bool lexer_at(const struct lexer *lexer, const char *spelling);
bool lexer_accept(struct lexer *lexer, const char *spelling);
void lexer_expect(struct lexer *lexer, const char *spelling);

/* From a "{" to just past its "}". */
void lexer_skip_block(struct lexer *lexer);

void lexer_descend(struct lexer *lexer);

_Noreturn void lexer_unexpected(const struct lexer *lexer, const char *wanted);
_Noreturn void source_fail(struct arena *arena, const struct unit *unit, struct position position, const char *format,
                           ...) PRINTF_LIKE(4);

#define lexer_fail(lexer, position, ...) source_fail((lexer)->arena, (lexer)->unit, position, __VA_ARGS__)

#include "ptx/parse/lexer.h"

#include <ctype.h>
#include <stdio.h>

enum { MAX_DEPTH = 200 };

void source_fail(struct arena *arena, const struct unit *unit, struct position position, const char *format, ...)
{
    struct error cause = {""};
    va_list arguments;
    va_start(arguments, format);
    error_append_list(&cause, format, arguments);
    va_end(arguments);
    escape_with(arena->escape, "%s:%u:%u: %s", unit->name, position.line, position.column, cause.message);
}

static struct position position_of(const struct lexer *lexer, const char *at)
{
    return (struct position){.line = lexer->line, .column = (uint32_t)(at - lexer->line_start) + 1};
}

/* Moves past one character, and counts the line that it may end. */
static const char *step(struct lexer *lexer, const char *at)
{
    if (*at == '\n' || (*at == '\r' && at[1] != '\n')) {
        lexer->line++;
        lexer->line_start = at + 1;
    }
    return at + 1;
}

/* Skips white space, comments, and the lines of debugging information that old compilers wrote. */
static const char *skip_blanks(struct lexer *lexer, const char *at)
{
    for (;;) {
        if (isspace((unsigned char)*at)) {
            at = step(lexer, at);
        } else if ((at[0] == '/' && at[1] == '/') || (at[0] == '@' && strncmp(at, "@@DWARF", 7) == 0)) {
            at += strcspn(at, "\r\n");
        } else if (at[0] == '/' && at[1] == '*') {
            struct position start = position_of(lexer, at);
            for (at += 2; at[0] != '*' || at[1] != '/'; at = step(lexer, at))
                if (!*at)
                    lexer_fail(lexer, start, "this comment never ends");
            at += 2;
        } else {
            return at;
        }
    }
}

static bool is_name_character(char character)
{
    return isalnum((unsigned char)character) || character == '_' || character == '$';
}

static const char *skip_name(const char *at)
{
    while (is_name_character(*at))
        at++;
    return at;
}

/* Skips all that could belong to a number. constant.c finds out whether it is one. */
static const char *skip_number(const char *at)
{
    const char *end = at + strspn(at, "0123456789");
    if (*end == '.')
        end += 1 + strspn(end + 1, "0123456789");
    if (tolower((unsigned char)end[0]) == 'e' && (end[1] == '+' || end[1] == '-'))
        end += 2;
    return skip_name(end);
}

/* Skips an operator of one or two characters. */
static const char *skip_punctuation(const char *at)
{
    bool doubled = at[0] == at[1] && strchr("<>&|=", at[0]);
    bool compares = at[1] == '=' && strchr("<>!", at[0]);
    return doubled || compares ? at + 2 : at + 1;
}

/* Whether a dot starts a number, as in .5, and not a word, as in .2d and .2dms. */
static bool at_bare_fraction(const char *at)
{
    return at[0] == '.' && isdigit((unsigned char)at[1]) && at[2] != 'd';
}

/* Skips a word with any qualifiers, such as L2::128B. */
static const char *skip_qualified_name(const char *at)
{
    const char *end = skip_name(at);
    while (end[0] == ':' && end[1] == ':')
        end = skip_name(end + 2);
    return end;
}

static const char *find_closing_quote(const struct lexer *lexer, const char *at)
{
    while (*at != '"') {
        if (!*at || *at == '\n')
            lexer_fail(lexer, lexer->token.position, "this string never ends");
        bool is_escape = at[0] == '\\' && at[1];
        at += is_escape ? 2 : 1;
    }
    return at;
}

/* Reads the token that starts at or after `next`. */
static void scan(struct lexer *lexer)
{
    const char *start = skip_blanks(lexer, lexer->next), *end = start;
    struct token *token = &lexer->token;
    token->position = position_of(lexer, start);
    if (start == lexer->unit->source.start + lexer->unit->source.length) {
        token->kind = TOKEN_END;
    } else if (isdigit((unsigned char)*start) || at_bare_fraction(start)) {
        token->kind = TOKEN_NUMBER;
        end = skip_number(start);
    } else if (is_name_character(*start) || (*start == '%' && is_name_character(start[1]))) {
        token->kind = TOKEN_NAME;
        end = skip_name(start + 1);
    } else if (*start == '.' && is_name_character(start[1])) {
        token->kind = TOKEN_DOTTED;
        start++;
        end = skip_qualified_name(start);
    } else if (*start == '"') {
        token->kind = TOKEN_STRING;
        start++;
        end = find_closing_quote(lexer, start);
    } else if (ispunct((unsigned char)*start)) {
        token->kind = TOKEN_PUNCTUATION;
        end = skip_punctuation(start);
    } else {
        lexer_fail(lexer, token->position, "unexpected byte 0x%02x; PTX is ASCII text", (unsigned char)*start);
    }
    token->text = (struct text){start, (size_t)(end - start)};
    lexer->next = end + (token->kind == TOKEN_STRING);
}

void lexer_start(struct lexer *lexer, struct arena *arena, const struct unit *unit, const char *at,
                 struct position position)
{
    *lexer = (struct lexer){
        .arena = arena, .unit = unit, .next = at, .line_start = at - (position.column - 1), .line = position.line};
    scan(lexer);
}

struct token lexer_take(struct lexer *lexer)
{
    struct token token = lexer->token;
    scan(lexer);
    return token;
}

void lexer_unexpected(const struct lexer *lexer, const char *wanted)
{
    const struct token *token = &lexer->token;
    if (token->kind == TOKEN_END)
        lexer_fail(lexer, token->position, "expected %s, but the file ends", wanted);
    lexer_fail(lexer, token->position, "expected %s, not \"%s%.*s\"", wanted, token->kind == TOKEN_DOTTED ? "." : "",
               TEXT_ARGUMENTS(token->text));
}

struct token lexer_expect_kind(struct lexer *lexer, enum token_kind kind, const char *what)
{
    if (lexer->token.kind != kind)
        lexer_unexpected(lexer, what);
    return lexer_take(lexer);
}

bool lexer_at(const struct lexer *lexer, const char *spelling)
{
    enum token_kind kind = lexer->token.kind;
    bool is_dotted = spelling[0] == '.';
    bool is_of_that_kind = is_dotted ? kind == TOKEN_DOTTED : kind == TOKEN_NAME || kind == TOKEN_PUNCTUATION;
    const char *text = spelling + is_dotted;
    /* Most tokens differ in their first character, which is quicker to compare. */
    return is_of_that_kind && lexer->token.text.start[0] == text[0] && text_is(lexer->token.text, text);
}

bool lexer_at_name(const struct lexer *lexer)
{
    return lexer->token.kind == TOKEN_NAME && !lexer_at(lexer, "WARP_SZ");
}

bool lexer_accept(struct lexer *lexer, const char *spelling)
{
    if (!lexer_at(lexer, spelling))
        return false;
    scan(lexer);
    return true;
}

void lexer_expect(struct lexer *lexer, const char *spelling)
{
    if (lexer_accept(lexer, spelling))
        return;
    char quoted[32];
    snprintf(quoted, sizeof quoted, "\"%s\"", spelling);
    lexer_unexpected(lexer, quoted);
}

void lexer_skip_block(struct lexer *lexer)
{
    struct position start = lexer->token.position;
    lexer_expect(lexer, "{");
    for (size_t depth = 1; depth; scan(lexer)) {
        if (lexer->token.kind == TOKEN_END)
            lexer_fail(lexer, start, "this \"{\" is never closed");
        if (lexer_at(lexer, "{"))
            depth++;
        else if (lexer_at(lexer, "}"))
            depth--;
    }
}

void lexer_descend(struct lexer *lexer)
{
    lexer->depth++;
    if (lexer->depth > MAX_DEPTH)
        lexer_fail(lexer, lexer->token.position, "nested more than %d deep", MAX_DEPTH);
}

#include "ptx/parse/term.h"

void parse_items(struct lexer *lexer, struct term *term, const char *closing)
{
    lexer_descend(lexer);
    while (!lexer_at(lexer, closing)) {
        if (term->items.count && !lexer_accept(lexer, ","))
            break;
        struct term item = parse_term(lexer, false);
        *LIST_PUSH(lexer->arena, &term->items) = item;
    }
    lexer_expect(lexer, closing);
    lexer_ascend(lexer);
}

/* Whether a minus sign and a name come next, and not a negative constant. */
static bool at_minus_name(const struct lexer *lexer)
{
    struct lexer ahead = *lexer;
    return lexer_accept(&ahead, "-") && lexer_at_name(&ahead);
}

/* Parses a name, with any suffix, index and offset. */
static void parse_name(struct lexer *lexer, struct term *term)
{
    term->name = lexer_expect_kind(lexer, TOKEN_NAME, "a name").text;
    if (lexer->token.kind == TOKEN_DOTTED)
        term->suffix = lexer_take(lexer).text;
    term->indexed = lexer_accept(lexer, "[");
    if (term->indexed && lexer_at_name(lexer))
        term->index_register = lexer_take(lexer).text;
    bool has_constant_index = term->indexed && !term->index_register.length;
    if (has_constant_index || lexer_at(lexer, "+") || lexer_at(lexer, "-"))
        term->constant.bits = parse_integer(lexer);
    if (term->indexed)
        lexer_expect(lexer, "]");
}

/* Parses what follows a "[". */
static void parse_address(struct lexer *lexer, struct term *term)
{
    term->kind = TERM_ADDRESS;
    if (lexer_at_name(lexer))
        parse_name(lexer, term);
    else
        term->constant.bits = parse_integer(lexer);
    if (lexer_accept(lexer, ","))
        parse_items(lexer, term, "]");
    else
        lexer_expect(lexer, "]");
    lexer_accept(lexer, ".unified");
}

/* Parses an operand, or one side of a pair. */
static struct term parse_single_term(struct lexer *lexer, bool in_call)
{
    struct term term = {.kind = TERM_NAME, .position = lexer->token.position};
    if (lexer_accept(lexer, "[")) {
        parse_address(lexer, &term);
    } else if (lexer_accept(lexer, "{")) {
        term.kind = TERM_VECTOR;
        parse_items(lexer, &term, "}");
        if (term.items.count == 1)
            term = term.items.items[0];
        term.braced = true;
    } else if (in_call && lexer_accept(lexer, "(")) {
        term.kind = TERM_LIST;
        parse_items(lexer, &term, ")");
    } else if (lexer_at_name(lexer) || lexer_at(lexer, "!")) {
        term.negated = lexer_accept(lexer, "!");
        parse_name(lexer, &term);
    } else if (at_minus_name(lexer)) {
        term.minus = lexer_accept(lexer, "-");
        parse_name(lexer, &term);
    } else {
        /* The W is that of WARP_SZ. */
        if (lexer->token.kind != TOKEN_NUMBER && !strchr("(+-~W", lexer->token.text.start[0]))
            lexer_unexpected(lexer, "an operand");
        term.kind = TERM_CONSTANT;
        term.constant = parse_constant(lexer);
    }
    return term;
}

struct term parse_term(struct lexer *lexer, bool in_call)
{
    struct term first = parse_single_term(lexer, in_call);
    if (!lexer_accept(lexer, "|"))
        return first;
    struct term pair = {.kind = TERM_PAIR, .position = first.position};
    struct term second = parse_single_term(lexer, false);
    *LIST_PUSH(lexer->arena, &pair.items) = first;
    *LIST_PUSH(lexer->arena, &pair.items) = second;
    return pair;
}

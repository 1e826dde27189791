#include "ptx/parse/body.h"

#include "ptx/parse/declaration.h"
#include "ptx/parse/term.h"

#include <ctype.h>
#include <stdlib.h>

struct parser {
    struct lexer lexer;
    struct body *body;
    struct scope *scope;               /* the innermost that is open */
    const struct source_place *source; /* from the latest .loc */
    struct text_map places;            /* the latest struct source_place at each struct source_column */
    bool saw_nounroll;                 /* since the last branch */
};

/* Scopes */

/* The entry for a name such as %r3, if the scope declares a range such as %r<8> that holds it; else null. The range's
 * own name may end in digits, so each split is tried. */
static struct local *local_in_range(struct scope *scope, struct arena *arena, struct text name)
{
    enum { MAX_DIGITS = 10 };
    for (size_t digits = 1; digits < name.length && digits <= MAX_DIGITS; digits++) {
        const char *number = name.start + name.length - digits;
        if (!isdigit((unsigned char)*number))
            break;
        struct variable *range = text_map_find(&scope->ranges, (struct text){name.start, name.length - digits});
        if (range && strtoull(number, NULL, 10) < range->name_count) {
            struct local *local = arena_copy(arena, &(struct local){.variable = range}, sizeof *local);
            text_map_put(&scope->names, arena, name, local);
            return local;
        }
    }
    return NULL;
}

struct local *scope_find(struct scope *scope, struct arena *arena, struct text name)
{
    struct local *local = NULL;
    for (; scope && !local; scope = scope->parent) {
        local = text_map_find(&scope->names, name);
        if (!local)
            local = local_in_range(scope, arena, name);
    }
    return local;
}

/* Adds a name to the innermost scope. */
static void declare(struct parser *parser, struct text name, struct position position, struct local local)
{
    struct arena *arena = parser->lexer.arena;
    if (text_map_find(&parser->scope->names, name))
        lexer_fail(&parser->lexer, position, "\"%.*s\" is declared twice", TEXT_ARGUMENTS(name));
    text_map_put(&parser->scope->names, arena, name, arena_copy(arena, &local, sizeof local));
}

static void declare_variables(struct parser *parser, const variable_list *variables, bool are_parameters)
{
    FOR_EACH_ITEM(item, variables) {
        struct variable *variable = *item;
        if (variable->name_count && !are_parameters)
            text_map_put(&parser->scope->ranges, parser->lexer.arena, variable->name, variable);
        else
            declare(parser, variable->name, variable->position,
                    (struct local){.variable = variable, .is_parameter = are_parameters});
    }
}

/* Instructions */

/* Whether a name is one of a list that is separated by spaces. */
static bool is_listed(struct text name, const char *list)
{
    for (struct text rest = text_of(list); rest.length;)
        if (text_equals(text_split(&rest, ' '), name))
            return true;
    return false;
}

/* Early versions of PTX let some instructions leave out their rounding, and the ISA says what they then mean. This adds
 * the words that are implied. */
static void supply_old_defaults(unsigned version, struct mnemonic *mnemonic)
{
    static const struct {
        const char *names, *type, *implied[2];
        unsigned last_version;
    } defaults[] = {
        {.names = "mad", .type = "f32", .implied = {"rn"}, .last_version = 31},
        {.names = "div rcp sqrt rsqrt sin cos lg2 ex2",
         .type = "f32",
         .implied = {"approx", "ftz"},
         .last_version = 13},
        {.names = "mad div rcp sqrt", .type = "f64", .implied = {"rn"}, .last_version = 13},
        {.names = "rsqrt", .type = "f64", .implied = {"approx"}, .last_version = 13},
    };
    struct text *words = mnemonic->words;
    size_t qualifiers = 0;
    while (qualifiers < mnemonic->word_count && is_listed(words[qualifiers], "ftz sat"))
        qualifiers++;
    /* Only the type may follow those. */
    if (qualifiers > 2 || mnemonic->word_count != qualifiers + 1)
        return;
    for (size_t i = 0; i < COUNT_OF(defaults); i++) {
        if (version > defaults[i].last_version || !text_is(words[qualifiers], defaults[i].type) ||
            !is_listed(mnemonic->name, defaults[i].names))
            continue;
        for (size_t j = 0; j < COUNT_OF(defaults[i].implied) && defaults[i].implied[j]; j++)
            words[mnemonic->word_count++] = text_of(defaults[i].implied[j]);
    }
}

/* Parses the dotted words that follow an instruction's name. */
static struct mnemonic parse_mnemonic(struct lexer *lexer, struct text name)
{
    struct text words[MAX_OPCODE_WORDS];
    struct mnemonic mnemonic = {.name = name, .words = words};
    while (lexer->token.kind == TOKEN_DOTTED && mnemonic.word_count < MAX_OPCODE_WORDS)
        words[mnemonic.word_count++] = lexer_take(lexer).text;
    supply_old_defaults(lexer->unit->version, &mnemonic);
    mnemonic.words = arena_copy(lexer->arena, words, mnemonic.word_count * sizeof words[0]);
    return mnemonic;
}

/* Parses the rest of an instruction whose guard and name have been taken. */
static void parse_instruction(struct parser *parser, struct term *guard, struct token name)
{
    struct lexer *lexer = &parser->lexer;
    struct instruction instruction = {.position = name.position,
                                      .source = parser->source,
                                      .scope = parser->scope,
                                      .guard = guard,
                                      .mnemonic = parse_mnemonic(lexer, name.text)};
    for (bool has_more = !lexer_at(lexer, ";"); has_more; has_more = lexer_accept(lexer, ",")) {
        struct term term = parse_term(lexer, text_is(name.text, "call"));
        *LIST_PUSH(lexer->arena, &instruction.terms) = term;
    }
    lexer_expect(lexer, ";");
    if (parser->saw_nounroll && text_is(name.text, "bra")) {
        instruction.keeps_loop_rolled = true;
        parser->saw_nounroll = false;
    }
    *LIST_PUSH(lexer->arena, &parser->body->instructions) = instruction;
}

/* Parses the predicate that follows an "@". */
static struct term *parse_guard(struct lexer *lexer)
{
    struct term *guard = ARENA_NEW(lexer->arena, struct term, 1);
    guard->negated = lexer_accept(lexer, "!");
    guard->position = lexer->token.position;
    guard->name = lexer_expect_kind(lexer, TOKEN_NAME, "a predicate").text;
    return guard;
}

/* Declares a name that has been taken with its ":", as a label or as what follows it. */
static void parse_labelled(struct parser *parser, struct token name)
{
    struct lexer *lexer = &parser->lexer;
    struct local local = {.kind = LOCAL_LABEL, .instruction = parser->body->instructions.count};
    if (lexer_accept(lexer, ".callprototype")) {
        local.kind = LOCAL_PROTOTYPE;
        parse_signature(lexer, &local.prototype);
        while (skip_abi_directive(lexer))
            continue;
        lexer_expect(lexer, ";");
    } else if (lexer_accept(lexer, ".branchtargets") || lexer_accept(lexer, ".calltargets")) {
        local.kind = LOCAL_TARGETS;
        parse_items(lexer, &local.targets, ";");
    }
    declare(parser, name.text, name.position, local);
}

/* Source places */

/* What a .loc names. It has no padding, so that it can be a key. */
struct source_column {
    const char *file;
    uint32_t line, column;
};

static struct source_column parse_source_column(struct lexer *lexer)
{
    struct text number = lexer_expect_kind(lexer, TOKEN_NUMBER, "a file's number").text;
    struct source_column place = {.file = text_map_find(&lexer->unit->ptx->source_files, number)};
    place.line = (uint32_t)parse_count(lexer, UINT32_MAX);
    place.column = (uint32_t)parse_count(lexer, UINT32_MAX);
    return place;
}

/* The innermost call that is in the function's own file, and so not in the depths of a library's headers. */
static struct source_line find_call(const struct parser *parser, struct source_column call)
{
    const struct source_place *caller = text_map_find(&parser->places, (struct text){(const char *)&call, sizeof call});
    if (caller && caller->inlined_at.file && caller->inlined_at.file != call.file)
        return caller->inlined_at;
    return (struct source_line){.file = call.file, .line = call.line};
}

/* Parses what follows ".loc". A line of 0 leaves the instructions that follow on the line before. */
static void parse_location(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct source_column own = parse_source_column(lexer);
    struct source_place place = {.own = {.file = own.file, .line = own.line}};
    while (lexer_accept(lexer, ",")) {
        if (lexer_accept(lexer, "inlined_at")) {
            place.inlined_at = find_call(parser, parse_source_column(lexer));
            continue;
        }
        lexer_expect(lexer, "function_name");
        lexer_take(lexer);
        if (lexer_accept(lexer, "+"))
            parse_count(lexer, UINT32_MAX);
    }
    if (!own.line)
        return;
    struct source_place *kept = arena_copy(lexer->arena, &place, sizeof place);
    text_map_put(&parser->places, lexer->arena, (struct text){arena_copy(lexer->arena, &own, sizeof own), sizeof own},
                 kept);
    parser->source = kept;
}

/* Statements */

/* Parses a declaration of variables, and gives the first of them. */
static const struct variable *parse_local_variables(struct parser *parser)
{
    variable_list variables = {0};
    bool is_extern = lexer_accept(&parser->lexer, ".extern");
    parse_variables(&parser->lexer, is_extern, &variables);
    declare_variables(parser, &variables, false);
    return variables.items[0];
}

static enum statement_kind parse_instruction_or_label(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct term *guard = lexer_accept(lexer, "@") ? parse_guard(lexer) : NULL;
    const char *wanted = guard ? "an instruction" : "an instruction, a label or a declaration";
    struct token name = lexer_expect_kind(lexer, TOKEN_NAME, wanted);
    if (!guard && lexer_accept(lexer, ":")) {
        parse_labelled(parser, name);
        return STATEMENT_LABEL;
    }
    parse_instruction(parser, guard, name);
    return STATEMENT_INSTRUCTION;
}

/* The source from a place to the start of the lexer's token. */
static struct text text_since(const struct lexer *lexer, const char *start)
{
    return (struct text){start, (size_t)(token_start(lexer->token) - start)};
}

static void parse_statement(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    const char *start = token_start(lexer->token);
    struct statement statement = {.instruction = parser->body->instructions.count};
    if (lexer_accept(lexer, ".loc")) {
        statement.kind = STATEMENT_LOCATION;
        parse_location(parser);
    } else if (lexer_accept(lexer, ".pragma")) {
        statement.kind = STATEMENT_PRAGMA;
        parser->saw_nounroll |= parse_pragma(lexer);
    } else if (at_state_space(lexer) || lexer_at(lexer, ".extern")) {
        statement.kind = STATEMENT_DECLARATION;
        statement.variable = parse_local_variables(parser);
    } else {
        statement.kind = parse_instruction_or_label(parser);
    }
    statement.text = text_since(lexer, start);
    *LIST_PUSH(lexer->arena, &parser->body->statements) = statement;
}

static void open_scope(struct parser *parser)
{
    struct scope inner = {.parent = parser->scope};
    parser->scope = arena_copy(parser->lexer.arena, &inner, sizeof inner);
}

/* Parses from a "{" to its "}", and gives the text between them. */
static struct text parse_block(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    lexer_descend(lexer);
    lexer_expect(lexer, "{");
    const char *start = token_start(lexer->token);
    open_scope(parser);
    while (!lexer_at(lexer, "}")) {
        if (lexer_at(lexer, "{"))
            parse_block(parser);
        else if (!lexer_accept(lexer, ";"))
            parse_statement(parser);
    }
    struct text inside = text_since(lexer, start);
    lexer_take(lexer);
    parser->scope = parser->scope->parent;
    lexer_ascend(lexer);
    return inside;
}

void parse_body(struct arena *arena, const struct function *function, struct body *body)
{
    struct parser parser = {.body = body};
    lexer_start(&parser.lexer, arena, function->unit, function->body, function->body_position);
    open_scope(&parser);
    *body = (struct body){.parameters = parser.scope};
    declare_variables(&parser, &function->signature.results, true);
    declare_variables(&parser, &function->signature.parameters, true);
    body->text = parse_block(&parser);
}

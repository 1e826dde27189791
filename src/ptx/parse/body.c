#include "ptx/parse/body.h"

#include "ptx/parse/declaration.h"

#include <ctype.h>
#include <stdlib.h>

struct parser {
    struct text_map places; /* the latest at each line and column */
    struct lexer lexer;
    unsigned version; /* of the PTX */
    struct body *body;
    struct scope *scope;
    const struct source_place *source;
    bool saw_nounroll;
};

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

static struct term parse_term(struct lexer *lexer, bool in_call);

static void parse_items(struct lexer *lexer, struct term *term, const char *closing)
{
    lexer_descend(lexer);
    while (!lexer_at(lexer, closing)) {
        if (term->items.count && !lexer_accept(lexer, ","))
            break;
        struct term item = parse_term(lexer, false);
        *LIST_PUSH(lexer->arena, &term->items) = item;
    }
    lexer_expect(lexer, closing);
    lexer->depth--;
}

static bool at_name(const struct lexer *lexer)
{
    return lexer->token.kind == TOKEN_NAME && !lexer_at(lexer, "WARP_SZ");
}

static bool at_minus_name(const struct lexer *lexer)
{
    struct lexer ahead = *lexer;
    return lexer_accept(&ahead, "-") && at_name(&ahead);
}

static void parse_name(struct lexer *lexer, struct term *term)
{
    term->name = lexer_expect_kind(lexer, TOKEN_NAME, "a name").text;
    if (lexer->token.kind == TOKEN_DOTTED)
        term->suffix = lexer_take(lexer).text;
    term->indexed = lexer_accept(lexer, "[");
    if (term->indexed && at_name(lexer))
        term->index_register = lexer_take(lexer).text;
    if ((term->indexed && !term->index_register.length) || lexer_at(lexer, "+") || lexer_at(lexer, "-"))
        term->constant.bits = parse_integer(lexer);
    if (term->indexed)
        lexer_expect(lexer, "]");
}

static void parse_address(struct lexer *lexer, struct term *term)
{
    term->kind = TERM_ADDRESS;
    if (at_name(lexer))
        parse_name(lexer, term);
    else
        term->constant.bits = parse_integer(lexer);
    if (lexer_accept(lexer, ","))
        parse_items(lexer, term, "]");
    else
        lexer_expect(lexer, "]");
    lexer_accept(lexer, ".unified");
}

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
    } else if (at_name(lexer) || lexer_at(lexer, "!")) {
        term.negated = lexer_accept(lexer, "!");
        parse_name(lexer, &term);
    } else if (at_minus_name(lexer)) {
        term.minus = lexer_accept(lexer, "-");
        parse_name(lexer, &term);
    } else {
        if (lexer->token.kind != TOKEN_NUMBER && !strchr("(+-~W", lexer->token.text.start[0]))
            lexer_unexpected(lexer, "an operand");
        term.kind = TERM_CONSTANT;
        term.constant = parse_constant(lexer);
    }
    return term;
}

static struct term parse_term(struct lexer *lexer, bool in_call)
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

/* Early versions let these instructions leave out their rounding, and the ISA says what they then mean. */
static size_t supply_old_defaults(unsigned version, struct text name, struct text *words, size_t count)
{
    static const struct {
        const char *names, *type, *implied[2];
        unsigned last_version;
    } defaults[] = {
        {"mad", "f32", {"rn"}, 31},
        {"div rcp sqrt rsqrt sin cos lg2 ex2", "f32", {"approx", "ftz"}, 13},
        {"mad div rcp sqrt", "f64", {"rn"}, 13},
        {"rsqrt", "f64", {"approx"}, 13},
    };
    size_t qualifiers = 0;
    while (qualifiers < count && (text_is(words[qualifiers], "ftz") || text_is(words[qualifiers], "sat")))
        qualifiers++;
    if (qualifiers > 2 || count != qualifiers + 1)
        return count;
    for (size_t i = 0; i < COUNT_OF(defaults); i++) {
        if (version > defaults[i].last_version || !text_is(words[qualifiers], defaults[i].type))
            continue;
        for (struct text names = text_of(defaults[i].names); names.length;)
            if (text_equals(text_split(&names, ' '), name))
                for (size_t j = 0; j < 2 && defaults[i].implied[j]; j++)
                    words[count++] = text_of(defaults[i].implied[j]);
    }
    return count;
}

static void parse_instruction(struct parser *parser, struct term *guard, struct token name)
{
    struct lexer *lexer = &parser->lexer;
    struct text words[MAX_OPCODE_WORDS];
    struct instruction instruction = {.position = name.position,
                                      .source = parser->source,
                                      .scope = parser->scope,
                                      .guard = guard,
                                      .opcode.name = name.text};
    while (lexer->token.kind == TOKEN_DOTTED && instruction.opcode.word_count < MAX_OPCODE_WORDS)
        words[instruction.opcode.word_count++] = lexer_take(lexer).text;
    instruction.opcode.word_count =
        supply_old_defaults(parser->version, name.text, words, instruction.opcode.word_count);
    instruction.opcode.words = arena_copy(lexer->arena, words, instruction.opcode.word_count * sizeof words[0]);
    if (!lexer_at(lexer, ";"))
        do {
            struct term term = parse_term(lexer, text_is(name.text, "call"));
            *LIST_PUSH(lexer->arena, &instruction.terms) = term;
        } while (lexer_accept(lexer, ","));
    lexer_expect(lexer, ";");
    if (parser->saw_nounroll && text_is(name.text, "bra")) {
        instruction.keeps_loop_rolled = true;
        parser->saw_nounroll = false;
    }
    *LIST_PUSH(lexer->arena, &parser->body->instructions) = instruction;
}

static void parse_labelled(struct parser *parser, struct token name)
{
    struct lexer *lexer = &parser->lexer;
    struct local local = {.kind = LOCAL_LABEL, .instruction = parser->body->instructions.count};
    if (lexer_accept(lexer, ".callprototype")) {
        local.kind = LOCAL_PROTOTYPE;
        parse_signature(lexer, &local.prototype);
        while (skip_abi_directive(lexer)) {
        }
        lexer_expect(lexer, ";");
    } else if (lexer_accept(lexer, ".branchtargets") || lexer_accept(lexer, ".calltargets")) {
        local.kind = LOCAL_TARGETS;
        parse_items(lexer, &local.targets, ";");
    }
    declare(parser, name.text, name.position, local);
}

/* With no padding, so that it can be a key. */
struct source_column {
    const char *file;
    uint32_t line, column;
};

static struct source_column parse_source_column(struct lexer *lexer)
{
    struct text number = lexer_expect_kind(lexer, TOKEN_NUMBER, "a file's number").text;
    struct source_column place = {text_map_find(&lexer->unit->ptx->source_files, number),
                                  (uint32_t)parse_count(lexer, UINT32_MAX)};
    place.column = (uint32_t)parse_count(lexer, UINT32_MAX);
    return place;
}

/* The innermost call that is in the function's own file, and so not in the depths of a library's headers. */
static struct source_line find_call(const struct parser *parser, struct source_column call)
{
    const struct source_place *caller = text_map_find(&parser->places, (struct text){(const char *)&call, sizeof call});
    return caller && caller->inlined_at.file && caller->inlined_at.file != call.file
               ? caller->inlined_at
               : (struct source_line){call.file, call.line};
}

static void parse_location(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct source_column own = parse_source_column(lexer);
    struct source_place place = {{own.file, own.line}};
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

static void parse_block(struct parser *parser);

static void parse_statement(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    if (lexer_at(lexer, "{")) {
        parse_block(parser);
    } else if (lexer_accept(lexer, ".loc")) {
        parse_location(parser);
    } else if (lexer_accept(lexer, ".pragma")) {
        parser->saw_nounroll |= parse_pragma(lexer);
    } else if (at_state_space(lexer) || lexer_at(lexer, ".extern")) {
        variable_list variables = {0};
        parse_variables(lexer, lexer_accept(lexer, ".extern"), &variables);
        declare_variables(parser, &variables, false);
    } else if (lexer_accept(lexer, "@")) {
        struct term *guard = ARENA_NEW(lexer->arena, struct term, 1);
        guard->negated = lexer_accept(lexer, "!");
        guard->position = lexer->token.position;
        guard->name = lexer_expect_kind(lexer, TOKEN_NAME, "a predicate").text;
        parse_instruction(parser, guard, lexer_expect_kind(lexer, TOKEN_NAME, "an instruction"));
    } else if (!lexer_accept(lexer, ";")) {
        struct token name = lexer_expect_kind(lexer, TOKEN_NAME, "an instruction, a label or a declaration");
        if (lexer_accept(lexer, ":"))
            parse_labelled(parser, name);
        else
            parse_instruction(parser, NULL, name);
    }
}

static void open_scope(struct parser *parser)
{
    struct scope inner = {.parent = parser->scope};
    parser->scope = arena_copy(parser->lexer.arena, &inner, sizeof inner);
}

static void parse_block(struct parser *parser)
{
    lexer_descend(&parser->lexer);
    lexer_expect(&parser->lexer, "{");
    open_scope(parser);
    while (!lexer_accept(&parser->lexer, "}"))
        parse_statement(parser);
    parser->scope = parser->scope->parent;
    parser->lexer.depth--;
}

void parse_body(struct arena *arena, const struct function *function, struct body *body)
{
    struct parser parser = {.version = function->unit->version, .body = body};
    lexer_start(&parser.lexer, arena, function->unit, function->body, function->body_position);
    open_scope(&parser);
    *body = (struct body){.parameters = parser.scope};
    declare_variables(&parser, &function->signature.results, true);
    declare_variables(&parser, &function->signature.parameters, true);
    parse_block(&parser);
}

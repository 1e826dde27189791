#include "ptx/parse/unit.h"

#include "ir/number_map.h"
#include "ptx/parse/constant.h"
#include "ptx/parse/declaration.h"

#include <stdlib.h>

/* How far a name can be seen, from the directive before its declaration. */
enum linkage { LINKAGE_STATIC, LINKAGE_EXTERN, LINKAGE_WEAK, LINKAGE_COMMON, LINKAGE_VISIBLE };

struct parser {
    struct lexer lexer;
    struct module *module;
    struct unit *unit;
};

/* Parses .version, .target and .address_size. */
static void parse_header(struct lexer *lexer, struct unit *unit)
{
    if (!lexer_accept(lexer, ".version"))
        lexer_unexpected(lexer, "the .version directive that starts a PTX file");
    const char *version = lexer_expect_kind(lexer, TOKEN_NUMBER, "a version").text.start;
    unit->version = (unsigned)(MIN(strtod(version, NULL), 99) * 10 + 0.5);
    lexer_expect(lexer, ".target");
    do {
        struct text target = lexer_expect_kind(lexer, TOKEN_NAME, "a target such as sm_75").text;
        if (strncmp(target.start, "sm_", 3) == 0) {
            unit->target = (unsigned)strtoul(target.start + 3, NULL, 10);
            unit->target_name = target;
        }
        unit->is_for_debugging |= text_is(target, "debug");
    } while (lexer_accept(lexer, ","));
    unit->ptx->options.skips_optimisation = unit->is_for_debugging;
    struct position position = lexer->token.position;
    if (lexer_accept(lexer, ".address_size") && parse_count(lexer, 64) != 64)
        lexer_fail(lexer, position, "only .address_size 64 is supported");
}

/* Whether a definition becomes the one that other units get, in place of `exported`, which may be null. Of common
 * variables the largest wins, or the one that has an initialiser. */
static bool takes_over_name(const struct symbol *symbol, enum linkage linkage, const struct symbol *exported)
{
    if (linkage == LINKAGE_COMMON && exported && exported->variable && symbol->variable)
        return symbol->variable->bytes > exported->variable->bytes || symbol->variable->initial.count;
    if (linkage == LINKAGE_WEAK || linkage == LINKAGE_COMMON)
        return !exported;
    return linkage == LINKAGE_VISIBLE;
}

/* Adds a definition or a declaration to the unit's names, and a definition to the module's lists too. */
static void define(struct parser *parser, struct text name, struct position position, struct symbol symbol,
                   enum linkage linkage)
{
    struct arena *arena = &parser->module->arena;
    const struct symbol *earlier = text_map_find(&parser->unit->symbols, name);
    if (symbol_is_definition(earlier) && symbol_is_definition(&symbol))
        lexer_fail(&parser->lexer, position, "\"%.*s\" is defined twice", TEXT_ARGUMENTS(name));
    if (earlier && !symbol_is_definition(&symbol))
        return;
    symbol.is_exported = linkage != LINKAGE_STATIC;
    symbol.is_strong = linkage == LINKAGE_VISIBLE;
    struct symbol *kept = arena_copy(arena, &symbol, sizeof symbol);
    text_map_put(&parser->unit->symbols, arena, name, kept);
    if (!symbol_is_definition(kept))
        return;
    const struct symbol *exported = text_map_find(&parser->module->exports, name);
    if (exported && exported->is_strong && kept->is_strong)
        parser->module->twice_defined = name;
    if (takes_over_name(kept, linkage, exported))
        text_map_put(&parser->module->exports, arena, name, kept);
    if (symbol.function) {
        module_add_function(parser->module, symbol.function);
    } else if (symbol.variable->space != SPACE_SHARED) {
        *LIST_PUSH(arena, &parser->module->variables) = symbol.variable;
    }
}

/* Parses one to three lengths. Those that are left out are 1. */
static struct extent parse_extent(struct lexer *lexer)
{
    uint32_t lengths[3] = {1, 1, 1};
    size_t count = 0;
    do {
        lengths[count++] = (uint32_t)parse_count(lexer, 1 << 20);
    } while (count < COUNT_OF(lengths) && lexer_accept(lexer, ","));
    return (struct extent){.x = lengths[0], .y = lengths[1], .z = lengths[2]};
}

/* Parses the directives between a function's parameters and its body. */
static void parse_function_directives(struct lexer *lexer, struct function *function)
{
    for (;;) {
        if (lexer_accept(lexer, ".maxntid")) {
            uint64_t threads = extent_volume(parse_extent(lexer));
            function->max_threads = (uint32_t)MIN(threads, MAX_CTA_THREADS);
        } else if (lexer_accept(lexer, ".reqntid")) {
            function->required_block = parse_extent(lexer);
        } else if (lexer_accept(lexer, ".minnctapersm") || lexer_accept(lexer, ".maxnctapersm")) {
            function->min_ctas = (uint32_t)parse_count(lexer, INT32_MAX);
        } else if (lexer_accept(lexer, ".maxnreg")) {
            function->max_registers = (uint32_t)parse_count(lexer, INT32_MAX);
        } else if (lexer_accept(lexer, ".maxclusterrank")) {
            function->max_cluster_ctas = (uint32_t)parse_count(lexer, INT32_MAX);
        } else if (lexer_accept(lexer, ".reqnctapercluster")) {
            function->required_cluster = parse_extent(lexer);
        } else if (lexer_accept(lexer, ".blocksareclusters")) {
            function->grid_counts_clusters = true;
        } else if (lexer_accept(lexer, ".explicitcluster")) {
            function->needs_cluster = true;
        } else if (lexer_accept(lexer, ".pragma")) {
            function->ptx->keeps_loops_rolled |= parse_pragma(lexer);
        } else if (!skip_abi_directive(lexer)) {
            return;
        }
    }
}

/* Parses a declaration of global or constant variables that is inside a function. */
static void parse_inner_variables(struct parser *parser)
{
    struct arena *arena = &parser->module->arena;
    variable_list variables = {0};
    parse_variables(&parser->lexer, false, &variables);
    FOR_EACH_ITEM(variable, &variables) {
        *LIST_PUSH(arena, &parser->module->variables) = *variable;
        number_map_put(&parser->unit->ptx->inner_variables, arena, (uintptr_t)(*variable)->name.start, *variable);
    }
}

/* A body is read only when it is compiled, but its global and constant variables need their memory now. Where
 * .global follows a name or another directive, it is part of an instruction or of a declaration of something else. */
static void skim_body(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct position start = lexer->token.position;
    enum token_kind previous = lexer_take(lexer).kind;
    for (size_t depth = 1; depth;) {
        const struct token *token = &lexer->token;
        if (token->kind == TOKEN_END)
            lexer_fail(lexer, start, "this \"{\" is never closed");
        if (token->kind == TOKEN_PUNCTUATION && token->text.start[0] == '{')
            depth++;
        if (token->kind == TOKEN_PUNCTUATION && token->text.start[0] == '}')
            depth--;
        bool starts_statement = previous != TOKEN_NAME && previous != TOKEN_DOTTED;
        if (starts_statement && (lexer_at(lexer, ".global") || lexer_at(lexer, ".const")))
            parse_inner_variables(parser);
        else
            previous = lexer_take(lexer).kind;
    }
}

/* Parses what follows ".entry" or ".func". */
static void parse_function(struct parser *parser, bool is_kernel, enum linkage linkage)
{
    struct lexer *lexer = &parser->lexer;
    struct function *function = ARENA_NEW(lexer->arena, struct function, 1);
    function->ptx = ARENA_NEW(lexer->arena, struct ptx_function, 1);
    if (lexer_accept(lexer, ".attribute"))
        parse_attributes(lexer);
    function->ptx->head = token_start(lexer->token);
    struct token name = parse_signature(lexer, &function->signature);
    function->name = name.text;
    function->position = name.position;
    function->unit = parser->unit;
    function->is_kernel = is_kernel;
    if (is_kernel && (function->signature.results.count || function->signature.bytes > MAX_KERNEL_PARAM_BYTES))
        lexer_fail(lexer, name.position, "a kernel has no result, and at most %d bytes of parameters",
                   MAX_KERNEL_PARAM_BYTES);
    parse_function_directives(lexer, function);
    if (lexer_at(lexer, "{")) {
        function->body = lexer->token.text.start;
        function->body_position = lexer->token.position;
        skim_body(parser);
    } else if (!lexer_accept(lexer, ";") && linkage != LINKAGE_EXTERN) {
        lexer_unexpected(lexer, "\"{\" or \";\"");
    }
    define(parser, name.text, name.position, (struct symbol){.function = function}, linkage);
}

static void parse_module_variables(struct parser *parser, enum linkage linkage)
{
    variable_list variables = {0};
    parse_variables(&parser->lexer, linkage == LINKAGE_EXTERN, &variables);
    FOR_EACH_ITEM(item, &variables) {
        struct variable *variable = *item;
        if (variable->space != SPACE_GLOBAL && variable->space != SPACE_CONST && variable->space != SPACE_SHARED)
            lexer_fail(&parser->lexer, variable->position, "a .%s variable belongs inside a function",
                       space_names[variable->space]);
        define(parser, variable->name, variable->position, (struct symbol){.variable = variable}, linkage);
    }
}

/* Parses what follows ".file". */
static void parse_source_file(struct lexer *lexer, struct unit *unit)
{
    struct text number = lexer_expect_kind(lexer, TOKEN_NUMBER, "the file's number").text;
    struct text path = lexer_expect_kind(lexer, TOKEN_STRING, "the file's name").text;
    if (lexer->token.kind == TOKEN_STRING) /* clang gives the folder, then the name */
        path = lexer_take(lexer).text;
    text_map_put(&unit->ptx->source_files, lexer->arena, number, arena_string(lexer->arena, path.start, path.length));
    while (lexer_accept(lexer, ","))
        parse_count(lexer, UINT64_MAX);
}

/* Parses what follows ".alias", which gives a function a second name. */
static void parse_alias(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct text alias = lexer_expect_kind(lexer, TOKEN_NAME, "a name").text;
    lexer_expect(lexer, ",");
    struct symbol *symbol = text_map_find(&parser->unit->symbols, lexer->token.text);
    if (!symbol || !symbol->function)
        lexer_unexpected(lexer, "the name of a function");
    lexer_take(lexer);
    lexer_expect(lexer, ";");
    /* The alias keeps the linkage of its own declaration. */
    const struct symbol *declared = text_map_find(&parser->unit->symbols, alias);
    symbol = arena_copy(lexer->arena, symbol, sizeof *symbol);
    symbol->is_exported = declared ? declared->is_exported : symbol->is_exported;
    text_map_put(&parser->unit->symbols, lexer->arena, alias, symbol);
    if (symbol->is_exported && symbol_is_definition(symbol))
        text_map_put(&parser->module->exports, lexer->arena, alias, symbol);
}

static enum linkage parse_linkage(struct lexer *lexer)
{
    if (lexer_accept(lexer, ".visible"))
        return LINKAGE_VISIBLE;
    if (lexer_accept(lexer, ".extern"))
        return LINKAGE_EXTERN;
    if (lexer_accept(lexer, ".weak"))
        return LINKAGE_WEAK;
    if (lexer_accept(lexer, ".common"))
        return LINKAGE_COMMON;
    return LINKAGE_STATIC;
}

static void parse_declaration(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    enum linkage linkage = parse_linkage(lexer);
    if (lexer_accept(lexer, ".entry"))
        parse_function(parser, true, linkage);
    else if (lexer_accept(lexer, ".func"))
        parse_function(parser, false, linkage);
    else if (at_state_space(lexer))
        parse_module_variables(parser, linkage);
    else
        lexer_unexpected(lexer, "a kernel, a function or a variable");
}

static void parse_unit(struct module *module, const char *name, struct text source)
{
    struct arena *arena = &module->arena;
    struct unit *unit = ARENA_NEW(arena, struct unit, 1);
    unit->ptx = ARENA_NEW(arena, struct ptx_unit, 1);
    struct text byte_order_mark = text_of("\xef\xbb\xbf");
    if (source.length >= byte_order_mark.length &&
        memcmp(source.start, byte_order_mark.start, byte_order_mark.length) == 0)
        source = text_after(source, byte_order_mark.length);
    unit->name = arena_string(arena, name, strlen(name));
    unit->source = (struct text){arena_string(arena, source.start, source.length), source.length};
    *LIST_PUSH(arena, &module->units) = unit;

    struct parser parser = {.module = module, .unit = unit};
    struct lexer *lexer = &parser.lexer;
    lexer_start(lexer, arena, unit, unit->source.start, (struct position){.line = 1, .column = 1});
    parse_header(lexer, unit);
    while (lexer->token.kind != TOKEN_END) {
        if (lexer_accept(lexer, ".file")) {
            parse_source_file(lexer, unit);
        } else if (lexer_accept(lexer, ".section")) {
            lexer_take(lexer);
            lexer_skip_block(lexer);
        } else if (lexer_accept(lexer, ".pragma")) {
            unit->ptx->keeps_loops_rolled |= parse_pragma(lexer);
        } else if (lexer_accept(lexer, ".alias")) {
            parse_alias(&parser);
        } else {
            parse_declaration(&parser);
        }
    }
}

bool module_add_text(struct module *module, const char *name, struct text source, struct error *error)
{
    struct escape escape = {.error = error};
    module->arena.escape = &escape;
    if (setjmp(escape.target)) {
        module->arena.escape = NULL;
        return false;
    }
    parse_unit(module, name, source);
    module->arena.escape = NULL;
    return true;
}

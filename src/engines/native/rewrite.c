#include "engines/native/rewrite.h"

#include "ptx/parse/lexer.h"

#include <inttypes.h>
#include <stdio.h>

typedef LIST(char) characters;

struct rewriter {
    struct rewriting *job;
    struct arena *arena;
    characters declarations, definitions;
    struct text_map declared;

    /* Of the function in hand. */
    struct lexer lexer;
    const char *copied; /* the source is in `body` up to here */
    characters prologue, body;
    struct text_map own_names;
    unsigned uncounted;
};

static void add(struct rewriter *self, characters *to, struct text text)
{
    for (size_t i = 0; i < text.length; i++)
        *LIST_PUSH(self->arena, to) = text.start[i];
}

PRINTF_LIKE(3) static void add_format(struct rewriter *self, characters *to, const char *format, ...)
{
    va_list arguments, again;
    va_start(arguments, format);
    va_copy(again, arguments);
    size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
    char *text = ARENA_NEW(self->arena, char, length + 1);
    vsnprintf(text, length + 1, format, again);
    va_end(again);
    va_end(arguments);
    add(self, to, (struct text){text, length});
}

#define WHOLE(text) (int)(text).length, (text).start

static struct text text_in(characters list)
{
    return (struct text){list.items, list.count};
}

static void copy_up_to_token(struct rewriter *self)
{
    const char *start = token_start(self->lexer.token);
    add(self, &self->body, (struct text){self->copied, (size_t)(start - self->copied)});
    self->copied = start;
}

static void replace_token(struct rewriter *self, struct text replacement)
{
    copy_up_to_token(self);
    add(self, &self->body, replacement);
    self->copied = self->lexer.token.text.start + self->lexer.token.text.length;
}

/* Counting */

/* Of the lanes that are together, the lowest counts for the warp. */
static void count_block(struct rewriter *self)
{
    if (self->job->tallies && self->uncounted)
        add_format(self, &self->body,
                   "{ .reg .b32 heddle_a, heddle_b; .reg .pred heddle_leads; activemask.b32 heddle_a;"
                   " mov.u32 heddle_b, %%lanemask_lt; and.b32 heddle_a, heddle_a, heddle_b;"
                   " setp.eq.u32 heddle_leads, heddle_a, 0; @heddle_leads add.u32 heddle_warps, heddle_warps, %1$u;"
                   " add.u32 heddle_threads, heddle_threads, %1$u; }\n",
                   self->uncounted);
    self->uncounted = 0;
}

static void add_linear_index(struct rewriter *self, const char *position, const char *extent)
{
    for (const char *axis = "zyx"; *axis; axis++)
        add_format(self, &self->body,
                   " mov.u32 heddle_a, %%%s.%c; mov.u32 heddle_b, %%%s.%c;"
                   " mad.lo.u32 heddle_i, heddle_i, heddle_a, heddle_b;",
                   extent, *axis, position, *axis);
}

static void hand_in_counts(struct rewriter *self)
{
    if (!self->job->tallies)
        return;
    add_format(self, &self->body,
               "{ .reg .b32 heddle_a, heddle_b, heddle_i; .reg .b64 heddle_at, heddle_n; mov.u32 heddle_i, 0;");
    add_linear_index(self, "ctaid", "nctaid");
    add_linear_index(self, "tid", "ntid");
    add_format(self, &self->body,
               " bfe.u32 heddle_i, heddle_i, 5, %u; mad.wide.u32 heddle_at, heddle_i, %zu, 0x%" PRIx64 ";"
               " cvt.u64.u32 heddle_n, heddle_warps; red.global.add.u64 [heddle_at], heddle_n;"
               " cvt.u64.u32 heddle_n, heddle_threads; red.global.add.u64 [heddle_at+8], heddle_n;"
               " mov.u32 heddle_warps, 0; mov.u32 heddle_threads, 0; }\n",
               lowest_bit(TALLIES), sizeof(struct tally), self->job->tallies);
}

/* Names */

static void declare_shared(struct rewriter *self, struct variable *variable)
{
    const struct variable *earlier = text_map_find(&self->declared, variable->name);
    if (earlier && earlier != variable && !(earlier->is_extern && variable->is_extern))
        escape_with(self->arena->escape, "two of its files have a variable \"%.*s\"", TEXT_ARGUMENTS(variable->name));
    if (earlier)
        return;
    text_map_put(&self->declared, self->arena, variable->name, variable);
    characters *to = &self->declarations;
    add_format(self, to, "%s .shared .align %" PRIu64, variable->is_extern ? ".extern" : "", variable->align);
    if (variable->vector > 1)
        add_format(self, to, " .v%u", variable->vector);
    add_format(self, to, " .%s %.*s[", ptx_types[variable->type].name, WHOLE(variable->name));
    if (!variable->is_extern)
        add_format(self, to, "%" PRIu64, MAX(variable->bytes / type_bytes(variable->type) / variable->vector, 1));
    add_format(self, to, "];\n");
}

static void note_own_name(struct rewriter *self, struct text name)
{
    text_map_put(&self->own_names, self->arena, name, self);
}

static void take_operand_token(struct rewriter *self, bool is_call)
{
    struct token token = self->lexer.token;
    const struct symbol *symbol = token.kind == TOKEN_NAME && !text_map_find(&self->own_names, token.text)
                                      ? module_resolve(self->job->module, self->lexer.unit, token.text)
                                      : NULL;
    if (symbol && symbol->function) {
        if (!is_call)
            escape_with(self->arena->escape, "it takes a function's address");
        /* It may be called by an alias. */
        replace_token(self, symbol->function->name);
    } else if (symbol && symbol->variable->space != SPACE_SHARED) {
        add_format(self, &self->prologue, ".reg .b64 %.*s; mov.u64 %.*s, 0x%" PRIx64 ";\n", WHOLE(token.text),
                   WHOLE(token.text), symbol->variable->address);
        note_own_name(self, token.text);
    } else if (symbol) {
        declare_shared(self, symbol->variable);
    }
    lexer_take(&self->lexer);
}

/* Statements */

static bool is_in_statement(struct lexer *lexer)
{
    return lexer->token.kind != TOKEN_END && !lexer_accept(lexer, ";");
}

/* It would need the unit's list of files, and its sections of strings. */
static void drop_location(struct rewriter *self)
{
    struct lexer *lexer = &self->lexer;
    do {
        lexer_accept(lexer, "function_name");
        lexer_take(lexer);
        while (lexer->token.kind == TOKEN_NUMBER || lexer_at(lexer, "+"))
            lexer_take(lexer);
    } while (lexer_accept(lexer, ","));
    self->copied = token_start(lexer->token);
}

static void take_directive(struct rewriter *self)
{
    struct lexer *lexer = &self->lexer;
    if (lexer_at(lexer, ".global") || lexer_at(lexer, ".const"))
        escape_with(self->arena->escape, "it declares a global or constant variable inside a function");
    while (is_in_statement(lexer)) {
        struct token token = lexer_take(lexer);
        if (token.kind == TOKEN_NAME)
            note_own_name(self, token.text);
    }
}

/* The driver would fuse a mul that names no rounding, whatever ptxas was told. The lexer is just past its name. */
static void keep_product_apart(struct rewriter *self)
{
    const struct ptxas_options *options = &self->lexer.unit->ptx->options;
    if (!options->forbids_fusion && !options->skips_optimisation)
        return;
    struct lexer ahead = self->lexer;
    while (lexer_accept(&ahead, ".ftz") || lexer_accept(&ahead, ".sat"))
        continue;
    if (ahead.token.kind != TOKEN_DOTTED || !type_is_float(type_named(ahead.token.text)))
        return;
    copy_up_to_token(self);
    add(self, &self->body, text_of(".rn"));
}

static void take_instruction_or_label(struct rewriter *self)
{
    struct lexer *lexer = &self->lexer;
    if (lexer_accept(lexer, "@")) {
        lexer_accept(lexer, "!");
        lexer_take(lexer);
    }
    struct text name = lexer_take(lexer).text;
    if (lexer_accept(lexer, ":")) {
        count_block(self);
        return;
    }
    bool leaves = text_is(name, "ret") || text_is(name, "exit");
    self->uncounted++;
    if (leaves || text_is(name, "bra") || text_is(name, "brx"))
        count_block(self);
    if (leaves)
        hand_in_counts(self);
    if (text_is(name, "mul"))
        keep_product_apart(self);
    while (is_in_statement(lexer)) {
        if (lexer_at(lexer, ".const") && text_is(name, "isspacep"))
            escape_with(self->arena->escape, "it asks whether an address is a constant's");
        if (lexer_at(lexer, ".const"))
            replace_token(self, text_of(text_is(name, "ld") ? ".global.nc" : ".global"));
        take_operand_token(self, text_is(name, "call"));
    }
}

/* What a statement adds goes before it. */
static void take_body(struct rewriter *self)
{
    struct lexer *lexer = &self->lexer;
    lexer_expect(lexer, "{");
    self->copied = token_start(lexer->token);
    for (size_t depth = 1; depth;) {
        copy_up_to_token(self);
        if (lexer_accept(lexer, "{"))
            depth++;
        else if (lexer_accept(lexer, "}"))
            depth--;
        else if (lexer_at(lexer, ".loc"))
            drop_location(self);
        else if (lexer->token.kind == TOKEN_DOTTED)
            take_directive(self);
        else if (is_in_statement(lexer))
            take_instruction_or_label(self);
    }
    count_block(self);
    hand_in_counts(self);
}

static void rewrite_function(struct rewriter *self, const struct function *function)
{
    struct text head = {function->ptx->head, (size_t)(function->body - function->ptx->head)};
    self->prologue.count = self->body.count = 0;
    self->own_names = (struct text_map){0};
    FOR_EACH_ITEM(parameter, &function->signature.parameters)
        note_own_name(self, (*parameter)->name);
    FOR_EACH_ITEM(result, &function->signature.results)
        note_own_name(self, (*result)->name);
    if (self->job->tallies)
        add_format(self, &self->prologue,
                   ".reg .b32 heddle_warps, heddle_threads; mov.u32 heddle_warps, 0; mov.u32 heddle_threads, 0;\n");
    lexer_start(&self->lexer, self->arena, function->unit, function->body, function->body_position);
    take_body(self);
    if (!function->is_kernel)
        add_format(self, &self->declarations, ".func %.*s;\n", WHOLE(head));
    add_format(self, &self->definitions, "%s %.*s{\n%.*s%.*s}\n", function->is_kernel ? ".visible .entry" : ".func",
               WHOLE(head), WHOLE(text_in(self->prologue)), WHOLE(text_in(self->body)));
}

/* Toolkits write their newest version whatever a kernel uses, and an older driver refuses that. */
static void write_module(struct rewriter *self)
{
    enum { VERSION_WITH_ACTIVEMASK = 62 };
    struct rewriting *job = self->job;
    const struct unit *newest = job->kernel->function->unit;
    unsigned version = job->tallies ? VERSION_WITH_ACTIVEMASK : 0;
    characters all = {0};
    FOR_EACH_ITEM(routine, &job->kernel->routines) {
        const struct unit *unit = (*routine)->function->unit;
        newest = unit->target > newest->target ? unit : newest;
        version = MAX(version, unit->version);
        rewrite_function(self, (*routine)->function);
    }
    version = MIN(version, job->newest_version);
    add_format(self, &all, ".version %u.%u\n.target %.*s\n.address_size 64\n", version / 10, version % 10,
               WHOLE(newest->target_name));
    add_format(self, &all,
               ".extern .func __assertfail(.param .b64 message, .param .b64 file, .param .b32 line, "
               ".param .b64 function, .param .b64 width);\n");
    add(self, &all, text_in(self->declarations));
    add(self, &all, text_in(self->definitions));
    add(self, &all, (struct text){"", 1});
    job->ptx = all.items;
}

bool rewrite_kernel(struct rewriting *rewriting, struct error *error)
{
    struct escape escape = {.error = error};
    rewriting->arena.escape = &escape;
    if (!setjmp(escape.target))
        write_module(&(struct rewriter){rewriting, &rewriting->arena});
    rewriting->arena.escape = NULL;
    return rewriting->ptx;
}

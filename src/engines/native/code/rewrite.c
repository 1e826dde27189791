#include "engines/native/code/rewrite.h"

#include "ptx/parse/body.h"

#include <inttypes.h>
#include <stdio.h>

/* Text that grows in the arena. */
typedef LIST(char) characters;

struct rewriter {
    struct rewriting *job;
    struct arena *arena;
    characters declarations, definitions; /* the two parts of the new module */
    struct text_map declared;             /* the shared variables that `declarations` has */

    /* Of the function that is being rewritten. */
    const struct unit *unit;
    const char *copied; /* the source is in `body` up to here */
    characters prologue, body;
    struct text_map address_registers; /* the global and constant variables that the prologue has a register for */
    unsigned uncounted;                /* instructions since the last code that counts them */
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
    add(self, to, (struct text){.start = text, .length = length});
}

/* The arguments of a "%.*s" that prints all of a text, however long. */
#define WHOLE(text) (int)(text).length, (text).start

static struct text text_in(characters list)
{
    return (struct text){.start = list.items, .length = list.count};
}

/* Copies the source into the new body, unchanged, as far as some place. */
static void copy_up_to(struct rewriter *self, const char *place)
{
    add(self, &self->body, (struct text){.start = self->copied, .length = (size_t)(place - self->copied)});
    self->copied = place;
}

/* Writes other text for a piece of the source that has not been copied yet. */
static void replace(struct rewriter *self, struct text piece, struct text replacement)
{
    copy_up_to(self, piece.start);
    add(self, &self->body, replacement);
    self->copied = piece.start + piece.length;
}

/* Counting */

/* Adds code that counts the basic block which ends here, in two registers of each thread. Of the lanes that are
 * together, the lowest counts for the warp. */
static void count_block(struct rewriter *self)
{
    if (self->job->counters && self->uncounted)
        add_format(self, &self->body,
                   "{ .reg .b32 heddle_a, heddle_b; .reg .pred heddle_leads; activemask.b32 heddle_a;"
                   " mov.u32 heddle_b, %%lanemask_lt; and.b32 heddle_a, heddle_a, heddle_b;"
                   " setp.eq.u32 heddle_leads, heddle_a, 0; @heddle_leads add.u32 heddle_warps, heddle_warps, %1$u;"
                   " add.u32 heddle_threads, heddle_threads, %1$u; }\n",
                   self->uncounted);
    self->uncounted = 0;
}

/* Adds code that appends the three axes of a position, such as %tid, to the index in heddle_i. */
static void add_linear_index(struct rewriter *self, const char *position, const char *extent)
{
    for (const char *axis = "zyx"; *axis; axis++)
        add_format(self, &self->body,
                   " mov.u32 heddle_a, %%%s.%c; mov.u32 heddle_b, %%%s.%c;"
                   " mad.lo.u32 heddle_i, heddle_i, heddle_a, heddle_b;",
                   extent, *axis, position, *axis);
}

/* Adds code that moves a thread's counts to its warp's counter in memory, before it leaves a function. */
static void flush_counts(struct rewriter *self)
{
    if (!self->job->counters)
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
               lowest_bit(WARP_COUNTERS), sizeof(struct warp_counter), self->job->counters);
}

/* Names */

/* Declares a shared variable in the new module, unless that has it. */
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

/* Gives a global or constant variable a register of its name, which holds its address. */
static void declare_address_register(struct rewriter *self, struct text name, struct variable *variable)
{
    if (text_map_find(&self->address_registers, name))
        return;
    text_map_put(&self->address_registers, self->arena, name, variable);
    add_format(self, &self->prologue, ".reg .b64 %.*s; mov.u64 %.*s, 0x%" PRIx64 ";\n", WHOLE(name), WHOLE(name),
               variable->address);
}

/* Supplies what an operand's name means, if that is declared outside the function. */
static void rewrite_name(struct rewriter *self, const struct instruction *instruction, struct text name)
{
    if (scope_find(instruction->scope, self->arena, name))
        return;
    const struct symbol *symbol = module_resolve(self->job->module, self->unit, name);
    if (!symbol)
        return;
    if (symbol->function && !text_is(instruction->mnemonic.name, "call"))
        escape_with(self->arena->escape, "it takes a function's address");
    /* A function may be called by an alias. */
    if (symbol->function)
        replace(self, name, symbol->function->name);
    else if (symbol->variable->space == SPACE_SHARED)
        declare_shared(self, symbol->variable);
    else
        declare_address_register(self, name, symbol->variable);
}

static void rewrite_term(struct rewriter *self, const struct instruction *instruction, const struct term *term)
{
    if (term->name.length)
        rewrite_name(self, instruction, term->name);
    FOR_EACH_ITEM(item, &term->items)
        rewrite_term(self, instruction, item);
}

/* Statements */

/* The driver would fuse a mul that names no rounding, whatever ptxas was told. */
static void keep_product_apart(struct rewriter *self, const struct mnemonic *mul)
{
    const struct ptxas_options *options = &self->unit->ptx->options;
    if (!options->forbids_fusion && !options->skips_optimisation)
        return;
    size_t word = 0;
    while (word < mul->word_count && (text_is(mul->words[word], "ftz") || text_is(mul->words[word], "sat")))
        word++;
    if (word == mul->word_count || !type_is_float(type_named(mul->words[word])))
        return;
    copy_up_to(self, mul->name.start + mul->name.length);
    add(self, &self->body, text_of(".rn"));
}

/* Constants lie in global memory on the real GPU. */
static void rewrite_constant_space(struct rewriter *self, const struct mnemonic *mnemonic)
{
    for (size_t i = 0; i < mnemonic->word_count; i++) {
        if (!text_is(mnemonic->words[i], "const"))
            continue;
        if (text_is(mnemonic->name, "isspacep"))
            escape_with(self->arena->escape, "it asks whether an address is a constant's");
        replace(self, mnemonic->words[i], text_of(text_is(mnemonic->name, "ld") ? "global.nc" : "global"));
    }
}

static void rewrite_instruction(struct rewriter *self, const struct instruction *instruction)
{
    struct text name = instruction->mnemonic.name;
    bool leaves = text_is(name, "ret") || text_is(name, "exit");
    self->uncounted++;
    if (leaves || text_is(name, "bra") || text_is(name, "brx"))
        count_block(self);
    if (leaves)
        flush_counts(self);
    if (text_is(name, "mul"))
        keep_product_apart(self, &instruction->mnemonic);
    rewrite_constant_space(self, &instruction->mnemonic);
    FOR_EACH_ITEM(term, &instruction->terms)
        rewrite_term(self, instruction, term);
}

static void check_declaration(struct rewriter *self, const struct variable *variable)
{
    if (!variable->is_extern && (variable->space == SPACE_GLOBAL || variable->space == SPACE_CONST))
        escape_with(self->arena->escape, "it declares a global or constant variable inside a function");
}

/* What a statement adds goes before it. */
static void rewrite_body(struct rewriter *self, const struct body *body)
{
    self->copied = body->text.start;
    FOR_EACH_ITEM(statement, &body->statements) {
        copy_up_to(self, statement->text.start);
        switch (statement->kind) {
        case STATEMENT_INSTRUCTION: rewrite_instruction(self, &body->instructions.items[statement->instruction]); break;
        case STATEMENT_LABEL: count_block(self); break;
        case STATEMENT_DECLARATION: check_declaration(self, statement->variable); break;
        /* A .loc would need the unit's list of files, and its sections of strings. */
        case STATEMENT_LOCATION: replace(self, statement->text, text_of("")); break;
        case STATEMENT_PRAGMA: break;
        }
    }
    copy_up_to(self, body->text.start + body->text.length);
    count_block(self);
    flush_counts(self);
}

/* Adds one function to the new module. */
static void rewrite_function(struct rewriter *self, const struct function *function)
{
    struct text head = {.start = function->ptx->head, .length = (size_t)(function->body - function->ptx->head)};
    self->prologue.count = 0;
    self->body.count = 0;
    self->unit = function->unit;
    self->address_registers = (struct text_map){0};
    if (self->job->counters)
        add_format(self, &self->prologue,
                   ".reg .b32 heddle_warps, heddle_threads; mov.u32 heddle_warps, 0; mov.u32 heddle_threads, 0;\n");
    struct body body;
    parse_body(self->arena, function, &body);
    rewrite_body(self, &body);
    if (!function->is_kernel)
        add_format(self, &self->declarations, ".func %.*s;\n", WHOLE(head));
    add_format(self, &self->definitions, "%s %.*s{\n%.*s%.*s}\n", function->is_kernel ? ".visible .entry" : ".func",
               WHOLE(head), WHOLE(text_in(self->prologue)), WHOLE(text_in(self->body)));
}

/* Writes the whole of the new module. */
static void write_module(struct rewriter *self)
{
    enum { VERSION_WITH_ACTIVEMASK = 62 };
    struct rewriting *job = self->job;
    const struct unit *newest = job->kernel->function->unit;
    unsigned version = job->counters ? VERSION_WITH_ACTIVEMASK : 0;
    characters all = {0};
    FOR_EACH_ITEM(routine, &job->kernel->routines) {
        const struct unit *unit = (*routine)->function->unit;
        newest = unit->target > newest->target ? unit : newest;
        version = MAX(version, unit->version);
        rewrite_function(self, (*routine)->function);
    }
    /* Toolkits write their newest version whatever a kernel uses, and an older driver refuses that. */
    version = MIN(version, job->newest_version);
    add_format(self, &all, ".version %u.%u\n.target %.*s\n.address_size 64\n", version / 10, version % 10,
               WHOLE(newest->target_name));
    add_format(self, &all,
               ".extern .func __assertfail(.param .b64 message, .param .b64 file, .param .b32 line, "
               ".param .b64 function, .param .b64 width);\n");
    add(self, &all, text_in(self->declarations));
    add(self, &all, text_in(self->definitions));
    add(self, &all, (struct text){.start = "", .length = 1});
    job->ptx = all.items;
}

bool rewrite_kernel(struct rewriting *rewriting, struct error *error)
{
    struct escape escape = {.error = error};
    rewriting->arena.escape = &escape;
    if (!setjmp(escape.target))
        write_module(&(struct rewriter){.job = rewriting, .arena = &rewriting->arena});
    rewriting->arena.escape = NULL;
    return rewriting->ptx;
}

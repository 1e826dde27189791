/* Lists the operands that name variables in memory, from which the checker's notes start (ir/notes/annotate.h). */
#include "ir/notes/annotate.h"
#include "ptx/compile/binder.h"

/* The variable in memory that a term names, or null. */
static const struct variable *named_variable(struct binder *binder, const struct term *term)
{
    if (!term->name.length)
        return NULL;
    const struct local *local = find_local(binder, term);
    if (local)
        return local->variable && local->variable->space != SPACE_REG ? local->variable : NULL;
    const struct symbol *symbol = find_symbol(binder, term);
    return symbol ? symbol->variable : NULL;
}

/* Whether a variable is the one in which nvcc keeps all of a function's local arrays. */
static bool is_depot(const struct variable *variable)
{
    static const char prefix[] = "__local_depot";
    return variable->space == SPACE_LOCAL && variable->name.length >= strlen(prefix) &&
           memcmp(variable->name.start, prefix, strlen(prefix)) == 0;
}

static enum mention_kind kind_of_mention(const struct term *term, const struct variable *variable)
{
    if (variable->space == SPACE_PARAM)
        return MENTION_PARAMETER;
    if (!is_depot(variable))
        return MENTION_OBJECT;
    return term->kind == TERM_NAME && !term->constant.bits ? MENTION_DEPOT_START : MENTION_IN_DEPOT;
}

/* Where the whole of the variable that a term names lies. */
static struct anchor extent_of(struct binder *binder, const struct term *term, const struct variable *variable)
{
    const struct term bare = {.kind = TERM_NAME, .position = term->position, .name = term->name};
    struct anchor extent = {
        .kind = ANCHOR_VARIABLE, .start = (uint64_t)bind_address(binder, &bare).offset, .bytes = variable->bytes};
    if (variable->space == SPACE_LOCAL)
        extent.kind = ANCHOR_LOCAL_ARRAY;
    if (variable->space == SPACE_SHARED) {
        extent.kind = variable->is_extern ? ANCHOR_DYNAMIC_SHARED : ANCHOR_SHARED_ARRAY;
        extent.name = variable->name;
    }
    return extent;
}

/* Lists the current instruction's mentions, as those of the operation at an index. */
static void list_mentions(struct binder *binder, uint32_t op, mention_list *mentions)
{
    FOR_EACH_ITEM(term, &binder->instruction->terms) {
        const struct variable *variable = named_variable(binder, term);
        if (!variable)
            continue;
        struct variable_mention mention = {
            .op = op, .is_address = term->kind == TERM_ADDRESS, .kind = kind_of_mention(term, variable)};
        if (mention.kind != MENTION_PARAMETER)
            mention.extent = extent_of(binder, term, variable);
        *LIST_PUSH(binder->scratch, mentions) = mention;
    }
}

void take_notes(struct binder *binder)
{
    mention_list mentions = {0};
    for (size_t i = 0; i < binder->body.instructions.count; i++) {
        binder->instruction = &binder->body.instructions.items[i];
        /* An instruction's own operation is the last of those that it makes. */
        list_mentions(binder, binder->first_ops[i + 1] - 1, &mentions);
    }
    binder->instruction = NULL;
    annotate_draft(binder->draft, &mentions);
}

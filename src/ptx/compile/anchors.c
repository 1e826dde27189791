/* Finds the array or the pointer that each access's address was computed from, so that the checker can tell an overrun
 * even where it lands in other valid memory.
 *
 * Each register gets one source, which holds for all that is ever written to it. Compilers write most registers once,
 * so that loses little. Where there is any doubt, an access gets no anchor. */
#include "ir/number_map.h"
#include "ptx/compile/notes.h"
#include "ptx/lower/lower.h"

struct source {
    enum source_kind {
        SOURCE_UNSET,
        SOURCE_INTEGER,
        SOURCE_LOADED,   /* the anchor plus an integer, where the anchor may itself be only an integer */
        SOURCE_MIXED,    /* from several such values, so it may be an integer too */
        SOURCE_POINTER,  /* the anchor plus an integer */
        SOURCE_DEPOT,    /* the start of the one variable in which nvcc keeps all of a function's local arrays */
        SOURCE_ANYTHING, /* it may be a pointer into anything, or the distance between two */
    } kind;
    struct anchor *anchor;
};

static const struct source integer = {SOURCE_INTEGER}, mixed = {SOURCE_MIXED}, anything = {SOURCE_ANYTHING};

struct search {
    struct draft *draft;
    struct source *registers;
    struct source *named; /* by operation: the variable that its instruction names, or unset */
    struct worklist list;
    struct text_map fixed; /* anchors, by their kind and start */
    struct anchor *depot;  /* or null */
    LIST(struct anchor *) depot_arrays;
};

static struct anchor *new_anchor(const struct search *search, struct anchor wanted)
{
    return arena_copy(&search->draft->compiler->kernel->arena, &wanted, sizeof wanted);
}

/* The one anchor of a variable or of an array. */
static struct anchor *fixed_anchor(struct search *search, struct anchor wanted)
{
    struct compiler *compiler = search->draft->compiler;
    uint64_t key = (uint64_t)wanted.kind << 56 | wanted.start;
    struct anchor *anchor = number_map_find(&search->fixed, key);
    if (anchor)
        return anchor;
    anchor = new_anchor(search, wanted);
    number_map_put(&search->fixed, &compiler->scratch, key, anchor);
    bool is_local = wanted.kind == ANCHOR_LOCAL_ARRAY;
    if (is_local ? search->draft->function->is_kernel : wanted.kind != ANCHOR_VARIABLE)
        *LIST_PUSH(&compiler->kernel->arena, &compiler->kernel->notes->arrays) = anchor;
    return anchor;
}

/* Variables */

static const struct variable *named_variable(struct draft *draft, const struct term *term)
{
    if (!term->name.length)
        return NULL;
    const struct local *local = find_local(draft, term);
    if (local)
        return local->variable;
    const struct symbol *symbol = module_resolve(draft->compiler->module, draft->function->unit, term->name);
    return symbol ? symbol->variable : NULL;
}

static bool is_depot(const struct variable *variable)
{
    static const char prefix[] = "__local_depot";
    return variable->name.length >= strlen(prefix) && memcmp(variable->name.start, prefix, strlen(prefix)) == 0;
}

/* Unset for a term that names no variable in memory. */
static struct source source_of_term(struct search *search, const struct term *term)
{
    const struct variable *variable = named_variable(search->draft, term);
    if (!variable || variable->space == SPACE_REG)
        return (struct source){SOURCE_UNSET};
    if (variable->space == SPACE_PARAM)
        return anything;
    const struct term bare = {.kind = TERM_NAME, .position = term->position, .name = term->name};
    struct anchor anchor = {.kind = ANCHOR_VARIABLE, .start = (uint64_t)bind_address(search->draft, &bare).offset};
    anchor.bytes = variable->bytes;
    if (variable->space == SPACE_SHARED) {
        anchor.kind = variable->is_extern ? ANCHOR_DYNAMIC_SHARED : ANCHOR_SHARED_ARRAY;
        anchor.name = variable->name;
    } else if (variable->space == SPACE_LOCAL) {
        anchor.kind = ANCHOR_LOCAL_ARRAY;
    }
    if (variable->space != SPACE_LOCAL || !is_depot(variable))
        return (struct source){SOURCE_POINTER, fixed_anchor(search, anchor)};
    if (!search->depot)
        search->depot = new_anchor(search, anchor);
    bool is_start = search->depot->start == anchor.start && term->kind == TERM_NAME && !term->constant.bits;
    return is_start ? (struct source){SOURCE_DEPOT} : anything;
}

/* An instruction's own operation is the last of those that it makes. */
static void find_named_variables(struct search *search, const uint32_t *first_ops)
{
    struct draft *draft = search->draft;
    for (size_t i = 0; i < draft->body.instructions.count; i++) {
        if (first_ops[i + 1] == first_ops[i])
            continue;
        uint32_t index = first_ops[i + 1] - 1 - draft->routine->entry;
        const struct op *op = &routine_ops(draft)[index];
        draft->instruction = &draft->body.instructions.items[i];
        bool is_move = op->form->timing == TIMING_MOVE && op->in_count == 1 && op->out_count == 1;
        bool is_access =
            op->form->native == NATIVE_LOAD || op->form->native == NATIVE_STORE || op->form->timing == TIMING_ATOMIC;
        FOR_EACH_ITEM(term, &draft->instruction->terms) {
            bool is_wanted = is_access ? term->kind == TERM_ADDRESS : term->kind == TERM_NAME && is_pure(op);
            struct source named = is_wanted ? source_of_term(search, term) : (struct source){SOURCE_UNSET};
            if (named.kind != SOURCE_UNSET && search->named[index].kind == SOURCE_UNSET)
                search->named[index] = is_move || is_access ? named : anything;
        }
    }
    draft->instruction = NULL;
}

/* nvcc takes an array's address with an unsigned addition to the depot's, and moves within it by signed ones. */
static struct source array_in_depot(struct search *search, const struct op *op)
{
    uint64_t offset = 0;
    if (op->type != TYPE_u64 || !constant_of(search->draft->compiler, op->in[1], &offset) ||
        offset >= search->depot->bytes)
        return anything;
    struct anchor *array =
        fixed_anchor(search, (struct anchor){.kind = ANCHOR_LOCAL_ARRAY, .start = search->depot->start + offset});
    if (!array->bytes) {
        array->bytes = search->depot->bytes - offset;
        *LIST_PUSH(&search->draft->compiler->scratch, &search->depot_arrays) = array;
    }
    return (struct source){SOURCE_POINTER, array};
}

static int compare_starts(const void *left, const void *right)
{
    const struct anchor *const *a = left, *const *b = right;
    return ((*a)->start > (*b)->start) - ((*a)->start < (*b)->start);
}

/* PTX does not give their sizes, so each array of the depot ends where the next begins. */
static void size_depot_arrays(struct search *search)
{
    struct anchor **arrays = search->depot_arrays.items;
    if (search->depot_arrays.count < 2)
        return;
    qsort((void *)arrays, search->depot_arrays.count, sizeof(struct anchor *), compare_starts);
    for (size_t i = 0; i + 1 < search->depot_arrays.count; i++)
        arrays[i]->bytes = arrays[i + 1]->start - arrays[i]->start;
}

/* Arithmetic on sources */

static bool may_be_integer(struct source source)
{
    return source.kind == SOURCE_INTEGER || source.kind == SOURCE_LOADED || source.kind == SOURCE_MIXED;
}

/* What holds for a value that is one or the other. */
static struct source either_source(struct source a, struct source b)
{
    if (a.kind == SOURCE_UNSET || (a.kind == b.kind && a.anchor == b.anchor))
        return b;
    if (b.kind == SOURCE_UNSET)
        return a;
    return may_be_integer(a) && may_be_integer(b) ? mixed : anything;
}

static struct source sum_of(struct source a, struct source b)
{
    if (a.kind == SOURCE_POINTER && may_be_integer(b))
        return a;
    if (b.kind == SOURCE_POINTER && may_be_integer(a))
        return b;
    if (!may_be_integer(a) || !may_be_integer(b))
        return anything;
    if (a.kind == SOURCE_INTEGER)
        return b;
    return b.kind == SOURCE_INTEGER ? a : mixed;
}

/* A compiler may reach one array from another by adding the distance between them, so that is no plain integer. */
static struct source difference_of(struct source a, struct source b)
{
    if (b.kind == SOURCE_INTEGER || (a.kind == SOURCE_POINTER && may_be_integer(b)))
        return sum_of(a, b);
    return anything;
}

/* A value that is converted between address spaces is a pointer. */
static struct source converted(struct source source)
{
    if (source.kind == SOURCE_LOADED)
        return (struct source){SOURCE_POINTER, source.anchor};
    return may_be_integer(source) ? anything : source;
}

static struct source source_of_input(const struct search *search, const struct op *op, unsigned index)
{
    return op->in[index].file == FILE_FRAME ? search->registers[op->in[index].index] : integer;
}

/* Of any other computation, from its first `count` inputs. */
static struct source computed_from(const struct search *search, const struct op *op, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        if (!may_be_integer(source_of_input(search, op, i)))
            return anything;
    return integer;
}

static struct source source_of_addition(struct search *search, const struct op *op)
{
    struct source a = source_of_input(search, op, 0), b = source_of_input(search, op, 1);
    return a.kind == SOURCE_DEPOT ? array_in_depot(search, op) : sum_of(a, b);
}

/* Of the result of an operation that only computes, and whose inputs all have sources. */
static struct source source_of_result(struct search *search, const struct op *op)
{
    if (op->out_count != 1 || !op->in_count || type_is_float(op->type) || type_is_float(op->last_type))
        return computed_from(search, op, op->in_count);
    struct source first = source_of_input(search, op, 0);
    if (is_named(op, "cvta"))
        return converted(first);
    if (is_named(op, "mov") && op->in_count == 1)
        return first;
    /* Shared and local addresses fit 32 bits. */
    if (is_named(op, "cvt") && first.kind == SOURCE_POINTER && op->in_count == 1 && type_bits(op->type) >= 32)
        return first;
    /* An array has the same offset in each CTA of a cluster. */
    if (is_named(op, "mapa") && first.kind == SOURCE_POINTER)
        return first;
    if (is_named(op, "selp"))
        return either_source(first, source_of_input(search, op, 1));
    if (is_named(op, "add") || is_named(op, "or"))
        return source_of_addition(search, op);
    if (is_named(op, "sub"))
        return difference_of(first, source_of_input(search, op, 1));
    if (is_named(op, "mad"))
        return sum_of(computed_from(search, op, 2), source_of_input(search, op, 2));
    /* These may be steps towards a distance. */
    if (is_named(op, "neg") || is_named(op, "not"))
        return difference_of(integer, first);
    return computed_from(search, op, op->in_count);
}

static bool loads_pointers(const struct op *op)
{
    return op->form->native == NATIVE_LOAD && type_bits(op->type) == 64 && !type_is_float(op->type) &&
           op->out_count <= MOST_LOADED_POINTERS;
}

static struct source source_of_output(struct search *search, uint32_t index, unsigned output)
{
    struct op *op = &routine_ops(search->draft)[index];
    if (loads_pointers(op)) {
        struct op_notes *notes = need_notes(search->draft, op);
        if (!notes->loaded[output])
            notes->loaded[output] = new_anchor(search, (struct anchor){.kind = ANCHOR_LOADED});
        return (struct source){SOURCE_LOADED, notes->loaded[output]};
    }
    if (op->form->timing > TIMING_CONVERT)
        return integer;
    if (search->named[index].kind != SOURCE_UNSET)
        return search->named[index];
    for (unsigned i = 0; i < op->in_count; i++)
        if (source_of_input(search, op, i).kind == SOURCE_UNSET)
            return (struct source){SOURCE_UNSET};
    return source_of_result(search, op);
}

static void write_register(struct search *search, uint32_t index, uint32_t id, struct source written)
{
    struct source *held = &search->registers[id];
    /* A register that is read before it is first written may keep a pointer that a loop has loaded anew since. */
    bool is_carried = search->list.dependents[id].count && search->list.dependents[id].items[0] <= index;
    if (held->kind == SOURCE_UNSET && is_carried && written.anchor && written.anchor->kind == ANCHOR_LOADED)
        written = written.kind == SOURCE_LOADED ? mixed : anything;
    struct source merged = either_source(*held, written);
    if (merged.kind != held->kind || merged.anchor != held->anchor)
        worklist_note_change(&search->list, id);
    *held = merged;
}

static void find_sources(struct search *search)
{
    const struct op *ops = routine_ops(search->draft);
    for (uint32_t index = 0; worklist_take(&search->list, &index);)
        for (unsigned i = 0; i < ops[index].out_count; i++)
            write_register(search, index, ops[index].out[i].index, source_of_output(search, index, i));
}

/* Accesses */

/* Null unless the source has an anchor. */
static struct anchor *use_anchor(const struct search *search, struct source source)
{
    struct anchor *anchor = source.anchor;
    if (anchor && !anchor->number && (anchor->kind == ANCHOR_LOADED || anchor->kind == ANCHOR_VARIABLE))
        anchor->number = ++search->draft->compiler->kernel->notes->numbered_anchors;
    return anchor;
}

static void note_access(const struct search *search, uint32_t index)
{
    struct op *op = &routine_ops(search->draft)[index];
    enum timing_class timing = op->form->timing;
    bool is_copy = timing == TIMING_ASYNC_COPY || timing == TIMING_BULK_COPY;
    bool is_access = is_copy || timing == TIMING_LOAD || timing == TIMING_STORE || timing == TIMING_ATOMIC;
    /* The first input of a surface's instruction is no address. */
    if (!is_access || !op->in_count || op->space == SPACE_PARAM || (op->form->describe && !is_named(op, "wmma")))
        return;
    bool is_direct = search->named[index].kind != SOURCE_UNSET;
    bool is_tensor_copy = is_copy && op->shape.dimensions;
    struct source address = is_direct ? search->named[index] : source_of_input(search, op, 0);
    if (address.anchor && !is_tensor_copy)
        need_notes(search->draft, op)->address = use_anchor(search, address);
    if (!is_copy)
        return;
    /* A tensor's coordinates come before the source of a copy to global memory. */
    struct source shared = source_of_input(search, op, op_has(op, MOD_bulk_group) ? 1 + op->shape.dimensions : 1);
    need_notes(search->draft, op)->shared_address = use_anchor(search, shared);
}

void note_anchors(struct draft *draft, const uint32_t *first_ops)
{
    struct arena *scratch = &draft->compiler->scratch;
    struct search search = {.draft = draft,
                            .registers = ARENA_NEW(scratch, struct source, draft->registers.count),
                            .named = ARENA_NEW(scratch, struct source, routine_length(draft)),
                            .list = worklist_create(draft, true)};
    find_named_variables(&search, first_ops);
    find_sources(&search);
    size_depot_arrays(&search);
    for (uint32_t index = 0; index < routine_length(draft); index++)
        note_access(&search, index);
}

/* Finds the array or the pointer that each access's address was computed from, so that the checker can tell an overrun
 * even where it lands in other valid memory.
 *
 * Each register gets one provenance, which holds for all that is ever written to it. Compilers write most registers
 * once, so that loses little. Where there is any doubt, an access gets no anchor. */
#include "ir/notes/annotate.h"
#include "ir/number_map.h"

/* What a value was computed from. */
struct provenance {
    enum provenance_kind {
        FROM_NOTHING_YET,
        FROM_INTEGER,
        FROM_LOADED,   /* the anchor plus an integer, where the anchor may itself be only an integer */
        FROM_MIXED,    /* from several such values, so it may be an integer too */
        FROM_POINTER,  /* the anchor plus an integer */
        FROM_DEPOT,    /* the start of the one variable in which nvcc keeps all of a function's local arrays */
        FROM_ANYTHING, /* it may be a pointer into anything, or the distance between two */
    } kind;
    struct anchor *anchor;
};

static const struct provenance integer = {.kind = FROM_INTEGER};
static const struct provenance mixed = {.kind = FROM_MIXED};
static const struct provenance anything = {.kind = FROM_ANYTHING};

struct search {
    struct draft *draft;
    struct provenance *registers; /* by virtual register */
    struct provenance *named;     /* by operation: the variable that its instruction names, if any */
    struct worklist list;
    struct text_map fixed; /* anchors, by their kind and start */
    struct anchor *depot;  /* or null */
    LIST(struct anchor *) depot_arrays;
};

static struct anchor *new_anchor(const struct search *search, struct anchor wanted)
{
    return arena_copy(&search->draft->builder->kernel->arena, &wanted, sizeof wanted);
}

/* The one anchor of a variable or of an array. */
static struct anchor *fixed_anchor(struct search *search, struct anchor wanted)
{
    struct kernel *kernel = search->draft->builder->kernel;
    uint64_t key = (uint64_t)wanted.kind << 56 | wanted.start;
    struct anchor *anchor = number_map_find(&search->fixed, key);
    if (anchor)
        return anchor;
    anchor = new_anchor(search, wanted);
    number_map_put(&search->fixed, search->draft->scratch, key, anchor);
    /* Only the kernel's own local arrays have one place for a whole launch. */
    bool is_listed = wanted.kind != ANCHOR_VARIABLE;
    if (wanted.kind == ANCHOR_LOCAL_ARRAY)
        is_listed = search->draft->routine->function->is_kernel;
    if (is_listed)
        *LIST_PUSH(&kernel->arena, &kernel->notes->arrays) = anchor;
    return anchor;
}

/* Variables */

static struct provenance provenance_of_mention(struct search *search, const struct variable_mention *mention)
{
    if (mention->kind == MENTION_PARAMETER)
        return anything;
    if (mention->kind == MENTION_OBJECT)
        return (struct provenance){.kind = FROM_POINTER, .anchor = fixed_anchor(search, mention->extent)};
    if (!search->depot)
        search->depot = new_anchor(search, mention->extent);
    bool is_start = mention->kind == MENTION_DEPOT_START && search->depot->start == mention->extent.start;
    return is_start ? (struct provenance){.kind = FROM_DEPOT} : anything;
}

/* Notes the variable that an access reaches by name, or whose address a move takes. */
static void note_mention(struct search *search, const struct variable_mention *mention)
{
    const struct op *op = &search->draft->ops.items[mention->op];
    bool is_move = op->timing == TIMING_MOVE && op->in_count == 1 && op->out_count == 1;
    bool is_access = op->opcode == OP_load || op->opcode == OP_store || op_has_effect(op, EFFECT_ATOMIC);
    bool is_followed = mention->is_address ? is_access : op_is_pure(op);
    if (!is_followed)
        return;
    struct provenance named = provenance_of_mention(search, mention);
    if (search->named[mention->op].kind == FROM_NOTHING_YET)
        search->named[mention->op] = is_move || is_access ? named : anything;
}

/* The provenance of a sum with the depot's start. nvcc takes an array's address with an unsigned addition to the
 * depot's, and moves within the array by signed ones. */
static struct provenance array_in_depot(struct search *search, const struct op *op)
{
    uint64_t offset = 0;
    if (op->type != TYPE_u64 || !constant_of(search->draft->builder, op->in[1], &offset) ||
        offset >= search->depot->bytes)
        return anything;
    struct anchor *array =
        fixed_anchor(search, (struct anchor){.kind = ANCHOR_LOCAL_ARRAY, .start = search->depot->start + offset});
    if (!array->bytes) {
        array->bytes = search->depot->bytes - offset;
        *LIST_PUSH(search->draft->scratch, &search->depot_arrays) = array;
    }
    return (struct provenance){.kind = FROM_POINTER, .anchor = array};
}

static int compare_starts(const void *left, const void *right)
{
    const struct anchor *const *a = left, *const *b = right;
    return ((*a)->start > (*b)->start) - ((*a)->start < (*b)->start);
}

/* Sizes the arrays of the depot. PTX does not give their sizes, so each ends where the next begins. */
static void size_depot_arrays(struct search *search)
{
    struct anchor **arrays = search->depot_arrays.items;
    if (search->depot_arrays.count < 2)
        return;
    qsort((void *)arrays, search->depot_arrays.count, sizeof(struct anchor *), compare_starts);
    for (size_t i = 0; i + 1 < search->depot_arrays.count; i++)
        arrays[i]->bytes = arrays[i + 1]->start - arrays[i]->start;
}

/* Arithmetic on provenances */

static bool may_be_integer(struct provenance provenance)
{
    return provenance.kind == FROM_INTEGER || provenance.kind == FROM_LOADED || provenance.kind == FROM_MIXED;
}

/* What holds for a value that is one or the other. */
static struct provenance either_provenance(struct provenance a, struct provenance b)
{
    if (a.kind == FROM_NOTHING_YET || (a.kind == b.kind && a.anchor == b.anchor))
        return b;
    if (b.kind == FROM_NOTHING_YET)
        return a;
    return may_be_integer(a) && may_be_integer(b) ? mixed : anything;
}

static struct provenance sum_of(struct provenance a, struct provenance b)
{
    if (a.kind == FROM_POINTER && may_be_integer(b))
        return a;
    if (b.kind == FROM_POINTER && may_be_integer(a))
        return b;
    if (!may_be_integer(a) || !may_be_integer(b))
        return anything;
    if (a.kind == FROM_INTEGER)
        return b;
    return b.kind == FROM_INTEGER ? a : mixed;
}

/* A compiler may reach one array from another by adding the distance between them, so that is no plain integer. */
static struct provenance difference_of(struct provenance a, struct provenance b)
{
    if (b.kind == FROM_INTEGER || (a.kind == FROM_POINTER && may_be_integer(b)))
        return sum_of(a, b);
    return anything;
}

/* A value that is converted between address spaces is a pointer. */
static struct provenance converted(struct provenance provenance)
{
    if (provenance.kind == FROM_LOADED)
        return (struct provenance){.kind = FROM_POINTER, .anchor = provenance.anchor};
    return may_be_integer(provenance) ? anything : provenance;
}

static struct provenance provenance_of_input(const struct search *search, const struct op *op, unsigned index)
{
    return op->in[index].file == FILE_FRAME ? search->registers[op->in[index].index] : integer;
}

/* The provenance of any other computation from an operation's first `count` inputs. */
static struct provenance computed_from(const struct search *search, const struct op *op, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        if (!may_be_integer(provenance_of_input(search, op, i)))
            return anything;
    return integer;
}

static struct provenance provenance_of_addition(struct search *search, const struct op *op)
{
    struct provenance a = provenance_of_input(search, op, 0), b = provenance_of_input(search, op, 1);
    return a.kind == FROM_DEPOT ? array_in_depot(search, op) : sum_of(a, b);
}

/* Whether an operation leaves a pointer in the same array. Shared and local addresses fit 32 bits, and an array has the
 * same offset in each CTA of a cluster. */
static bool keeps_pointer(const struct op *op)
{
    bool resizes = op->opcode == OP_convert && op->in_count == 1 && type_bits(op->type) >= 32;
    return resizes || op->opcode == OP_map_to_peer;
}

/* The provenance of the result of an operation that only computes, and whose inputs all have one. */
static struct provenance provenance_of_result(struct search *search, const struct op *op)
{
    if (op->out_count != 1 || !op->in_count || type_is_float(op->type) || type_is_float(op->last_type))
        return computed_from(search, op, op->in_count);
    struct provenance first = provenance_of_input(search, op, 0);
    switch (op->opcode) {
    case OP_move: return first;
    case OP_to_generic:
    case OP_from_generic: return converted(first);
    case OP_select: return either_provenance(first, provenance_of_input(search, op, 1));
    case OP_add:
    case OP_or: return provenance_of_addition(search, op);
    case OP_subtract: return difference_of(first, provenance_of_input(search, op, 1));
    case OP_multiply_add:
    case OP_multiply_add_high: return sum_of(computed_from(search, op, 2), provenance_of_input(search, op, 2));
    /* These may be steps towards a distance. */
    case OP_negate:
    case OP_not: return difference_of(integer, first);
    default: return first.kind == FROM_POINTER && keeps_pointer(op) ? first : computed_from(search, op, op->in_count);
    }
}

/* Whether an operation loads 64-bit integers, each of which gets an anchor of its own. */
static bool loads_pointers(const struct op *op)
{
    return op->opcode == OP_load && type_bits(op->type) == 64 && !type_is_float(op->type) &&
           op->out_count <= MOST_LOADED_POINTERS;
}

static struct provenance provenance_of_output(struct search *search, uint32_t index, unsigned output)
{
    struct op *op = &search->draft->ops.items[index];
    if (loads_pointers(op)) {
        struct op_notes *notes = need_notes(search->draft, op);
        if (!notes->loaded[output])
            notes->loaded[output] = new_anchor(search, (struct anchor){.kind = ANCHOR_LOADED});
        return (struct provenance){.kind = FROM_LOADED, .anchor = notes->loaded[output]};
    }
    if (!op_has_effect(op, EFFECT_ON_ALU))
        return integer;
    if (search->named[index].kind != FROM_NOTHING_YET)
        return search->named[index];
    for (unsigned i = 0; i < op->in_count; i++)
        if (provenance_of_input(search, op, i).kind == FROM_NOTHING_YET)
            return (struct provenance){.kind = FROM_NOTHING_YET};
    return provenance_of_result(search, op);
}

/* Merges what the operation at an index writes to a register into what that has held. */
static void write_register(struct search *search, uint32_t index, uint32_t id, struct provenance written)
{
    struct provenance *held = &search->registers[id];
    /* A register that is read before it is first written may keep a pointer that a loop has loaded anew since. */
    bool is_carried = search->list.dependents[id].count && search->list.dependents[id].items[0] <= index;
    if (held->kind == FROM_NOTHING_YET && is_carried && written.anchor && written.anchor->kind == ANCHOR_LOADED)
        written = written.kind == FROM_LOADED ? mixed : anything;
    struct provenance merged = either_provenance(*held, written);
    if (merged.kind != held->kind || merged.anchor != held->anchor)
        worklist_note_change(&search->list, id);
    *held = merged;
}

static void find_provenances(struct search *search)
{
    const struct op *ops = search->draft->ops.items;
    for (uint32_t index = 0; worklist_take(&search->list, &index);)
        for (unsigned i = 0; i < ops[index].out_count; i++)
            write_register(search, index, ops[index].out[i].index, provenance_of_output(search, index, i));
}

/* Accesses */

/* A provenance's anchor, or null. It numbers those that the checker must look up while the kernel runs. */
static struct anchor *use_anchor(const struct search *search, struct provenance provenance)
{
    struct anchor *anchor = provenance.anchor;
    if (anchor && !anchor->number && (anchor->kind == ANCHOR_LOADED || anchor->kind == ANCHOR_VARIABLE))
        anchor->number = ++search->draft->builder->kernel->notes->numbered_anchors;
    return anchor;
}

static void note_access(const struct search *search, uint32_t index)
{
    struct op *op = &search->draft->ops.items[index];
    enum timing_class timing = op->timing;
    bool is_copy = timing == TIMING_ASYNC_COPY || timing == TIMING_BULK_COPY;
    bool is_access = is_copy || timing == TIMING_LOAD || timing == TIMING_STORE || timing == TIMING_ATOMIC;
    /* The first input of a surface's instruction is no address. */
    if (!is_access || !op->in_count || op->space == SPACE_PARAM || op_has_effect(op, EFFECT_ON_TEXTURE_OBJECT))
        return;
    bool is_direct = search->named[index].kind != FROM_NOTHING_YET;
    bool is_tensor_copy = is_copy && op->shape.dimensions;
    struct provenance address = is_direct ? search->named[index] : provenance_of_input(search, op, 0);
    if (address.anchor && !is_tensor_copy)
        need_notes(search->draft, op)->address = use_anchor(search, address);
    if (!is_copy)
        return;
    /* A tensor's coordinates come before the source of a copy to global memory. */
    struct provenance shared =
        provenance_of_input(search, op, op_has(op, MOD_bulk_group) ? 1 + op->shape.dimensions : 1);
    need_notes(search->draft, op)->shared_address = use_anchor(search, shared);
}

void note_anchors(struct draft *draft, const mention_list *mentions)
{
    struct arena *scratch = draft->scratch;
    struct search search = {.draft = draft,
                            .registers = ARENA_NEW(scratch, struct provenance, draft->registers.count),
                            .named = ARENA_NEW(scratch, struct provenance, draft_length(draft)),
                            .list = draft_worklist(draft, DIRECTION_FORWARD)};
    FOR_EACH_ITEM(mention, mentions)
        note_mention(&search, mention);
    find_provenances(&search);
    size_depot_arrays(&search);
    for (uint32_t index = 0; index < draft_length(draft); index++)
        note_access(&search, index);
}

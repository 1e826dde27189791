/* Finds the row of the instruction table that an instruction's opcode and operands fit. */
#include "ptx/compile/compiler.h"
#include "ptx/isa/shape.h"

enum { MAX_SPECS = 12, PADDED_VECTOR = 4 };

/* One operand of a form's syntax (form.h). */
struct spec {
    enum leaf_role role;
    size_t registers;
    bool is_pieces, optional, may_be_pair;
    bool is_inner, may_be_padded, is_offset;
    enum ptx_type type;
};

struct matcher {
    struct draft *draft;
    struct match *match;
    struct op op; /* what the opcode says */
    struct error why_not;
    struct position where_not;
    bool has_depth; /* to compare with a texture's, which is valid but not supported */
};

static enum leaf_role role_of(struct text name)
{
    return name.start[0] == '['                       ? (name.start[1] == 'a' ? LEAF_ADDRESS : LEAF_ADDRESS_VALUE)
           : text_is(name, "L")                       ? LEAF_LABEL
           : text_is(name, "u")                       ? LEAF_UPDATE
           : text_is(name, "policy")                  ? LEAF_IGNORED
           : text_is(name, "d") || text_is(name, "p") ? LEAF_OUTPUT
                                                      : LEAF_INPUT;
}

static struct spec parse_spec(struct text text, const struct op *op)
{
    struct spec spec = {
        .type = op->type, .optional = text.start[text.length - 1] == '?', .is_pieces = text.start[0] == '<'};
    spec.is_inner = text.start[0] != '[' && text.start[text.length - 1] == ']';
    text.length -= spec.optional + spec.is_inner;
    struct text count = text_split(&text, ':'), name = text_split(&count, '*');
    spec.registers = count.length ? (size_t)(count.start[0] - '0') : name.start[0] == '{' ? op->vector : 1;
    if (count.length && count.start[0] > '9') {
        spec.registers = shape_registers(op, count.start[0], &spec.type);
        spec.may_be_padded = count.start[0] == 'X' || count.start[0] == 'S';
        spec.is_offset = spec.may_be_padded && spec.optional;
    }
    if (name.start[0] == '{' || spec.is_pieces)
        name = (struct text){name.start + 1, name.length - 2};
    struct text first = text_split(&name, '|');
    spec.may_be_pair = name.length > 0;
    spec.role = role_of(first);
    if (text_is(text, "wide"))
        spec.type = type_with(ptx_types[op->type].class, 2 * type_bits(op->type));
    else if (text.length)
        spec.type = text_is(text, "last") ? op->last_type : type_named(text);
    else if (text_is(first, "p"))
        spec.type = TYPE_pred;
    else if (text_is(first, "m") || spec.type == TYPE_NONE)
        spec.type = TYPE_b32;
    return spec;
}

#define reject(matcher, term, ...) \
    ((matcher)->where_not = (term)->position, error_set(&(matcher)->why_not, __VA_ARGS__))

static bool check_register(struct matcher *matcher, const struct leaf *leaf, const struct variable *declared)
{
    unsigned allowed = leaf->role == LEAF_OUTPUT ? WIDER_RESULTS : WIDER_SOURCES;
    unsigned has = type_bits(declared->type), needs = type_bits(leaf->type);
    if (has == needs || (has > needs && has <= 64 && matcher->match->form->flags & allowed))
        return true;
    return reject(matcher, leaf->term, "%.*s is .%s, but this operand is .%s", TEXT_ARGUMENTS(leaf->term->name),
                  ptx_types[declared->type].name, ptx_types[leaf->type].name);
}

static bool add_leaf(struct matcher *matcher, struct leaf leaf, bool is_component)
{
    const struct term *term = leaf.term;
    matcher->match->leaves[matcher->match->leaf_count++] = leaf;
    if (leaf.role == LEAF_ADDRESS || leaf.role == LEAF_ADDRESS_VALUE)
        return term->kind == TERM_ADDRESS || (term->kind == TERM_NAME && term->indexed) ||
               reject(matcher, term, "expected an address in brackets");
    if (leaf.role == LEAF_LABEL)
        return term->kind == TERM_NAME || reject(matcher, term, "expected a label");
    bool is_written = leaf.role == LEAF_OUTPUT || leaf.role == LEAF_UPDATE;
    if (term->kind != TERM_NAME && (term->kind != TERM_CONSTANT || is_written))
        return reject(matcher, term, "expected a register%s", is_written ? "" : " or a constant");
    const struct variable *declared = find_register(matcher->draft, term);
    bool is_vector = declared ? declared->vector > 1 && !term->suffix.length
                              : find_special_component(matcher->draft, term, 0) != NULL;
    if (is_vector && !is_component)
        return reject(matcher, term, "%.*s is a vector, but this operand is not", TEXT_ARGUMENTS(term->name));
    return !declared || check_register(matcher, &leaf, declared);
}

/* A list in braces, or a vector register named whole, as %tid is; else 1. */
static size_t vector_length(struct matcher *matcher, const struct term *term)
{
    const struct variable *declared = find_register(matcher->draft, term);
    if (!declared && find_special_component(matcher->draft, term, 0))
        return PADDED_VECTOR;
    return term->kind == TERM_VECTOR ? term->items.count : declared && !term->suffix.length ? declared->vector : 1;
}

/* Where a texel offset may stand, a lone float is the operand that would follow it. */
static bool is_depth(struct matcher *matcher, const struct spec *spec, const struct term *term)
{
    const struct variable *declared = find_register(matcher->draft, term);
    return spec->is_offset && term->kind != TERM_VECTOR && !term->braced && !(declared && declared->vector > 1);
}

static bool add_operand(struct matcher *matcher, const struct spec *spec, const struct term *term)
{
    struct leaf leaf = {term, spec->role, spec->type};
    if (spec->may_be_pair && term->kind == TERM_PAIR) {
        struct spec first = *spec;
        first.may_be_pair = false;
        return add_operand(matcher, &first, &term->items.items[0]) &&
               add_leaf(matcher, (struct leaf){&term->items.items[1], LEAF_OUTPUT, TYPE_pred}, false);
    }
    if (is_depth(matcher, spec, term)) {
        matcher->has_depth = true;
        return reject(matcher, term, "depth comparison is not supported: only a graphics API can make a depth texture");
    }
    size_t length = vector_length(matcher, term);
    if (spec->is_pieces) {
        leaf.type = length == 2 || length == 4 ? type_with(CLASS_BITS, type_bits(spec->type) / length) : TYPE_NONE;
        if (leaf.type == TYPE_NONE)
            return false;
    } else if (spec->may_be_padded && length > spec->registers && length <= PADDED_VECTOR) {
        length = spec->registers;
    } else if (spec->registers == 1) {
        return add_leaf(matcher, leaf, false);
    } else if (length != spec->registers) {
        return reject(matcher, term, "expected a vector of %zu", spec->registers);
    }
    for (unsigned i = 0; i < length; i++) {
        leaf.term = term->kind == TERM_VECTOR ? &term->items.items[i] : term;
        leaf.component = term->kind == TERM_VECTOR ? 0 : i;
        if (!add_leaf(matcher, leaf, term->kind != TERM_VECTOR))
            return false;
    }
    return true;
}

struct written_operand {
    const struct term *term;
    bool is_inner;
};

/* What follows an address inside its brackets counts as further operands. Returns how many there are in all. */
static size_t list_operands(const struct instruction *instruction, struct written_operand list[MAX_SPECS])
{
    size_t count = 0;
    FOR_EACH_ITEM(term, &instruction->terms)
        for (size_t i = 0; i <= (term->kind == TERM_ADDRESS ? term->items.count : 0); i++, count++)
            if (count < MAX_SPECS)
                list[count] = (struct written_operand){i ? &term->items.items[i - 1] : term, i > 0};
    return count;
}

static bool operands_fit(struct matcher *matcher)
{
    const struct instruction *instruction = matcher->draft->instruction;
    struct spec specs[MAX_SPECS];
    struct written_operand written[MAX_SPECS] = {0};
    size_t spec_count = 0, required = 0, given = list_operands(instruction, written);
    for (struct text rest = form_operands(matcher->match->form); rest.length;) {
        specs[spec_count] = parse_spec(text_trim(text_split(&rest, ',')), &matcher->op);
        required += !specs[spec_count++].optional;
    }
    if (given < required || given > spec_count)
        return reject(matcher, instruction, "expected %zu operands, not %zu", given < required ? required : spec_count,
                      given);
    matcher->match->leaf_count = 0;
    size_t spare = given - required, next = 0;
    for (const struct spec *spec = specs; spec < specs + spec_count; spec++) {
        if (spec->optional && !spare)
            continue;
        spare -= spec->optional;
        if (written[next].is_inner != spec->is_inner)
            return reject(matcher, written[next].term, "this operand belongs %s the brackets",
                          spec->is_inner ? "inside" : "outside");
        if (!add_operand(matcher, spec, written[next++].term))
            return false;
    }
    return true;
}

/* Whether a texture instruction has a sampler between its texture and its coordinates. */
static bool has_separate_sampler(const struct instruction *instruction)
{
    if (!text_is(instruction->mnemonic.name, "tex") && !text_is(instruction->mnemonic.name, "tld4"))
        return false;
    FOR_EACH_ITEM(term, &instruction->terms)
        if (term->kind == TERM_ADDRESS && term->items.count == 2)
            return true;
    return false;
}

/* Whether ptxas might take an instruction that fits no row. The table has the ISA as far as these two. */
static bool may_be_valid(const struct matcher *matcher)
{
    enum { LAST_TARGET = 90, LAST_VERSION = 90 };
    const struct unit *unit = matcher->draft->function->unit;
    if (unit->target > LAST_TARGET || matcher->has_depth || has_separate_sampler(matcher->draft->instruction))
        return true;
    if (matcher->where_not.line)
        return false;
    return form_may_be_missing(&matcher->draft->instruction->mnemonic, unit->version > LAST_VERSION);
}

void match_instruction(struct draft *draft, struct match *match)
{
    const struct instruction *instruction = draft->instruction;
    unsigned capability = draft_capability(draft), needed = 0;
    struct matcher matcher;
    matcher.draft = draft;
    matcher.match = match;
    matcher.has_depth = false;
    matcher.where_not = (struct position){0};
    for (struct form_cursor cursor = {.custom = draft->compiler->custom_forms};
         (match->form = form_next_match(&cursor, &instruction->mnemonic));) {
        matcher.op = (struct op){0};
        form_decode(match->form, &instruction->mnemonic, SIMD_PORTABLE, &matcher.op);
        if (match->form->flow != FLOW_CALL && !operands_fit(&matcher))
            continue;
        if (match->form->least_target <= capability)
            return;
        needed = needed ? needed : match->form->least_target;
    }
    struct error name = {""};
    opcode_append(&instruction->mnemonic, &name);
    if (needed)
        draft_fail(draft, instruction->position, "\"%s\" needs compute capability %u.%u, and this GPU has %u.%u",
                   name.message, needed / 10, needed % 10, capability / 10, capability % 10);
    enum failure failure = may_be_valid(&matcher) ? FAILURE_UNSUPPORTED : FAILURE_INVALID;
    if (matcher.where_not.line)
        draft_fail_as(draft, failure, matcher.where_not, "%s: %s", name.message, matcher.why_not.message);
    form_explain_mismatch(&instruction->mnemonic, &name);
    draft_fail_as(draft, failure, instruction->position, "%s", name.message);
}

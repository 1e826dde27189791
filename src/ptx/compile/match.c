/* Finds the row of the instruction table that an instruction's opcode and operands fit. */
#include "ptx/compile/binder.h"
#include "ptx/isa/shape.h"

enum { MAX_SPECS = 12, PADDED_VECTOR = 4 };

/* One operand of a form's syntax (ptx/isa/form.h), such as `{d}`, `b:u32?` or `a*A`. */
struct spec {
    enum leaf_role role;
    enum ptx_type type;
    size_t registers;
    bool is_optional;     /* a? */
    bool is_pieces;       /* <d>: two or four pieces of the type */
    bool may_be_pair;     /* d|p */
    bool is_inner;        /* it stands inside an address's brackets */
    bool may_be_padded;   /* coordinates, which may be written as a vector of four */
    bool is_texel_offset; /* coordinates that may be left out */
};

struct matcher {
    struct binder *binder;
    struct match *match;
    struct error why_not;      /* the latest form's reason not to fit the operands */
    struct position where_not; /* of that reason; its line is 0 if there has been none */
    bool has_depth;            /* to compare with a texture's, which is valid but not supported */
};

/* Reading a form's syntax */

static enum leaf_role role_of(struct text name)
{
    if (name.start[0] == '[')
        return name.start[1] == 'a' ? LEAF_ADDRESS : LEAF_ADDRESS_VALUE;
    if (text_is(name, "d") || text_is(name, "p"))
        return LEAF_OUTPUT;
    if (text_is(name, "u"))
        return LEAF_UPDATE;
    if (text_is(name, "L"))
        return LEAF_LABEL;
    return text_is(name, "policy") ? LEAF_IGNORED : LEAF_INPUT;
}

/* Reads what follows an operand's "*": a digit, or a letter that the operation's shape turns into a count. */
static void read_count(struct spec *spec, char count, const struct op *op)
{
    if (count <= '9') {
        spec->registers = (size_t)(count - '0');
        return;
    }
    spec->registers = shape_registers(op, count, &spec->type);
    spec->may_be_padded = count == 'X' || count == 'S';
    spec->is_texel_offset = spec->may_be_padded && spec->is_optional;
}

/* Reads what follows an operand's ":". */
static enum ptx_type read_type(struct text text, const struct op *op)
{
    if (text_is(text, "wide"))
        return type_with(ptx_types[op->type].class, 2 * type_bits(op->type));
    return text_is(text, "last") ? op->last_type : type_named(text);
}

static struct spec parse_spec(struct text text, const struct op *op)
{
    char last = text.start[text.length - 1];
    struct spec spec = {.type = op->type,
                        .registers = text.start[0] == '{' ? op->vector : 1,
                        .is_optional = last == '?',
                        .is_pieces = text.start[0] == '<',
                        .is_inner = last == ']' && text.start[0] != '['};
    if (spec.is_optional || spec.is_inner)
        text.length--;
    /* What is left is name*count:type, of which only the name is always there. */
    struct text type = text;
    struct text count = text_split(&type, ':');
    struct text names = text_split(&count, '*');
    if (count.length)
        read_count(&spec, count.start[0], op);
    if (names.start[0] == '{' || spec.is_pieces)
        names = (struct text){names.start + 1, names.length - 2};
    struct text name = text_split(&names, '|');
    spec.may_be_pair = names.length > 0;
    spec.role = role_of(name);
    if (type.length)
        spec.type = read_type(type, op);
    else if (text_is(name, "p"))
        spec.type = TYPE_pred;
    else if (text_is(name, "m") || spec.type == TYPE_NONE)
        spec.type = TYPE_b32;
    return spec;
}

/* Fitting operands. Each of these functions is false if an operand does not fit the form. */

/* Notes why a term does not fit, and is false. */
#define reject(matcher, term, ...) \
    ((matcher)->where_not = (term)->position, error_set(&(matcher)->why_not, __VA_ARGS__))

/* Whether a register is as wide as its leaf's type, or wider where the form allows that. */
static bool check_register(struct matcher *matcher, const struct leaf *leaf, const struct variable *declared)
{
    unsigned allowed = leaf->role == LEAF_OUTPUT ? WIDER_RESULTS : WIDER_SOURCES;
    unsigned has = type_bits(declared->type);
    unsigned needs = type_bits(leaf->type);
    if (has == needs || (has > needs && has <= 64 && matcher->match->form->flags & allowed))
        return true;
    return reject(matcher, leaf->term, "%.*s is .%s, but this operand is .%s", TEXT_ARGUMENTS(leaf->term->name),
                  ptx_types[declared->type].name, ptx_types[leaf->type].name);
}

/* Adds a leaf to the match. `is_component` says that its term may be a whole vector, of which it takes one. */
static bool add_leaf(struct matcher *matcher, struct leaf leaf, bool is_component)
{
    const struct term *term = leaf.term;
    matcher->match->leaves[matcher->match->leaf_count++] = leaf;
    if (leaf.role == LEAF_ADDRESS || leaf.role == LEAF_ADDRESS_VALUE) {
        bool is_address = term->kind == TERM_ADDRESS || (term->kind == TERM_NAME && term->indexed);
        return is_address ? true : reject(matcher, term, "expected an address in brackets");
    }
    if (leaf.role == LEAF_LABEL)
        return term->kind == TERM_NAME ? true : reject(matcher, term, "expected a label");
    bool is_written = leaf.role == LEAF_OUTPUT || leaf.role == LEAF_UPDATE;
    if (term->kind != TERM_NAME && (term->kind != TERM_CONSTANT || is_written))
        return reject(matcher, term, "expected a register%s", is_written ? "" : " or a constant");
    const struct variable *declared = find_register(matcher->binder, term);
    bool is_vector = declared ? declared->vector > 1 && !term->suffix.length
                              : find_special_component(matcher->binder, term, 0) != NULL;
    if (is_vector && !is_component)
        return reject(matcher, term, "%.*s is a vector, but this operand is not", TEXT_ARGUMENTS(term->name));
    return !declared || check_register(matcher, &leaf, declared);
}

/* The elements of a list in braces, or of a vector register that is named whole, as %tid is; else 1. */
static size_t vector_length(struct matcher *matcher, const struct term *term)
{
    const struct variable *declared = find_register(matcher->binder, term);
    if (!declared && find_special_component(matcher->binder, term, 0))
        return PADDED_VECTOR;
    if (term->kind == TERM_VECTOR)
        return term->items.count;
    return declared && !term->suffix.length ? declared->vector : 1;
}

/* Whether a term is a depth to compare with. Where a texel offset may stand, a lone float is that, since it would
 * follow the offset. */
static bool is_depth(struct matcher *matcher, const struct spec *spec, const struct term *term)
{
    const struct variable *declared = find_register(matcher->binder, term);
    return spec->is_texel_offset && term->kind != TERM_VECTOR && !term->braced && !(declared && declared->vector > 1);
}

/* Adds all the leaves of one operand. */
static bool add_operand(struct matcher *matcher, const struct spec *spec, const struct term *term)
{
    struct leaf leaf = {.term = term, .role = spec->role, .type = spec->type};
    if (spec->may_be_pair && term->kind == TERM_PAIR) {
        struct spec first = *spec;
        first.may_be_pair = false;
        struct leaf second = {.term = &term->items.items[1], .role = LEAF_OUTPUT, .type = TYPE_pred};
        return add_operand(matcher, &first, &term->items.items[0]) && add_leaf(matcher, second, false);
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

/* An operand as the instruction has it. */
struct written_operand {
    const struct term *term;
    bool is_inner; /* it follows an address inside its brackets */
};

/* Counts one more operand, and lists it if there is room. */
static void list_operand(struct written_operand list[MAX_SPECS], size_t *count, struct written_operand operand)
{
    if (*count < MAX_SPECS)
        list[*count] = operand;
    ++*count;
}

/* Lists an instruction's operands, with those inside an address's brackets. Returns how many there are in all. */
static size_t list_operands(const struct instruction *instruction, struct written_operand list[MAX_SPECS])
{
    size_t count = 0;
    FOR_EACH_ITEM(term, &instruction->terms) {
        list_operand(list, &count, (struct written_operand){.term = term});
        if (term->kind == TERM_ADDRESS)
            FOR_EACH_ITEM(inner, &term->items)
                list_operand(list, &count, (struct written_operand){.term = inner, .is_inner = true});
    }
    return count;
}

/* Whether the instruction's operands fit the match's form. If so, the match has its leaves. */
static bool operands_fit(struct matcher *matcher)
{
    const struct instruction *instruction = matcher->binder->instruction;
    struct spec specs[MAX_SPECS];
    size_t spec_count = 0;
    size_t required = 0;
    for (struct text rest = form_operands(matcher->match->form); rest.length; spec_count++) {
        specs[spec_count] = parse_spec(text_trim(text_split(&rest, ',')), &matcher->match->decoded);
        required += !specs[spec_count].is_optional;
    }
    struct written_operand written[MAX_SPECS] = {0};
    size_t given = list_operands(instruction, written);
    if (given < required || given > spec_count)
        return reject(matcher, instruction, "expected %zu operands, not %zu", given < required ? required : spec_count,
                      given);

    /* The operands beyond those required go to the first optional ones. */
    size_t spare = given - required;
    const struct written_operand *next = written;
    for (const struct spec *spec = specs; spec < specs + spec_count; spec++) {
        if (spec->is_optional && !spare)
            continue;
        if (spec->is_optional)
            spare--;
        if (next->is_inner != spec->is_inner)
            return reject(matcher, next->term, "this operand belongs %s the brackets",
                          spec->is_inner ? "inside" : "outside");
        if (!add_operand(matcher, spec, next->term))
            return false;
        next++;
    }
    return true;
}

/* Choosing a form */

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
    const struct unit *unit = matcher->binder->function->unit;
    if (unit->target > LAST_TARGET || matcher->has_depth || has_separate_sampler(matcher->binder->instruction))
        return true;
    if (matcher->where_not.line)
        return false;
    return form_may_be_missing(&matcher->binder->instruction->mnemonic, unit->version > LAST_VERSION);
}

/* Fails with the reason that an instruction fits no form, though the GPU may have every feature. */
_Noreturn static void refuse_instruction(const struct matcher *matcher)
{
    struct binder *binder = matcher->binder;
    const struct instruction *instruction = binder->instruction;
    enum failure failure = may_be_valid(matcher) ? FAILURE_UNSUPPORTED : FAILURE_INVALID;
    struct error text = {""};
    opcode_append(&instruction->mnemonic, &text);
    if (matcher->where_not.line)
        bind_fail_as(binder, failure, matcher->where_not, "%s: %s", text.message, matcher->why_not.message);
    form_explain_mismatch(&instruction->mnemonic, &text);
    bind_fail_as(binder, failure, instruction->position, "%s", text.message);
}

/* Fails because an instruction fits only a form that is for a later GPU. */
_Noreturn static void refuse_on_this_gpu(struct binder *binder, unsigned needed)
{
    unsigned capability = binder_capability(binder);
    struct error name = {""};
    opcode_append(&binder->instruction->mnemonic, &name);
    bind_fail(binder, binder->instruction->position, "\"%s\" needs compute capability %u.%u, and this GPU has %u.%u",
              name.message, needed / 10, needed % 10, capability / 10, capability % 10);
}

/* Whether the instruction fits a form whose name and words it has. */
static bool try_form(struct matcher *matcher, const struct form *form)
{
    struct match *match = matcher->match;
    match->form = form;
    match->decoded = (struct op){0};
    match->leaf_count = 0;
    form_decode(form, &matcher->binder->instruction->mnemonic, SIMD_PORTABLE, &match->decoded);
    /* A call's operands depend on its callee. */
    return match->decoded.opcode == OP_call || operands_fit(matcher);
}

void match_instruction(struct binder *binder, struct match *match)
{
    /* It has no initialiser, since clearing its long message for every instruction would be slow. */
    struct matcher matcher;
    matcher.binder = binder;
    matcher.match = match;
    matcher.has_depth = false;
    matcher.where_not = (struct position){0};
    unsigned needed = 0;
    struct form_cursor cursor = {.custom = binder->compiler->custom_forms};
    for (;;) {
        const struct form *form = form_next_match(&cursor, &binder->instruction->mnemonic);
        if (!form)
            break;
        if (!try_form(&matcher, form))
            continue;
        if (target_has(binder_capability(binder), form->needs))
            return;
        if (!needed)
            needed = first_target_with(form->needs);
    }
    if (needed)
        refuse_on_this_gpu(binder, needed);
    refuse_instruction(&matcher);
}

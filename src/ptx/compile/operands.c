/* Turns an operand as written into a register or a constant, with whatever operations that takes. */
#include "ptx/compile/binder.h"
#include "ptx/isa/special.h"

/* The component of a vector that a suffix such as x or g names, or UINT32_MAX. */
static unsigned component_named(struct text suffix)
{
    static const char letters[] = "xyzwrgba";
    const char *letter = suffix.length == 1 ? strchr(letters, suffix.start[0]) : NULL;
    return letter ? (unsigned)(letter - letters) % 4 : UINT32_MAX;
}

/* The declared register that a term names. `component` counts only if the term has no suffix. */
static struct operand named_register(struct binder *binder, const struct term *term, unsigned component)
{
    struct local *local = find_local(binder, term);
    if (term->suffix.length)
        component = component_named(term->suffix);
    if (component >= local->variable->vector || term->indexed)
        bind_fail(binder, term->position, "\"%.*s\" has no such element", TEXT_ARGUMENTS(term->name));
    return register_operand(binder, local, component);
}

const struct special_register *find_special(struct binder *binder, const struct term *term)
{
    if (term->kind != TERM_NAME || find_local(binder, term))
        return NULL;
    const struct special_register *special = special_register_named(term->name, term->suffix);
    if (special && !target_has(binder_capability(binder), special_register_needs(special))) {
        unsigned needed = first_target_with(special_register_needs(special));
        bind_fail(binder, term->position, "%s needs compute capability %u.%u", special->name, needed / 10, needed % 10);
    }
    return special;
}

const struct special_register *find_special_component(struct binder *binder, const struct term *term,
                                                      unsigned component)
{
    if (term->suffix.length)
        return NULL;
    struct term part = *term;
    part.suffix = (struct text){&"xyzw"[component % 4], 1};
    return find_special(binder, &part);
}

static struct operand bind_constant(struct binder *binder, const struct term *term, enum ptx_type type)
{
    uint64_t bits = 0;
    if (!constant_as(term->constant, type, &bits))
        bind_fail(binder, term->position, "this constant cannot be a .%s", ptx_types[type].name);
    return constant_operand(binder->builder, bits, 2);
}

struct operand address_value(struct binder *binder, const struct term *term)
{
    struct address address = bind_address(binder, term);
    struct operand offset = constant_operand(binder->builder, (uint64_t)address.offset, 2);
    bool is_absolute = address.base.file == FILE_CONSTANTS && address.base.slots == 2;
    if (is_absolute)
        return offset;
    if (term->kind == TERM_ADDRESS && !address.offset)
        return address.base;
    struct operand sum = draft_new_register(binder->draft, TYPE_u64);
    struct operand one = constant_operand(binder->builder, 1, 1);
    if (address.base.slots == 2)
        emit(binder, "add.u64", &sum, 2, (struct operand[]){address.base, offset});
    else
        emit(binder, "mad.wide.u32", &sum, 3, (struct operand[]){address.base, one, offset});
    return sum;
}

/* The value of a term that names a register, which may be negated or have an offset. */
static struct operand register_value(struct binder *binder, const struct term *term, unsigned component)
{
    struct operand value = named_register(binder, term, component);
    if (!term->negated && !term->constant.bits)
        return value;
    enum ptx_type type = find_register(binder, term)->type;
    if (term->negated != (type == TYPE_pred) || value.slots > 2)
        bind_fail(binder, term->position, "only a predicate can be negated, and only an integer can have an offset");
    struct operand changed = draft_new_register(binder->draft, type);
    struct operand offset = constant_operand(binder->builder, term->constant.bits, value.slots);
    if (term->negated)
        emit(binder, "not.pred", &changed, 1, &value);
    else
        emit(binder, value.slots == 2 ? "add.u64" : "add.u32", &changed, 2, (struct operand[]){value, offset});
    return changed;
}

/* A term's value, which may be wider than `type`. A name that is no register stands for its address. */
static struct operand value_of_term(struct binder *binder, const struct term *term, enum ptx_type type,
                                    unsigned component)
{
    const struct special_register *special = find_special(binder, term);
    if (!special)
        special = find_special_component(binder, term, component);
    if (term->minus)
        bind_fail(binder, term->position, "only vmad takes a register with a minus sign");
    if (term->kind == TERM_CONSTANT)
        return bind_constant(binder, term, type);
    if (term->kind != TERM_NAME)
        bind_fail(binder, term->position, "expected a register or a constant");
    if (special) {
        struct operand value = draft_new_register(binder->draft, TYPE_u64);
        emit_special(binder, special, value);
        return value;
    }
    return find_register(binder, term) ? register_value(binder, term, component) : address_value(binder, term);
}

struct operand bind_input(struct binder *binder, const struct term *term, enum ptx_type type, unsigned component)
{
    struct operand value = value_of_term(binder, term, type, component);
    if (value.slots < type_slots(type))
        bind_fail(binder, term->position, "this operand is narrower than .%s", ptx_types[type].name);
    value.slots = type_slots(type);
    return value;
}

struct operand bind_output(struct binder *binder, const struct term *term, enum ptx_type type, unsigned component)
{
    if (text_is(term->name, "_"))
        return draft_new_register(binder->draft, type);
    const struct variable *declared = find_register(binder, term);
    if (!declared || term->negated || term->minus || term->constant.bits ||
        type_slots(declared->type) < type_slots(type))
        bind_fail(binder, term->position, "\"%.*s\" is not a declared register that can take a .%s",
                  TEXT_ARGUMENTS(term->name), ptx_types[type].name);
    return named_register(binder, term, component);
}

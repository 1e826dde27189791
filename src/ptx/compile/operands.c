/* Turns an operand as written into a register or a constant, with whatever operations that takes. */
#include "ptx/compile/compiler.h"
#include "ptx/isa/special.h"

static struct operand named_register(struct draft *draft, const struct term *term, unsigned component)
{
    struct local *local = find_local(draft, term);
    if (term->suffix.length) {
        static const char letters[] = "xyzwrgba";
        const char *letter = term->suffix.length == 1 ? strchr(letters, term->suffix.start[0]) : NULL;
        component = letter ? (unsigned)(letter - letters) % 4 : UINT32_MAX;
    }
    if (component >= local->variable->vector || term->indexed)
        draft_fail(draft, term->position, "\"%.*s\" has no such element", TEXT_ARGUMENTS(term->name));
    return register_operand(draft, local, component);
}

const struct special_register *find_special(struct draft *draft, const struct term *term)
{
    const struct special_register *special =
        term->kind == TERM_NAME && !find_local(draft, term) ? special_register_named(term->name, term->suffix) : NULL;
    if (special && special->least_target > draft_capability(draft))
        draft_fail(draft, term->position, "%s needs compute capability %u.%u", special->name,
                   special->least_target / 10, special->least_target % 10);
    return special;
}

const struct special_register *find_special_component(struct draft *draft, const struct term *term, unsigned component)
{
    struct term part = *term;
    part.suffix = (struct text){&"xyzw"[component % 4], 1};
    return term->suffix.length ? NULL : find_special(draft, &part);
}

static struct operand bind_constant(struct draft *draft, const struct term *term, enum ptx_type type)
{
    uint64_t bits = 0;
    if (!constant_as(term->constant, type, &bits))
        draft_fail(draft, term->position, "this constant cannot be a .%s", ptx_types[type].name);
    return constant_operand(draft->compiler, bits, 2);
}

/* An address as a number. A name that is not a register stands for one. */
struct operand address_value(struct draft *draft, const struct term *term)
{
    struct address address = bind_address(draft, term);
    struct operand offset = constant_operand(draft->compiler, (uint64_t)address.offset, 2);
    if (address.base.file == FILE_CONSTANTS && address.base.slots == 2)
        return offset;
    if (term->kind == TERM_ADDRESS && !address.offset)
        return address.base;
    struct operand sum = new_register(draft, TYPE_u64), one = constant_operand(draft->compiler, 1, 1);
    if (address.base.slots == 2)
        emit(draft, "add.u64", &sum, 2, (struct operand[]){address.base, offset});
    else
        emit(draft, "mad.wide.u32", &sum, 3, (struct operand[]){address.base, one, offset});
    return sum;
}

static struct operand register_value(struct draft *draft, const struct term *term, unsigned component)
{
    struct operand value = named_register(draft, term, component);
    if (!term->negated && !term->constant.bits)
        return value;
    enum ptx_type type = find_register(draft, term)->type;
    if (term->negated != (type == TYPE_pred) || value.slots > 2)
        draft_fail(draft, term->position, "only a predicate can be negated, and only an integer can have an offset");
    struct operand changed = new_register(draft, type);
    struct operand sources[] = {value, constant_operand(draft->compiler, term->constant.bits, value.slots)};
    emit(draft,
         term->negated      ? "not.pred"
         : value.slots == 2 ? "add.u64"
                            : "add.u32",
         &changed, 2 - term->negated, sources);
    return changed;
}

struct operand bind_input(struct draft *draft, const struct term *term, enum ptx_type type, unsigned component)
{
    const struct special_register *special = find_special(draft, term);
    special = special ? special : find_special_component(draft, term, component);
    struct operand value;
    if (term->minus)
        draft_fail(draft, term->position, "only vmad takes a register with a minus sign");
    if (term->kind == TERM_CONSTANT) {
        value = bind_constant(draft, term, type);
    } else if (term->kind != TERM_NAME) {
        draft_fail(draft, term->position, "expected a register or a constant");
    } else if (special) {
        value = new_register(draft, TYPE_u64);
        emit_special(draft, special, value);
    } else {
        value = find_register(draft, term) ? register_value(draft, term, component) : address_value(draft, term);
    }
    if (value.slots < type_slots(type))
        draft_fail(draft, term->position, "this operand is narrower than .%s", ptx_types[type].name);
    value.slots = type_slots(type);
    return value;
}

struct operand bind_output(struct draft *draft, const struct term *term, enum ptx_type type, unsigned component)
{
    if (text_is(term->name, "_"))
        return new_register(draft, type);
    const struct variable *declared = find_register(draft, term);
    if (!declared || term->negated || term->minus || term->constant.bits ||
        type_slots(declared->type) < type_slots(type))
        draft_fail(draft, term->position, "\"%.*s\" is not a declared register that can take a .%s",
                   TEXT_ARGUMENTS(term->name), ptx_types[type].name);
    return named_register(draft, term, component);
}

/* Gives each name that a function uses its place: a virtual register, an offset, or an address. */
#include "ptx/compile/binder.h"

enum { MAX_SHARED_BYTES = 1 << 24 };

struct local *find_local(struct binder *binder, const struct term *term)
{
    return term->name.length ? scope_find(binder->instruction->scope, binder->scratch, term->name) : NULL;
}

const struct variable *find_register(struct binder *binder, const struct term *term)
{
    const struct local *local = find_local(binder, term);
    return local && local->variable && local->variable->space == SPACE_REG ? local->variable : NULL;
}

const struct symbol *find_symbol(struct binder *binder, const struct term *term)
{
    return module_resolve(binder->kernel->module, binder->function->unit, term->name);
}

struct operand register_operand(struct binder *binder, struct local *local, unsigned component)
{
    if (!local->is_placed) {
        local->is_placed = true;
        local->place = (uint32_t)binder->draft->registers.count;
        for (unsigned i = 0; i < local->variable->vector; i++)
            draft_new_register(binder->draft, local->variable->type);
    }
    return (struct operand){
        .index = local->place + component, .file = FILE_FRAME, .slots = type_slots(local->variable->type)};
}

uint32_t reserve_in_frame(struct binder *binder, uint64_t bytes, uint64_t align)
{
    struct kernel *kernel = binder->kernel;
    uint64_t offset = round_up(binder->draft->routine->frame_bytes, align);
    if (offset + bytes > MAX_LOCAL_BYTES)
        bind_fail_as(binder, FAILURE_UNSUPPORTED, binder->instruction->position,
                     "the function needs more than %d bytes of local memory", MAX_LOCAL_BYTES);
    binder->draft->routine->frame_bytes = (uint32_t)(offset + bytes);
    kernel->frame_align = (uint32_t)MAX(kernel->frame_align, align);
    return (uint32_t)offset;
}

uint32_t frame_offset(struct binder *binder, struct local *local)
{
    if (local->is_parameter)
        return (uint32_t)local->variable->offset;
    if (!local->is_placed)
        local->place = reserve_in_frame(binder, local->variable->bytes, local->variable->align);
    local->is_placed = true;
    return local->place;
}

/* An address that is known when the kernel is compiled. */
static struct address absolute(struct binder *binder, uint64_t address, enum space space)
{
    return (struct address){
        .base = constant_operand(binder->builder, 0, 2), .offset = (int64_t)address, .space = space};
}

struct address frame_address(struct binder *binder, uint64_t offset)
{
    /* A kernel's own frame is the first on the stack. */
    if (binder->function->is_kernel)
        return absolute(binder, offset, SPACE_LOCAL);
    struct operand frame_base = {.index = SLOT_FRAME_BASE, .file = FILE_FRAME, .slots = 1};
    return (struct address){.base = frame_base, .offset = (int64_t)offset, .space = SPACE_LOCAL};
}

/* Makes room for a static shared variable after those that the kernel has used so far, and gives its offset. */
static uint32_t place_in_shared(struct binder *binder, const struct variable *variable)
{
    enum { VECTOR_BYTES = 16 };
    /* Programs get away with reading an array through wider vectors, since ptxas's layout tends to allow it. */
    uint64_t align = MAX(variable->align, variable->bytes >= VECTOR_BYTES ? VECTOR_BYTES : 1);
    uint64_t start = round_up(binder->kernel->static_shared_bytes, align);
    if (start + variable->bytes > MAX_SHARED_BYTES)
        bind_fail(binder, variable->position, "\"%.*s\" is far too large for shared memory",
                  TEXT_ARGUMENTS(variable->name));
    binder->kernel->static_shared_bytes = (uint32_t)(start + variable->bytes);
    binder->compiler->named_shared_bytes += variable->bytes;
    return (uint32_t)start;
}

/* Only the shared variables that a kernel uses take space in it. All extern ones start where those end. */
static struct address shared_address(struct binder *binder, const struct variable *variable)
{
    if (variable->is_extern) {
        struct kernel_builder *builder = binder->builder;
        builder->dynamic_shared_align = MAX(builder->dynamic_shared_align, MAX(variable->align, 16));
        return (struct address){.base = dynamic_shared_operand(), .space = SPACE_SHARED};
    }
    struct text_map *offsets = &binder->compiler->shared_offsets;
    uint32_t *offset = number_map_find(offsets, (uintptr_t)variable);
    if (!offset) {
        offset = ARENA_NEW(binder->scratch, uint32_t, 1);
        *offset = place_in_shared(binder, variable);
        number_map_put(offsets, binder->scratch, (uintptr_t)variable, offset);
    }
    return absolute(binder, *offset, SPACE_SHARED);
}

/* A global or constant variable that a function declares has its memory from the module. */
static const struct variable *defined_variable(struct binder *binder, const struct variable *declared)
{
    const struct symbol *symbol =
        declared->is_extern ? module_resolve(binder->kernel->module, declared->unit, declared->name) : NULL;
    const struct variable *variable =
        number_map_find(&declared->unit->ptx->inner_variables, (uintptr_t)declared->name.start);
    if (symbol_is_definition(symbol))
        variable = symbol->variable;
    if (!variable)
        bind_fail_as(binder, FAILURE_UNDEFINED, declared->position, "\"%.*s\" is declared, but not defined",
                     TEXT_ARGUMENTS(declared->name));
    return variable;
}

/* A reference to a texture, a sampler or a surface stops only the kernels that use it. */
static void refuse_reference(struct binder *binder, const struct term *term, const struct variable *variable)
{
    if (variable && variable->is_reference)
        bind_fail_as(binder, FAILURE_UNSUPPORTED, term->position,
                     "\"%.*s\" has an unsupported type: CUDA 12 replaced references with objects",
                     TEXT_ARGUMENTS(term->name));
}

static bool can_hold_address(const struct variable *declared)
{
    return declared->vector == 1 && (type_bits(declared->type) == 32 || type_bits(declared->type) == 64);
}

/* The address that a name which the function declares stands for, or holds. */
static struct address local_address(struct binder *binder, const struct term *term, struct local *local)
{
    const struct variable *variable = local->variable;
    if (!variable)
        bind_fail(binder, term->position, "\"%.*s\" is a label, not a value", TEXT_ARGUMENTS(term->name));
    refuse_reference(binder, term, variable);
    switch (variable->space) {
    case SPACE_REG:
        if (!can_hold_address(variable))
            bind_fail(binder, term->position, "an address register has 32 or 64 bits");
        return (struct address){.base = register_operand(binder, local, 0)};
    case SPACE_SHARED: return shared_address(binder, variable);
    case SPACE_PARAM:
    case SPACE_LOCAL:
        if (local->is_parameter && binder->function->is_kernel)
            return absolute(binder, KERNEL_PARAM_START + variable->offset, SPACE_PARAM);
        return frame_address(binder, frame_offset(binder, local));
    default: return absolute(binder, defined_variable(binder, variable)->address, SPACE_GLOBAL);
    }
}

_Noreturn static void refuse_undeclared(struct binder *binder, const struct term *term)
{
    const char *more = term->name.start[0] == '%' ? ", nor a supported special register" : "";
    if (!term->suffix.length)
        bind_fail(binder, term->position, "\"%.*s\" is not declared%s", TEXT_ARGUMENTS(term->name), more);
    bind_fail(binder, term->position, "\"%.*s.%.*s\" is not declared%s", TEXT_ARGUMENTS(term->name),
              TEXT_ARGUMENTS(term->suffix), more);
}

/* The address of a variable or a function that is declared outside the function. */
static struct address module_address(struct binder *binder, const struct term *term)
{
    const struct symbol *symbol = find_symbol(binder, term);
    if (!symbol)
        refuse_undeclared(binder, term);
    refuse_reference(binder, term, symbol->variable);
    if (symbol->variable && symbol->variable->space == SPACE_SHARED)
        return shared_address(binder, symbol->variable);
    if (!symbol_is_definition(symbol))
        bind_fail_as(binder, FAILURE_UNDEFINED, term->position, "\"%.*s\" is declared, but not defined",
                     TEXT_ARGUMENTS(term->name));
    return absolute(binder, symbol->function ? symbol->function->address : symbol->variable->address, SPACE_GLOBAL);
}

/* The size of the elements of the array that an indexed term names. */
static uint64_t element_bytes(struct binder *binder, const struct term *term, const struct local *local)
{
    const struct variable *variable = local ? local->variable : find_symbol(binder, term)->variable;
    if (!variable || !variable->is_array)
        bind_fail(binder, term->position, "\"%.*s\" is not an array", TEXT_ARGUMENTS(term->name));
    return (uint64_t)type_bytes(variable->type) * variable->vector;
}

/* Adds the operations for `array[register]`, and gives the register that then holds the address. */
static struct operand add_index(struct binder *binder, const struct term *term, struct operand base, uint64_t scale)
{
    struct term named = {.kind = TERM_NAME, .position = term->position, .name = term->index_register};
    const struct variable *declared = find_register(binder, &named);
    if (!declared || !can_hold_address(declared))
        bind_fail(binder, term->position, "an index is a constant, or a register of 32 or 64 bits");
    struct operand index = register_operand(binder, find_local(binder, &named), 0);
    struct operand sum = draft_new_register(binder->draft, TYPE_u64);
    struct operand wide_base = draft_new_register(binder->draft, TYPE_u64);
    emit(binder, "cvt.u64.u32", &wide_base, 1, &base);
    emit(binder, index.slots == 2 ? "mad.lo.u64" : "mad.wide.s32", &sum, 3,
         (struct operand[]){index, constant_operand(binder->builder, scale, index.slots), wide_base});
    return sum;
}

/* The address that a term's name alone gives. */
static struct address named_address(struct binder *binder, const struct term *term, struct local *local)
{
    if (!term->name.length)
        return absolute(binder, 0, SPACE_GENERIC);
    return local ? local_address(binder, term, local) : module_address(binder, term);
}

struct address bind_address(struct binder *binder, const struct term *term)
{
    struct local *local = find_local(binder, term);
    struct address address = named_address(binder, term, local);
    uint64_t scale = term->indexed ? element_bytes(binder, term, local) : 1;
    address.offset += (int64_t)(term->constant.bits * scale);
    if (term->index_register.length)
        address.base = add_index(binder, term, address.base, scale);
    return address;
}

/* Gives each name that a function uses its place: a virtual register, an offset, or an address. */
#include "ptx/compile/compiler.h"

enum { MAX_SHARED_BYTES = 1 << 24 };

static uint32_t *remember(struct arena *arena, struct text_map *map, uint64_t key, size_t value)
{
    uint32_t *kept = arena_copy(arena, &(uint32_t){(uint32_t)value}, sizeof *kept);
    number_map_put(map, arena, key, kept);
    return kept;
}

struct operand constant_operand(struct compiler *compiler, uint64_t bits, unsigned slots)
{
    const uint32_t *slot = number_map_find(&compiler->constant_slots, bits);
    if (!slot) {
        slot = remember(&compiler->scratch, &compiler->constant_slots, bits, 2 * compiler->constants.count);
        *LIST_PUSH(&compiler->scratch, &compiler->constants) = bits;
    }
    return (struct operand){*slot, FILE_CONSTANTS, (uint8_t)slots};
}

struct operand new_register(struct draft *draft, enum ptx_type type)
{
    *LIST_PUSH(&draft->compiler->scratch, &draft->registers) =
        (struct virtual_register){type_slots(type), type == TYPE_pred};
    return (struct operand){(uint32_t)draft->registers.count - 1, FILE_FRAME, type_slots(type)};
}

struct local *find_local(struct draft *draft, const struct term *term)
{
    return term->name.length ? scope_find(draft->instruction->scope, &draft->compiler->scratch, term->name) : NULL;
}

const struct variable *find_register(struct draft *draft, const struct term *term)
{
    const struct local *local = find_local(draft, term);
    return local && local->variable && local->variable->space == SPACE_REG ? local->variable : NULL;
}

struct operand register_operand(struct draft *draft, struct local *local, unsigned component)
{
    if (!local->is_placed) {
        local->is_placed = true;
        local->place = (uint32_t)draft->registers.count;
        for (unsigned i = 0; i < local->variable->vector; i++)
            new_register(draft, local->variable->type);
    }
    return (struct operand){local->place + component, FILE_FRAME, type_slots(local->variable->type)};
}

uint32_t reserve_in_frame(struct draft *draft, uint64_t bytes, uint64_t align)
{
    struct kernel *kernel = draft->compiler->kernel;
    uint64_t offset = round_up(draft->routine->frame_bytes, align);
    if (offset + bytes > MAX_LOCAL_BYTES)
        draft_fail_as(draft, FAILURE_UNSUPPORTED, draft->instruction->position,
                      "the function needs more than %d bytes of local memory", MAX_LOCAL_BYTES);
    draft->routine->frame_bytes = (uint32_t)(offset + bytes);
    kernel->frame_align = (uint32_t)MAX(kernel->frame_align, align);
    return (uint32_t)offset;
}

uint32_t frame_offset(struct draft *draft, struct local *local)
{
    if (local->is_parameter)
        return (uint32_t)local->variable->offset;
    if (!local->is_placed)
        local->place = reserve_in_frame(draft, local->variable->bytes, local->variable->align);
    local->is_placed = true;
    return local->place;
}

static struct address absolute(struct draft *draft, uint64_t address, enum space space)
{
    return (struct address){constant_operand(draft->compiler, 0, 2), (int64_t)address, space};
}

struct address frame_address(struct draft *draft, uint64_t offset)
{
    if (draft->function->is_kernel)
        return absolute(draft, offset, SPACE_LOCAL);
    return (struct address){{SLOT_FRAME_BASE, FILE_FRAME, 1}, (int64_t)offset, SPACE_LOCAL};
}

/* Only the shared variables that a kernel uses take space in it. All unsized ones start where those end. */
static struct address shared_address(struct draft *draft, const struct variable *variable)
{
    struct compiler *compiler = draft->compiler;
    if (variable->is_extern) {
        compiler->dynamic_shared_align = MAX(compiler->dynamic_shared_align, MAX(variable->align, 16));
        return (struct address){{0, FILE_CONSTANTS, 1}, 0, SPACE_SHARED};
    }
    uint64_t key = (uintptr_t)variable;
    const uint32_t *offset = number_map_find(&compiler->shared_offsets, key);
    if (!offset) {
        /* Programs get away with reading an array through wider vectors, since ptxas's layout tends to allow it. */
        uint64_t align = MAX(variable->align, variable->bytes >= 16 ? 16 : 1);
        uint64_t start = round_up(compiler->kernel->static_shared_bytes, align);
        if (start + variable->bytes > MAX_SHARED_BYTES)
            draft_fail(draft, variable->position, "\"%.*s\" is far too large for shared memory",
                       TEXT_ARGUMENTS(variable->name));
        compiler->kernel->static_shared_bytes = (uint32_t)(start + variable->bytes);
        compiler->named_shared_bytes += variable->bytes;
        offset = remember(&compiler->scratch, &compiler->shared_offsets, key, start);
    }
    return absolute(draft, *offset, SPACE_SHARED);
}

/* A global or constant variable that a function declares has its memory from the module. */
static const struct variable *defined_variable(struct draft *draft, const struct variable *declared)
{
    const struct symbol *symbol =
        declared->is_extern ? module_resolve(draft->compiler->module, declared->unit, declared->name) : NULL;
    const struct variable *variable =
        symbol_is_definition(symbol)
            ? symbol->variable
            : number_map_find(&declared->unit->ptx->inner_variables, (uintptr_t)declared->name.start);
    if (!variable)
        draft_fail_as(draft, FAILURE_UNDEFINED, declared->position, "\"%.*s\" is declared, but not defined",
                      TEXT_ARGUMENTS(declared->name));
    return variable;
}

/* A reference to a texture, a sampler or a surface stops only the kernels that use it. */
static void refuse_reference(struct draft *draft, const struct term *term, const struct variable *variable)
{
    if (variable && variable->is_reference)
        draft_fail_as(draft, FAILURE_UNSUPPORTED, term->position,
                      "\"%.*s\" has an unsupported type: CUDA 12 replaced references with objects",
                      TEXT_ARGUMENTS(term->name));
}

static struct address local_address(struct draft *draft, const struct term *term, struct local *local)
{
    const struct variable *variable = local->variable;
    if (!variable)
        draft_fail(draft, term->position, "\"%.*s\" is a label, not a value", TEXT_ARGUMENTS(term->name));
    refuse_reference(draft, term, variable);
    switch (variable->space) {
    case SPACE_REG:
        if (variable->vector > 1 || (type_bits(variable->type) != 32 && type_bits(variable->type) != 64))
            draft_fail(draft, term->position, "an address register has 32 or 64 bits");
        return (struct address){register_operand(draft, local, 0)};
    case SPACE_SHARED: return shared_address(draft, variable);
    case SPACE_PARAM:
    case SPACE_LOCAL:
        if (local->is_parameter && draft->function->is_kernel)
            return absolute(draft, KERNEL_PARAM_START + variable->offset, SPACE_PARAM);
        return frame_address(draft, frame_offset(draft, local));
    default: return absolute(draft, defined_variable(draft, variable)->address, SPACE_GLOBAL);
    }
}

static struct address module_address(struct draft *draft, const struct term *term)
{
    const struct symbol *symbol = module_resolve(draft->compiler->module, draft->function->unit, term->name);
    if (!symbol)
        draft_fail(draft, term->position, "\"%.*s%s%.*s\" is not declared%s", TEXT_ARGUMENTS(term->name),
                   term->suffix.length ? "." : "", (int)term->suffix.length,
                   term->suffix.length ? term->suffix.start : "",
                   term->name.start[0] == '%' ? ", nor a supported special register" : "");
    refuse_reference(draft, term, symbol->variable);
    if (symbol->variable && symbol->variable->space == SPACE_SHARED)
        return shared_address(draft, symbol->variable);
    if (!symbol_is_definition(symbol))
        draft_fail_as(draft, FAILURE_UNDEFINED, term->position, "\"%.*s\" is declared, but not defined",
                      TEXT_ARGUMENTS(term->name));
    return absolute(draft, symbol->function ? symbol->function->address : symbol->variable->address, SPACE_GLOBAL);
}

static uint64_t element_bytes(struct draft *draft, const struct term *term, const struct local *local)
{
    const struct variable *variable =
        local ? local->variable : module_resolve(draft->compiler->module, draft->function->unit, term->name)->variable;
    if (!variable || !variable->is_array)
        draft_fail(draft, term->position, "\"%.*s\" is not an array", TEXT_ARGUMENTS(term->name));
    return (uint64_t)type_bytes(variable->type) * variable->vector;
}

/* The base of `array[register]`. */
static struct operand add_index(struct draft *draft, const struct term *term, struct operand base, uint64_t scale)
{
    struct term named = {TERM_NAME, term->position, term->index_register};
    const struct variable *declared = find_register(draft, &named);
    if (!declared || declared->vector > 1 || (type_bits(declared->type) != 32 && type_bits(declared->type) != 64))
        draft_fail(draft, term->position, "an index is a constant, or a register of 32 or 64 bits");
    struct operand index = register_operand(draft, find_local(draft, &named), 0), sum = new_register(draft, TYPE_u64);
    struct operand wide_base = new_register(draft, TYPE_u64);
    emit(draft, "cvt.u64.u32", &wide_base, 1, &base);
    emit(draft, index.slots == 2 ? "mad.lo.u64" : "mad.wide.s32", &sum, 3,
         (struct operand[]){index, constant_operand(draft->compiler, scale, index.slots), wide_base});
    return sum;
}

struct address bind_address(struct draft *draft, const struct term *term)
{
    struct local *local = find_local(draft, term);
    struct address address = !term->name.length ? absolute(draft, 0, SPACE_GENERIC)
                             : local            ? local_address(draft, term, local)
                                                : module_address(draft, term);
    address.offset += (int64_t)(term->constant.bits * (term->indexed ? element_bytes(draft, term, local) : 1));
    if (term->index_register.length)
        address.base = add_index(draft, term, address.base, element_bytes(draft, term, local));
    return address;
}

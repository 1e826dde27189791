/* Binds calls. Whatever crosses one does so in the frames' local memory, so registers and constants that are passed
 * directly get operations that put them there. */
#include "exec/call.h"
#include "ptx/compile/compiler.h"

#include <stdio.h>

/* call (results), callee, (arguments), prototype; */
struct call_terms {
    const struct term *results, *callee, *arguments, *prototype;
};

static void emit_frame_access(struct draft *draft, bool stores, enum ptx_type type, uint64_t offset,
                              struct operand value)
{
    char opcode[32];
    snprintf(opcode, sizeof opcode, "%s.param.b%u", stores ? "st" : "ld", 8 * type_bytes(type));
    struct address address = frame_address(draft, offset);
    struct op *op = emit(draft, opcode, stores ? NULL : &value, 1 + stores, (struct operand[]){address.base, value});
    op->offset = address.offset;
    apply_guard(draft, op);
}

void bind_register_parameters(struct draft *draft, bool results)
{
    const struct signature *signature = &draft->function->signature;
    const variable_list *list = results ? &signature->results : &signature->parameters;
    FOR_EACH_ITEM(item, list) {
        const struct variable *parameter = *item;
        if (parameter->space != SPACE_REG)
            continue;
        if (draft->function->is_kernel)
            draft_fail(draft, parameter->position, "a kernel's parameters must be .param");
        struct local *local = scope_find(draft->body.parameters, &draft->compiler->scratch, parameter->name);
        for (unsigned i = 0; i < parameter->vector; i++)
            emit_frame_access(draft, results, parameter->type,
                              parameter->offset + (uint64_t)i * type_bytes(parameter->type),
                              register_operand(draft, local, i));
    }
}

static struct call_terms split_terms(struct draft *draft)
{
    static const struct term none = {.kind = TERM_LIST};
    const struct instruction *instruction = draft->instruction;
    const struct term *terms = instruction->terms.items;
    size_t next = 0, count = instruction->terms.count;
    struct call_terms call;
    call.results = next < count && terms[next].kind == TERM_LIST ? &terms[next++] : &none;
    call.callee = next < count && terms[next].kind == TERM_NAME ? &terms[next++] : NULL;
    call.arguments = next < count && terms[next].kind == TERM_LIST ? &terms[next++] : &none;
    call.prototype = next < count && terms[next].kind == TERM_NAME ? &terms[next++] : NULL;
    if (!call.callee || next < count)
        draft_fail(draft, instruction->position, "expected call (results), function, (arguments)");
    return call;
}

static const struct function *find_function(struct draft *draft, const struct term *term)
{
    const struct symbol *symbol = module_resolve(draft->compiler->module, draft->function->unit, term->name);
    if (!symbol || !symbol->function || symbol->function->is_kernel)
        draft_fail(draft, term->position, "\"%.*s\" is not a device function", TEXT_ARGUMENTS(term->name));
    return symbol->function;
}

/* Whether NVIDIA's driver or device runtime might define it. */
static bool is_drivers_name(struct text name)
{
    return memmem(name.start, name.length, "cuda", 4) || memmem(name.start, name.length, "cnp", 3);
}

static const struct signature *bind_direct(struct draft *draft, const struct term *term, struct call_site *site)
{
    const struct function *callee = find_function(draft, term);
    if (callee->body)
        site->callee = compiler_need_routine(draft->compiler, callee);
    else
        site->system = system_function_named(callee->name);
    if (!site->callee && (!site->system || site->system->parameter_count != callee->signature.parameters.count))
        draft_fail_as(draft, is_drivers_name(callee->name) ? FAILURE_UNSUPPORTED : FAILURE_UNDEFINED, term->position,
                      "unsupported call to \"%.*s\", which the module does not define", TEXT_ARGUMENTS(term->name));
    return &callee->signature;
}

/* A pointer may come from any kernel of the module, so every function that fits the call is compiled. */
static const struct signature *bind_indirect(struct draft *draft, const struct call_terms *call)
{
    const struct local *local = call->prototype ? find_local(draft, call->prototype) : NULL;
    const struct signature *signature = NULL;
    if (local && local->kind == LOCAL_PROTOTYPE)
        signature = &local->prototype;
    else if (local && local->kind == LOCAL_TARGETS && local->targets.items.count)
        signature = &find_function(draft, &local->targets.items.items[0])->signature;
    else
        draft_fail(draft, call->callee->position, "a call through a register needs a .callprototype or .calltargets");
    uint64_t kind = signature->bytes << 32 | signature->parameters.count;
    if (draft->compiler->only_binds || number_map_find(&draft->compiler->indirect_calls, kind))
        return signature;
    number_map_put(&draft->compiler->indirect_calls, &draft->compiler->scratch, kind, draft);
    FOR_EACH_ITEM(function, &draft->compiler->module->functions)
        if (!(*function)->is_kernel && (*function)->signature.bytes == signature->bytes &&
            (*function)->signature.parameters.count == signature->parameters.count)
            compiler_need_routine(draft->compiler, *function);
    return signature;
}

static struct local *passed_variable(struct draft *draft, const struct term *term)
{
    struct local *local = term->kind == TERM_NAME ? find_local(draft, term) : NULL;
    bool in_frame = local && local->variable && local->variable->space == SPACE_PARAM &&
                    !(local->is_parameter && draft->function->is_kernel);
    return in_frame ? local : NULL;
}

static struct transfer plan_transfer(struct draft *draft, const struct term *term, const struct variable *formal)
{
    struct local *passed = passed_variable(draft, term);
    if (!passed && formal->is_array)
        draft_fail(draft, term->position, "an array must be passed in a .param variable");
    if (passed && formal->is_unsized && passed->variable->bytes > formal->bytes)
        draft_fail_as(draft, FAILURE_UNSUPPORTED, term->position, "a variadic function takes at most %u more bytes",
                      (unsigned)formal->bytes);
    return (struct transfer){passed ? frame_offset(draft, passed) : reserve_in_frame(draft, formal->bytes, 16),
                             (uint32_t)formal->offset,
                             (uint32_t)(passed ? MIN(formal->bytes, passed->variable->bytes) : formal->bytes)};
}

static void move_registers(struct draft *draft, const struct term *term, const struct variable *formal, uint32_t offset,
                           bool is_argument)
{
    for (unsigned i = 0; !passed_variable(draft, term) && i < formal->vector; i++)
        emit_frame_access(draft, is_argument, formal->type, offset + i * type_bytes(formal->type),
                          (is_argument ? bind_input : bind_output)(draft, term, formal->type, i));
}

void bind_call(struct draft *draft, const struct form *form)
{
    struct arena *arena = &draft->compiler->kernel->arena;
    struct call_terms call = split_terms(draft);
    struct call_site *site = ARENA_NEW(arena, struct call_site, 1);
    bool indirect = find_register(draft, call.callee);
    const struct signature *signature = indirect ? bind_indirect(draft, &call) : bind_direct(draft, call.callee, site);
    size_t given = call.arguments->items.count, wanted = signature->parameters.count;
    bool omits_rest = given + 1 == wanted && signature->parameters.items[given]->is_unsized;
    if ((given != wanted && !omits_rest) || call.results->items.count != signature->results.count)
        draft_fail(draft, call.callee->position, "the function takes %zu arguments and gives %zu results",
                   signature->parameters.count, signature->results.count);
    site->caller = draft->routine;
    site->signature_bytes = (uint32_t)signature->bytes;

    for (size_t i = 0; i < given; i++) {
        const struct term *term = &call.arguments->items.items[i];
        struct transfer transfer = plan_transfer(draft, term, signature->parameters.items[i]);
        *LIST_PUSH(arena, &site->arguments) = transfer;
        move_registers(draft, term, signature->parameters.items[i], transfer.caller_offset, true);
    }
    struct operand pointer = indirect ? bind_input(draft, call.callee, TYPE_u64, 0) : (struct operand){0};
    struct op *op = emit_instruction(draft, form, 0, NULL, indirect, &pointer);
    op->detail = site;
    op->acts_outside_sm = site->system != NULL;
    for (size_t i = 0; i < signature->results.count; i++) {
        const struct term *term = &call.results->items.items[i];
        struct transfer transfer = plan_transfer(draft, term, signature->results.items[i]);
        *LIST_PUSH(arena, &site->results) = transfer;
        move_registers(draft, term, signature->results.items[i], transfer.caller_offset, false);
    }
}

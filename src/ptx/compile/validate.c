/* Finds the errors for which a card refuses a whole module, and the kernels that a substitute's PTX has left empty. */
#include "ptx/validate.h"

#include "ptx/lower/lower.h"

#include <stdlib.h>

struct validator {
    const struct module *module;
    struct compile_target target;
    struct error *error;
    bool *is_listed;                /* by function index */
    const struct function **listed; /* in the order in which they are checked */
    size_t count;
};

static void list_function(struct validator *validator, const struct function *function)
{
    if (validator->is_listed[function->index])
        return;
    validator->is_listed[function->index] = true;
    validator->listed[validator->count++] = function;
}

static bool try_bind(struct compiler *compiler, const struct function *function, struct error *error)
{
    struct escape escape = {.error = error};
    bool is_bound = false;
    compiler->scratch.escape = compiler->kernel->arena.escape = &escape;
    if (!setjmp(escape.target)) {
        compiler_begin(compiler, function);
        bind_function(compiler->drafts.items[0]);
        is_bound = true;
    }
    compiler->scratch.escape = compiler->kernel->arena.escape = NULL;
    return is_bound;
}

/* Decodes one function, and lists those that it calls. */
static bool function_is_valid(struct validator *validator, const struct function *function, bool needs_definitions)
{
    struct kernel kernel = {.module = validator->module, .function = function};
    struct compiler compiler = {
        .kernel = &kernel, .module = validator->module, .target = validator->target, .only_binds = true};
    bool is_bound = try_bind(&compiler, function, validator->error);
    FOR_EACH_ITEM(draft, &compiler.drafts)
        list_function(validator, (*draft)->function);
    arena_free(&compiler.scratch);
    arena_free(&kernel.arena);
    if (is_bound || compiler.failure == FAILURE_UNSUPPORTED)
        return true;
    return compiler.failure == FAILURE_UNDEFINED && !needs_definitions;
}

/* A linker drops the functions that no kernel reaches, so those come last, and may use what is not defined. */
static bool functions_are_valid(struct validator *validator, bool is_partial)
{
    size_t checked = 0;
    FOR_EACH_ITEM(function, &validator->module->functions)
        if ((*function)->is_kernel)
            list_function(validator, *function);
    while (checked < validator->count)
        if (!function_is_valid(validator, validator->listed[checked++], !is_partial))
            return false;
    FOR_EACH_ITEM(function, &validator->module->functions)
        list_function(validator, *function);
    while (checked < validator->count)
        if (!function_is_valid(validator, validator->listed[checked++], false))
            return false;
    return true;
}

bool module_validate(const struct module *module, struct compile_target target, bool is_partial, struct error *error)
{
    if (module->twice_defined.length)
        return error_set(error, "\"%.*s\" is defined in two of the linked files",
                         TEXT_ARGUMENTS(module->twice_defined));
    size_t room = module->functions.count + 1;
    struct validator validator = {.module = module,
                                  .target = target,
                                  .error = error,
                                  .is_listed = calloc(room, sizeof(bool)),
                                  .listed = calloc(room, sizeof(const struct function *))};
    bool is_valid = validator.is_listed && validator.listed ? functions_are_valid(&validator, is_partial)
                                                            : error_set(error, "out of memory");
    free(validator.is_listed);
    free(validator.listed);
    return is_valid;
}

/* Whether nothing outside its thread could tell that an operation has run. A loop can at least take time. */
static bool leaves_no_trace(const struct kernel *kernel, const struct op *op)
{
    switch (op->flow) {
    case FLOW_BRANCH: return &kernel->ops.items[op->target] > op;
    case FLOW_CALL: return ((const struct call_site *)op->detail)->callee != NULL;
    case FLOW_RETURN:
    case FLOW_EXIT: return true;
    case FLOW_NEXT: break;
    default: return false;
    }
    if (is_plain_access(op))
        return is_named(op, "ld") || op->space == SPACE_PARAM || op->space == SPACE_LOCAL;
    /* Lowering leaves a pmevent where it has emptied a block. */
    return is_pure(op) || is_named(op, "pmevent");
}

bool kernel_validate(const struct kernel *kernel, struct error *error)
{
    const struct function *function = kernel->function;
    if (!function->works_in_other_cubin)
        return true;
    FOR_EACH_ITEM(op, &kernel->ops)
        if (!leaves_no_trace(kernel, op))
            return true;
    unsigned target = function->unit->other_cubin_target;
    return error_set(error,
                     "it is empty in the PTX for %.*s, but not in the machine code for sm_%u; rebuild it with "
                     "-lineinfo, or with PTX for compute_%u",
                     TEXT_ARGUMENTS(function->unit->target_name), target, target);
}

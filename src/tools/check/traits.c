/* Sorts a kernel's operations by what they mean to the checker. */
#include "exec/call.h"
#include "ptx/isa/form.h"
#include "tools/check/state.h"

static bool is_called(const struct op *op, const char *start)
{
    return strncmp(op->form->syntax, start, strlen(start)) == 0;
}

static enum role role_of(const struct op *op)
{
    if (op->flow != FLOW_NEXT)
        return ROLE_FLOW;
    switch (op->form->timing) {
    case TIMING_TEXTURE: return op->form->describe ? ROLE_ACCESSES : ROLE_COMPUTES;
    case TIMING_LOAD: return ROLE_ACCESSES;
    case TIMING_STORE:
    case TIMING_ATOMIC: return is_called(op, "st.async") || is_called(op, "red.async") ? ROLE_COPIES : ROLE_ACCESSES;
    case TIMING_ASYNC_COPY:
    case TIMING_BULK_COPY: return ROLE_COPIES;
    case TIMING_ASYNC_COMMIT: return ROLE_COMMITS_COPIES;
    case TIMING_ASYNC_WAIT: return is_called(op, "cp.async.mbarrier") ? ROLE_ACCESSES : ROLE_AWAITS_COPIES;
    case TIMING_ASYNC_TENSOR: return ROLE_PRODUCT;
    case TIMING_TENSOR_WAIT: return ROLE_AWAITS_PRODUCTS;
    case TIMING_SHUFFLE:
    case TIMING_VOTE: return op->in_count && !is_called(op, "movmatrix") ? ROLE_COLLECTIVE : ROLE_COMPUTES;
    case TIMING_BARRIER: return is_called(op, "barrier.cluster") ? ROLE_FENCE : ROLE_BARRIER;
    case TIMING_CLUSTER_WAIT:
    case TIMING_FENCE: return ROLE_FENCE;
    default: return ROLE_COMPUTES;
    }
}

static bool loads_pointers(const struct op *op)
{
    for (unsigned i = 0; op->notes && i < MOST_LOADED_POINTERS; i++)
        if (op->notes->loaded[i] && op->notes->loaded[i]->number)
            return true;
    return false;
}

static struct checked_op traits_of(const struct op *op)
{
    enum timing_class timing = op->form->timing;
    struct checked_op traits = {.role = role_of(op),
                                .reads = timing != TIMING_STORE,
                                .writes = timing != TIMING_LOAD && timing != TIMING_TEXTURE,
                                .is_bulk = is_called(op, "cp.async.bulk"),
                                .is_mbarrier = is_called(op, "mbarrier") || is_called(op, "cp.async.mbarrier"),
                                .is_of_warp = op->form->flags & MOVES_MATRICES || is_called(op, "wmma"),
                                .is_volatile = op_has(op, MOD_volatile),
                                .loads_pointers = loads_pointers(op)};
    if (traits.role == ROLE_COPIES) {
        /* The arrival that ends st.async releases what its thread has done before. */
        traits.releases = timing == TIMING_STORE || timing == TIMING_ATOMIC;
        return traits;
    }
    traits.is_strong = op->may_poll || op_has(op, MOD_release) || timing == TIMING_ATOMIC || traits.is_mbarrier;
    traits.releases = op_has(op, MOD_release) || op_has(op, MOD_acq_rel) || (traits.is_mbarrier && traits.writes);
    traits.reads_data = traits.is_volatile && timing == TIMING_LOAD && !op_is_signal(op);
    return traits;
}

/* The device runtime stores its answers through pointers, and debugging code copies the padding of structures. */
static bool hides_local_writes(const struct op *op)
{
    const struct system_function *system =
        op->flow == FLOW_CALL ? ((const struct call_site *)op->detail)->system : NULL;
    return op->unit->is_for_debugging || (system && runtime_function_named(text_of(system->name)));
}

bool describe_ops(struct checked_grid *grid)
{
    const struct op *ops = grid->launch->kernel->ops.items;
    size_t count = grid->launch->kernel->ops.count;
    uint32_t *barriers_before = calloc(count + 1, sizeof *barriers_before);
    if (!barriers_before)
        return false;
    grid->follows_local_arrays = true;
    for (size_t i = 0; i < count; i++) {
        grid->ops[i] = traits_of(&ops[i]);
        grid->follows_local_arrays &= !hides_local_writes(&ops[i]);
        grid->polls_global_memory |= ops[i].form->timing == TIMING_LOAD && ops[i].space != SPACE_SHARED &&
                                     !grid->ops[i].is_mbarrier && op_is_signal(&ops[i]);
        barriers_before[i + 1] = barriers_before[i] + (grid->ops[i].role == ROLE_BARRIER || ops[i].flow == FLOW_CALL);
    }
    for (size_t i = 0; i < count; i++)
        grid->ops[i].encloses_barrier = ops[i].flow == FLOW_BRANCH && ops[i].guard != GUARD_NONE &&
                                        ops[i].join != NO_JOIN &&
                                        barriers_before[ops[i].join] > barriers_before[MIN(i, ops[i].target)];
    free(barriers_before);
    return true;
}

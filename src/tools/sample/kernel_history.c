#include "tools/sample/kernel_history.h"

#include "exec/calls/call.h"
#include "tools/sample/data_dependence.h"

/* One set of buffers that a kernel has been launched with. */
struct buffer_use {
    uint64_t hash;
    uint64_t latest; /* the number of the launch */
};

/* Whether an operation makes its kernel's time impossible to project. The functional engine's clock is nominal, and the
 * time of a kernel that launches others is mostly theirs. */
static bool prevents_projection(const struct op *op)
{
    if (op->opcode != OP_call)
        return op->opcode == OP_read_clock || op->opcode == OP_sleep;
    const struct call_site *site = op->detail;
    return site->system && runtime_function_named(text_of(site->system->name));
}

/* Whether an operation is one with which a warp waits for a flag, a lock or an mbarrier. */
static bool may_wait_with(const struct op *op, bool depends_on_data)
{
    if (op_has_effect(op, EFFECT_ON_MBARRIER) || op->timing == TIMING_BULK_COPY)
        return true;
    bool is_within_cta = op->space == SPACE_SHARED && !op->reaches_cluster;
    if (!depends_on_data || !op->may_spin || is_within_cta)
        return false;
    if (op->timing == TIMING_ATOMIC)
        return op_has(op, MOD_cas) || op_has(op, MOD_exch);
    return op->timing == TIMING_LOAD && op->may_poll;
}

struct kernel_history *kernel_history_create(struct arena *arena, const struct kernel *kernel)
{
    struct kernel_history *history = ARENA_NEW(arena, struct kernel_history, 1);
    history->depends_on_data = kernel_depends_on_data(kernel);
    FOR_EACH_ITEM(op, &kernel->ops) {
        history->is_always_timed |= prevents_projection(op);
        history->waits_by_spinning |= may_wait_with(op, history->depends_on_data);
        history->reads_atomics |= op->timing == TIMING_ATOMIC && op->space != SPACE_SHARED && op->out_count;
    }
    return history;
}

/* A hash as the key of a map, which keeps the pointer. */
static struct text key_of(const uint64_t *hash)
{
    return (struct text){.start = (const char *)hash, .length = sizeof *hash};
}

uint64_t kernel_history_note_buffers(struct kernel_history *history, struct arena *arena,
                                     struct launch_arguments arguments, uint64_t number)
{
    uint64_t hash = hash_of_pointers(arguments);
    struct buffer_use *use = text_map_find(&history->buffer_uses, key_of(&hash));
    if (!use) {
        use = ARENA_NEW(arena, struct buffer_use, 1);
        use->hash = hash;
        text_map_put(&history->buffer_uses, arena, key_of(&use->hash), use);
    }
    uint64_t latest = use->latest;
    use->latest = number;
    return latest;
}

/* Continues a hash over some bytes. */
static uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size; done += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + done, MIN(size - done, sizeof word));
        hash = scramble(hash + word + 1);
    }
    return hash;
}

struct repeated_launch *kernel_history_find_repetitions(struct kernel_history *history, struct arena *arena,
                                                        const struct launch_command *shape, struct text arguments)
{
    if (history->depends_on_data)
        return NULL;
    uint64_t hash = hash_bytes(0, arguments.start, arguments.length);
    hash = hash_bytes(hash, &shape->grid, sizeof shape->grid);
    hash = hash_bytes(hash, &shape->block, sizeof shape->block);
    hash = hash_bytes(hash, &shape->dynamic_shared_bytes, sizeof shape->dynamic_shared_bytes);
    struct repeated_launch *repeated = text_map_find(&history->repeated_launches, key_of(&hash));
    if (repeated)
        return repeated;
    repeated = ARENA_NEW(arena, struct repeated_launch, 1);
    repeated->hash = hash;
    text_map_put(&history->repeated_launches, arena, key_of(&repeated->hash), repeated);
    return repeated;
}

#include "jit/emit/core/checks.h"

#include "jit/emit/core/values.h"

const struct exit *keep_exit(struct emitter *e, struct exit exit)
{
    return arena_copy(e->lasting, &exit, sizeof exit);
}

void assemble_exit(struct emitter *e, const struct exit *exit)
{
    ASSEMBLE(&e->assembler, MOV, x86_register(RAX, 8), x86_number((intptr_t)exit));
    assemble_jump(&e->assembler, X86(JMP), e->leave);
}

x86_label label_of_exit(struct emitter *e, const struct exit *exit)
{
    enum section section = e->assembler.section;
    x86_label label = assembler_new_label(&e->assembler);
    e->assembler.section = SECTION_EXITS;
    assembler_place_label(&e->assembler, label);
    assemble_exit(e, exit);
    e->assembler.section = section;
    return label;
}

void set_restart_point(struct emitter *e, uint32_t op, scalar_list scalars)
{
    e->restart = (struct exit){.kind = EXIT_BEFORE_OP, .op = op, .scalars = scalars, .failed_access = NO_OP};
    e->bail_out = 0;
    e->has_effects = false;
}

void allow_checks(struct emitter *e)
{
    if (!e->has_effects)
        return;
    save_values(e);
    set_restart_point(e, op_number(e), list_scalars(e));
    e->restart.overcounted = e->op->counted;
}

static void check_for(struct emitter *e, struct condition holds, uint32_t access)
{
    if (e->lane) {
        sequence_jump_unless(&e->sequence, holds, e->all_at_once);
        return;
    }
    if (!e->bail_out || e->restart.failed_access != access) {
        e->restart.failed_access = access;
        e->bail_out = label_of_exit(e, keep_exit(e, e->restart));
    }
    sequence_jump_unless(&e->sequence, holds, e->bail_out);
}

void check(struct emitter *e, struct condition holds)
{
    check_for(e, holds, NO_OP);
}

void check_access(struct emitter *e, struct condition holds)
{
    check_for(e, holds, op_number(e));
}

void count_instructions(struct emitter *e)
{
    struct sequence *sequence = &e->sequence;
    uint64_t counted = e->op->counted;
    if (!counted)
        return;
    host_value threads = scalar_number(sequence, counted * WARP_SIZE);
    if (e->version == VERSION_MASKED)
        threads = scalar_binary(sequence, X86(IMUL), 8, scalar_of_bits(sequence, X86(POPCNT), e->active),
                                scalar_number(sequence, counted));
    scalar_update(sequence, X86(ADD), WARP_AT(warp_instructions), sizeof(uint64_t), scalar_number(sequence, counted));
    scalar_update(sequence, X86(ADD), WARP_AT(thread_instructions), sizeof(uint64_t), threads);
    e->restart.overcounted += e->op->counted;
    e->bail_out = 0;
}

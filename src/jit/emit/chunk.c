#include "jit/emit/chunk.h"

#include "jit/emit/block.h"
#include "jit/emit/core/checks.h"
#include "jit/emit/turns.h"

static void begin_code(struct emitter *e)
{
    e->assembler = (struct assembler){.arena = &e->scratch, .section = SECTION_EXITS};
    e->leave = assembler_new_label(&e->assembler);
    assembler_place_label(&e->assembler, e->leave);
    assemble_way_out(&e->assembler);
    e->assembler.section = SECTION_HOT;
}

static void emit_chunk(struct emitter *e, struct compiled_code *code)
{
    struct plan_block *blocks = &e->plan->blocks.items[e->chunk->first_block];
    uint32_t count = e->chunk->end_block - e->chunk->first_block;
    begin_code(e);
    e->at_fault = label_of_exit(e, keep_exit(e, (struct exit){.kind = EXIT_AT_FAULT}));
    e->sequence.assembler = &e->assembler;
    e->registers.spill_area = (struct spill_area){
        .base = CONTEXT_REGISTER, .start = offsetof(struct code_context, spills), .bytes = SPILL_BYTES};
    e->values = ARENA_NEW(&e->scratch, struct value, e->plan->kernel->most_frame_slots);
    e->places = ARENA_NEW(&e->scratch, struct host_address, e->plan->site_count);
    e->entries = ARENA_NEW(&e->scratch, x86_label, (size_t)count * VERSIONS);
    for (size_t i = 0; i < (size_t)count * VERSIONS; i++)
        e->entries[i] = assembler_new_label(&e->assembler);

    for (e->version = 0; e->version < VERSIONS; e->version++)
        for (e->block = blocks; e->block < blocks + count; e->block++)
            emit_block(e);
    code->executable = assembler_finish(&e->assembler);
    for (e->version = 0; e->version < VERSIONS; e->version++)
        for (struct plan_block *block = blocks; block < blocks + count; block++) {
            const void *entry = assembler_address(&e->assembler, code->executable, entry_label(e, block));
            atomic_store_explicit(&block->entries[e->version], entry, memory_order_release);
        }
}

static void emit_stubs(struct emitter *e, struct compiled_code *code)
{
    struct assembler *assembler = &e->assembler;
    struct plan *plan = (struct plan *)e->plan;
    begin_code(e);
    x86_label no_code = label_of_exit(e, keep_exit(e, (struct exit){.kind = EXIT_AT_BLOCK}));
    x86_label run = assembler_new_label(assembler);
    assembler_place_label(assembler, run);
    assemble_way_in(assembler);
    x86_label give_up = assembler_new_label(assembler);
    assembler_place_label(assembler, give_up);
    ASSEMBLE(assembler, MOV, x86_register(RAX, 8), CONTEXT_FIELD(exit));
    assemble_jump(assembler, X86(JMP), e->leave);

    code->executable = assembler_finish(assembler);
    plan->run = (code_runner *)assembler_address(assembler, code->executable, run);
    plan->no_code = assembler_address(assembler, code->executable, no_code);
    plan->give_up = assembler_address(assembler, code->executable, give_up);
    FOR_EACH_ITEM(block, &plan->blocks)
        for (enum version version = 0; version < VERSIONS; version++)
            block->entries[version] = plan->no_code;
}

typedef void code_writer(struct emitter *e, struct compiled_code *code);

static bool try_to_write(code_writer *write, struct emitter *e, struct compiled_code *code, struct error *error)
{
    struct escape escape = {.error = error};
    if (setjmp(escape.target))
        return false;
    e->scratch.escape = &escape;
    e->lasting->escape = &escape;
    write(e, code);
    return true;
}

static bool write_code(code_writer *write, struct emitter *e, struct compiled_code *code, struct error *error)
{
    e->lasting = &code->arena;
    bool is_written = try_to_write(write, e, code, error);
    code->arena.escape = NULL;
    arena_free(&e->scratch);
    return is_written;
}

bool compile_stubs(struct plan *plan, struct compiled_code *code, struct error *error)
{
    return write_code(emit_stubs, &(struct emitter){.plan = plan}, code, error);
}

bool compile_chunk(const struct plan *plan, const struct chunk *chunk, struct compiled_code *code, struct error *error)
{
    return write_code(emit_chunk, &(struct emitter){.plan = plan, .chunk = chunk}, code, error);
}

void compiled_code_free(struct compiled_code *code)
{
    executable_free(code->executable);
    arena_free(&code->arena);
}

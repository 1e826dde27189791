/* The flow graph and liveness, on operations that no front end has made, against the textbook's definitions. */
#include "ir/analysis/liveness.h"
#include "support/test.h"

enum { OPS = 24, REGISTERS = 6, ROUNDS = 300 };

struct program {
    struct arena arena;
    struct op ops[OPS];
    struct operand operands[OPS][3];
};

static void free_program(void *program)
{
    arena_free(&((struct program *)program)->arena);
}

/* Moves and branches, of which some have guards, and last a return. */
static struct program *random_program(void)
{
    struct program *program = test_alloc(sizeof *program);
    *program = (struct program){0};
    test_defer(free_program, program);
    for (unsigned index = 0; index < OPS; index++) {
        struct op *op = &program->ops[index];
        for (unsigned i = 0; i < 3; i++)
            program->operands[index][i] = (struct operand){.index = (uint32_t)(test_random() % REGISTERS), .slots = 1};
        bool is_last = index + 1 == OPS;
        bool is_move = !is_last && test_random() % 4;
        op->opcode = is_last ? OP_return : OP_branch;
        if (is_move)
            op->opcode = OP_move;
        op->out_count = op->in_count = is_move;
        op->out = program->operands[index];
        op->in = op->out + op->out_count;
        op_complete(op);
        op->guard = !is_last && test_random() % 2 ? GUARD_IF : GUARD_NONE;
        op->target = (uint32_t)(test_random() % OPS);
    }
    return program;
}

static bool live_after(const struct op *ops, uint32_t index, uint32_t id, uint32_t *seen);

/* Whether some path from just before an operation reads a register before it overwrites it. */
static bool live_before(const struct op *ops, uint32_t index, uint32_t id, uint32_t *seen)
{
    const struct op *op = &ops[index];
    if (*seen & bit_at(index))
        return false;
    *seen |= (uint32_t)bit_at(index);
    for (unsigned i = 0; i < op_read_count(op); i++)
        if (op->in[i].index == id)
            return true;
    if (op->out_count && op->out[0].index == id && op->guard == GUARD_NONE)
        return false;
    return live_after(ops, index, id, seen);
}

static bool live_after(const struct op *ops, uint32_t index, uint32_t id, uint32_t *seen)
{
    const struct op *op = &ops[index];
    if (op->opcode == OP_branch && live_before(ops, op->target, id, seen))
        return true;
    bool goes_on = op->opcode == OP_move || op->guard != GUARD_NONE;
    return goes_on && live_before(ops, index + 1, id, seen);
}

static void check_liveness(struct program *program, const struct block_limits *limits)
{
    static const uint8_t weights[REGISTERS] = {1, 2, 4, 8, 16, 32};
    const struct op *ops = program->ops;
    const struct flow_graph *graph = flow_graph_build(&program->arena, ops, OPS, limits);
    struct liveness_options options = {.register_count = REGISTERS, .weights = weights, .keeps_sets = true};
    const struct liveness *liveness = liveness_find(&program->arena, graph, options);
    struct register_pressure pressure = liveness_pressure(&program->arena, liveness);
    bool **is_dead = liveness_dead_operands(&program->arena, liveness);
    uint32_t most = 0;
    for (uint32_t index = 0; index < OPS; index++) {
        /* With those weights, the pressure is the set itself. */
        uint32_t before = 0, after = 0;
        for (uint32_t id = 0; id < REGISTERS; id++) {
            before |= (uint32_t)live_before(ops, index, id, &(uint32_t){0}) << id;
            after |= (uint32_t)live_after(ops, index, id, &(uint32_t){0}) << id;
        }
        most = MAX(most, MAX(before, after));
        if (flow_graph_starts_block(graph, index)) {
            CHECK_EQ(liveness->blocks[graph->block_of[index]].live_in[0], before);
            CHECK_EQ(pressure.at_block_start[graph->block_of[index]], before);
        }
        for (unsigned i = 0; i < ops[index].out_count + op_read_count(&ops[index]); i++)
            CHECK_EQ(is_dead[index][i], !(after & bit_at(ops[index].out[i].index)));
        FOR_EACH_BIT(id, before)
            CHECK_BETWEEN(2 * index, liveness->ranges[id].first_point, liveness->ranges[id].last_point);
    }
    CHECK_EQ(pressure.most, most);
}

TEST(liveness, a_register_is_live_where_some_path_reads_it_before_overwriting_it)
{
    for (int round = 0; round < ROUNDS; round++) {
        test_case("round %d", round);
        struct program *program = random_program();
        check_liveness(program, NULL);
        check_liveness(program, &(struct block_limits){.longest = 2});
    }
}

TEST(flow_graph, a_block_lies_in_a_loop_for_each_backward_branch_that_spans_it)
{
    for (int round = 0; round < ROUNDS; round++) {
        test_case("round %d", round);
        struct program *program = random_program();
        const struct op *ops = program->ops;
        const struct flow_graph *graph = flow_graph_build(&program->arena, ops, OPS, NULL);
        for (uint32_t index = 0; index < OPS; index++) {
            uint32_t spanning = 0, leading_here = 0;
            for (uint32_t branch = 0; branch < OPS; branch++) {
                bool is_branch = ops[branch].opcode == OP_branch;
                spanning += is_branch && ops[branch].target <= index && index <= branch;
                leading_here += is_branch && ops[branch].target == index;
            }
            CHECK_EQ(graph->blocks[graph->block_of[index]].loop_depth, spanning);
            CHECK_EQ(flow_graph_branches_to(graph, index), leading_here);
            CHECK_EQ(flow_graph_starts_block(graph, index), !index || leading_here || ops[index - 1].opcode != OP_move);
        }
    }
}

#include "ir/analysis/worklist.h"

static void worklist_add(struct worklist *list, uint32_t index)
{
    if (list->is_waiting[index])
        return;
    list->is_waiting[index] = true;
    list->stack[list->count++] = index;
}

struct worklist worklist_create(struct arena *arena, const struct op *ops, uint32_t op_count, uint32_t register_count,
                                enum direction direction)
{
    bool is_forward = direction == DIRECTION_FORWARD;
    struct worklist list = {.stack = ARENA_NEW(arena, uint32_t, op_count),
                            .is_waiting = ARENA_NEW(arena, bool, op_count),
                            .dependents = arena_array(arena, register_count, sizeof *list.dependents)};
    for (uint32_t index = 0; index < op_count; index++) {
        const struct operand *operands = is_forward ? ops[index].in : ops[index].out;
        unsigned count = is_forward ? ops[index].in_count : ops[index].out_count;
        for (unsigned i = 0; i < count; i++)
            if (operands[i].file == FILE_FRAME)
                *LIST_PUSH(arena, &list.dependents[operands[i].index]) = index;
        worklist_add(&list, is_forward ? op_count - 1 - index : index);
    }
    return list;
}

bool worklist_take(struct worklist *list, uint32_t *index)
{
    if (!list->count)
        return false;
    *index = list->stack[--list->count];
    list->is_waiting[*index] = false;
    return true;
}

void worklist_note_change(struct worklist *list, uint32_t id)
{
    FOR_EACH_ITEM(index, &list->dependents[id])
        worklist_add(list, *index);
}

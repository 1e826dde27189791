#include "jit/x86/schedule.h"

/* Whether an entry is there only for its value. */
static bool may_be_dropped(enum action action)
{
    return action == ACTION_COMPUTE || action == ACTION_COMPARE || action == ACTION_BROADCAST;
}

static bool becomes_code(enum action action)
{
    return action != ACTION_NONE && action != ACTION_PINNED && action != ACTION_NUMBER && action != ACTION_CONSTANT &&
           action != ACTION_STORED && action != ACTION_DEMAND;
}

/* Whether deferred loads must come before an entry: it may write their memory, or begins code that may not run. */
static bool ends_deferral(enum action action)
{
    return action == ACTION_EFFECT || action == ACTION_CALL || action == ACTION_IF || action == ACTION_EACH_BIT;
}

static void mark_needed_values(struct schedule *schedule, const struct sequence *sequence)
{
    for (host_value entry = (host_value)sequence->entries.count; entry-- > 0;) {
        const struct host_instruction *instruction = sequence_source(sequence, entry);
        struct scheduled_value *own = &schedule->values.items[entry];
        own->is_needed |= !may_be_dropped(instruction->action);
        if (instruction->action == ACTION_DEMAND)
            schedule->values.items[instruction->number].is_needed = true;
        own->is_placed = !becomes_code(instruction->action);
        for (unsigned input = 0; own->is_needed && input < MOST_INPUTS; input++)
            schedule->values.items[instruction_input(instruction, input)].is_needed = true;
    }
}

/* Makes an entry the next step, after any of its inputs that are still deferred. */
static void place(struct schedule *schedule, const struct sequence *sequence, host_value entry)
{
    for (unsigned input = 0; input < MOST_INPUTS; input++) {
        host_value value = instruction_input(sequence_source(sequence, entry), input);
        if (!schedule->values.items[value].is_placed)
            place(schedule, sequence, value);
    }
    schedule->values.items[entry].is_placed = true;
    LIST_PUSH(sequence->assembler->arena, &schedule->steps)->entry = entry;
}

/* Marks a value as demanded, with all that it needs. */
static void demand(struct schedule *schedule, const struct sequence *sequence, host_value entry)
{
    struct scheduled_value *own = &schedule->values.items[entry];
    if (own->is_placed || own->is_demanded)
        return;
    own->is_demanded = true;
    for (unsigned input = 0; input < MOST_INPUTS; input++)
        demand(schedule, sequence, instruction_input(sequence_source(sequence, entry), input));
}

/* Places deferred entries of one kind in their own order: all of them, or those that have been demanded. */
static void place_deferred(struct schedule *schedule, const struct sequence *sequence, enum deferral kind,
                           bool takes_all)
{
    size_t kept = 0;
    FOR_EACH_ITEM(entry, &schedule->deferred) {
        const struct scheduled_value *own = &schedule->values.items[*entry];
        if (!own->is_placed && sequence->entries.items[*entry].deferral == kind && (takes_all || own->is_demanded))
            place(schedule, sequence, *entry);
        if (!own->is_placed)
            schedule->deferred.items[kept++] = *entry;
    }
    schedule->deferred.count = kept;
}

static void order_steps(struct schedule *schedule, const struct sequence *sequence)
{
    for (host_value entry = 0; entry < sequence->entries.count; entry++) {
        const struct sequence_entry *own = &sequence->entries.items[entry];
        enum action action = own->instruction.action;
        if (action == ACTION_DEMAND)
            demand(schedule, sequence, (host_value)own->instruction.number);
        else if (entry && sequence_source(sequence, entry - 1)->action == ACTION_DEMAND)
            place_deferred(schedule, sequence, DEFER_UNTIL_DEMAND, false);
        if (!schedule->values.items[entry].is_needed || schedule->values.items[entry].is_placed)
            continue;
        if (own->deferral != DEFER_NOTHING) {
            *LIST_PUSH(sequence->assembler->arena, &schedule->deferred) = entry;
            continue;
        }
        if (ends_deferral(action)) {
            place_deferred(schedule, sequence, DEFER_UNTIL_DEMAND, true);
            place_deferred(schedule, sequence, DEFER_UNTIL_USE, true);
        }
        place(schedule, sequence, entry);
    }
}

/* The loop that a backward walk through the steps is in. */
struct loop {
    uint32_t last_step; /* NO_USE outside any loop */
    uint32_t region;
};

static void find_next_uses(struct schedule *schedule, const struct sequence *sequence)
{
    struct scheduled_value *values = schedule->values.items;
    struct loop loop = {.last_step = NO_USE};
    for (uint32_t index = (uint32_t)schedule->steps.count; index-- > 0;) {
        struct scheduled_step *step = &schedule->steps.items[index];
        const struct host_instruction *instruction = sequence_source(sequence, step->entry);
        if (instruction->action == ACTION_EACH_BIT)
            loop.last_step = NO_USE;
        if (instruction->action == ACTION_END_EACH) {
            host_value last_inside = schedule->steps.items[index - 1].entry;
            loop = (struct loop){.last_step = index, .region = sequence->entries.items[last_inside].region};
        }
        for (unsigned input = 0; input < MOST_INPUTS; input++) {
            host_value value = instruction_input(instruction, input);
            step->next_uses[input] = values[value].next_use;
            bool comes_from_before_loop = sequence->entries.items[value].region < loop.region;
            if (step->next_uses[input] == NO_USE && comes_from_before_loop)
                step->next_uses[input] = loop.last_step;
        }
        for (unsigned input = 0; input < MOST_INPUTS; input++)
            values[instruction_input(instruction, input)].next_use = index;
    }
}

void schedule_sequence(struct schedule *schedule, const struct sequence *sequence)
{
    schedule->steps.count = 0;
    schedule->values.count = 0;
    schedule->deferred.count = 0;
    for (size_t i = 0; i < sequence->entries.count; i++)
        *LIST_PUSH(sequence->assembler->arena, &schedule->values) = (struct scheduled_value){.next_use = NO_USE};
    mark_needed_values(schedule, sequence);
    order_steps(schedule, sequence);
    find_next_uses(schedule, sequence);
}

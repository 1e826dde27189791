/* The forms of the instructions that plug-ins add. Each is an OP_custom. */
#include "config/plugin.h"
#include "ptx/isa/form.h"

#include <stdio.h>

/* Whether one of PTX's own instructions has this name. */
static bool is_taken(struct text name)
{
    for (const struct form *const *table = form_tables; *table; table++)
        for (const struct form *form = *table; form->syntax; form++)
            if (text_equals(form_name(form), name))
                return true;
    return false;
}

static bool is_well_spelled(const char *name)
{
    size_t length = strlen(name);
    return length > 0 && length < NAME_BYTES && name[0] != '.' && !strstr(name, "..") &&
           strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_.") == length;
}

/* What is wrong with a plug-in's instruction, as the end of a sentence; null if nothing is. */
static const char *find_flaw(const struct heddle_instruction *instruction)
{
    if (!is_well_spelled(instruction->name))
        return "needs a name of words in small letters, with dots between them";
    struct text words = text_of(instruction->name);
    if (is_taken(text_split(&words, '.')))
        return "starts as one of PTX's own does";
    const char *last_dot = strrchr(instruction->name, '.');
    enum ptx_type type = last_dot ? type_named(text_of(last_dot + 1)) : TYPE_NONE;
    if (type == TYPE_NONE || type_bits(type) < 16 || type_bits(type) > 64)
        return "must end with a type of 16, 32 or 64 bits";
    bool has_inputs = instruction->inputs >= 1 && instruction->inputs <= MAX_CUSTOM_INPUTS;
    bool has_steps = instruction->steps >= 1 && instruction->steps <= UINT8_MAX;
    if (!has_inputs || !has_steps || (unsigned)instruction->unit >= ARITHMETIC_UNITS || !instruction->compute)
        return "needs 1 to 4 inputs, a unit, 1 to 255 steps, and a function";
    return NULL;
}

bool custom_forms_check(const struct hardware *hardware, struct error *error)
{
    FOR_EACH_PLUGIN(plugin, hardware)
        for (const struct heddle_instruction *each = plugin->code->instructions; each && each->name; each++) {
            const char *flaw = find_flaw(each);
            if (flaw)
                return error_set(error, "%s: plug-in %s: the instruction \"%s\" %s", plugin->place, plugin->name,
                                 each->name, flaw);
        }
    return true;
}

static struct form form_of(struct custom_op custom, struct arena *arena)
{
    char syntax[2 * NAME_BYTES];
    int input_letters = (int)(custom.instruction->inputs * strlen(", a"));
    int length = snprintf(syntax, sizeof syntax, "%s d%.*s", custom.instruction->name, input_letters, ", a, b, c, e");
    return (struct form){.syntax = arena_copy(arena, syntax, (size_t)length + 1),
                         .opcode = OP_custom,
                         .custom = arena_copy(arena, &custom, sizeof custom)};
}

const struct form *custom_forms(const struct hardware *hardware, struct arena *arena)
{
    LIST(struct form) forms = {0};
    FOR_EACH_PLUGIN(plugin, hardware)
        for (const struct heddle_instruction *each = plugin->code->instructions; each && each->name; each++) {
            struct form form = form_of((struct custom_op){.plugin = plugin, .instruction = each}, arena);
            *LIST_PUSH(arena, &forms) = form;
        }
    *LIST_PUSH(arena, &forms) = (struct form){0};
    return forms.items;
}

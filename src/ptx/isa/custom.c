/* Rows for the instructions that plug-ins add. */
#include "config/plugin.h"
#include "ptx/isa/lanes.h"

#include <stdio.h>

enum { MOST_INPUTS = 4 };

static void compute_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    struct heddle_self self = plugin_self(op->form->plugin);
    FOR_EACH_BIT(lane, mask) {
        u64 inputs[MOST_INPUTS] = {0};
        for (unsigned i = 0; i < op->in_count; i++)
            inputs[i] = input_bits(warp, op, i, lane) & low_bits(type_bits(op->type));
        output_bits(warp, op, 0, lane, op->form->custom->compute(&self, inputs) & low_bits(type_bits(op->type)));
    }
}
PLAIN_MEANING(compute)

/* Lowering knows PTX's own instructions by their names. */
static bool is_taken(struct text name)
{
    for (const struct form *const *table = form_tables; *table; table++)
        for (const struct form *form = *table; form->syntax; form++)
            if (text_equals(form_name(form), name))
                return true;
    return false;
}

static const char *find_flaw(const struct heddle_instruction *instruction)
{
    struct text words = text_of(instruction->name), name = text_split(&words, '.');
    enum ptx_type type = type_named(text_of((strrchr(instruction->name, '.') ?: ".") + 1));
    if (!name.length || strlen(instruction->name) >= NAME_BYTES || strstr(instruction->name, "..") ||
        instruction->name[strspn(instruction->name, "abcdefghijklmnopqrstuvwxyz0123456789_.")])
        return "needs a name of words in small letters, with dots between them";
    if (is_taken(name))
        return "starts as one of PTX's own does";
    if (type == TYPE_NONE || type == TYPE_pred || type_bits(type) < 16 || type_bits(type) > 64)
        return "must end with a type of 16, 32 or 64 bits";
    if (instruction->inputs - 1 >= MOST_INPUTS || instruction->steps - 1 >= UINT8_MAX ||
        (unsigned)instruction->unit >= ARITHMETIC_UNITS || !instruction->compute)
        return "needs 1 to 4 inputs, a unit, 1 to 255 steps, and a function";
    return NULL;
}

bool custom_forms_check(const struct hardware *hardware, struct error *error)
{
    FOR_EACH_PLUGIN(plugin, hardware)
        for (const struct heddle_instruction *each = plugin->code->instructions; each && each->name; each++)
            if (find_flaw(each))
                return error_set(error, "%s: plug-in %s: the instruction \"%s\" %s", plugin->place, plugin->name,
                                 each->name, find_flaw(each));
    return true;
}

const struct form *custom_forms(const struct hardware *hardware, struct arena *arena)
{
    LIST(struct form) forms = {0};
    FOR_EACH_PLUGIN(plugin, hardware)
        for (const struct heddle_instruction *each = plugin->code->instructions; each && each->name; each++) {
            char syntax[2 * NAME_BYTES];
            int length = snprintf(syntax, sizeof syntax, "%s d%.*s", each->name, 3 * (int)each->inputs, ", a, b, c, e");
            *LIST_PUSH(arena, &forms) = (struct form){arena_copy(arena, syntax, (size_t)length + 1),
                                                      compute,
                                                      TIMING_INTEGER,
                                                      .flags = ASKS_CTA,
                                                      .plugin = plugin,
                                                      .custom = each,
                                                      .detail = {plugin, each}};
        }
    *LIST_PUSH(arena, &forms) = (struct form){0};
    return forms.items;
}

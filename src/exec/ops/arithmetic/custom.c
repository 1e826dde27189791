/* The instructions that plug-ins add: a call to the plug-in's function for each active lane. */
#include "config/plugin.h"
#include "exec/ops/lanes/lanes.h"

static void compute_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    const struct custom_op *custom = op->detail;
    struct heddle_self self = plugin_self(custom->plugin);
    u64 kept_bits = low_bits(type_bits(op->type));
    FOR_EACH_BIT(lane, mask) {
        u64 inputs[MAX_CUSTOM_INPUTS] = {0};
        for (unsigned i = 0; i < op->in_count; i++)
            inputs[i] = input_bits(warp, op, i, lane) & kept_bits;
        u64 result = custom->instruction->compute(&self, inputs);
        output_bits(warp, op, 0, lane, result & kept_bits);
    }
}
PLAIN_MEANING(compute)

const struct meaning_row custom_meanings[] = {
    {OP_custom, compute},
    {0},
};

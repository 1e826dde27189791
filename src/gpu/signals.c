#include "gpu/signals.h"

#include "gpu/dram/controller.h"
#include "gpu/l2/l2.h"
#include "gpu/sm/sm.h"

/* Defines a signal's `read` function, whose expression sees the model, of some type, as `model`. */
#define READER(name, type, expression)                  \
    static uint64_t name(const struct clocked *clocked) \
    {                                                   \
        const type *model = (const type *)clocked;      \
        return expression;                              \
    }

static uint64_t count_ready_warps(const struct sm *sm)
{
    uint64_t count = 0;
    for (const struct sub_core *sub_core = sm->sub_cores; sub_core < sm->sub_cores + sm->config->sub_cores; sub_core++)
        for (size_t pipe = 0; pipe < PIPE_COUNT; pipe++)
            count += count_bits(sub_core->ready[pipe]);
    return count;
}

static uint64_t count_open_rows(const struct dram_controller *controller)
{
    uint64_t count = 0;
    for (uint64_t i = 0; i < controller->config->banks; i++)
        count += controller->banks[i].is_open;
    return count;
}

READER(ctas, struct sm, model->cta_count)
READER(ready_warps, struct sm, count_ready_warps(model))
READER(lsu_queue, struct sm, model->lsu.queued)
READER(replies, struct sm, model->l1.replies.count)
READER(requests, struct l2_slice, model->from_network.count)
READER(room, struct l2_slice, model->room)
READER(queued, struct dram_controller, model->queued)
READER(open_rows, struct dram_controller, count_open_rows(model))

/* The signals of each kind of model. */
static const struct {
    const char *kind;
    struct signal signals[MOST_SIGNALS];
} signal_table[] = {
    {"sm", {{"ctas", ctas}, {"ready_warps", ready_warps}, {"lsu_queue", lsu_queue}, {"replies", replies}}},
    {"router", {{"buffered_flits", router_buffered_flits}}},
    {"l2_slice", {{"requests", requests}, {"room", room}}},
    {"memory_controller", {{"queued", queued}, {"open_rows", open_rows}}},
};

const struct signal *signals_of(const struct clocked *model)
{
    static const struct signal none[MOST_SIGNALS];
    if (strcmp(model->kind, "router") == 0 && !router_has_buffers(model))
        return none;
    for (size_t row = 0; row < COUNT_OF(signal_table); row++)
        if (strcmp(signal_table[row].kind, model->kind) == 0)
            return signal_table[row].signals;
    return none;
}

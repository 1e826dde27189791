#include "ir/notes/annotate.h"

struct op_notes *need_notes(struct draft *draft, struct op *op)
{
    if (!op->notes)
        op->notes = ARENA_NEW(&draft->builder->kernel->arena, struct op_notes, 1);
    return op->notes;
}

const struct anchor *shared_array_of(const struct op *op)
{
    const struct anchor *anchor = op->notes ? op->notes->address : NULL;
    return anchor && (anchor->kind == ANCHOR_SHARED_ARRAY || anchor->kind == ANCHOR_DYNAMIC_SHARED) ? anchor : NULL;
}

void annotate_draft(struct draft *draft, const mention_list *mentions)
{
    struct kernel *kernel = draft->builder->kernel;
    if (!kernel->notes)
        kernel->notes = ARENA_NEW(&kernel->arena, struct kernel_notes, 1);
    note_anchors(draft, mentions);
    note_waits(draft);
}

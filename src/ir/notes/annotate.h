/* Makes the checker's notes (notes.h) for a draft. A front end calls annotate_draft once the draft's operations have
 * their operands and targets, and before anything rewrites them. The rest is what this folder's files share. */
#pragma once

#include "ir/notes/notes.h"
#include "ir/passes/draft.h"

/* An operand that names a variable in memory. The operation has only its address, so the front end must say so. */
struct variable_mention {
    uint32_t op;     /* its index in the draft */
    bool is_address; /* the operation accesses memory there, and does not just compute with the address */
    enum mention_kind {
        MENTION_OBJECT,      /* a variable that an access must stay within */
        MENTION_DEPOT_START, /* the start of the depot: the one variable in which nvcc keeps all local arrays */
        MENTION_IN_DEPOT,    /* any other place in the depot */
        MENTION_PARAMETER,
    } kind;
    struct anchor extent; /* of the whole variable, unless it is a parameter */
};

/* In the order of the code. */
typedef LIST(struct variable_mention) mention_list;

/* Makes all of a draft's notes, and adds its arrays to the kernel's. */
void annotate_draft(struct draft *draft, const mention_list *mentions);

/* anchors.c: notes what the addresses of each access were computed from. */
void note_anchors(struct draft *draft, const mention_list *mentions);

/* waits.c: notes what becomes of the results of volatile loads and of mbarriers' tests. Call it after note_anchors. */
void note_waits(struct draft *draft);

/* limits.c: notes as data the volatile loads of a kernel that only give a limit. Their uses must have been noted. */
void note_limits(struct draft *draft, const struct flow_graph *graph);

/* An operation's notes, which are made on first use. */
struct op_notes *need_notes(struct draft *draft, struct op *op);

/* The shared array that an access reaches, or null if that is not known. */
const struct anchor *shared_array_of(const struct op *op);

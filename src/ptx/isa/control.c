/* The forms of branches, calls and barriers, and of what a warp's lanes do together. form.h explains the syntax. */
#include "ptx/isa/form.h"

// clang-format off
#define BARRIER_FORMS(name, modifier) \
    {name ".sync a, b?", OP_barrier, .implies = (modifier)}, \
    {name ".arrive a, b", OP_barrier, .implies = (modifier)}, \
    {name ".red.popc.u32 d, a, b?, c:pred", OP_barrier, .implies = (modifier)}, \
    {name ".red.and|or.pred p, a:u32, b:u32?, c", OP_barrier, .implies = (modifier)}
// clang-format on

const struct form control_forms[] = {
    {"bra{.uni} L", OP_branch},
    {"brx.idx{.uni} a, L", OP_jump_by_table},
    /* A call's operands fit no pattern, so the compiler reads them itself. */
    {"call{.uni}", OP_call},
    {"ret{.uni}", OP_return},
    {"exit", OP_exit},
    {"trap", OP_trap},
    {"brkpt", OP_trap},
    BARRIER_FORMS("bar{.cta}", MOD_aligned),
    BARRIER_FORMS("barrier{.cta}{.aligned}", MOD_NONE),
    {"nanosleep.u32 a", OP_sleep},
    /* Only a profiler would see the event. */
    {"pmevent{.mask} a", OP_nop},
    {"alloca{.local}.u32|u64 d, a, b:u32?", OP_stack_allocate},
    {"stacksave.u32|u64 d", OP_stack_save},
    {"stackrestore.u32|u64 a", OP_stack_restore},
    {0},
};

const struct form collective_forms[] = {
    {"shfl.sync.up|down|bfly|idx.b32 d|p, a, b, c, m", OP_shuffle},
    {"vote.sync.all|any|uni.pred p, a, m", OP_vote},
    {"vote.sync.ballot.b32 d, a:pred, m", OP_ballot},
    {"match.any.sync.b32|b64 d:b32, a, m", OP_match_any},
    {"match.all.sync.b32|b64 d|p:b32, a, m", OP_match_all},
    {"redux.sync.add|min|max.u32|s32 d, a, m", OP_warp_reduce, NEEDS(warp_reduce)},
    {"redux.sync.$bool.b32 d, a, m", OP_warp_reduce, NEEDS(warp_reduce)},
    {"elect.sync d|p, m", OP_elect, NEEDS(elect)},
    {"bar.warp.sync m", OP_sync_warp},
    {"activemask.b32 d", OP_active_mask},
    /* These are from before Volta, but drivers still take them. */
    {"shfl.up|down|bfly|idx.b32 d|p, a, b, c", OP_shuffle, .flags = IMPLIES_MEMBERS},
    {"vote.all|any|uni.pred p, a", OP_vote, .flags = IMPLIES_MEMBERS},
    {"vote.ballot.b32 d, a:pred", OP_ballot, .flags = IMPLIES_MEMBERS},
    {0},
};

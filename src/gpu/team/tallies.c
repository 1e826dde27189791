#include "gpu/team/tallies.h"

#include <stdlib.h>

/* Like calloc, but the memory shares no line of the host's cache with any other. */
static void *zeroed_lines(size_t bytes)
{
    bytes = round_up(bytes, HOST_CACHE_LINE_BYTES);
    void *memory = aligned_alloc(HOST_CACHE_LINE_BYTES, bytes);
    return memory ? memset(memory, 0, bytes) : NULL;
}

/* After a failure too, the account must be closed. */
static bool open_account(struct account *account, unsigned tallies)
{
    account->tallies = zeroed_lines((tallies + 1) * sizeof *account->tallies);
    if (!account->tallies)
        return false;
    for (struct tally *tally = account->tallies + 1; tally <= account->tallies + tallies; tally++) {
        tally->op_slots = zeroed_lines(account->grid->profile->count * sizeof *tally->op_slots);
        if (!tally->op_slots)
            return false;
    }
    return true;
}

static void add_tally(const struct account *account, const struct tally *tally)
{
    const struct kernel_profile *profile = account->grid->profile;
    INVARIANT(!tally->holds);
    counters_add(account->counters, &tally->counters);
    for (size_t op = 0; op < profile->count; op++)
        for (size_t use = 0; use < SLOT_idle; use++)
            profile->ops[op].slots[use] += tally->op_slots[op][use];
}

static void close_account(struct account *account, unsigned tallies)
{
    for (unsigned number = 1; account->tallies && number <= tallies; number++) {
        const struct tally *tally = &account->tallies[number];
        if (tally->op_slots)
            add_tally(account, tally);
        free(tally->op_slots);
    }
    free(account->tallies);
    account->tallies = NULL;
}

bool tallies_open(struct partition_roll *roll)
{
    const struct dispatcher *dispatcher = roll->dispatcher;
    size_t grids = 0;
    for (const struct grid *grid = *dispatcher->grids; grid; grid = grid->next)
        grids++;
    roll->accounts = zeroed_lines((grids + 1) * sizeof(struct account *));
    if (!roll->accounts)
        return false;
    for (struct grid *grid = *dispatcher->grids; grid; grid = grid->next) {
        struct account *account = account_open(grid, dispatcher->grid_is_done);
        roll->accounts[roll->account_count++] = account;
        if (!open_account(account, roll->count)) {
            tallies_close(roll);
            return false;
        }
    }
    return true;
}

void tallies_close(struct partition_roll *roll)
{
    for (size_t i = 0; i < roll->account_count; i++)
        close_account(roll->accounts[i], roll->count);
    free(roll->accounts);
    roll->accounts = NULL;
    roll->account_count = 0;
}

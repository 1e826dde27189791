#include "gpu/link/account.h"

#include "base/invariant.h"
#include "device/engine/grid.h"

struct account *account_open(struct grid *grid, bool *grid_is_done)
{
    struct account *account = grid->engine_state;
    if (!account->grid)
        *account = (struct account){.counters = &grid->record->counters, .grid = grid, .grid_is_done = grid_is_done};
    return account;
}

void account_hold(struct account *account, unsigned tally)
{
    if (tally != NO_TALLY) {
        account->tallies[tally].holds++;
        return;
    }
    INVARIANT(!grid_is_done(account->grid));
    account->grid->stores_in_flight++;
}

void account_release(struct account *account, unsigned tally)
{
    if (tally != NO_TALLY) {
        account->tallies[tally].holds--;
        return;
    }
    INVARIANT(account->grid->stores_in_flight > 0);
    account->grid->stores_in_flight--;
    *account->grid_is_done |= grid_is_done(account->grid);
}

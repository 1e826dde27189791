#include "gpu/link/account.h"

#include "base/invariant.h"
#include "device/engine/grid.h"

void account_hold(struct account *account)
{
    INVARIANT(!grid_is_done(account->grid));
    account->grid->stores_in_flight++;
}

void account_release(struct account *account)
{
    INVARIANT(account->grid->stores_in_flight > 0);
    account->grid->stores_in_flight--;
    *account->grid_is_done |= grid_is_done(account->grid);
}

#include "wait/wait_list.h"

void cml_wait_list_withdraw(Host *host, Offer *offer)
{
    Lock *source_lock = offer->list->lock;
    const bool biased = lock(&host->locker, source_lock, RANK_SOURCE);
    wait_list_leave(offer);
    unlock_as(&host->locker, source_lock, RANK_SOURCE, biased);
}

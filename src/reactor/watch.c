#include "reactor/watch.h"

#include "base/memory.h"
#include "os/fork.h"

static Lock free_lock; /* covers the list */
static Watch *free_watches;

/* A watch that was free may have been locked for a late notice. They stay reachable, for leak checkers. */
IN_FORKED_CHILD(forget_free_watches)
{
    static Watch *volatile forgotten;
    if (!forgotten)
        forgotten = free_watches;
    free_lock = (Lock){0};
    free_watches = NULL;
}

static Watch *allocate(Locker *locker)
{
    Watch *watch = memory_new(sizeof *watch, 0, 0);
    for (Direction direction = READING; watch && direction < DIRECTIONS; direction++) {
        Gate *gate = &watch->gates[direction];
        lock_init(locker, &gate->lock);
        list_init(&gate->waiters);
        atomic_init(&gate->tick, 1);
    }
    return watch;
}

Watch *cml_watch_new(void)
{
    Locker *locker = &this_host()->locker;
    lock(locker, &free_lock, RANK_SOURCE);
    Watch *watch = free_watches;
    if (watch)
        free_watches = watch->next_free;
    unlock(locker, &free_lock, RANK_SOURCE);
    if (!watch && !(watch = allocate(locker)))
        return NULL;
    store_relaxed(&watch->is_irregular, false);
    gate_shut(&watch->gates[READING], 0);
    gate_shut(&watch->gates[WRITING], 0);
    return watch;
}

void cml_watch_free(Watch *watch)
{
    if (!watch)
        return;
    Locker *locker = &this_host()->locker;
    lock(locker, &free_lock, RANK_SOURCE);
    watch->next_free = free_watches;
    free_watches = watch;
    unlock(locker, &free_lock, RANK_SOURCE);
}

/* Under the lock. An offer leaves the list but stays `queued`, so that its owner still withdraws it. */
static bool poke_next(Host *host, Gate *gate, List *woken)
{
    while (!list_is_empty(&gate->waiters)) {
        Offer *offer = offer_of(list_pop(&gate->waiters));
        list_init(&offer->link);
        if (thread_claim(&host->locker, offer->thread)) {
            list_append(woken, &offer->thread->task.link);
            return true;
        }
    }
    return false;
}

static void open_gate(Host *host, Gate *gate, bool to_all, List *woken)
{
    lock(&host->locker, &gate->lock, RANK_SOURCE);
    store_release(&gate->tick, load_relaxed(&gate->tick) + 1);
    while (poke_next(host, gate, woken) && to_all) {
    }
    unlock(&host->locker, &gate->lock, RANK_SOURCE);
}

void cml_watch_notify(Host *host, Watch *watch, unsigned news, List *woken)
{
    if (news & NOTICE_IRREGULAR)
        store_relaxed(&watch->is_irregular, true);
    for (Direction direction = READING; direction < DIRECTIONS; direction++)
        if (news & news_for(direction))
            open_gate(host, &watch->gates[direction], false, woken);
}

static void open_and_wake(Gate *gate, bool to_all)
{
    Host *host = this_host();
    List woken;
    list_init(&woken);
    open_gate(host, gate, to_all, &woken);
    wake_all(host, &woken);
}

void cml_gate_open(Gate *gate)
{
    open_and_wake(gate, false);
}

void cml_gate_open_to_all(Gate *gate)
{
    open_and_wake(gate, true);
}

bool cml_gate_enrol(Host *host, Gate *gate, Offer *offer)
{
    lock(&host->locker, &gate->lock, RANK_SOURCE);
    const bool must_wait = !gate_is_open(gate);
    if (must_wait) {
        list_append(&gate->waiters, &offer->link);
        store_relaxed(&offer->queued, true);
        host->worker->external_waits++;
    }
    unlock(&host->locker, &gate->lock, RANK_SOURCE);
    return must_wait;
}

void cml_gate_withdraw(Host *host, Gate *gate, Offer *offer)
{
    List woken;
    list_init(&woken);
    lock(&host->locker, &gate->lock, RANK_SOURCE);
    list_remove(&offer->link);
    store_relaxed(&offer->queued, false);
    if (gate_is_open(gate))
        poke_next(host, gate, &woken);
    unlock(&host->locker, &gate->lock, RANK_SOURCE);
    host->worker->external_waits--;
    wake_all(host, &woken);
}

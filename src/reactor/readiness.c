#include "reactor/readiness.h"

#include "base/memory.h"
#include "os/fork.h"

static Lock free_lock; /* covers the list */
static Readiness *free_records;

/* A readiness record that was free may have been locked for a late notice. They stay reachable, for leak checkers. */
IN_FORKED_CHILD(forget_free_records)
{
    static Readiness *volatile forgotten;
    if (!forgotten)
        forgotten = free_records;
    free_lock = (Lock){0};
    free_records = NULL;
}

static Readiness *allocate(Locker *locker)
{
    Readiness *readiness = memory_new(sizeof *readiness, 0, 0);
    for (Direction direction = READING; readiness && direction < DIRECTIONS; direction++) {
        Gate *gate = &readiness->gates[direction];
        lock_init(locker, &gate->lock);
        list_init(&gate->waiters);
        atomic_init(&gate->notices, 1);
    }
    return readiness;
}

Readiness *cml_readiness_new(void)
{
    Locker *locker = &this_host()->locker;
    lock(locker, &free_lock, RANK_SOURCE);
    Readiness *readiness = free_records;
    if (readiness)
        free_records = readiness->next_free;
    unlock(locker, &free_lock, RANK_SOURCE);
    if (!readiness && !(readiness = allocate(locker)))
        return NULL;
    store_relaxed(&readiness->is_irregular, false);
    gate_shut(&readiness->gates[READING], 0);
    gate_shut(&readiness->gates[WRITING], 0);
    return readiness;
}

void cml_readiness_free(Readiness *readiness)
{
    if (!readiness)
        return;
    Locker *locker = &this_host()->locker;
    lock(locker, &free_lock, RANK_SOURCE);
    readiness->next_free = free_records;
    free_records = readiness;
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
    store_release(&gate->notices, load_relaxed(&gate->notices) + 1);
    while (poke_next(host, gate, woken) && to_all) {
    }
    unlock(&host->locker, &gate->lock, RANK_SOURCE);
}

void cml_readiness_notify(Host *host, Readiness *readiness, unsigned news, List *woken)
{
    if (news & NOTICE_IRREGULAR)
        store_relaxed(&readiness->is_irregular, true);
    for (Direction direction = READING; direction < DIRECTIONS; direction++)
        if (news & news_for(direction))
            open_gate(host, &readiness->gates[direction], false, woken);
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

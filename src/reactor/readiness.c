#include "reactor/readiness.h"

#include "base/memory.h"
#include "os/fork.h"

/* OS threads take the free lists in rotation, so up to this many OS threads make and close descriptors without sharing
 * a lock. */
enum { FREE_LISTS = 64 };

typedef struct {
    _Alignas(CACHE_LINE) Lock lock; /* covers writes to `first`, and the links of the records */
    Readiness *_Atomic first;
} FreeList;

static FreeList free_lists[FREE_LISTS];
static _Atomic size_t list_takers; /* the OS threads that have taken a list */

/* A free record may have been locked for a late notice. The forgotten records stay reachable, for leak checkers. */
IN_FORKED_CHILD(forget_free_records)
{
    static Readiness *volatile forgotten[FREE_LISTS];
    for (size_t i = 0; i < MIN_OF(load_relaxed(&list_takers), FREE_LISTS); i++) {
        if (!forgotten[i])
            forgotten[i] = load_relaxed(&free_lists[i].first);
        free_lists[i] = (FreeList){0};
    }
}

/* This function is not inline, so that no caller keeps the thread-local variable's address across a switch. */
static NOINLINE FreeList *own_free_list(void)
{
    static __thread FreeList *own __attribute__((tls_model("initial-exec")));
    if (unlikely(!own))
        own = &free_lists[atomic_fetch_add(&list_takers, 1) % FREE_LISTS];
    return own;
}

static Readiness *pop_free(Locker *locker, FreeList *list)
{
    if (!load_relaxed(&list->first))
        return NULL;
    lock(locker, &list->lock, RANK_SOURCE);
    Readiness *readiness = load_relaxed(&list->first);
    if (readiness)
        store_relaxed(&list->first, readiness->next_free);
    unlock(locker, &list->lock, RANK_SOURCE);
    return readiness;
}

/* Falls back on the other lists, or records would pile up with an OS thread that closes what another opens. */
static Readiness *reuse_record(void)
{
    Locker *locker = &this_host()->locker;
    Readiness *readiness = pop_free(locker, own_free_list());
    for (size_t i = 0; !readiness && i < MIN_OF(load_relaxed(&list_takers), FREE_LISTS); i++)
        readiness = pop_free(locker, &free_lists[i]);
    return readiness;
}

void cml_gate_init(Gate *gate)
{
    lock_init(&this_host()->locker, &gate->lock);
    list_init(&gate->waiters);
    atomic_init(&gate->notices, 1);
    atomic_init(&gate->shut_at, 0);
}

static Readiness *allocate_record(void)
{
    Readiness *readiness = memory_new(sizeof *readiness, 0, 0);
    if (!readiness)
        return NULL;
    cml_gate_init(&readiness->gates[READING]);
    cml_gate_init(&readiness->gates[WRITING]);
    cml_gate_init(&readiness->hangup);
    return readiness;
}

Readiness *cml_readiness_new(void)
{
    Readiness *readiness = reuse_record();
    if (!readiness && !(readiness = allocate_record()))
        return NULL;
    store_relaxed(&readiness->is_irregular, false);
    store_relaxed(&readiness->is_exposed, false);
    gate_shut(&readiness->gates[READING], 0);
    gate_shut(&readiness->gates[WRITING], 0);
    gate_shut(&readiness->hangup, 0);
    return readiness;
}

void cml_readiness_free(Readiness *readiness)
{
    if (!readiness)
        return;
    Locker *locker = &this_host()->locker;
    FreeList *list = own_free_list();
    lock(locker, &list->lock, RANK_SOURCE);
    readiness->next_free = load_relaxed(&list->first);
    store_relaxed(&list->first, readiness);
    unlock(locker, &list->lock, RANK_SOURCE);
}

/* Under the lock. An offer leaves the list but stays `queued`, so that the offer's thread still withdraws. */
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
    if (news & NOTICE_HANGUP)
        open_gate(host, &readiness->hangup, false, woken);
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
    offer->state.pointer = gate;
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

void cml_gate_withdraw(Host *host, Offer *offer)
{
    Gate *gate = offer->state.pointer;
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

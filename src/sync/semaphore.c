/* Semaphores. Threads wait only while no permit is free, and a permit that comes back goes straight to the first
 * waiter, so nobody overtakes.
 *
 * That alone would make convoys: each thread hands over, comes back at once and joins the list, which then never
 * empties, and every permit costs a switch. So a thread that finds its own permit still in other hands lets the other
 * threads run once before it joins the list. */
#include <limits.h>

#include "base/memory.h"
#include "choice/choose.h"
#include "wait/wait_list.h"

struct cml_semaphore {
    Object object;
    Lock lock;             /* covers writes to the rest */
    _Atomic size_t free;   /* peeks read it without the lock, so it rises by a release */
    Thread *_Atomic giver; /* the thread that last handed a permit to a waiter; a hint, which needs no lock */
    WaitList waiters;
};

INLINE bool has_permit(const cml_semaphore *semaphore)
{
    return load_relaxed(&semaphore->free) > 0;
}

/* Takes a permit if one is free, under the lock. */
INLINE bool take_if_free(cml_semaphore *semaphore)
{
    if (unlikely(!has_permit(semaphore)))
        return false;
    subtract_relaxed(&semaphore->free, 1);
    race_acquire(semaphore);
    return true;
}

/* Adds a permit, under the lock. Returns false if the count would overflow. */
INLINE bool add_permit(cml_semaphore *semaphore)
{
    const size_t free = load_relaxed(&semaphore->free);
    if (unlikely(free == SSIZE_MAX))
        return false;
    store_release(&semaphore->free, free + 1);
    return true;
}

static NOINLINE int post_generally(cml_semaphore *semaphore)
{
    if (!semaphore)
        return -EINVAL;
    Host *host = this_host();
    race_release(semaphore);
    lock(&host->locker, &semaphore->lock, RANK_SOURCE);
    Offer *heir = wait_list_claim_first(host, &semaphore->waiters);
    if (heir)
        store_relaxed(&semaphore->giver, host->current);
    const bool is_posted = heir || add_permit(semaphore);
    unlock(&host->locker, &semaphore->lock, RANK_SOURCE);
    if (heir)
        wake(host, offer_commit(heir, CML_OK));
    return is_posted ? CML_OK : -EOVERFLOW;
}

/* The usual case makes no call and uses no atomic instruction. */
int cml_semaphore_post(cml_semaphore *semaphore)
{
    Host *host = host_if_any();
    if (unlikely(!host || !semaphore) || !lock_biased(&host->locker, &semaphore->lock, RANK_SOURCE))
        return post_generally(semaphore);
    race_release(semaphore);
    const bool is_posted = wait_list_is_empty(&semaphore->waiters) && add_permit(semaphore);
    unlock_biased(&host->locker, RANK_SOURCE);
    return likely(is_posted) ? CML_OK : post_generally(semaphore);
}

static NOINLINE int wait_generally(cml_semaphore *semaphore)
{
    Host *host = this_host();
    if (semaphore && host->worker && load_relaxed(&semaphore->giver) == host->current && !has_permit(semaphore)) {
        store_relaxed(&semaphore->giver, NULL);
        cml_end_turn(host);
    }
    return cml_recv_raw(semaphore, semaphore); /* any address keeps the call on the plain path */
}

int cml_semaphore_wait(cml_semaphore *semaphore)
{
    Host *host = host_if_any();
    if (unlikely(!semaphore) || !count_usual_wait(host, false) ||
        !lock_biased(&host->locker, &semaphore->lock, RANK_SOURCE))
        return wait_generally(semaphore);
    const bool is_taken = take_if_free(semaphore);
    unlock_biased(&host->locker, RANK_SOURCE);
    return likely(is_taken) ? CML_OK : wait_generally(semaphore);
}

int cml_semaphore_try_wait(cml_semaphore *semaphore)
{
    return cml_try_recv_raw(semaphore, semaphore);
}

ssize_t cml_semaphore_permits(const cml_semaphore *semaphore)
{
    return semaphore ? (ssize_t)load_acquire(&semaphore->free) : -EINVAL;
}

static bool peek(Host *host, const cml_event *event)
{
    (void)host;
    return has_permit(event->object_);
}

static ssize_t attempt(Host *host, const cml_event *event)
{
    cml_semaphore *semaphore = event->object_;
    if (!has_permit(semaphore))
        return NOT_READY;
    lock(&host->locker, &semaphore->lock, RANK_SOURCE);
    const bool is_taken = take_if_free(semaphore);
    unlock(&host->locker, &semaphore->lock, RANK_SOURCE);
    return is_taken ? CML_OK : NOT_READY;
}

static bool may_take(const Offer *offer)
{
    return has_permit((const cml_semaphore *)offer->object);
}

static bool enrol(Host *host, Offer *offer)
{
    return wait_list_enrol(host, &((cml_semaphore *)offer->object)->waiters, offer, may_take);
}

static void destroy(Object *object)
{
    cml_lock_drain(&((cml_semaphore *)object)->lock);
    memory_free(object);
}

static const Source acquiring = {peek, attempt, enrol, cml_wait_list_withdraw, .purpose = "for a permit of"};
static const Kind semaphore_kind = {.take = &acquiring, .destroy = destroy};

cml_semaphore *cml_semaphore_new_raw(size_t permits, const char *label)
{
    cml_semaphore *semaphore = permits <= SSIZE_MAX ? memory_new(sizeof *semaphore, 0, 0) : NULL;
    if (!semaphore)
        return NULL;
    object_init(&semaphore->object, &semaphore_kind, label);
    lock_init(&this_host()->locker, &semaphore->lock);
    atomic_init(&semaphore->free, permits);
    atomic_init(&semaphore->giver, NULL);
    wait_list_init(&semaphore->waiters, &semaphore->lock);
    return semaphore;
}

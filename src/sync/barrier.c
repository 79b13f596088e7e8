/* A barrier is a rendezvous of many. The party that finds all the others queued claims the others one by one, and
 * commits their offers only once it has claimed them all. If a party turns out to have left, the parties claimed so far
 * are poked, and come again. */
#include <limits.h>

#include "base/memory.h"
#include "message/plain.h"
#include "wait/wait_list.h"

enum { LAST_PARTY = 1 };

struct cml_barrier {
    Object object;
    uint32_t others;    /* the number of parties, less one; constant */
    Lock lock;          /* covers the rest */
    atomic_bool closed; /* peeks read it without the lock */
    WaitList waiters;   /* at most `others`, and one offer for each thread */
};

static bool is_ready(const cml_barrier *barrier)
{
    return load_relaxed(&barrier->waiters.length) == barrier->others || load_relaxed(&barrier->closed);
}

static bool peek(Host *host, const cml_event *event)
{
    (void)host;
    return is_ready(event->object_);
}

static bool probe(Host *host, const cml_event *event)
{
    cml_barrier *barrier = event->object_;
    lock(&host->locker, &barrier->lock, RANK_SOURCE);
    List *offers = &barrier->waiters.offers;
    for (List *link = offers->next;
         link != offers && !wait_list_drop_if_stale(host, &barrier->waiters, offer_of(link));)
        link = link->next;
    const bool can_pass = is_ready(barrier);
    unlock(&host->locker, &barrier->lock, RANK_SOURCE);
    return can_pass;
}

/* Moves the waiters to `claimed`, in their order. Returns false if a waiter had left, and stops there. */
static bool claim_all(Host *host, cml_barrier *barrier, List *claimed)
{
    while (!wait_list_is_empty(&barrier->waiters)) {
        Offer *offer = offer_of(barrier->waiters.offers.next);
        if (!wait_list_claim(host, &barrier->waiters, offer))
            return false;
        list_append(claimed, &offer->link);
        perturb();
    }
    return true;
}

static ssize_t attempt(Host *host, const cml_event *event)
{
    cml_barrier *barrier = event->object_;
    if (!is_ready(barrier))
        return NOT_READY;
    List claimed;
    List woken;
    list_init(&claimed);
    list_init(&woken);
    lock(&host->locker, &barrier->lock, RANK_SOURCE);
    const bool is_closed = load_relaxed(&barrier->closed);
    const bool is_complete = !is_closed && is_ready(barrier) && claim_all(host, barrier, &claimed);
    unlock(&host->locker, &barrier->lock, RANK_SOURCE);
    if (is_closed) {
        race_acquire(barrier);
        return CML_CLOSED;
    }
    while (!list_is_empty(&claimed)) {
        Offer *offer = offer_of(list_pop(&claimed));
        if (is_complete) {
            offer_retain_object(offer);
            offer_commit(offer, CML_OK);
        }
        list_append(&woken, &offer->thread->task.link);
    }
    wake_all(host, &woken);
    return is_complete ? LAST_PARTY : NOT_READY;
}

/* A thread is one party, however often its choice names the barrier. */
static bool is_repeated(const Offer *offer)
{
    for (const Offer *earlier = offer->thread->wait.offers; earlier != offer; earlier++)
        if (earlier->source == offer->source && earlier->object == offer->object)
            return true;
    return false;
}

static bool would_pass(const Offer *offer)
{
    return is_ready((const cml_barrier *)offer->object);
}

static bool enrol(Host *host, Offer *offer)
{
    return is_repeated(offer) || wait_list_enrol(host, &((cml_barrier *)offer->object)->waiters, offer, would_pass);
}

static bool seal(Host *host, Object *object, List *woken)
{
    cml_barrier *barrier = (cml_barrier *)object;
    lock(&host->locker, &barrier->lock, RANK_SOURCE);
    const bool was_closed = load_relaxed(&barrier->closed);
    store_release(&barrier->closed, true);
    wait_list_commit_all(host, &barrier->waiters, CML_CLOSED, woken);
    unlock(&host->locker, &barrier->lock, RANK_SOURCE);
    return !was_closed;
}

static int close_barrier(Object *object)
{
    return cml_close_with(object, seal);
}

static void destroy(Object *object)
{
    cml_lock_drain(&((cml_barrier *)object)->lock);
    memory_free(object);
}

static const Source arriving = {
    peek, attempt, enrol, cml_wait_list_withdraw, .purpose = "for the other parties of", .probe = probe};
static const Kind barrier_kind = {.take = &arriving, .close = close_barrier, .destroy = destroy};

cml_barrier *cml_barrier_new_raw(size_t parties, const char *label)
{
    cml_barrier *barrier = parties > 0 && parties <= INT_MAX ? memory_new(sizeof *barrier, 0, 0) : NULL;
    if (!barrier)
        return NULL;
    object_init(&barrier->object, &barrier_kind, label);
    barrier->others = (uint32_t)parties - 1;
    lock_init(&this_host()->locker, &barrier->lock);
    atomic_init(&barrier->closed, false);
    wait_list_init(&barrier->waiters, &barrier->lock);
    return barrier;
}

int cml_barrier_wait(cml_barrier *barrier)
{
    return barrier ? cml_take_without_polling(&barrier->object, barrier) : -EINVAL;
}

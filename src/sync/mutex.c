#include "sync/mutex.h"

#include <stdio.h>

#include "base/exceptions.h"
#include "base/memory.h"
#include "base/spin.h"
#include "choice/choose.h"
#include "os/yield.h"
#include "sync/standoff.h"
#include "wait/await.h"

/* A retrier is overtaken for at most so long. Each time that passes, the running lockers stall for a few switches. */
#define LONGEST_OVERTAKING CML_US(800)

enum {
    /* About ten microseconds in all, which outlasts a short critical section and is less than waking a worker takes. */
    SPINNING_ROUNDS = 24,
    LONGEST_PAUSE = 32, /* half a microsecond between looks leaves the holder its cache line */
    MOST_RETRIES = 256, /* tens of microseconds, in which an heir gets a worker or a core; then it is better stolen */
    PARKED = -1,        /* as an offer's state; a retrier's state is the instant at which it came */
    CROWD = 32,         /* ready tasks, behind which a retrier would be slow to use a mutex that it is given */
    MOST_PASSES = 8,    /* of a crowded worker's queue, which outlasts any convoy that is dissolving */
    LONGEST_LABEL = 256,
};

/* The holder of every mutex whose real holder has ended. */
static Thread abandoned;

/* The holder's list of mutexes */

INLINE void hold_link(Hold *hold, Thread *thread, Hold *first)
{
    store_relaxed(&hold->next, first);
    hold->previous = &thread->wait.holds;
    if (first)
        first->previous = &hold->next;
    store_relaxed(&thread->wait.holds, hold);
}

INLINE void hold_unlink(const Hold *hold)
{
    Hold *next = load_relaxed(&hold->next);
    store_relaxed(hold->previous, next);
    if (unlikely(next))
        next->previous = hold->previous;
}

static void free_mutex(cml_mutex *mutex)
{
    cml_lock_drain(&mutex->lock);
    memory_free(mutex);
}

static NOINLINE void free_orphans(Thread *self)
{
    for (cml_mutex *mutex = atomic_exchange(&self->wait.orphans, NULL), *next = NULL; mutex; mutex = next) {
        next = mutex->next_orphan;
        hold_unlink(&mutex->hold);
        free_mutex(mutex);
    }
}

/* Under the lock */

INLINE void give_to(cml_mutex *mutex, Thread *thread, const Host *host, Hold *first_hold)
{
    hold_link(&mutex->hold, thread, first_hold);
    store_relaxed(&mutex->holder_host, host);
    add_relaxed(&mutex->lockings, 1);
    store_release(&mutex->holder, thread);
}

static void leave(cml_mutex *mutex, Offer *offer)
{
    if (load_relaxed(&offer->queued)) {
        mutex->retriers -= offer->state.number != PARKED;
        wait_list_remove(&mutex->waiters, offer);
    }
}

/* Whether the first waiter, a retrier, must have the mutex now. */
static bool is_due(const cml_mutex *mutex, const Offer *first)
{
    return load_relaxed(&mutex->waiters.length) > mutex->retriers ||
           clock_now() - first->state.number >= LONGEST_OVERTAKING;
}

Thread *cml_mutex_pass_on(Host *host, cml_mutex *mutex)
{
    race_release(mutex);
    hold_unlink(&mutex->hold);
    while (!wait_list_is_empty(&mutex->waiters)) {
        Offer *first = offer_of(mutex->waiters.offers.next);
        Thread *heir = first->thread;
        if (first->state.number != PARKED) {
            if (!is_due(mutex, first))
                break;
            leave(mutex, first);
            give_to(mutex, heir, NULL, load_relaxed(&heir->wait.holds));
            return NULL;
        }
        if (wait_list_claim(host, &mutex->waiters, first)) {
            give_to(mutex, heir, NULL, load_relaxed(&heir->wait.holds));
            return offer_commit(first, CML_OK);
        }
    }
    store_release(&mutex->holder, NULL);
    return NULL;
}

/* Takes the mutex if it is free. `retrying` is the caller's offer if that has been on the list, and otherwise NULL. */
INLINE ssize_t take(Host *host, cml_mutex *mutex, Offer *retrying)
{
    Thread *self = host->current;
    const Thread *holder = load_relaxed(&mutex->holder);
    if (holder && holder != self && holder != &abandoned)
        return NOT_READY;
    if (retrying)
        leave(mutex, retrying);
    race_acquire(mutex);
    if (holder == &abandoned)
        return -ENOTRECOVERABLE;
    if (!holder)
        give_to(mutex, self, host, load_relaxed(&self->wait.holds));
    return !holder || retrying ? CML_OK : -EDEADLK;
}

/* The source */

static bool is_lent(const cml_mutex *mutex, const Thread *self)
{
    for (const Loan *loan = self->wait.loans; loan; loan = loan->next)
        if (loan->mutex == mutex && !loan->tree->is_decided)
            return true;
    return false;
}

INLINE bool is_settled(const cml_mutex *mutex, const Thread *self)
{
    const Thread *holder = load_relaxed(&mutex->holder);
    return !holder || holder == self || holder == &abandoned;
}

INLINE ssize_t try_to_take(Host *host, cml_mutex *mutex, Offer *retrying)
{
    if (!is_settled(mutex, host->current))
        return NOT_READY;
    const bool biased = lock(&host->locker, &mutex->lock, RANK_SOURCE);
    const ssize_t result = take(host, mutex, retrying);
    unlock_as(&host->locker, &mutex->lock, RANK_SOURCE, biased);
    return result;
}

static bool peek(Host *host, const cml_event *event)
{
    return is_settled(event->object_, host->current) || is_lent(event->object_, host->current);
}

INLINE ssize_t attempt_on(Host *host, cml_mutex *mutex)
{
    Thread *self = host->current;
    if (unlikely(load_relaxed(&self->wait.orphans)))
        free_orphans(self);
    return unlikely(is_lent(mutex, self)) ? -EDEADLK : try_to_take(host, mutex, NULL);
}

static ssize_t attempt(Host *host, const cml_event *event)
{
    return attempt_on(host, event->object_);
}

/* An earlier offer of the same choice may have been given the mutex, and then the thread has been claimed. */
static bool is_offer_settled(const Offer *offer)
{
    return is_settled((const cml_mutex *)offer->object, offer->thread);
}

static bool enrol(Host *host, Offer *offer)
{
    offer->state.number = PARKED;
    return wait_list_enrol(host, &((cml_mutex *)offer->object)->waiters, offer, is_offer_settled);
}

/* As enrol, for a retrier, which keeps its place. */
static bool enrol_in_place(Host *host, Offer *offer)
{
    cml_mutex *mutex = (cml_mutex *)offer->object;
    lock(&host->locker, &mutex->lock, RANK_SOURCE);
    const bool must_wait = !is_offer_settled(offer);
    if (must_wait) {
        offer->state.number = PARKED;
        mutex->retriers--;
    }
    unlock(&host->locker, &mutex->lock, RANK_SOURCE);
    return must_wait;
}

static void withdraw(Host *host, Offer *offer)
{
    cml_mutex *mutex = (cml_mutex *)offer->object;
    lock(&host->locker, &mutex->lock, RANK_SOURCE);
    leave(mutex, offer);
    unlock(&host->locker, &mutex->lock, RANK_SOURCE);
}

static const Source locking = {peek, attempt, enrol, withdraw, .purpose = "to lock"};

/* Waiting */

/* Whether the holder is on a core, or at least has not parked. The lock keeps the holder from ending. */
static NOINLINE bool is_holder_running(Host *host, cml_mutex *mutex)
{
    lock(&host->locker, &mutex->lock, RANK_SOURCE);
    Thread *holder = load_relaxed(&mutex->holder);
    const bool is_running = !holder || !context_is_saved(&holder->context);
    unlock(&host->locker, &mutex->lock, RANK_SOURCE);
    return is_running;
}

/* Tries again and again, for as long as the holder seems about to unlock. */
INLINE ssize_t spin(Host *host, cml_mutex *mutex, Offer *retrying)
{
    for (unsigned round = 0; round < SPINNING_ROUNDS; round++) {
        const Host *holder_host = load_relaxed(&mutex->holder_host);
        if (!holder_host || holder_host == host || (round == SPIN_BRIEF_ROUNDS && !is_holder_running(host, mutex)))
            break;
        if (round == 0 && !retrying && cml_note_collision(host, &mutex->lockings))
            return NOT_READY;
        spin_pause(MIN_OF(4U << round, LONGEST_PAUSE));
        const ssize_t result = try_to_take(host, mutex, retrying);
        if (result != NOT_READY)
            return result;
    }
    return try_to_take(host, mutex, retrying);
}

static bool is_handed_over(const cml_mutex *mutex)
{
    return !load_relaxed(&mutex->holder_host);
}

/* Overtaking depends on the real clock, so a run that must be repeatable has none. */
static bool may_retry(const Host *host)
{
    return !host->worker || !host->scheduler->must_replay;
}

static bool is_crowded(const Host *host)
{
    return host->worker && ready_listed(&host->worker->ready) >= CROWD;
}

/* Ends the turn before the wait has begun. The heirs then run one after the other, however many there are. */
static void step_aside(Host *host)
{
    cml_ready_swap_handoffs(&host->locker, &host->worker->ready, 0);
    cml_end_turn(host);
}

/* Waits as a retrier, and then parks. Returns NOT_READY, off the list, if the caller must look at its scopes. */
static NOINLINE ssize_t retry(Host *host, cml_mutex *mutex, Offer *offer)
{
    offer->state.number = clock_now();
    lock(&host->locker, &mutex->lock, RANK_SOURCE);
    ssize_t result = take(host, mutex, NULL);
    if (result == NOT_READY) {
        wait_list_add(&mutex->waiters, offer);
        mutex->retriers++;
    }
    unlock(&host->locker, &mutex->lock, RANK_SOURCE);

    for (unsigned left = MOST_RETRIES; result == NOT_READY && left > 0 && is_handed_over(mutex); left--) {
        if (host->worker ? is_crowded(host) : !cml_yield_core())
            break;
        host = cml_end_turn(host);
        perturb();
        if (is_interrupted(host))
            break;
        result = spin(host, mutex, offer);
    }
    if (result == NOT_READY) {
        if ((result = await_offer(host, offer, enrol_in_place)) != NOT_READY)
            return result;
        host = this_host();
        lock(&host->locker, &mutex->lock, RANK_SOURCE);
        result = take(host, mutex, offer);
        leave(mutex, offer);
        unlock(&host->locker, &mutex->lock, RANK_SOURCE);
    }
    if (likely(!is_interrupted(host)))
        return result;

    /* No claim has decided between the mutex and the interruption, which may have come first (K1). */
    if (result == CML_OK)
        cml_mutex_unlock(mutex);
    return NOT_READY;
}

/* For a wait that has been counted, and is no offer. */
static NOINLINE int contend(Host *host, cml_mutex *mutex)
{
    unsigned passes = 0;
    ssize_t result = attempt_on(host, mutex);
    while (result == NOT_READY && (result = spin(host, mutex, NULL)) == NOT_READY) {
        Offer offer;
        offer_init(&offer, host->current, &locking, mutex, NULL);
        if (!is_handed_over(mutex) || !may_retry(host))
            result = await_offer(host, &offer, enrol);
        else if (is_crowded(host) && passes++ < MOST_PASSES)
            step_aside(host);
        else
            result = retry(host, mutex, &offer);
        host = this_host();
        if (result == CML_OK)
            store_relaxed(&mutex->holder_host, host);
        else if (result == NOT_READY)
            CML_TRY(wait_interruption(host));
    }
    return (int)result;
}

static NOINLINE int lock_unusually(cml_mutex *mutex)
{
    if (!mutex || this_thread()->wait.strand.guard)
        return (int)cml_sync(cml_on_mutex(mutex));
    Host *host = count_call(this_host());
    CML_TRY(wait_interruption(host));
    return contend(host, mutex);
}

/* Under the lock, for a thread that holds no other mutex. */
INLINE bool take_as_first(const Host *host, Thread *self, cml_mutex *mutex)
{
    if (unlikely(load_relaxed(&mutex->holder)))
        return false;
    race_acquire(mutex);
    give_to(mutex, self, host, NULL);
    return true;
}

static NOINLINE int lock_unbiased(Host *host, cml_mutex *mutex)
{
    if (unlikely(load_relaxed(&mutex->holder)))
        return contend(host, mutex);
    cml_lock_contend(&host->locker, &mutex->lock);
    const bool is_taken = take_as_first(host, host->current, mutex);
    unlock_as(&host->locker, &mutex->lock, RANK_SOURCE, false);
    return likely(is_taken) ? CML_OK : contend(host, mutex);
}

/* The usual case makes no call and uses no atomic instruction. */
int cml_mutex_lock(cml_mutex *mutex)
{
    Host *host = host_if_any();
    if (unlikely(!mutex) || !count_usual_wait(host, false))
        return lock_unusually(mutex);
    Thread *self = host->current;
    lock_prefetch(&mutex->lock);
    if (unlikely(load_relaxed(&self->wait.holds)))
        return contend(host, mutex);
    if (!lock_biased(&host->locker, &mutex->lock, RANK_SOURCE))
        return lock_unbiased(host, mutex);
    const bool is_taken = take_as_first(host, self, mutex);
    unlock_biased(&host->locker, RANK_SOURCE);
    return likely(is_taken) ? CML_OK : contend(host, mutex);
}

int cml_mutex_try_lock(cml_mutex *mutex)
{
    return cml_try_recv_raw(mutex, mutex); /* any address keeps the call on the plain path */
}

static int lock_until_stuck(void *mutex)
{
    const int status = cml_mutex_lock(mutex);
    return status == CML_CANCELED ? -EDEADLK : status;
}

static NOINLINE int lock_aside_generally(Host *host, cml_mutex *mutex)
{
    const ssize_t result = attempt_on(host, mutex);
    return result != NOT_READY ? (int)result : cml_call_aside(SHIELD_JOIN, lock_until_stuck, mutex);
}

int cml_mutex_lock_shielded(cml_mutex *mutex)
{
    if (!mutex)
        return -EINVAL;
    Host *host = this_host();
    Thread *self = host->current;
    if (likely(!load_relaxed(&self->wait.holds) && !self->wait.loans) &&
        lock_biased(&host->locker, &mutex->lock, RANK_SOURCE)) {
        const bool is_taken = take_as_first(host, self, mutex);
        unlock_biased(&host->locker, RANK_SOURCE);
        if (likely(is_taken))
            return CML_OK;
    }
    return lock_aside_generally(host, mutex);
}

/* Unlocking */

int cml_mutex_check_held(const cml_mutex *mutex, const Thread *thread)
{
    const Thread *holder = load_relaxed(&mutex->holder);
    return holder == thread ? CML_OK : holder == &abandoned ? -ENOTRECOVERABLE : -EPERM;
}

static NOINLINE int unlock_generally(cml_mutex *mutex)
{
    if (!mutex)
        return -EINVAL;
    Host *host = this_host();
    if (load_relaxed(&mutex->holder) != host->current)
        return -EPERM;
    const bool biased = lock(&host->locker, &mutex->lock, RANK_SOURCE);
    Thread *heir = cml_mutex_pass_on(host, mutex);
    unlock_as(&host->locker, &mutex->lock, RANK_SOURCE, biased);
    if (heir)
        wake(host, heir);
    return CML_OK;
}

/* Under the lock. Returns false, having done nothing, unless the caller holds the mutex and nobody waits. */
INLINE bool free_if_unwanted(const Host *host, cml_mutex *mutex)
{
    if (unlikely(!wait_list_is_empty(&mutex->waiters) || load_relaxed(&mutex->holder) != host->current))
        return false;
    race_release(mutex);
    hold_unlink(&mutex->hold);
    store_release(&mutex->holder, NULL);
    return true;
}

static NOINLINE int unlock_unbiased(Host *host, cml_mutex *mutex)
{
    if (unlikely(!wait_list_is_empty(&mutex->waiters)))
        return unlock_generally(mutex);
    cml_lock_contend(&host->locker, &mutex->lock);
    const bool is_free = free_if_unwanted(host, mutex);
    unlock_as(&host->locker, &mutex->lock, RANK_SOURCE, false);
    return likely(is_free) ? CML_OK : unlock_generally(mutex);
}

int cml_mutex_unlock(cml_mutex *mutex)
{
    Host *host = host_if_any();
    if (unlikely(!host || !mutex))
        return unlock_generally(mutex);
    if (!lock_biased(&host->locker, &mutex->lock, RANK_SOURCE))
        return unlock_unbiased(host, mutex);
    const bool is_free = free_if_unwanted(host, mutex);
    unlock_biased(&host->locker, RANK_SOURCE);
    return likely(is_free) ? CML_OK : unlock_generally(mutex);
}

typedef struct {
    Scope scope;
    cml_mutex *mutex;
} Holding;

static void unlock_on_failure(Scope *scope)
{
    cml_mutex_unlock(CONTAINER_OF(scope, Holding, scope)->mutex);
}

NOINLINE int cml_with_mutex(cml_mutex *mutex, cml_fn *fn, void *arg)
{
    if (!fn)
        return -EINVAL;
    CML_TRY(cml_mutex_lock(mutex));
    Thread *self = this_thread();
    Holding holding;
    holding.mutex = mutex;
    scope_push_passive(self, &holding.scope, unlock_on_failure);
    REFUSE_EXCEPTIONS();
    const int result = fn(arg);
    scope_pop_passive(self, &holding.scope);
    cml_mutex_unlock(mutex);
    return result;
}

/* The end of a holder, and of a mutex */

/* Under the lock. Retriers see the new holder by themselves. */
static void refuse_waiters(Host *host, cml_mutex *mutex, List *woken)
{
    race_release(mutex);
    store_release(&mutex->holder, &abandoned);
    while (!wait_list_is_empty(&mutex->waiters)) {
        Offer *first = offer_of(mutex->waiters.offers.next);
        if (first->state.number != PARKED)
            leave(mutex, first);
        else if (wait_list_claim(host, &mutex->waiters, first))
            offer_commit_to(woken, first, -ENOTRECOVERABLE);
    }
    LIST_FOR_EACH (link, &mutex->watchers) {
        MutexWatcher *watcher = CONTAINER_OF(link, MutexWatcher, link);
        watcher->notify(host, watcher, woken);
    }
}

static void report_holder(const Thread *holder, char *mutex_label, size_t others)
{
    char label[THREAD_LABEL_SIZE];
    char more[sizeof " and 18446744073709551615 more"] = "";
    cml_thread_label(holder, label);
    cml_make_printable(mutex_label);
    if (others > 0)
        (void)snprintf(more, sizeof more, " and %zu more", others);
    (void)fprintf(stderr, "libcml: %s ended while it held %s%s\n", label, mutex_label, more);
}

static void abandon_all(Host *host, Thread *holder)
{
    char label[LONGEST_LABEL] = "";
    size_t count = 0;
    List woken;
    list_init(&woken);
    for (Hold *hold = NULL; (hold = load_relaxed(&holder->wait.holds));) {
        cml_mutex *mutex = mutex_of(hold);
        hold_unlink(hold);
        lock(&host->locker, &mutex->lock, RANK_SOURCE);
        const bool is_orphaned = mutex->is_orphaned;
        if (!is_orphaned && count++ == 0)
            (void)snprintf(label, sizeof label, "%s", mutex->object.label);
        refuse_waiters(host, mutex, &woken);
        unlock(&host->locker, &mutex->lock, RANK_SOURCE);
        if (is_orphaned)
            free_mutex(mutex);
    }
    store_relaxed(&holder->wait.orphans, NULL); /* they were all among the holds */
    if (count > 0)
        report_holder(holder, label, count - 1);
    wake_all(host, &woken);
}

/* Only the holder may change its list. So a mutex that another thread holds is left for that thread to free, at its
 * next lock or at its end. */
static void destroy(Object *object)
{
    cml_mutex *mutex = (cml_mutex *)object;
    Host *host = this_host();
    lock(&host->locker, &mutex->lock, RANK_SOURCE);
    Thread *holder = load_relaxed(&mutex->holder);
    const bool is_orphaned = !is_settled(mutex, host->current);
    if (is_orphaned) {
        mutex->is_orphaned = true;
        mutex->next_orphan = load_relaxed(&holder->wait.orphans);
        while (!atomic_compare_exchange_weak(&holder->wait.orphans, &mutex->next_orphan, mutex)) {
        }
    } else if (holder == host->current) {
        hold_unlink(&mutex->hold);
    }
    unlock(&host->locker, &mutex->lock, RANK_SOURCE);
    if (!is_orphaned)
        memory_free(mutex);
}

static const Thread *holder_of(const Object *object)
{
    return load_relaxed(&((const cml_mutex *)object)->holder);
}

static const Kind mutex_kind = {.take = &locking, .destroy = destroy, .holder = holder_of};

cml_mutex *cml_mutex_new_raw(const char *label)
{
    cml_mutex *mutex = memory_new(sizeof *mutex, 0, 0);
    if (!mutex)
        return NULL;
    Host *host = this_host();
    object_init(&mutex->object, &mutex_kind, label);
    wait_list_init(&mutex->waiters, &mutex->lock);
    mutex->retriers = 0;
    mutex->is_orphaned = false;
    lock_init(&host->locker, &mutex->lock);
    atomic_init(&mutex->holder, NULL);
    atomic_init(&mutex->holder_host, host);
    atomic_init(&mutex->lockings, 0);
    mutex->hold.abandon_all = abandon_all;
    list_init(&mutex->watchers);
    return mutex;
}

/* A mutex that several threads want: spinning, parking, retrying and handing over. mutex.h has the protocol. */
#include <limits.h>

#include "base/spin.h"
#include "choice/tree.h"
#include "os/yield.h"
#include "sched/balance.h"
#include "sync/mutex.h"
#include "sync/standoff.h"
#include "wait/await.h"
#include "wait/turn.h"

/* A retrier is overtaken for at most this long. A lower limit would stall the running lockers more often. */
#define LONGEST_OVERTAKING CML_US(800)

/* Reading the clock costs as much as several lockings. So fast overtakings share a reading: those whose last two
 * readings were FAST_OVERTAKING apart at most, while the first waiter has waited for less than LONGEST_UNTIMED. The
 * monitor's next prompt ends the sharing too, which keeps the bound if the pace suddenly drops. */
#define FAST_OVERTAKING CML_US(4)
#define LONGEST_UNTIMED CML_US(200)

enum {
    /* About ten microseconds in all, which outlasts a short critical section and is less than waking a worker takes. */
    SPINNING_ROUNDS = 24,
    LONGEST_PAUSE = 32, /* half a microsecond between looks leaves the holder its cache line */
    MOST_RETRIES = 256, /* tens of microseconds, in which an heir gets a worker or a core; then the retrier parks */
    PATIENT_LOOKS = 16, /* about a microsecond, in which a worker that is not computing runs an heir itself */
    MOST_UNTIMED = 31,  /* overtakings for each reading of the clock, which then adds under a nanosecond to each */
};

enum {
    CROWD = 12,      /* ready tasks, behind which a retrier would be slow to use a mutex that it is given */
    MOST_PASSES = 8, /* of a crowded worker's queue with no fall in the number of waiters; then the locker joins them */
};

/* Returns a number that changes whenever a turn begins on the host, or the monitor cuts a turn short. */
static uint64_t turn_of(const Host *host)
{
    return load_relaxed(&host->turn_ends);
}

static unsigned worker_number(const Host *host)
{
    return host->worker ? host->worker->number : UINT_MAX;
}

/* The functions from here to `take` work under the lock. */

static bool may_skip_clock(const Host *host, const Overtaking *overtaking)
{
    return overtaking->untimed_left > 0 && host->worker && overtaking->turn == turn_of(host) &&
           !load_relaxed(&host->worker->is_prompted);
}

/* Whether the first waiter, a retrier, must have the mutex now. */
static bool is_due(const Host *host, cml_mutex *mutex, const Offer *first)
{
    if (load_relaxed(&mutex->waiters.length) > mutex->retriers)
        return true;
    Overtaking *overtaking = &mutex->overtaking;
    if (may_skip_clock(host, overtaking)) {
        overtaking->untimed_left--;
        return false;
    }
    const cml_time now = clock_now();
    const cml_time waited = now - first->state.number;
    const bool is_fast = now - overtaking->timed_at < FAST_OVERTAKING && waited < LONGEST_UNTIMED;
    *overtaking = (Overtaking){now, turn_of(host), is_fast ? MOST_UNTIMED : 0};
    return waited >= LONGEST_OVERTAKING;
}

Thread *cml_mutex_pass_on(Host *host, cml_mutex *mutex)
{
    race_release(mutex);
    hold_unlink(&mutex->hold);
    store_relaxed(&mutex->heir_blocked, mutex->heir_turn != 0 && mutex->heir_turn != turn_of(host));
    mutex->heir_turn = 0;
    while (!wait_list_is_empty(&mutex->waiters)) {
        Offer *first = offer_of(mutex->waiters.offers.next);
        Thread *heir = first->thread;
        if (first->state.number != WAITER_PARKED) {
            if (!is_due(host, mutex, first))
                break;
            store_relaxed(&mutex->heir_worker, (unsigned)first->amount);
            mutex_dequeue(mutex, first);
            mutex_give_to(mutex, heir, NULL, load_relaxed(&heir->wait.holds));
            return NULL;
        }
        if (wait_list_claim(host, &mutex->waiters, first)) {
            store_relaxed(&mutex->heir_worker, worker_number(host));
            mutex_give_to(mutex, heir, NULL, load_relaxed(&heir->wait.holds));
            return offer_commit(first, CML_OK);
        }
    }
    store_release(&mutex->holder, NULL);
    return NULL;
}

/* Takes the mutex if it is free. `retrying` is the caller's offer if the caller is a retrier, and otherwise NULL. */
INLINE ssize_t take(Host *host, cml_mutex *mutex, Offer *retrying)
{
    Thread *self = host->current;
    if (!mutex_is_settled(mutex, self))
        return NOT_READY;
    const Thread *holder = load_relaxed(&mutex->holder);
    if (retrying)
        mutex_dequeue(mutex, retrying);
    race_acquire(mutex);
    if (holder == &cml_ended_holder)
        return -ENOTRECOVERABLE;
    if (!holder)
        mutex_give_to(mutex, self, host, load_relaxed(&self->wait.holds));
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

INLINE ssize_t try_to_take(Host *host, cml_mutex *mutex, Offer *retrying)
{
    if (!mutex_is_settled(mutex, host->current))
        return NOT_READY;
    const bool biased = lock(&host->locker, &mutex->lock, RANK_SOURCE);
    const ssize_t result = take(host, mutex, retrying);
    unlock_as(&host->locker, &mutex->lock, RANK_SOURCE, biased);
    return result;
}

static bool peek(Host *host, const cml_event *event)
{
    return mutex_is_settled(event->object_, host->current) || is_lent(event->object_, host->current);
}

INLINE ssize_t attempt_on(Host *host, cml_mutex *mutex)
{
    Thread *self = host->current;
    if (unlikely(load_relaxed(&self->wait.orphans)))
        cml_mutex_free_orphans(self);
    return unlikely(is_lent(mutex, self)) ? -EDEADLK : try_to_take(host, mutex, NULL);
}

ssize_t cml_mutex_attempt(Host *host, cml_mutex *mutex)
{
    return attempt_on(host, mutex);
}

static ssize_t attempt(Host *host, const cml_event *event)
{
    return attempt_on(host, event->object_);
}

/* An earlier offer of the same choice may have been given the mutex, and then the thread has been claimed. */
static bool is_offer_settled(const Offer *offer)
{
    return mutex_is_settled((const cml_mutex *)offer->object, offer->thread);
}

static bool enrol(Host *host, Offer *offer)
{
    offer->state.number = WAITER_PARKED;
    return wait_list_enrol(host, &((cml_mutex *)offer->object)->waiters, offer, is_offer_settled);
}

/* Turns a retrier into a parked waiter, which keeps its place in the list. */
static bool enrol_in_place(Host *host, Offer *offer)
{
    cml_mutex *mutex = (cml_mutex *)offer->object;
    lock(&host->locker, &mutex->lock, RANK_SOURCE);
    const bool must_wait = !is_offer_settled(offer);
    if (must_wait) {
        offer->state.number = WAITER_PARKED;
        mutex->retriers--;
    }
    unlock(&host->locker, &mutex->lock, RANK_SOURCE);
    return must_wait;
}

static void withdraw(Host *host, Offer *offer)
{
    cml_mutex *mutex = (cml_mutex *)offer->object;
    lock(&host->locker, &mutex->lock, RANK_SOURCE);
    mutex_dequeue(mutex, offer);
    unlock(&host->locker, &mutex->lock, RANK_SOURCE);
}

const Source cml_mutex_locking = {peek, attempt, enrol, withdraw, .purpose = "to lock"};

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

/* Retrying is in vain where holders block or yield before they unlock. Overtaking depends on the real clock, so a run
 * that must be repeatable has none. */
static bool should_retry(const Host *host, const cml_mutex *mutex)
{
    return is_handed_over(mutex) && !load_relaxed(&mutex->heir_blocked) &&
           (!host->worker || !host->scheduler->must_replay);
}

static bool is_crowded(const Host *host)
{
    return host->worker && ready_listed(&host->worker->ready) >= CROWD;
}

/* Ends the turn of a locker that has found the mutex with an heir. If the worker's threads keep finding it so, the heir
 * is behind a thread that computes, and is better run here. */
static Host *let_heir_run(Host *host, const cml_mutex *mutex)
{
    Standoff *standoff = &host->standoff;
    const uint32_t lockings = load_relaxed(&mutex->lockings);
    standoff->idle_looks = lockings == standoff->idle_at ? standoff->idle_looks + 1 : 0;
    standoff->idle_at = lockings;
    const Thread *heir = load_relaxed(&mutex->holder);
    if (standoff->idle_looks == PATIENT_LOOKS && heir && host->worker)
        cml_balance_fetch(host, load_relaxed(&mutex->heir_worker), heir);
    return cml_end_turn(host);
}

/* How a locker on a crowded worker has fared so far. */
typedef struct {
    size_t fewest_waiters;
    unsigned passes; /* since it saw that number */
} Passing;

/* Whether the locker should let the worker's queue pass again before it becomes a waiter. A convoy that is shrinking
 * ends as soon as the locker's turn in it would have come. */
static bool should_let_pass(const Host *host, const cml_mutex *mutex, Passing *passing)
{
    const size_t waiters = load_relaxed(&mutex->waiters.length);
    if (waiters < passing->fewest_waiters)
        *passing = (Passing){waiters, 0};
    return is_crowded(host) && passing->passes++ < MOST_PASSES;
}

/* Waits as a retrier, and then parks. Returns NOT_READY, with the offer withdrawn, if the caller must look at its
 * scopes. */
static NOINLINE ssize_t retry(Host *host, cml_mutex *mutex, Offer *offer)
{
    offer->state.number = clock_now();
    offer->amount = worker_number(host);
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
        host = let_heir_run(host, mutex);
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
        mutex_dequeue(mutex, offer);
        unlock(&host->locker, &mutex->lock, RANK_SOURCE);
    }
    if (likely(!is_interrupted(host)))
        return result;

    /* No claim has decided between the mutex and the interruption, which may have come first (K1). */
    if (result == CML_OK)
        cml_mutex_unlock_generally(mutex);
    return NOT_READY;
}

int cml_mutex_contend(Host *host, cml_mutex *mutex)
{
    Passing passing = {SIZE_MAX, 0};
    ssize_t result = attempt_on(host, mutex);
    while (result == NOT_READY && (result = spin(host, mutex, NULL)) == NOT_READY) {
        Offer offer;
        offer_init(&offer, host->current, &cml_mutex_locking, mutex, NULL);
        if (!should_retry(host, mutex))
            result = await_offer(host, &offer, enrol);
        else if (should_let_pass(host, mutex, &passing))
            let_heir_run(host, mutex);
        else
            result = retry(host, mutex, &offer);
        host = this_host();
        if (result == CML_OK) {
            store_relaxed(&mutex->holder_host, host);
            mutex->heir_turn = turn_of(host);
        } else if (result == NOT_READY) {
            CML_TRY(wait_interruption(host));
        }
    }
    return (int)result;
}

int cml_mutex_unlock_generally(cml_mutex *mutex)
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

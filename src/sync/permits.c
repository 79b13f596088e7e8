/* Semaphores, and mutexes, which are semaphores of one permit that know who has it.
 *
 * Threads wait only while no permit is free, and a permit that comes back goes straight to the first of them, so
 * nobody overtakes. That alone would make convoys: each thread hands over, comes back at once and joins the queue,
 * which then never empties, and every turn costs a switch. So a thread that finds its own permit still in other hands
 * lets the others run once before it joins. */
#include "sync/permits.h"

#include <limits.h>

#include "base/exceptions.h"
#include "base/memory.h"
#include "choice/choose.h"
#include "wait/wait_list.h"

typedef struct {
    Object object;
    Lock lock;              /* covers writes to the rest */
    _Atomic size_t free;    /* also read without the lock */
    Thread *_Atomic holder; /* of a mutex; without the lock, a thread can only tell whether it is itself */
    Thread *_Atomic giver;  /* who last handed a permit to a waiter; a hint, which needs no lock */
    WaitList waiters;
} Permits;

struct cml_mutex {
    Permits permits;
};

struct cml_semaphore {
    Permits permits;
};

static bool is_held_by(const Permits *permits, const Thread *thread)
{
    return load_relaxed(&permits->holder) == thread;
}

/* Under the lock. */
INLINE bool take_if_free(const Host *host, Permits *permits, bool is_mutex)
{
    const size_t free = load_relaxed(&permits->free);
    if (unlikely(free == 0))
        return false;
    store_relaxed(&permits->free, free - 1);
    if (is_mutex)
        store_relaxed(&permits->holder, host->current);
    race_acquire(permits);
    return true;
}

static NOINLINE int give_generally(Permits *permits, bool is_mutex)
{
    Host *host = this_host();
    if (is_mutex && !is_held_by(permits, host->current))
        return -EPERM;
    race_release(permits);
    lock(&host->locker, &permits->lock, RANK_SOURCE);
    Offer *heir = wait_list_claim_first(host, &permits->waiters);
    const bool overflows = load_relaxed(&permits->free) == SSIZE_MAX;
    if (is_mutex)
        store_relaxed(&permits->holder, heir ? heir->thread : NULL);
    if (heir)
        store_relaxed(&permits->giver, host->current);
    else if (!overflows)
        add_relaxed(&permits->free, 1);
    unlock(&host->locker, &permits->lock, RANK_SOURCE);
    if (heir)
        wake(host, offer_commit(heir, CML_OK));
    return overflows ? -EOVERFLOW : CML_OK;
}

/* The usual case makes no call and uses no atomic instruction. */
INLINE int give(Permits *permits, bool is_mutex)
{
    Host *host = host_if_any();
    if (unlikely(!host) || !lock_biased(&host->locker, &permits->lock, RANK_SOURCE))
        return give_generally(permits, is_mutex);
    const size_t free = load_relaxed(&permits->free);
    const bool is_usual =
        wait_list_is_empty(&permits->waiters) && (is_mutex ? is_held_by(permits, host->current) : free < SSIZE_MAX);
    if (likely(is_usual)) {
        race_release(permits);
        store_relaxed(&permits->free, free + 1);
        if (is_mutex)
            store_relaxed(&permits->holder, NULL);
    }
    unlock_biased(&host->locker, RANK_SOURCE);
    return likely(is_usual) ? CML_OK : give_generally(permits, is_mutex);
}

static NOINLINE int wait_generally(Permits *permits)
{
    Host *host = this_host();
    if (host->worker && load_relaxed(&permits->giver) == host->current && load_relaxed(&permits->free) == 0) {
        store_relaxed(&permits->giver, NULL);
        cml_end_turn(host);
    }
    return cml_recv_raw(permits, permits); /* any address keeps it on the plain path */
}

INLINE int wait_for_permit(Permits *permits, bool is_mutex)
{
    Host *host = host_if_any();
    if (!count_usual_wait(host, false) || !lock_biased(&host->locker, &permits->lock, RANK_SOURCE))
        return wait_generally(permits);
    const bool is_taken = take_if_free(host, permits, is_mutex);
    unlock_biased(&host->locker, RANK_SOURCE);
    return likely(is_taken) ? CML_OK : wait_generally(permits);
}

static bool is_ready(const Permits *permits, const Thread *self)
{
    return load_relaxed(&permits->free) > 0 || is_held_by(permits, self);
}

static bool peek(Host *host, const cml_event *event)
{
    return is_ready(event->object_, host->current);
}

INLINE ssize_t attempt(Host *host, Permits *permits, bool is_mutex)
{
    if (!is_ready(permits, host->current))
        return NOT_READY;
    if (is_held_by(permits, host->current))
        return -EDEADLK;
    lock(&host->locker, &permits->lock, RANK_SOURCE);
    const bool is_taken = take_if_free(host, permits, is_mutex);
    unlock(&host->locker, &permits->lock, RANK_SOURCE);
    return is_taken ? CML_OK : NOT_READY;
}

static ssize_t attempt_mutex(Host *host, const cml_event *event)
{
    return attempt(host, event->object_, true);
}

static ssize_t attempt_semaphore(Host *host, const cml_event *event)
{
    return attempt(host, event->object_, false);
}

static bool has_permit(const Offer *offer)
{
    return load_relaxed(&((const Permits *)offer->object)->free) > 0;
}

static bool enrol(Host *host, Offer *offer)
{
    return wait_list_enrol(host, &((Permits *)offer->object)->waiters, offer, has_permit);
}

static void destroy(Object *object)
{
    cml_lock_drain(&((Permits *)object)->lock, RANK_SOURCE);
    memory_free(object);
}

static const Source locking = {peek, attempt_mutex, enrol, cml_wait_list_withdraw, .purpose = "to lock"};
static const Source acquiring = {peek, attempt_semaphore, enrol, cml_wait_list_withdraw, .purpose = "for a permit of"};
static const Kind mutex_kind = {.take = &locking, .destroy = destroy};
static const Kind semaphore_kind = {.take = &acquiring, .destroy = destroy};

static void *permits_new(const Kind *kind, size_t count, const char *label)
{
    Permits *permits = memory_new(sizeof *permits, 0, 0);
    if (!permits)
        return NULL;
    object_init(&permits->object, kind, label);
    lock_init(&this_host()->locker, &permits->lock);
    atomic_init(&permits->free, count);
    atomic_init(&permits->holder, NULL);
    atomic_init(&permits->giver, NULL);
    wait_list_init(&permits->waiters, &permits->lock);
    return permits;
}

cml_semaphore *cml_semaphore_new_raw(size_t permits, const char *label)
{
    return permits <= SSIZE_MAX ? permits_new(&semaphore_kind, permits, label) : NULL;
}

int cml_semaphore_wait(cml_semaphore *semaphore)
{
    return likely(semaphore) ? wait_for_permit(&semaphore->permits, false) : -EINVAL;
}

int cml_semaphore_try_wait(cml_semaphore *semaphore)
{
    return cml_try_recv_raw(semaphore, semaphore);
}

int cml_semaphore_post(cml_semaphore *semaphore)
{
    return likely(semaphore) ? give(&semaphore->permits, false) : -EINVAL;
}

ssize_t cml_semaphore_permits(const cml_semaphore *semaphore)
{
    return semaphore ? (ssize_t)load_relaxed(&semaphore->permits.free) : -EINVAL;
}

cml_mutex *cml_mutex_new_raw(const char *label)
{
    return permits_new(&mutex_kind, 1, label);
}

int cml_mutex_lock(cml_mutex *mutex)
{
    return likely(mutex) ? wait_for_permit(&mutex->permits, true) : -EINVAL;
}

int cml_mutex_try_lock(cml_mutex *mutex)
{
    return cml_try_recv_raw(mutex, mutex);
}

int cml_mutex_unlock(cml_mutex *mutex)
{
    return likely(mutex) ? give(&mutex->permits, true) : -EINVAL;
}

bool cml_mutex_is_held(const cml_mutex *mutex)
{
    return is_held_by(&mutex->permits, this_thread());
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
    Holding holding = {{.outer = self->wait.strand.scope, .deadline = CML_FOREVER, .unwind = unlock_on_failure}, mutex};
    self->wait.strand.scope = &holding.scope; /* no alert: it changes nothing for a wait */
    REFUSE_EXCEPTIONS();
    const int result = fn(arg);
    self->wait.strand.scope = holding.scope.outer;
    cml_mutex_unlock(mutex);
    return result;
}

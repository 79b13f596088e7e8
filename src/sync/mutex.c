/* The public calls on a mutex, and their fast paths. */
#include "sync/mutex.h"

#include "base/exceptions.h"
#include "base/memory.h"
#include "choice/choose.h"

/* Locking */

static NOINLINE int lock_unusually(cml_mutex *mutex)
{
    if (!mutex || this_thread()->wait.strand.guard)
        return (int)cml_sync(cml_on_mutex(mutex));
    Host *host = count_call(this_host());
    CML_TRY(wait_interruption(host));
    return cml_mutex_contend(host, mutex);
}

/* Takes the mutex if it is free, for a thread that holds no other mutex. The caller holds the lock. */
INLINE bool take_as_first(const Host *host, Thread *self, cml_mutex *mutex)
{
    if (unlikely(load_relaxed(&mutex->holder)))
        return false;
    race_acquire(mutex);
    mutex_give_to(mutex, self, host, NULL);
    return true;
}

static NOINLINE int lock_unbiased(Host *host, cml_mutex *mutex)
{
    if (unlikely(load_relaxed(&mutex->holder)))
        return cml_mutex_contend(host, mutex);
    cml_lock_contend(&host->locker, &mutex->lock);
    const bool is_taken = take_as_first(host, host->current, mutex);
    unlock_as(&host->locker, &mutex->lock, RANK_SOURCE, false);
    return likely(is_taken) ? CML_OK : cml_mutex_contend(host, mutex);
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
        return cml_mutex_contend(host, mutex);
    if (!lock_biased(&host->locker, &mutex->lock, RANK_SOURCE))
        return lock_unbiased(host, mutex);
    const bool is_taken = take_as_first(host, self, mutex);
    unlock_biased(&host->locker, RANK_SOURCE);
    return likely(is_taken) ? CML_OK : cml_mutex_contend(host, mutex);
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
    const ssize_t result = cml_mutex_attempt(host, mutex);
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
    return holder == thread ? CML_OK : holder == &cml_ended_holder ? -ENOTRECOVERABLE : -EPERM;
}

/* Frees the mutex, under its lock. Returns false, having done nothing, unless the caller is the holder and nobody
 * waits. */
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
        return cml_mutex_unlock_generally(mutex);
    cml_lock_contend(&host->locker, &mutex->lock);
    const bool is_free = free_if_unwanted(host, mutex);
    unlock_as(&host->locker, &mutex->lock, RANK_SOURCE, false);
    return likely(is_free) ? CML_OK : cml_mutex_unlock_generally(mutex);
}

int cml_mutex_unlock(cml_mutex *mutex)
{
    Host *host = host_if_any();
    if (unlikely(!host || !mutex))
        return cml_mutex_unlock_generally(mutex);
    if (!lock_biased(&host->locker, &mutex->lock, RANK_SOURCE))
        return unlock_unbiased(host, mutex);
    const bool is_free = free_if_unwanted(host, mutex);
    unlock_biased(&host->locker, RANK_SOURCE);
    return likely(is_free) ? CML_OK : cml_mutex_unlock_generally(mutex);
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

/* Making a mutex */

static const Thread *holder_of(const Object *object)
{
    return load_relaxed(&((const cml_mutex *)object)->holder);
}

static const Kind mutex_kind = {.take = &cml_mutex_locking, .destroy = cml_mutex_destroy, .holder = holder_of};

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
    atomic_init(&mutex->heir_blocked, false);
    atomic_init(&mutex->heir_worker, 0);
    mutex->heir_turn = 0;
    mutex->overtaking = (Overtaking){0};
    lock_init(&host->locker, &mutex->lock);
    atomic_init(&mutex->holder, NULL);
    atomic_init(&mutex->holder_host, host);
    atomic_init(&mutex->lockings, 0);
    mutex->hold.abandon_all = cml_mutex_abandon_all;
    list_init(&mutex->watchers);
    return mutex;
}

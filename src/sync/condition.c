/* A condition is a list of waiters. A thread joins it while it still holds the mutex, and so misses no signal. Only
 * then does it unlock, and wait for its own entry to be signaled. A thread that leaves without taking the signal that
 * it was given passes it on. */
#include "base/memory.h"
#include "message/plain.h"
#include "sync/permits.h"
#include "wait/scope.h"
#include "wait/wait_list.h"

struct cml_condition {
    Object object;
    cml_mutex *mutex; /* a reference */
    Lock lock;        /* covers the list, and each Waiter */
    List waiters;     /* those not signaled yet, oldest first */
};

typedef enum { SIGNAL_NONE, SIGNAL_ONE, SIGNAL_ALL } Signal;

/* Lives with the waiting thread, which takes the lock or is woken before it lets this go. */
typedef struct {
    List link;
    _Atomic Signal signal; /* peeks read it too */
    WaitList offer;        /* its own, once enrolled */
} Waiter;

static void signal_and_unlock(Host *host, cml_condition *condition, Signal signal)
{
    List woken;
    list_init(&woken);
    while (signal != SIGNAL_NONE && !list_is_empty(&condition->waiters)) {
        Waiter *waiter = CONTAINER_OF(list_pop(&condition->waiters), Waiter, link);
        store_release(&waiter->signal, signal);
        Offer *offer = wait_list_claim_first(host, &waiter->offer);
        if (offer)
            offer_commit_to(&woken, offer, CML_OK);
        if (signal == SIGNAL_ONE)
            break;
    }
    unlock(&host->locker, &condition->lock, RANK_SOURCE);
    wake_all(host, &woken);
}

static void signal_waiters(cml_condition *condition, Signal signal)
{
    if (!condition)
        return;
    Host *host = this_host();
    race_release(condition);
    lock(&host->locker, &condition->lock, RANK_SOURCE);
    signal_and_unlock(host, condition, signal);
}

void cml_condition_signal(cml_condition *condition)
{
    signal_waiters(condition, SIGNAL_ONE);
}

void cml_condition_signal_all(cml_condition *condition)
{
    signal_waiters(condition, SIGNAL_ALL);
}

static bool is_signaled(const Waiter *waiter)
{
    return load_relaxed(&waiter->signal) != SIGNAL_NONE;
}

static bool peek(Host *host, const cml_event *event)
{
    (void)host;
    return is_signaled(event->data_);
}

static ssize_t attempt(Host *host, const cml_event *event)
{
    if (!is_signaled(event->data_))
        return NOT_READY;
    cml_condition *condition = event->object_;
    lock(&host->locker, &condition->lock, RANK_SOURCE); /* the signaler may still be using the Waiter */
    unlock(&host->locker, &condition->lock, RANK_SOURCE);
    race_acquire(condition);
    return CML_OK;
}

static bool has_signal(const Offer *offer)
{
    return is_signaled(offer->data);
}

static bool enrol(Host *host, Offer *offer)
{
    return wait_list_enrol(host, &((Waiter *)offer->data)->offer, offer, has_signal);
}

static void join(Host *host, cml_condition *condition, Waiter *waiter)
{
    atomic_init(&waiter->signal, SIGNAL_NONE);
    wait_list_init(&waiter->offer, &condition->lock);
    lock(&host->locker, &condition->lock, RANK_SOURCE);
    list_append(&condition->waiters, &waiter->link);
    unlock(&host->locker, &condition->lock, RANK_SOURCE);
}

static void give_up(Host *host, cml_condition *condition, Waiter *waiter)
{
    lock(&host->locker, &condition->lock, RANK_SOURCE);
    if (!is_signaled(waiter))
        list_remove(&waiter->link);
    signal_and_unlock(host, condition, load_relaxed(&waiter->signal) == SIGNAL_ONE ? SIGNAL_ONE : SIGNAL_NONE);
}

static int lock_mutex(void *mutex)
{
    return cml_mutex_lock(mutex) == CML_OK ? CML_OK : -EDEADLK;
}

int cml_condition_wait(cml_condition *condition)
{
    if (!condition)
        return -EINVAL;
    cml_mutex *mutex = condition->mutex;
    if (!cml_mutex_is_held(mutex))
        return -EPERM;
    /* A wait that is interrupted from the start may fail the thread (K3), which must not be on the list then. */
    Host *host = this_host();
    if (load_relaxed(&host->current->wait.alert) && cml_interruption(host) != CML_OK)
        return (int)cml_sync(cml_never());

    Waiter waiter;
    join(host, condition, &waiter);
    cml_mutex_unlock(mutex);
    perturb();
    const int status = cml_take_without_polling(&condition->object, &waiter);
    if (status != CML_OK)
        give_up(this_host(), condition, &waiter);
    if (cml_mutex_try_lock(mutex) != CML_OK)
        CML_TRY(cml_call_aside(SHIELD_JOIN, lock_mutex, mutex));
    return status;
}

static int wait_in_branch(void *condition)
{
    return cml_condition_wait(condition);
}

cml_event cml_on_condition(cml_condition *condition)
{
    return condition ? cml_branch(wait_in_branch, condition) : invalid_event();
}

static void destroy(Object *object)
{
    cml_condition *condition = (cml_condition *)object;
    cml_lock_drain(&condition->lock, RANK_SOURCE);
    cml_release(condition->mutex);
    memory_free(condition);
}

static const Source waiting = {peek, attempt, enrol, cml_wait_list_withdraw, .purpose = "for a signal of"};
static const Kind condition_kind = {.take = &waiting, .destroy = destroy};

cml_condition *cml_condition_new_raw(cml_mutex *mutex, const char *label)
{
    cml_condition *condition = mutex ? memory_new(sizeof *condition, 0, 0) : NULL;
    if (!condition)
        return NULL;
    object_init(&condition->object, &condition_kind, label);
    condition->mutex = cml_retain(mutex);
    lock_init(&this_host()->locker, &condition->lock);
    list_init(&condition->waiters);
    return condition;
}

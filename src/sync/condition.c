/* A condition is a list of waiters, under its mutex's lock. A thread joins the list and gives up the mutex in one step,
 * and so misses no signal. The thread then waits for its own entry to be signaled. A thread that leaves without taking
 * the signal that it was given passes the signal on. */
#include "base/memory.h"
#include "choice/tree.h"
#include "message/plain.h"
#include "sync/mutex.h"

struct cml_condition {
    Object object;
    cml_mutex *mutex;             /* a reference; its lock covers the rest, and each Waiter */
    List waiters;                 /* the waiters that have not been signaled, oldest first */
    atomic_bool may_have_waiters; /* a signaler that has held the mutex since a waiter came sees it without the lock */
    MutexWatcher watcher;
};

typedef enum { SIGNAL_NONE, SIGNAL_ONE, SIGNAL_ALL } Signal;

/* Lives with the waiting thread, which takes the lock or is woken before it lets the Waiter go. */
typedef struct {
    List link;
    _Atomic Signal signal; /* peeks read it without the lock */
    WaitList offer;        /* holds the waiter's offer once that is enrolled */
} Waiter;

/* Signals the first waiter, under the lock. Returns the thread to wake, or NULL. */
INLINE Thread *signal_first(Host *host, cml_condition *condition, Signal signal)
{
    Waiter *waiter = CONTAINER_OF(list_pop(&condition->waiters), Waiter, link);
    store_relaxed(&condition->may_have_waiters, !list_is_empty(&condition->waiters));
    store_release(&waiter->signal, signal);
    Offer *offer = wait_list_claim_first(host, &waiter->offer);
    return offer ? offer_commit(offer, CML_OK) : NULL;
}

/* Signals every waiter, under the lock. */
static void signal_all(Host *host, cml_condition *condition, List *woken)
{
    while (!list_is_empty(&condition->waiters)) {
        Thread *thread = signal_first(host, condition, SIGNAL_ALL);
        if (thread)
            list_append(woken, &thread->task.link);
    }
}

INLINE void signal_one_and_unlock(Host *host, cml_condition *condition)
{
    Thread *thread = list_is_empty(&condition->waiters) ? NULL : signal_first(host, condition, SIGNAL_ONE);
    unlock(&host->locker, &condition->mutex->lock, RANK_SOURCE);
    if (thread)
        wake(host, thread);
}

/* The waiters learn why they were woken when they try to take the mutex back. */
static void note_lost_mutex(Host *host, MutexWatcher *watcher, List *woken)
{
    signal_all(host, CONTAINER_OF(watcher, cml_condition, watcher), woken);
}

/* Takes the lock and returns the caller's host, or returns NULL if there is nobody to signal. */
INLINE Host *begin_signal(cml_condition *condition)
{
    if (!condition || !load_relaxed(&condition->may_have_waiters))
        return NULL;
    Host *host = this_host();
    race_release(condition);
    lock(&host->locker, &condition->mutex->lock, RANK_SOURCE);
    return host;
}

void cml_condition_signal(cml_condition *condition)
{
    Host *host = begin_signal(condition);
    if (host)
        signal_one_and_unlock(host, condition);
}

void cml_condition_signal_all(cml_condition *condition)
{
    Host *host = begin_signal(condition);
    if (!host)
        return;
    List woken;
    list_init(&woken);
    signal_all(host, condition, &woken);
    unlock(&host->locker, &condition->mutex->lock, RANK_SOURCE);
    wake_all(host, &woken);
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
    lock(&host->locker, &condition->mutex->lock, RANK_SOURCE); /* the signaler may still be using the Waiter */
    unlock(&host->locker, &condition->mutex->lock, RANK_SOURCE);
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

static void join_and_unlock(Host *host, cml_condition *condition, Waiter *waiter)
{
    atomic_init(&waiter->signal, SIGNAL_NONE);
    wait_list_init(&waiter->offer, &condition->mutex->lock);
    lock(&host->locker, &condition->mutex->lock, RANK_SOURCE);
    list_append(&condition->waiters, &waiter->link);
    store_relaxed(&condition->may_have_waiters, true);
    Thread *heir = cml_mutex_pass_on(host, condition->mutex);
    unlock(&host->locker, &condition->mutex->lock, RANK_SOURCE);
    if (heir)
        wake(host, heir);
}

static void give_up(Host *host, cml_condition *condition, Waiter *waiter)
{
    lock(&host->locker, &condition->mutex->lock, RANK_SOURCE);
    if (!is_signaled(waiter))
        list_remove(&waiter->link);
    store_relaxed(&condition->may_have_waiters, !list_is_empty(&condition->waiters));
    if (load_relaxed(&waiter->signal) == SIGNAL_ONE)
        signal_one_and_unlock(host, condition);
    else
        unlock(&host->locker, &condition->mutex->lock, RANK_SOURCE);
}

/* Moves the thread's loans to one choice into a list of their own. */
static Loan *call_in_loans(Thread *self, const Tree *tree)
{
    Loan *loans = NULL;
    for (Loan **link = &self->wait.loans; *link;) {
        Loan *loan = *link;
        if (loan->tree != tree) {
            link = &loan->next;
            continue;
        }
        *link = loan->next;
        *loan = (Loan){.next = loans, .mutex = loan->mutex, .status = CML_AGAIN};
        loans = loan;
    }
    return loans;
}

/* Tries to lock the mutexes that are still lent. Returns the first loan whose mutex is busy, or NULL. */
static Loan *try_loans(Loan *loans)
{
    for (Loan *loan = loans; loan; loan = loan->next)
        if (loan->status == CML_AGAIN && (loan->status = cml_mutex_try_lock(loan->mutex)) == CML_AGAIN)
            return loan;
    return NULL;
}

/* The order in which the program locks the mutexes is unknown, so the thread never waits for one mutex while it holds
 * another. */
static void lock_all(Loan *loans)
{
    for (Loan *busy = NULL; (busy = try_loans(loans));) {
        for (Loan *loan = loans; loan; loan = loan->next) {
            if (loan->status == CML_OK) {
                cml_mutex_unlock(loan->mutex);
                loan->status = CML_AGAIN;
            }
        }
        busy->status = cml_mutex_lock_shielded(busy->mutex);
    }
}

/* Returns NULL unless the choice has just locked a mutex. Any other event's object may be gone by now (C7). */
static cml_mutex *mutex_won_by(const Thread *self, const Tree *tree)
{
    Hold *latest = load_relaxed(&self->wait.holds);
    if (!latest || !tree->taken || tree->taken->level->choice.result != CML_OK)
        return NULL;
    const cml_event *event = &tree->events[tree->taken - tree->origins];
    return event->kind_ == CML_TAKE_ && event->object_ == mutex_of(latest) ? mutex_of(latest) : NULL;
}

/* The first branch of a choice to resume takes back the mutexes of all its branches. If the choice has won a further
 * mutex, the winner has yet to learn of that mutex, which is therefore treated like the lent mutexes. */
static NOINLINE void take_back(Thread *self, const Tree *tree)
{
    Loan *loans = call_in_loans(self, tree);
    cml_mutex *won = mutex_won_by(self, tree);
    if (!won) {
        lock_all(loans);
        return;
    }
    Loan prize = {.next = loans, .mutex = won, .status = CML_OK};
    lock_all(&prize);
    tree->taken->level->choice.result = prize.status;
}

int cml_condition_wait(cml_condition *condition)
{
    if (!condition)
        return -EINVAL;
    Host *host = this_host();
    Thread *self = host->current;
    CML_TRY(cml_mutex_check_held(condition->mutex, self));
    /* A wait that is interrupted from the start may fail the thread (K3), and a failed thread must not stay on the
     * list. */
    if (is_interrupted(host))
        return (int)cml_sync(cml_never());

    const Branch *guard = self->wait.strand.guard;
    Loan loan = {.next = self->wait.loans, .mutex = condition->mutex, .tree = guard ? guard->tree : NULL};
    if (guard)
        self->wait.loans = &loan;
    Waiter waiter;
    join_and_unlock(host, condition, &waiter);
    perturb();
    const int status = cml_take_without_polling(&condition->object, &waiter);
    if (status != CML_OK)
        give_up(this_host(), condition, &waiter);
    if (!guard)
        loan.status = cml_mutex_lock_shielded(loan.mutex);
    else if (loan.tree)
        take_back(self, loan.tree);
    return loan.status == CML_OK ? status : loan.status;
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
    Host *host = this_host();
    lock(&host->locker, &condition->mutex->lock, RANK_SOURCE);
    list_remove(&condition->watcher.link);
    unlock(&host->locker, &condition->mutex->lock, RANK_SOURCE);
    cml_release(condition->mutex);
    memory_free(condition);
}

static const Object *mutex_of_condition(const Object *object)
{
    return &((const cml_condition *)object)->mutex->object;
}

static const Source waiting = {peek, attempt, enrol, cml_wait_list_withdraw, .purpose = "for a signal of"};
static const Kind condition_kind = {.take = &waiting, .destroy = destroy, .mutex = mutex_of_condition};

cml_condition *cml_condition_new_raw(cml_mutex *mutex, const char *label)
{
    cml_condition *condition = mutex ? memory_new(sizeof *condition, 0, 0) : NULL;
    if (!condition)
        return NULL;
    object_init(&condition->object, &condition_kind, label);
    condition->mutex = cml_retain(mutex);
    list_init(&condition->waiters);
    atomic_init(&condition->may_have_waiters, false);
    condition->watcher.notify = note_lost_mutex;
    Host *host = this_host();
    lock(&host->locker, &mutex->lock, RANK_SOURCE);
    list_append(&mutex->watchers, &condition->watcher.link);
    unlock(&host->locker, &mutex->lock, RANK_SOURCE);
    return condition;
}

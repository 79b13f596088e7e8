/* Mutex waits that are interrupted as they retry, choices that lock one mutex and lend another, and holders that are
 * not green threads. */
#include "waits.h"

static int pass_through(void *mutex)
{
    return cml_with_mutex(mutex, give_result, &(int){CML_OK});
}

static int lock_mutex(void *mutex)
{
    return cml_mutex_lock(mutex);
}

static int unlock_mutex(void *mutex)
{
    return cml_mutex_unlock(mutex);
}

typedef struct {
    cml_mutex *mutex;
    cml_group *group; /* of the victim */
    cml_time delay;   /* before the cancellation, in which the victim parks */
    cml_time work;    /* before the unlock, after which the victim is overdue */
} Ambush;

static int cancel_and_unlock(void *arg)
{
    const Ambush *ambush = arg;
    EXPECT_OK(cml_mutex_lock(ambush->mutex));
    if (ambush->delay > 0)
        EXPECT_OK(cml_sleep(ambush->delay));
    cml_group_cancel(ambush->group);
    spin_for(ambush->work);
    return cml_mutex_unlock(ambush->mutex);
}

/* The second lock finds the mutex handed over, and so retries. */
static int come_behind_canceler(cml_group *group, void *arg)
{
    Ambush *ambush = arg;
    ambush->group = group;
    Peer peer;
    EXPECT_OK(cml_mutex_lock(ambush->mutex));
    peer_start_blocked(&peer, cancel_and_unlock, ambush);
    EXPECT_OK(cml_mutex_unlock(ambush->mutex));
    EXPECT_EQ(cml_mutex_lock(ambush->mutex), CML_CANCELED);
    EXPECT_EQ(cml_mutex_unlock(ambush->mutex), -EPERM);
    EXPECT_EQ(cml_group_wait(peer.group), CML_CANCELED);
    cml_release(peer.group);
    return CML_OK;
}

static int run_ambush(void *arg)
{
    Ambush *ambush = arg;
    ambush->mutex = cml_own(cml_mutex_new());
    EXPECT_OK(cml_with_group(CML_TOGETHER, come_behind_canceler, ambush));
    return pass_through(ambush->mutex);
}

SINGLE_TEST(K1_a_lock_that_is_canceled_before_the_unlock_does_not_get_the_mutex)
{
    const cml_options options = {.workers = 1};
    EXPECT_OK(cml_run(run_ambush, &(Ambush){0}, &options));
    EXPECT_OK(cml_run(run_ambush, &(Ambush){.work = CML_MS(2)}, &options));
    EXPECT_OK(cml_run(run_ambush, &(Ambush){.delay = CML_MS(1)}, &options));
}

enum { QUEUERS = 100 };

typedef struct {
    cml_mutex *mutex;
    atomic_int served;
} Queue;

static int hold_for_a_while(void *arg)
{
    Queue *queue = arg;
    CML_TRY(cml_mutex_lock(queue->mutex));
    queue->served++;
    spin_for(CML_MS(1));
    return cml_mutex_unlock(queue->mutex);
}

static int come_behind_queue(cml_group *group, void *arg)
{
    Queue *queue = arg;
    EXPECT_OK(cml_mutex_lock(queue->mutex));
    for (int i = 0; i < QUEUERS; i++)
        EXPECT_OK(cml_group_spawn(group, hold_for_a_while, queue));
    settle();
    EXPECT_OK(cml_mutex_unlock(queue->mutex));
    EXPECT_EQ(cml_within(CML_MS(1), lock_mutex, queue->mutex), CML_TIMEOUT);
    EXPECT(queue->served < QUEUERS);
    return CML_OK;
}

static int run_queue(void *unused)
{
    (void)unused;
    return cml_with_group(CML_TOGETHER, come_behind_queue, &(Queue){.mutex = cml_own(cml_mutex_new())});
}

SINGLE_TEST(K4_a_limit_stops_a_lock_while_the_mutex_goes_from_heir_to_heir)
{
    EXPECT_OK(cml_run(run_queue, NULL, &(cml_options){.workers = 1}));
}

/* The program locks `outer` before `inner`. */
typedef struct {
    cml_mutex *outer, *inner;
    cml_condition *changed; /* of `outer` */
    IntChan has_inner;
    bool dies;
} Pair;

/* Lets the chooser win `inner`, and then wants it back while holding `outer`. */
static int lock_in_order(void *arg)
{
    const Pair *pair = arg;
    EXPECT_OK(cml_mutex_lock(pair->outer));
    EXPECT_OK(cml_mutex_lock(pair->inner));
    EXPECT_OK(send_one(pair->has_inner));
    EXPECT_OK(cml_mutex_unlock(pair->outer));
    EXPECT_OK(receive_one(pair->has_inner));

    EXPECT_OK(cml_mutex_lock(pair->outer));
    settle();
    EXPECT_OK(cml_mutex_unlock(pair->inner));
    EXPECT_OK(cml_mutex_lock(pair->inner));
    if (!pair->dies)
        EXPECT_OK(cml_mutex_unlock(pair->inner));
    return cml_mutex_unlock(pair->outer);
}

static void choose_between_signal_and_inner(bool dies, bool is_nested)
{
    Pair pair = {.outer = cml_mutex_new(), .inner = cml_mutex_new(), .has_inner = int_chan(0), .dies = dies};
    pair.changed = cml_condition_new(pair.outer);
    cml_event locking = cml_on_mutex(pair.inner);
    Peer peer;
    peer_start(&peer, lock_in_order, &pair);
    next_value(pair.has_inner);
    EXPECT_OK(cml_mutex_lock(pair.outer));
    EXPECT_OK(send_one(pair.has_inner));
    EXPECT_CHOICE(cml_choose(cml_on_condition(pair.changed), is_nested ? cml_branch(sync_event, &locking) : locking), 1,
                  dies ? -ENOTRECOVERABLE : CML_OK);
    EXPECT_EQ(cml_mutex_unlock(pair.inner), dies ? -EPERM : CML_OK);
    EXPECT_OK(cml_mutex_unlock(pair.outer));
    EXPECT_OK(peer_join(&peer));
    cml_release(pair.changed);
    cml_release(pair.outer);
    cml_release(pair.inner);
    cml_release(pair.has_inner);
}

ANYWHERE_TEST(a_choice_that_wins_a_mutex_does_not_hold_it_while_it_waits_for_a_conditions_mutex)
{
    choose_between_signal_and_inner(false, false);
    choose_between_signal_and_inner(false, true);
}

ONE_WORKER_TEST(L2_a_choice_reports_a_won_mutex_that_it_could_not_take_back)
{
    stderr_capture_begin();
    choose_between_signal_and_inner(true, false);
    choose_between_signal_and_inner(true, true);
    stderr_capture_end();
}

GREEN_TEST(L2_a_blocking_call_does_not_leave_its_mutex_to_the_next_call)
{
    cml_mutex *mutex = cml_own(cml_mutex_new());
    stderr_capture_begin();
    const int status = cml_blocking(lock_mutex, mutex);
    EXPECT_CONTAINS(stderr_capture_end(), "ended while it held");
    EXPECT_OK(status);
    EXPECT_EQ(cml_blocking(unlock_mutex, mutex), -EPERM);
    EXPECT_EQ(cml_mutex_try_lock(mutex), -ENOTRECOVERABLE);
}

/* A search of the holder's list for each released mutex would outlast the test's time limit. */
enum { MANY = 300000 };

typedef cml_chan(cml_mutex *) MutexChan;

static int release_each(void *arg)
{
    MutexChan chan = arg;
    for (cml_mutex *mutex = NULL; cml_recv(chan, &mutex) == CML_OK;)
        cml_release(mutex);
    return CML_OK;
}

ONE_WORKER_TEST(a_holder_of_many_mutexes_frees_each_that_another_thread_releases)
{
    static cml_mutex *mutexes[MANY];
    cml_mutex *other = cml_own(cml_mutex_new());
    MutexChan chan = cml_own(cml_chan_new(cml_mutex *, 0));
    Peer peer;
    peer_start(&peer, release_each, chan);
    /* Under musl the heap is read from the resident pages, so the array and malloc's own records must be there first.
     */
    for (int i = 0; i < MANY; i++)
        mutexes[i] = cml_mutex_new();
    for (int i = 0; i < MANY; i++)
        cml_release(mutexes[i]);
    const int64_t before = process_heap_bytes();
    for (int i = 0; i < MANY; i++)
        EXPECT_OK(cml_mutex_lock(mutexes[i] = cml_mutex_new()));
    for (int i = 0; i < MANY; i++) {
        EXPECT_OK(cml_send(chan, mutexes[i]));
        settle();
        EXPECT_OK(pass_through(other));
    }
    EXPECT(process_heap_bytes() - before < KIB(128));
    EXPECT_OK(cml_close(chan));
    EXPECT_OK(peer_join(&peer));
}

static void unlock_at_exit(void *mutex)
{
    EXPECT_OK(cml_mutex_unlock(mutex));
}

/* This key is younger than the library's, so its destructor comes later. */
static void *hold_until_exit(void *mutex)
{
    static pthread_key_t key;
    EXPECT_OK(cml_mutex_lock(mutex));
    EXPECT_EQ(pthread_key_create(&key, unlock_at_exit), 0);
    EXPECT_EQ(pthread_setspecific(key, mutex), 0);
    return NULL;
}

SINGLE_TEST(L2_a_pthread_may_unlock_in_a_keys_destructor)
{
    cml_mutex *mutex = cml_mutex_new();
    pthread_t thread;
    EXPECT_EQ(pthread_create(&thread, NULL, hold_until_exit, mutex), 0);
    EXPECT_EQ(pthread_join(thread, NULL), 0);
    EXPECT_OK(pass_through(mutex));
    cml_release(mutex);
}

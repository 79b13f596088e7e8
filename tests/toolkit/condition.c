/* Conditions. */
#include "waits.h"

typedef struct {
    cml_mutex *mutex;
    cml_condition *changed;
    int waiting, tokens; /* plain: only the mutex orders their users */
} Monitor;

static Monitor monitor_new(void)
{
    cml_mutex *mutex = cml_mutex_new();
    Monitor monitor = {.mutex = mutex, .changed = cml_condition_new(mutex)};
    cml_release(mutex); /* the condition keeps it */
    return monitor;
}

static int wait_on(void *condition)
{
    return cml_condition_wait(condition);
}

/* Gives the status of one wait, after which it must hold the mutex. */
static int wait_once(void *arg)
{
    Monitor *monitor = arg;
    EXPECT_OK(cml_mutex_lock(monitor->mutex));
    monitor->waiting++;
    const int status = cml_condition_wait(monitor->changed);
    monitor->waiting--;
    EXPECT_OK(cml_mutex_unlock(monitor->mutex));
    return status;
}

/* Returns holding the mutex. */
static void lock_when_waiting(Monitor *monitor, int count)
{
    for (;;) {
        EXPECT_OK(cml_mutex_lock(monitor->mutex));
        if (monitor->waiting == count)
            return;
        EXPECT_OK(cml_mutex_unlock(monitor->mutex));
        settle();
    }
}

static void start_waiters(Monitor *monitor, Peer *peers, int count)
{
    for (int i = 0; i < count; i++) {
        peer_start(&peers[i], wait_once, monitor);
        lock_when_waiting(monitor, i + 1);
        EXPECT_OK(cml_mutex_unlock(monitor->mutex));
    }
}

ANYWHERE_TEST(a_signal_wakes_the_first_waiter_and_signal_all_the_rest)
{
    Monitor monitor = monitor_new();
    cml_condition_signal(monitor.changed); /* is not remembered */
    Peer peers[5];
    start_waiters(&monitor, peers, COUNT_OF(peers));
    for (int i = 0; i < 2; i++) {
        cml_condition_signal(monitor.changed);
        EXPECT_OK(peer_join(&peers[i]));
        settle();
        EXPECT(!peers[i + 1].finished);
    }
    cml_condition_signal_all(monitor.changed);
    join_all(peers + 2, COUNT_OF(peers) - 2);
    cml_release(monitor.changed);
}

GREEN_TEST(a_canceled_wait_comes_back_only_with_the_mutex)
{
    Monitor monitor = monitor_new();
    Peer waiter;
    peer_start(&waiter, wait_once, &monitor);
    lock_when_waiting(&monitor, 1);
    cml_group_cancel(waiter.group);
    let_others_run();
    EXPECT_EQ(monitor.waiting, 1);
    EXPECT_OK(cml_mutex_unlock(monitor.mutex));
    EXPECT_EQ(peer_join(&waiter), CML_CANCELED);

    EXPECT_OK(cml_mutex_lock(monitor.mutex));
    expect_interruptible(wait_on, monitor.changed);
    EXPECT_OK(cml_mutex_unlock(monitor.mutex));
    cml_release(monitor.changed);
}

ONE_WORKER_TEST(a_canceled_waiter_passes_its_signal_on)
{
    Monitor monitor = monitor_new();
    Peer peers[3];
    start_waiters(&monitor, peers, COUNT_OF(peers));
    cml_group_cancel(peers[0].group);
    cml_condition_signal(monitor.changed);
    EXPECT_EQ(peer_join(&peers[0]), CML_CANCELED);
    EXPECT_OK(peer_join(&peers[1]));
    EXPECT_EQ(cancel_and_join(&peers[2]), CML_CANCELED);
    cml_release(monitor.changed);
}

typedef struct {
    Monitor *monitor;
    IntChan chan;
} Messenger;

static int send_under_mutex(void *arg)
{
    const Messenger *messenger = arg;
    return cml_with_mutex(messenger->monitor->mutex, send_one, messenger->chan);
}

ANYWHERE_TEST(a_choice_frees_the_mutex_and_has_it_back_whichever_event_wins)
{
    Monitor monitor = monitor_new();
    const cml_event signaled = cml_on_condition(monitor.changed);
    Messenger messenger = {&monitor, int_chan(0)};
    EXPECT_OK(cml_mutex_lock(monitor.mutex));
    EXPECT_EQ(cml_sync_for(signaled, CML_US(100)), CML_TIMEOUT);
    EXPECT_EQ(cml_within(CML_US(100), wait_on, monitor.changed), CML_TIMEOUT);
    EXPECT(!is_ready(signaled));
    EXPECT_CHOICE(cml_choose(signaled, signaled), 1, -EPERM);
    Peer peer;
    peer_start(&peer, send_under_mutex, &messenger);
    EXPECT_CHOICE(cml_choose(signaled, cml_on_recv(messenger.chan, NULL)), 1, CML_OK);
    EXPECT_OK(cml_mutex_unlock(monitor.mutex));
    EXPECT_OK(peer_join(&peer));
    cml_release(messenger.chan);
    cml_release(monitor.changed);
}

SINGLE_TEST(bad_arguments_are_refused)
{
    Monitor monitor = monitor_new();
    EXPECT_EQ(cml_condition_wait(monitor.changed), -EPERM);
    EXPECT_EQ(cml_sync(cml_on_condition(monitor.changed)), -EPERM);
    EXPECT_EQ(cml_condition_wait(NULL), -EINVAL);
    EXPECT_EQ(cml_sync(cml_on_condition(NULL)), -EINVAL);
    EXPECT(cml_condition_new(NULL) == NULL);
    cml_condition_signal(NULL);
    cml_condition_signal_all(NULL);
    cml_release(monitor.changed);
}

TEST(the_deadlock_report_names_the_condition)
{
    Monitor monitor = monitor_new();
    EXPECT_STUCK(wait_once, &monitor, "waits for a signal of the condition");
    cml_release(monitor.changed);
}

static int wait_for_a_lost_mutex(void *arg)
{
    Monitor *monitor = arg;
    EXPECT_OK(cml_mutex_lock(monitor->mutex));
    monitor->waiting++;
    monitor->tokens = cml_condition_wait(monitor->changed);
    return CML_OK;
}

static int end_while_holding(void *monitor)
{
    EXPECT_OK(cml_spawn(wait_for_a_lost_mutex, monitor));
    lock_when_waiting(monitor, 1);
    return CML_OK;
}

TEST(a_mutex_that_is_never_unlocked_does_not_hang_the_end_of_a_run)
{
    Monitor monitor = monitor_new();
    stderr_capture_begin();
    const int status = test_run(end_while_holding, &monitor);
    EXPECT_CONTAINS(stderr_capture_end(), "ended while it held the mutex");
    EXPECT_OK(status);
    EXPECT_EQ(monitor.tokens, -ENOTRECOVERABLE);
    cml_release(monitor.changed);
}

static int ignore_cancellation(void *arg)
{
    const Monitor *monitor = arg;
    while (cml_condition_wait(monitor->changed) == CML_CANCELED) {
    }
    return CML_OK;
}

static int ignore_it_under_mutex(void *monitor)
{
    return call_interrupted(CML_CANCELED, ignore_cancellation, monitor);
}

static int be_stubborn(void *monitor)
{
    return cml_with_mutex(((Monitor *)monitor)->mutex, ignore_it_under_mutex, monitor);
}

TEST(k3_a_waiter_that_ignores_cancellation_fails_and_leaves_nothing_behind)
{
    Monitor monitor = monitor_new();
    stderr_capture_begin();
    const int status = test_run(be_stubborn, &monitor);
    EXPECT_CONTAINS(stderr_capture_end(), "ignored its cancellation");
    EXPECT_EQ(status, CML_FAILED);
    cml_condition_signal_all(monitor.changed);
    EXPECT_OK(cml_mutex_try_lock(monitor.mutex));
    cml_release(monitor.changed);
}

/* Each token comes with one signal, and the next waits until it is gone. Beside the patient taker are threads that
 * give up all the time, and take a token only when a wait succeeds. A signal that they swallowed would hang it. */

enum { TOKENS = 1000 };

typedef struct {
    Monitor monitor;
    cml_semaphore *taken;
    bool is_over;
} Market;

static void take_tokens(Market *market, bool is_patient)
{
    Monitor *monitor = &market->monitor;
    EXPECT_OK(cml_mutex_lock(monitor->mutex));
    ssize_t status = CML_OK;
    for (unsigned way = 0; !market->is_over; way++) {
        if (status == CML_OK && monitor->tokens > 0) {
            monitor->tokens--;
            EXPECT_OK(cml_semaphore_post(market->taken));
        }
        status = is_patient ? cml_condition_wait(monitor->changed)
                            : sync_fitfully(cml_on_condition(monitor->changed), way % 6);
        EXPECT(status == CML_OK || status == CML_AGAIN);
    }
    EXPECT_OK(cml_mutex_unlock(monitor->mutex));
}

static int take_patiently(void *market)
{
    take_tokens(market, true);
    return CML_OK;
}

static int take_fitfully(void *market)
{
    take_tokens(market, false);
    return CML_OK;
}

ANYWHERE_TEST(waiters_that_give_up_swallow_no_signal)
{
    Market market = {monitor_new(), cml_semaphore_new(0), false};
    Monitor *monitor = &market.monitor;
    Peer peers[3];
    peer_start(&peers[0], take_patiently, &market);
    start_all(peers + 1, 2, take_fitfully, &market);
    for (int i = 0; i < TOKENS; i++) {
        EXPECT_OK(cml_mutex_lock(monitor->mutex));
        EXPECT_EQ(monitor->tokens++, 0);
        cml_condition_signal(monitor->changed);
        EXPECT_OK(cml_mutex_unlock(monitor->mutex));
        EXPECT_OK(cml_semaphore_wait(market.taken));
    }
    EXPECT_OK(cml_mutex_lock(monitor->mutex));
    market.is_over = true;
    EXPECT_OK(cml_mutex_unlock(monitor->mutex));
    cml_condition_signal_all(monitor->changed);
    join_all(peers, COUNT_OF(peers));
    cml_release(market.taken);
    cml_release(monitor->changed);
}

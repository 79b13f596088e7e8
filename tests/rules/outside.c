/* R7: threads that belong to no run. The tests named _on_pthreads and _mixed in the other files cover channels, ivars,
 * nacks, timers, limits, choices and branches there; these cover what needs a run, and crossing between runs. */
#include <signal.h>

#include "support/channels.h"
#include "support/process.h"

static int must_not_run(void *arg)
{
    (void)arg;
    harness_fail(__FILE__, __LINE__, "a refused call ran its function");
}

static int must_not_run_in_group(cml_group *group, void *arg)
{
    (void)group;
    return must_not_run(arg);
}

static void must_not_be_called(void *arg)
{
    must_not_run(arg);
}

static void count_release(void *releases)
{
    ++*(int *)releases;
}

static int expect_no_run(void *arg)
{
    EXPECT_EQ(cml_spawn(must_not_run, arg), CML_NO_RUN);
    EXPECT_EQ(cml_spawn_copy(must_not_run, &(int){1}), CML_NO_RUN);
    EXPECT_EQ(cml_with_group(CML_TOGETHER, must_not_run_in_group, arg), CML_NO_RUN);
    EXPECT_EQ(cml_contained(must_not_run, arg), CML_NO_RUN);
    EXPECT_EQ(cml_at_shutdown(must_not_be_called, arg), CML_NO_RUN);
    EXPECT(cml_group_new(CML_TOGETHER) == NULL);
    EXPECT(cml_custodian_new() == NULL);
    EXPECT(cml_own(int_chan(0)) == NULL);
    int releases = 0;
    EXPECT(cml_own_with(&releases, count_release) == NULL);
    EXPECT_EQ(releases, 1);
    return CML_OK;
}

TEST(r7_calls_that_need_a_run_are_refused_before_and_after_one)
{
    expect_no_run(NULL);
    EXPECT_OK(test_run(give_result, &(int){CML_OK}));
    expect_no_run(NULL);
    EXPECT_OK(cml_sync(cml_branch(expect_no_run, NULL)));
}

typedef struct {
    cml_group *group;
    cml_custodian *custodian;
} Belongings;

static int expect_no_entry(void *arg)
{
    const Belongings *belongings = arg;
    EXPECT_EQ(cml_group_spawn(belongings->group, must_not_run, NULL), CML_NO_RUN);
    EXPECT_EQ(cml_with_custodian(belongings->custodian, must_not_run, NULL), CML_NO_RUN);
    return expect_no_run(NULL);
}

static void *expect_no_entry_on_pthread(void *belongings)
{
    expect_no_entry(belongings);
    return NULL;
}

GREEN_TEST(r7_calls_that_need_a_run_are_refused_beside_one)
{
    Belongings belongings = {cml_own(cml_group_new(CML_TOGETHER)), cml_own(cml_custodian_new())};
    pthread_t thread;
    EXPECT_EQ(pthread_create(&thread, NULL, expect_no_entry_on_pthread, &belongings), 0);
    EXPECT_EQ(pthread_join(thread, NULL), 0);
    EXPECT_OK(cml_blocking(expect_no_entry, &belongings));
}

static int give_os_thread_id(void *arg)
{
    (void)arg;
    return os_thread_id();
}

SINGLE_TEST(r7_blocking_just_calls_its_function)
{
    EXPECT_EQ(cml_blocking(give_os_thread_id, NULL), os_thread_id());
    EXPECT_EQ(cml_blocking(give_result, &(int){-EIO}), -EIO);
}

static int time_out_then_wait_shielded(void *chan)
{
    cml_event nap = cml_after(CML_US(100));
    EXPECT_EQ(cml_recv((IntChan)chan, NULL), CML_TIMEOUT);
    EXPECT_EQ(cml_send((IntChan)chan, 1), CML_TIMEOUT);
    EXPECT_EQ(cml_within(AN_HOUR, sync_event, &nap), CML_TIMEOUT);
    EXPECT_OK(cml_shielded(sync_event, &nap));
    return cml_yield();
}

SINGLE_TEST(r7_limits_and_shields_work_without_a_run)
{
    IntChan chan = int_chan(1);
    const cml_time start = cml_now();
    EXPECT_EQ(cml_within(CML_MS(2), time_out_then_wait_shielded, chan), CML_TIMEOUT);
    EXPECT(cml_now() - start >= CML_MS(2));
    expect_empty(chan);
    EXPECT_OK(cml_send(chan, 1));
    cml_release(chan);
}

/* Crossing between runs */

enum { VOLLEYS = 300 };

typedef struct {
    IntChan out;
    IntChan back;
} Court;

static int echo(void *arg)
{
    const Court *court = arg;
    for (int volley = 0; volley < VOLLEYS; volley++) {
        Transfer receive = receiving(court->out, (Form)(volley % PATIENT_FORM_COUNT));
        CML_TRY(transfer_attempt(&receive));
        CML_TRY(cml_send(court->back, receive.value + 1));
    }
    return CML_OK;
}

static int serve(void *arg)
{
    const Court *court = arg;
    for (int volley = 0; volley < VOLLEYS; volley++) {
        EXPECT_OK(cml_send(court->out, volley));
        EXPECT_EQ(next_value(court->back), volley + 1);
    }
    return CML_OK;
}

static void *echo_in_own_run(void *court)
{
    EXPECT_OK(test_run(echo, court));
    return NULL;
}

/* The channels outlive each run, and go on to serve the next. */
AT_EACH_CAPACITY(TEST, r7_channels_join_a_run_to_another_and_to_an_outside_thread)
{
    Court court = {int_chan(capacity), int_chan(capacity)};
    for (int from_a_run = 0; from_a_run < 2; from_a_run++) {
        pthread_t thread;
        EXPECT_EQ(pthread_create(&thread, NULL, echo_in_own_run, &court), 0);
        EXPECT_OK(from_a_run ? test_run(serve, &court) : serve(&court));
        EXPECT_EQ(pthread_join(thread, NULL), 0);
    }
    cml_release(court.out);
    cml_release(court.back);
}

AT_EACH_CAPACITY(GREEN_TEST, r7_a_blocking_call_may_use_channels)
{
    Court court = {cml_own(int_chan(capacity)), cml_own(int_chan(capacity))};
    Peer peer;
    peer_start(&peer, echo, &court);
    EXPECT_OK(cml_blocking(serve, &court));
    EXPECT_OK(peer_join(&peer));
}

typedef struct {
    IntChan chan;
    IntIvar ivar;
} Legacy;

static int leave_legacy(void *arg)
{
    Legacy *legacy = arg;
    *legacy = (Legacy){int_chan(CML_UNBOUNDED), cml_ivar_new(int)};
    cml_ivar_put(legacy->ivar, 5);
    for (int value = 0; value < 3000; value++)
        CML_TRY(cml_send(legacy->chan, value));
    return CML_OK;
}

TEST(r7_objects_made_in_a_run_outlive_it)
{
    Legacy legacy;
    EXPECT_OK(test_run(leave_legacy, &legacy));
    int value = UNTOUCHED;
    EXPECT_OK(cml_ivar_read(legacy.ivar, &value));
    EXPECT_EQ(value, 5);
    expect_values(legacy.chan, 0, 3000);
    cml_release(legacy.chan);
    cml_release(legacy.ivar);
}

/* It only tries, so it is always the one that finds the other waiting. */
static void *wake_many_runs(void *chan)
{
    Transfer send = sending(chan, 1, FORM_TRY);
    while (transfer_complete(&send) == CML_OK)
        continue;
    return NULL;
}

/* The run may be gone while the outside thread is still inside the call that woke it. */
TEST(r7_a_run_may_end_as_soon_as_an_outside_thread_has_woken_it)
{
    IntChan chan = int_chan(0);
    pthread_t thread;
    EXPECT_EQ(pthread_create(&thread, NULL, wake_many_runs, chan), 0);
    for (int run = 0; run < 60; run++) {
        Transfer receive = receiving(chan, FORM_CALL);
        EXPECT_OK(test_run(transfer_attempt, &receive));
        EXPECT_EQ(receive.value, 1);
    }
    EXPECT_OK(cml_close(chan));
    EXPECT_EQ(pthread_join(thread, NULL), 0);
    cml_release(chan);
}

/* Threads that come and go */

static int use_everything_once(void *chan)
{
    Offer idle = offering(cml_never());
    EXPECT_OK(cml_send((IntChan)chan, 1));
    EXPECT_CHOICE(cml_choose(offer_branch(&idle), cml_on_recv((IntChan)chan, NULL)), 1, CML_OK);
    EXPECT_LOST(&idle);
    return cml_sleep(1);
}

static void start_and_join(IntChan chan, int threads)
{
    for (int i = 0; i < threads; i++) {
        Peer peer;
        peer_start(&peer, use_everything_once, chan);
        EXPECT_OK(peer_join(&peer));
    }
}

static void check_threads_leave_nothing(void)
{
    IntChan chan = int_chan(CML_UNBOUNDED);
    start_and_join(chan, 50);
    const int64_t heap = process_heap_bytes();
    const int64_t mapped = process_mapped_bytes();
    start_and_join(chan, 1000);
    EXPECT(process_heap_bytes() - heap < KIB(48));
    EXPECT(process_mapped_bytes() - mapped < MIB(16) || UNDER_SANITIZER);
    cml_release(chan);
}

SINGLE_TEST(r7_an_outside_thread_that_ends_leaves_nothing_behind)
{
    run_outside(check_threads_leave_nothing);
}

static void ignore_signal(int signal_number)
{
    (void)signal_number;
}

static int sleep_then_receive(void *chan)
{
    const cml_time start = cml_now();
    EXPECT_OK(cml_sleep(CML_MS(5)));
    EXPECT_EQ(cml_sync_for(cml_on_recv((IntChan)chan, NULL), CML_MS(5)), CML_TIMEOUT);
    EXPECT(cml_now() - start >= CML_MS(10));
    return cml_send((IntChan)chan, 1);
}

static void check_signals_end_no_wait(void)
{
    EXPECT_EQ(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore_signal}, NULL), 0);
    IntChan chan = int_chan(0);
    Peer peer;
    peer_start(&peer, sleep_then_receive, chan);
    do {
        EXPECT_EQ(pthread_kill(peer.thread, SIGUSR1), 0);
        settle();
    } while (cml_try_recv(chan, NULL) != CML_OK);
    EXPECT_OK(peer_join(&peer));
    cml_release(chan);
}

SINGLE_TEST(r7_a_signal_ends_no_wait_of_an_outside_thread)
{
    run_outside(check_signals_end_no_wait);
}
